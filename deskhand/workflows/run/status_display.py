"""Shows a run's status in Temporal's search attributes, in its UI and in the log.

Each update is part of a workflow task that would have run anyway. Temporal bills each one, so a run that
simply runs gets its attributes only after a few seconds, or when it ends.
"""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from deskhand.core.results import Result, Status
from deskhand.core.telemetry.logs import log_status
from deskhand.runs.status import snapshot
from deskhand.workflows.activity_calls import one_line, show_details
from deskhand.workflows.run.context import WorkflowContext
from deskhand.workflows.run.locking import RunLock

SITE, PLAYBOOK, PATH, STATUS = ATTRIBUTES = tuple(
    SearchAttributeKey.for_keyword(f"Deskhand{name}") for name in ("Site", "Playbook", "Path", "Status")
)
_QUICK_RUN = timedelta(seconds=3)
_QUICK_LEASE = timedelta(seconds=1)


class StatusDisplay:
    def __init__(self, run: WorkflowContext, lock: RunLock, searchable: bool) -> None:
        self._run, self._lock = run, lock
        # Setting an unregistered attribute would fail the workflow task on every retry.
        self._searchable = searchable or bool(workflow.info().typed_search_attributes.get(STATUS))
        self._began = workflow.now()
        self._watching = asyncio.create_task(self._watch())

    def close(self, result: Result) -> None:
        self._watching.cancel()
        self._set_attributes(result.status, result.path)
        show_details(f"{result.status}: {result.summary}")
        if not workflow.unsafe.is_replaying():
            log_status(result)

    def _is_worth_showing(self) -> bool:
        browser, age = self._run.browser, workflow.now() - self._began
        in_line = not (browser.grant or self._run.state.attempts)
        return self._current() != ("running", "playbook", "") or age >= (
            _QUICK_LEASE if in_line else _QUICK_RUN
        )

    async def _watch(self) -> None:
        if not workflow.info().typed_search_attributes.get(STATUS):
            await workflow.wait_condition(self._is_worth_showing)
        while True:
            status, path, details = now = self._current()
            self._set_attributes(status, path)
            if details:
                show_details(details)
            if status == "waiting" and not workflow.unsafe.is_replaying():
                log_status(snapshot(self._run.job, self._run.state, workflow.now(), status))
            await workflow.wait_condition(lambda: self._current() != now)  # noqa: B023 (it is awaited here)

    def _current(self) -> tuple[Status, str, str]:
        """Returns the run's status, its path and the text for the UI."""
        run, path = self._run, self._run.state.path
        if question := run.state.question:
            waiting = question.waiting
            return "waiting", path, f"{waiting.step}. waiting for an {waiting.kind}: {waiting.question}"
        if holder := self._lock.holder:
            return "queued", path, f"waiting for the run {holder}, which holds the same lock"
        if reason := run.browser.site_wait.reason:
            return "queued", path, reason
        if run.agent.handoff:
            return (
                "running",
                path,
                f"{run.agent.handoff[0]}. the agent has taken over: {run.agent.handoff[1]}",
            )
        return "running", path, "the agent is at work" if path == "agent" else ""

    def _set_attributes(self, status: Status, path: str) -> None:
        if not self._searchable:
            return
        plan, shown = self._run.job.plan, workflow.info().typed_search_attributes
        values = {SITE: plan.site.name, PLAYBOOK: plan.playbook.name if plan.playbook else ""}
        values = {
            key: one_line(text) for key, text in (values | {PATH: path, STATUS: status}).items() if text
        }
        workflow.upsert_search_attributes(
            [key.value_set(text) for key, text in values.items() if shown.get(key) != text]
        )
