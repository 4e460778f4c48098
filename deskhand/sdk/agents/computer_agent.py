"""ComputerAgent: a model does a job in the browser by screenshots and coordinates."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from deskhand.agent import vision_items, vision_tools
from deskhand.agent.calls import Item
from deskhand.core.agent_modes import Caller
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Usage
from deskhand.core.settings import Settings
from deskhand.runs.jobs import RunRequest, run_id_for
from deskhand.sdk.agents.base import BaseAgent
from deskhand.sdk.agents.callback_activities import (
    CallbackActivities,
    CallerCode,
    Hooks,
    OutputItems,
    usage_fields,
)
from deskhand.sdk.agents.callbacks import (
    BudgetManagerCallback,
    ImageRetentionCallback,
    LoggingCallback,
    TrajectorySaverCallback,
)
from deskhand.sdk.agents.caller_activities import is_object, name_of
from deskhand.sdk.agents.computer import Computer
from deskhand.sdk.agents.launch import Launch, caller_queue
from deskhand.sdk.agents.secrets import scrubber_of
from deskhand.sdk.agents.tools import Tool, Tools
from deskhand.storage.store import Store

_LONGEST_OPENING = 50 * 2**20
_QUIET_ENDS = (Code.STOPPED, Code.AGENT_GAVE_UP, Code.NOT_PROVEN)
"""Errors that `run` does not raise: the model or the caller ended the run, and the items say so."""
Chunk = dict[str, Any]


class ComputerAgent(BaseAgent):
    """Does a task by looking at screenshots and acting on coordinates, in a durable run.

    Args:
        model: `provider:name`, `provider/name` or a Pydantic AI model. By default, `DESKHAND_MODEL`.
        tools: One `Computer`, and functions that the model may call. They run in this process.
        custom_loop: Called with `messages` in place of the model. It gives `{"output", "usage"}`.
        only_n_most_recent_images: How many screenshots the model is sent.
        callbacks: See `AsyncCallbackHandler`.
        verbosity: A level of `logging`.
        trajectory_dir: Where each run's requests, answers and screenshots are saved.
        max_retries: Of a model call that met a rate limit, a server's error or no connection.
        screenshot_delay: Seconds between an action and its screenshot.
        use_prompt_caching: Whether to ask the provider to cache the prompt.
        max_trajectory_budget: US dollars, or `{"max_budget": 5, "raise_error": False}`.
        instructions: Standing rules, told to the model beside the task.
        max_steps: The most model turns.
        model_settings: Pydantic AI's, such as `temperature`; and `api_key` and `api_base`.
    """

    def __init__(
        self,
        model: object = None,
        tools: Iterable[Computer | Tool] | None = None,
        custom_loop: object = None,
        only_n_most_recent_images: int | None = None,
        callbacks: Iterable[object] | None = None,
        verbosity: int | str | None = None,
        trajectory_dir: str | Path | None = None,
        max_retries: int = 3,
        screenshot_delay: float = 0.5,
        use_prompt_caching: bool = False,
        max_trajectory_budget: float | Mapping[str, Any] | None = None,
        *,
        instructions: str | None = None,
        max_steps: int = 200,
        **model_settings: Any,
    ) -> None:
        given = [tools] if isinstance(tools, Computer) else list(tools or ())
        computers = [each for each in given if isinstance(each, Computer)]
        if len(computers) > 1:
            raise DeskhandError(Code.INVALID_INPUT, "tools may hold only one Computer.")
        custom_loop = custom_loop() if isinstance(custom_loop, type) else custom_loop
        step = getattr(custom_loop, "predict_step", custom_loop)
        if not (step is None or callable(step)):
            raise DeskhandError(Code.INVALID_INPUT, "custom_loop must be a function, or have predict_step.")
        self.model, self.computer = model, computers[0] if computers else Computer()
        self.callbacks = list(callbacks or ())
        if only_n_most_recent_images is not None:
            self.callbacks.append(ImageRetentionCallback(only_n_most_recent_images))
        if max_trajectory_budget is not None:
            self.callbacks.append(_budget(max_trajectory_budget))
        if verbosity is not None:
            self.callbacks.append(LoggingCallback(level=_level(verbosity)))
        if trajectory_dir is not None:
            self.callbacks.append(TrajectorySaverCallback(trajectory_dir))
        self._tools = Tools([each for each in given if not isinstance(each, Computer)], vision_tools.RESERVED)
        self._functions = tuple(self._tools.described(schemas=True))
        self._custom_loop, self._model_settings = step, model_settings
        self._scrubber = scrubber_of(self.computer.credentials)
        self._fields = {"mode": "vision", "max_steps": max_steps, "instructions": instructions}
        self._options = {
            "chat": True,
            "images": None,
            "max_retries": max_retries,
            "screenshot_delay": screenshot_delay,
            "prompt_caching": use_prompt_caching,
        }
        self.computer.request(self._fields, self._options)

    async def run(
        self, prompt_or_messages: str | Sequence[Item], stream: bool = False, *, id: str | None = None
    ) -> AsyncGenerator[Chunk, None]:
        """Yields each turn's items as `{"output": [...], "usage": {...}}`, or with `stream` as they come.

        The task is the user's last message. Leaving the loop stops the run. Afterwards, `result` says whether
        the job was done. `id` is an idempotency key, like `--id`.
        """
        settings, messages = Settings(), _messages(prompt_or_messages)
        run_id, store = run_id_for(RunRequest(), id), Store(settings)
        request = await self._request(settings, run_id, messages)
        hooks = Hooks(self.callbacks, {"run_id": run_id, "model": request.model, "stream": stream}, messages)
        priced = any(isinstance(each, BudgetManagerCallback) for each in self.callbacks)
        caller_code = CallerCode(
            hooks,
            request.mode_options,
            OutputItems(store, run_id),
            self._custom_loop,
            self._model_settings,
            priced,
        )
        caller_activities = CallbackActivities(settings, self._tools, self._scrubber, self.model, caller_code)
        await hooks.fire("on_run_start", hooks.run_info, messages)
        try:
            async with (
                self._running(settings, run_id, request, caller_activities, self.computer) as launch,
                aclosing(_chunks(launch, OutputItems(store, run_id), stream=stream)) as chunks,
            ):
                async for chunk in chunks:
                    yield chunk
        finally:
            await hooks.fire("on_run_end", hooks.run_info | {"result": self.result}, messages, hooks.new)
        if self.result and self.result.error and self.result.error.code not in _QUIET_ENDS:
            raise DeskhandError.of(self.result.error)

    async def _request(self, settings: Settings, run_id: str, messages: list[Item]) -> RunRequest:
        last = max(at for at, each in enumerate(messages) if each.get("role") == "user")
        takes_turns = self._custom_loop or self.callbacks or self._model_settings or is_object(self.model)
        caller = Caller(
            queue=caller_queue(run_id),
            functions=self._functions,
            takes_turns=bool(takes_turns),
            hooks=bool(self.callbacks),
        )
        pictures: list[Any] = [part for part in vision_items.parts_of(messages[last]) if "image_url" in part]
        before = [
            *messages[:last],
            *[{"role": "user", "content": pictures}] * bool(pictures),
            *messages[last + 1 :],
        ]
        options = {"caller": caller, "opening": await self._stored(Store(settings), before)}
        unnamed = self._custom_loop and not isinstance(self.model, str)
        model = "custom_loop" if unnamed else await name_of(self.model, settings)
        fields = {"directive": vision_items.text_of(messages[last]), "model": model}
        request = self.computer.request(self._fields | fields, self._options | options)
        return await asyncio.to_thread(self.computer.planned, request, settings, {}, run_id)

    async def _stored(self, store: Store, earlier: list[Any]) -> str | None:
        content = to_json(self._scrubber.value(earlier))
        if len(content) > _LONGEST_OPENING:
            raise DeskhandError(
                Code.INVALID_INPUT, "The messages are over 50 MiB. Leave out old screenshots."
            )
        if not earlier:
            return None
        await store.put(key := f"uploads/{hashlib.sha256(content).hexdigest()}", content)
        return key


async def _chunks(launch: Launch, outputs: OutputItems, *, stream: bool) -> AsyncGenerator[Chunk, None]:
    output: list[Item] = []
    usage, pending_calls = Usage(), 0
    async for note in launch.notes():
        if note.turn:
            output, usage = [*output, *note.turn.items], usage + note.turn.usage
            pending_calls = sum(item.get("type") in vision_items.CALLS for item in note.turn.items)
        elif note.told and note.call and note.call.item:
            output.append(await outputs.of(note.call.item, note.told))
            pending_calls -= 1
        elif note.told:
            await outputs.note_screenshot(note.told)
        if (output or usage.model_calls) and (stream or not pending_calls):
            yield {"output": output, "usage": usage_fields(usage)}
            output, usage = [], Usage()
    if output:
        yield {"output": output, "usage": usage_fields(usage)}


def _messages(given: str | Sequence[Item]) -> list[Item]:
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not (isinstance(messages, Sequence) and all(isinstance(each, dict) for each in messages)) or not any(
        each.get("role") == "user" for each in messages
    ):
        message = 'Give a prompt, or a list of messages with one such as {"role": "user", "content": "..."}.'
        raise DeskhandError(Code.INVALID_INPUT, message)
    return [dict(each) for each in messages]


def _budget(given: float | Mapping[str, Any]) -> BudgetManagerCallback:
    try:
        return BudgetManagerCallback(**given if isinstance(given, Mapping) else {"max_budget": given})
    except TypeError:
        message = 'max_trajectory_budget is a number, or like {"max_budget": 5, "raise_error": False}.'
        raise DeskhandError(Code.INVALID_INPUT, message) from None


def _level(verbosity: int | str) -> int:
    level = logging.getLevelNamesMapping().get(verbosity.upper()) if isinstance(verbosity, str) else verbosity
    if not isinstance(level, int):
        raise DeskhandError(Code.INVALID_INPUT, "verbosity is a level of logging, such as logging.INFO.")
    return level
