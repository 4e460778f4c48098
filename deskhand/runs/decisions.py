"""What people are asked, what they reply, and whether a reply or a verdict fits what it was given for."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result, Waiting
from deskhand.guardrails.writes.rulings import HeldWrite
from deskhand.playbooks.params import canonical
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.site import RequestPattern

_STOPPED_BY = "stopped by "


class AllowedRead(Model):
    """A request that a person may let pass as a read, for one run."""

    pattern: RequestPattern
    line: str
    """The same, as an item of `requests.reads` in site.yaml."""


class Question(Model):
    """What a run waits for, with all that is needed to apply the reply."""

    waiting: Waiting
    memo: str = ""
    """The name under which the reply is kept, so that the same question is not asked again."""
    secret_name: str | None = None
    held: HeldWrite | None = None
    """The write that needs approval."""
    agent_goes_on: bool = False
    """An agent made that write, and will make it again by itself."""
    read: AllowedRead | None = None
    """What an approval allows as a read."""


def outlasts_its_page(waiting: Waiting) -> bool:
    """Whether the answer is still good on a page that is loaded anew. A one-time code may not be."""
    return waiting.kind == "answer" and not waiting.secret and not waiting.step.startswith("login.")


class Reply(Model):
    """A person's reply to a run that waits."""

    by: str
    approved: bool | None = None
    answer: str | None = None
    """Sealed, where the question asks for a secret."""
    takes_over: bool = False
    asked: datetime | None = None
    """The `expires_at` of the question that the person saw, so that a late reply fits no later question."""


def require_fit(reply: Reply, question: Question | None, now: datetime) -> None:
    if not question or reply.asked not in (None, question.waiting.expires_at):
        raise DeskhandError(Code.CONFLICT, "The run is not waiting for this any more.")
    waiting = question.waiting
    if now >= waiting.expires_at:
        raise DeskhandError(
            Code.CONFLICT, f"The wait for this {waiting.kind} expired at {waiting.expires_at}."
        )
    is_denial = reply.approved is False
    given = {"approval": reply.approved, "answer": reply.answer, "intervention": reply.takes_over or None}
    if not is_denial and given[waiting.kind] is None:
        raise DeskhandError(Code.CONFLICT, f"The run is waiting for an {waiting.kind}.")
    if waiting.by and reply.by.casefold() not in (name.casefold() for name in waiting.by):
        raise DeskhandError(Code.FORBIDDEN, f"Only {' or '.join(waiting.by)} may decide, not {reply.by}.")


def checked_answer(waiting: Waiting, answer: str) -> str:
    """The answer as the run is to get it. Raises if it does not fit, and never quotes a secret."""
    if not (waiting.pattern or waiting.choices):
        return answer
    with suppress(ValueError):
        if checked := canonical(
            Param(pattern=waiting.pattern, choices=waiting.choices), answer.strip(), None
        ):
            return str(checked)
    wanted = (
        f"be one of: {', '.join(waiting.choices)}"
        if waiting.choices
        else f"fit the pattern {waiting.pattern}"
    )
    raise DeskhandError(
        Code.INVALID_INPUT, f"The answer was not taken, and the run still waits. It must {wanted}."
    )


class Stop(Model):
    """A stop that no execution was there to take. The next one reads it from the store."""

    by: str | None
    at: datetime


def reason_for_stop(by: str | None) -> str:
    """The reason that a workflow's cancellation carries."""
    return f"{_STOPPED_BY}{by}" if by else ""


def stopped_by(reason: str | None) -> str | None:
    return reason.removeprefix(_STOPPED_BY) if reason and reason.startswith(_STOPPED_BY) else None


class Review(Model):
    """A person's verdicts on a run that ended in `needs_review`."""

    by: str
    number: int = 0
    """How many decisions the run had when the person looked, so that a late verdict fits no later doubt."""
    landed: bool | None = None
    """The verdict, where only one write is in doubt."""
    writes: dict[int, bool] = {}
    """Whether each write landed, by its place among the result's `writes`, from 1."""
    abandon: bool = False

    def verdicts(self, doubted: Collection[int]) -> dict[int, bool]:
        """Raises unless there is exactly one verdict for each write in doubt."""
        numbers = ", ".join(map(str, sorted(doubted)[:20])) + " and more" * (len(doubted) > 20)
        if self.landed is not None and len(doubted) == 1:
            return dict.fromkeys(doubted, self.landed)
        if self.landed is None and self.writes.keys() == set(doubted):
            return dict(sorted(self.writes.items()))
        raise DeskhandError(
            Code.INVALID_INPUT,
            f"Each write in doubt needs its own verdict, and no other write takes one. In doubt: {numbers}. "
            "Give --write N=landed or N=not-landed for each (by HTTP, `writes`), or abandon the run.",
        )


def review_for(result: Result, review: Review, *, seen: int | None) -> Review | None:
    """The review to send, or None where the same one has been given already.

    `seen` is how many decisions the person saw, if they said so.
    """
    if (review.landed is not None) + bool(review.writes) + review.abandon != 1:
        message = "Say one of: the write landed or did not; which of the writes landed; abandon the run."
        raise DeskhandError(Code.INVALID_INPUT, message)
    count = len(result.decisions)
    if result.status == "needs_review" and seen in (None, count):
        doubted = [n for n, write in enumerate(result.writes, 1) if write.state == "unknown"]
        if doubted and not review.abandon:  # Where none is listed, only the run's markers can say.
            review.verdicts(doubted)
        return review.model_copy(update={"number": count})
    given = _reviews_in(result)
    if not given and result.status != "needs_review":
        message = f'The run "{result.run_id}" needs no review. Its status is {result.status}.'
        raise DeskhandError(Code.CONFLICT, message)
    if seen is not None and seen not in given:
        message = f"The run has {count} decision(s), not {seen}, so this verdict is about another doubt."
        raise DeskhandError(Code.CONFLICT, f"{message} Look at the run again.")
    require_upheld(result, review.model_copy(update={"number": given[-1] if seen is None else seen}))
    return None


def _reviews_in(result: Result) -> list[int]:
    """The place of each review's first decision. The verdicts of one review share their time."""
    decisions = result.decisions
    return [
        place
        for place, each in enumerate(decisions)
        if each.ends_a_review
        and not (place and decisions[place - 1].ends_a_review and decisions[place - 1].at == each.at)
    ]


def require_upheld(result: Result, review: Review) -> None:
    """Raises where another's verdict came first, and differs."""
    taken = [each for each in result.decisions[review.number :] if each.ends_a_review]
    for first in (each for each in taken if each.at == taken[0].at):
        landed = review.writes.get(first.write or 0, review.landed)
        mine = "abandoned" if review.abandon else {True: "landed", False: "not_landed", None: None}[landed]
        if first.verdict != mine:
            message = f"{first.by} has resolved it as {first.verdict} already. The first verdict stands."
            raise DeskhandError(Code.CONFLICT, message)
