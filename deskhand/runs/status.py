"""The result of a run, as a pure function of its state and of how it ended."""

import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import JsonValue

from deskhand.core.errors import Code, Error
from deskhand.core.results import Result, Skipped, Status, WriteResult
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.objections import SITE_SAYS
from deskhand.playbooks.steps import PageStep
from deskhand.playbooks.values import walk
from deskhand.runs.healing.repairs import changes_in
from deskhand.runs.jobs import Job
from deskhand.runs.outcomes import Ending, Failed, Finished, InDoubt, Previewed
from deskhand.runs.proof.evidence import held_from_the_start, is_verified
from deskhand.runs.proof.exempted import exemptions_to_report, with_exemptions
from deskhand.runs.state import RunState
from deskhand.runs.unlisted import unlisted_requests, with_unlisted

_FIELDS_SHOWN = 12
_WRITES_IN_A_REVIEW = 20
_NAMED = 5
"""How many writes or steps a summary names. The result's own fields have them all."""
_HELD_FROM_THE_START = (
    "done_when held from the start, so the job may have been done before this run. "
    "With skip_if_done: true in the playbook, such a run sends nothing and ends as already_done."
)
_ABSENT_FROM_THE_START = (
    "done_when held from the start: what it expects to be gone was not there. "
    "It may have been removed before this run, or a value of the job may be mistyped."
)
_NAME_THE_REFUSAL = (
    "If the site's message always means that nothing was saved, list its fixed words under rejected_when "
    "in site.yaml. Such a run then fails with no review."
)


def snapshot(job: Job, state: RunState, now: datetime, status: Status, *, brief: bool = False) -> Result:
    """A `brief` one leaves out the writes, which are slow to describe by the thousand."""
    playbook = job.plan.playbook
    return Result(
        run_id=job.run_id,
        status=status,
        directive=job.request.directive,
        playbook=playbook.name if playbook else None,
        path=state.path,
        data=state.data,
        files=tuple(dict.fromkeys(state.files)),
        actions=tuple(state.actions),
        writes=() if brief else tuple(entry.result() for entry in state.ledger.entries),
        usage=state.usage,
        duration_ms=max(round((now - job.started_at).total_seconds() * 1000), 0),
        started_at=job.started_at,
        decisions=tuple(state.decisions),
        repairs=changes_in(state.healing),
        plan=state.plan,
        named_records=tuple(state.named_records),
        done_when=tuple(state.proofs),
        allowed_reads=tuple(each.line for each in state.allowed_reads),
    )


def result_of(job: Job, state: RunState, ending: Ending, now: datetime) -> Result:
    """`ending` is what `RunState.end` gave."""
    skipped = tuple(
        Skipped(step=key.removesuffix("/end"), why=mark.skipped)
        for key, mark in state.journal.marks.items()
        if mark.skipped
    )
    tried = {action.step for action in state.actions}
    tried |= {decision.step for decision in state.decisions if decision.verdict != "stopped"}
    not_tried = tuple(dict.fromkeys(key for key in state.upcoming if key not in tried))
    named = state.named_records and f"The agent took the job to mean {_listed(state.named_records, ', ')}."
    account = " ".join(
        filter(
            None,
            [named or "", *_on_whose_word(state), _allowed(state), _skipped(skipped), _not_tried(not_tried)],
        )
    )
    requests = unlisted_requests(job, state.ledger)
    ending = with_unlisted(job, state.ledger, ending, requests)
    ending = with_exemptions(state, ending, dry_run=job.request.dry_run)
    fields: dict[str, object] = {"skipped": skipped, "not_tried": not_tried, "requests": requests}
    status: Status
    match ending:
        case Finished(outcome, summary):
            wrote = bool(state.ledger.under(""))
            verified = is_verified(state.ledger, state.journal) and (wrote or bool(job.plan.playbook))
            ended = f"Ended as {outcome}." if outcome else "Done, and checked." if verified else "Done."
            status, fields = "succeeded", fields | {"outcome": outcome, "verified": verified}
            summary = summary or f"{ended} {_written(state, name_them=bool(skipped or not_tried))}"
        case Previewed(entry):
            write = spell_out(entry.result(), limit=100)
            status, summary, account = (
                "previewed",
                f"Nothing was sent. Step {entry.actor.step} would send {write}",
                "",
            )
        case Failed(error):
            cause = error.message.partition("\n")[0]
            status, fields = "stopped" if error.code == Code.STOPPED else "failed", fields | {"error": error}
            summary = f"{cause}{'' if cause.endswith(('.', '?')) else '.'} {_written(state, name_them=True)}"
        case InDoubt():
            error = doubt_error(job.run_id, state, ending)
            status, fields = "needs_review", fields | {"error": error}
            others = len(state.ledger.under("")) > len(state.under_review())
            summary = error.message.partition("\n")[0] + f" {_written(state, name_them=True)}" * others
    may_be_a_repeat = status == "succeeded" and bool(state.ledger.under(""))
    if (status in ("failed", "needs_review") or may_be_a_repeat) and _held_from_the_start(job, state):
        summary += f" {_ABSENT_FROM_THE_START if _proves_an_absence(job) else _HELD_FROM_THE_START}"
    exempted = "" if "error" in fields else exemptions_to_report(state, ending)
    fields["summary"] = " ".join(filter(None, (summary, account, exempted))).strip()
    return snapshot(job, state, now, status).model_copy(update=fields)


def unstored(result: Result, error: Error, *, fenced: bool) -> Result:
    """The result of a run whose record could not be stored. Unless `fenced`, it may lack a write."""
    was = f"The run's result could not be stored. It was {result.status}: {result.summary}"
    doubtful = result.status == "needs_review" or not fenced
    return result.model_copy(
        update={
            "status": "needs_review" if doubtful else "failed",
            "verified": False,
            "summary": was,
            "error": Error(code=Code.INTERNAL, message=f"{was}\n{error.message}"),
        }
    )


def _held_from_the_start(job: Job, state: RunState) -> bool:
    """Whether that is so for the run's playbook, or for the used playbook in which the run ended."""
    step = state.upcoming[0] if state.upcoming else ""
    rounds = [round for round in state.looks if round.endswith("/") and step.startswith(round)]
    if (playbook := job.plan.playbook) and playbook.done_when and not playbook.skip_if_done:
        rounds.append("")
    return any(
        held_from_the_start(state.looks.get(round, []), state.ledger.under(round), state.ledger)
        for round in rounds
    )


def _proves_an_absence(job: Job) -> bool:
    """Whether a `done_when` of the job expects an absence, which holds for a mistyped name too."""
    playbooks = filter(None, (job.plan.playbook, *job.plan.used.values()))
    steps = (step for playbook in playbooks for step in walk(playbook.done_when))
    return any(isinstance(step, PageStep) and step.expects_absence for step in steps)


def _written(state: RunState, *, name_them: bool) -> str:
    writes = state.ledger.under("")
    count = {0: state.nothing_written, 1: "1 write went out"}.get(
        len(writes), f"{len(writes)} writes went out"
    )
    if not (writes and name_them):
        return f"{count}."
    words = {"confirmed": "landed", "answered": "was answered, with no check", "unknown": "may have landed"}
    numbers = _numbers_within_steps(state)
    told = [f"{numbers.get(e.write.id, 'that')} of step {e.actor.step} {words[e.state]}" for e in writes]
    return f"{count}: {_listed(told, '; ')}."


def _numbers_within_steps(state: RunState) -> dict[str, str]:
    """By id, "write N" for each write that its step does not identify, since the step sent several."""
    sent = Counter(entry.actor.step for entry in state.ledger.released())
    numbered = enumerate(state.ledger.entries, 1)
    return {entry.write.id: f"write {number}" for number, entry in numbered if sent[entry.actor.step] > 1}


def _on_whose_word(state: RunState) -> list[str]:
    judged = [entry for entry in state.ledger.entries if entry.evidence == "person"]
    of = {write: f"{number} of " for write, number in _numbers_within_steps(state).items()}
    told = [f"{entry.note} ({of.get(entry.write.id, '')}step {entry.actor.step})" for entry in judged]
    return [f"On a person's word, with no check: {_listed(told, '; ')}."] if told else []


def _allowed(state: RunState) -> str:
    lines = _listed([f"`{each.line}`" for each in state.allowed_reads], ", ")
    return f"So that no person is asked again, add to requests.reads in site.yaml: {lines}." if lines else ""


def _skipped(skipped: Sequence[Skipped]) -> str:
    return f"Skipped: {_listed([f'step {s.step} {s.why}' for s in skipped], '; ')}." if skipped else ""


def _not_tried(steps: Sequence[str]) -> str:
    return f"Never tried: step{'s' * (len(steps) > 1)} {_listed(steps, ', ')}." if steps else ""


def _listed(items: Sequence[str], separator: str) -> str:
    more = f"{separator}and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return separator.join(items[:_NAMED]) + more


def doubt_error(run_id: str, state: RunState, doubt: InDoubt) -> Error:
    """What a person is told when Deskhand cannot know whether a write landed."""
    doubted, cause = state.under_review(), doubt.cause
    screenshot = cause.details.get("screenshot") if cause else None
    lines = [
        "A write may or may not have landed, and Deskhand will not send it again."
        if len(doubted) == 1
        else f"{len(doubted):,} writes may or may not have landed, and Deskhand will not send them again.",
        cause.message.partition("\nScreenshot: ")[0] if cause else "",
        doubt.why,
    ]
    if len(doubted) > _WRITES_IN_A_REVIEW:
        lines.append(f"The last {_WRITES_IN_A_REVIEW} follow; --json has them all.")
    for number, entry in list(doubted.items())[-_WRITES_IN_A_REVIEW:]:
        lines.append(f"Write {number}, sent by step {entry.actor.step}: {spell_out(entry.result())}")
        lines.append(f"Came back: {_came_back(entry)}")
    quotes_the_site = any((entry.note or "").startswith(SITE_SAYS) for entry in doubted.values())
    lines.append(_NAME_THE_REFUSAL if quotes_the_site else "")
    lines.append(f"Look in the site itself for {'that change' if len(doubted) == 1 else 'each change'}.")
    lines.append(f"The page as it was: {screenshot}" if screenshot else "")
    ways = _ways_out(f"deskhand resolve {shlex.quote(run_id)}", list(doubted))
    lines += [f"{when:<20}{command}" for when, command in ways.items()]
    writes: list[JsonValue] = [
        {"number": number, **entry.result().model_dump(mode="json")} for number, entry in doubted.items()
    ]
    details: dict[str, JsonValue] = {"writes": writes, "screenshot": screenshot, "commands": [*ways.values()]}
    return Error(code=Code.WRITE_IN_DOUBT, message="\n".join(filter(None, lines)), details=details)


def _ways_out(resolve: str, numbers: list[int]) -> dict[str, str]:
    if len(numbers) == 1:
        ways = {"If it is there:": f"{resolve} --landed", "If it is not there:": f"{resolve} --not-landed"}
    else:
        each = " ".join(f"--write {number}=VERDICT" for number in numbers[:_NAMED])
        more = " ..." * (len(numbers) > _NAMED)
        ways = {"With landed or not-landed as each VERDICT: ": f"{resolve} {each}{more}"}
    return ways | {"To give up:": f"{resolve} --abandon"}


def spell_out(write: WriteResult, limit: int = _FIELDS_SHOWN) -> str:
    fields = [f"{name}={value!r}" for name, values in write.fields.items() for value in values]
    if len(fields) > limit:
        fields[limit:] = [f"and {len(fields) - limit} more"]
    request = " ".join(filter(None, (write.method, write.url, write.operation)))
    return f"{request} with {', '.join(fields)}" if fields else request


def _came_back(entry: Entry) -> str:
    status = f"HTTP {entry.http_status}" if entry.http_status else "no answer"
    status += f" to {entry.location}" if entry.location else ""
    return f"{status} ({entry.note})" if entry.note else status
