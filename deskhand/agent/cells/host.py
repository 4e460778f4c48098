"""Answers what a running cell asks of the world outside its sandbox."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python
from pydantic_monty import (
    NOT_HANDLED,
    AsyncFunctionSnapshot,
    AsyncFutureSnapshot,
    AsyncNameLookupSnapshot,
    AsyncSnapshot,
    ExternalSettledResult,
)

from deskhand.agent.cells import modules
from deskhand.agent.cells.adapting import AT_ONCE
from deskhand.agent.cells.folders import HOME, GivenFiles, path_of
from deskhand.agent.cells.limits import MOST_FILES, CellLimits
from deskhand.core.errors import DeskhandError

Function = Callable[..., Awaitable[object]]
_LONGEST_SLEEP = 60


class EndCell(Exception):
    """A host function raises it to end its cell. No later one runs, and the variables are kept."""


class Overrun(Exception):
    """The cell went past a limit, and must be stopped where it cannot catch that."""


class SandboxHost:
    def __init__(self, functions: Mapping[str, Function], given: GivenFiles, limits: CellLimits) -> None:
        names = [*functions, *(AT_ONCE + name for name in functions)]
        self.lookup: dict[str, Any] = {name: _named(name) for name in names}
        self.lookup["_dh_decode"] = modules.decode
        self.ended = False
        self._functions, self._given, self._limits = functions, given, limits
        self._calls = 0
        self._made: set[str | None] = set()
        self._results: dict[int, tuple[str, object]] = {}
        """Those that the cell has not awaited yet, each with its function's name."""

    @property
    def unawaited(self) -> list[str]:
        return sorted({name for name, value in self._results.values() if value is not None})

    async def answer(
        self, asked: AsyncFunctionSnapshot | AsyncFutureSnapshot | AsyncNameLookupSnapshot
    ) -> AsyncSnapshot:
        if isinstance(asked, AsyncNameLookupSnapshot):
            return await asked.resume_auto()
        if isinstance(asked, AsyncFutureSnapshot):
            ready = [each for each in asked.pending_call_ids if each in self._results]
            if not ready:
                raise Overrun("RuntimeError: It awaits a call that an earlier cell made. Call it again.")
            return await asked.resume({each: {"return_value": self._results.pop(each)[1]} for each in ready})
        if asked.is_os_function:
            return await self._system_call(asked)
        if (name := asked.function_name.removeprefix(AT_ONCE)) in self._functions:
            result = await self._call(name, asked)
            return await (self._later(asked, result) if name == asked.function_name else asked.resume(result))
        return await asked.resume_auto()

    def outside(self, *, name: str, args: tuple[Any, ...], **_: object) -> object:
        """Monty's last resort: a system call that the run's folder does not cover."""
        path = path_of(args[0]) if args else None
        if name in ("os.getenv", "os.environ"):
            raise PermissionError("A cell cannot read the environment.")
        if name == "Path.read_text" and path == f"{HOME}/io.py":
            return modules.source_of("io")
        if name in ("Path.exists", "Path.is_file", "Path.is_dir", "Path.is_symlink"):
            return False
        if path and not path.startswith(f"{HOME}/"):
            raise PermissionError(f"{path} is out of reach. A cell has only its folder and the given files.")
        return NOT_HANDLED

    async def _later(self, asked: AsyncFunctionSnapshot, result: ExternalSettledResult) -> AsyncSnapshot:
        """A value waits for its `await`. A failure is raised at once, so a missing `await` cannot hide it."""
        if "return_value" not in result:
            return await asked.resume(result)
        self._results[asked.call_id] = asked.function_name, dict(result)["return_value"]
        return await asked.resume({"future": ...})

    async def _call(self, name: str, asked: AsyncFunctionSnapshot) -> ExternalSettledResult:
        limits = self._limits

        async def call() -> object:
            return _plain(await self._functions[name](*asked.args, **asked.kwargs))

        self._calls += 1
        if self._calls > limits.calls:
            raise Overrun(
                f"RuntimeError: A cell may call at most {limits.calls:,} functions. Split the work."
            )
        if not self.ended:
            try:
                async with asyncio.timeout(limits.call_seconds):
                    result = await _settled(call())
            except TimeoutError:
                message = f"{name}() did not return within {limits.call_seconds:g}s, and may have had effect."
                raise Overrun(f"TimeoutError: {message}") from None
            self.ended = isinstance(dict(result).get("exception"), EndCell)
        return {"exc_type": "SystemExit", "message": "The cell has ended."} if self.ended else result

    async def _system_call(self, asked: AsyncFunctionSnapshot) -> AsyncSnapshot:
        name, args = asked.function_name, asked.args
        if name in ("time.sleep", "asyncio.sleep"):
            if args[0] > _LONGEST_SLEEP:
                return await asked.resume({"exception": ValueError(f"Sleep {_LONGEST_SLEEP}s at most.")})
            await asyncio.sleep(args[0])
            rested: ExternalSettledResult = {"return_value": None}
            return await (asked.resume(rested) if name == "time.sleep" else self._later(asked, rested))
        path = path_of(args[0]) if args and name != "import" else None
        if path and path in self._given:
            return await asked.resume(await _settled(asyncio.to_thread(self._given.answer, name, path, args)))
        if name.startswith(("Path.write", "Path.append", "Path.create")) or (
            name == "open" and "r" not in args[1]
        ):
            self._made.add(path)
            if len(self._made) > MOST_FILES:
                raise Overrun(f"OSError: A cell may write at most {MOST_FILES:,} files.")
        return await asked.resume_auto()


def _named(name: str) -> Callable[[], None]:
    """Monty knows a host function by its `__name__`. `answer` makes the call, so this one never runs."""

    def function() -> None: ...

    function.__name__ = function.__qualname__ = name
    return function


async def _settled(work: Awaitable[object]) -> ExternalSettledResult:
    """A caller's function may raise anything, and that is the cell's to handle."""
    (result,) = await asyncio.gather(work, return_exceptions=True)
    if isinstance(result, DeskhandError):
        return {"exception": RuntimeError(str(result))}
    if isinstance(result, asyncio.CancelledError):
        raise result
    return {"exception": result} if isinstance(result, BaseException) else {"return_value": result}


def _plain(value: object) -> object:
    """Only data enters the sandbox, never an object with methods that run outside it."""
    return value if isinstance(value, bytes) else to_jsonable_python(value, fallback=str)
