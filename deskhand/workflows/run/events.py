"""Derives a run's event stream from the changes to its state.

The state is compared whenever the workflow blocks, which happens at the same points in every replay. So an
event has the same id on any worker, and no other code has to emit events.
"""

import asyncio
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from temporalio import workflow

from deskhand.core.events import Event, EventType
from deskhand.core.results import Result, Waiting
from deskhand.guardrails.writes.ledger import Entry
from deskhand.workflows.run.context import WorkflowContext


class EventRecorder:
    def __init__(self, run: WorkflowContext, earlier: Result) -> None:
        """`earlier` is the stored result. The execution that stored it has emitted the events so far."""
        self._run, self._state = run, run.state
        state = run.state
        self._actions, self._files = len(state.actions), len(state.files)
        self._decisions, self._path = (
            len(earlier.decisions) if earlier.started_at else len(state.decisions),
            state.path,
        )
        self._seen = {entry.write.id for entry in state.ledger.entries}
        self._newest: Entry | None = None
        self._unanswered: list[tuple[Entry, datetime]] = []
        self._waiting = state.question.waiting if state.question else None
        self._paused: datetime | None = None
        self._handoff: tuple[str, str] | None = None
        self._handed = workflow.now()
        self._outage: str | None = None
        if earlier.ended:
            # This event takes the id of the `result` event that closed the stream, so a client can resume
            # there.
            self._paused = (earlier.started_at or workflow.now()) + timedelta(
                milliseconds=earlier.duration_ms
            )
            self._add("review", summary=earlier.summary, at=self._paused)
        elif not state.events:
            request, playbook = run.job.request, run.job.plan.playbook
            self._add("started", summary=(request.directive or (playbook.name if playbook else ""))[:200])
        self._closed = False
        self._watching = asyncio.create_task(workflow.wait_condition(self._is_closed))

    def _is_closed(self) -> bool:
        if not self._closed:
            self.update()
        return self._closed

    def close(self) -> None:
        """Adds the last events. Call this before the final state is stored or passed to a new execution."""
        self.update()
        self._add_writes(all_of_them=True)
        self._closed = True

    def update(self) -> None:
        """Adds an event for each change since the last call."""
        state = self._state
        waiting = state.question.waiting if state.question else None
        self._add_decisions(waiting)
        self._add_writes(all_of_them=waiting is not None)
        for action in state.actions[self._actions :]:
            self._add(
                "action" if "agent" in action.step else "step",
                step=action.step,
                summary=action.action,
                outcome=action.outcome,
                duration_ms=action.duration_ms,
            )
        self._actions = len(state.actions)
        self._add_healing_and_handoffs()
        reason = self._run.browser.site_wait.reason
        if reason and reason != self._outage:
            self._add("outage", summary=reason)
        self._outage = (reason or self._outage) if state.outage else None
        if waiting and not self._waiting:
            self._waiting, self._paused = waiting, workflow.now()
            self._add("wait", step=waiting.step, summary=waiting.question, waiting=waiting)

    def _add_decisions(self, waiting: Waiting | None) -> None:
        decisions, self._decisions = self._state.decisions[self._decisions :], len(self._state.decisions)
        waited = _ms_since(self._paused) if self._paused else 0
        for decision in decisions:
            stop = decision.verdict == "stopped"
            self._add(
                "stop" if stop else "resumed",
                step=decision.step or None,
                summary=f"{decision.by}: {decision.verdict}",
                duration_ms=0 if stop else waited,
                decision=decision,
            )
        replied = any(decision.verdict != "stopped" for decision in decisions)
        if self._waiting and waiting is not self._waiting and not replied:
            self._add("resumed", step=self._waiting.step, summary="The wait is over.", duration_ms=waited)
        if replied or (self._waiting and waiting is not self._waiting):
            self._waiting = self._paused = None

    def _add_writes(self, *, all_of_them: bool) -> None:
        entries = self._state.ledger.entries
        if entries and entries[-1] is not self._newest:
            self._newest = entries[-1]
            new = [*takewhile(lambda entry: entry.write.id not in self._seen, reversed(entries))][::-1]
            self._seen.update(entry.write.id for entry in new)
            self._unanswered += [(entry, workflow.now()) for entry in new]
        asked, self._unanswered = self._unanswered, []
        for entry, since in asked:
            if entry.state == "unknown" and not entry.note and not all_of_them:
                self._unanswered.append((entry, since))
                continue
            write = entry.result()
            self._add(
                "write",
                step=write.step,
                summary=f"{write.method} {write.url}",
                outcome=write.state,
                duration_ms=_ms_since(since),
                write=write,
            )

    def _add_healing_and_handoffs(self) -> None:
        state, run = self._state, self._run
        step = state.actions[-1].step if state.actions else None
        if state.path != self._path and state.path == "healed":
            self._add("healed", step=step, summary="A control that had changed was found again.")
        self._path = state.path
        if run.agent.handoff is self._handoff:
            return
        if self._handoff:
            took = _ms_since(self._handed)
            self._add("handback", step=self._handoff[0], summary="The agent has ended.", duration_ms=took)
        self._handoff, self._handed = run.agent.handoff, workflow.now()
        if run.agent.handoff:
            self._add("handoff", step=run.agent.handoff[0], summary=run.agent.handoff[1].partition("\n")[0])

    def _add(self, kind: EventType, at: datetime | None = None, **fields: Any) -> None:
        state = self._state
        files, self._files = state.files[self._files :], len(state.files)
        state.events.append(
            Event(
                id=len(state.events) + 1,
                type=kind,
                at=at or workflow.now(),
                files=tuple(file.name for file in files),
                cost=state.usage.cost if state.usage.model_calls else None,
                **fields,
            )
        )


def _ms_since(then: datetime) -> int:
    return max(round((workflow.now() - then).total_seconds() * 1000), 0)
