"""Gets a run a signed-in browser, by performing and if necessary healing the site's login steps."""

from contextlib import suppress

from deskhand.activities.browser.steps import Steps
from deskhand.activities.messages import StepCall
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.site import Login
from deskhand.playbooks.steps import LOOKS, Action, Aimed, Ask, Check, Expect, Open, PageStep, Step
from deskhand.playbooks.values import literal
from deskhand.runs.context import RunContext
from deskhand.runs.healing.healer import repair_for_match, values_for
from deskhand.runs.healing.repairs import (
    ControlSearch,
    HealingState,
    SearchResult,
    Swap,
    fingerprints,
    login_of,
)
from deskhand.runs.healing.scoring import may_heal
from deskhand.runs.outcomes import Done
from deskhand.runs.reports import StepReport
from deskhand.runs.state import LOSSES
from deskhand.runs.steps import gives_input
from deskhand.runs.takeover import hand_to_person, may_ask, needs_a_person, request_for
from deskhand.runs.walk import Frame, walk
from deskhand.workflows.activity_calls import Method
from deskhand.workflows.run.browser import Browser

_FINAL = (Code.LOGIN_FAILED, Code.CAPTCHA)
_MOST_REFUSED_SUBMISSIONS = 3


class _WaitedForTurn(Exception):
    pass


class _BrowserLost(Exception):
    pass


class _SignedIn(Exception):
    """A person has completed the sign-in, so its other steps are left out."""


async def get_ready(run: RunContext, browser: Browser) -> None:
    """Returns once the run has a signed-in browser. It starts again after a lost browser or an outage."""
    login = run.site.login
    losses = 0
    while losses < LOSSES:
        await browser.acquire()
        try:
            if login and browser.expired:
                await _renew(run, browser)
            if login and login.uses_pages and not browser.signed_in:
                await _sign_in(run, browser, login)
                await run.note_answer("login")
        except _WaitedForTurn:
            continue
        except _BrowserLost:
            losses += 1
        except DeskhandError as failed:
            if not await run.wait_out("login", failed.error):
                raise
        else:
            return
    raise DeskhandError(Code.BROWSER_LOST, "The browser was lost each time it signed in.")


async def _renew(run: RunContext, browser: Browser) -> None:
    """Takes a login that another run has saved meanwhile, or else the account's turn to sign in."""
    browser.clock.stop()  # The run that has the turn may be waiting for a person.
    report = await browser.perform(Expect(id="login"), {}, activity=Steps.renew_login)
    browser.start_clock()
    if report.failure and report.failure.code == Code.LOCKED:
        await browser.release()
        await browser.wait_for_turn(report.failure)
        raise _WaitedForTurn
    if report.failure:
        raise _BrowserLost if report.failure.code == Code.BROWSER_LOST else DeskhandError.of(report.failure)
    browser.expired = False
    if report.value:
        browser.signed_in, run.page.home = True, str(report.value)


async def _sign_in(run: RunContext, browser: Browser, login: Login) -> None:
    run.page.abandon()

    async def attempt(
        step: Action, frame: Frame, activity: Method[StepCall, StepReport] = Steps.step
    ) -> StepReport:
        if browser.lost:
            raise _BrowserLost
        report = await browser.perform(step, frame.values, activity=activity, mode="login")
        if report.failure and report.failure.code == Code.BROWSER_LOST:
            raise _BrowserLost
        return report

    async def by_hand(step: Action, request: str, failed: StepReport) -> bool:
        """Gives a person a turn, if it may. Only `signed_in_when` can tell when their turn must end."""
        if not (login.signed_in_when and may_ask(run, step.id)):
            return False
        turn = await hand_to_person(run, step.id, request, failed, None)
        if turn.failure and turn.failure.code == Code.BROWSER_LOST:
            raise _BrowserLost
        run.state.raise_if_ending()
        if turn.value:
            raise _SignedIn
        return True

    async def perform(step: Step, frame: Frame) -> Done:
        await run.before_step(step)
        if isinstance(step, Ask):
            # A code works for only one sign-in, so each sign-in asks again.
            return Done(await run.ask(step, frame, memo=f"{step.id} {run.state.attempts}"))
        assert isinstance(step, PageStep)
        report = await attempt(step, frame)
        # A password is never submitted twice: sites lock an account for that.
        harmless = isinstance(step, (Open, *LOOKS)) or not report.acted
        waits = report.failure and report.failure.outage and run.patience()
        if report.failure and report.failure.code not in _FINAL and harmless and not waits:
            report = await attempt(step, frame)
        run.log(step, frame, report)
        if healed := await _heal(run, step, frame, report):
            step, report = healed, await attempt(healed, frame)
            run.log(step, frame, report)
        while report.failure and needs_a_person(step, report.failure):
            if not await by_hand(step, request_for(step, frame.values, report.failure), report):
                break
            # A step that has acted may have submitted the password.
            if report.acted and not isinstance(step, Open):
                return Done()
            if step.on_failure == "person" and report.failure.code != Code.CAPTCHA and gives_input(step):
                return Done()
            report = await attempt(step, frame)
            run.log(step, frame, report)
        if report.failure:
            raise _login_failed(run, step, frame, report)
        return Done(report.value)

    frame = run.frame({})
    opens = login.steps and isinstance(login.steps[0], Open)
    start = () if opens else (Open(id="login.0", url=literal(run.site.url)),)
    checks = (Check(kind="expect", text=login.signed_in_when),) if login.signed_in_when else ()
    confirm = Expect(id="login", checks=checks)
    request = f'Sign in to the site "{run.site.name}". The run goes on by itself once you are in.'
    with suppress(_SignedIn):
        await walk((*start, *login.steps), frame, perform)
        while not login.steps and await by_hand(confirm, request, StepReport()):
            pass
    while True:
        report = await attempt(confirm, frame, Steps.confirm_login)
        run.log(confirm, frame, report)
        with suppress(_SignedIn):
            if not (
                report.failure
                and needs_a_person(confirm, report.failure)
                and await by_hand(confirm, request, report)
            ):
                break
    if report.failure:
        raise _login_failed(run, confirm, frame, report)
    browser.signed_in, run.page.home = True, str(report.value)


def _login_failed(run: RunContext, step: Action, frame: Frame, report: StepReport) -> DeskhandError:
    error = run.error_of(step, frame, report)
    # A site may answer wrong passwords with 429, and lock the account after more of them.
    refused = error.outage == "HTTP 429" and not isinstance(step, Open)
    if refused and not run.state.count_failure("login refused", _MOST_REFUSED_SUBMISSIONS):
        return DeskhandError(Code.LOGIN_FAILED, f"The site keeps refusing the sign-in.\n{error.message}")
    if error.outage or error.code in (
        Code.SITE_UNREACHABLE,
        Code.SITE_ERROR,
        Code.ORIGIN_BLOCKED,
        Code.CAPTCHA,
    ):
        return DeskhandError.of(error)
    unsure = step.id == "login" and error.code != Code.LOGIN_FAILED
    hint = " Check the login's steps and signed_in_when." if unsure else ""
    message = f'Could not sign in to the site "{run.site.name}".{hint}\n{error.message}'
    return DeskhandError(Code.LOGIN_FAILED, message, **error.details)


async def _heal(run: RunContext, step: Action, frame: Frame, report: StepReport) -> Action | None:
    """Records a login step's signals, or returns a healed step if its control was not found.

    Sign-ins are rare, so each one searches afresh and no remembered repair is used.
    """
    login = login_of(run.site)
    state = run.state.healing.setdefault(login.name, HealingState(ended="unchecked"))
    if not report.failure:
        state.seen |= {step.id: report.signals} if report.signals else {}
        return None
    lost = report.failure.code == Code.TARGET_NOT_FOUND and not report.acted and run.job.request.remembers
    if not (lost and isinstance(step, Aimed) and may_heal(step)):
        return None
    # With `last`, the search opens no menu. No rule would limit what such a click sends during a sign-in.
    seek = ControlSearch(
        playbook=login.name,
        print=fingerprints(login)[step.id],
        step=step,
        values=values_for(step, frame),
        last=True,
    )
    look = await run.perform(Expect(), {}, mode="login", seek=seek)
    if look.failure or not (result := SearchResult.model_validate(look.value)).target:
        return None
    swap = Swap(print=seek.print, was=step, now=(step.model_copy(update={"target": result.target}),))
    state.repairs[step.id] = repair_for_match(run, swap, result)
    state.used += [step.id] * (step.id not in state.used)
    run.state.path = "healed" if run.state.path == "playbook" else run.state.path
    return swap.now[0]
