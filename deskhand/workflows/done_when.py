"""What a playbook's `done_when` may be trusted to prove, and when it is asked."""

from dataclasses import dataclass

from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Entry
from deskhand.jobs import Mark
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Open
from deskhand.workflows import proof
from deskhand.workflows.endings import Doubt
from deskhand.workflows.running import Running
from deskhand.workflows.walk import Frame


@dataclass(frozen=True)
class DoneWhen:
    run: Running
    playbook: Playbook
    top: Frame

    @property
    def _key(self) -> str:
        return f"{self.top.round}before"

    @property
    def before(self) -> object:
        """What it said before the first step; `proved` once it has vouched for a write; None until asked."""
        mark = self.run.progress.journal.get(self._key)
        return mark and mark.value

    @property
    def _decisive(self) -> bool:
        """What held already can prove nothing later: last month's refund must not confirm today's."""
        return self.before in ("fails", "not asked")

    @property
    def awaits_first_write(self) -> bool:
        """It failed, and no write has landed since that could be why it holds now."""
        return self.before == "fails" and all(entry.incidental for entry in self.writes())

    def writes(self) -> list[Entry]:
        entries = self.run.ledger.entries
        return [e for e in entries if e.may_have_landed and e.actor.key.startswith(self.top.round)]

    async def ask_before(self) -> None:
        run, playbook, verdict = self.run, self.playbook, "not asked"
        if playbook.done_when and not proof.opens_own_page(playbook):
            verdict = "cannot tell"
        elif playbook.done_when and not proof.needs_the_steps(playbook):
            aside = not isinstance(playbook.steps[0], Open)
            verdict = (await proof.look(run, playbook, self.top, aside=aside, first=True)).verdict
        run.progress.proved = False
        run.progress.journal[self._key] = Mark(value=verdict)

    async def settle(self, frame: Frame, cause: DeskhandError | None) -> None:
        """Returns if it comes to hold, which confirms the writes so far. Otherwise a person must look."""
        if self.run.progress.proved:
            return
        if unfit := self._why_unfit(frame):
            raise Doubt(cause, unfit)
        found = await proof.poll(self.run, self.playbook, self.top, aside=True, decides=True)
        if found.verdict != "holds":
            raise Doubt(cause, str(found))
        self._vouch(self.writes())

    async def overrules_rejection(self, frame: Frame, key: str) -> bool:
        """Whether the job is done although the site said no. Then nothing may be sent again."""
        if self._why_unfit(frame):
            return False
        if (await proof.look(self.run, self.playbook, self.top, aside=True)).verdict != "holds":
            return False
        self._vouch([entry for entry in self.run.ledger.in_state("rejected") if entry.actor.key == key])
        return True

    async def ask_after(self, wrote: list[Entry], unsent: list[str]) -> None:
        run, playbook = self.run, self.playbook
        if not playbook.done_when or run.progress.proved or self.before == "holds":
            return
        steps = {entry.actor.key for entry in wrote if entry.binding}
        if run.progress.vouched and len(steps) <= 1 and not unsent and not self._cut_short(steps):
            return  # The write that a person has found is the whole job.
        found = await proof.poll(run, playbook, self.top, aside=bool(self.top.round))
        if found.verdict != "holds" and run.progress.vouched:
            raise DeskhandError(Code.NOT_PROVEN, f"The reviewed write landed, but {found}")
        if found.verdict != "holds" and wrote:
            raise Doubt(None, str(found))
        if found.verdict != "holds":
            raise DeskhandError(Code.NOT_PROVEN, f"Nothing was written, and {found}")
        if self._decisive or not proof.opens_own_page(playbook):
            self._vouch(self.writes())

    def _cut_short(self, steps: set[str]) -> bool:
        """Whether one of these steps had another write to send, and was not let."""
        landed = {entry.write.url for entry in self.writes()}
        blocked = (entry for entry in self.run.ledger.in_state("blocked") if not entry.incidental)
        return any(entry.actor.key in steps and entry.write.url not in landed for entry in blocked)

    def _why_unfit(self, frame: Frame) -> str | None:
        if not self.playbook.done_when:
            return "The playbook has no done_when that could tell."
        if not self._decisive:
            return "done_when held before this write, or could not be asked then, so it proves nothing."
        if frame.more_passes:
            return "done_when is about the whole loop, which has not ended."
        if any(not entry.actor.key.startswith(self.top.round) for entry in self.run.ledger.unknown()):
            return "The write is another playbook's."
        return None

    def _vouch(self, entries: list[Entry]) -> None:
        progress = self.run.progress
        self.run.ledger.confirm(entries)
        progress.proved = progress.verified = progress.skip_checks = True
        progress.journal[self._key] = Mark(value="proved")
