"""Finds and starts the `monty` executable, the sandboxed Python interpreter in which cells run."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

from pydantic_monty import AsyncMonty


class NoSandbox(Exception):
    """The sandbox could not be started, so no cell can run on this worker."""


@asynccontextmanager
async def started() -> AsyncIterator[AsyncMonty]:
    async with AsyncExitStack() as stack:
        try:
            path = os.environ.get("MONTY_BIN") or _installed()
            pool = await stack.enter_async_context(AsyncMonty(max_processes=1, binary_path=path))
        except (OSError, RuntimeError) as error:
            way_out = "Reinstall pydantic-monty where the worker runs, or set MONTY_BIN to its monty program."
            raise NoSandbox(f"The sandbox of code mode did not start: {error}. {way_out}") from None
        yield pool


@cache
def _installed() -> Path | None:
    """Finds the executable by its package's metadata.

    Monty itself looks only beside the interpreter, and so misses a package that is installed in another
    environment.
    """
    with suppress(PackageNotFoundError):
        for file in files("pydantic-monty-runtime") or ():
            if file.name == "monty" and (path := Path(str(file.locate()))).is_file():
                return path
    return None
