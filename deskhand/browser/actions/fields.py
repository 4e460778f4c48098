"""The `fill` and `read` verbs: entering text in a field and checking that it stays, and reading a value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import JsonValue

from deskhand.browser.actions import entered_values, sliders
from deskhand.browser.actions.formats import format_date, one_time_code
from deskhand.browser.actions.pointer import retry_look
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found, find
from deskhand.browser.page.view import View
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.playbooks.steps import Fill, Read

MOST_KEYS = 200
_NATIVE_FORMS = {
    "date": "2027-03-31",
    "time": "14:30",
    "datetime-local": "2027-03-31T14:30",
    "month": "2027-03",
    "week": "2027-W13",
}
_OTHER_WAY = {"insert": "keys", "keys": "insert"}


async def fill(view: View, step: Fill) -> None:
    """Enters the step's text in its field, and fails unless the field then shows that text."""
    secret = step.secret or step.totp
    formatted = format_date(step.text, step.format, view.site.locale) if step.format else step.text
    plain_date = not step.format and re.fullmatch(r"\d{4}-\d\d-\d\d", step.text)

    async def look() -> Found:
        return await find(view, step.target, "fill", step.within, "startFill", secret)

    await entered_values.read_again(view)
    # Some input masks accept only keys and others only a paste, so a rejected value is tried both ways.
    for other_way in (False, True):
        field = await retry_look(view, look, step.timeout)
        how, password = field.result["how"], field.result["type"] == "password"
        if field.result["scale"]:
            value = sliders.value_for(field, step.text)
            if how == "slide":
                entered_values.note(view, field.frame, field.result["field"], step.text)
                await view.call_others(field.frame, "mark")
                with may_navigate(view):
                    await sliders.slide(view, field, value)
                break
        # A calendar would misread a date that is typed in another format than its own.
        if plain_date and field.result.get("calendarFormat") not in (None, "Y-m-d"):
            how = "set"
        if other_way:
            how = _OTHER_WAY.get(how, how)
        if secret:
            require_own_origin(view, field)
        native = how == "set" and field.result["type"] != "text"
        text = one_time_code(step.text) if step.totp else step.text if native else formatted
        exact = password or how == "code"
        text = text.replace("\r\n", "\n") if how == "code" else text
        facts, values = field.result["field"], [text, *([step.text] if step.format else [])]
        entry = entered_values.note(view, field.frame, facts, text, values=values, secret=secret, exact=exact)
        await view.call_others(field.frame, "mark")
        view.begin_input()
        with may_navigate(view):
            after = await _enter(view, field, how, text)
            remember(view, after)
            held = any(map(entry.is_kept_in, after["shown"]))
            if held:
                entry.input.values += tuple(after["shown"])
                if secret:
                    view.writes.note_spelling(text, after["shown"][0])
            else:
                await view.writes.settled()  # Keys that a WebSocket has already sent must not be repeated.
            sent = view.writes.released > view.history.released
            # Filling the last box of a code may submit the code and clear all boxes.
            if not held and not (how == "boxes" and (sent or after["gone"])):
                if how in _OTHER_WAY and not (other_way or sent):
                    continue
                shows = f'shows "{after["shown"][0]}", not "{text}"'
                outcome = "did not keep the secret" if secret or password else shows
                message = f"The {field.text} {outcome}. The page refused or changed the value."
                if plain_date and not native:
                    message += " If it takes dates in another form, add one such as format: DD/MM/YYYY."
                elif example := _NATIVE_FORMS.get(field.result["type"]):
                    message += f" It takes a value in the form {example}."
                raise DeskhandError(Code.ACTION_FAILED, message)
        break
    await view.end_input(step.timeout)


@contextmanager
def may_navigate(view: View) -> Iterator[None]:
    """Ignores a replaced document if the input caused it: a field may submit its form on any change."""
    began = view.history.input_at
    try:
        yield
    except DocumentGone:
        if view.tab.asked_at < began and view.writes.released == view.history.released:
            raise


def remember(view: View, result: dict[str, Any]) -> None:
    """Records a field's new value in the tab's history, so that a check can tell if the site rejected it."""
    if entry := result.get("entry"):
        view.history.entries[entry["key"]] = entry["value"]


async def read(view: View, step: Read) -> JsonValue:
    async def look() -> Found:
        return await find(view, step.target, "read", step.within, "readValue", step.target[0].name)

    value: JsonValue = (await retry_look(view, look, step.timeout)).result["value"]
    return value


async def _enter(view: View, field: Found, how: str, text: str) -> dict[str, Any]:
    keyboard = view.page.keyboard
    if how == "code":
        return await _enter_code(view, field, text)
    if how == "set":
        await in_page.call(field.frame, "setValue", text)
    elif how == "boxes":
        await _enter_boxes(view, field, text)
    elif how == "rich":
        await _enter_rich(view, field, text)
    elif not text:
        await keyboard.press("Delete")
    # As keys, a line break would send the form and a tab would move on to another field.
    elif how == "keys" and len(text) <= MOST_KEYS and text.isprintable():
        await keyboard.type(text)
    else:
        await keyboard.insert_text(text)
    after: dict[str, Any] = await in_page.call(field.frame, "endFill", how)
    return after


async def _enter_boxes(view: View, field: Found, text: str) -> None:
    boxes, code = field.result["boxes"], "".join(text.split())
    if len(code) != len(boxes):
        message = f"The {field.text} has {len(boxes)} boxes, and the value has {len(code)} characters."
        raise DeskhandError(Code.ACTION_FAILED, message)
    for box, character in zip(boxes, code, strict=True):
        await in_page.call(field.frame, "selectContent", box)
        await view.page.keyboard.type(character)


async def _enter_code(view: View, field: Found, text: str) -> dict[str, Any]:
    """Replaces a code editor's text by pasting, then copies all text to see what the editor holds."""
    keyboard = view.page.keyboard
    await keyboard.press("ControlOrMeta+a")
    if not text:
        await keyboard.press("Backspace")
    elif not await in_page.call(field.frame, "pasteCode", text):
        await keyboard.insert_text(text)
    after: dict[str, Any] = await in_page.call(field.frame, "endFill", "code")
    await keyboard.press("ControlOrMeta+a")
    held = await in_page.call(field.frame, "copyCode")
    if held is None:
        message = f"The {field.text} is an editor whose text cannot be read back, so it may hold other text."
        raise DeskhandError(Code.ACTION_FAILED, message)
    await keyboard.press("ArrowRight")  # A key of the next step must not replace the selected text.
    # With nothing selected, an editor copies the current line and its line break.
    return after | {"shown": [held if text else held.strip()]}


async def _enter_rich(view: View, field: Found, text: str) -> None:
    """Types into a rich-text editor, whose internal model follows keys but ignores a scripted selection."""
    keyboard = view.page.keyboard
    if field.result["filled"]:
        await keyboard.press("ControlOrMeta+a")
        await in_page.call(field.frame, "nextFrame")
        await keyboard.press("Backspace")
    for number, line in enumerate(text.splitlines()):
        if number:
            # Enter alone sends the message in a chat box.
            await keyboard.press("Enter" if field.result["paragraphs"] else "Shift+Enter")
        if line:
            await keyboard.insert_text(line)


def require_own_origin(view: View, field: Found) -> None:
    # The frame's URL is trusted over `self.origin`, which a page's script can replace.
    frame = field.frame
    while frame.url.startswith("about:") and frame.parent_frame and field.result["origin"] != "null":
        frame = frame.parent_frame
    if origin_of(frame.url) not in site_origins(view.site):
        raise DeskhandError(
            Code.ORIGIN_BLOCKED,
            f"The {field.text} is on {origin_of(frame.url) or frame.url}, and a secret is typed only on its "
            "own site. If that is the site's sign-in page, add it to origins in site.yaml.",
        )
