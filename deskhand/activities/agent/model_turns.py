"""The activities that call the model and validate the agent's output. They need no browser."""

import asyncio
import importlib
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from pydantic_core import from_json
from temporalio import activity
from temporalio.exceptions import ApplicationError

from deskhand.activities.agent.messages import OutputCall, Turn, TurnCall
from deskhand.activities.failures import failure, final_errors, heartbeating
from deskhand.agent import planning, prompts, vision_items, vision_tools
from deskhand.agent.calls import Call, Item, Mistake, RunCell
from deskhand.agent.cells.answers import parse_answer
from deskhand.agent.dom_tools import LONGEST_CALL, MOST_ACTIONS
from deskhand.agent.transcript import Transcript
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, Error
from deskhand.core.model_names import OMNI, grounder_of
from deskhand.core.results import Usage
from deskhand.core.settings import Settings
from deskhand.storage.store import Store, run_folder

if TYPE_CHECKING:
    from deskhand.agent.provider import Model, ModelSettings
    from deskhand.agent.vision_provider import VisionRequest, VisionResponse

TURN_SECONDS = 15 * 60
_LONGEST_WAIT_SECONDS = 300
_MODELS_KEPT = 8


class OutputChecks:
    @activity.defn
    @final_errors
    async def check_output(self, call: OutputCall) -> str | None:
        """Returns how the data violates the schema, or None.

        This is an activity so that a newer version of the validator cannot change a replay.
        """
        await asyncio.to_thread(importlib.import_module, "deskhand.playbooks.output_schema")
        from deskhand.playbooks.output_schema import misfit_within_limits

        return await asyncio.to_thread(misfit_within_limits, call.output_schema, call.data)


class ModelTurns:
    """Calls the model. The SDK's agents override the public methods to use their own model and callbacks."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._models: dict[object, Model] = {}

    @activity.defn
    async def model_turn(self, call: TurnCall) -> Turn:
        """Makes one model call. The answer is stored, so that a retry after a crash does not pay again."""
        info = activity.info()
        agent = digest(info.workflow_id, info.workflow_run_id)[:12]
        kind = f"-{call.side_call}" if call.side_call else "-review" * call.reviewing
        key = f"{run_folder(call.run_id)}/turns/{agent}-{call.number:03}{kind}.json"
        async with heartbeating():
            if kept := await self._store.get(key):
                return Turn.model_validate_json(kept)
            turn = await self.ask(call)
            await self._store.put(key, turn.model_dump_json().encode())
        return turn

    async def ask(self, call: TurnCall) -> Turn:
        """Calls the model, and turns a provider's error into a retryable or a final failure."""
        # The import takes seconds, so it runs in a thread while this worker's leases keep heartbeating.
        await asyncio.to_thread(importlib.import_module, "deskhand.agent.vision_provider")
        from deskhand.agent import provider

        try:
            return await self._answer(call)
        except provider.ModelFailed as failed:
            error = Error(code=Code.MODEL_ERROR, message=f"Cannot use the model {call.model}. {failed.why}")
            wait, retries = failed.retry_after or 0, call.options.max_retries
            tries = failed.tries if retries is None or failed.tries == 1 else retries + 1
            if activity.info().attempt >= tries or wait > _LONGEST_WAIT_SECONDS:
                raise failure(error) from None
            delay = timedelta(seconds=wait) if wait else None
            raise ApplicationError(
                error.message, error, type=error.code.value, next_retry_delay=delay
            ) from None

    async def load(self, call: TurnCall) -> "Model":
        """Returns a cached model with an open connection. Its URL and key come from environment variables."""
        from deskhand.agent import provider

        if not (model := self._models.get(key := (call.model, call.priced, *os.environ.items()))):
            loaded = await asyncio.to_thread(provider.load, call.model, priced=call.priced)
            if (model := self._models.setdefault(key, loaded)) is loaded:
                await model.__aenter__()
            if len(self._models) > _MODELS_KEPT:
                await self._models.pop(next(iter(self._models))).__aexit__(None, None, None)
        return model

    async def turn_taker(self, call: TurnCall) -> "Model | None":
        """Returns the model that takes the turns, or None if the caller's own code does."""
        return await self.load(call)

    def settings(self, call: TurnCall) -> "ModelSettings":
        from deskhand.agent import provider

        thinking = None if call.reviewing or call.side_call else call.thinking
        return provider.settings_for(TURN_SECONDS, thinking, cache=call.options.prompt_caching)

    async def see(self, call: TurnCall, view: "VisionRequest", conversation: list[Item]) -> "VisionResponse":
        """Makes one call to a vision model."""
        from deskhand.agent import grounding, provider, vision_provider

        answer = await vision_provider.answer(await self.load(call), view, conversation, self.settings(call))
        if not (grounder := grounder_of(call.model)):
            return answer
        if grounder == OMNI:
            return grounding.by_marks(answer, view)
        # The caller's key and settings are the planner's, so they must not reach the grounder's provider.
        model = await ModelTurns.load(self, call.model_copy(update={"model": grounder}))
        return await grounding.by_model(answer, view, model, provider.settings_for(TURN_SECONDS, cache=False))

    async def plan(self, call: TurnCall) -> tuple[str, Usage]:
        """Asks for the job's plan, and returns the arguments of the model's call, or else its text."""
        from deskhand.agent import provider

        return await provider.plan(await self.load(call), call.job, self.settings(call))

    async def _answer(self, call: TurnCall) -> Turn:
        from deskhand.agent import provider

        settings = self.settings(call)
        if call.planning:
            arguments, usage = await self.plan(call)
            plan = planning.parse_plan(arguments)
            if isinstance(plan, str):
                return Turn(history="", calls=(), usage=usage, refusal=plan)
            return Turn(history="", calls=(), usage=usage, plan=plan)
        if asked := call.extraction:
            page = (await self._store.get(asked.page) or b"").decode()
            said, usage = await provider.extract(await self.load(call), asked.query, page, settings)
            return Turn(history="", calls=(), usage=usage, said=said)
        transcript = Transcript.model_validate_json(call.history or "{}")
        kept = call.options.images if call.mode == "vision" else 1
        if call.reviewing or call.claim:  # A reviewer is shown only the page as it is now.
            transcript = transcript.with_results(call.results, kept, "at_once")
        else:
            pruning = provider.pruning_for(await self.turn_taker(call), settings)
            transcript = transcript.with_results(call.results, kept, pruning)
        names = [
            result.image for exchange in transcript.exchanges for result in exchange.told if result.image
        ]
        images = {name: image for name in names if (image := await self._store.file(call.run_id, name))}
        if call.reviewing or call.claim:
            model = await self.load(call)
            refusal, usage = await provider.review(model, call.job, transcript, images, call.claim, settings)
            return Turn(history="", calls=(), usage=usage, refusal=refusal)
        if call.mode == "vision":
            return await self._vision_turn(call, transcript, images)
        model = await self.load(call)
        if call.mode == "dom":
            transcript, calls, usage = await provider.ask(
                model, call.job, transcript, images, call.may, settings
            )
            return _turn(transcript, calls, usage)
        transcript, usage = await provider.ask_for_code(model, call.job, transcript, images, settings)
        said = transcript.exchanges[-1].said
        return _turn(transcript, _cells_in(said, call.number), usage, said=said)

    async def _vision_turn(self, call: TurnCall, transcript: Transcript, images: dict[str, bytes]) -> Turn:
        from deskhand.agent.vision_provider import VisionRequest

        options = call.options
        before = from_json(await self._store.get(options.opening) or "[]") if options.opening else []
        conversation = [*before, *vision_items.conversation(call.job, transcript, images)]
        view = VisionRequest.of(transcript, images, call.may, options, grounder_of(call.model))
        answer = await self.see(call, view, conversation)
        transcript = transcript.answered(answer.response, vision_items.said_in(answer.items), answer.items)
        calls = vision_tools.calls_in(answer.items, call.may, options)
        return _turn(transcript, calls, answer.usage, answer=answer.items)


def _turn(
    transcript: Transcript, calls: Sequence[Call], usage: Usage, said: str = "", answer: tuple[Item, ...] = ()
) -> Turn:
    history = transcript.model_dump_json(exclude_defaults=True)
    return Turn(history=history, calls=tuple(calls), usage=usage, said=said, items=answer)


def _cells_in(answer: str, turn: int) -> list[Call]:
    """Parses an answer into cells.

    All variable blocks are set before the first cell, wherever they appear.
    """
    blocks = parse_answer(answer)
    variables = {block.name: block.text for block in blocks if block.kind == "variable"}
    sources = [block.text for block in blocks if block.kind == "python"] or [""] * bool(variables)
    if len(answer) > LONGEST_CALL or len(sources) > MOST_ACTIONS:
        why = f"Nothing was run. An answer has {LONGEST_CALL:,} characters and {MOST_ACTIONS} cells at most."
        return [Call(id=None, wish=Mistake(why=why))]
    return [
        Call(id=f"cell-{turn}-{number}", wish=RunCell(source=source, variables={} if number else variables))
        for number, source in enumerate(sources)
    ] or [Call(id=None, wish=Mistake(why=prompts.NO_CELL))]
