"""Blocking twins of async methods. They run on a thread of their own, so they work inside a notebook too."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="deskhand-client", daemon=True).start()
    return loop


def _await(call: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(call, _loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


def blocking(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(method)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return _await(method(*args, **kwargs))

    return twin


def blocking_iterator(method: Callable[P, AsyncGenerator[T]]) -> Callable[P, Iterator[T]]:
    @wraps(method)
    def twin(*args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(*args, **kwargs)

        async def following() -> T | None:
            return await anext(items, None)

        # One that is left early is closed by its event loop.
        while (item := _await(following())) is not None:
            yield item

    return twin
