"""Where a run stands, for the Temporal UI and the log. Each change rides on a workflow task that was due."""

import asyncio

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from deskhand.core.results import Result, Status
from deskhand.core.telemetry.logs import log_status
from deskhand.runs.status import snapshot
from deskhand.workflows.run.context import WorkflowContext
from deskhand.workflows.run.locking import Lock
from deskhand.workflows.summaries import one_line, show

SITE, PLAYBOOK, PATH, STATUS = ATTRIBUTES = tuple(
    SearchAttributeKey.for_keyword(f"Deskhand{name}") for name in ("Site", "Playbook", "Path", "Status")
)


class StatusDisplay:
    def __init__(self, run: WorkflowContext, lock: Lock, searchable: bool) -> None:
        self._run, self._lock = run, lock
        # To set an attribute that is not registered fails the workflow task, again and again.
        self._searchable = searchable or bool(workflow.info().typed_search_attributes.get(STATUS))
        self._watching = asyncio.create_task(self._watch())

    def close(self, result: Result) -> None:
        self._watching.cancel()
        self._post(result.status, result.path)
        show(f"{result.status}: {result.summary}")
        if not workflow.unsafe.is_replaying():
            log_status(result)

    async def _watch(self) -> None:
        while True:
            status, path, words = now = self._standing()
            self._post(status, path)
            if words:
                show(words)
            if status == "waiting" and not workflow.unsafe.is_replaying():
                log_status(snapshot(self._run.job, self._run.state, workflow.now(), status))
            await workflow.wait_condition(lambda: self._standing() != now)  # noqa: B023 (it is awaited here)

    def _standing(self) -> tuple[Status, str, str]:
        run, path = self._run, self._run.state.path
        if question := run.state.question:
            waiting = question.waiting
            return "waiting", path, f"{waiting.step}. waiting for an {waiting.kind}: {waiting.question}"
        if holder := self._lock.holder:
            return "queued", path, f"waiting for the run {holder}, which holds the same lock"
        if run.agent.handoff:
            return (
                "running",
                path,
                f"{run.agent.handoff[0]}. the agent has taken over: {run.agent.handoff[1]}",
            )
        return "running", path, "the agent is at work" if path == "agent" else ""

    def _post(self, status: Status, path: str) -> None:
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
