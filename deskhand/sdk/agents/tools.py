"""Describes the caller's own Python functions to the model, and calls them."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, cast

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError, validate_call

from deskhand.activities.agent.messages import CallResult
from deskhand.agent.calls import CallFunction
from deskhand.agent.code_functions import plain
from deskhand.agent.dom_tools import faults_of
from deskhand.core.agent_modes import Function
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.scrubber import Scrubber

Tool = Callable[..., Any]
_LONGEST_TEXT = 1_000


class Tools:
    """The caller's functions, by name."""

    def __init__(self, given: Iterable[Tool] | Mapping[str, Tool], reserved: Collection[str]) -> None:
        if not isinstance(given, Iterable):
            raise _bad("give a list of functions.")
        named = (
            given.items() if isinstance(given, Mapping) else [(getattr(f, "__name__", ""), f) for f in given]
        )
        self._functions: dict[str, Tool] = {}
        for name, function in named:
            if not callable(function) or not (name.isidentifier() and name.isascii()):
                raise _bad(f"{function!r} is not a function with a name. Write it with def.")
            if name in reserved or name in self._functions:
                raise _bad(f'There is a function named "{name}" already. Give yours another name.')
            self._functions[name] = function

    def described(self, *, schemas: bool) -> list[Function]:
        return [
            Function(
                name=name,
                signature=str(inspect.signature(function))[:_LONGEST_TEXT],
                about=(inspect.getdoc(function) or "")[:_LONGEST_TEXT],
                parameters=_schema(name, function) if schemas else {},
                plain=not inspect.iscoroutinefunction(function),
            )
            for name, function in self._functions.items()
        ]

    async def call(self, wanted: CallFunction, scrubber: Scrubber) -> CallResult:
        """Calls a function. An exception becomes the result's `error`, for the model to handle."""
        (result,) = await asyncio.gather(self._call(wanted), return_exceptions=True)
        if not isinstance(result, BaseException):
            return CallResult(value=scrubber.value(result))
        why = faults_of(result) if isinstance(result, ValidationError) else str(result)
        return CallResult(
            error=scrubber.text(f"{wanted.name} raised {type(result).__name__}: {why}")[:_LONGEST_TEXT]
        )

    async def _call(self, wanted: CallFunction) -> Any:
        function = self._functions[wanted.name]
        if inspect.isfunction(function) or inspect.ismethod(function):
            function = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
        # A plain function may block, so it runs in a thread. An async one only returns its coroutine there.
        result = await asyncio.to_thread(function, *wanted.args, **wanted.named)
        return plain(await result if inspect.isawaitable(result) else result)


def _schema(name: str, function: Tool) -> dict[str, Any]:
    try:
        schema = TypeAdapter[Any](cast(Any, function)).json_schema()
    except (PydanticUserError, NameError):
        schema = {}
    if schema.get("type") != "object":
        raise _bad(f"A model must be able to give each argument of {name} by name, as JSON. Fix its types.")
    return schema


def _bad(why: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, f"tools: {why}")
