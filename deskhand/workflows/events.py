"""The one observer that turns a run's progress into its events.

It looks whenever the workflow comes to rest, which is at the same points in every replay. So an event keeps
its id on another worker, and no other part of a run has to announce what it does.
"""

import asyncio
from datetime import datetime, timedelta
from typing import Any

from temporalio import workflow

from deskhand.events import Event, EventType
from deskhand.guardrails.ledger import Entry
from deskhand.results import Result, Waiting
from deskhand.workflows.running import Running


class Observer:
    def __init__(self, run: Running, earlier: Result) -> None:
        """What the run holds already was told by the execution that ended with `earlier`."""
        self._run, self._progress = run, run.progress
        progress = run.progress
        self._actions, self._files = len(progress.actions), len(progress.files)
        self._decisions, self._path = len(progress.decisions), progress.path
        self._seen = {entry.write.id for entry in progress.ledger.entries}
        self._newest: Entry | None = None
        self._unanswered: list[tuple[Entry, datetime]] = []
        self._waiting: Waiting | None = None
        self._paused: datetime | None = None
        self._handoff: tuple[str, str] | None = None
        self._handed = workflow.now()
        if earlier.ended:
            # It takes the id of the `result` event that closed the stream, so a client can go on from there.
            self._paused = (earlier.started_at or workflow.now()) + timedelta(
                milliseconds=earlier.duration_ms
            )
            self._add("review", summary=earlier.summary, at=self._paused)
        elif not progress.events:
            request, playbook = run.job.request, run.job.plan.playbook
            self._add("started", summary=(request.directive or (playbook.name if playbook else ""))[:200])
        self._closed = False
        self._watching = asyncio.create_task(workflow.wait_condition(self._is_closed))

    def _is_closed(self) -> bool:
        if not self._closed:
            self.look()
        return self._closed

    def close(self) -> None:
        """Before the progress is stored for the last time, or handed to the next execution."""
        self.look()
        self._tell_writes(all_of_them=True)
        self._closed = True

    def look(self) -> None:
        progress, waiting = self._progress, self._run.people.waiting
        self._tell_resumption(waiting)
        self._tell_writes(all_of_them=waiting is not None)
        for action in progress.actions[self._actions :]:
            self._add(
                "action" if "agent" in action.step else "step",
                step=action.step,
                summary=action.action,
                outcome=action.outcome,
                duration_ms=action.duration_ms,
            )
        self._actions = len(progress.actions)
        self._tell_help()
        if waiting and not self._waiting:
            self._waiting, self._paused = waiting, workflow.now()
            self._add("wait", step=waiting.step, summary=waiting.question, waiting=waiting)

    def _tell_resumption(self, waiting: Waiting | None) -> None:
        decisions = self._progress.decisions[self._decisions :]
        if not self._paused or not (waiting is not self._waiting if self._waiting else decisions):
            return
        decision = decisions[-1] if decisions else None
        self._add(
            "resumed",
            step=self._waiting.step if self._waiting else decisions[-1].step,
            summary=f"{decision.by}: {decision.verdict}" if decision else "The wait is over.",
            duration_ms=_ms_since(self._paused),
            decision=decision,
        )
        self._decisions, self._waiting, self._paused = len(self._progress.decisions), None, None

    def _tell_writes(self, *, all_of_them: bool) -> None:
        entries = self._progress.ledger.entries
        if entries and entries[-1] is not self._newest:
            self._newest = entries[-1]
            new = [entry for entry in entries if entry.write.id not in self._seen]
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

    def _tell_help(self) -> None:
        progress, run = self._progress, self._run
        step = progress.actions[-1].step if progress.actions else None
        if progress.path != self._path and progress.path == "healed":
            self._add("healed", step=step, summary="A control that had changed was found again.")
        self._path = progress.path
        if run.handoff is self._handoff:
            return
        if self._handoff:
            took = _ms_since(self._handed)
            self._add("handback", step=self._handoff[0], summary="The agent has ended.", duration_ms=took)
        self._handoff, self._handed = run.handoff, workflow.now()
        if run.handoff:
            self._add("handoff", step=run.handoff[0], summary=run.handoff[1].partition("\n")[0])

    def _add(self, kind: EventType, at: datetime | None = None, **fields: Any) -> None:
        progress = self._progress
        files, self._files = progress.files[self._files :], len(progress.files)
        progress.events.append(
            Event(
                id=len(progress.events) + 1,
                type=kind,
                at=at or workflow.now(),
                files=tuple(file.name for file in files),
                cost=progress.usage.cost if progress.usage.model_calls else None,
                **fields,
            )
        )


def _ms_since(then: datetime) -> int:
    return max(round((workflow.now() - then).total_seconds() * 1000), 0)
