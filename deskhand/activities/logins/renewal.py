"""The activities that begin a renewal and end a sign-in. The steps between are like any others."""

from pydantic import JsonValue
from temporalio import activity

from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.browser.steps import Steps, reported
from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import StepCall
from deskhand.core.errors import Code, DeskhandError
from deskhand.runs.reports import StepReport


class Logins:
    def __init__(self, leases: Leases, steps: Steps) -> None:
        self._leases, self._steps = leases, steps

    @activity.defn
    async def renew_login(self, call: StepCall) -> StepReport:
        """Gives the home page where a newer saved login has taken the expired one's place."""
        try:
            lease = self._leases[call.seat.lease]
            session = lease.session
            async with heartbeating(), lease.turn:
                session.signed_in = False
                await session.close_page()
                await lease.sign_in.prepare()
        except DeskhandError as error:
            return reported(StepReport(failure=error.error))
        return StepReport(value=session.scrubber.value(session.home) if session.signed_in else None)

    @activity.defn
    async def confirm_login(self, call: StepCall) -> StepReport:
        """The last step of signing in: its checks hold, and the login is saved for later runs."""

        async def confirm(lease: Lease) -> JsonValue:
            session = lease.session
            async with lease.sign_in.minding_rejection(call.step):
                await session.driver.check(call.step.checks, call.step.timeout)
                if not call.step.checks:
                    await session.driver.settle()
                    if await session.login_pages.showing(after_failure=True):
                        raise DeskhandError(Code.CHECK_FAILED, "The site still shows its login page.")
            await lease.sign_in.finish()
            await session.close_page()
            return session.home

        return reported(await self._steps.attempt(call.seat, "login", confirm, call.step.timeout))
