"""Starting runs, following them, and answering them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowQueryFailedError,
)
from temporalio.exceptions import ApplicationError, CancelledError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from deskhand.errors import Code, DeskhandError, Error
from deskhand.jobs import TASK_QUEUE, Reply, Review, RunRequest, key_conflict, not_found
from deskhand.results import Result
from deskhand.store import Store

POLL_SECONDS = 0.2
_QUERY = timedelta(seconds=3)
_OUTAGE = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.UNKNOWN,
)

Handle = WorkflowHandle[object, Result]


@dataclass(frozen=True)
class Runs:
    temporal: Client
    store: Store

    def handle(self, run_id: str) -> Handle:
        return self.temporal.get_workflow_handle(run_id, result_type=Result)

    async def start(self, run_id: str, request: RunRequest, task_queue: str = TASK_QUEUE) -> Handle:
        """Starts the run, or joins the one that has this key and the same input."""
        while True:
            try:
                return await self._start(run_id, request, task_queue)
            except WorkflowAlreadyStartedError as running:
                handle = self.temporal.get_workflow_handle(run_id, run_id=running.run_id, result_type=Result)
            same = await self._query(handle, "same_job", request, bool | None)
            if same is False:
                raise key_conflict(run_id)
            if same:
                return handle
            await asyncio.sleep(POLL_SECONDS)

    async def _start(self, run_id: str, request: RunRequest, task_queue: str) -> Handle:
        return await self.temporal.start_workflow(
            "Run",
            request.model_dump(mode="json", exclude_unset=True),
            id=run_id,
            task_queue=task_queue,
            result_type=Result,
            task_timeout=request.task_timeout,
            static_summary=(request.directive or request.playbook or "resolve")[:200],
            request_eager_start=True,
        )

    async def result(self, handle: Handle) -> Result:
        """Waits for the end, through any outage of the server."""
        while True:
            try:
                return await handle.result()
            except WorkflowFailureError as ended:
                return await self._result_in(handle, ended.cause)
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    raise not_found(handle.id) from None
                if error.status not in _OUTAGE:
                    raise
                await asyncio.sleep(POLL_SECONDS)

    async def _result_in(self, handle: Handle, cause: BaseException) -> Result:
        if isinstance(cause, ApplicationError) and cause.details:
            return Result.model_validate(cause.details[0])
        described = await self.handle(handle.id).describe()
        if described.status == WorkflowExecutionStatus.RUNNING:  # It was reset.
            return await self.result(self.handle(handle.id))
        if isinstance(cause, CancelledError) and (stopped := await described.memo_value("result", None)):
            return Result.model_validate(stopped)
        if described.status in (WorkflowExecutionStatus.COMPLETED, WorkflowExecutionStatus.FAILED) and (
            described.run_id != handle.result_run_id
        ):
            return await self.result(
                self.temporal.get_workflow_handle(handle.id, run_id=described.run_id, result_type=Result)
            )
        message = (
            f"The workflow was ended from outside ({cause}), so it may have left a write in doubt. "
            f"Run it again with --id {handle.id} to learn how it stands."
        )
        error = Error(code=Code.WRITE_IN_DOUBT, message=message)
        return Result(run_id=handle.id, status="needs_review", summary=message, error=error)

    async def follow(
        self, handle: Handle, tell: Callable[[Result], None], *, leave_at_wait: bool = False
    ) -> Result:
        """Waits for the end. Meanwhile `tell` gets the run's status, with the actions that are new."""
        told = 0

        async def report() -> Result:
            nonlocal told
            while True:
                await asyncio.sleep(POLL_SECONDS)
                news = await self._query(self.handle(handle.id), "result", told, Result)
                if isinstance(news, Result) and not news.ended:
                    told += len(news.actions)
                    tell(news)
                    if news.waiting and leave_at_wait:
                        return await self.get(handle.id)

        tasks = asyncio.create_task(self.result(handle)), asyncio.create_task(report())
        try:
            result = await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
        tell(result.model_copy(update={"actions": result.actions[told:]}))
        return result

    async def get(self, run_id: str) -> Result:
        """The run as it stands: from its workflow while that lives, and from the store ever after."""
        record = await self.store.record(run_id)
        if record and record.result.ended:
            return record.result
        status = await self.status(run_id)
        if status == WorkflowExecutionStatus.RUNNING:
            live = await self._query(self.handle(run_id), "result", None, Result)
            if isinstance(live, Result):
                return live
            return (
                record.result
                if record
                else Result(run_id=run_id, status="queued", summary="No worker has it.")
            )
        if status:
            return await self.result(self.handle(run_id))
        if record:
            return record.result
        raise not_found(run_id)

    async def status(self, run_id: str) -> WorkflowExecutionStatus | None:
        described = await self._describe(run_id)
        return described.status if described else None

    async def queue_of(self, run_id: str) -> str | None:
        """The task queue of the run, if it is running."""
        described = await self._describe(run_id)
        return (
            described.task_queue
            if described and described.status == WorkflowExecutionStatus.RUNNING
            else None
        )

    async def _describe(self, run_id: str) -> WorkflowExecutionDescription | None:
        try:
            return await self.handle(run_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        return None

    async def stop(self, run_id: str) -> None:
        try:
            await self.handle(run_id).cancel()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # It has ended by itself.
                raise

    async def reply(self, run_id: str, reply: Reply) -> None:
        try:
            refused = await self.handle(run_id).execute_update("reply", reply)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            raise DeskhandError(Code.INVALID_INPUT, f'The run "{run_id}" has ended.') from None
        if refused:
            raise DeskhandError.of(Error.model_validate(refused))

    async def resolve(self, run_id: str, review: Review, task_queue: str) -> Handle:
        """Goes on after `needs_review`. Of two verdicts, the first wins."""
        try:
            return await self._start(run_id, RunRequest(review=review), task_queue)
        except WorkflowAlreadyStartedError:
            return self.handle(run_id)

    @staticmethod
    async def _query(handle: Handle, name: str, argument: object, result_type: Any) -> object:
        """None where no worker answers."""
        try:
            return await handle.query(name, argument, result_type=result_type, rpc_timeout=_QUERY)
        except (RPCError, WorkflowQueryFailedError):
            return None
