"""The rules for an agent's job: which plan and which proof are valid, and when the job is done."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Deed, JobPlan, Proof
from deskhand.guardrails.writes import naming
from deskhand.guardrails.writes.binding import Binding, records_in
from deskhand.guardrails.writes.deeds import MOVES_MONEY
from deskhand.guardrails.writes.ledger import AGENT_KEY, Entry, intended_writes
from deskhand.playbooks.dates import date_spellings
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.library.hosts import require_planned_site
from deskhand.playbooks.site import PUBLIC_WEB
from deskhand.playbooks.steps import Check, Expect, Open, Step, Within
from deskhand.playbooks.templates import literal
from deskhand.runs.context import RunContext
from deskhand.runs.outcomes import InDoubt
from deskhand.runs.proof.done_when import DoneWhen, Finding
from deskhand.runs.state import ATTEMPTS, RunState

MOST_PROOFS = 100


def why_plan_is_invalid(plan: JobPlan, directive: str) -> str | None:
    """A plan may not bring in a record's number or an amount that the directive does not have."""
    for record in plan.records if plan.changes else ():
        if not naming.is_quoted_from(record, directive):
            return f'the record "{record}" is not in the job. Copy it as it is written'
    numbers = naming.amounts_in(directive)
    spare = numbers.difference(*(naming.amounts_in(each) for each in plan.records))
    for value in plan.values if plan.changes and spare and not plan.derives else ():
        if (amounts := naming.amounts_of(value)) and not amounts & numbers:
            return f'the value "{value}" is not in the job. Copy it as it is written, or set derives'
    return None


def require_right_site(run: RunContext) -> None:
    """Raises unless the job is to run where its plan says."""
    plan, request = run.state.plan, run.job.request
    if run.site.url == PUBLIC_WEB.url and not run.browses:
        raise DeskhandError(
            Code.NO_PLAYBOOK,
            f"No playbook fits {quoted(request.directive or '')}, and it names no site. Only a question "
            "about the public web needs none. To leave it to a model, add --site or --start-url.",
        )
    given = [*(plan.records + plan.values if plan else ()), *map(str, request.params.values())]
    require_planned_site(run.site, request.directive or "", plan.address if plan else None, given)


def why_not_named(record: str, binding: Binding) -> str | None:
    """Returns why the agent may not name this record as the job's, or None."""
    if any(naming.is_record(record, each) for each in binding.records):
        return None
    if binding.plan.records and not binding.plan.described:
        return f"the job names its own records: {', '.join(binding.plan.records[:5])}"
    if len(binding.named) >= binding.most_records:
        return f"you have named all the records that the job is for: {', '.join(binding.named[:5])}"
    return None


def _texts_of(proof: Proof) -> list[str]:
    return [*proof.row.values(), *proof.expect, *proof.absent]


def records_of(proof: Proof, binding: Binding) -> list[str]:
    """Returns the plan's records that the proof looks at.

    A record that is added to another, as a version is to a project, is known by its own texts.
    """
    plan = binding.plan
    texts = [each for each in plan.values if not (naming.amounts_of(each) or naming.is_short(each))]
    if plan.creates and len(binding.records) == 1 and texts and _values_of(proof, texts, None) == texts:
        return [*binding.records]
    return [
        each
        for each in binding.records
        if naming.is_in_path(each, proof.url)
        or any(naming.says(t, naming.key_of(each)) for t in _texts_of(proof))
    ]


def _values_of(proof: Proof, values: Sequence[str], locale: str | None) -> list[str]:
    def shows(text: str, value: str) -> bool:
        return naming.has_value(text, value, locale) or bool(
            naming.amounts_of(value) & (naming.amounts_in(text) | naming.hours_in(text))
        )

    return [each for each in values if any(shows(text, each) for text in _texts_of(proof))]


def _is_a_records_page(url: str, binding: Binding) -> bool:
    parts = naming.segments_in(url)
    return "".join(parts[-1:]).isdigit() or any(naming.is_in_path(each, url) for each in binding.records)


def why_proof_is_unfit(proof: Proof, binding: Binding, locale: str | None) -> str | None:
    """A proof must name a record and the values. A word of the plan may be another on the site."""
    values = binding.plan.values
    if not all(each.strip() for each in _texts_of(proof)) or not (proof.expect or proof.absent):
        return "it expects nothing"
    if binding.records and not records_of(proof, binding):
        return (
            f"it must name the record ({binding.records[0]}): in row on a list, in expect on the record's "
            "own page, or in absent if the job deletes or renames it"
        )
    if "delete" in binding.deeds and not (values or proof.expect) and _is_a_records_page(proof.url, binding):
        return "that page will be gone, and an error page proves nothing. Give a list that has the record now"
    amounts = [each for each in values if naming.amounts_of(each)]
    needed = amounts or ([] if binding.records else [*values])
    if needed and not _values_of(proof, needed, locale):
        return f"it must expect the job's value ({needed[0]})"
    if not (binding.records or values or binding.plan.derives):
        return "it names nothing of the job. Call name_record first"
    return None


def may_gain_row(proof: Proof, binding: Binding) -> bool:
    """Whether the job could bring about the proof's row. A row that only names the record must be there."""
    names_only = all(any(naming.is_record(t, each) for each in binding.records) for t in proof.row.values())
    adds_a_record = binding.plan.creates or bool(binding.deeds & MOVES_MONEY)
    return adds_a_record or not names_only


def steps_of(proof: Proof, deeds: Set[Deed], locale: str | None = None) -> tuple[Step, ...]:
    """Returns the proof as the steps of a `done_when`.

    A row that is to be deleted cannot be looked into afterwards, so its other texts must leave the page.
    """
    within = Within(row={literal(column): literal(text) for column, text in proof.row.items()})
    checks = [
        # A cell may show an amount with its currency, and in a format that no one could know beforehand.
        Check(
            kind="expect",
            text=literal(t),
            within=within,
            contains=bool(proof.row and naming.amounts_of(t)),
            spellings=date_spellings(t, locale)
            or (naming.spellings_of(t, as_hours=not deeds & MOVES_MONEY) if proof.row else ()),
        )
        for t in proof.expect
    ]
    for text in proof.absent:
        check = Check(kind="expect_no", text=literal(text), within=within)
        is_rows_own = "delete" not in deeds or proof.expect or check.denies_its_row
        checks.append(check if is_rows_own else Check(kind="expect_no", text=check.text))
    return Open(id="done_when.1", url=literal(proof.url)), Expect(id="done_when.2", checks=tuple(checks))


@dataclass(frozen=True)
class AgentDoneWhen(DoneWhen):
    """A `done_when` that the agent stated. It speaks only of the writes to the records that it names."""

    records: tuple[str, ...] = ()
    label: str = ""

    @classmethod
    def of(cls, run: RunContext, proof: Proof) -> "AgentDoneWhen":
        assert run.binding
        records, label = tuple(records_of(proof, run.binding)), f"{AGENT_KEY} {proof.model_dump_json()}"
        steps = steps_of(proof, run.binding.deeds, run.site.locale)
        return cls(run, steps, run.frame({}), by_agent=True, records=records, label=label)

    @property
    def name(self) -> str:
        return self.label

    def writes(self) -> list[Entry]:
        entries = self.run.state.ledger.under("")
        return [each for each in entries if each.bound and set(each.bound.records) <= set(self.records)]


async def take_proof(run: RunContext, proof: Proof) -> str | Finding | None:
    """Runs the agent's proof, and keeps it if it fails. Returns why it is not kept, or None.

    A text is in Deskhand's own words. A `Finding` may quote the page.
    """
    state, binding = run.state, run.binding
    assert binding
    if unfit := why_proof_is_unfit(proof, binding, run.site.locale):
        return unfit
    if len(state.proofs) >= MOST_PROOFS:
        return f"a job may have {MOST_PROOFS} at most"
    done_when = AgentDoneWhen.of(run, proof)
    if done_when.writes() and all(each.bound and not each.bound.own for each in done_when.writes()):
        return "the write has been sent, and a proof must be seen to fail before it"
    found = await done_when.ask(aside=True, tries=ATTEMPTS)
    if found.verdict == "holds":
        return "it holds already, so it cannot prove a write. If the job needs none, end with success false"
    if found.verdict not in ("fails", "missing"):
        return found
    if found.lacks_row and not may_gain_row(proof, binding):
        return "that page has no such row now. Give a list that has it, or use expect with no row"
    replaced = [each for each in state.proofs if tuple(records_of(each, binding)) == done_when.records]
    state.keep_proof(proof, replaced)
    return None


async def prove(run: RunContext) -> InDoubt | None:
    """Runs each proof of the agent's after its writes. The writes of one that does not hold are in doubt."""
    state = run.state
    for proof in state.proofs:
        done_when = AgentDoneWhen.of(run, proof)
        writes = [each for each in done_when.writes() if each.evidence is None]
        doubted = tuple(each for each in writes if each.in_doubt)
        if not writes or (doubted and done_when.why_it_cannot_settle(doubted)):
            continue
        found = await done_when.poll(aside=True, decides=bool(doubted))
        if found.verdict != "holds":
            return InDoubt(tuple(writes), str(found))
        if doubted:
            state.settle_by_done_when(doubted)
    return None


def what_is_lacking(state: RunState, binding: Binding) -> str | None:
    """Returns what the plan asks for and the run does not show, or None if the job is done."""
    plan, intended = binding.plan, intended_writes(state.ledger)
    if plan.file and not (state.files or intended):
        return "No file was made"
    if not plan.changes:
        idle = plan.in_page and not any(each.step.startswith(AGENT_KEY) for each in state.actions)
        return "Nothing was done in the page" if idle else None
    entries = [
        each
        for each in state.ledger.under("")
        if each.bound and (each.evidence or (each in intended and not each.bound.own))
    ]
    bounds = [each.bound for each in entries if each.bound]
    # A playbook that the agent ran has its own checks, and may find that there is nothing to do.
    calls = [
        call
        for call in state.calls
        if call.outcome or any(each.actor.sender == call.step for each in intended)
    ]
    if not (bounds or calls):
        return "Only the page's own writes went out" if state.ledger.binding() else "No write went out"
    changed = {record for each in bounds for record in each.records}
    changed |= {record for call in calls for record in records_in(call.params, binding)}
    if left := [each for each in binding.records if each not in changed]:
        return f'No write went out for "{left[0]}"'
    sent = {value for each in bounds for value in each.values}
    if not calls and (left := [each for each in plan.values if each not in sent]):
        return f'No write carried "{left[0]}"'
    return None
