"""Runs an evaluation suite. Each trial is a setup, an ordinary run, its checks and a teardown."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from deskhand.authoring.evaluation import judging
from deskhand.authoring.evaluation.commands import run_command
from deskhand.authoring.evaluation.report import Failure, Trial
from deskhand.authoring.evaluation.requests import Planner
from deskhand.authoring.evaluation.suite import Case, Command, Suite
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import LAST_PAGE, LastPage
from deskhand.core.results import Result
from deskhand.planning.plans import with_files
from deskhand.runs.jobs import RunRequest
from deskhand.workflows.client.runs import Runs

Values = dict[str, JsonValue]


@dataclass
class Evaluation:
    suite: Suite
    planner: Planner
    runs: Runs
    queue: str
    on_trial: Callable[[Trial], None] = lambda _: None
    on_progress: Callable[[Result], None] = lambda _: None
    _done: dict[tuple[int, int], Trial] = field(default_factory=dict)
    _live: set[str] = field(default_factory=set)
    _stopping: bool = False

    @property
    def trials(self) -> tuple[Trial, ...]:
        """The trials that have ended, in the suite's order."""
        return tuple(self._done[key] for key in sorted(self._done))

    async def run(self, parallel: int = 1) -> tuple[Trial, ...]:
        """Runs up to `parallel` cases at once. One case's trials run in turn, because they share a record."""
        waiting = iter(enumerate(self.suite.cases))

        async def lane() -> None:
            for at, case in waiting:
                for number in range(1, case.trials + 1):
                    if self._stopping:
                        return
                    trial = await self._trial(case, number)
                    if not (self._stopping and trial.status in ("stopped", None)):
                        self._done[at, number] = trial
                        self.on_trial(trial)

        await asyncio.gather(*(lane() for _ in range(parallel)))
        return self.trials

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*map(self.runs.stop, list(self._live)))

    async def _trial(self, case: Case, number: int) -> Trial:
        run_id = f"eval-{secrets.token_hex(6)}"
        values = self.planner.values(case, number, run_id)
        trial = Trial(case=case.name, number=number, seeks_playbook=case.mode != "agent_only")
        if not (failures := await self._prepare("setup", case.setup, values)):
            result = await self._result(case, run_id, values)
            data = dict(result.data)
            page = LastPage.model_validate(data.pop(LAST_PAGE)) if LAST_PAGE in data else None
            result, values["data"] = result.model_copy(update={"data": data}), data
            failures = await self._judge(case, result, page, values)
            trial = trial.model_copy(update=_facts(result))
        failures += await self._prepare("teardown", case.teardown, values)
        return trial.model_copy(update={"failures": tuple(failures)})

    async def _prepare(self, phase: str, commands: tuple[Command, ...], values: Values) -> list[Failure]:
        for command in commands:
            try:
                printed = await run_command(command, values, self.suite.folder)
            except DeskhandError as error:
                return [Failure(check=phase, message=str(error), kind="error")]
            if printed.code:
                return [Failure(check=phase, message=f"{command.words[0]} {printed.complaint}", kind="error")]
            if command.store_as:
                values[command.store_as] = printed.out
        return []

    async def _result(self, case: Case, run_id: str, values: Values) -> Result:
        try:
            request = self.planner.request(case, values)
            request = await with_files(request, self.planner.settings, folder=self.suite.folder)
        except DeskhandError as error:
            return Result(run_id="", status="failed", summary=str(error), error=error.error)
        return await self._followed(run_id, request)

    async def _followed(self, run_id: str, request: RunRequest) -> Result:
        """Runs the request to its end. A run that waits for a person is stopped and counts as `waiting`."""
        handle = await self.runs.start(run_id, request, self.queue)
        self._live.add(run_id)
        if self._stopping:
            await self.runs.stop(run_id)
        result = await self.runs.follow(handle, self.on_progress, leave_at_wait=True)
        if not result.ended:
            await self.runs.stop(run_id)
            await self.runs.result(handle)
        self._live.discard(run_id)
        return result

    async def _judge(
        self, case: Case, result: Result, page: LastPage | None, values: Values
    ) -> list[Failure]:
        if result.error and result.error.details.get("step") == "setup":
            return [Failure(check="page_setup", message=result.error.message, kind="error")]
        failures: list[Failure] = []
        try:
            failures.extend(judging.judge_result(case, result, values))
            failures.extend(judging.judge_page(case.expect, page, values))
        except DeskhandError as error:
            failures.append(Failure(check="expect", message=str(error), kind="error"))
        for command in case.expect.commands:
            try:
                printed = await run_command(command, values, self.suite.folder, result.model_dump_json())
                failures.extend(judging.judge_command(command, printed, values))
            except DeskhandError as error:
                failures.append(Failure(check="command", message=str(error), kind="error"))
        if failures and result.error and not case.expect.status and result.error.code != Code.NOT_PROVEN:
            failures.append(Failure(check="run", message=result.summary))
        return failures


def _facts(result: Result) -> Mapping[str, object]:
    kept = ("status", "directive", "summary", "playbook", "duration_ms", "usage")
    return {name: getattr(result, name) for name in kept} | {
        "run_id": result.run_id or None,
        "path": result.path if result.run_id else None,
        "error": result.error.code.value if result.error else None,
        "steps": judging.steps_of(result),
    }
