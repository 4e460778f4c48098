"""The Temporal activities that run the caller's own functions and model objects in the caller's process."""

import asyncio
import importlib
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError

from deskhand.activities.agent.messages import CallResult, Turn, TurnCall
from deskhand.activities.agent.model_turns import ModelTurns
from deskhand.activities.failures import failure, heartbeating
from deskhand.agent.calls import CallFunction
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.sdk.agents.tools import Tools
from deskhand.storage.store import Store

if TYPE_CHECKING:
    from deskhand.agent.provider import Model

T = TypeVar("T")


async def name_of(model: object, settings: Settings) -> str:
    """Returns the model's name for the run's record."""
    if isinstance(model := model or settings.model, str):
        return model
    if model is None:
        message = "There is no model. Give one as PROVIDER:NAME, or set DESKHAND_MODEL."
        raise DeskhandError(Code.INVALID_INPUT, message)
    await asyncio.to_thread(importlib.import_module, "deskhand.agent.provider")
    from deskhand.agent import provider

    try:
        loaded = provider.load(model)
    except provider.ModelFailed as failed:
        raise DeskhandError(Code.INVALID_INPUT, f"Cannot use that model. {failed.why}") from None
    return f"{loaded.system}:{loaded.model_name}"


def is_object(model: object) -> bool:
    """Whether the caller gave a model object, which only the caller's process can use, and not a name."""
    return not (model is None or isinstance(model, str))


class CallerActivities(ModelTurns):
    def __init__(
        self, settings: Settings, tools: Tools, scrubber: Scrubber, model: object, extractor: object = None
    ) -> None:
        super().__init__(settings, Store(settings))
        self._tools, self._scrubber, self._model, self._extractor = tools, scrubber, model, extractor or model
        self._loop = asyncio.get_running_loop()
        self.raised: BaseException | None = None
        """The exception that the caller's code raised. It ends the run, and is then raised to the caller."""

    def activities(self) -> list[Callable[..., Any]]:
        return [self.model_turn, self.caller_function]

    @activity.defn
    async def caller_function(self, wanted: CallFunction) -> CallResult:
        async with heartbeating():
            return await self.on_caller_loop(self._tools.call(wanted, self._scrubber))

    async def ask(self, call: TurnCall) -> Turn:
        return await self.on_caller_loop(super().ask(call))

    async def load(self, call: TurnCall) -> "Model":
        from deskhand.agent import provider

        model = self._extractor if call.extraction else self._model
        return provider.load(model, priced=call.priced) if is_object(model) else await super().load(call)

    async def on_caller_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs `work` on the caller's event loop, to which the caller's objects belong."""
        ended = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
        (result,) = await asyncio.gather(ended, return_exceptions=True)
        if isinstance(result, ApplicationError | asyncio.CancelledError):
            raise result
        if isinstance(result, BaseException):
            self.raised = self.raised or result
            why = self._scrubber.text(f"{type(result).__name__}: {result}")[:400]
            raise failure(Error(code=Code.STOPPED, message=f"The caller's code stopped the run. {why}"))
        return result
