"""Run's half of the gate: it rules on each write and keeps the ledger."""

from dataclasses import dataclass

from deskhand.activities.messages import Claim, Report, Ruling
from deskhand.agent.claims import repeated
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Actor, Entry
from deskhand.guardrails.permit import Allow, Ask, Permit, Preview, Refuse, judge
from deskhand.jobs import Progress
from deskhand.playbooks.steps import Approval


@dataclass(frozen=True)
class Account:
    """Who answers for a write, and under which rules."""

    actor: Actor
    permit: Permit


@dataclass(frozen=True)
class Halt:
    """A write that was held back for a person, or with no `approval` for a dry run."""

    entry: Entry
    approval: Approval | None


class Clerk:
    def __init__(self, progress: Progress) -> None:
        self._progress, self._ledger = progress, progress.ledger
        self._open: tuple[str, Account] | None = None
        self._last_to_act: Account | None = None
        self.halt: Halt | None = None
        self.ending: DeskhandError | None = None
        """Set by a stop or the run's timeout. From then on no write goes out."""
        self.rulings = 0

    def open(self, attempt: str, account: Account) -> None:
        self._open = attempt, account

    def close(self) -> None:
        self._open = None

    def is_open(self, attempt: str) -> bool:
        return self._open is not None and self._open[0] == attempt

    def forget_page(self) -> None:
        """The page is closed, so no later write is its last action's."""
        self._last_to_act = None

    def rule(self, claim: Claim) -> Ruling:
        self.rulings += 1
        if not self._open or self._open[0] != claim.attempt:
            return Ruling(refusal="its step is over", fails_step=True)
        self._ledger.settle(claim.answers)
        account = (claim.late and self._last_to_act) or self._open[1]
        write, actor = claim.write, account.actor
        if self.ending or self.halt:
            why = "the run is ending" if self.ending else "an earlier write is held back"
            self._ledger.block(write, actor, why)
            return Ruling(refusal=why, fails_step=write.kind != "beacon", halts=True)
        match repeated(write, actor, self._ledger) or judge(write, actor, self._ledger, account.permit):
            case Allow(rule, approved):
                entry = self._ledger.accept(write, actor, rule)
                entry.unprompted = claim.late
                if approved:
                    self._ledger.approved.remove(approved)
                if not entry.incidental:
                    self._progress.verified = self._progress.proved = False
                    self._progress.after_person = self._progress.vouched = False
                return Ruling(marker=entry.marker, actor=actor)
            case Refuse(why, fails_step):
                self._ledger.block(write, actor, why.partition("\n")[0])
                return Ruling(refusal=why, fails_step=fails_step)
            case Ask(approval):
                self.halt = Halt(self._ledger.block(write, actor, "held back for approval"), approval)
            case Preview():
                self.halt = Halt(self._ledger.block(write, actor, "held back by the dry run"), None)
        return Ruling(refusal=self.halt.entry.note, fails_step=True, halts=True)

    def absorb(self, report: Report, step: str, *, proof: bool = False) -> None:
        self._ledger.settle(report.answers)
        why = (
            "done_when may not write"
            if proof
            else "it is a third party's, a surplus beacon or poll, or from a page being left"
        )
        for write in report.dropped:
            self._ledger.block(write, Actor(step=step, key=step), why)
        self._progress.files += report.files
        if report.superseded:
            message = "An earlier execution of this run has sent this write already."
            self.ending = DeskhandError(Code.WRITE_BLOCKED, message)
        if report.acted and self._open:
            self._last_to_act = self._open[1]
