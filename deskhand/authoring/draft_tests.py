"""Tests a draft playbook against its site with dry runs, and selects its `done_when`."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from deskhand.authoring.dry_runs import DryRunner, held_write
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import LAST_PAGE, LastPage, Probe
from deskhand.core.results import Result, WriteResult
from deskhand.guardrails.requests.classification import require_held
from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.naming import ids_in
from deskhand.guardrails.writes.types import Write
from deskhand.planning.plans import with_files
from deskhand.playbooks.library.directives import best_match
from deskhand.playbooks.loading.playbook import Heading, load_playbook
from deskhand.playbooks.loading.yaml_nodes import Node, parse_yaml
from deskhand.playbooks.params import check_params
from deskhand.playbooks.playbook import Plan, Playbook
from deskhand.playbooks.site import Site
from deskhand.runs.healing.matching import mismatch
from deskhand.runs.jobs import RunRequest
from deskhand.runs.learning import drops, json_proofs, skipping
from deskhand.runs.learning.compiler import Draft
from deskhand.runs.learning.directive import amount_of
from deskhand.runs.learning.done_when import Proof, TableProbe
from deskhand.runs.learning.json_proofs import Trial, json_form
from deskhand.runs.learning.may_write import untied_record
from deskhand.runs.learning.yaml_writer import playbook_text
from deskhand.runs.proof.done_when import finding_for

_NOT_THERE = (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND, Code.CHECK_FAILED, Code.SITE_ERROR)
_NOT_THE_DRAFTS_FAULT = (Code.LOGIN_FAILED, Code.SITE_UNREACHABLE, Code.MISSING_SECRET, Code.NO_BROWSER)
_MOST_PROOFS = 3
_MOST_DROP_ROUNDS = 3
_NO_GUARDS = (
    "It has no guards, since one job cannot show when not to do it. It checks neither a record's state nor "
    "an amount, and stops only where the site refuses. Add your own rules as when or approve steps."
)
_ONE_RECORD = "A dry run on another record came to the same write, so the steps fit only one record."
_DROPS = (
    "The dry run did without the requests under drop, so no run sends them. If a page needs one for other "
    "values and it changes nothing, move it to requests.reads in site.yaml."
)
_RECENT = timedelta(hours=1)


@dataclass(frozen=True)
class DraftTestResult:
    playbook: Playbook
    passed: bool
    tested: str
    """How the draft was tested, or why it failed."""
    notes: Sequence[str] = ()


def as_written(playbook: Playbook) -> Playbook:
    """The playbook after writing it as YAML and loading it, so that the saved text is what is tested."""

    def uses_none(node: Node) -> Playbook:
        raise node.fault("a learned playbook uses no other")

    return load_playbook(as_read(playbook_text(playbook)), playbook.name, uses_none)


def as_read(text: str) -> Node:
    """Parses YAML text in the same way as a playbook's file."""
    return parse_yaml(text, Path("draft.yaml"))


@dataclass(frozen=True)
class DraftTester:
    """Tests drafts against one site."""

    runner: DryRunner
    site: Site
    params: Mapping[str, str] = field(default_factory=dict)
    """Values to test with, in place of the job's own."""
    retest: str = "--param"
    """The option with which the user gives such values, for error messages."""

    async def first_to_pass(self, drafts: Sequence[Draft], directive: str) -> DraftTestResult:
        """The result of the first draft that passes, or that of the best draft if none passes."""
        failed = []
        for draft in drafts:
            if draft.faults:
                failed.append(DraftTestResult(draft.playbook, False, " ".join(draft.faults)))
                break
            verdict = await self._try(draft, directive)
            if verdict.passed:
                return verdict
            failed.append(verdict)
        return failed[0]

    async def _try(self, draft: Draft, directive: str) -> DraftTestResult:
        require_held(as_written(draft.playbook), self.site)
        own = not self.params
        records = [draft.values, *draft.others] if own else [draft.values | dict(self.params)]
        draft, result, values = await self._run_on_one_of(draft, records)
        if own and _may_be_done_already(result, draft):
            found = await self._listed_records(draft) or draft.linked
            records += (listed := [each for each in found if each not in records])
            if more := [*listed, *filter(None, [draft.renamed])]:
                draft, result, values = await self._run_on_one_of(draft, more)
        same = values == draft.values
        if values in records[1:] and _goes_to_the_jobs_record(result, draft):
            return DraftTestResult(draft.playbook, False, _ONE_RECORD)
        if why := _fault_in(result, draft, same):
            gone = own and result.error and result.error.code in _NOT_THERE and draft.values
            advice = f" If the job cannot be begun twice, test it on another record with {self.retest}."
            return DraftTestResult(draft.playbook, False, f"The dry run failed. {why}{advice * bool(gone)}")
        tested, playbook = _test_summary(result, draft, values), draft.playbook
        notes = [_DROPS] * bool(playbook.drop) + _respelt_amounts(result, draft)
        if same and draft.others:
            second, other = await self._on_another_record(as_written(playbook), draft)
            if why := _fault_in(second, draft, same_values=False):
                notes.append(f"A dry run on another record failed, so it may fit only some records. {why}")
            elif _is_same_write(result, second):
                return DraftTestResult(playbook, False, _ONE_RECORD)
            else:
                tested += f" {_test_summary(second, draft, other)}"
        if proof := await self._proof(draft, directive):
            playbook = playbook.model_copy(update={"done_when": proof})
            tested += " done_when holds for the job that was done."
            why = skipping.why_not_to_skip(playbook, draft.built, draft.plan)
            playbook = playbook.model_copy(update={"skip_if_done": not why})
            notes.append(skipping.not_added(why) if why else skipping.ADDED)
            if quicker := await json_form(proof, draft.values, self.site.url, partial(self._prove, draft)):
                playbook = playbook.model_copy(update={"done_when": quicker})
                notes.append(json_proofs.USED)
        if not (draft.shown or playbook.done_when):
            why = "The site answered the write, but showed no sign that it took it, and no page proves it."
            return DraftTestResult(playbook, False, f"{why} Write this playbook by hand, with a check.")
        return DraftTestResult(playbook, True, tested, [*_remarks(playbook, draft, directive), *notes])

    async def _run_on_one_of(
        self, draft: Draft, records: Sequence[dict[str, str]]
    ) -> tuple[Draft, Result, dict[str, str]]:
        """Does a dry run on each record in turn, until there is one for which the job is not done."""
        for values in records:
            draft, result = await self._run_with_drops(draft, values)
            if not _may_be_done_already(result, draft):
                break
        return draft, result, values

    async def _listed_records(self, draft: Draft) -> list[dict[str, str]]:
        """Param values for other records, which a dry run reads from the job's list."""
        if not (draft.record_list and (steps := draft.record_list.steps)):
            return []
        others = draft.record_list.others_read((await self._prove(draft, steps, draft.values)).data)
        return [each for each in others if _fits_params(draft.playbook, each)]

    async def _run_with_drops(self, draft: Draft, values: Mapping[str, str]) -> tuple[Draft, Result]:
        """Does a dry run, and returns a draft that drops the pages' requests that the job does not need."""
        result = await self._run(as_written(draft.playbook), values)
        held = held_write(result)
        if held and _is_the_pages_own(held, draft):
            playbook = drops.with_own_writes_dropped(draft.playbook, draft.writes, self.site)
            trial = await self._run(as_written(playbook), values) if playbook != draft.playbook else result
            # The site's answer may have filled in any field, so all of them are compared.
            last = held_write(trial)
            if last and draft.writes and not _difference(draft.writes[0], last, draft, every_field=True):
                draft, result = replace(draft, playbook=playbook), trial
        for _ in range(_MOST_DROP_ROUNDS):
            playbook = drops.with_unneeded_dropped(
                draft.playbook, result.requests, draft.blocked, draft.writes, self.site
            )
            if playbook == draft.playbook:
                break
            draft, result = replace(draft, playbook=playbook), await self._run(as_written(playbook), values)
        return draft, result

    async def _on_another_record(self, playbook: Playbook, draft: Draft) -> tuple[Result, dict[str, str]]:
        """The job may not apply to a record, so a second one is tried after a failure."""
        for values in draft.others:
            result = await self._run(playbook, values)
            if not _fault_in(result, draft, same_values=False):
                break
        return result, values

    async def _proof(self, draft: Draft, directive: str) -> Proof | None:
        """The first `done_when` candidate that holds on the site now."""
        recent = datetime.now(UTC) - draft.at < _RECENT
        for each in draft.proofs[:_MOST_PROOFS]:
            steps = each.steps if isinstance(each, TableProbe) else each
            result = await self._prove(draft, steps, draft.values)
            if result.verdict == "holds":
                found = (
                    each.proofs(result.data, directive, recent=recent)
                    if isinstance(each, TableProbe)
                    else [each]
                )
                if found:
                    return found[0]
        return None

    async def _prove(self, draft: Draft, steps: Proof, values: Mapping[str, str]) -> Trial:
        """Does a dry run of steps that only look."""
        alone = as_written(draft.playbook.model_copy(update={"steps": steps, "may_write": ()}))
        try:
            result = await self._run(alone, values, Probe(looks=True, fetches=True))
        except DeskhandError as error:
            if error.code != Code.INVALID_PARAM or values == draft.values:
                raise
            return Trial("cannot_tell")
        if result.status != "succeeded":
            return Trial(
                finding_for("", result.error, denied=False).verdict if result.error else "cannot_tell"
            )
        page = LastPage.model_validate(result.data.get(LAST_PAGE) or {"url": ""})
        return Trial("holds", result.data, page.fetched)

    async def _run(self, playbook: Playbook, values: Mapping[str, str], probe: Probe | None = None) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            given = {
                name: _with_placeholder_file(playbook, name, text, Path(folder))
                for name, text in values.items()
            }
            plan = Plan(
                site=self.site, playbook=playbook, params=check_params(playbook, given, self.site.locale)
            )
            request = await with_files(RunRequest(plan=plan), self.runner.host.settings, folder=Path())
        result = await self.runner.run(plan, request.files, probe)
        if result.waiting:
            message = f"The dry run needs a person: {result.waiting.question} First run: deskhand login"
            raise DeskhandError(Code.LOGIN_FAILED, f"{message} {self.site.name}")
        if result.error and result.error.code in _NOT_THE_DRAFTS_FAULT:
            raise DeskhandError.of(result.error)
        return result


def _with_placeholder_file(playbook: Playbook, name: str, text: str, folder: Path) -> str:
    """Creates a placeholder for a file param whose file is missing. A dry run uploads nothing."""
    param = playbook.params.get(name)
    if not param or param.type != "file" or Path(text).expanduser().is_file():
        return text
    (folder / Path(text).name).write_bytes(b"A stand-in for a dry run.\n")
    return str(folder / Path(text).name)


def _fits_params(playbook: Playbook, values: Mapping[str, str]) -> bool:
    patterns = ((playbook.params[name].pattern, text) for name, text in values.items())
    return all(re.fullmatch(pattern, text) for pattern, text in patterns if pattern)


def _fault_in(result: Result, draft: Draft, same_values: bool) -> str | None:
    if result.status not in ("previewed", "succeeded"):
        return result.error.message if result.error else f"It ended as {result.status}."
    if healed := [each.step for each in result.repairs if each.playbook == draft.playbook.name]:
        return f"Step {healed[0]} had to be healed."
    if not (held := held_write(result)):
        if draft.writes:
            return "It came to no write."
        other = [
            name for name, text in draft.data.items() if str(result.data.get(name)).lower() != text.lower()
        ]
        return f"It read another value for {' and '.join(other)}." if other and same_values else None
    like = [
        write for write in draft.writes if (write.method, write.operation) == (held.method, held.operation)
    ]
    if not same_values or not like or _is_the_pages_own(held, draft):
        return None
    differences = [_difference(write, held, draft) for write in like]
    return f"Its write is not the one that did the job: {differences[0]}." if all(differences) else None


def _may_be_done_already(result: Result, draft: Draft) -> bool:
    """Whether the job's own change may be why it failed: the record is gone, or a toggle is set."""
    code = result.error and result.error.code
    return bool(draft.writes) and (code in _NOT_THERE or (code == Code.WRITE_BLOCKED and not draft.fields))


def _goes_to_the_jobs_record(result: Result, draft: Draft) -> bool:
    held = held_write(result)
    sent = [(write.url, write.fields) for write in draft.writes if ids_in(write.url)]
    return bool(held and (held.url, held.fields) in sent)


def _is_same_write(one: Result, other: Result) -> bool:
    """Whether two dry runs would send the same to an address with a record's id."""
    first, second = held_write(one), held_write(other)
    return bool(
        first and second and ids_in(first.url) and (first.url, first.fields) == (second.url, second.fields)
    )


def _is_the_pages_own(held: WriteResult, draft: Draft) -> bool:
    """Whether the held write is one that the page sends by itself, such as an early autosave."""
    route = (held.method, held.url.partition("?")[0], held.operation)
    early = held.step != str(len(draft.playbook.steps)) or all(write.route != route for write in draft.writes)
    return early and any(write.route == route for write in draft.own)


def _difference(sent: Write, held: WriteResult, draft: Draft, *, every_field: bool = False) -> str | None:
    """Compares only ids and edited fields, because the job has changed the rest of the record."""
    ids = {name for name in sent.fields if name.rpartition(".")[2].lower() in ("id", "ids", "pk", "pks")}
    compared = {*sent.fields} if sent.method == "GET" else draft.fields | ids
    if every_field:  # A field that only names the control which set a refresh off is no data of the record.
        edited = {words_of(name) for name in draft.fields if name}
        triggers = {name for name, texts in held.fields.items() if edited & {*map(words_of, texts)}}
        compared |= {*sent.fields, *held.fields} - triggers
    compared -= _respelt(sent, held, draft)

    def narrowed(write: Write | WriteResult) -> WriteResult:
        fields = {name: texts for name, texts in write.fields.items() if name in compared}
        return held.model_copy(update={"url": write.url, "fields": fields})

    return mismatch(narrowed(sent), narrowed(held), {})


def _respelt(sent: Write, held: WriteResult, draft: Draft) -> set[str]:
    """The fields that hold a number param's amount in both writes, in two spellings such as 2,5 and 2.5."""
    params = draft.playbook.params
    typed = {text for name, text in draft.values.items() if params[name].type == "number"}
    pairs = ((name, texts, held.fields.get(name, texts)) for name, texts in sent.fields.items())
    return {
        name
        for name, was, now in pairs
        if was != now and {*was} <= typed and [*map(amount_of, was)] == [*map(amount_of, now)]
    }


def _respelt_amounts(result: Result, draft: Draft) -> list[str]:
    held = held_write(result)
    return [
        f'The job sent {name} as "{sent.fields[name][0]}", and the playbook sends "{held.fields[name][0]}". '
        "Check that the site reads both alike."
        for sent in draft.writes[:1]
        if held
        for name in sorted(_respelt(sent, held, draft))
    ]


def _test_summary(result: Result, draft: Draft, values: Mapping[str, str]) -> str:
    changed = ", ".join(f"{name}={text}" for name, text in values.items() if draft.values.get(name) != text)
    run = f"A dry run with {changed}" if changed else "A dry run"
    if not (held := held_write(result)):
        return (
            f"{run} went through every step{', and read the same values' * bool(draft.data and not changed)}."
        )
    fits = "fits may_write" if changed else "is the one that did the job"
    fits = "the page also sends by itself" if _is_the_pages_own(held, draft) else fits
    rest = (
        "" if held.step == str(len(draft.playbook.steps)) else f" The steps after {held.step} were not run."
    )
    return f"{run} came to {held.method} {held.url.partition('?')[0]}, which {fits}.{rest}"


def _remarks(playbook: Playbook, draft: Draft, directive: str) -> list[str]:
    notes = list(draft.notes)
    changes = draft.writes and not any(step.verb == "download" for step in playbook.steps)
    if changes and not playbook.done_when:
        notes.append(
            "No done_when was found, so a write that gets no clear answer will need a person's review."
        )
    if draft.writes and (untied := untied_record(playbook)):
        notes.append(untied)
    try:
        heading = Heading(playbook.name, playbook.directives, playbook.params)
        fits = not directive or bool(best_match(directive, [heading]))
    except DeskhandError:
        fits = False
    if not fits and not draft.notes:
        notes.append("The directive fits its pattern only with quotes round each value.")
    return notes + [_NO_GUARDS] * bool(draft.writes)
