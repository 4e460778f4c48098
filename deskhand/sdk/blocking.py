"""Makes the blocking `_sync` versions of the client's async methods.

They use an event loop in another thread, so they also work inside a notebook.
"""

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
    """Returns this process's background event loop. A thread does not survive a fork, hence `pid`."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="deskhand-client", daemon=True).start()
    return loop


def _await(call: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(call, _loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()  # This stops the call if Ctrl-C ended the wait.


def blocking(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(method)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return _await(method(*args, **kwargs))

    return wrapper


def blocking_iterator(method: Callable[P, AsyncGenerator[T]]) -> Callable[P, Iterator[T]]:
    @wraps(method)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(*args, **kwargs)

        async def next_item() -> T | None:
            return await anext(items, None)

        # A generator that is abandoned early is closed by its event loop.
        while (item := _await(next_item())) is not None:
            yield item

    return wrapper
