"""Which doubt a person's verdict is about, and whether it was the first."""

from deskhand.errors import Code, DeskhandError
from deskhand.jobs import Review
from deskhand.results import Result


def review_of(result: Result, *, landed: bool, by: str, number: int | None = None) -> Review | None:
    """None where the same verdict has been given already. `number` is how many decisions the person saw."""
    count = len(result.decisions)
    if result.status == "needs_review" and number in (None, count):
        return Review(landed=landed, by=by, number=count)
    given = [place for place, each in enumerate(result.decisions) if each.verdict.endswith("landed")]
    if not given and result.status != "needs_review":
        message = f'The run "{result.run_id}" needs no review. Its status is {result.status}.'
        raise DeskhandError(Code.CONFLICT, message)
    if number is not None and number not in given:
        message = f"The run has {count} decision(s), not {number}, so this verdict is about another doubt."
        raise DeskhandError(Code.CONFLICT, f"{message} Look at the run again.")
    require_upheld(result, Review(landed=landed, by=by, number=given[-1] if number is None else number))
    return None


def require_upheld(result: Result, review: Review) -> None:
    for first in result.decisions[review.number :][:1]:
        if first.verdict != ("landed" if review.landed else "not_landed"):
            message = f"{first.by} has resolved it as {first.verdict} already. The first verdict stands."
            raise DeskhandError(Code.CONFLICT, message)
