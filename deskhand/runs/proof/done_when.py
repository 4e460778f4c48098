"""Running a `done_when`: signed in, with writes blocked. It holds, fails or cannot tell."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.ledger import Entry
from deskhand.playbooks import values
from deskhand.playbooks.steps import Expect, Open, PageStep, Request, Sees, Step, When
from deskhand.runs.context import RunContext, StepOptions
from deskhand.runs.outcomes import Done
from deskhand.runs.proof.evidence import Look, Verdict, held_from_the_start, why_it_cannot_settle
from deskhand.runs.state import LOSSES, LOST, pause_after
from deskhand.runs.steps import own_step
from deskhand.runs.walk import Frame, walk, worded

POLL_SECONDS = 10
POLL_PAUSE_SECONDS = 0.5
_DENIED = (
    "The page was denied a request, since done_when may not write. "
    "If it only reads, list it under requests.reads in site.yaml."
)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    why: str = ""
    pause: float | None = None
    """Set where another look may be able to tell: how long to wait for it."""
    error: Error | None = None
    """The failure of its step, if that may come from an outage of the site."""
    waited: bool = False
    """The run had to wait for the site before this look."""
    lacks_row: bool = False
    """It fails because the page has no such row."""

    def __str__(self) -> str:
        said = {"holds": "holds", "fails": "fails", "broken": "cannot work"}.get(self.verdict, "cannot tell")
        return f"done_when {said}. {self.why}"


@dataclass(frozen=True)
class DoneWhen:
    """That of a playbook, or of one step."""

    run: RunContext
    steps: tuple[Step, ...]
    frame: Frame
    step_key: str | None = None
    ends_the_run: bool = False
    by_agent: bool = False
    """A model wrote the steps, so the agent's restrictions apply to them."""

    @property
    def name(self) -> str:
        return self.step_key or self.frame.round

    @cached_property
    def _page_steps(self) -> list[PageStep]:
        return [step for step in values.walk(self.steps) if isinstance(step, PageStep)]

    @property
    def opens_own_page(self) -> bool:
        return isinstance(next(iter(self._page_steps), None), Open | Request)

    @cached_property
    def needs_no_page(self) -> bool:
        """Whether it only checks the answers to its own requests, and so leaves the job's page alone."""
        sees = any(
            isinstance(step, When) and isinstance(step.condition, Sees) for step in values.walk(self.steps)
        )
        asks = [isinstance(step, Request) and step.row_check for step in self._page_steps]
        return bool(asks) and all(asks) and not sees

    @cached_property
    def needs(self) -> set[str]:
        """The names of the values that it uses."""
        return values.roots(self.steps) - values.stored_names(self.steps) - {"secret"}

    def can_be_asked(self) -> bool:
        """Whether it can run before the last step: it needs neither that step's page nor a later value."""
        return self.opens_own_page and self.needs <= self.frame.given.keys() | self.frame.stored.keys()

    def writes(self) -> list[Entry]:
        """Those that it speaks of."""
        writes = self.run.state.ledger.under(self.frame.round)
        return [entry for entry in writes if self.step_key in (None, own_step(entry.actor.key))]

    @property
    def looks(self) -> list[Look]:
        return self.run.state.looks.get(self.name, [])

    @property
    def last_verdict(self) -> Verdict | None:
        """What it last said, unless a write has gone out since."""
        if not self.looks:
            return None
        last = self.looks[-1]
        since = self.run.state.ledger.since(last.before)
        return None if any(entry.counts for entry in since) else last.verdict

    @property
    def held_from_the_start(self) -> bool:
        """Then it proves nothing: last month's refund must not confirm today's."""
        return held_from_the_start(self.looks, self.writes(), self.run.state.ledger)

    @property
    def has_come_to_hold(self) -> bool:
        return self.last_verdict == "holds" and not self.held_from_the_start

    def why_it_cannot_settle(self, doubted: tuple[Entry, ...]) -> str | None:
        if not self.steps:
            return "The playbook has no done_when that could tell."
        keys = {own_step(entry.actor.key) for entry in doubted}
        if not all(key.startswith(self.frame.round) and self.step_key in (None, key) for key in keys):
            return "The write is another playbook's, so this done_when does not speak of it."
        return why_it_cannot_settle(doubted, self.looks, self.run.state.ledger)

    async def ask(self, *, aside: bool, tries: int) -> Finding:
        """Looks before a write. A look that cannot tell is tried again."""
        found = await self._look(StepOptions(aside=aside), before=True)
        for _ in range(tries - 1):
            if found.pause is None:
                break
            await self.run.sleep(found.pause)
            found = await self._look(StepOptions(aside=aside, reload=True), before=True)
        return self._record(found, ahead=True)

    async def holds_now(self) -> bool:
        """Looks once beside the job's page, and waits no longer than the look before the write did."""
        found = await self._look(StepOptions(aside=True), before=True)
        return self._record(found, ahead=False).verdict == "holds"

    async def poll(self, *, aside: bool, decides: bool = False) -> Finding:
        """Looks until it holds or its time is up, since a list can lag behind a write.

        Where it alone `decides` about a write, it waits no longer for a page than the first look did.
        Otherwise an old record that is slow to show, and so was missed then, could confirm the write now.
        """
        run = self.run
        options = StepOptions(aside=aside, patient=not (decides or run.state.has_unread_page))
        await run.get_ready()
        window = timedelta(seconds=self._stated_seconds or POLL_SECONDS)
        deadline = run.now() + window
        found = await self._look(options, last=self.ends_the_run and not decides)
        options["reload"] = True
        while found.verdict not in ("holds", "broken") and run.state.ledger.has_released:
            if found.waited:  # A site that has just come back may lag too.
                deadline = run.now() + window
            if run.now() >= deadline or (found.error and run.waited_in_vain()):
                break
            await run.sleep(POLL_PAUSE_SECONDS)
            found = await self._look(options)
        if found.verdict not in ("holds", "broken") and self._stated_seconds and not decides:
            found = await self._look(options, in_full=True)
        return self._record(found, ahead=False)

    def _record(self, found: Finding, *, ahead: bool) -> Finding:
        self.run.state.record_look(self.name, found.verdict, self.writes(), ahead=ahead)
        return found

    async def _look(
        self, options: StepOptions, *, before: bool = False, last: bool = False, in_full: bool = False
    ) -> Finding:
        """Looks once, and again after each wait for a site that is unavailable."""
        run, key, waited = self.run, f"{self.name} done_when", False
        while True:
            found = await self._run_steps(options, before=before, last=last, in_full=in_full)
            keep_page = run.page.on_track and run.state.journal.rests_on_a_write(run.state.ledger)
            if not (self.opens_own_page and await run.wait_out(key, found.error, keep_page=keep_page)):
                break
            options, waited = options | StepOptions(reload=True), True
        if found.verdict != "cannot_tell":
            await run.note_answer(key)
        elif found.error and (in_vain := run.waited_in_vain()):
            found = replace(found, why=f"{found.why}\n{in_vain}", pause=None)
        return replace(found, waited=waited)

    async def _run_steps(self, options: StepOptions, *, before: bool, last: bool, in_full: bool) -> Finding:
        """Runs the steps once. A page does not reload itself, so stated timeouts count only `in_full`."""
        run, page, denied = self.run, self.run.page, False
        options = options | StepOptions(
            mode="proof", patient=options.get("patient", False) or bool(self._stated_seconds)
        )
        if self.by_agent:
            options["by_agent"] = True

        async def perform(step: Step, frame: Frame) -> Done | tuple[str, Error]:
            nonlocal denied
            assert isinstance(step, PageStep)
            options["last"] = last and step is self.steps[-1] and not self._rests_on_absence
            options["as_loaded"] = last and isinstance(step, Open) and self._rests_on_rows
            step = step if in_full else step.model_copy(update={"timeout": None})
            report = await run.perform(step, frame.values, **options)
            ours = site_origins(run.site)
            dropped = () if self.needs_no_page else report.dropped
            denied |= any(w.kind != "beacon" and origin_of(w.url) in ours for w in dropped)
            error = report.failure
            not_yet = before and error and error.details.get("look") == "fails"
            run.log(step, frame, report, "not done yet" if not_yet else None)
            return (worded(step, frame.values), error) if error else Done(report.value)

        for _ in range(LOSSES):
            await run.get_ready()
            if not self.opens_own_page and not page.on_track:
                return Finding("cannot_tell", "It opens no page of its own, and the job's page is gone.")
            loads_a_page = self.opens_own_page and not self.needs_no_page
            needs_a_tab = loads_a_page or run.state.has_unread_page  # A held page cannot send a request.
            options["aside"] = options["aside"] and needs_a_tab and page.on_track
            page.on_track &= options["aside"] or not loads_a_page
            try:
                frame = replace(self.frame, given=self.frame.values, stored={}, rest=(), outer=())
                stopped = await walk(self.steps, frame, perform)
            except DeskhandError as error:
                if error.code != Code.BAD_VALUE:
                    raise
                return Finding("cannot_tell", str(error))
            if not isinstance(stopped, tuple):
                return (
                    Finding("cannot_tell", _DENIED) if denied and self._rests_on_absence else Finding("holds")
                )
            if stopped[1].code not in LOST:
                return finding_for(*stopped, denied=denied)
        return Finding("cannot_tell", "The browser or the login was lost each time.")

    @cached_property
    def _stated_seconds(self) -> float:
        return max((step.timeout or 0 for step in values.walk(self.steps)), default=0)

    @cached_property
    def _rests_on_absence(self) -> bool:
        return any(step.expects_absence for step in self._page_steps)

    @cached_property
    def _rests_on_rows(self) -> bool:
        """Then the banner that a form leaves on its next page cannot pass for the record."""
        first, *rest = self.steps
        checks = [check for step in self._page_steps for check in step.checks]
        plain = isinstance(first, Open) and all(isinstance(step, Expect) for step in rest)
        return plain and bool(checks) and all(check.expects_in_row for check in checks)


def finding_for(step: str, error: Error, *, denied: bool) -> Finding:
    why, look = f"{step}: {error.message}", error.details.get("look")
    if error.outage and look != "fails":
        return Finding("cannot_tell", why, pause_after(error), error)
    if denied:
        return Finding("cannot_tell", f"{why}\n{_DENIED}")
    if look == "broken" or error.code == Code.BAD_VALUE:
        return Finding("broken", why)
    if look == "fails":
        return Finding("fails", why, lacks_row=error.details.get("cause") == Code.ROW_NOT_FOUND)
    if error.details.get("status") in (404, 410):
        return Finding("missing", why)
    ambiguous = Code.AMBIGUOUS_TARGET in (error.code, error.details.get("cause"))
    return Finding("cannot_tell", why, None if ambiguous else pause_after(error))
