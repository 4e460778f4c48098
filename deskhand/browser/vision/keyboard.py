"""Typing and pressing keys into whatever has the focus, under the same guardrails as `fill` and `press`."""

import re
from collections.abc import Mapping, Sequence

from deskhand.browser.actions import entered_values
from deskhand.browser.agent.guards import mind
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import giving_input, spot_at, target_of
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import Input
from deskhand.playbooks.gestures import MODIFIERS
from deskhand.playbooks.steps import Fill, Press, Tick

_MOST_KEYS = 200
_KEY_FOR = {"\n": "Enter", "\t": "Tab"}


async def type_text(session: Session, text: str, secrets: Mapping[str, str]) -> str:
    """Gives the name of what got the text. A text with `${secret.NAME}` replaces what its field held."""
    view, names = session.driver, list[str]()

    async def work() -> None:
        for piece in filter(None, re.split(r"([\n\t])", text.replace("\r\n", "\n").replace("\r", "\n"))):
            spot = await spot_at(view, None)
            names.append(spot.text)
            if piece in _KEY_FOR:
                await press(session, [_KEY_FOR[piece]])
            elif "${secret." in piece or spot.result["kind"] == "picker":
                await _fill(session, spot, piece, secrets)
            else:
                await _type(session, spot, piece)

    await session.give_input(work)
    return names[0] if names else ""


async def _fill(session: Session, spot: Found, text: str, secrets: Mapping[str, str]) -> None:
    if spot.result["kind"] not in ("field", "picker"):
        raise DeskhandError(Code.ACTION_FAILED, "A secret is typed only into a field. Click the field first.")
    if "${secret." in text:
        await session.tracer.drop()
    await session.driver.act(await mind(session, Fill(target=target_of(spot), text=text), spot, secrets))


async def _type(session: Session, spot: Found, text: str) -> None:
    keyboard, is_field = session.driver.page.keyboard, spot.result["kind"] == "field"
    await mind(session, Fill(target=target_of(spot), text=text), spot, {})
    if not is_field and " " in text:  # It presses the button that has the focus.
        await mind(session, Press(key="Space"), None, {})
    view = session.driver
    async with giving_input(view, sends=not is_field and " " in text):
        view.writes.note_input(Input((text,), view.tab.same_document()))
        await (keyboard.insert_text(text) if is_field and len(text) > _MOST_KEYS else keyboard.type(text))
    if is_field:
        await entered_values.adopt(view, spot.frame, spot.ref)


async def press(session: Session, chord: Sequence[str], hold: float = 0) -> list[str]:
    """To be used inside `give_input`. Gives the browser's reasons for not sending a form."""
    view = session.driver
    keyboard, held = view.page.keyboard, as_sent([key for key in chord if key in MODIFIERS])
    others = [key for key in chord if key not in MODIFIERS]
    if len(others) > 1 and ("Tab" in others or "Enter" in others):
        raise DeskhandError(Code.BAD_VALUE, "Press Tab and Enter by themselves, or with modifiers only.")
    spot = await spot_at(view, None)
    if spot.result["kind"] != "other" and not held and all(len(key) == 1 or key == "Space" for key in others):
        await mind(session, Tick(verb="check", target=target_of(spot)), spot, {})
    for key in others:
        await mind(session, Press(key="+".join([*held, key])), None, {})
    # The keys that move the focus or edit a field stay free, so that a changed value can be put right.
    is_shortcut = "ControlOrMeta" in held and others not in (["a"], ["A"])
    sends = is_shortcut or "Enter" in others or ("Space" in others and spot.result["kind"] == "other")
    async with giving_input(view, sends=sends) as complaints:
        await keyboard.press("+".join([*held, *others]), delay=hold * 1000)
    return complaints if "Enter" in others else []


def as_sent(keys: Sequence[str]) -> list[str]:
    """A model does not know the worker's system, so Ctrl and Cmd both mean its key for shortcuts."""
    return list(dict.fromkeys("ControlOrMeta" if key in ("Control", "Meta") else key for key in keys))
