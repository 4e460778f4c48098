"""The activity that runs an evaluation's scripts and checks on a run's page. It sends no write."""

from pydantic import JsonValue
from temporalio import activity

from deskhand.activities.browser.leases import Lease
from deskhand.activities.browser.steps import Steps
from deskhand.activities.messages import Attempt
from deskhand.browser.checks import probing
from deskhand.core.base_model import Model
from deskhand.core.page_probes import Probe
from deskhand.runs.reports import StepReport


class ProbeCall(Model):
    attempt: Attempt
    probe: Probe
    first: bool = False
    """True to set up the first page, and False to inspect the last."""


class Probing:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    @activity.defn
    async def probe(self, call: ProbeCall) -> StepReport:
        async def work(lease: Lease) -> JsonValue:
            driver = lease.session.driver
            if call.first and call.probe.before:
                return (await probing.set_up(driver, call.probe.before)).value
            await driver.agent_cleanup.aclose()  # The agent may have left a dialog open.
            await driver.settle()
            return (await probing.last_page(driver, call.probe)).model_dump(mode="json")

        return await self._steps.run_attempt(call.attempt, "proof", work)
