"""The limits that stop an agent: cost, tokens, URLs, repeated errors and repeated actions."""

from collections import deque
from dataclasses import dataclass, field

from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Usage

ERRORS_IN_A_ROW, CELL_ERRORS_IN_A_ROW = 5, 8
CELL_URLS = 1_000
"""The default limit on distinct URLs in `code` mode, where one loop may open a page for each row."""
INVALID_OUTPUTS = REFUSALS = 3
MOST_CELL_REQUESTS = 1_500
"""The limit on calls of `extract` and of the caller's functions.

Each is a Temporal Update, and a workflow may have only 2,000 of those.
"""
MOST_SIGNALS = 9_000
"""The limit on the agent's reports to Run. A workflow may receive only 10,000 signals."""
TOO_MUCH = "The agent has done as much as one workflow can hold. Split the job, or write a playbook."
# Temporal terminates a workflow at 51,200 events or 50 MiB, and the work so far would not be reported.
_MOST_EVENTS, _MOST_BYTES = 40_000, 40 * 2**20
_HINT_AT, _STOP_AT = 3, 5
_REMEMBERED = 20


def require_room(events: int, size: int) -> None:
    """Raises if the workflow's history is close to Temporal's limits."""
    if events > _MOST_EVENTS or size > _MOST_BYTES:
        raise DeskhandError(Code.LIMIT_EXCEEDED, TOO_MUCH)


def require_budget(spent: Usage, max_cost: float | None, max_tokens: int | None) -> None:
    """Raises if the run has reached its limit on cost or tokens."""
    if max_cost is not None and spent.cost >= max_cost:
        message = f"The models have cost ${spent.cost:.4f} of ${max_cost:g}. To allow more, raise --max-cost."
        raise DeskhandError(Code.MAX_COST, message)
    if max_tokens is not None and spent.total_tokens >= max_tokens:
        used = f"The models have used {spent.total_tokens:,} tokens of {max_tokens:,}."
        raise DeskhandError(Code.MAX_COST, f"{used} To allow more, raise --max-tokens.")


def require_metered(turn: Usage, max_cost: float | None, max_tokens: int | None) -> None:
    """Raises if the run has a budget and the provider did not report what a turn used."""
    if (max_cost and not turn.cost) or (max_tokens and not turn.total_tokens):
        message = "The provider did not say what a turn used, so the limit on cost cannot be kept."
        raise DeskhandError(Code.MAX_COST, message)


@dataclass
class AgentLimits:
    """Counts an agent's errors, URLs and repeated actions. Each method raises when its limit is reached."""

    most_errors: int = ERRORS_IN_A_ROW
    errors: int = 0
    invalid_outputs: int = 0
    refusals: int = 0
    recent: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    urls: set[str] = field(default_factory=set)
    """Short digests of the visited URLs. They are short because every cell's activity receives them all."""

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

    def output_invalid(self, faults: str, *, last_turn: bool) -> None:
        """Counts a `done` whose data does not match the output schema."""
        self.invalid_outputs += 1
        if self.invalid_outputs >= INVALID_OUTPUTS or last_turn:
            raise DeskhandError(Code.OUTPUT_INVALID, f"The agent's data does not fit the schema: {faults}.")

    def refused(self, why: str) -> None:
        """Counts a refusal by the validator.

        The count is never reset, or a model could keep asking until the validator makes a mistake.
        """
        self.refusals += 1
        if self.refusals >= REFUSALS:
            message = f"The validator refused the agent's actions {REFUSALS} times. The last: {why}"
            raise DeskhandError(Code.ACTION_REFUSED, message)

    def worked(self, action: str, state: str) -> bool:
        """Records a successful action.

        Returns True if the model needs a hint, because the same action has led to the same state several
        times.
        """
        self.errors = 0
        # A new pair is progress, so it resets the counts. A job may return to one list for each record.
        if (action, state) not in self.recent:
            self.recent = deque(dict.fromkeys(self.recent), maxlen=_REMEMBERED)
        self.recent.append((action, state))
        times = self.recent.count((action, state))
        if times >= _STOP_AT:
            message = f"The agent is stuck: it did the same {times} times with the same result ({action})."
            raise DeskhandError(Code.AGENT_STUCK, message)
        return times >= _HINT_AT
