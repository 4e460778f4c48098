"""Derives the check of a writing step from what the site showed after the write."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from deskhand.playbooks.steps import Check
from deskhand.playbooks.templates import Name, join, split
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import Directive, whole_words
from deskhand.runs.learning.targets import remainder
from deskhand.runs.learning.trail import PageMessage, PageSnapshot, RecordedAction
from deskhand.runs.learning.writes import SUCCESS, is_bad, new_messages, writes_of

_GAP = "\0"
_QUOTED = re.compile(r"[“\"‘«][^\0]*?[”\"’»]|(?<!\w)'[^\0]*?'(?!\w)")
_PROGRESS = re.compile(r"(saving|loading|please wait|processing)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class WriteFeedback:
    """What the site showed after a write: checks that can confirm the write, or an error message."""

    checks: tuple[Check, ...] = ()
    shown: bool = False
    """Whether the site showed, by a message or by navigating, that it accepted the write."""
    complaint: str | None = None


def feedback_for(
    write: RecordedAction,
    earlier: Sequence[RecordedAction],
    standing: Collection[PageMessage],
    addresses: Addresses,
) -> WriteFeedback:
    """Looks for an error, then a success message, then a new URL, then an entered value in a table."""
    directive = addresses.directive
    said = [PageMessage(parts=(text,)) for text in write.dialogs[1:]] + new_messages(write, standing)
    good = [each for each in said if not is_bad(each) and not _PROGRESS.fullmatch(each.text)]
    good.sort(key=lambda each: not SUCCESS.search(each.text))
    complaint = next((each.text for each in said if is_bad(each)), None)
    if complaint and not (good and SUCCESS.search(good[0].text)):
        return WriteFeedback(complaint=complaint)
    moved = urlsplit(write.before.url).path != urlsplit(write.after.url).path
    redirected = any(sent.location for sent in writes_of(write)) and write.before.state != write.after.state
    record = _texts_of_record([*earlier, write], directive)
    for message in good:
        if (SUCCESS.search(message.text) or redirected) and (
            words := steady_words(message, record, directive, write.name)
        ):
            return WriteFeedback((Check(kind="expect", text=words),), shown=True)
    if moved:
        landing = addresses.pattern(write.after.url)
        differs = landing != addresses.pattern(write.before.url) and landing != "/"
        return WriteFeedback((Check(kind="expect_url", text=landing),) if differs else (), shown=True)
    page = earlier[-1].after if earlier else write.before
    for value in directive.values:
        distinctive = value.entered and value.kind == "text" and value.is_distinctive and not write.moved
        if distinctive and _lists(write.after, value.text) and not _lists(page, value.text):
            return WriteFeedback((Check(kind="expect", text=join([Name(value.name)])),), shown=True)
    return WriteFeedback(shown=redirected or (write.before.dialog and not write.after.dialog))


def _lists(page: PageSnapshot, text: str) -> bool:
    cells = (cell for table in page.tables for row in table.rows for cell in row)
    return any(whole_words(text).search(cell) for cell in cells)


def _texts_of_record(path: Sequence[RecordedAction], directive: Directive) -> list[str]:
    rows = [each.control.row for each in path if each.control and each.control.row]
    texts = [text for row in rows for text in row.cells.values()]
    texts += [text for each in path for text in (*each.after.values.values(), each.text or "")]
    # A status, such as Cancelled, is also a word of the message.
    named = (text for text in texts if len(text) > 2 and not SUCCESS.fullmatch(text))
    return sorted({text for text in named if not directive.known(text)}, key=lambda text: (-len(text), text))


def steady_words(
    message: PageMessage, record: Sequence[str], directive: Directive, button: str
) -> str | None:
    """The part of a message that is the same for any record, such as `was changed successfully`."""
    runs: list[str] = []
    # A word of the message that equals an entered value by chance is a smaller loss than a value left in.
    values = [replace(v, entered=False) if v.param and len(v.text) > 2 else v for v in directive.values]
    directive = replace(directive, values=values)
    for part in message.parts:
        unquoted = _QUOTED.sub(lambda quoted: _kept_if_a_value(quoted[0], directive), part)
        exact = {value.name for value in directive.values if value.kind == "text"}
        template = directive.template(unquoted, finds=True)
        marked = [
            _without_data(piece, record) if isinstance(piece, str) else piece if piece.path in exact else _GAP
            for piece in split(_QUOTED.sub(lambda quoted: _by_name(quoted[0], directive), template))
        ]
        runs += [run.strip(" ,;-–—()") for run in join(marked).split(_GAP)]
    plain = [join([bit]).strip(" ,;'\"“”‘’") for run in runs for bit in split(run) if isinstance(bit, str)]
    # One word, such as "created", is also in "could not be created", so it keeps the value beside it.
    candidates = [
        *(run for run in plain if len(run.split()) > 2),
        *(run for run in runs if names(run) and re.search(r"\w{3}", remainder(run))),
        *(run for run in plain if re.search(r"[^\W\d]{3}", run)),
    ]
    whole = message.text.strip(" .!")

    def tells(run: str) -> bool:
        """The button shows its own words anyway, and an error has a word such as "Delete" too."""
        is_fragment = len(run.split()) == 1 and run != whole and not SUCCESS.search(run)
        return not (is_fragment or whole_words(run).search(button))

    return min(filter(tells, candidates), key=lambda run: not SUCCESS.search(remainder(run)), default=None)


def _without_data(text: str, record: Sequence[str]) -> str:
    for each in record:
        text = whole_words(each).sub(_GAP, text)

    def gap(found: re.Match[str]) -> str:
        """Capitalised words are taken for a name, unless they end as "Delete Request Submitted" does."""
        is_heading = found["name"] and text.istitle() and SUCCESS.fullmatch(found["name"].split()[-1])
        return found[0] if is_heading else _GAP

    return re.sub(
        r"[^\s\0]*[\d@][^\s\0]*|(?P<name>(?<=\w )[A-Z]\w*(?: [A-Z][\w']*)+)|[.!:](?: |$)", gap, text
    )


def _by_name(quoted: str, directive: Directive) -> str:
    """Replaces a quoted value with its name. Between quotes, even one plain word counts as the value."""
    value = directive.known(quoted[1:-1])
    return join([quoted[0], Name(value.name), quoted[-1]]) if value else quoted


def _kept_if_a_value(quoted: str, directive: Directive) -> str:
    return quoted if directive.known(quoted[1:-1]) else _GAP
