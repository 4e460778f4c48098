"""Applies the guardrails to each of the agent's actions before it runs, and records it for the gate."""

import re
from collections.abc import Mapping
from typing import Any

from playwright.async_api import Frame

from deskhand.browser.page.targets import Found
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.allowed_hosts import is_challenge
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.requests import classification
from deskhand.guardrails.writes.types import Entered, Place
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.steps import (
    Action,
    Click,
    Download,
    Drag,
    Fill,
    Open,
    Press,
    ReadTable,
    Request,
    Select,
    Tick,
    Upload,
)
from deskhand.playbooks.values import names

_SECRET = re.compile(r"\$\{secret\.([^}]*)\}")
_PASSWORD = re.compile("pass|pwd", re.IGNORECASE)
_ACCOUNT_NAMES = ("username", "email", "user")
_PASTES = re.compile(r"(?:Control|Meta)\w*\+(?:Shift\+)?(?:Key)?V$|Shift\+Insert$|^Paste$", re.IGNORECASE)


async def guard_action(
    session: Session, action: Action, element: Found | None, secrets: Mapping[str, str]
) -> Action:
    """Returns the action with its secrets filled in, or raises if the action is not allowed.

    The controls, forms and values that the action touches are recorded, so that the gate can judge the writes
    that follow. `element.result` holds the element's traits, from guards.js.
    """
    watch = session.gate.agent_history
    if isinstance(action, Open | Request):
        await _guard_address(session, action)
    elif isinstance(action, ReadTable):
        watch.pressed(" ".join(pager.name or "" for pager in action.next))
        await note_page(session)
    elif isinstance(action, Press):
        await _guard_key(session, action)
    elif element and isinstance(action, Click | Download):
        if element.result["captcha"] or is_challenge(element.frame.url):
            await session.wait_out_captcha()
        # A link named Refund leads to a form, and the form's own button says what is sent.
        name = element.result["icon"] or element.text.partition('"')[2].partition('"')[0]
        _note_press(session, element, name)
        if isinstance(action, Click) and action.answer:
            _require_own(session, element.frame)
            await note_words(session, action.answer)
            note_answer(session, action.answer)
    elif element and isinstance(action, Drag):
        _note_press(session, element, "")
    elif element and isinstance(action, Fill | Select | Tick | Upload):
        if is_challenge(element.frame.url):
            await session.wait_out_captcha()
        _require_own(session, element.frame)
        text = (
            action.text if isinstance(action, Fill) else action.option if isinstance(action, Select) else ""
        )
        if isinstance(action, Fill):
            action = _with_secrets(session, action, secrets, element.result["password"])
        if not isinstance(action, Tick):
            await note_words(session, text)
        _note_entry(session, element, action, text)
        watch.forms.update(element.result["targets"])
        watch.values.update(filter(None, [text]))
    return action


async def guard_proof(session: Session, step: Action) -> Action:
    """Applies the guardrails to a step of the agent's `done_when`, which leaves the agent's own tab alone."""
    if isinstance(step, Open):
        await note_words(session, _allowed_address(session, step))
    return step


def _allowed_address(session: Session, action: Open | Request) -> str:
    url = resolve(session.site.url, action.url)
    reads = isinstance(action, Open) or action.method in classification.SAFE_METHODS
    if reads and (why := session.gate.read_refusal(classification.BrowserRequest("GET", url))):
        raise DeskhandError(Code.ACTION_FAILED, f"{action.url} was not opened: {why}.")
    return url


async def _guard_address(session: Session, action: Open | Request) -> None:
    watch, url = session.gate.agent_history, _allowed_address(session, action)
    if isinstance(action, Open):
        watch.acted("input")
        watch.moved_to(Place(address=session.scrubber.text(url)), watch.document)
    else:
        watch.acted("script")
        await note_page(session)
    await note_words(session, url if isinstance(action, Open) else f"{url} {action.json_body}")


def _note_place(session: Session, place: dict[str, Any]) -> None:
    texts = {
        name: session.scrubber.value(place[name])
        for name in ("address", "link", "rows", "headings")
        if name in place
    }
    session.gate.agent_history.moved_to(
        Place.model_validate(place | texts), place["document"], in_overlay=place["overlay"]
    )


async def note_page(session: Session) -> None:
    """Records the whole page as the place of an action that has no control."""
    for _, place in (await _call_frames(session, "placeOfPage"))[:1]:
        _note_place(session, place)


def _note_press(session: Session, element: Found, name: str) -> None:
    """A click on a box or an option enters a value. A dialog's button confirms the control that opened it."""
    traits = element.result
    if traits["entry"]["kind"] == "chosen":
        _note_entry(session, element, None, name)
    else:
        _note_place(session, traits["place"])
    session.gate.agent_history.pressed("" if traits["link"] else name, confirms=traits["place"]["overlay"])
    if traits["discloses"]:  # It shows a menu or a panel, so a request beside it may be an autosave.
        session.gate.agent_history.by = "input"


def _note_entry(session: Session, element: Found, action: Action | None, text: str) -> None:
    watch, entry, scrub = session.gate.agent_history, element.result["entry"], session.scrubber
    _note_place(session, element.result["place"])
    watch.acted("input")
    if entry["selects_row"]:
        return
    if isinstance(action, Tick | Upload):
        text = action.file if isinstance(action, Upload) else element.text.partition('"')[2].partition('"')[0]
    entered = Entered(
        kind=entry["kind"] if isinstance(action, Fill) else "chosen",
        text=scrub.text(text),
        field=entry["field"],
        before=scrub.text(entry["before"]),
        options=tuple(map(scrub.text, entry["options"])),
        address=watch.place.address,
    )
    watch.enters(element.ref, entered)


def note_answer(session: Session, text: str) -> None:
    """Records the text that the agent gives to a native prompt."""
    watch = session.gate.agent_history
    watch.values.add(text)
    watch.enters(
        "prompt", Entered(kind="typed", text=session.scrubber.text(text), address=watch.place.address)
    )


async def _guard_key(session: Session, action: Press) -> None:
    watch = session.gate.agent_history
    if _PASTES.search(action.key):
        raise DeskhandError(Code.ACTION_FAILED, "The clipboard may hold a secret, so use fill to enter text.")
    for frame, traits in await _call_frames(session, "focusTraits"):
        if traits:
            _require_own(session, frame)
            _note_place(session, traits["place"] | ({} if action.key.endswith("Enter") else {"link": ""}))
            watch.by = "input" if action.key.endswith("Tab") else "press"
            if action.key.endswith(("Enter", "Space", " ")):
                watch.pressed(
                    traits["button"] if traits["name"] is None else traits["name"] or traits["icon"]
                )
    await note_words(session, action.key if len(action.key) == 1 else "")


async def _call_frames(session: Session, function: str) -> list[tuple[Frame, Any]]:
    view = session.driver
    with translated():
        return await view.until(lambda: view.call_all(function), None, dialogs=False)


async def note_words(session: Session, text: str) -> None:
    """Tells the gate of text that the agent is about to give the page, and of the page's script URLs."""
    found = await _call_frames(session, "scriptSources")
    scripts = [url for frame, urls in found if _is_own(session, frame) for url in urls]
    session.gate.allowed_hosts.note_words(text, scripts)
    session.gate.close_refused_connections()


def _is_own(session: Session, frame: Frame) -> bool:
    while not origin_of(frame.url) and frame.parent_frame:
        frame = frame.parent_frame
    return origin_of(frame.url) in session.gate.origins


def _require_own(session: Session, frame: Frame) -> None:
    if not (session.gate.allowed_hosts.roaming or _is_own(session, frame)):
        place = origin_of(frame.url) or "a frame"
        message = f"That field belongs to {place}, outside the site. To allow it, add it to origins."
        raise DeskhandError(Code.ORIGIN_BLOCKED, message)


def _with_secrets(session: Session, fill: Fill, secrets: Mapping[str, str], password_field: bool) -> Fill:
    watch, used = session.gate.agent_history, _SECRET.findall(fill.text)
    signing_in = names(session.site.login) if session.signed_in else set()
    spent = {name.removeprefix("secret.") for name in signing_in} | (watch.login_secrets or set())
    for name in used:
        if name not in secrets:
            raise DeskhandError(Code.BAD_VALUE, f'There is no secret named "{name}".')
        # In any other field, the site could store the password where others can read it.
        if _PASSWORD.search(name) and not password_field:
            raise DeskhandError(Code.BAD_VALUE, f'The secret "{name}" is typed only into a password field.')
        if name in spent and name not in (
            *_ACCOUNT_NAMES,
            *(watch.restrictions.secrets if watch.restrictions else ()),
        ):
            raise DeskhandError(Code.BAD_VALUE, f'The secret "{name}" is only for signing in, which is done.')
    watch.secrets.update(used)
    watch.passwords.update(secrets[name] for name in used if _PASSWORD.search(name) and secrets[name])
    text = _SECRET.sub(lambda named: secrets[named[1]], fill.text)
    return fill.model_copy(update={"text": text, "secret": bool(used)})
