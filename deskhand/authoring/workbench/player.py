"""`Player`: does the steps of a draft in the author's browser, and knows how far it has come."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from deskhand.authoring.drafts import folder_of
from deskhand.authoring.workbench.browser import AuthorBrowser
from deskhand.authoring.workbench.draft import Draft, DraftStep
from deskhand.authoring.workbench.replies import StepOutcome
from deskhand.authoring.workbench.requests import RequestBook
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.requests.exemptions import JobWrites
from deskhand.planning.plans import path_in
from deskhand.playbooks import steps as s
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.describe import describe
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Playbook, WriteRule
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import Values, bind, evaluate, literal, names, render, roots
from deskhand.runs.learning.trail import RecordedAction
from deskhand.runs.outcomes import Done, Finished
from deskhand.runs.proof.done_when import Finding, finding_for
from deskhand.runs.steps import NEEDS_NO_PAGE
from deskhand.runs.walk import Frame, walk, worded


def changed_the_page(position: int) -> str:
    return f"The step is not added, but it has changed the page. To undo that: back {position}"


@dataclass
class Player:
    settings: Settings
    site: Site
    draft: Draft
    book: RequestBook
    browser: Callable[[], Awaitable[AuthorBrowser]]
    files: Path | None
    """The folder from which a `file` param may take a file."""
    confined: bool
    given: dict[str, JsonValue] = field(default_factory=dict)
    stored: dict[str, JsonValue] = field(default_factory=dict)
    position: int = 0
    """How many of the draft's steps have been done."""
    outcomes: list[StepOutcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    aside: bool = False
    """The browser shows the scratch tab of `done_when`."""
    missing: str | None = None
    """A step that has changed the page as it is now, and that the draft lacks."""
    failed: list[str] = field(default_factory=list)
    """The new steps that have failed since the last `save`, and so were not added."""
    require_allowed: Callable[[s.Action], None] = lambda step: None
    """Raises for a step that this author may not do."""

    def find(self, node: Node) -> Playbook:
        """Loads the playbook that a `use` step names."""
        return Library(self.settings.playbooks, os.environ).playbook(node.text(), self.site.name)

    def playbook(self) -> Playbook:
        return self.draft.load(self.find)

    def params(self) -> dict[str, JsonValue]:
        """The params that have a value or a default."""
        playbook = self.playbook()
        valued = {n: p for n, p in playbook.params.items() if n in self.given or p.default is not None}
        given = {name: value for name, value in self.given.items() if name in valued}
        return check_params(playbook.model_copy(update={"params": valued}), given, self.site.locale)

    def frame(self, params: Mapping[str, JsonValue] | None = None) -> Frame:
        dates = date_values(datetime.now(UTC), self.site.timezone)
        given = {"run": {"id": "try"}, "date": dates, **(self.params() if params is None else params)}
        return Frame(given, self.site.locale, self.stored)  # type: ignore[arg-type]

    def listed_writes(self) -> list[WriteRule]:
        """The rules of `may_write`, with their values filled in."""
        rules, values = [], self.frame().values
        for rule in self.playbook().may_write or ():
            with suppress(DeskhandError):  # The rule names a value that no step has stored yet.
                rules.append(rule.model_copy(update={"request": bind(rule.request, values)}))
        return rules

    async def add(self, entry: DraftStep) -> None:
        """Does a new step, and inserts it after the last one that was done, unless it fails."""
        entry.use_params(self._texts())
        at, trial = self.position, self.draft.copy()
        trial.steps.insert(at, entry)
        step = trial.load(self.find).steps[at]
        try:
            await self._do(entry, step)
        except DeskhandError as error:
            if not self.has_written(entry):
                self.failed.append(entry.one_line)
                has_acted = isinstance(step, s.Open) or (
                    entry.performed and (await self.browser()).session.acted
                )
                if has_acted and entry.changed_the_page:
                    self.note_missing(entry, after=at)
                    self.notes.append(changed_the_page(at))
                raise
            if error.code == Code.CHECK_FAILED:
                entry = entry.with_options(dict.fromkeys(grammar.CHECKS if step.verb != "expect" else ()))
            self._insert(at, entry)
            self.notes.append("The step has written, so it stays, with no check. Add one with: expect: TEXT")
            raise
        self._insert(at, entry)

    def note_missing(self, entry: DraftStep, *, after: int) -> None:
        """Notes that the page was changed after step `after` by a step that the draft will not have."""
        for later, step in [*zip(self.draft.steps, self.playbook().steps, strict=True)][
            after : self.position
        ]:
            if isinstance(step, s.Open):
                return
            later.rests_on = entry.one_line
        self.missing = entry.one_line

    def _insert(self, at: int, entry: DraftStep) -> None:
        self.draft.steps.insert(at, entry)
        self.position = at + 1

    async def run(self, to: int) -> None:
        """Does the draft's steps from the current position up to step `to`."""
        steps = self.playbook().steps
        while self.position < to:
            entry = self.draft.steps[self.position]
            try:
                ended = await self._do(entry, steps[self.position])
            except DeskhandError:
                self.position += self.has_written(entry)
                raise
            self.position += 1
            if ended:
                self.notes.append(f"A run would end here, as {ended.outcome}.")
                return
            if any(each.state == "kept" for each in self.book.numbered(entry.requests)):
                return

    async def go_back(self, to: int) -> None:
        """Rebuilds the page as it was after step `to`, by doing the steps since the last `open` again."""
        steps = self.playbook().steps[:to]
        start = max((at for at, step in enumerate(steps) if isinstance(step, s.Open)), default=0)
        if any(map(self.has_written, self.draft.steps[start:to])):
            self.position = to
            self.notes.append("Only a write leads to that page, so the browser stays where it is.")
            return
        self.position, self.aside, self.missing = start, False, None
        await (await self.browser()).session.close_page()
        await (self.run(to) if to else self.open_home())

    async def open_home(self) -> None:
        await self._perform((await self.browser()).home, {}, [])

    async def add_to_done_when(self, entry: DraftStep) -> Finding | None:
        """Does a new step of `done_when`. One whose check fails is added too: the job may not be done yet."""
        entry.use_params(self._texts())
        trial = self.draft.copy()
        trial.done_when.append(entry)
        *earlier, step = trial.load(self.find).done_when
        steps = [step] if self.aside or isinstance(step, s.Open) else [*earlier, step]
        finding, _ = await self.prove(steps, entries=trial.done_when[-len(steps) :], goes_on=self.aside)
        has_checks = isinstance(step, s.PageStep) and step.has_checks
        if failed := next((each.error for each in self.outcomes if each.error), None):
            is_its_check = has_checks and self.outcomes[-1].step == step.id
            if not (is_its_check and finding.verdict in ("fails", "missing")):
                raise DeskhandError.of(failed)
            self.notes.append("The step is added all the same, since it should fail until the job is done.")
        elif finding.verdict == "broken":
            raise DeskhandError(Code.BAD_VALUE, finding.why)
        self.draft.done_when.append(entry)
        return finding if has_checks else None

    async def prove(
        self,
        steps: Sequence[s.Step],
        params: Mapping[str, JsonValue] | None = None,
        *,
        entries: Sequence[DraftStep] = (),
        goes_on: bool = False,
        quietly: bool = False,
    ) -> tuple[Finding, dict[str, JsonValue]]:
        """Runs steps of `done_when` with writes blocked, and returns the finding and the values they read."""
        top = self.frame(params)
        self._require_values(steps, top)
        frame, shown = Frame(top.values, top.locale), len(self.outcomes)
        self.aside = goes_on or isinstance(steps[0], NEEDS_NO_PAGE)
        finding, numbers, self.book.may_hold = Finding("holds"), list[int](), False
        try:
            for at, step in enumerate(steps):
                entry = entries[at] if entries else DraftStep(self.draft.steps[0].item)
                try:
                    await self._walk(entry, step, frame)
                except DeskhandError as error:
                    finding = finding_for(describe(step), error.error, denied=False)
                    break
                finally:
                    numbers += entry.requests
        finally:
            self.book.may_hold = True
        denied = [each for each in self.book.numbered(numbers) if self.book.is_unsorted(each)]
        absent = any(isinstance(step, s.PageStep) and step.expects_absence for step in steps)
        if denied and (absent or finding.verdict != "holds"):
            finding = Finding("cannot_tell")
            self.notes += ["A request of the page was blocked, so it may show too little."] * (not quietly)
        if quietly:
            del self.outcomes[shown:]
        return finding, frame.stored

    async def _do(self, entry: DraftStep, step: s.Step) -> Finished | None:
        self.aside, self.book.may_hold = False, True
        browser = await self.browser()
        await browser.session.use_scratch_tab(False)
        if browser.url == "about:blank" and not isinstance(step, NEEDS_NO_PAGE):
            await self.open_home()
        entry.rests_on = self.missing = None if isinstance(step, s.Open) else self.missing
        return await self._walk(entry, step, self.frame())

    async def _walk(self, entry: DraftStep, step: s.Step, top: Frame) -> Finished | None:
        self._require_values(step, top)
        entry.performed = []

        async def perform(step: s.Step, frame: Frame) -> Done:
            match step:
                case s.Ask():
                    return Done(await (await self.browser()).ask(step, frame.values))
                case s.Approve():
                    self.notes.append(f"Step {step.id} is passed. A run may wait there for an approval.")
                    return Done()
                case s.Instruct():
                    message = f"Step {step.id} is for a model, and none is called here. Pass it with: skip"
                    raise DeskhandError(Code.INVALID_INPUT, message)
                case s.Use():
                    used = Library(self.settings.playbooks, os.environ).playbook(step.playbook)
                    given = {name: evaluate(value, frame.values) for name, value in step.params.items()}
                    inner = self.frame(check_params(used, given, frame.locale)).given
                    await walk(used.steps, Frame(inner, frame.locale, round=f"{frame.key(step)}/"), perform)
                    return Done()
            assert isinstance(step, s.PageStep)
            # A rule of `may_write` counts for each pass of a loop, and a used playbook has its own rules.
            counts = all(part.endswith("[1]") for part in frame.round.split("/")[:-1])
            record = entry.performed if counts else []
            return Done(await self._perform(step, frame.values, record, frame.key(step)))

        return await walk([step], top, perform)

    async def _perform(
        self, step: s.Action, values: Values, record: list[tuple[RecordedAction, list[int]]], key: str = ""
    ) -> JsonValue:
        self.require_allowed(step)
        browser, book = await self.browser(), self.book
        shown = worded(step, values)
        if isinstance(step, s.Upload):
            step = step.model_copy(update={"file": literal(str(self._file(step.file, values, browser)))})
        book.step, book.numbers = key or "0", []
        browser.session.gate.expect_writes(JobWrites(self.listed_writes(), dry_run=True))
        value, recorded, failure = await browser.perform(step, values, aside=self.aside)
        exempted = browser.session.gate.take_exemptions()
        self.notes += [str(each) for each in exempted if each.write.kind == "page" or each.withheld]
        is_kept = any(each.state == "kept" for each in book.numbered(book.numbers))
        failure = None if is_kept else failure
        if failure and failure.code == Code.SIGNED_OUT:
            await browser.sign_in()
            if isinstance(step, s.Open):
                value, recorded, failure = await browser.perform(step, values, aside=self.aside)
            else:
                self.notes.append(f"The browser is signed in again. To get the page: back {self.position}")
        record.append((recorded, book.numbers))
        if is_kept and step.checks:
            self.notes.append("The step's check was not tried, since its write was not sent.")
        if any(each.note == "dropped" for each in book.numbered(book.numbers)):
            self.notes.append("The step was done in the page, but its write was not sent.")
        if key or failure:
            error = failure.error if failure else None
            self.outcomes.append(StepOutcome(step=key or "0", action=shown, error=error, value=value))
        if failure:
            raise failure
        return value

    def _file(self, template: str, values: Values, browser: AuthorBrowser) -> Path:
        """The file to upload: a download, one in the site's folder, or one that a param names."""
        name = render(template, values)
        if name in browser.downloads:
            return browser.downloads[name]
        folder = self.files if names(template) or self.confined else folder_of(self.settings, self.site.name)
        if not folder:
            message = "Uploads are off. The operator can allow a folder with `deskhand mcp --files DIR`."
            raise DeskhandError(Code.INVALID_PARAM, message)
        if not (path := path_in(folder, name, self.confined)).is_file():
            raise DeskhandError(
                Code.INVALID_PARAM, f'There is no file "{name}" to upload: {path.absolute()}.'
            )
        return path.absolute()

    def _require_values(self, steps: object, frame: Frame) -> None:
        if missing := sorted(roots(steps) & self.draft.params.keys() - frame.values.keys()):
            raise DeskhandError(Code.INVALID_PARAM, f"Give the param a value first: param {missing[0]}=VALUE")

    def has_written(self, entry: DraftStep) -> bool:
        return any(each.may_have_landed for each in self.book.numbered(entry.requests))

    def _texts(self) -> dict[str, str]:
        return {name: value for name, value in self.given.items() if isinstance(value, str)}
