"""Polls that come faster than the gate can take them, from a source that the page's script cannot slow."""

import re
from collections.abc import Collection, Sequence

from deskhand.core.base_model import digest
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.patterns import advice_to_list
from deskhand.guardrails.writes.timestamps import is_clock
from deskhand.guardrails.writes.types import Write

OVERRUN_SECONDS = 1.0
"""Copies that keep overtaking each other for this long are a poll, and no burst."""
REST_SECONDS = 1.0
_FLOOD_WAIT_SECONDS, _FLOOD_RECENT_SECONDS, _FLOOD_RECENT_WRITES = 15, 5, 25
_TIME_NAME = re.compile(r"_|_?(t|ts|now|timestamp)", re.IGNORECASE)


def gist_of(request: BrowserRequest, now: float) -> str:
    """Equal for two requests that differ only in the time."""
    leaves = [
        (name, value)
        for name, value in request.leaves
        if not (is_clock(value, now) or (_TIME_NAME.fullmatch(name) and re.fullmatch(r"\d+\.\d+", value)))
    ]
    return digest(request.method, request.url.partition("?")[0], leaves)


class Polls:
    """A copy says nothing that the last one did not, so leaving it out loses no work."""

    def __init__(self) -> None:
        self._overrun_since: dict[str, float] = {}
        self._rests_until: dict[str, float] = {}

    def is_surplus(self, gist: str, now: float, *, behind_a_copy: bool) -> bool:
        if gist in self._rests_until:
            return behind_a_copy or now < self._rests_until[gist]
        if not behind_a_copy:
            self._overrun_since.pop(gist, None)
        elif now - self._overrun_since.setdefault(gist, now) >= OVERRUN_SECONDS:
            self._rests_until[gist] = now
        return gist in self._rests_until

    def ended(self, gist: str, now: float) -> None:
        if gist in self._rests_until:
            self._rests_until[gist] = now + REST_SECONDS


def flood_in(waiting: Sequence[Write], origins: Collection[str]) -> str | None:
    """What to tell the user, where writes like the last still pour in although the oldest has waited long.

    They differ, so each may be meant, and none can be left out.
    """
    last = waiting[-1]
    now = last.at or 0
    if now - (waiting[0].at or now) < _FLOOD_WAIT_SECONDS:
        return None
    recent = [each for each in waiting if now - (each.at or 0) <= _FLOOD_RECENT_SECONDS]
    if sum(each.route == last.route for each in recent) < _FLOOD_RECENT_WRITES:
        return None
    return (
        f"The page sends {last.method} {last.route[1]} faster than writes can be recorded.\n"
        f"{advice_to_list(last, origins)}"
    )
