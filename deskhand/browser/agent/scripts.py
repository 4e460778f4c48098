"""Runs a model's JavaScript in the page, and reads the page's HTML and text, with secrets masked.

Scrubbing a script's result would not be enough, since a script can reverse or encode what it has read. So the
script never receives a secret: see script_realm.py.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import JsonValue

from deskhand.browser.actions import entered_values
from deskhand.browser.agent.agent_actions import identify
from deskhand.browser.agent.guards import note_page, note_words
from deskhand.browser.agent.script_realm import Realm
from deskhand.browser.page.targets import Found
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import giving_input
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Deed
from deskhand.guardrails.writes.deeds import control_pattern
from deskhand.playbooks.steps import Target

LONGEST_SOURCE = 100_000
LONGEST_TEXT = 5_000_000
DEEPEST = 30


async def evaluate(
    session: Session,
    source: str,
    args: Sequence[JsonValue] = (),
    *,
    timeout: float = 20,
    confirm: bool = False,
    checked: bool = False,
) -> JsonValue:
    """Runs the script and returns its result. With `confirm`, a native dialog that it opens is accepted.

    `checked` says that a playbook will trust what the page shows, so the script may not edit the page.
    """
    view, said = session.driver, json.dumps(args)
    if len(source) > LONGEST_SOURCE or len(said) > LONGEST_TEXT:
        message = f"A script may have {LONGEST_SOURCE:,} characters, and its arguments {LONGEST_TEXT:,}."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message)
    answer: dict[str, str] = {}

    async def work() -> None:
        names = sorted(set(re.findall(r"[A-Za-z_$][\w$]*", source)))
        await note_words(session, f"{source} {said}")
        session.gate.agent_history.acted("script")
        await note_page(session)
        page = await view.until(lambda: view.call("pageData", names), None, dialogs=False)
        async with giving_input(view), view.masking_secret_fields():
            view.history.accepts, view.history.answer = lambda _: confirm, None
            realm = await Realm.of(view)
            if not (setup := await _setup(session, realm)):
                raise DeskhandError(
                    Code.ORIGIN_BLOCKED, "Scripts run only on the site's pages. Open one first."
                )
            try:
                async with asyncio.timeout(timeout):
                    setup |= {"page": page, "checked": checked}
                    answer.update(await realm.call("run", source, list(args), setup))
            except TimeoutError:
                answer["error"] = f"It ran for over {timeout:g}s, and was stopped."
            finally:
                await realm.stop()
        await entered_values.accept_changes(view)

    await session.give_input(work)
    if "json" not in answer:
        why = session.scrubber.text(answer.get("error", "Its page closed."))
        raise DeskhandError(Code.ACTION_FAILED, f"The script failed. {why}")
    return session.scrubber.value(json.loads(answer["json"]))


async def get_html(session: Session, target: Target | None = None) -> str:
    return await _read(session, "markupOf", target)


async def get_text(session: Session, target: Target | None = None) -> str:
    """Returns the target's text or, with no target, the text of the page and its frames."""
    return await _read(session, "wordsOf", target)


async def get_title(session: Session) -> str:
    view = session.driver
    with translated():
        return session.scrubber.text(await view.until(lambda: view.call("pageTitle"), None, dialogs=False))


async def _read(session: Session, function: str, target: Target | None) -> str:
    view = session.driver

    async def look(found: Found | None) -> list[Any]:
        if found:
            return [await found.call(function)]
        await view.call("pageIsLoaded")
        if function == "markupOf":
            return [await view.call(function, None)]
        return [answer for _, answer in await view.call_all(function, None)]

    with translated():
        await view.settle()
        async with view.masking_secret_fields():
            found = await identify(view, target) if target else None
            parts = await view.until(lambda: look(found), None, dialogs=False)
        text = "\n\n".join(part["text"] for part in parts).encode(errors="replace").decode()
        if len(text) > LONGEST_TEXT:
            message = f"That has over {LONGEST_TEXT:,} characters. Ask for one element, or use a script."
            raise DeskhandError(Code.LIMIT_EXCEEDED, message)
        realm = await Realm.of(view)
        if setup := await _setup(session, realm):
            text = await realm.call("hide", text, setup)
    return session.scrubber.text(text)


async def _setup(session: Session, realm: Realm) -> dict[str, object] | None:
    """Returns the realm's settings, or None if they would carry secrets into another site's document."""
    gate, patterns = session.gate, session.scrubber.patterns()
    ours = realm.origin in gate.origins
    if patterns and not ours:
        return None
    ordered = gate.agent_history.restrictions.ordered if gate.agent_history.restrictions else ()
    hosts = [*gate.origins] if ours else [realm.origin]
    cookies = [
        each
        for each in await session.context.cookies()
        if any(each["domain"].lstrip(".") in host for host in hosts)
    ]
    return {
        "patterns": patterns,
        "cookies": cookies,
        "origins": sorted({*gate.origins, realm.origin}),
        "risky": [control_pattern(deed) for deed in get_args(Deed) if deed not in ordered],
        "most": LONGEST_TEXT,
        "deepest": DEEPEST,
    }
