"""The agent's actions that playbooks lack: sign in, go back, reload, switch tabs, and resolve a reference."""

from typing import Any

from deskhand.browser.actions.pointer import retry_look
from deskhand.browser.agent.guards import guard_action
from deskhand.browser.page.targets import KINDS, Found, find
from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import ASKED_CODE
from deskhand.playbooks.steps import Action, Locator, Open, ReadTable, Target, Within

_MOST_TABS = 10


async def identify(view: View, target: Target, action: Action | None = None) -> Found:
    """Finds the element as the action will. Its `result` holds the traits that the guardrails need."""
    kind = KINDS.get(action.verb, "any") if action and not target[0].ref else "any"
    within, timeout = getattr(action, "within", Within()), action.timeout if action else None
    with translated():
        return await retry_look(view, lambda: find(view, target, kind, within, "traits"), timeout)


async def without_references(view: View, step: ReadTable, table: Target) -> ReadTable:
    """Replaces the references to the table and its pager, which would die with the first page."""

    async def ask(target: Target, function: str) -> Any:
        with translated():
            return (
                await retry_look(view, lambda: find(view, target, "any", Within(), function), None)
            ).result

    if step.next and step.next[0].ref:
        locators = tuple(map(Locator.model_validate, await ask(step.next, "pagerLocators")))
        step = step.model_copy(update={"next": locators})
    return step.model_copy(update={"css": await ask(table, "tableSelector")}) if table else step


async def open_tab(view: View) -> None:
    if len(view.pages) >= _MOST_TABS:
        raise DeskhandError(Code.ACTION_FAILED, f"{_MOST_TABS} tabs are open. Close one first.")
    with translated():
        view.switch_to(await view.context.new_page())
        await view.tab.watch()
    view.history.opened = None


async def refresh(session: Session) -> None:
    """Opens the page's address again. The browser's own reload would send a form a second time."""
    if not session.driver.url.startswith("http"):
        raise DeskhandError(Code.ACTION_FAILED, "This tab has no page to load again.")
    session.driver.forget_opened_page()
    await session.perform(await guard_action(session, Open(url=session.driver.url), None, {}))


async def begin_sign_in(session: Session, button: Target) -> None:
    """Lets the next click send a login without recording it as a write.

    Because the ledger does not see that request, this is allowed only once, and only on a filled login form.
    """
    watch, login = session.gate.agent_history, session.site.login
    if session.signed_in and login and login.uses_pages:
        raise DeskhandError(Code.LOGIN_FAILED, "This browser is signed in already.")
    if watch.login_secrets is not None:
        # A code that a person gave may follow, on the page that the login itself led to.
        if ASKED_CODE in watch.secrets - watch.login_secrets and watch.presses == watch.login_press:
            watch.login_secrets = set(watch.secrets)
            session.begin(None)
            return
        raise DeskhandError(Code.LOGIN_FAILED, "Signing in is tried only once.")
    view = session.driver
    with translated():
        found = await view.until(lambda: find(view, button, "any", Within(), "sendsLogin"), None)
    if not found.result:
        message = f"The {found.text} is not that of a form with one password field, filled with a secret."
        raise DeskhandError(Code.LOGIN_FAILED, message)
    watch.login_secrets, watch.login_press = set(watch.secrets), watch.presses + 1
    session.begin(None)


async def back(view: View, *, forward: bool = False) -> None:
    with translated():
        cdp = await view.tab.watch()
        history = await cdp.send("Page.getNavigationHistory")
        entries, at = history["entries"], history["currentIndex"] + (1 if forward else -1)
        # History entries before a blank page belong to the sign-in, or to an earlier run.
        if not (0 <= at < len(entries) and entries[at]["url"].startswith("http")):
            raise DeskhandError(
                Code.ACTION_FAILED, f"This tab has no {'later' if forward else 'earlier'} page."
            )
        view.begin_input()
        await (view.page.go_forward if forward else view.page.go_back)(wait_until="commit")
        await view.end_input()


async def use_tab(view: View, number: int, *, close: bool) -> None:
    """Switches to the tab with this number, counted from 1, or closes that tab."""
    pages = view.pages
    if number > len(pages) or (close and len(pages) == 1):
        raise DeskhandError(Code.ACTION_FAILED, f"That cannot be done with {len(pages)} tab(s) open.")
    with translated():
        if close:
            await pages[number - 1].close()
        else:
            view.switch_to(pages[number - 1])
        view.history.opened = None
        await view.page.bring_to_front()
