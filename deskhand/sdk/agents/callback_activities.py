"""The Temporal activities that run a ComputerAgent's callbacks and custom loop in the caller's process."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from temporalio import activity

from deskhand.activities.agent.messages import HookCall, TurnCall
from deskhand.activities.failures import failure, heartbeating
from deskhand.agent import planning, vision_items, vision_tools
from deskhand.agent.calls import Call, Item, Mistake, ToolResult
from deskhand.agent.code_functions import plain
from deskhand.core.agent_modes import ModeOptions
from deskhand.core.errors import Code, Error
from deskhand.core.results import Usage
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.sdk.agents.caller_activities import CallerActivities
from deskhand.sdk.agents.tools import Tools
from deskhand.storage.store import Store

if TYPE_CHECKING:
    from deskhand.agent.provider import Model, ModelSettings
    from deskhand.agent.vision_provider import VisionRequest, VisionResponse


def usage_fields(usage: Usage) -> dict[str, float]:
    """Returns the usage as the dict that callbacks receive."""
    tokens = usage.model_dump(include={"prompt_tokens", "completion_tokens", "total_tokens"})
    return tokens | {"response_cost": usage.cost}


@dataclass
class OutputItems:
    """Builds the output item of each call. A call with no screenshot of its own gets the latest one."""

    store: Store
    run_id: str
    png: bytes | None = None

    async def note_screenshot(self, result: ToolResult) -> None:
        self.png = (result.image and await self.store.file(self.run_id, result.image)) or self.png

    async def of(self, call: Item, result: ToolResult) -> Item:
        await self.note_screenshot(result)
        return vision_items.output_for(call, [result], self.png)


@dataclass
class Hooks:
    """Calls the caller's callbacks. `old` are the items given to `run`, and `new` those of this run."""

    callbacks: Sequence[object]
    run_info: dict[str, Any]
    """The `kwargs` that the callbacks receive: `run_id`, `model` and `stream`."""
    old: list[Item]
    new: list[Item] = field(default_factory=list)

    async def fire(self, name: str, *args: object) -> list[Any]:
        """Calls the method with this name on each callback that has it, and returns their results."""
        return [await _resolved(hook(*args)) for hook in self._named(name)]

    async def change(self, name: str, value: Any) -> Any:
        """Passes a value through the callbacks in order. None keeps the value, and False ends the chain."""
        value = deepcopy(value)
        for hook in self._named(name):
            if (changed := await _resolved(hook(value))) is False:
                return False
            value = value if changed is None or changed is True else changed
        return value

    def _named(self, name: str) -> list[Callable[..., Any]]:
        return [hook for each in self.callbacks if (hook := getattr(each, name, None))]


@dataclass(frozen=True)
class CallerCode:
    """The callbacks, custom loop and model settings that the caller gave for one run."""

    hooks: Hooks
    options: ModeOptions
    outputs: OutputItems
    custom_loop: Callable[..., Any] | None
    model_settings: Mapping[str, Any]
    priced: bool
    """A budget is set, so a model with an unknown cost must be refused."""


class CallbackActivities(CallerActivities):
    """Adds the callbacks around each model call and each tool call."""

    def __init__(
        self, settings: Settings, tools: Tools, scrubber: Scrubber, model: object, caller: CallerCode
    ) -> None:
        super().__init__(settings, tools, scrubber, model)
        self._caller, self._plans_usage = caller, Usage()

    def activities(self) -> list[Callable[..., Any]]:
        return [*super().activities(), self.before_call, self.after_call]

    @activity.defn
    async def before_call(self, hook: HookCall) -> Call:
        async with heartbeating():
            return await self.on_caller_loop(self._before(hook))

    @activity.defn
    async def after_call(self, hook: HookCall) -> None:
        async with heartbeating():
            await self.on_caller_loop(self._after(hook))

    async def _before(self, hook: HookCall) -> Call:
        item = hook.call.item
        assert item
        changed = await self._caller.hooks.change(f"on_{item['type']}_start", item)
        if changed is False:
            return hook.call.model_copy(
                update={"wish": Mistake(why="Not done: the user's program refused it.")}
            )
        (changed,) = _checked([changed], "a callback")
        return vision_tools.call_of(changed | {"call_id": item["call_id"]}, hook.may, self._caller.options)

    async def _after(self, hook: HookCall) -> None:
        item, result = hook.call.item, hook.result
        assert item and result
        self._caller.hooks.new.append(output := await self._caller.outputs.of(item, result))
        if result.image:
            await self._caller.hooks.fire("on_screenshot", self._caller.outputs.png, result.image)
        await self._caller.hooks.fire(f"on_{item['type']}_end", item, [output])

    async def load(self, call: TurnCall) -> "Model":
        from deskhand.agent import provider

        model = self._model or call.model
        return await asyncio.to_thread(provider.load, model, given=self._caller.model_settings)

    async def turn_taker(self, call: TurnCall) -> "Model | None":
        return None if self._caller.custom_loop else await self.load(call)

    def settings(self, call: TurnCall) -> "ModelSettings":
        from deskhand.agent import provider

        return provider.with_given(super().settings(call), self._caller.model_settings)

    async def plan(self, call: TurnCall) -> tuple[str, Usage]:
        """A custom loop is asked with `plan` as its only tool.

        The call is no turn, so callbacks get its usage with the first turn's. But `on_llm_start` gets the
        job, since it may be there to keep something from the provider.
        """
        from deskhand.agent.vision_provider import VisionRequest

        asked: list[Item] = [{"role": "user", "content": call.job}]
        sent = _checked(await self._caller.hooks.change("on_llm_start", asked), "on_llm_start")
        if self._caller.custom_loop:
            view = VisionRequest(planning.SYSTEM, (0, 0), [(planning.TOOL, "", planning.SCHEMA)], {})
            answer = await self._loop_step(call, view, sent)
            calls = (each for each in answer.items if each.get("name") == planning.TOOL)
            arguments = next(
                (vision_tools.as_json(each.get("arguments")) for each in calls),
                vision_items.said_in(answer.items),
            )
            usage = answer.usage
        else:
            arguments, usage = await super().plan(
                call.model_copy(update={"job": vision_items.text_of(*sent)})
            )
        self._plans_usage += usage
        return arguments, usage

    async def see(self, call: TurnCall, view: "VisionRequest", conversation: list[Item]) -> "VisionResponse":
        hooks = self._caller.hooks
        if False in await hooks.fire("on_run_continue", hooks.run_info, hooks.old, hooks.new):
            raise failure(Error(code=Code.STOPPED, message="A callback stopped the run."))
        sent = _checked(await hooks.change("on_llm_start", conversation), "on_llm_start")
        asked = {"model": call.model, "messages": sent}
        await hooks.fire("on_api_start", asked)
        answer = await (
            self._loop_step(call, view, sent) if self._caller.custom_loop else super().see(call, view, sent)
        )
        usage = usage_fields(answer.usage)
        await hooks.fire("on_api_end", asked, {"output": deepcopy(list(answer.items)), "usage": usage})
        if self._caller.priced and not (answer.usage.cost or self._caller.custom_loop):
            why = f"The cost of {call.model} is not known, so a budget cannot be kept. Use max_steps instead."
            raise failure(Error(code=Code.MAX_COST, message=why))
        await hooks.fire("on_usage", usage_fields(self._plans_usage + answer.usage))
        self._plans_usage = Usage()
        output = tuple(_checked(await hooks.change("on_llm_end", list(answer.items)), "on_llm_end"))
        hooks.new += output
        await hooks.fire("on_responses", hooks.run_info, {"output": list(output), "usage": usage})
        for item in output:
            if item.get("type") == "message":
                await hooks.fire("on_text", item)
        return answer if output == answer.items else replace(answer, items=output, response=None)

    async def _loop_step(self, call: TurnCall, view: "VisionRequest", sent: list[Item]) -> "VisionResponse":
        from deskhand.agent.vision_provider import VisionResponse

        assert self._caller.custom_loop
        tools = [{"type": "function", "name": n, "description": d, "parameters": p} for n, d, p in view.tools]
        offered = {
            "model": self._model or call.model,
            "tools": tools,
            "instructions": view.instructions,
            "max_retries": call.options.max_retries,
            "use_prompt_caching": call.options.prompt_caching,
            "stream": self._caller.hooks.run_info["stream"],
        }
        takes = inspect.signature(self._caller.custom_loop).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in takes.values())
        given = {
            k: v for k, v in {**offered, **self._caller.model_settings}.items() if takes_all or k in takes
        }
        # A loop that takes only keywords gets the messages as one too.
        by_name = "messages" in takes or all(each.kind == each.VAR_KEYWORD for each in takes.values())
        step = (
            self._caller.custom_loop(messages=sent, **given)
            if by_name
            else self._caller.custom_loop(sent, **given)
        )
        answer = await _resolved(step)
        if isinstance(answer, str):
            answer = [vision_items.message(answer)]
        output, used = (
            (answer.get("output"), answer.get("usage")) if isinstance(answer, Mapping) else (answer, None)
        )
        return VisionResponse(tuple(_checked(output, "custom_loop")), _usage(used or {}))


def _usage(used: Mapping[str, Any]) -> Usage:
    prompt, completion = used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0
    return Usage(
        model_calls=1,
        prompt_tokens=prompt,
        completion_tokens=completion,
        total_tokens=used.get("total_tokens") or prompt + completion,
        cost=used.get("response_cost") or 0,
    )


def _checked(given: object, source: str) -> list[Item]:
    if not isinstance(given, list | tuple) or not all(isinstance(item, dict) for item in given):
        raise TypeError(f"{source} must give items as dicts, and gave {repr(given)[:100]}")
    # The items of `on_llm_start` hold large screenshots but never leave this process, so their size is not
    # limited.
    checked: list[Item] = list(given) if source == "on_llm_start" else plain(given)
    for number, item in enumerate(checked):
        if item.get("type") in vision_items.CALLS:
            item["call_id"] = str(item.get("call_id") or f"call_{number}")
    return checked


async def _resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
