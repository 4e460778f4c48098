"""Proposes the patch for a healed or handed-off run, tests it with a dry run, and applies it."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import JsonValue

from deskhand.activities.playbook_memory import memories, refusal_of, repairs_of
from deskhand.authoring.dry_runs import DryRunner, held_write
from deskhand.authoring.patching import Patch, patched_library, patches_for
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Change, Result
from deskhand.core.settings import Settings
from deskhand.runs.healing.matching import mismatch
from deskhand.runs.healing.repairs import LOGIN
from deskhand.runs.jobs import Record
from deskhand.storage.store import Store, run_folder
from deskhand.workers.hosting import hosting

_OTHER_VALUES = "If the job cannot be done twice, give it another record with --param KEY=VALUE."


class Proposal(Model):
    playbook: str
    run_id: str
    files: tuple[str, ...]
    changes: tuple[Change, ...]
    diff: str
    tested: str
    """How the patch was tested, and with what result."""
    passed: bool | None = None
    """None until the patch has been tested."""
    applied: bool = False
    command: str
    """The command that tests and applies the patch."""


async def proposals(settings: Settings) -> list[Proposal]:
    """The remembered repairs that are not yet in their playbooks, the newest first. No page is opened."""
    store, found = Store(settings), []
    for memory in await memories(store):
        if not memory.repairs or not (record := await store.intact_record(memory.repairs[-1].run_id)):
            continue
        with suppress(DeskhandError):  # The playbook is gone or has a fault, which `check` reports.
            if patches := patches_for(settings.playbooks, await repairs_of(store, record.job.run_id)):
                proposal = _untested(record, patches)
                stored = await store.get(_key(record))
                earlier = Proposal.model_validate_json(stored) if stored else proposal
                found.append((record.job.started_at, earlier if earlier.diff == proposal.diff else proposal))
    newest_first = (proposal for _, proposal in sorted(found, key=lambda each: each[0], reverse=True))
    return list({proposal.run_id: proposal for proposal in newest_first}.values())


async def propose(
    settings: Settings,
    record: Record,
    *,
    apply: bool = False,
    params: Mapping[str, JsonValue] | None = None,
    credentials: Mapping[str, str] | None = None,
) -> Proposal:
    """Builds and tests the run's patch. With `apply`, a patch that passes is written."""
    patches = await patches_of(settings, record)
    async with hosting(settings) as host:
        return await try_patches(
            DryRunner(host, credentials or {}), record, patches, apply=apply, params=params
        )


async def patches_of(settings: Settings, record: Record) -> list[Patch]:
    result = record.result
    if not (repairs := await repairs_of(Store(settings), result.run_id)):
        why = await refusal_of(Store(settings), result.run_id) or _why_none(result)
        raise DeskhandError(Code.INVALID_INPUT, f"The run {result.run_id} has no repair. {why}")
    if not (patches := patches_for(settings.playbooks, repairs)):
        message = (
            f"The steps that {result.run_id} repaired have been edited since, so there is nothing to patch."
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    return patches


async def try_patches(
    runner: DryRunner,
    record: Record,
    patches: Sequence[Patch],
    *,
    apply: bool = False,
    params: Mapping[str, JsonValue] | None = None,
) -> Proposal:
    """Tests the patches with a dry run and stores the proposal. With `apply`, writes them if they pass."""
    settings, old = runner.host.settings, record.job.plan
    assert old.playbook
    with patched_library(settings.playbooks, patches) as library:
        wanted = library.playbook(old.playbook.name).params
        kept = {name: value for name, value in old.params.items() if name in wanted}
        plan = library.plan(playbook=old.playbook.name, params={**kept, **(params or {})})
    dry_run = await runner.run(plan, record.job.request.files)
    passed, tested = _verdict(record.result, dry_run, patches, other_values=plan.params != old.params)
    skipped = {swap.was.id for patch in patches for swap in patch.swaps} - {a.step for a in dry_run.actions}
    if passed and any(step.startswith(LOGIN) for step in skipped):
        tested += " It had a saved login, so the login's steps were tried only in the run itself."
    proposal = _untested(record, patches).model_copy(update={"passed": passed, "tested": tested})
    await runner.host.runs.store.put(_key(record), proposal.model_dump_json().encode())
    for patch in patches if apply and passed else ():
        patch.apply()
    files = tuple(str(patch.path) for patch in patches)
    return proposal.model_copy(update={"applied": apply and passed, "files": files})


def _verdict(real: Result, dry: Result, patches: Sequence[Patch], *, other_values: bool) -> tuple[bool, str]:
    """Whether the dry run reached the same write or result as the real run, and an explanation."""
    replay = f"The dry run {dry.run_id}"
    held = held_write(dry)
    # A dry run drops a page's beacons and goes on, so they are not the run's first write either.
    beacons = {write.url.partition("?")[0] for write in dry.writes if write is not held}
    beacons -= {held.url.partition("?")[0]} if held else set()
    landed = (write for write in real.writes if write.state in ("answered", "confirmed"))
    sent = held_write(real) or next((w for w in landed if w.url.partition("?")[0] not in beacons), None)
    if dry.status not in ("previewed", "succeeded"):
        return False, f"{replay} did not get through. {dry.summary} {_OTHER_VALUES}"
    if dry.repairs:
        more = f"{replay} had to heal step {dry.repairs[0].step} too."
        return False, f"{more} Apply that first, with: deskhand learn {shlex.quote(dry.run_id)} --apply"
    if sent and not held:
        return False, f"{replay} came to no write. {dry.summary} {_OTHER_VALUES}"
    if not held:
        if dry.outcome != real.outcome or dry.data.keys() != real.data.keys():
            return False, f"{replay} took another way. {dry.summary} {_OTHER_VALUES}"
        return True, f"{replay} went through to the end. Like the run, it wrote nothing."
    if not sent:
        return False, f"{replay} came to {held.method} {held.url}, and the run wrote nothing."
    if differs := mismatch(sent, held, {dry.run_id: real.run_id}, other_values=other_values):
        return False, f"{replay} came to another write than the run's: {differs}. {_OTHER_VALUES}"
    how = "has the route and the fields of" if other_values else "matches"
    whose = "was held back" if real.status == "previewed" else "succeeded"
    tested = f"{replay} went up to the write {held.method} {held.url}, which {how} the one that {whose}."
    done = [action.step.rpartition("/")[2] for action in real.actions]
    until = done.index(step) if (step := sent.step.rpartition("/")[2]) in done else len(done)
    # A handoff's write is listed under the step at which the agent took over.
    try_patches = {*done[: until + 1], *(action.step.rpartition("/")[2] for action in dry.actions)}
    if later := {swap.was.id for patch in patches for swap in patch.swaps} & {*done[until:]} - try_patches:
        tested += f" Step {', '.join(sorted(later))} comes after it, and was tried only in the run itself."
    return True, tested


def _untested(record: Record, patches: Sequence[Patch]) -> Proposal:
    run = shlex.quote(record.job.run_id)
    return Proposal(
        playbook=patches[0].playbook.name,
        run_id=record.job.run_id,
        files=tuple(patch.file for patch in patches),
        changes=tuple(c for p in patches for repair in p.repairs for c in repair.changes(p.playbook.name)),
        diff="".join(patch.diff for patch in patches),
        tested=f"Not replayed yet. `deskhand learn {run}` does that.",
        command=f"deskhand learn {run} --apply",
    )


def _why_none(result: Result) -> str:
    if result.status not in ("succeeded", "previewed"):
        return f"Its status is {result.status}, so nothing shows that a repair would be right."
    if not result.verified:
        return "No check confirmed it. Add an `expect` or a `done_when` to the playbook."
    return (
        "What the agent did fits that record alone, or cannot be written as steps. "
        f"`deskhand show {shlex.quote(result.run_id)}` lists its actions."
    )


def _key(record: Record) -> str:
    return f"{run_folder(record.job.run_id)}/proposal.json"
