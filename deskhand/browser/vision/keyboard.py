"""Types and presses keys in the focused element, under the same guardrails as `fill` and `press`."""

import re
from collections.abc import Mapping, Sequence

from deskhand.browser.actions import entered_values
from deskhand.browser.agent.guards import guard_action
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import element_at, giving_input, target_of
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import Input
from deskhand.playbooks.gestures import MODIFIERS
from deskhand.playbooks.steps import Fill, Press, Tick

_MOST_KEYS = 200
_KEY_FOR = {"\n": "Enter", "\t": "Tab"}


async def type_text(session: Session, text: str, secrets: Mapping[str, str]) -> str:
    """Types the text, and returns the name of the element that received it.

    A text with `${secret.NAME}` replaces the field's content.
    """
    view, names = session.driver, list[str]()

    async def work() -> None:
        for piece in filter(None, re.split(r"([\n\t])", text.replace("\r\n", "\n").replace("\r", "\n"))):
            element = await element_at(view, None)
            names.append(element.text)
            if piece in _KEY_FOR:
                await press(session, [_KEY_FOR[piece]])
            elif "${secret." in piece or element.result["kind"] == "picker":
                await _fill(session, element, piece, secrets)
            else:
                await _type(session, element, piece)

    await session.give_input(work)
    return names[0] if names else ""


async def _fill(session: Session, element: Found, text: str, secrets: Mapping[str, str]) -> None:
    if element.result["kind"] not in ("field", "picker"):
        raise DeskhandError(Code.ACTION_FAILED, "A secret is typed only into a field. Click the field first.")
    if "${secret." in text:
        await session.tracer.drop()
    await session.driver.act(
        await guard_action(session, Fill(target=target_of(element), text=text), element, secrets)
    )


async def _type(session: Session, element: Found, text: str) -> None:
    keyboard, is_field = session.driver.page.keyboard, element.result["kind"] == "field"
    await guard_action(session, Fill(target=target_of(element), text=text), element, {})
    if not is_field and " " in text:  # A space presses the button that has the focus.
        await guard_action(session, Press(key="Space"), None, {})
    view = session.driver
    async with giving_input(view, sends=not is_field and " " in text):
        view.writes.note_input(Input((text,), view.tab.same_document()))
        await (keyboard.insert_text(text) if is_field and len(text) > _MOST_KEYS else keyboard.type(text))
    if is_field:
        await entered_values.adopt(view, element.frame, element.ref)


async def press(session: Session, chord: Sequence[str], hold: float = 0) -> list[str]:
    """Presses a key chord, and returns the browser's validation messages. Call this inside `give_input`."""
    view = session.driver
    keyboard, held = view.page.keyboard, as_sent([key for key in chord if key in MODIFIERS])
    others = [key for key in chord if key not in MODIFIERS]
    if len(others) > 1 and ("Tab" in others or "Enter" in others):
        raise DeskhandError(Code.BAD_VALUE, "Press Tab and Enter by themselves, or with modifiers only.")
    element = await element_at(view, None)
    if (
        element.result["kind"] != "other"
        and not held
        and all(len(key) == 1 or key == "Space" for key in others)
    ):
        await guard_action(session, Tick(verb="check", target=target_of(element)), element, {})
    for key in others:
        await guard_action(session, Press(key="+".join([*held, key])), None, {})
    # Keys that move the focus or edit a field are never refused, so that a changed value can be corrected.
    is_shortcut = "ControlOrMeta" in held and others not in (["a"], ["A"])
    sends = is_shortcut or "Enter" in others or ("Space" in others and element.result["kind"] == "other")
    async with giving_input(view, sends=sends) as complaints:
        await keyboard.press("+".join([*held, *others]), delay=hold * 1000)
    return complaints if "Enter" in others else []


def as_sent(keys: Sequence[str]) -> list[str]:
    """Maps Ctrl and Cmd to the system's shortcut key, since a model does not know the worker's system."""
    return list(dict.fromkeys("ControlOrMeta" if key in ("Control", "Meta") else key for key in keys))
