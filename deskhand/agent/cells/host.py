"""Handles the function calls and system calls that a running cell makes out of its sandbox."""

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
    """Raised by a host function to end its cell. No later host function runs, and variables are kept."""


class Overrun(Exception):
    """The cell exceeded a limit. This is raised outside the sandbox, so the cell cannot catch it."""


class SandboxHost:
    """Serves the calls of one cell: host functions, sleeps and file access."""

    def __init__(self, functions: Mapping[str, Function], given: GivenFiles, limits: CellLimits) -> None:
        names = [*functions, *(AT_ONCE + name for name in functions)]
        self.lookup: dict[str, Any] = {name: _named(name) for name in names}
        self.lookup["_dh_decode"] = modules.decode
        self.ended = False
        self._functions, self._given, self._limits = functions, given, limits
        self._calls = 0
        self._made: set[str | None] = set()
        self._results: dict[int, tuple[str, object]] = {}
        """The results that the cell has not awaited yet, by call id, each with its function's name."""

    @property
    def unawaited(self) -> list[str]:
        """The names of the functions whose results the cell never awaited."""
        return sorted({name for name, value in self._results.values() if value is not None})

    async def answer(
        self, snapshot: AsyncFunctionSnapshot | AsyncFutureSnapshot | AsyncNameLookupSnapshot
    ) -> AsyncSnapshot:
        """Serves the call at which the cell has paused, and resumes the cell until its next pause."""
        if isinstance(snapshot, AsyncNameLookupSnapshot):
            return await snapshot.resume_auto()
        if isinstance(snapshot, AsyncFutureSnapshot):
            ready = [each for each in snapshot.pending_call_ids if each in self._results]
            if not ready:
                raise Overrun("RuntimeError: It awaits a call that an earlier cell made. Call it again.")
            return await snapshot.resume(
                {each: {"return_value": self._results.pop(each)[1]} for each in ready}
            )
        if snapshot.is_os_function:
            return await self._system_call(snapshot)
        if (name := snapshot.function_name.removeprefix(AT_ONCE)) in self._functions:
            result = await self._call(name, snapshot)
            return await (
                self._defer(snapshot, result) if name == snapshot.function_name else snapshot.resume(result)
            )
        return await snapshot.resume_auto()

    def outside(self, *, name: str, args: tuple[Any, ...], **_: object) -> object:
        """Handles a system call that the run's mounted folder does not cover."""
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

    async def _defer(self, snapshot: AsyncFunctionSnapshot, result: ExternalSettledResult) -> AsyncSnapshot:
        """Keeps a value until the cell awaits it. An error is raised at once, even with no `await`."""
        if "return_value" not in result:
            return await snapshot.resume(result)
        self._results[snapshot.call_id] = snapshot.function_name, dict(result)["return_value"]
        return await snapshot.resume({"future": ...})

    async def _call(self, name: str, snapshot: AsyncFunctionSnapshot) -> ExternalSettledResult:
        limits = self._limits

        async def call() -> object:
            return _plain(await self._functions[name](*snapshot.args, **snapshot.kwargs))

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

    async def _system_call(self, snapshot: AsyncFunctionSnapshot) -> AsyncSnapshot:
        name, args = snapshot.function_name, snapshot.args
        if name in ("time.sleep", "asyncio.sleep"):
            if args[0] > _LONGEST_SLEEP:
                return await snapshot.resume({"exception": ValueError(f"Sleep {_LONGEST_SLEEP}s at most.")})
            await asyncio.sleep(args[0])
            slept: ExternalSettledResult = {"return_value": None}
            return await (snapshot.resume(slept) if name == "time.sleep" else self._defer(snapshot, slept))
        path = path_of(args[0]) if args and name != "import" else None
        if path and path in self._given:
            return await snapshot.resume(
                await _settled(asyncio.to_thread(self._given.answer, name, path, args))
            )
        if name.startswith(("Path.write", "Path.append", "Path.create")) or (
            name == "open" and "r" not in args[1]
        ):
            self._made.add(path)
            if len(self._made) > MOST_FILES:
                raise Overrun(f"OSError: A cell may write at most {MOST_FILES:,} files.")
        return await snapshot.resume_auto()


def _named(name: str) -> Callable[[], None]:
    """Returns a placeholder, which Monty identifies by `__name__`. `answer` makes the real call."""

    def function() -> None: ...

    function.__name__ = function.__qualname__ = name
    return function


async def _settled(work: Awaitable[object]) -> ExternalSettledResult:
    """Awaits a call and returns its value or exception in Monty's form, for the cell to handle."""
    (result,) = await asyncio.gather(work, return_exceptions=True)
    if isinstance(result, DeskhandError):
        return {"exception": RuntimeError(str(result))}
    if isinstance(result, asyncio.CancelledError):
        raise result
    return {"exception": result} if isinstance(result, BaseException) else {"return_value": result}


def _plain(value: object) -> object:
    """Converts a value to plain data, so that no object with methods of the host enters the sandbox."""
    return value if isinstance(value, bytes) else to_jsonable_python(value, fallback=str)
