"""When an agent that is getting nowhere is stopped."""

from collections import deque
from dataclasses import dataclass, field

from deskhand.errors import Code, DeskhandError

ERRORS_IN_A_ROW = 5
# Temporal ends a workflow at 51,200 events or 50 MiB, and then the work so far would go untold.
_MOST_EVENTS, _MOST_BYTES = 40_000, 40 * 2**20
_HINT_AT, _STOP_AT = 3, 5
_REMEMBERED = 20


def require_room(events: int, size: int) -> None:
    if events > _MOST_EVENTS or size > _MOST_BYTES:
        message = "The agent has done as much as one workflow can hold. Split the job, or write a playbook."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message)


@dataclass
class Limits:
    errors: int = 0
    recent: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))

    def failed(self, why: str) -> None:
        self.errors += 1
        if self.errors >= ERRORS_IN_A_ROW:
            message = f"The agent made {ERRORS_IN_A_ROW} errors in a row. The last: {why}"
            raise DeskhandError(Code.TOO_MANY_ERRORS, message)

    def worked(self, action: str, state: str) -> bool:
        """Whether the model needs a hint: this action has led to this state again and again."""
        self.errors = 0
        # Something new is progress, such as the next record of a list that is returned to each time.
        if (action, state) not in self.recent:
            self.recent = deque(dict.fromkeys(self.recent), maxlen=_REMEMBERED)
        self.recent.append((action, state))
        times = self.recent.count((action, state))
        if times >= _STOP_AT:
            message = f"The agent is stuck: it did the same {times} times with the same result ({action})."
            raise DeskhandError(Code.AGENT_STUCK, message)
        return times >= _HINT_AT
