"""Runs one Python cell of `code` mode in its own sandbox process, restoring and saving its variables."""

import asyncio
import atexit
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pydantic_monty import (
    AsyncMontySession,
    MontyComplete,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    MountDir,
    ResourceLimits,
)

from deskhand.agent.cells import folders, modules, program
from deskhand.agent.cells.adapting import adapted
from deskhand.agent.cells.host import EndCell, Function, Overrun, SandboxHost
from deskhand.agent.cells.limits import LACKS, LONGEST_SOURCE, MIB, MOST_PRINTED, CellLimits, shortened

__all__ = ["CellResult", "EndCell", "run_cell"]

_NONE: Mapping[str, Any] = MappingProxyType({})
_LIMITS = CellLimits()
_MOST_SYSTEM_CALLS = 1_000_000
_LONGEST_ERROR = 2_000
_FLOODED = f"MemoryError: The cell printed over {MOST_PRINTED / MIB:g} MiB, and was stopped."
_UNDONE = "The variables are as they were before this cell. What it did to pages and files stands."

# The process aborts if a Monty thread still wants the GIL when Python shuts down, so give it time to end.
atexit.register(time.sleep, 0.05)


@dataclass(frozen=True)
class CellResult:
    output: str = ""
    value: str | None = None
    """The `repr` of the cell's last expression, or the value itself if it is a string."""
    error: str | None = None
    state: bytes | None = None
    """The saved variables, for the next cell. Monty trusts them, so they must come from Deskhand's store."""
    written: tuple[str, ...] = ()
    """The files of the run's folder that the cell created or changed."""
    ended: bool = False
    """A host function raised EndCell."""


async def run_cell(
    source: str,
    *,
    folder: Path,
    state: bytes | None = None,
    functions: Mapping[str, Function] = _NONE,
    plain: Collection[str] = (),
    variables: Mapping[str, object] = _NONE,
    readable: Mapping[str, Path] = _NONE,
    limits: CellLimits = _LIMITS,
) -> CellResult:
    """Runs a cell. The cell's errors are returned in the result, not raised.

    `functions` run one at a time, in the order in which the cell calls them. Those named in `plain` return
    their value with or without `await`.
    """
    if len(source) > LONGEST_SOURCE:
        return CellResult(error=f"A cell may have at most {LONGEST_SOURCE:,} characters.", state=state)
    host = SandboxHost(functions, folders.GivenFiles(readable, limits), limits)
    cell = _Cell(
        source.encode(errors="replace").decode(),
        plain,
        host,
        limits,
        _OutputCollector(deadline := asyncio.timeout(limits.total_seconds)),
    )
    before = await asyncio.to_thread(folders.listing, folder)
    try:
        with folders.mounted(folder, before, limits) as mount:
            async with deadline:
                result = await cell.run(state, variables, mount)
    except (Overrun, MontyError, TimeoutError) as error:
        why = _FLOODED if cell.printed.room < 0 else _why_stopped(error, limits)
        result = CellResult(error=f"{why}\n{_UNDONE}", state=state)
    after = await asyncio.to_thread(folders.listing, folder)
    output = shortened("".join(cell.printed.parts), limits.output_chars)
    if (names := host.unawaited) and not (result.error or host.ended):
        output += f"\nNote: {', '.join(names)} ran, but gives its result only with `await`."
    written = tuple(sorted(name for name in after if after[name] != before.get(name)))
    return replace(result, output=output, written=written, ended=host.ended)


class _OutputCollector:
    """Collects a cell's output, and stops the cell at MOST_PRINTED. Monty's collector would not stop it."""

    def __init__(self, deadline: asyncio.Timeout) -> None:
        self.parts: list[str] = []
        self.room, self._deadline = MOST_PRINTED, deadline

    def __call__(self, _: str, text: str) -> None:
        if self.room >= 0:
            self.room -= len(text)
            self.parts.append(text[:MOST_PRINTED])
            if self.room < 0 and not self._deadline.expired():
                self._deadline.reschedule(0)


@dataclass
class _Cell:
    source: str
    plain: Collection[str]
    host: SandboxHost
    limits: CellLimits
    printed: _OutputCollector

    async def run(self, state: bytes | None, variables: Mapping[str, object], mount: MountDir) -> CellResult:
        bounds = ResourceLimits(
            max_feed_duration_secs=self.limits.seconds,
            max_memory=self.limits.memory_bytes,
            max_suspensions=_MOST_SYSTEM_CALLS,
        )
        async with (
            program.started() as pool,
            pool.checkout(
                limits=bounds, os_policy={"sleep": "call_host"}, external_modules=modules.modules()
            ) as session,
        ):
            if state is None:
                await session.feed_run(modules.source_of("prelude"), cwd=folders.HOME)
            elif not await _restored(session, state):
                return CellResult(
                    error="The saved variables could not be read, so the cell was not run. Make them again."
                )
            value, error = None, None
            try:
                value = await self._feed(session, variables, mount)
            except (MontyRuntimeError, MontySyntaxError) as failure:
                if _is_limit(failure):
                    raise Overrun(self._place(failure) + _why_stopped(failure, self.limits)) from None
                error = None if self.host.ended else self._place(failure) + _cause(failure)
            state = await session.dump()
        if len(state) > self.limits.state_bytes:
            most = self.limits.state_bytes / MIB
            raise Overrun(f"MemoryError: The variables are over {most:g} MiB. Keep large data in files.")
        return CellResult(value=value, error=error, state=state)

    async def _feed(
        self, session: AsyncMontySession, variables: Mapping[str, object], mount: MountDir
    ) -> str | None:
        snapshot = await session.feed_start(
            await asyncio.to_thread(adapted, self.source, self.plain),
            inputs=dict(variables),
            external_lookup=self.host.lookup,
            print_callback=self.printed,
            mount=mount,
            os=self.host.outside,
        )
        while not isinstance(snapshot, MontyComplete):
            snapshot = await self.host.answer(snapshot)
        try:
            return (
                None if snapshot.output is None else shortened(str(snapshot.output), self.limits.output_chars)
            )
        except (ValueError, RecursionError):
            return "A value too large to show."

    def _place(self, failure: MontyRuntimeError | MontySyntaxError) -> str:
        """Quotes the cell's lines that led to the error. The outermost frame is always the cell's."""
        frames, lines = failure.traceback(), re.split(r"\r\n?|\n", self.source)
        own = [frame.line for frame in frames if frame.filename == frames[0].filename]
        shown = [number for number in dict.fromkeys(own) if 0 < number <= len(lines)][-5:]
        return "".join(f"Line {number}: {lines[number - 1].strip()[:200]}\n" for number in shown)


async def _restored(session: AsyncMontySession, state: bytes) -> bool:
    """Loads the saved variables. Returns False if that fails, as when another Monty version saved them."""
    try:
        await session.load_session(state)
    except MontyRuntimeError:
        return False
    return True


def _is_limit(failure: MontyError) -> bool:
    """Whether the cell hit a limit of memory or time. After that, Monty's heap cannot be trusted."""
    cause = failure.exception()
    return isinstance(cause, MemoryError) or bool(re.search(r"(time|suspension) limit", str(cause)))


def _cause(failure: MontyRuntimeError | MontySyntaxError) -> str:
    lacking = isinstance(failure.exception(), ImportError | NotImplementedError)
    return shortened(failure.display("type-msg"), _LONGEST_ERROR) + f"\n{LACKS}" * lacking


def _why_stopped(error: Exception, limits: CellLimits) -> str:
    words = str(error)
    if isinstance(error, Overrun):
        return words
    if isinstance(error, TimeoutError):
        return f"TimeoutError: The cell took over {limits.total_seconds:g}s in all. Split the work."
    if "time limit" in words or (isinstance(error, MontyCrashedError) and error.timed_out):
        return f"TimeoutError: The cell computed for over {limits.seconds:g}s, and was stopped."
    if isinstance(error, MontyCrashedError):
        return "RuntimeError: The sandbox's process died."
    if words.startswith("MemoryError"):
        return f"MemoryError: The cell needed over {limits.memory_bytes / MIB:g} MiB, and was stopped."
    return shortened(words, _LONGEST_ERROR)
