"""Stores what healing knows about each playbook: its controls' signals, its repairs and its usual writes.

A run reads this memory when it begins, and updates it when it ends.
"""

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
    """With no site, returns the key of the fallback copy, for a URL where the playbook has not run yet."""
    return f"playbooks/{digest(site and site.url, playbook)}/memory.json"


async def _read(store: Store, key: str) -> PlaybookMemory | None:
    stored = await store.get(key)
    with suppress(ValidationError):  # The memory is optional, and the next good run rewrites it.
        return PlaybookMemory.model_validate_json(stored) if stored else None
    return None


async def memory_of(store: Store, site: Site, playbook: str) -> PlaybookMemory:
    own = await _read(store, _key(playbook, site))
    return own or await _read(store, _key(playbook, None)) or PlaybookMemory(playbook=playbook)


async def signals_of(store: Store, run_id: str, step: Action) -> Signals | None:
    """Returns the remembered signals of the control that one of the run's steps targets."""
    if not ((record := await store.intact_record(run_id)) and record.job.request.remembers):
        return None
    plan = record.job.plan
    for playbook in (*_playbooks(plan).values(), login_of(plan.site)):
        # A step reaches the worker without its own done_when.
        if any(step == each.model_copy(update={"done_when": ()}) for each in walk(playbook.steps)):
            return (await memory_of(store, plan.site, playbook.name)).signals.get(
                fingerprints(playbook)[step.id]
            )
    return None


async def memories(store: Store) -> list[PlaybookMemory]:
    keys = [f"playbooks/{name}" for name in await store.names("playbooks") if name.endswith("/memory.json")]
    return [each for each in await asyncio.gather(*(_read(store, key) for key in keys)) if each]


async def repairs_of(store: Store, run_id: str) -> dict[str, tuple[Repair, ...]]:
    """Returns the repairs that the run made or used, by playbook."""
    stored = await store.get(f"{run_folder(run_id)}/repairs.json")
    return _REPAIRS.validate_json(stored) if stored else {}


def _refusal_key(run_id: str) -> str:
    return f"{run_folder(run_id)}/no-repair.txt"


async def refusal_of(store: Store, run_id: str) -> str:
    """Returns why the agent's actions could not be turned into a repair, or an empty string."""
    return (await store.get(_refusal_key(run_id)) or b"").decode()


async def recall(store: Store, plan: Plan | None) -> dict[str, HealingState]:
    """Returns the healing state with which each of the plan's playbooks starts."""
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
    """Updates the memory from the run's record while the block runs. A failure here is only logged."""
    task = asyncio.create_task(_remember(store, record))
    healing = record.state.healing.values() if record.state else ()
    try:
        if any(each.used or each.handovers for each in healing):
            await asyncio.wait([task])  # A caller may ask for the repair as soon as the run has ended.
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
        if not (healing := record.state.healing.get(name)):
            continue
        repairs = {step: healing.repairs[step] for step in healing.used if step not in healing.lapsed}
        good = healing.ended and status == "succeeded" and not job.request.dry_run
        if good and healing.ended == "verified":
            repairs |= await _learned(store, record, playbook, healing)
        if good and job.request.remembers:
            # Rows of a batch end together, and one with no repair must not overwrite another's.
            async with _turns.setdefault(_key(name, job.plan.site), asyncio.Lock()):
                await _update(store, job.plan.site, playbook, healing, repairs, _was_vetted(record))
        if repairs:
            made[name] = tuple(repairs.values())
    if made:
        await store.put(f"{run_folder(job.run_id)}/repairs.json", _REPAIRS.dump_json(made))


async def _update(
    store: Store,
    site: Site,
    playbook: Playbook,
    healing: HealingState,
    repairs: dict[str, Repair],
    decided: bool,
) -> None:
    # The memory is read again, since other runs may have changed it after this one began.
    own = await _read(store, _key(playbook.name, site))
    old = own or await _read(store, _key(playbook.name, None)) or PlaybookMemory(playbook=playbook.name)
    by_id = fingerprints(playbook)
    signals = {name: old.signals[name] for name in by_id.values() if name in old.signals}
    signals |= {by_id[step]: seen.after(signals.get(by_id[step])) for step, seen in healing.seen.items()}
    standing = {placed.step.id: placed for each in old.repairs if (placed := each.placed_in(playbook))}
    for step in (*healing.lapsed, *healing.seen):
        needless = step in standing and step not in repairs and standing[step].spare
        if needless or (step in healing.lapsed and standing.get(step) == healing.repairs.get(step)):
            standing.pop(step, None)
    # The agent's writes become the usual writes only if no unaided run has recorded any.
    unknown = old.writes is None or old.borrowed
    helped = healing.used or healing.handovers
    wrote = healing.wrote if not helped or (unknown and not decided) else None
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
    store: Store, record: Record, playbook: Playbook, healing: HealingState
) -> dict[str, Repair]:
    """Compiles the agent's trail in each handoff into a repair, or stores the reason why it cannot."""
    repairs = {}
    for step, handover in healing.handovers.items():
        from deskhand.activities.agent.trail import load_trail
        from deskhand.runs.healing.aligning import repair_from, values_for
        from deskhand.runs.learning.compiler import repair_steps

        trail = await load_trail(store, record.job.run_id, handover.key)
        wrote = record.state and record.state.ledger.binding([handover.key])
        if wrote and not any(each.sent for each in trail):
            await store.put(_refusal_key(record.job.run_id), _CUT_SHORT.encode())
            continue
        try:
            did = repair_steps(trail, values_for(handover), record.job.plan.site)
        except DeskhandError as error:  # The agent's actions apply only to this run's data.
            await store.put(_refusal_key(record.job.run_id), str(error).encode())
            continue
        if repair := repair_from(handover, did, fingerprints(playbook), record.job.run_id):
            # With no may_write, a person's approval of the agent's write covered only that write.
            vetted = playbook.may_write is None and _was_vetted(record)
            repairs[step] = repair.model_copy(update={"automatic": False}) if vetted else repair
        else:
            await store.put(_refusal_key(record.job.run_id), _NOTHING_NEW.format(step).encode())
    return repairs


def _was_vetted(record: Record) -> bool:
    """Whether a person approved one of the run's writes, or gave a verdict on one."""
    return any(each.verdict == "approved" or each.ends_a_review for each in record.result.decisions)


def _playbooks(plan: Plan) -> dict[str, Playbook]:
    return {each.name: each for each in (plan.playbook, *plan.used.values()) if each}
