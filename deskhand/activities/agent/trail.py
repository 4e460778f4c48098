"""Keeps the trail of the agent's actions in the store, for `deskhand learn` and for repairs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from weakref import WeakKeyDictionary

from deskhand.activities.browser.leases import Lease
from deskhand.browser.page.targets import KINDS, Found, find
from deskhand.browser.recording import snapshots as sight
from deskhand.browser.recording.input_events import InputListener
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.learning.directive import SECRET
from deskhand.learning.recorded_trail import Notebook, PageEvent
from deskhand.learning.trail import LONGEST_TRAIL, PageSnapshot, RecordedAction, Sent
from deskhand.playbooks.steps import Action, Drag, Open, Press, Within
from deskhand.runs.reports import StepReport
from deskhand.storage.store import Store, run_folder

_GONE = (Code.BROWSER_LOST, Code.TIMED_OUT)
_LOOKS = ("screenshot", "find", "extract")
_AMENDABLE = 6
_MOST_HEARD = 5_000
_KINDS = {"perform": "action", "sign_in": "sign_in", "back": "back", "switch_tab": "tab", "close_tab": "tab"}


def _folder(run_id: str) -> str:
    return f"{run_folder(run_id)}/trail"


async def load_trail(store: Store, run_id: str, step: str | None = None) -> list[RecordedAction]:
    """In order. With `step`, only what the agent did in the handoff at that step."""
    record = await store.record(run_id)
    # A key that failed with no write runs again, in the same folder.
    use = f"{record.job.started_at.timestamp():.6f}/" if record else ""
    names = [name for name in await store.names(_folder(run_id)) if name.startswith(use)]
    stored = await asyncio.gather(*(store.get(f"{_folder(run_id)}/{name}") for name in names))
    trail = [RecordedAction.model_validate_json(each) for each in stored if each]
    seat = step and f"step-{step.removesuffix('.agent')}"
    return [each for each in trail if seat in (None, each.step.rpartition("-")[0])]


@dataclass
class _Walk:
    """What one lease's footprints share."""

    lease: object
    folder: str
    words: list[str]
    notes: Notebook = field(default_factory=Notebook)
    """The last few footprints, since a gesture may amend them."""
    passed: int = 0
    """How many came before those."""
    page: PageSnapshot = field(default_factory=PageSnapshot)


_walks: WeakKeyDictionary[Session, _Walk] = WeakKeyDictionary()
_ears: WeakKeyDictionary[Session, InputListener] = WeakKeyDictionary()


@dataclass
class TrailWriter:
    """Follows one move of the agent. What it cannot see it leaves out, and the move goes on."""

    store: Store
    seat: str
    _print: RecordedAction = field(default_factory=RecordedAction)
    _is_done: bool = False
    _heard: list[PageEvent] = field(default_factory=list)
    _is_blocked: Callable[[], bool] = bool
    """Whether a native dialog is open, so that the page would not answer."""

    async def before(self, lease: Lease, action: Action, element: Found | None) -> None:
        """`action` is as the model gave it, with its secrets still by name."""
        session, words = lease.session, (await self._walk(lease)).words
        control = page = to = None
        if element or isinstance(action, Press):
            kind = KINDS.get(action.verb, "any") if element else "key"
            control, page = await sight.control_and_page(session, element, kind, words)
        if isinstance(action, Drag):
            to, _ = await sight.control_and_page(session, await _goal(session, action), "any", words)
        clean = type(action).model_validate(sight.scrubbed(action.model_dump(), session.scrubber))
        self._print = RecordedAction(action=clean, control=control, to=to, before=page or PageSnapshot())

    def got(self, value: object) -> None:
        """What the action read. Of a table, the trail keeps only how many rows it had."""
        self._is_done = True
        if value is not None:
            text = str(len(value) if isinstance(value, list) else value)
            self._print = self._print.model_copy(update={"value": text if len(text) < 5_000 else None})

    async def listen(self, lease: Lease, is_blocked: Callable[[], bool]) -> None:
        """Before a gesture, which names nothing, so the page must tell what it landed on."""
        session, self._is_blocked = lease.session, is_blocked
        ears = _ears.setdefault(session, InputListener(session.site, session.scrubber))
        ears.on_event = self._heard.append
        if not is_blocked():
            await ears.follow_this_page(session, (await self._walk(lease)).words)

    async def keep(self, lease: Lease, move: str, report: StepReport) -> None:
        """Once the move is over, however it ended."""
        session, walk = lease.session, await self._walk(lease)
        silent = move in _LOOKS or self._is_blocked() or (report.failure and report.failure.code in _GONE)
        seen = None if silent else await sight.take_snapshot(session, walk.words)
        if ears := _ears.get(session):
            ears.on_event = None
        if lease.over.is_set() or walk.passed > LONGEST_TRAIL:  # The page may be another run's by now.
            return
        footprint = self._footprint(session, walk, move, report, seen)
        footprint = footprint.model_copy(update={"sent": self._sent(report)})
        earlier, trail = list(walk.notes.trail), walk.notes.trail
        if self._heard:
            self._note_gesture(walk, footprint)
        elif not (trail and _is_idle(footprint)):
            trail.append(footprint)
        walk.page = seen or walk.page
        await self._save(walk, earlier)

    def _footprint(
        self, session: Session, walk: _Walk, move: str, report: StepReport, seen: PageSnapshot | None
    ) -> RecordedAction:
        found, scrub = self._print, session.scrubber.text
        before = found.before if found.before.url else walk.page
        after = seen or before.model_copy(update={"url": report.url})
        by_address_bar = (
            move == "gesture" and not self._heard and before.url != after.url and not report.answers
        )
        if move == "refresh" or by_address_bar:
            move, found = "perform", RecordedAction(action=Open(url=report.url))
        kind = _KINDS.get(move) if found.action or move not in ("perform", "sign_in") else None
        unnamed = report.acted and (move != "gesture" or bool(report.answers))
        open_tabs = [sight.tab_number(tab) for tab in session.context.pages]
        file = report.files[-1].name if report.files else None
        # On a busy machine the look that follows an action may run out of time, and the action stands.
        unseen = self._is_done and report.failure and report.failure.code == Code.TIMED_OUT
        news = {
            "step": self.seat,
            "kind": kind or ("unnamed" if unnamed else "look"),
            "before": before if before.url else after,
            "after": after,
            "failed": bool((report.failure and not unseen) or report.halted),
            "value": scrub(found.value) if found.value else file,
            "dialogs": tuple(map(scrub, session.driver.trail.dialogs * report.acted)),
            "closed_its_tab": move in ("perform", "gesture") and before.tab not in (0, *open_tabs),
        }
        return found.model_copy(update=news)

    def _note_gesture(self, walk: _Walk, outcome: RecordedAction) -> None:
        notes = walk.notes
        notes.pages = {walk.page.tab: walk.page}
        for told in self._heard[:_MOST_HEARD]:
            # A password that is typed only in part is one that the scrubber does not know.
            hidden = told.secret and not SECRET.fullmatch(str(told.action.get("text")))
            with suppress(ValueError):
                notes.hear(
                    told.model_copy(update={"action": told.action | {"text": "…"}}) if hidden else told
                )
        notes.trail[:] = [
            each if each.step else each.model_copy(update={"step": self.seat}) for each in notes.trail
        ]
        if notes.trail:
            last = notes.trail[-1]
            notes.amend(
                after=outcome.after,
                sent=last.sent + outcome.sent,
                failed=last.failed or outcome.failed,
                value=outcome.value or last.value,
                closed_its_tab=outcome.closed_its_tab,
            )

    async def _save(self, walk: _Walk, earlier: list[RecordedAction]) -> None:
        for at, (old, new) in enumerate(zip_longest(earlier, walk.notes.trail)):
            key = f"{walk.folder}/{(new or old).step.rpartition('-')[2]:0>8}-{walk.passed + at:05}.json"
            if new is None:
                await self.store.delete(key)
            elif new is not old:
                await self.store.put(key, new.model_dump_json(exclude_none=True).encode())
        walk.passed += len(walk.notes.trail[:-_AMENDABLE])
        del walk.notes.trail[:-_AMENDABLE]

    async def _walk(self, lease: Lease) -> _Walk:
        walk = _walks.get(lease.session)
        if not walk or walk.lease is not lease.over:
            record = await self.store.record(lease.run_id)
            job = record.job if record else None
            said = f"{job.request.directive or ''} {[*job.plan.params.values()]}" if job else ""
            use = job.started_at.timestamp() if job else 0
            walk = _Walk(lease.over, f"{_folder(lease.run_id)}/{use:.6f}", sight.words_in(said))
            _walks[lease.session] = walk
        return walk

    def _sent(self, report: StepReport) -> tuple[Sent, ...]:
        answers = {answer.write_id: answer for answer in report.answers}
        writes = {entry.write.id: entry.write for entry in report.entries}
        return tuple(
            Sent(write=writes[key], **answer.model_dump(include={"state", "http_status", "location"}))
            for key, answer in answers.items()
            if key in writes and answer.state != "blocked"
        )


def _is_idle(footprint: RecordedAction) -> bool:
    return (
        footprint.kind in ("look", "unnamed") and not footprint.sent and footprint.before == footprint.after
    )


async def _goal(session: Session, drag: Drag) -> Found | None:
    view = session.driver
    try:
        return await view.until(lambda: find(view, drag.to, "any", Within()), 0)
    except DeskhandError:  # The drag itself will say so.
        return None
