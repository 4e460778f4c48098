"""When an agent that is getting nowhere is stopped."""

from collections import deque
from dataclasses import dataclass, field

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Usage

ERRORS_IN_A_ROW, CELL_ERRORS_IN_A_ROW = 5, 8
CELL_URLS = 1_000
"""In `code` mode, where one loop opens a page for each row."""
MISFITS = REFUSALS = 3
MOST_ERRANDS = 1_500
"""Each is an Update, and Temporal allows a workflow 2,000."""
# Temporal ends a workflow at 51,200 events or 50 MiB, and then the work so far would go untold.
_MOST_EVENTS, _MOST_BYTES = 40_000, 40 * 2**20
_HINT_AT, _STOP_AT = 3, 5
_REMEMBERED = 20


def require_room(events: int, size: int) -> None:
    if events > _MOST_EVENTS or size > _MOST_BYTES:
        message = "The agent has done as much as one workflow can hold. Split the job, or write a playbook."
        raise DeskhandError(Code.LIMIT_EXCEEDED, message)


def require_budget(spent: Usage, max_cost: float | None, max_tokens: int | None) -> None:
    if max_cost is not None and spent.cost >= max_cost:
        message = f"The models have cost ${spent.cost:.4f} of ${max_cost:g}. To allow more, raise --max-cost."
        raise DeskhandError(Code.MAX_COST, message)
    if max_tokens is not None and spent.total_tokens >= max_tokens:
        used = f"The models have used {spent.total_tokens:,} tokens of {max_tokens:,}."
        raise DeskhandError(Code.MAX_COST, f"{used} To allow more, raise --max-tokens.")


def require_metered(turn: Usage, max_cost: float | None, max_tokens: int | None) -> None:
    if (max_cost and not turn.cost) or (max_tokens and not turn.total_tokens):
        message = "The provider did not say what a turn used, so the limit on cost cannot be kept."
        raise DeskhandError(Code.MAX_COST, message)


@dataclass
class AgentLimits:
    most_errors: int = ERRORS_IN_A_ROW
    errors: int = 0
    misfits: int = 0
    refusals: int = 0
    recent: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    urls: set[str] = field(default_factory=set)
    """Digests, as each cell is given them all."""

    def visited(self, url: str, most: int) -> None:
        self.urls.update([digest(url)[:10]] if url.startswith("http") else [])
        if len(self.urls) > most:
            message = f"The agent went past {most} distinct URLs. To allow more, raise guardrails.max_urls."
            raise DeskhandError(Code.TOO_MANY_URLS, message)

    def failed(self, why: str) -> None:
        self.errors += 1
        if self.errors >= self.most_errors:
            message = f"The agent made {self.most_errors} errors in a row. The last: {why}"
            raise DeskhandError(Code.TOO_MANY_ERRORS, message)

    def misfitted(self, faults: str, *, last_turn: bool) -> None:
        self.misfits += 1
        if self.misfits >= MISFITS or last_turn:
            raise DeskhandError(Code.OUTPUT_INVALID, f"The agent's data does not fit the schema: {faults}.")

    def refused(self, why: str) -> None:
        """They are counted over the whole job, or a model could ask until the validator slips."""
        self.refusals += 1
        if self.refusals >= REFUSALS:
            message = f"The validator refused the agent's actions {REFUSALS} times. The last: {why}"
            raise DeskhandError(Code.ACTION_REFUSED, message)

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
