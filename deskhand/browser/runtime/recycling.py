"""Decides when to replace a browser because of its age or its memory use."""

import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from deskhand.browser.runtime.chromium import Chromium

MEASURE_SECONDS = 10
"""The shortest time between two measurements of a browser's memory."""


@dataclass(frozen=True)
class Lifespan:
    """The age and the memory use above which a browser is replaced."""

    minutes: float = 60
    megabytes: int = 1024


class RecyclingPolicy:
    def __init__(self, chromium: Chromium, lifespan: Lifespan) -> None:
        self._chromium, self._lifespan = chromium, lifespan
        self._started_at = time.monotonic()
        self._next_measurement = 0.0

    async def reason_to_recycle(self) -> str | None:
        """Why the browser should be replaced now, or None."""
        now = time.monotonic()
        if (minutes := (now - self._started_at) / 60) > self._lifespan.minutes:
            return f"it is {minutes:.0f} minutes old"
        if now < self._next_measurement:
            return None
        self._next_measurement = now + MEASURE_SECONDS
        megabytes = sum(map(own_bytes, await self._chromium.process_ids())) >> 20
        return f"it uses {megabytes} MB" if megabytes > self._lifespan.megabytes else None


def own_bytes(pid: int) -> int:
    """A process's resident memory without shared pages, which each of Chromium's processes would count."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0
