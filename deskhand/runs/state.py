"""RunState: all that a run knows. Only its named transitions change it, and it says what comes next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field, JsonValue

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.events import Event
from deskhand.core.job_plans import Bound, JobPlan, Proof
from deskhand.core.results import ActionResult, Decision, Evidence, File, RunPath, Usage
from deskhand.guardrails.requests.exemptions import Exemption
from deskhand.guardrails.writes.ledger import AGENT_KEY, Actor, Approved, Entry, Ledger, intended_writes
from deskhand.guardrails.writes.rulings import HeldWrite
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import stored_names
from deskhand.runs.decisions import AllowedRead, Question, Reply, Review, require_fit
from deskhand.runs.healing.repairs import HealingState
from deskhand.runs.journal import VALUE_LOST, Journal, Kind, Mark
from deskhand.runs.outages import Outage, retry_after
from deskhand.runs.outcomes import Done, Ending, Failed, Finished, InDoubt
from deskhand.runs.proof import evidence
from deskhand.runs.proof.evidence import Look, Verdict
from deskhand.runs.reports import Fence, StepReport
from deskhand.runs.steps import ENTERS_A_VALUE, gives_input, is_positive_check, own_step

IN_PROOF = "done_when may not write"
PASSED_AS_A_READ = "a rule of requests.reads let it pass unrecorded, and done_when then came to hold"
_MOST_EXEMPTIONS = 10
ATTEMPTS = 2
LOSSES = 4
"""How often one step may lose its browser or its login before the run gives up."""
LOOKS = 4
"""How often a look that cannot tell is made, where a write rests on it."""
LOST = (Code.BROWSER_LOST, Code.SIGNED_OUT)
_LONGEST_PAUSE = 10
_HELD_BACK = (Code.WRITE_BLOCKED, Code.ORIGIN_BLOCKED)
_FINAL = (
    *_HELD_BACK,
    Code.WRITE_REJECTED,
    Code.BAD_VALUE,
    Code.LIMIT_EXCEEDED,
    Code.CAPTCHA,
    Code.LOGIN_FAILED,
)
_CAST_NO_DOUBT = (
    *_HELD_BACK,
    Code.WRITE_REJECTED,
    Code.APPROVAL_DENIED,
    Code.WAIT_EXPIRED,
    Code.STOPPED,
)
"""Failures that say nothing against a write that was answered before them."""
_SUPERSEDED = Error(
    code=Code.WRITE_BLOCKED, message="An earlier execution of this run has sent this write already."
)


@dataclass(frozen=True)
class TryAgain:
    """Perform the step again, on the same page or on a new browser."""


@dataclass(frozen=True)
class Reload:
    """The journal was rewound. Close the page, wait, and walk the steps again."""

    pause: float = 0


@dataclass(frozen=True)
class WaitForSite:
    """The site is unavailable, and the step has sent nothing. Wait, and walk the steps again."""

    error: Error
    keep_page: bool = False


@dataclass(frozen=True)
class Settle:
    """These writes are in doubt. Only looks may follow: nothing is sent again."""

    writes: tuple[Entry, ...]


@dataclass(frozen=True)
class GiveUp:
    """The step has failed for good. Hand it to the agent, or end."""


Next = Done | HeldWrite | TryAgain | Reload | WaitForSite | Settle | GiveUp


class PlaybookCall(BaseModel):
    """A playbook that the agent has asked for."""

    name: str
    params: dict[str, JsonValue]
    turns: int
    """How many the agent had used by then."""
    action: int
    done: bool = False
    outcome: str | None = None
    verified: bool = False
    data: dict[str, JsonValue] = {}

    @property
    def step(self) -> str:
        return f"agent.{self.action}"


class RunState(BaseModel):
    """All that a new execution needs to go on with a run. It is stored in the run's record."""

    ledger: Ledger = Field(default_factory=Ledger)
    journal: Journal = Field(default_factory=Journal)
    looks: dict[str, list[Look]] = {}
    """What each `done_when` has said, by the round of its playbook or the key of its step."""
    failures: dict[str, int] = {}
    """How often each step has failed in each way, which limits its retries."""
    upcoming: tuple[str, ...] = ()
    """The step that the run has come to, and all that follow it."""
    place_lost: bool = False
    """The ledger was rebuilt from markers, so the journal may end before the last write."""
    to_send_again: str | None = None
    """The key of a step whose write a person found not to have landed, until the run goes back to it."""
    outage: Outage | None = None
    has_unread_page: bool = False
    """The page that followed the last write was held back, and may show an objection."""

    held: HeldWrite | None = None
    question: Question | None = None
    replies: dict[str, str | None] = {}
    """The answers and the yeses that people have given, by step and question. None is asked for again."""
    sealed: dict[str, str] = {}
    """Secret answers, by name."""
    decisions: list[Decision] = []
    allowed_reads: list[AllowedRead] = []
    exemptions: list[Exemption] = []
    """The latest requests that a `reads` or `noise` rule kept out of the ledger, and that may matter."""
    ending: Error | None = None
    """Set by a stop, a timeout, a denial or an expired wait. From then on no write goes out."""

    attempts: int = 0
    seconds_used: float = 0
    plan: JobPlan | None = None
    """For a job with no playbook, what the model read from the directive."""
    named_records: list[str] = []
    proofs: list[Proof] = []
    calls: list[PlaybookCall] = []
    healing: dict[str, HealingState] = {}
    """By the name of the playbook."""

    path: RunPath = "playbook"
    data: dict[str, JsonValue] = {}
    actions: list[ActionResult] = []
    files: list[File] = []
    events: list[Event] = []
    usage: Usage = Usage()

    # What workers report.

    def record_report(self, report: StepReport, step: str, *, proof: bool = False) -> None:
        for entry in report.entries:
            self.ledger.add(entry.model_copy())
        self.ledger.record_answers(report.answers)
        why = (
            IN_PROOF
            if proof
            else "it is a third party's, a surplus beacon or poll, or from a page being left"
        )
        for write in report.dropped:
            self.ledger.block(write, Actor(step=step, key=step), why)
        for each in () if proof else report.exemptions:
            self._record_exemption(each.model_copy(update={"step": step}))
        self.files += report.files
        self.held = report.held or self.held
        self.has_unread_page |= report.holds_next_page
        if report.superseded:
            self.end_early(_SUPERSEDED)

    def _record_exemption(self, new: Exemption) -> None:
        """Keeps the latest of each kind, so that a poll cannot push out a form."""
        kind = new.rule, new.write.kind, new.claim
        others = [each for each in self.exemptions if (each.rule, each.write.kind, each.claim) != kind]
        self.exemptions = [*others[1 - _MOST_EXEMPTIONS :], new]

    @property
    def nothing_written(self) -> str:
        """How to say that the ledger has no write. A request that passed as a read may have been one."""
        unsure = any(each.may_have_written for each in self.exemptions)
        return "No write was recorded" if unsure else "Nothing was written"

    def record_fence(self, fence: Fence, attempt: str) -> None:
        """The attempt can release no more writes. Those that it released and did not report are unknown."""
        known = {entry.write.id for entry in self.ledger.entries} if fence.markers else set()
        for number, marker in fence.markers.items():
            if marker.attempt != attempt:
                self.end_early(_SUPERSEDED)  # Whoever stores the result then finds these markers.
            elif marker.write.id not in known:
                self.ledger.record_answers(marker.answers)
                self.ledger.add(marker.entry(number))
        self.ledger.next_marker = max(self.ledger.next_marker, fence.next_marker)

    def record_markers(self, unreported: Sequence[Entry], next_marker: int) -> None:
        """An earlier execution released the `unreported` writes, and left no record of how far it came."""
        self.ledger.next_marker = max(self.ledger.next_marker, next_marker)
        if unreported:
            self.ledger.entries += unreported
            self.ledger.approved, self.place_lost = [], True
            self.go_back_to_send_again()

    # The steps.

    def arrive(self, upcoming: Iterable[str]) -> None:
        """Notes the step that the run has come to and those after it, for the result's `not_tried`."""
        self.upcoming = tuple(upcoming)

    def record_success(self, step: s.Action, key: str, round: str) -> None:
        """The step's action and its checks went through."""
        if step.repeatable:
            for entry in self.ledger.unknown():
                if entry.actor.key == key and entry.actor.repeatable:
                    entry.state, entry.evidence = "confirmed", "repeated"
                    entry.note = "it got no clear answer, and its step was repeated"
        if step.has_checks:
            self._confirm(evidence.confirmed_by_check(self.ledger, round), "check")

    def complete(self, step: s.Action, key: str, report: StepReport, *, confirms: bool = False) -> None:
        """The step is not to be done again. Its report has a failure only where it has written."""
        checked = step.has_checks and not report.failure
        if (mark := self.journal.get(key)) and checked:  # The agent has done the step, and this is its check.
            self.journal.replace(key, mark.model_copy(update={"checked": True, "skipped": None}))
        fetched = isinstance(step, s.Request | s.Download)
        mark = Mark(
            kind=kind_of(step),
            value=report.value,
            checked=checked,
            confirms=confirms,
            loaded=report.loaded or fetched or report.sent_a_write,
            skipped=VALUE_LOST if report.failure and stored_names([step]) else None,
        )
        self.journal.add(key, mark)

    def record_drain(self, report: StepReport) -> None:
        self.has_unread_page &= report.failure is not None
        if report.loaded or report.sent_a_write:
            self.journal.add(f"drain {self.attempts}", Mark(loaded=True, confirms=True))

    def mark(self, key: str, mark: Mark | None = None) -> None:
        """Notes a step that was dealt with in another way than by performing it."""
        self.journal.add(key, mark or Mark())

    def begin_playbook_call(self, call: PlaybookCall) -> None:
        """A playbook that the agent runs starts with an empty journal, as it would by itself."""
        self.calls.append(call)
        self.journal = Journal()

    def rewind(self, key: str) -> bool:
        return self.journal.rewind(key, self.ledger)

    def rewind_to_redirect(self) -> str | None:
        return self.journal.rewind_to_redirect(self.ledger)

    def step_of_last_write(self) -> str:
        return own_step(self.ledger.binding()[-1].actor.key)

    def find_place(self) -> None:
        """The walk has come to the step of the last write again."""
        self.place_lost = False
        self._mark_settled(self.ledger.binding()[-1])

    def next_after(self, step: s.Action, key: str, report: StepReport, *, may_wait: bool = False) -> Next:
        """What follows an attempt at a step. docs/reference/writes.md has the table.

        `may_wait` says that the run has time left to wait for its site.
        """
        if self.held:
            return self.held
        if doubted := self.ledger.in_doubt():
            return Settle(tuple(doubted))
        if not (error := report.failure):
            return Done(report.value)
        if self._lacks_a_write_of_the_job(error, report):
            return GiveUp()
        awaiting, wrote = self.ledger.awaiting_check(), self.ledger.binding([key])
        failed_check = (report.checking or isinstance(step, s.Expect)) and error.code != Code.WRITE_REJECTED
        if awaiting and (failed_check or wrote):
            return Settle(tuple(awaiting))
        if wrote:
            return GiveUp()
        if may_wait and error.outage and (wait := self._wait_for_site(step, key, error)):
            return wait
        return self._retry(step, key, report, error)

    def doubted_after_drain(self, report: StepReport) -> tuple[Entry, ...]:
        """A failure on a page that was held back counts as a failure of the step that wrote."""
        error = report.failure if self.has_unread_page else None
        follows_the_write = error and not self._lacks_a_write_of_the_job(error, report)
        return tuple(self.ledger.in_doubt() or (self.ledger.awaiting_check() if follows_the_write else ()))

    def _wait_for_site(self, step: s.Action, key: str, error: Error) -> WaitForSite | None:
        """None where no wait could help, since only a write leads to the page that failed."""
        if isinstance(step, s.Request):
            return WaitForSite(error, keep_page=self.journal.has_opened and not self.rewind(key))
        can_go_back = isinstance(step, s.Open) or self.journal.can_go_back(key, self.ledger)
        return WaitForSite(error) if can_go_back else None

    def _lacks_a_write_of_the_job(self, error: Error, report: StepReport) -> bool:
        """Whether a write that the job needs was refused. No `done_when` makes up for such a write."""
        if error.code == Code.WRITE_REJECTED:
            return any(
                e.state == "rejected" and e.rule is not None for e in self.ledger.of_last_action()[-1:]
            )
        blocked = (entry.write for entry in report.entries if entry.state == "blocked")
        return error.code in _HELD_BACK and any(write.carries_input for write in (*blocked, *report.dropped))

    def _retry(self, step: s.Action, key: str, report: StepReport, error: Error) -> Next:
        if error.code in LOST:
            return TryAgain() if self.count_failure(f"{key} lost", LOSSES) else GiveUp()
        if error.code in _FINAL or error.details.get("look") == "broken":
            return GiveUp()
        if isinstance(step, s.Open) and error.details.get("status") == 429:
            return Reload(pause_after(error)) if self.count_failure(f"{key} cannot tell", LOOKS) else GiveUp()
        only_looks = isinstance(step, (*s.LOOKS, s.ReadTable))
        if only_looks and error.details.get("look") == "cannot_tell" and is_transient(error):
            if not self.count_failure(f"{key} cannot tell", LOOKS):
                return GiveUp()
            return Reload(pause_after(error)) if self.rewind(key) else TryAgain()
        if not self.count_failure(key, ATTEMPTS):
            return GiveUp()
        if not report.acted or isinstance(step, (s.Request, *s.LOOKS)):
            return TryAgain()
        # A write may be on its way, so the page is closed with the gate shut, and built up again.
        return Reload() if isinstance(step, s.Open) or self.rewind(key) else GiveUp()

    def count_failure(self, failure: str, limit: int) -> bool:
        """Counts a failure, and says whether another try is left."""
        count = self.failures[failure] = self.failures.get(failure, 0) + 1
        return count < limit

    def forget_failures(self, key: str) -> None:
        self.failures.pop(key, None)

    # Outages of the site.

    def meet_outage(self, cause: str, now: datetime, step: str | None = None) -> Outage:
        """The `step` has found the site unavailable. With no step, other runs have."""
        known = self.outage if self.outage and self.outage.is_current(now) else None
        self.outage = Outage(
            since=known.since if known else now,
            cause=cause,
            step=known.step if known and known.step else step,
            tries=(known.tries if known else 0) + bool(step),
            waited_until=now,
        )
        return self.outage

    def wait_for_site_until(self, end: datetime) -> None:
        """Notes the end of a wait: as it is planned before the wait, and as it was afterwards."""
        self.outage = self.outage and self.outage.model_copy(update={"waited_until": end})

    def pass_outage(self, step: str, *, conclusive: bool) -> bool:
        """The `step` has got its answer from the site. Says whether that ends the outage.

        The steps before the one that failed prove nothing: an app's page can load while its data cannot.
        """
        over = self.outage is not None and (self.outage.step == step if self.outage.step else conclusive)
        if over:
            self.outage = None
        return over

    # The agent's plan.

    def record_plan(self, plan: JobPlan | None) -> None:
        """A run that an older release began may have written with no plan. Those writes stay the job's."""
        self.plan = plan
        for entry in intended_writes(self.ledger):
            if plan and entry.actor.key == AGENT_KEY:
                entry.bound = entry.bound or Bound(records=plan.records, values=plan.values)

    def name_record(self, record: str) -> None:
        self.named_records += [record] * (record not in self.named_records)

    def keep_proof(self, proof: Proof, replaced: Sequence[Proof]) -> None:
        self.proofs = [*(each for each in self.proofs if each not in replaced), proof]

    # done_when.

    def record_look(self, proof: str, verdict: Verdict, about: Sequence[Entry], *, ahead: bool) -> None:
        """`about` are the writes that this `done_when` speaks of."""
        looks = self.looks.setdefault(proof, [])
        if verdict == "holds":
            self._confirm(evidence.confirmed_by_done_when(about, looks), "done_when")
        looks.append(Look(verdict=verdict, before=self.ledger.next_marker, ahead=ahead))

    def settle_by_done_when(self, doubted: Sequence[Entry]) -> None:
        self._confirm(doubted, "done_when")
        self._mark_settled(doubted[-1])

    def _confirm(self, entries: Iterable[Entry], by: Evidence) -> None:
        for entry in entries:
            entry.state, entry.evidence = "confirmed", by

    def _mark_settled(self, entry: Entry) -> None:
        self.journal.add(entry.actor.key, Mark(kind="act", loaded=True))
        self.journal.add(f"{entry.actor.key} settled {entry.marker}", Mark(kind="settled", confirms=True))

    # People.

    def ask(self, question: Question) -> None:
        self.question, self.held = question, None

    def question_to_resume(self) -> Question | None:
        """An approval outlives its execution. A page that wanted an answer does not, so it is asked anew."""
        if self.question and self.question.waiting.kind != "approval":
            self.question = None
        return self.question

    def take_reply(self, reply: Reply, now: datetime) -> None:
        """Raises where the reply is not taken."""
        question = None if self.ending else self.question
        require_fit(reply, question, now)
        assert question
        waiting, self.question = question.waiting, None
        if waiting.kind == "answer" and reply.answer is not None:
            self.decisions.append(Decision(step=waiting.step, verdict="answered", by=reply.by, at=now))
            self.replies[question.memo] = None if question.secret_name else reply.answer
            self.sealed |= {question.secret_name: reply.answer or ""} if question.secret_name else {}
        elif waiting.kind == "intervention" and reply.takes_over:
            self.decisions.append(Decision(step=waiting.step, verdict="took_over", by=reply.by, at=now))
        elif reply.approved:
            self.decisions.append(Decision(step=waiting.step, verdict="approved", by=reply.by, at=now))
            self._approve(question)
        else:
            self.decisions.append(Decision(step=waiting.step, verdict="denied", by=reply.by, at=now))
            message = f"{reply.by} denied step {waiting.step}: {waiting.question}"
            self.end_early(Error(code=Code.APPROVAL_DENIED, message=message))

    def take_emailed(self, memo: str, name: str, sealed: str, action: ActionResult) -> None:
        """An email has answered an `ask`."""
        self.replies[memo], self.sealed[name] = None, sealed
        self.actions.append(action)

    def _approve(self, question: Question) -> None:
        """The steps since the last write are walked again, so that their guards are judged anew."""
        if question.read:
            self.allowed_reads.append(question.read)
            return
        if not (held := question.held):
            self.replies[question.memo] = None
            self.journal.rewind(question.waiting.step, self.ledger, far=True)
            return
        write, actor = held.entry.write, held.entry.actor
        self.ledger.remove(write)
        ignoring = held.approval.ignoring if held.approval else ()
        self.ledger.approved.append(Approved(key=actor.key, write=write, ignoring=ignoring))
        if not (question.agent_goes_on or self.journal.rewind(actor.key, self.ledger, far=True)):
            self.journal.drop_from(actor.key)

    def end_wait(self) -> None:
        """The question has had no reply: it has expired, or the run is ending."""
        if question := self.question:
            self.question, waiting = None, question.waiting
            message = f"No {waiting.kind} came in time for step {waiting.step}: {waiting.question}"
            self.end_early(Error(code=Code.WAIT_EXPIRED, message=message))

    def stop(self, by: str | None, now: datetime) -> None:
        if self.ending and self.ending.code == Code.STOPPED:
            return
        if by:
            step = self.upcoming[0] if self.upcoming else ""
            self.decisions.append(Decision(step=step, verdict="stopped", by=by, at=now))
        message = f"The run was stopped by {by}." if by else "The run was stopped."
        self.ending = Error(code=Code.STOPPED, message=message)

    def end_early(self, why: Error) -> None:
        self.ending = self.ending or why

    def raise_if_ending(self) -> None:
        if self.ending:
            raise DeskhandError.of(self.ending)

    def take_review(self, review: Review, now: datetime) -> Failed | None:
        """Applies a person's verdict to each write in doubt. Gives the ending, where the run cannot go on."""
        doubted = self.under_review()
        if review.abandon:
            step = [*doubted.values()][-1].actor.step if doubted else ""
            self.decisions.append(Decision(step=step, verdict="abandoned", by=review.by, at=now))
            return Failed.of(Code.ABANDONED, f"{review.by} abandoned the run.")
        for number, landed in review.verdicts(doubted).items():
            entry = doubted[number]
            entry.state, entry.evidence = "confirmed" if landed else "rejected", "person"
            entry.note = f"{review.by} found that it {'landed' if landed else 'did not land'}"
            verdict = "landed" if landed else "not_landed"
            fields = {"step": entry.actor.step, "verdict": verdict, "write": number}
            self.decisions.append(Decision.model_validate(fields | {"by": review.by, "at": now}))
        self.failures.clear()
        self.held = None
        if self.ending and self.ending.code != Code.STOPPED:
            self.ending = None
        return self._go_on_from([*doubted.values()])

    def _go_on_from(self, reviewed: list[Entry]) -> Failed | None:
        """A step is done again only if none of its writes landed, and no later one did."""
        landed = self.ledger.binding()
        # What a page sends by itself as it loads is no part of the job.
        missing = [e for e in reviewed if e.state == "rejected" and not (e.incidental or e.on_load)]
        for first in missing[:1]:
            if any(e.actor.key == first.actor.key or (e.marker or 0) > (first.marker or 0) for e in landed):
                message = (
                    f"Step {first.actor.step}'s {first.write.method} {first.write.url} did not land, and "
                    "cannot be sent again without repeating a write that did. Do the rest by hand."
                )
                return Failed.of(Code.WRITE_REJECTED, message)
        if self.place_lost:
            self.journal, self.place_lost = (self.journal, True) if landed else (Journal(), False)
        elif missing:
            self.to_send_again = missing[0].actor.key
        elif reviewed:
            self._mark_settled(reviewed[-1])
        return None

    def is_to_be_sent_again(self, key: str) -> bool:
        return self.to_send_again is not None and own_step(self.to_send_again) == key

    def go_back_to_send_again(self) -> None:
        if key := self.to_send_again:
            self.journal.drop_from(key)
        self.to_send_again = None

    def overrule_verdict(self, entry: Entry) -> None:
        """A person found that the write did not land, but `done_when` now shows that it has."""
        entry.note, self.to_send_again = f"{entry.note}, but it has shown since, and was not sent again", None
        self.settle_by_done_when([entry])

    def under_review(self) -> dict[int, Entry]:
        """The writes that need a verdict, by their place in the result's `writes`."""
        return {n: entry for n, entry in enumerate(self.ledger.entries, 1) if entry.state == "unknown"}

    def withdrawn_by_person(self) -> list[Entry]:
        """The writes of the step that is to be sent again, from its last attempt."""
        its = [entry for entry in self.ledger.in_state("rejected") if entry.actor.key == self.to_send_again]
        return [entry for entry in its if entry.actor.attempt == its[-1].actor.attempt]

    # The end.

    def end(self, ending: Ending) -> Ending:
        """A write in doubt makes the ending `InDoubt`, whatever else happened."""
        cause, self.question = ending.error if isinstance(ending, Failed) else None, None
        self._record_write_that_passed_as_a_read()
        if cause and cause.code == Code.ABANDONED:
            return ending
        if not isinstance(ending, InDoubt):
            # A repeatable write may just be sent again by a later run, but it cannot stand in a success.
            unknown = self.ledger.unknown() if isinstance(ending, Finished) else []
            if doubted := self.ledger.in_doubt() or unknown:
                ending = InDoubt(tuple(doubted), "No check has confirmed the write.", cause)
            elif cause and cause.code not in _CAST_NO_DOUBT and (awaiting := self.ledger.awaiting_check()):
                ending = InDoubt(tuple(awaiting), "No check has confirmed the write.", cause)
        if isinstance(ending, InDoubt):
            for entry in (*ending.writes, *self.ledger.in_doubt()):
                # An answer that came as the browser was given back may show that it never left.
                if entry.may_have_landed:
                    self.ledger.cast_doubt(entry)
            if not self.under_review():
                error = ending.cause or Error(code=Code.NOT_PROVEN, message=ending.why)
                return self.end(Failed(error))
        if isinstance(ending, Finished):
            self.upcoming = ending.not_tried
        return ending

    def _record_write_that_passed_as_a_read(self) -> None:
        """If `done_when` has come to hold with no write, a read to an address of `may_write` did it."""
        passed = [each for each in self.exemptions if each.may_have_written]
        if passed and not self.ledger.under("") and any(map(evidence.came_to_hold, self.looks.values())):
            last = max(
                reversed(passed), key=lambda each: (each.write.kind == "page", each.claim == "unclear")
            )
            actor = Actor(step=last.step, key=last.step)
            self.ledger.entries.append(
                Entry(
                    write=last.write,
                    actor=actor,
                    state="confirmed",
                    evidence="done_when",
                    note=PASSED_AS_A_READ,
                )
            )


def kind_of(step: s.Action) -> Kind:
    if isinstance(step, s.Open):
        return "open"
    if isinstance(step, ENTERS_A_VALUE):
        return "enter"
    return "act" if gives_input(step) else "check" if is_positive_check(step) else "read"


def is_transient(error: Error) -> bool:
    """Whether a look that cannot tell may be able to on a page that is loaded anew."""
    return error.details.get("status") not in (404, 410) and error.code != Code.AMBIGUOUS_TARGET


def pause_after(error: Error) -> float:
    return min(max(retry_after(error), 1), _LONGEST_PAUSE)
