"""The `type` verb: sends a text as keys to whatever has the focus."""

import re

from deskhand.browser.actions import entered_values
from deskhand.browser.actions.fields import MOST_KEYS, may_navigate, remember, require_own_origin
from deskhand.browser.actions.formats import same_value
from deskhand.browser.actions.pointer import retry_look
from deskhand.browser.page import in_page
from deskhand.browser.page.targets import Found
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import Input
from deskhand.playbooks.steps import TypeKeys


async def type_keys(view: View, step: TypeKeys) -> None:
    """Types at the caret, and replaces nothing. The keys never press a button or send a form."""

    async def look() -> Found:
        for frame, focus in await view.call_all("startTyping", step.secret):
            if focus:
                return Found(frame, focus["ref"], focus["text"], focus)
        raise NotYet(Code.ACTION_FAILED, "Nothing has the focus. Click the place to type in first.")

    text = step.text.replace("\r\n", "\n")
    await entered_values.read_again(view)
    focus = await retry_look(view, look, step.timeout)
    if reason := _why_not(focus, text, secret=step.secret):
        raise DeskhandError(Code.ACTION_FAILED, f"The {focus.text} has the focus. {reason}")
    if step.secret:
        require_own_origin(view, focus)
    view.writes.note_input(Input((text,), view.tab.same_document()), secret=step.secret)
    view.begin_input()
    with may_navigate(view):
        await _send(view, focus, text)
        for frame, after in await view.call_all("endTyping"):
            if after:
                remember(view, after)
                if after["ref"] == focus.ref:
                    hidden = step.secret or after["entry"]["value"] is None
                    _require_kept(focus, text, after["shown"], secret=hidden)
                if step.secret and after["shown"] and same_value(text, after["shown"]):
                    view.writes.note_spelling(text, after["shown"])
                await entered_values.adopt(view, frame, after["ref"], secret=step.secret)
    await view.end_input(step.timeout)


def _why_not(focus: Found, text: str, *, secret: bool) -> str | None:
    if not focus.result["multiline"] and re.search(r"[\x00-\x1f\x7f]", text):
        return "A line break or a tab in the text would act as a key there. Use a press step for that key."
    if focus.result["isText"]:
        return None
    if secret:
        return "A secret is typed only into a field. Click the field first."
    if focus.result["pressable"] and " " in text:
        return "A space in the text would press it. Click the place to type in first."
    if len(text) > MOST_KEYS:
        return f"It is no field, and so takes at most {MOST_KEYS} characters in one step."
    return None


async def _send(view: View, focus: Found, text: str) -> None:
    keyboard = view.page.keyboard
    if len(text) > MOST_KEYS or not text.isprintable():
        await keyboard.insert_text(text)
        return
    await keyboard.type(text[:1])
    # A grid opens a cell's editor at the first key, and would lose keys that come before the editor.
    await in_page.call(focus.frame, "nextFrame")
    await keyboard.type(text[1:])


def _require_kept(focus: Found, text: str, shown: str | None, *, secret: bool) -> None:
    """Raises if the field shows a text without the typed one. A field that passes keys on stays empty."""
    typed, held = (re.sub(r"\W", "", each.casefold()) for each in (text, shown or ""))
    if shown and typed not in held and not same_value(text, shown):
        outcome = (
            "did not keep the secret" if secret else f'shows "{shown[:200]}" after "{text[:200]}" was typed'
        )
        message = f"The {focus.text} {outcome}. The page refused or changed the value."
        raise DeskhandError(Code.ACTION_FAILED, message)
