"""Turns at an account: to sign in, or to use one of its `sessions`.

A turn is a lock that an activity holds, not a run. It lapses when that activity ends or its worker falls
silent, so neither a crash nor a wait for an approval keeps it.
"""

import json
from collections.abc import Sequence

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from deskhand.activities.locks import Locks
from deskhand.activities.messages import LockCall

_NO_ONE = ""


def this_activity() -> str:
    info = activity.info()
    return json.dumps([info.workflow_id, info.workflow_run_id, info.activity_id])


class Turns(Locks):
    async def take(self, names: Sequence[str], holder: str) -> bool:
        """Takes the first of these that is free."""
        for name in names:
            if await self.try_lock(LockCall(run_id=holder, name=name)) is None:
                return True
        return False

    async def give_back(self, name: str, holder: str) -> None:
        for claim in await self._store.names(f"locks/{name}"):
            if await self._store.get(f"locks/{name}/{claim}") == holder.encode():
                await self._store.put(f"locks/{name}/{claim}", _NO_ONE.encode())

    @activity.defn
    async def wait_for_turn(self, names: list[str]) -> None:
        """Fails for as long as all are taken. Temporal's retries add nothing to the history."""
        if not await self.take(names, _NO_ONE):
            raise ApplicationError("All of the account's sessions are in use.", type="lock_held")

    async def _holds(self, run_id: str) -> bool:
        if run_id == _NO_ONE:
            return False
        workflow_id, execution, activity_id = json.loads(run_id)
        try:
            described = await self._client.get_workflow_handle(workflow_id, run_id=execution).describe()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
        pending = {each.activity_id for each in described.raw_description.pending_activities}
        return described.status == WorkflowExecutionStatus.RUNNING and activity_id in pending
