"""Detects a page that polls faster than the gate can record writes, so that duplicates can be dropped."""

import re
from collections.abc import Collection, Sequence

from deskhand.core.base_model import digest
from deskhand.guardrails.requests.bodies import is_timestamp
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.patterns import advice_to_list
from deskhand.guardrails.writes.types import Write

OVERRUN_SECONDS = 1.0
"""Identical requests that keep queueing behind each other for this long are a poll, not a burst."""
REST_SECONDS = 1.0
"""After one request of a poll has ended, its duplicates are dropped for this long."""
_FLOOD_WAIT_SECONDS, _FLOOD_RECENT_SECONDS, _FLOOD_RECENT_WRITES = 15, 5, 25
_TIME_NAME = re.compile(r"_|_?(t|ts|now|timestamp)", re.IGNORECASE)


def gist_of(request: BrowserRequest, now: float) -> str:
    """Returns a digest that is equal for two requests that differ only in their timestamps."""
    leaves = [
        (name, value)
        for name, value in request.leaves
        if not (is_timestamp(value, now) or (_TIME_NAME.fullmatch(name) and re.fullmatch(r"\d+\.\d+", value)))
    ]
    return digest(request.method, request.url.partition("?")[0], leaves)


class Polls:
    """Tracks which requests are polls. A duplicate of a poll carries nothing new, so it can be dropped."""

    def __init__(self) -> None:
        self._overrun_since: dict[str, float] = {}
        self._rests_until: dict[str, float] = {}

    def is_surplus(self, gist: str, now: float, *, behind_a_copy: bool) -> bool:
        """Whether to drop this request. `behind_a_copy` says that an identical one is still pending."""
        if gist in self._rests_until:
            return behind_a_copy or now < self._rests_until[gist]
        if not behind_a_copy:
            self._overrun_since.pop(gist, None)
        elif now - self._overrun_since.setdefault(gist, now) >= OVERRUN_SECONDS:
            self._rests_until[gist] = now
        return gist in self._rests_until

    def ended(self, gist: str, now: float) -> None:
        """Records that a request has ended. If it was a poll, this starts the poll's rest period."""
        if gist in self._rests_until:
            self._rests_until[gist] = now + REST_SECONDS


def flood_in(waiting: Sequence[Write], origins: Collection[str]) -> str | None:
    """Returns an error message if writes to one route keep arriving while the oldest has waited long.

    These writes differ from each other, so each may be intended and none can be dropped.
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
