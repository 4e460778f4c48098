"""Getting a browser that is signed in."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import JsonValue

from deskhand.activities.messages import Report
from deskhand.errors import Code, DeskhandError
from deskhand.playbooks.site import Login
from deskhand.playbooks.steps import LOOKS, Action, Ask, Check, Expect, Open, PageStep, Step
from deskhand.playbooks.values import literal
from deskhand.workflows.mending import login_stand_in
from deskhand.workflows.running import Running
from deskhand.workflows.walk import Frame, walk

LOSSES = 4
"""How often one step may lose its browser or its login before the run gives up."""


class _Lost(Exception):
    pass


async def get_ready(run: Running) -> None:
    login = run.site.login
    for _ in range(LOSSES):
        await run.browser.acquire()
        with suppress(_Lost):
            if login and run.browser.expired:
                await _renew(run)
            if login and login.steps and not run.browser.signed_in:
                await _sign_in(run, login)
            return
    raise DeskhandError(Code.BROWSER_LOST, "The browser was lost each time it signed in.")


async def _renew(run: Running) -> None:
    """Takes a login that another run has saved meanwhile, or else the account's turn to sign in."""
    browser = run.browser
    browser.stop_clock()  # Whoever has the turn may be waiting for a person.
    report = await browser.perform(Expect(id="login"), {}, activity="renew_login")
    browser.start_clock()
    if report.failure:
        raise _Lost if report.failure.code == Code.BROWSER_LOST else DeskhandError.of(report.failure)
    browser.expired = False
    if report.value:
        browser.signed_in, browser.home = True, str(report.value)


async def _sign_in(run: Running, login: Login) -> None:
    browser = run.browser
    browser.on_track, browser.must_close = False, True

    async def attempt(step: Action, frame: Frame, activity: str = "step") -> Report:
        if browser.lost:
            raise _Lost
        report = await browser.perform(step, frame.values, activity=activity, mode="login")
        if report.failure and report.failure.code == Code.BROWSER_LOST:
            raise _Lost
        return report

    async def leaf(step: Step, frame: Frame, _: Sequence[Step]) -> JsonValue:
        if isinstance(step, Ask):
            return await run.people.ask(step, frame.values)
        assert isinstance(step, PageStep)
        report = await attempt(step, frame)
        # A password is never submitted twice: sites lock an account for that.
        harmless = isinstance(step, (Open, *LOOKS)) or not report.acted
        if report.failure and report.failure.code not in (Code.LOGIN_FAILED, Code.CAPTCHA) and harmless:
            report = await attempt(step, frame)
        run.log(step, frame, report)
        if healed := await login_stand_in(run, step, frame, report):
            step, report = healed, await attempt(healed, frame)
            run.log(step, frame, report)
        if report.failure:
            raise _login_failed(run, step, frame, report)
        return report.value

    frame = run.frame({})
    start = () if isinstance(login.steps[0], Open) else (Open(id="login.0", url=literal(run.site.url)),)
    await walk((*start, *login.steps), frame, leaf)
    checks = (Check(kind="expect", text=login.signed_in_when),) if login.signed_in_when else ()
    confirm = Expect(id="login", checks=checks)
    report = await attempt(confirm, frame, "confirm_login")
    run.log(confirm, frame, report)
    if report.failure:
        raise _login_failed(run, confirm, frame, report)
    browser.signed_in, browser.home = True, str(report.value)


def _login_failed(run: Running, step: Action, frame: Frame, report: Report) -> DeskhandError:
    error = run.failed(step, frame, report).error
    if error.code in (Code.SITE_UNREACHABLE, Code.SITE_ERROR, Code.ORIGIN_BLOCKED, Code.CAPTCHA):
        return DeskhandError.of(error)
    unsure = step.id == "login" and error.code != Code.LOGIN_FAILED
    hint = " Check the login's steps and signed_in_when." if unsure else ""
    message = f'Could not sign in to the site "{run.site.name}".{hint}\n{error.message}'
    return DeskhandError(Code.LOGIN_FAILED, message, **error.details)
