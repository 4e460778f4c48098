"""The page map: the page as lines of text for a model, with search, extraction and a diff of two maps.

page_map.js builds the lines in each frame.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from deskhand.browser.page.view import TIMEOUT, View
from deskhand.browser.runtime.errors import translated
from deskhand.core.errors import Code, DeskhandError

LARGEST_MAP = 8_000
LARGEST_EXTRACT = 12_000
_MOST_FOUND = 20
_LONGEST_URL = 300
_REF = re.compile(r"\[[a-z]+\d+(?=[ \]])")
_CUT = re.compile(r"… (\d+) more (?:in \[[a-z]+\d+\]|(rows|lines)(?: \(find, or extract\))?$)")
_ALERT = re.compile(r" *! ")


@dataclass(frozen=True)
class PageMap:
    """One map of the current tab and its frames."""

    url: str
    document: str
    """The document's name, which is the prefix of every reference in the document."""
    lines: tuple[str, ...]
    dialog: bool
    challenged: bool = False
    """Whether a CAPTCHA has replaced the page."""
    scrolled: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each scrolled box, in pixels: the horizontal offset, the vertical offset and its maximum."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def looks(self) -> str:
        """The map without its references, so that two loads of a page with the same content are equal."""
        return _REF.sub("[", self.text) + "".join(f" {x},{y}" for x, y, _ in self.scrolled.values())

    def scroll_since(self, old: "PageMap") -> str | None:
        """Returns a sentence about a box that has scrolled since `old`, which the lines do not show."""
        for ref in {**self.scrolled, **old.scrolled} if self.document == old.document else ():
            (x, y, most), (old_x, old_y, _) = (each.scrolled.get(ref, (0, 0, 0)) for each in (self, old))
            if y != old_y:
                place = "its start" if not y else "its end" if y >= most - 1 else f"{y * 100 // most}%"
                return f"Scrolled to {place}."
            if x != old_x:
                return "Scrolled sideways."
        return None

    def events_since(self, old: "PageMap") -> list[str]:
        """Lists the changes since `old` that make the rest of a model's planned actions doubtful."""
        same = self.document == old.document
        alerts = {line for line in self.lines if _ALERT.match(line)} - set(old.lines if same else ())
        events = {
            "The URL changed.": self.url != old.url,
            "The page loaded again.": self.url == old.url and not same,
            "A dialog opened.": self.dialog and not (same and old.dialog),
            "A message appeared.": bool(alerts),
        }
        return [event for event, happened in events.items() if happened]

    def changes_since(self, old: "PageMap") -> str:
        """Returns a diff of the lines since `old`. A line that only changed is not listed as removed."""
        changes: list[str] = []
        for kind, a, b, c, d in SequenceMatcher(None, old.lines, self.lines, autojunk=False).get_opcodes():
            if kind != "equal":
                kept = set(_REF.findall(" ".join(self.lines[c:d])))
                gone = [line for line in old.lines[a:b] if not kept & set(_REF.findall(line))]
                gone = gone if len(gone) <= 4 else [*gone[:2], f"… {len(gone) - 3} more lines", gone[-1]]
                changes += [f"- {line.strip()}" for line in gone]
                changes += [f"+ {line.strip()}" for line in self.lines[c:d]]
        return "\n".join(changes)


@dataclass(frozen=True)
class PageMapper:
    """Maps and searches the current tab. Unless `may_write`, controls such as Save are left out."""

    view: View
    scrub: Callable[[str], str]
    may_write: bool = True
    pointing: bool = False
    """Whether plain texts get references too."""
    hidden: Sequence[str] = ()
    """Patterns for the names of the controls to leave out."""

    async def map(self) -> PageMap:
        drawn = await self._draw()
        url = self.scrub(self.view.url)
        head = [f"{url[:_LONGEST_URL]} {self.scrub(drawn[0]['title'])}".strip(), *self._tabs()]
        lines = (*head, *_fitted(self._lines(drawn)))
        dialog = any(each["dialog"] for each in drawn)
        scrolled = {ref: place for each in drawn for ref, place in each["scrolled"].items()}
        return PageMap(url, drawn[0]["document"], lines, dialog, drawn[0]["captcha"] == "page", scrolled)

    async def prose(self, to_see_all: str | None) -> str:
        """Returns the map for a person, who has no use for its references.

        Long parts are cut short, and each cut names `to_see_all` as the way to see it. None cuts nothing.
        """

        def explained(cut: re.Match[str]) -> str:
            return f"… {cut[1]} more {cut[2] or 'entries of this list'} (to see them: {to_see_all})"

        if to_see_all:
            lines = [_CUT.sub(explained, line) for line in (await self.map()).lines[1:]]
        else:
            lines = [*self._tabs(), *self._lines(await self._draw(unfold=True))]
        return re.sub(r"(?: in)? \[[a-z]+\d+\]|(?<=\[)[a-z]+\d+ ", "", "\n".join(lines))

    async def find(self, text: str) -> str:
        """Returns the lines that contain the text, and their number. Rows come under their table's header."""
        wanted = " ".join(text.casefold().split())
        found: list[str] = []
        table, count = None, 0
        for line in self._lines(await self._draw(unfold=True, search=text)):
            if line.lstrip().startswith("table ["):
                table = line.strip()
            if wanted in _REF.sub("[", line).casefold() and (count := count + 1) <= _MOST_FOUND:
                if table and " | " in line and table != line.strip():
                    found.append(table)
                    table = None
                found.append(_around(line.strip(), wanted))
        if not count:
            return "Nothing on this page matches."
        total = f"{count:,} lines match" if count > 1 else "1 line matches"
        cut = f", and the first {_MOST_FOUND} are shown" * (count > _MOST_FOUND)
        return "\n".join([*found, f"{total} on this page{cut}."])

    async def extract(self, ref: str | None, part: int) -> str:
        """Returns one numbered part of the unfolded map of an element, or of the whole page."""
        drawn = [each for each in await self._draw(unfold=True, ref=ref) if each["lines"] is not None]
        if not drawn:
            raise DeskhandError(Code.TARGET_NOT_FOUND, f"The element {ref} is no longer on the page.")
        parts = _in_parts(self._lines(drawn))
        if part > len(parts):
            raise DeskhandError(Code.BAD_VALUE, f"There are only {len(parts)} part(s).")
        more = f'\n… part {part} of {len(parts)}. For the next, extract with text "{part + 1}"'
        return parts[part - 1] + more * (part < len(parts))

    async def _draw(self, **options: object) -> list[dict[str, Any]]:
        options |= {"mayWrite": self.may_write, "pointing": self.pointing, "hidden": self.hidden}
        with translated():
            drawn = await self.view.until(
                lambda: self.view.call_all("drawMap", options), TIMEOUT, dialogs=False
            )
        return [each | {"frame": frame.parent_frame and frame.url} for frame, each in drawn]

    def _lines(self, drawn: Sequence[dict[str, Any]]) -> list[str]:
        lines: list[str] = []
        for each in drawn:
            if each["frame"] and each["lines"]:
                lines.append(f"frame {self.scrub(each['frame']).partition('?')[0][:_LONGEST_URL]}:")
            lines += [" " * bool(each["frame"]) + self.scrub(line) for line in each["lines"]]
        return lines

    def _tabs(self) -> list[str]:
        pages = self.view.pages
        tabs = [
            f"{number} {'(this one)' if page is self.view.page else self.scrub(page.url)[:100]}"
            for number, page in enumerate(pages, 1)
        ]
        return [f"tabs: {', '.join(tabs)}"] if len(pages) > 1 else []


def _fitted(lines: Sequence[str]) -> Sequence[str]:
    """Cuts the middle out of a long map, since a form's buttons and a list's pager are at the end."""
    if sum(len(line) + 1 for line in lines) <= LARGEST_MAP:
        return lines
    head, tail = _taken(lines, LARGEST_MAP * 0.7), _taken(reversed(lines), LARGEST_MAP * 0.2)[::-1]
    middle = lines[len(head) : len(lines) - len(tail)]
    alerts = _taken(filter(_ALERT.match, middle), LARGEST_MAP * 0.09)
    return [*head, f"… {len(middle)} more lines (find, or extract)", *alerts, *tail]


def _taken(lines: Iterable[str], room: float) -> list[str]:
    taken = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        taken.append(line)
    return taken


def _in_parts(lines: Sequence[str]) -> list[str]:
    parts = [""]
    for line in lines:
        for start in range(0, len(line), LARGEST_EXTRACT):
            piece = line[start : start + LARGEST_EXTRACT]
            if parts[-1] and len(parts[-1]) + len(piece) >= LARGEST_EXTRACT:
                parts.append("")
            parts[-1] += f"{piece}\n"
    return [part.rstrip("\n") for part in parts]


def _around(line: str, wanted: str, reach: int = 300) -> str:
    start = max(line.casefold().find(wanted) - reach, 0) if len(line) > 2 * reach else 0
    return "…" * bool(start) + line[start : start + 2 * reach] + "…" * (len(line) > start + 2 * reach)
