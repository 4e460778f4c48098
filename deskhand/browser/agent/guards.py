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
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.steps import (
    Action,
    Click,
    Download,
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
    elif isinstance(action, Press):
        await _guard_key(session, action)
    elif element and isinstance(action, Click | Download):
        if element.result["captcha"] or is_challenge(element.frame.url):
            await session.wait_out_captcha()
        # A link named Refund leads to a form, and the form's own button says what is sent.
        name = element.result["icon"] or element.text.partition('"')[2].partition('"')[0]
        watch.pressed("" if element.result["link"] else name)
        if isinstance(action, Click) and action.answer:
            _require_own(session, element.frame)
            await note_words(session, action.answer)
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
        watch.controls = ()
        watch.forms.update(element.result["targets"])
        watch.values.update(filter(None, [text]))
    return action


async def _guard_address(session: Session, action: Open | Request) -> None:
    watch, url = session.gate.agent_history, resolve(session.site.url, action.url)
    reads = isinstance(action, Open) or action.method in classification.SAFE_METHODS
    if reads and (why := session.gate.read_refusal(classification.BrowserRequest("GET", url))):
        raise DeskhandError(Code.ACTION_FAILED, f"{action.url} was not opened: {why}.")
    watch.controls = ()
    await note_words(session, url if isinstance(action, Open) else f"{url} {action.json_body}")


async def _guard_key(session: Session, action: Press) -> None:
    watch = session.gate.agent_history
    if _PASTES.search(action.key):
        raise DeskhandError(Code.ACTION_FAILED, "The clipboard may hold a secret, so use fill to enter text.")
    for frame, traits in await _call_frames(session, "focusTraits"):
        if traits:
            _require_own(session, frame)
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
