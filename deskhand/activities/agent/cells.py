"""Runs one Python cell of the agent's `code` mode in the sandbox, and serves the functions that it calls.

The cell runs on the worker that holds the browser, so its actions need no round trip to Temporal.
"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from pydantic import JsonValue
from pydantic_core import from_json, to_json
from temporalio import activity
from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError

from deskhand.activities.agent.cell_folders import CellFolder
from deskhand.activities.agent.messages import (
    ActionOutcome,
    CallResult,
    CellActionResult,
    CellEnd,
    CellRequest,
    Extraction,
    MoveCall,
)
from deskhand.activities.browser.leases import Lease
from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import AgentProgress
from deskhand.agent import calls, code_functions, moves, prompts
from deskhand.agent.cells import limits
from deskhand.agent.cells.program import NoSandbox
from deskhand.agent.cells.sandbox import CellResult, EndCell, run_cell
from deskhand.agent.limits import AgentLimits
from deskhand.agent.outcomes import failure_words, in_short
from deskhand.browser.agent import panel
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.results import ActionResult
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Download, Open, Read, Upload
from deskhand.runs.reports import StepReport
from deskhand.storage.store import Store, run_folder

LIMITS = limits.CellLimits()
_REPORT_EVERY_SECONDS = 2
_LONGEST_PAGE = 100_000
_ENDS_THE_CELL = (*moves.PAGE_LOST, Code.CAPTCHA)
_WRITE_FAILURES = (Code.WRITE_BLOCKED, Code.WRITE_REJECTED, Code.WRITE_IN_DOUBT)


class CellRunner:
    """Runs one cell and reports its actions to the Run workflow as they happen."""

    def __init__(
        self,
        call: MoveCall,
        lease: Lease,
        store: Store,
        act: Callable[[MoveCall], Awaitable[CellActionResult]],
        page: str,
    ) -> None:
        """`page` is the map that the model wrote the cell for."""
        self._call, self._lease, self._store, self._act = call, lease, store, act
        self._functions = code_functions.Functions(call.may, page)
        self._limits = AgentLimits(urls=set(call.urls))
        info = activity.info()
        agent = digest(info.workflow_id, info.workflow_run_id)[:12]
        self._key = f"{run_folder(lease.run_id)}/cells/{agent}-{call.step}"
        self._page_lost = call.page_lost
        self._count, self._reported_at = 0, time.monotonic()
        self._unreported: list[ActionResult] = []
        self._events: list[str] = []
        self._read: dict[str, JsonValue] = {}
        self._request: calls.CellEnding | None = None
        self._last = StepReport()
        """The report of the action that ended the cell, if an action did."""
        self._fatal: Error | None = None
        self._write_failed = False
        self._image: str | None = None

    async def run(self, cell: calls.RunCell) -> StepReport:
        """Runs the cell at most once. An object in the store stops a second worker from starting it again."""
        began = time.monotonic()
        if not await self._store.create(f"{self._key}.began", b""):
            return self._report(prompts.CELL_CUT_OFF, "", CellEnd(error=prompts.CELL_CUT_OFF), cell)
        self._show(cell.source, "info")
        async with heartbeating():
            with tempfile.TemporaryDirectory(prefix="deskhand-cell-") as scratch:
                self._folder = CellFolder(self._store, self._lease.run_id, Path(scratch))
                try:
                    result = await self._execute(cell)
                except NoSandbox as error:
                    self._fatal, result = Error(code=Code.INTERNAL, message=str(error)), CellResult()
                files = tuple([await self._folder.keep(path) for path in result.written])
            await self._save(result.state)
            await self._report_progress(AgentProgress(report=StepReport(files=files)))
        self._events += [f'Kept the file "{file.name}" ({file.size:,} bytes).' for file in files]
        report = self._conclude(cell, result)
        return report.model_copy(update={"duration_ms": round((time.monotonic() - began) * 1000)})

    async def _execute(self, cell: calls.RunCell) -> CellResult:
        call, state = self._call, None
        if call.namespace:
            state = await self._store.get(f"{call.namespace}.state") or None
            self._folder.names = from_json(await self._store.get(f"{call.namespace}.json") or "{}")["names"]
        await self._folder.fill(call.options.folder)
        own = call.options.caller.functions if call.options.caller else ()
        return await run_cell(
            cell.source,
            folder=self._folder.path,
            state=state,
            functions={
                **{name: partial(self._function, name) for name in code_functions.NAMES},
                **{each.name: partial(self._caller_function, each.name) for each in own},
                "extract": self._extract,
            },
            plain=[each.name for each in own if each.plain],
            variables=cell.variables,
            readable=await self._folder.copy_caller_files(call.files),
            limits=LIMITS,
        )

    async def _save(self, state: bytes | None) -> None:
        """Stores the cell's variables.

        The previous cell's are kept too, in case this activity's result is lost.
        """
        before = self._call.namespace
        await self._store.put(f"{self._key}.state", state or b"")
        await self._store.put(f"{self._key}.json", to_json({"names": self._folder.names, "before": before}))
        if before and (older := from_json(await self._store.get(f"{before}.json") or "{}").get("before")):
            await self._store.delete(f"{older}.state")

    def _conclude(self, cell: calls.RunCell, result: CellResult) -> StepReport:
        scrub = self._lease.session.scrubber.text
        output = scrub("\n".join(filter(None, [result.output.rstrip("\n"), result.value])))
        error = result.error and scrub(result.error)
        if self._last.halted or self._last.failure or self._fatal:
            why = self._fatal or (None if self._last.halted else self._last.failure)
            error = (
                f"The cell was stopped. {why.message if why else 'Its write was held back, and not sent.'}"
            )
        elif self._write_failed and isinstance(self._request, calls.DoneCall) and self._request.success:
            error = prompts.DONE_UNSEEN
        self._show(error or output, "error" if error else "info")
        end = CellEnd(
            output=output,
            error=error,
            namespace=self._key,
            wish=None if error else self._request,
            read=self._read,
            urls=tuple(self._limits.urls.difference(self._call.urls)),
            files=self._folder.names,
            fatal=self._fatal,
        )
        text = " ".join(["FAILED." if error else "ok.", *in_short(self._events)])
        return self._report(text, "\n".join(filter(None, [output, error])), end, cell)

    def _report(self, text: str, content: str, end: CellEnd, cell: calls.RunCell) -> StepReport:
        outcome = ActionOutcome(
            action="run a cell",
            result=calls.ToolResult(text=f"Cell: {text}", content=content, image=self._image),
            state=digest(cell.source, content, self._events, self._lease.session.driver.url),
            cell=end,
        )
        failed = Error(code=Code.ACTION_FAILED, message=end.error[-400:]) if end.error else None
        return StepReport(
            failure=self._last.failure or failed,
            halted=self._last.halted,
            screenshot=self._last.screenshot,
            value=outcome.model_dump(mode="json"),
        )

    async def _function(self, name: str, /, *args: object, **kwargs: object) -> JsonValue:
        """Handles a call to a built-in function. `done`, `run_playbook` and a declaration end the cell."""
        request = code_functions.request_for(self._functions, name, args, kwargs)
        if not isinstance(request, calls.CellEnding):
            return await self._move(request)
        self._request = type(request).model_validate(self._scrubbed(request))
        self._show(request.summary if isinstance(request, calls.DoneCall) else name, "done")
        raise EndCell

    async def _move(self, move: calls.Move) -> JsonValue:
        if self._page_lost and not moves.opens(move):
            raise RuntimeError("The page that this cell was written for is gone. Look at the new one.")
        action = move.action if isinstance(move, calls.Perform) else None
        self._page_lost &= not isinstance(action, Open)
        if isinstance(action, Upload) and self._folder.has_file(action.file):
            kept = await self._folder.keep(action.file)
            move = calls.Perform(action=action.model_copy(update={"file": kept.name}))
        named = {
            "step": f"{self._call.step}.{self._count + 1}",
            "action": describe(action) if action else move.kind,
        }
        attempt = self._call.attempt.model_copy(update=named)
        acted = await self._act(self._call.model_copy(update={"move": move, "attempt": attempt}))
        report, words = acted.report, acted.outcome.action if acted.outcome else moves.verb_of(move)
        await self._record(move, acted, words)
        if report.halted or (report.failure and report.failure.code in _ENDS_THE_CELL):
            self._last = report
        if self._last is report or self._fatal:
            raise EndCell
        self._write_failed |= bool(self._lease.refusals) and moves.gives_input(move)
        if report.failure:
            self._write_failed |= report.failure.code in _WRITE_FAILURES
            why = failure_words(report.failure, wrote=bool(report.answers)).removeprefix("FAILED. ")
            self._events += [why] * (report.failure.code in _WRITE_FAILURES)
            raise RuntimeError(f"{words}: {why}")
        await self._folder.fetch(file.name for file in report.files)
        if isinstance(action, Read) and action.store_as:
            self._read[action.store_as] = acted.result
        if isinstance(acted.result, dict) and move.kind == "get_state":
            self._functions.page = str(acted.result["map"])
        return report.files[-1].name if isinstance(action, Download) and report.files else acted.result

    async def _record(self, move: calls.Move, acted: CellActionResult, words: str) -> None:
        """Queues the action for Run. Writes and files are reported at once, and the rest in batches."""
        report, self._count = acted.report, self._count + 1
        self._events += acted.events
        self._image = (acted.outcome and acted.outcome.result.image) or self._image
        action = moves.result_of(f"{self._call.step}.{self._count}", words, report)
        try:
            self._limits.visited(report.url, self._call.restrictions.max_urls)
        except DeskhandError as error:
            self._fatal = error.error
        urgent = report.concerns_the_ledger or report.files
        if not urgent and time.monotonic() - self._reported_at < _REPORT_EVERY_SECONDS:
            self._unreported.append(action)
        elif not await self._report_progress(AgentProgress(action=action, report=report)):
            raise EndCell

    async def _report_progress(self, progress: AgentProgress) -> bool:
        """Signals Run with the queued actions and `progress`. Returns False if Run is unreachable."""
        earlier = [AgentProgress(action=action) for action in self._unreported]
        self._unreported, self._reported_at = [], time.monotonic()
        try:
            await self._lease.run.signal("agent_news", [*earlier, progress])
        except RPCError:
            self._last = StepReport(
                failure=Error(code=Code.BROWSER_LOST, message="The run cannot be reached.")
            )
            return False
        return True

    async def _extract(self, query: str) -> JsonValue:
        text = str(await self._move(calls.Get(kind="get_text")))
        if len(text) > _LONGEST_PAGE:
            raise ValueError(f"The page has over {_LONGEST_PAGE:,} characters. Use get_text or read_table.")
        key = f"{self._key}.page-{self._count}"
        await self._store.put(key, text.encode())
        return await self._ask_workflow(Extraction(query=str(query)[: _LONGEST_PAGE // 10], page=key))

    async def _caller_function(self, name: str, /, *args: object, **kwargs: object) -> JsonValue:
        given, named = code_functions.plain([args, kwargs])
        return await self._ask_workflow(calls.CallFunction(name=name, args=given, named=named))

    async def _ask_workflow(self, wanted: calls.CallFunction | Extraction) -> JsonValue:
        """Asks the Agent workflow to call a model or one of the caller's functions."""
        info = activity.info()
        assert info.workflow_id
        agent = activity.client().get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id)
        request = CellRequest(attempt=self._call.attempt.id, wanted=wanted)
        try:
            returned: CallResult = await agent.execute_update("errand", request, result_type=CallResult)
        except (RPCError, WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            raise RuntimeError("No answer came. The call may or may not have been made.") from None
        if returned.error:
            raise RuntimeError(returned.error)
        return returned.value

    def _scrubbed(self, request: calls.CellEnding) -> JsonValue:
        """Removes secrets from the request, since the cell may have read one from a caller's file."""
        fields = request.model_dump(mode="json", exclude={"kind"})
        return {name: self._lease.session.scrubber.value(value) for name, value in fields.items()}

    def _show(self, text: str, kind: panel.Kind) -> None:
        """Writes to the on-page panel of demo mode."""
        if self._call.options.demo and text:
            panel.log(self._lease.session, text, kind)
