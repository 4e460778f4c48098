"""A model turn. It needs no browser, so any worker takes it."""

import asyncio
import importlib
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError

from deskhand.activities.agent_messages import OutputCall, Turn, TurnCall
from deskhand.activities.failures import failure, heartbeating
from deskhand.agent.transcript import Transcript
from deskhand.errors import Code, Error
from deskhand.model import digest
from deskhand.settings import Settings
from deskhand.store import Store, run_folder

TURN_SECONDS = 15 * 60
_LONGEST_WAIT_SECONDS = 300


@activity.defn
async def check_output(call: OutputCall) -> str | None:
    """What is wrong with the data. It is an activity, so that a newer validator cannot change a replay."""
    await asyncio.to_thread(importlib.import_module, "deskhand.playbooks.outputs")
    from deskhand.playbooks.outputs import misfit

    return await asyncio.to_thread(misfit, call.output_schema, call.data)


class ModelTurns:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store

    @activity.defn
    async def model_turn(self, call: TurnCall) -> Turn:
        """A finished turn is kept, so that a retry after a crash does not pay for it again."""
        info = activity.info()
        agent = digest(info.workflow_id, info.workflow_run_id)[:12]
        key = f"{run_folder(call.run_id)}/turns/{agent}-{call.number:03}{'-review' * call.reviewing}.json"
        async with heartbeating():
            if kept := await self._store.get(key):
                return Turn.model_validate_json(kept)
            turn = await self._ask(call)
            await self._store.put(key, turn.model_dump_json().encode())
        return turn

    async def _ask(self, call: TurnCall) -> Turn:
        # In a thread, since it takes seconds, and this worker's leases must go on beating.
        await asyncio.to_thread(importlib.import_module, "deskhand.agent.provider")
        from deskhand.agent import provider

        transcript = Transcript.model_validate_json(call.history or "{}").hearing(call.told)
        names = [told.image for exchange in transcript.exchanges for told in exchange.told if told.image]
        images = {name: image for name in names if (image := await self._store.file(call.run_id, name))}
        try:
            model = await asyncio.to_thread(provider.load, call.model, priced=call.priced)
            if call.reviewing:
                refusal, usage = await provider.review(model, call.job, transcript, TURN_SECONDS)
                return Turn(history="", calls=(), usage=usage, refusal=refusal)
            transcript, calls, usage = await provider.ask(
                model, call.job, transcript, images, call.may, TURN_SECONDS, call.thinking
            )
        except provider.ModelFailed as failed:
            error = Error(code=Code.MODEL_ERROR, message=f"Cannot use the model {call.model}. {failed.why}")
            wait = failed.retry_after or 0
            if activity.info().attempt >= failed.tries or wait > _LONGEST_WAIT_SECONDS:
                raise failure(error) from None
            delay = timedelta(seconds=wait) if wait else None
            raise ApplicationError(
                error.message, error, type=error.code.value, next_retry_delay=delay
            ) from None
        return Turn(
            history=transcript.model_dump_json(exclude_defaults=True), calls=tuple(calls), usage=usage
        )
