"""Run records and markers of earlier formats, as today's."""

from collections.abc import Iterator
from typing import Any

from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.patterns import rule_for_route
from deskhand.playbooks.playbook import Plan
from deskhand.runs.reports import Marker

Json = dict[str, Any]
_CARRIED = (
    *("sealed", "calls", "failures", "attempts", "seconds_used", "place_lost"),
    *("path", "data", "actions", "files", "decisions", "events", "usage"),
)
_FIRST_LOOKS = {"fails": "fails", "holds": "holds", "cannot tell": "cannot_tell", "proved": "fails"}


def from_format_1(record: Json) -> Json:
    """Format 1 kept a `progress` of flags where format 2 keeps a `state` of evidence."""
    fields = {name: value for name, value in record.items() if name != "progress"}
    progress = record.get("progress")
    return fields | {"format": 2, "state": _state(progress, record) if progress else None}


def with_its_rule(marker: Marker, plan: Plan) -> Marker:
    """A marker of format 1 does not say which rule of `may_write` allowed its write."""
    if "rule" in marker.model_fields_set:
        return marker
    senders = plan.used.values() if marker.actor.playbook_round else filter(None, [plan.playbook])
    origins = site_origins(plan.site)
    fitting = {rule_for_route(each.may_write, marker.write, origins) for each in senders} - {None}
    return marker.model_copy(update={"rule": fitting.pop()}) if len(fitting) == 1 else marker


def _state(progress: Json, record: Json) -> Json:
    entries = [_entry(entry) for entry in progress["ledger"]["entries"]]
    marks: Json = {}
    looks: Json = {}
    for key, mark in progress["journal"].items():
        if key.rpartition("/")[2] == "before":
            round = key.removesuffix("before")
            marks[f"{round}start"] = {}
            if verdict := _FIRST_LOOKS.get(mark["value"]):
                markers = [e["marker"] for e in entries if e["actor"]["key"].startswith(round)]
                before = min((m for m in markers if m is not None), default=progress["ledger"]["next_marker"])
                looks[round] = [{"verdict": verdict, "before": before}]
        else:
            marks[key] = _mark(key, mark, progress["skipped"])
    if progress["skip_checks"]:
        marks["settled"] = {"kind": "settled", "confirms": True}
    result = record["result"]
    return {name: progress[name] for name in _CARRIED} | {
        "healing": progress["mending"],
        "ledger": progress["ledger"] | {"entries": entries},
        "journal": {"marks": marks},
        "looks": looks,
        "replies": dict.fromkeys(progress["approved"]),
        "question": _question(result.get("waiting"), entries, record["job"]["request"]["plan"]),
        "ending": _stop(result),
    }


def _entry(entry: Json) -> Json:
    note = entry["note"] or ""
    if " found that it " in note and entry["state"] in ("confirmed", "rejected"):
        return entry | {"evidence": "person"}
    if entry["state"] == "confirmed":
        return entry | {"evidence": "repeated" if note.endswith("its step was repeated") else "check"}
    return entry


def _mark(key: str, mark: Json, skipped: list[str]) -> Json:
    is_note = key.rpartition("/")[2] in ("end", "helped")
    kind = "open" if mark["opens"] else "check" if mark["confirms"] else "note" if is_note else "act"
    why = "did not run, since its page was lost" if key in skipped else None
    return {"kind": kind, "value": mark["value"], "confirms": mark["confirms"], "skipped": why}


def _question(waiting: Json | None, entries: list[Json], plan: Json) -> Json | None:
    """A question that needs an answer is asked again, since the page that wanted it is gone."""
    if not waiting or waiting["kind"] != "approval":
        return None
    if not waiting["write"]:
        return {"waiting": waiting, "memo": f"{waiting['step']} {waiting['question']}"}
    entry = next(each for each in reversed(entries) if each["note"] == "held back for approval")
    # Format 1 did not say which rule asked, so only the fields that all of them ignore may change.
    ignored = [set(approval["ignoring"]) for approval in _approvals(plan) if approval["by"] == waiting["by"]]
    approval = {"by": waiting["by"], "ignoring": sorted(set.intersection(*ignored)) if ignored else []}
    by_agent = entry["actor"]["handoff"] or entry["actor"]["key"] == "agent"
    return {"waiting": waiting, "held": {"entry": entry, "approval": approval}, "agent_goes_on": by_agent}


def _approvals(plan: Json) -> Iterator[Json]:
    yield from (rule["approval"] for rule in plan["site"]["approve"])
    for playbook in filter(None, (plan["playbook"], *plan["used"].values())):
        yield from (rule["approve"] for rule in playbook["may_write"] or () if rule["approve"])


def _stop(result: Json) -> Json | None:
    """Format 1 kept a stop only in the story of the review that it led to, or as the reason for a refusal."""
    said = (result.get("error") or {}).get("message", "")
    refused = any(write["note"] == "the run is ending" for write in result["writes"])
    stopped = result["status"] == "needs_review" and ("The run was stopped." in said or refused)
    return {"code": "stopped", "message": "The run was stopped."} if stopped else None
