"""What the store remembers of each playbook: read as a run begins, and brought up to date as it ends."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from pydantic import TypeAdapter, ValidationError

from deskhand.core.base_model import digest
from deskhand.core.errors import DeskhandError
from deskhand.playbooks.playbook import Plan, Playbook
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Action
from deskhand.playbooks.values import walk
from deskhand.runs.healing.repairs import HealingState, PlaybookMemory, Repair, fingerprints, login_of
from deskhand.runs.healing.signals import Signals
from deskhand.runs.jobs import Record
from deskhand.storage.store import Store, run_folder

_REPAIRS = TypeAdapter(dict[str, tuple[Repair, ...]], config={"defer_build": True})
_log = logging.getLogger(__name__)
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
_CUT_SHORT = "The browser was lost before the agent's last action was noted. The next run tries again."
_NOTHING_NEW = (
    "The agent did only what the playbook says, or what its steps cannot stand in for. "
    "If the page was just slow, give step {} a longer timeout."
)


def _key(playbook: str, site: Site | None) -> str:
    """With no site, the copy that stands in at an address where the playbook has not run yet."""
    return f"playbooks/{digest(site and site.url, playbook)}/memory.json"


async def _read(store: Store, key: str) -> PlaybookMemory | None:
    stored = await store.get(key)
    with suppress(ValidationError):  # It is only a help, and the next good run writes it anew.
        return PlaybookMemory.model_validate_json(stored) if stored else None
    return None


async def memory_of(store: Store, site: Site, playbook: str) -> PlaybookMemory:
    own = await _read(store, _key(playbook, site))
    return own or await _read(store, _key(playbook, None)) or PlaybookMemory(playbook=playbook)


async def signals_of(store: Store, run_id: str, step: Action) -> Signals | None:
    """What is remembered of the control of one of the run's steps."""
    if not ((record := await store.record(run_id)) and record.job.request.remembers):
        return None
    plan = record.job.plan
    for playbook in (*_playbooks(plan).values(), login_of(plan.site)):
        if step in walk(playbook.steps):
            return (await memory_of(store, plan.site, playbook.name)).signals.get(
                fingerprints(playbook)[step.id]
            )
    return None


async def memories(store: Store) -> list[PlaybookMemory]:
    keys = [f"playbooks/{name}" for name in await store.names("playbooks") if name.endswith("/memory.json")]
    return [each for each in await asyncio.gather(*(_read(store, key) for key in keys)) if each]


async def repairs_of(store: Store, run_id: str) -> dict[str, tuple[Repair, ...]]:
    """Those that the run made or went by, for each playbook."""
    stored = await store.get(f"{run_folder(run_id)}/repairs.json")
    return _REPAIRS.validate_json(stored) if stored else {}


def _refusal_key(run_id: str) -> str:
    return f"{run_folder(run_id)}/no-repair.txt"


async def refusal_of(store: Store, run_id: str) -> str:
    """Why what the agent did could not be made into steps, where that is known."""
    return (await store.get(_refusal_key(run_id)) or b"").decode()


async def recall(store: Store, plan: Plan | None) -> dict[str, HealingState]:
    if not plan:
        return {}

    async def one(playbook: Playbook) -> HealingState:
        memory = await memory_of(store, plan.site, playbook.name)
        placed = (repair.placed_in(playbook) for repair in memory.repairs if repair.automatic)
        return HealingState(
            repairs={repair.step.id: repair for repair in placed if repair},
            writes=memory.writes,
            borrowed=memory.borrowed,
            known=tuple(step for step, name in fingerprints(playbook).items() if name in memory.signals),
        )

    playbooks = _playbooks(plan)
    return dict(zip(playbooks, await asyncio.gather(*map(one, playbooks.values())), strict=True))


@asynccontextmanager
async def remembering(store: Store, record: Record) -> AsyncIterator[None]:
    """Stores what the run has found, beside the work of the block. A fault in that fails no run."""
    task = asyncio.create_task(_remember(store, record))
    mending = record.state.healing.values() if record.state else ()
    try:
        if any(each.used or each.handovers for each in mending):
            await asyncio.wait([task])  # Whoever sees the run ended may ask for its repair at once.
        yield
    finally:
        [fault] = await asyncio.gather(task, return_exceptions=True)
        if fault:
            _log.warning("What the run %s found could not be stored.", record.job.run_id, exc_info=fault)


async def _remember(store: Store, record: Record) -> None:
    job, status = record.job, record.result.status
    if not record.state or status not in ("succeeded", "previewed"):
        return
    made: dict[str, tuple[Repair, ...]] = {}
    login = login_of(job.plan.site)
    for name, playbook in (_playbooks(job.plan) | {login.name: login}).items():
        if not (mending := record.state.healing.get(name)):
            continue
        repairs = {step: mending.repairs[step] for step in mending.used if step not in mending.lapsed}
        good = mending.ended and status == "succeeded" and not job.request.dry_run
        if good and mending.ended == "verified":
            repairs |= await _learned(store, record, playbook, mending)
        if good and job.request.remembers:
            # Rows of a batch end together, and one with no repair would write over another's.
            async with _turns.setdefault(_key(name, job.plan.site), asyncio.Lock()):
                await _update(store, job.plan.site, playbook, mending, repairs, _was_vetted(record))
        if repairs:
            made[name] = tuple(repairs.values())
    if made:
        await store.put(f"{run_folder(job.run_id)}/repairs.json", _REPAIRS.dump_json(made))


async def _update(
    store: Store,
    site: Site,
    playbook: Playbook,
    mending: HealingState,
    repairs: dict[str, Repair],
    decided: bool,
) -> None:
    # It is read again, as other runs may have ended since this one began.
    own = await _read(store, _key(playbook.name, site))
    old = own or await _read(store, _key(playbook.name, None)) or PlaybookMemory(playbook=playbook.name)
    by_id = fingerprints(playbook)
    signals = {name: old.signals[name] for name in by_id.values() if name in old.signals}
    signals |= {by_id[step]: seen.after(signals.get(by_id[step])) for step, seen in mending.seen.items()}
    standing = {placed.step.id: placed for each in old.repairs if (placed := each.placed_in(playbook))}
    for step in (*mending.lapsed, *mending.seen):
        needless = step in standing and step not in repairs and standing[step].spare
        if needless or (step in mending.lapsed and standing.get(step) == mending.repairs.get(step)):
            standing.pop(step, None)
    # The agent's writes set the bounds only where no run of the playbook's own steps has.
    unknown = old.writes is None or old.borrowed
    helped = mending.used or mending.handovers
    wrote = mending.wrote if not helped or (unknown and not decided) else None
    new = PlaybookMemory(
        playbook=playbook.name,
        signals=signals,
        repairs=tuple((standing | repairs).values()),
        writes=wrote or old.writes,
        borrowed=old.borrowed and not wrote,
    )
    if new != (own or PlaybookMemory(playbook=playbook.name)):
        copy = new.model_copy(update={"repairs": (), "borrowed": True})
        await asyncio.gather(
            store.put(_key(playbook.name, site), new.model_dump_json().encode()),
            store.put(_key(playbook.name, None), copy.model_dump_json().encode()),
        )


async def _learned(
    store: Store, record: Record, playbook: Playbook, mending: HealingState
) -> dict[str, Repair]:
    repairs = {}
    for step, handover in mending.handovers.items():
        from deskhand.activities.agent.trail import load_trail
        from deskhand.learning.compiler import repair_steps
        from deskhand.runs.healing.aligning import repair_from, values_for

        trail = await load_trail(store, record.job.run_id, handover.key)
        wrote = record.state and record.state.ledger.binding([handover.key])
        if wrote and not any(each.sent for each in trail):
            await store.put(_refusal_key(record.job.run_id), _CUT_SHORT.encode())
            continue
        try:
            did = repair_steps(trail, values_for(handover), record.job.plan.site)
        except DeskhandError as error:  # What the agent did fits this record alone.
            await store.put(_refusal_key(record.job.run_id), str(error).encode())
            continue
        if repair := repair_from(handover, did, fingerprints(playbook), record.job.run_id):
            # With no may_write, a person's yes to the agent's write was for that one write.
            vetted = playbook.may_write is None and _was_vetted(record)
            repairs[step] = repair.model_copy(update={"automatic": False}) if vetted else repair
        else:
            await store.put(_refusal_key(record.job.run_id), _NOTHING_NEW.format(step).encode())
    return repairs


def _was_vetted(record: Record) -> bool:
    """A person has approved one of its writes, or given a verdict on one."""
    return any(each.verdict == "approved" or each.ends_a_review for each in record.result.decisions)


def _playbooks(plan: Plan) -> dict[str, Playbook]:
    return {each.name: each for each in (plan.playbook, *plan.used.values()) if each}
