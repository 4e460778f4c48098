"""Describes the outcome of an action in words for the model: errors, values and writes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from pydantic import JsonValue
from pydantic_core import to_json

from deskhand.core.errors import Code, Error
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.rulings import COPY
from deskhand.guardrails.writes.types import Answer, Write

# An error's advice is often to edit a YAML file. The model cannot do that, so such advice is removed.
_FOR_PEOPLE = re.compile(
    r"\s*(?:\n(?:If it changes nothing|What tells it from|Nothing that Deskhand can read).*"
    r"|(?:To allow (?:it, add|that, list)|If that is the site's sign-in page"
    r"|If it is slow, give the step|Add in_row).*)",
    re.DOTALL,
)
_ADVICE = {
    Code.WRITE_BLOCKED: "It was not sent. Do not try to send it another way.",
    Code.WRITE_REJECTED: "Nothing was saved. You may correct it and send it again.",
    Code.WRITE_IN_DOUBT: "It may have landed. Never send it again: look at whether it did, and call done.",
    Code.UNEXPECTED_DIALOG: "It was dismissed.",
}
_SAME_MAP = "Nothing changed in the map. A screenshot may show more."
_UNMOVED = "Nothing moved. To scroll a pane, give both a ref in it and up, down, top or bottom."
_MOST_WRITES = 6
_MOST_EVENTS = 30
_LONGEST_ERROR = 800
_LONGEST_VALUE = 24_000


def failure_words(error: Error, *, wrote: bool) -> str:
    """Describes a failed action, with advice on what the model may do next."""
    if error.code == Code.UNEXPECTED_DIALOG and wrote:
        text = str(error.details.get("dialog"))[:_LONGEST_ERROR]
        return f'The page showed a dialog, which was closed: "{text}". Do not repeat the action.'
    message = _FOR_PEOPLE.sub("", error.message)[:_LONGEST_ERROR].rstrip(".")
    return f"FAILED. {message}. {_ADVICE.get(error.code, '')}".strip()


def plain_words(verb: str, scrolled: str | None, *, shows: bool) -> str:
    """Describes an action that caused no event.

    `scrolled` is reported only for scrolls and keys, since a click also scrolls its control into view.
    """
    if scrolled and verb in ("scroll", "press", "keypress"):
        return scrolled
    return "ok" if shows or verb == "expect" else _UNMOVED if verb == "scroll" else _SAME_MAP


def value_words(value: JsonValue) -> str:
    """Formats the value of a request or `read_table`. Rows with the same columns get one header line."""
    rows = [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []
    if rows and rows == value and all(list(row) == list(rows[0]) for row in rows):
        lines = [" | ".join(map(_plain, row.values())) for row in rows]
        text = "\n".join([f"{len(rows)} rows: {' | '.join(rows[0])}", *lines])
    else:
        text = _plain(value)
    left = len(text) - _LONGEST_VALUE
    return (
        f"{text[:_LONGEST_VALUE]}\n… INCOMPLETE: {left} more characters. Ask for less." if left > 0 else text
    )


def _plain(value: JsonValue) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def write_words(
    answers: Sequence[Answer],
    sent: Mapping[str, Write],
    refusals: Sequence[str],
    entries: Sequence[Entry] = (),
) -> list[str]:
    """Describes the writes that were sent or refused.

    Each write is named, so that the model does not take a page's ping or autosave for the job's write. A
    write that failed its action is described by `failure_words` instead.
    """
    answered = [a for a in {each.write_id: each for each in answers}.values() if a.state == "answered"]
    own = {entry.write.id for entry in entries if (entry.bound.own if entry.bound else entry.on_load)}
    beacons = {
        entry.write.id for entry in entries if entry.incidental and not (entry.bound and not entry.bound.own)
    }
    told = [a for a in answered if a.write_id not in beacons]
    words = [_sent_words(a, sent.get(a.write_id), own=a.write_id in own) for a in told]
    words += [f"Not sent: {_FOR_PEOPLE.sub('', why).rstrip('.')}." for why in refusals]
    return list(dict.fromkeys(words))[-_MOST_WRITES:]


def without_copies(
    refusals: Sequence[str], answers: Sequence[Answer], sent: Mapping[str, Write]
) -> list[str]:
    """Leaves out the refusal of a page's second copy of a write that went out in the same action."""
    writes = (sent[each.write_id] for each in answers if each.state != "blocked" and each.write_id in sent)
    copies = tuple(f"{write.method} {write.url}: {COPY}" for write in writes)
    return [why for why in refusals if not why.startswith(copies)]


def host_words(hosts: Sequence[str]) -> list[str]:
    """Names the third parties that the page was kept from."""
    return [f"The page may not reach {', '.join(hosts[:3])[:200]}, outside the site."] if hosts else []


def in_short(events: Sequence[str]) -> list[str]:
    """Counts the repeated events, and cuts the middle out of a long list."""
    counted = [event + f" ({count} times)" * (count > 1) for event, count in Counter(events).items()]
    if len(counted) > _MOST_EVENTS:
        half = _MOST_EVENTS // 2
        counted[half:-half] = [f"… {len(counted) - 2 * half} more …"]
    return counted


def _sent_words(answer: Answer, write: Write | None, *, own: bool) -> str:
    route = [write.method, urlsplit(write.url).path[:100], write.operation] if write else []
    facts = " ".join(filter(None, [*route, f"HTTP {answer.http_status}" if answer.http_status else None]))
    if own:
        return f"The page made a request of its own ({facts}). It counts only if done_when shows a save."
    return f"A write was sent ({facts})." if facts else "A write was sent."
