"""`RequestBook`: the gate's authorizer in a workbench session. Nothing is sent without the author's word."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from deskhand.authoring.workbench.replies import RequestReport, RequestState
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.writes.listing import narrowest_rule, seen_request
from deskhand.guardrails.writes.types import Answer, Write

_MOST_BLOCKED = 200


@dataclass(eq=False)
class Request:
    """One write, or all the blocked requests of one kind."""

    number: int
    write: Write
    step: str
    by_action: bool
    state: RequestState
    times: int = 1
    answer: Answer | None = None
    note: str | None = None
    decided_at: float = 0
    wanted: bool = False
    """The author has asked for requests of this kind to be held."""

    @property
    def is_the_jobs(self) -> bool:
        return self.state in ("sent", "kept")

    @property
    def may_have_landed(self) -> bool:
        return self.state == "sent" and not (self.answer and self.answer.state in ("blocked", "rejected"))


class RequestBook:
    """Holds each write that a step sets off until `decide` is called, and blocks the page's own at once.

    Which of the two a request is, is a guess. It decides only whether the author is asked now.
    """

    def __init__(self, origins: Iterable[str]) -> None:
        self.origins = set(origins)
        self.all: list[Request] = []
        self.held: Request | None = None
        self.holding = asyncio.Event()
        self.decisions = 0
        self.step = ""
        """The id of the step that is being done, or was done last."""
        self.numbers: list[int] = []
        """Collects the numbers of the requests that come during that step."""
        self.may_hold = True
        self.follows_input: Callable[[], bool] = bool
        self.is_listed: Callable[[Write], bool] = lambda write: False
        """Whether the playbook's `may_write` has the request."""
        self._verdict: asyncio.Future[bool] | None = None
        self._changed: dict[Request, None] = {}

    async def authorize(self, write: Write) -> bool:
        if retried := self._retried(write):
            retried.times += 1
            return False
        like = self._like(write)
        # A request that was in the gate's queue before its kind got a rule follows that rule too.
        if like and like.state in ("reads", "noise") and write.at and write.at < like.decided_at:
            return like.state == "reads"
        is_routine = bool(like and not like.by_action) or write.kind == "beacon"
        by_action = write.kind == "page" or write.carries_input or (self.follows_input() and not is_routine)
        if not (self.may_hold and (by_action or (like and like.wanted) or self.is_listed(write))):
            self.block(write, by_action=by_action)
            return False
        self.held, self._verdict = self._add(write, "held", by_action=by_action), asyncio.Future()
        self.holding.set()
        return await self._verdict

    def decide(self, state: RequestState) -> Request:
        """Ends the hold. The request goes out only as `sent` or `reads`."""
        request, verdict = self.require_held(), self._verdict
        self.held = self._verdict = None
        self.holding.clear()
        self.decisions += 1
        self.mark(request, state)
        request.note = "dropped" if state == "blocked" else None
        assert verdict
        if not verdict.done():
            verdict.set_result(state in ("sent", "reads"))
        return request

    def mark(self, request: Request, state: RequestState) -> None:
        request.state, request.note, request.decided_at = state, None, time.time()
        self._changed[request] = None

    def block(self, write: Write, *, by_action: bool = False) -> None:
        if (like := self._like(write)) and like.state == "blocked":
            like.times += 1
            if like.number not in self.numbers:
                self.numbers.append(like.number)
                self._changed[like] = None
        elif len(self.all) < _MOST_BLOCKED:
            request = self._add(write, "blocked", by_action=by_action)
            if origin_of(write.url) not in self.origins:
                request.note = "outside the site, so a run drops it too"
            elif write.kind == "beacon":
                request.note = "a beacon, which needs no rule"

    def record_answers(self, answers: Iterable[Answer]) -> None:
        by_id = {request.write.id: request for request in self.all}
        for answer in answers:
            if (request := by_id.get(answer.write_id)) and request.answer != answer:
                request.answer = answer
                self._changed[request] = None

    def require_held(self) -> Request:
        if not self.held:
            raise DeskhandError(Code.INVALID_INPUT, "No write is held.")
        return self.held

    def numbered(self, numbers: Iterable[int]) -> list[Request]:
        if unknown := [number for number in numbers if not 0 < number <= len(self.all)]:
            raise DeskhandError(Code.INVALID_INPUT, f"There is no request {unknown[0]}. See: requests")
        return [self.all[number - 1] for number in numbers]

    def rule_for(self, write: Write, *others: Write) -> str:
        return narrowest_rule(write, self.origins, [*(each.write for each in self.all), *others])

    def is_unsorted(self, request: Request) -> bool:
        """Whether a run would fail at this request, because no rule says what it is."""
        on_site = origin_of(request.write.url) in self.origins
        if request.state != "blocked" or request.write.kind == "beacon" or not on_site:
            return False
        return all(each.state == "blocked" for each in self._alike(request.write))

    def report(self, request: Request) -> RequestReport:
        write, answer = request.write, request.answer
        seen = seen_request(
            write, request.number, request.step, self.rule_for(write), by_action=request.by_action
        )
        trouble = answer and answer.state != "answered" and f"{answer.state}: {answer.note}"
        note = trouble or (answer and answer.note and f'the site objects: "{answer.note}"') or request.note
        return RequestReport(
            **dict(seen) | {"times": request.times, "note": note},
            state=request.state,
            http_status=answer.http_status if answer else None,
        )

    def take_changed(self) -> list[RequestReport]:
        changed, self._changed = self._changed, {}
        return [self.report(each) for each in changed if each is not self.held]

    def _add(self, write: Write, state: RequestState, *, by_action: bool) -> Request:
        request = Request(len(self.all) + 1, write, self.step, by_action, state)
        self.all.append(request)
        self.numbers.append(request.number)
        self._changed[request] = None
        return request

    def _retried(self, write: Write) -> Request | None:
        """The request that the author has just kept or dropped, if the page is trying it again."""
        refused = (each for each in self.all if each.decided_at and each.state in ("kept", "blocked"))
        same = [each for each in refused if each.write.digest == write.digest and write.kind != "page"]
        return same[-1] if same and (same[-1].number in self.numbers or not self.follows_input()) else None

    def _alike(self, write: Write) -> list[Request]:
        rule = self.rule_for(write)
        same_method = (each for each in self.all if each.write.method == write.method)
        return [each for each in same_method if self.rule_for(each.write, write) == rule]

    def _like(self, write: Write) -> Request | None:
        """The latest request of the same kind that is not a write of the job."""
        return next((each for each in reversed(self._alike(write)) if not each.is_the_jobs), None)
