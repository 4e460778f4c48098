"""Signals: the attributes of a control that are remembered, so that healing can recognize it later."""

import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import unquote

from deskhand.core.base_model import Model, digest
from deskhand.runs.healing.meaning import Words, templated, words_in

MOST_RIVALS = 600
MOST_ITEMS = 20
_STRIKES = 2
_NOISE = {"id", "btn", "button", "input", "field", "js"}
_ID = re.compile(r"[\w-]*\d[\w-]*|\$\{[^}]*\}")
_RETURN_URL = re.compile(r"(?i)(?<=[?&])(next|came_from|(return|back)_?(to|url)?)=(/|%2F|http)[^&#]*&?")
"""Matches a return URL in a query, which says nothing about what a link does."""
MenuPart = Literal["", "button", "item"]
"""Whether a control opens a menu, is an item inside one, or is neither."""


class SeenControl(Model):
    """A control as signals.js reports it. It holds the page's text, so it never leaves the worker."""

    ref: str = ""
    role: str = ""
    type: str = ""
    names: tuple[str, ...] = ()
    id: str = ""
    field: str = ""
    """The control's name in a form or table, with its value for a button or checkbox."""
    test_id: str = ""
    href: str = ""
    action: str = ""
    """The URL to which the control's form is submitted."""
    classes: str = ""
    section: str = ""
    page: str = ""
    submits: bool = False
    in_row: bool = False
    in_dialog: bool = False
    menu_part: MenuPart = ""
    hidden: bool = False
    opens: bool = False
    """Whether the control declares that it opens a menu, a tab or a section."""
    items: tuple[str, ...] = ()
    """Hashes of the labels in what the control opens, or in what follows the control."""
    reveals: tuple[str, ...] = ()
    """For a tab or a menu's button, the references of the hidden controls that it would show."""
    keys: dict[str, str] = {}
    """Hashes of the label, id and field, as they would appear in another control's `rivals`."""
    rivals: tuple[str, ...] = ()


class Signals(Model):
    """The stored description of a control. Texts from the page appear only as hashes."""

    role: str
    type: str = ""
    words: Words = ()
    aliases: tuple[Words, ...] = ()
    """The control's other names, such as its tooltip."""
    submits: bool = False
    in_row: bool = False
    in_dialog: bool = False
    menu_part: MenuPart = ""
    items: tuple[str, ...] = ()
    marks: dict[str, str] = {}
    """Digests of the control's attributes and position."""
    rivals: tuple[str, ...] = ()
    """The keys of the other controls on the page. None of those can be this control."""
    strikes: dict[str, int] = {}
    """How often each mark has differed from one run to the next."""

    @classmethod
    def of(cls, seen: SeenControl, values: Mapping[str, str]) -> "Signals":
        shared = {name for name, key in seen.keys.items() if key in seen.rivals}
        said = [words_in(templated(name, values)) for name in seen.names]
        return cls(
            **seen.model_dump(
                include={"role", "type", "submits", "in_row", "in_dialog", "menu_part", "items"}
            ),
            # What it shares with another control tells neither apart. A shared label stays a warning.
            rivals=tuple(
                key for key in seen.rivals if key not in (seen.keys.get("id"), seen.keys.get("field"))
            ),
            words=said[0] if said else (),
            aliases=tuple(said[1:]),
            marks={name: mark for name, mark in marks_of(seen, values).items() if name not in shared},
        )

    def after(self, earlier: "Signals | None") -> "Signals":
        """Merges in earlier runs' signals. A mark that keeps changing, such as a generated id, is dropped."""
        if earlier is None:
            return self
        before, now = (each.marks | {"words": repr((each.words, each.aliases))} for each in (earlier, self))
        strikes = {name: count for name, count in earlier.strikes.items() if count >= _STRIKES}
        for name in sorted(before.keys() & now.keys() - strikes.keys()):
            if before[name] != now[name]:
                strikes[name] = earlier.strikes.get(name, 0) + 1
        unsteady = {name for name, count in strikes.items() if count >= _STRIKES}
        steady = {
            "marks": {name: mark for name, mark in self.marks.items() if name not in unsteady},
            "words": () if "words" in unsteady else self.words,
            "aliases": () if "words" in unsteady else self.aliases,
            "items": tuple(dict.fromkeys((*earlier.items, *self.items)))[:MOST_ITEMS],
            "rivals": tuple(dict.fromkeys((*earlier.rivals, *self.rivals)))[-MOST_RIVALS:],
        }
        return self.model_copy(update={**steady, "strikes": strikes})

    @property
    def name_varies(self) -> bool:
        return "words" in self.strikes


def marks_of(seen: SeenControl, values: Mapping[str, str]) -> dict[str, str]:
    marks = {
        "classes": seen.classes,
        "section": _shape(seen.section.casefold(), values),
        "page": _shape(seen.page, values),
    }
    for name, text in (("id", seen.id), ("field", seen.field), ("test_id", seen.test_id)):
        text = re.sub(r"\$\{[^}]*\}|\d+", "", templated(text, values)) if seen.in_row else text
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
        if words := [word for word in words if word not in _NOISE] or words:
            # A counter in an id, as in `input-7`, goes to another control when the page is reordered.
            counted = name != "field" and any(map(str.isdigit, text))
            marks[f"counted {name}" if counted else name] = " ".join(words)
    if href := _RETURN_URL.sub("", seen.href).rstrip("?&"):
        shape = _shape(href, values)
        marks |= {"route": shape} if "*" in shape else {}
        marks |= {"href": shape} if "*" not in _shape(_beyond(seen.page, href), values) else {}
    if seen.action:
        marks["action"] = _shape(seen.action, values)
    return {name: digest(text)[:8] for name, text in marks.items()}


def _beyond(page: str, href: str) -> str:
    """The link's path after the part that it shares with the page, whose ids are the current record's."""
    own, parts = page.split("/"), href.split("/")
    shared = next((at for at, part in enumerate(parts) if [part] != own[at : at + 1]), len(parts))
    return "/".join(parts[shared:])


def _shape(text: str, values: Mapping[str, str]) -> str:
    return _ID.sub("*", templated(unquote(text), values))
