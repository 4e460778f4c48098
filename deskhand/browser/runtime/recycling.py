"""When a browser has been up too long, or has grown too large, to be kept."""

import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from deskhand.browser.runtime.chromium import Chromium

WEIGH_SECONDS = 10


@dataclass(frozen=True)
class Lifespan:
    minutes: float = 60
    megabytes: int = 1024


class RecyclingPolicy:
    def __init__(self, chromium: Chromium, lifespan: Lifespan) -> None:
        self._chromium, self._lifespan = chromium, lifespan
        self._born = time.monotonic()
        self._next_weighing = 0.0

    async def why_worn(self) -> str | None:
        now = time.monotonic()
        if (minutes := (now - self._born) / 60) > self._lifespan.minutes:
            return f"it is {minutes:.0f} minutes old"
        if now < self._next_weighing:
            return None
        self._next_weighing = now + WEIGH_SECONDS
        megabytes = sum(map(own_bytes, await self._chromium.process_ids())) >> 20
        return f"it uses {megabytes} MB" if megabytes > self._lifespan.megabytes else None


def own_bytes(pid: int) -> int:
    """Without the program's own pages, which each of its processes would count again."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0
