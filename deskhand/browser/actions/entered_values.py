"""Detects a page that changes a value after the run has entered it, before an action can send the value.

entered_values.js reports which fields show something new. This module decides whether that is a different
value or only a new format.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from playwright.async_api import Frame

from deskhand.browser.actions.formats import same_value
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.core.encodings import form_encoding
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import Input

if TYPE_CHECKING:
    from deskhand.browser.page.tab import Tab
    from deskhand.browser.page.view import View

_QUOTED = 200


@dataclass(eq=False)
class EnteredValue:
    """A value that the run has entered in a field.

    The value is watched for as long as it may still be sent.
    """

    tab: "Tab"
    frame: Frame
    label: str
    text: str
    input: Input
    secret: bool
    exact: bool
    """Whether the field must show exactly `text`, with no reformatting."""
    entered_at: int
    """The number of writes that the gate had released when the value was entered."""
    used_at: int | None = None
    """The number of released writes at the first click or key press after the value was entered."""
    change: DeskhandError | None = None

    def is_kept_in(self, shown: str) -> bool:
        """Whether the text that the field shows still is the entered value."""
        return self.text == shown or (not self.exact and same_value(self.text, shown))


def note(
    view: "View",
    frame: Frame,
    field: dict[str, Any],
    text: str,
    *,
    values: Sequence[str] = (),
    secret: bool = False,
    exact: bool = False,
) -> EnteredValue:
    """Starts to watch an entered value. Call this before the input, which the page may send at once.

    `field` comes from `factsOf` in entered_values.js. `values` are the forms in which the page may send the
    value, if they differ from `text`.
    """
    given = Input(tuple(values) or (text,), view.tab.same_document(), field["name"], tuple(field["names"]))
    given.encoding = form_encoding(field["encoding"])
    view.writes.note_input(given, secret=secret)
    secret |= field["secret"]
    entry = EnteredValue(view.tab, frame, field["label"], text, given, secret, exact, view.writes.released)
    view.entries[field["ref"]] = entry
    return entry


async def adopt(view: "View", frame: Frame, ref: str, *, secret: bool = False) -> None:
    """Watches the value that a field holds now. Raw keys and clicks use this, since they state no value."""
    with suppress(DocumentGone):
        if field := await in_page.call(frame, "adoptEntry", ref):
            note(view, frame, field, field["text"], values=field["values"], secret=secret)


async def read_again(view: "View") -> DeskhandError | None:
    """Reads the watched fields again, and returns an error for the first value that the page has changed.

    From then on, the gate refuses any write that carries a changed value.
    """
    watched = _watched(view)
    for frame in {entry.frame for entry in watched.values()}:
        here = {ref: entry for ref, entry in watched.items() if entry.frame is frame}
        used = {ref: entry.used_at is not None for ref, entry in here.items()}
        try:
            states = await in_page.call(frame, "changedEntries", used)
        except DocumentGone:
            return None  # The action itself will find that its page has gone.
        for ref, entry in here.items():
            state, entry.change = states.get(ref), None
            if state and (state.get("over") or (state["cleared"] and _wrote_since(view, entry.entered_at))):
                del view.entries[ref]
            elif state and not any(map(entry.is_kept_in, state["shown"])):
                _note_change(view, ref, entry, state)
    return next((entry.change for entry in watched.values() if entry.change), None)


async def require_unchanged(view: "View") -> None:
    """Raises if the page has changed an entered value. Call this just before an action that may send one."""
    if change := await read_again(view):
        raise change
    _note_use(view, view.writes.released)


async def accept_changes(view: "View") -> None:
    """Stops watching the values that the run's own script has changed since the last reading."""
    unchanged = [ref for ref, entry in _watched(view).items() if not entry.change]
    await read_again(view)
    for ref in unchanged:
        if ref in view.entries and view.entries[ref].change:
            del view.entries[ref]


async def click(view: "View", point: tuple[float, float], button: Literal["left", "right"] = "left") -> None:
    """Clicks at the point, unless the page has changed an entered value.

    Pressing the mouse button takes the focus from a field and closes its popup, and pages often change values
    at that moment. So the values are read both before the press and before the release.
    """
    mouse, released = view.page.mouse, view.writes.released
    if not _watched(view):
        view.begin_input()
        await mouse.click(*point, button=button)
        return
    change, _ = await asyncio.gather(read_again(view), mouse.move(*point))
    if change:
        raise change
    view.begin_input()
    await mouse.down(button=button)
    if change := await read_again(view):
        await view.call_all("armGuard")  # This hides the release from the page.
        await mouse.up(button=button)
        await view.call_all("afterInput")
        raise change
    _note_use(view, released)
    await mouse.up(button=button)


def _watched(view: "View") -> dict[str, EnteredValue]:
    """Returns the current tab's entered values, after dropping those whose page is gone or form was sent."""
    any_sent = any(entry.input.sent for entry in view.entries.values())
    for ref, entry in list(view.entries.items()):
        wrote = entry.used_at is not None and _wrote_since(view, entry.used_at)
        # A write that carried nothing that was entered, such as a lookup, did not send the form.
        submitted = wrote and (any_sent or not entry.input.is_distinctive)
        if submitted or entry.frame.is_detached() or not entry.input.is_on_page():
            del view.entries[ref]
    return {ref: entry for ref, entry in view.entries.items() if entry.tab is view.tab}


def _wrote_since(view: "View", released: int) -> bool:
    return view.writes.released > released


def _note_use(view: "View", released: int) -> None:
    for entry in _watched(view).values():
        if entry.used_at is None:
            entry.used_at = released


def _note_change(view: "View", ref: str, entry: EnteredValue, state: dict[str, Any]) -> None:
    shown = state["shown"][0]
    how = "" if entry.secret else f" from {_quoted(entry.text)} to {_quoted(shown)}"
    change = entry.change = DeskhandError(
        Code.BAD_VALUE,
        f"The page changed the {entry.label}{how} after it was entered, so this step was stopped. "
        "Enter a value that the page keeps, or enter it again after the step that changes it.",
    )

    def still_changed() -> bool:
        return view.entries.get(ref) is entry and entry.change is change and entry.input.is_on_page()

    values = tuple(state["values"])
    view.writes.note_input(replace(entry.input, values=values, is_on_page=still_changed, refusal=change))


def _quoted(text: str) -> str:
    words = re.sub(r"\s+", " ", text)
    return f'"{words[:_QUOTED]}{"…" * (len(words) > _QUOTED)}"'
