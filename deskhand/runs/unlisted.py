"""What a dry run reports of the requests that no rule covers: all of them at once, each with its rule."""

import shlex
from collections.abc import Sequence

from deskhand.core.errors import Code, Error
from deskhand.core.results import SeenRequest
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.ledger import Entry, Ledger
from deskhand.guardrails.writes.listing import narrowest_rule, request_lines, seen_request
from deskhand.guardrails.writes.patterns import line_for
from deskhand.runs.jobs import Job
from deskhand.runs.outcomes import Ending, Failed, Finished, Previewed
from deskhand.runs.state import IN_PROOF

_MOST = 100
_NOTES = {
    "allowed": "a run sends it as a write, since there is no may_write",
    "late": "it came after the held write, and may come before it in a run",
    None: "done_when was denied it",
}


def unlisted_requests(job: Job, ledger: Ledger) -> tuple[SeenRequest, ...]:
    """Lists each kind of request of a dry run that needs a rule, in the order in which they first came."""
    if not job.request.dry_run:
        return ()
    origins = site_origins(job.plan.site)
    entries = [
        entry
        for entry in ledger.entries
        if entry.unlisted or (entry.note == IN_PROOF and entry.write.kind != "beacon")
        if origin_of(entry.write.url) in origins
    ][:_MOST]
    writes = [entry.write for entry in ledger.entries[: 2 * _MOST]]
    kinds: dict[str, list[Entry]] = {}
    for entry in entries:
        kinds.setdefault(narrowest_rule(entry.write, origins, writes), []).append(entry)
    listed = []
    for number, (rule, alike) in enumerate(kinds.items(), 1):
        first = next((entry for entry in alike if entry.unlisted in ("passed", "failed")), alike[0])
        by_action = all(entry.by_action for entry in alike)
        more = {
            "note": _NOTES.get(first.unlisted),
            "may_write": line_for(first.write, origins, key="carrying") if by_action else None,
        }
        request = seen_request(first.write, number, first.actor.step, rule, by_action=by_action)
        listed.append(request.model_copy(update=more))
    return tuple(listed)


def with_unlisted(job: Job, ledger: Ledger, ending: Ending, requests: Sequence[SeenRequest]) -> Ending:
    """Corrects the ending of a dry run that went on where a run would have failed or written."""
    passed = [entry.write for entry in ledger.entries if entry.unlisted == "passed"]
    allowed = [entry for entry in ledger.entries if entry.unlisted == "allowed"]
    cause = ending.error if isinstance(ending, Failed) else None
    if not requests or (cause and cause.code == Code.STOPPED):
        return ending
    listing = requests_text(job.run_id, requests)
    if passed:
        headline = (
            f"Blocked {passed[0].method} {passed[0].url}: it is not in may_write, so a run fails there."
        )
        then = "and came to its end"
        if isinstance(ending, Previewed):
            held = ending.entry
            then = f"to step {held.actor.step}, which would send {held.write.method} {held.write.url}"
        elif cause:
            then = f"until this: {cause.message.splitlines()[0]}"
        message = f"{headline}\nThe dry run went on {then}\n{listing}"
        return Failed(Error(code=Code.WRITE_BLOCKED, message=message, details=cause.details if cause else {}))
    if cause:
        return Failed(cause.model_copy(update={"message": f"{cause.message}\n{listing}"}))
    return Previewed(allowed[0], None) if allowed and isinstance(ending, Finished) else ending


def requests_text(run_id: str, requests: Sequence[SeenRequest]) -> str:
    lines = ["These requests have no rule. None of them was sent:"]
    for request in requests:
        lines += [*request_lines(request), f"    rule: {request.rule}"]
        lines += [f"    or, if it is the job's write, under may_write: {request.may_write}"] * bool(
            request.may_write
        )
    command = f"deskhand rules {shlex.quote(run_id)} --reads N,N --noise N,N"
    advice = "Choose reads only for a request that changes nothing: a dry run will then send it."
    return "\n".join([*lines, f"To add rules to site.yaml: {command}", advice])
