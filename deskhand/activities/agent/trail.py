"""Keeps the trail of the agent's actions in the store, for `deskhand learn` and for repairs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from weakref import WeakKeyDictionary

from deskhand.activities.browser.leases import Lease
from deskhand.browser.page.targets import KINDS, Found, find
from deskhand.browser.recording import snapshots
from deskhand.browser.recording.input_events import InputListener
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Action, Drag, Open, Press, Within
from deskhand.runs.learning.directive import SECRET
from deskhand.runs.learning.recorded_trail import PageEvent, TrailBuilder
from deskhand.runs.learning.trail import LONGEST_TRAIL, PageSnapshot, RecordedAction, Sent
from deskhand.runs.reports import StepReport
from deskhand.storage.store import Store, run_folder

_GONE = (Code.BROWSER_LOST, Code.TIMED_OUT)
_LOOKS = ("screenshot", "find", "extract")
_AMENDABLE = 6
_MOST_PAGE_EVENTS = 5_000
_KINDS = {"perform": "action", "sign_in": "sign_in", "back": "back", "switch_tab": "tab", "close_tab": "tab"}


def _folder(run_id: str) -> str:
    return f"{run_folder(run_id)}/trail"


async def load_trail(store: Store, run_id: str, step: str | None = None) -> list[RecordedAction]:
    """Returns the run's recorded actions in order. With `step`, only those of the handoff at that step."""
    record = await store.record(run_id)
    # A run that failed with no write can run again in the same folder, so each start has a subfolder.
    execution = f"{record.job.started_at.timestamp():.6f}/" if record else ""
    names = [name for name in await store.names(_folder(run_id)) if name.startswith(execution)]
    stored = await asyncio.gather(*(store.get(f"{_folder(run_id)}/{name}") for name in names))
    trail = [RecordedAction.model_validate_json(each) for each in stored if each]
    prefix = step and f"step-{step.removesuffix('.agent')}"
    return [each for each in trail if prefix in (None, each.step.rpartition("-")[0])]


@dataclass
class _LeaseTrail:
    """The part of the trail that is kept in memory during one lease."""

    lease: object
    folder: str
    words: list[str]
    notes: TrailBuilder = field(default_factory=TrailBuilder)
    """The last few recorded actions, which a later gesture may still amend."""
    passed: int = 0
    """How many actions were recorded before those in `notes`."""
    page: PageSnapshot = field(default_factory=PageSnapshot)


_trails: WeakKeyDictionary[Session, _LeaseTrail] = WeakKeyDictionary()
_listeners: WeakKeyDictionary[Session, InputListener] = WeakKeyDictionary()


@dataclass
class TrailWriter:
    """Records one move of the agent.

    Details that cannot be captured are left out, and never fail the move.
    """

    store: Store
    label: str
    _action: RecordedAction = field(default_factory=RecordedAction)
    _is_done: bool = False
    _page_events: list[PageEvent] = field(default_factory=list)
    _is_blocked: Callable[[], bool] = bool
    """Whether a native dialog is open, so that the page would not answer."""

    async def before_action(self, lease: Lease, action: Action, element: Found | None) -> None:
        """Captures the control and the page. `action` still has its secrets as placeholders."""
        session, words = lease.session, (await self._trail_of(lease)).words
        control = page = to = None
        if element or isinstance(action, Press):
            kind = KINDS.get(action.verb, "any") if element else "key"
            control, page = await snapshots.control_and_page(session, element, kind, words)
        if isinstance(action, Drag):
            to, _ = await snapshots.control_and_page(session, await _goal(session, action), "any", words)
        clean = type(action).model_validate(snapshots.scrubbed(action.model_dump(), session.scrubber))
        self._action = RecordedAction(action=clean, control=control, to=to, before=page or PageSnapshot())

    def record_value(self, value: object) -> None:
        """Records the value that the action read. For a table, only the number of rows is kept."""
        self._is_done = True
        if value is not None:
            text = str(len(value) if isinstance(value, list) else value)
            self._action = self._action.model_copy(update={"value": text if len(text) < 5_000 else None})

    async def before_gesture(self, lease: Lease, is_blocked: Callable[[], bool]) -> None:
        """Listens for input events, since only the page knows which control a gesture lands on."""
        session, self._is_blocked = lease.session, is_blocked
        listener = _listeners.setdefault(session, InputListener(session.site, session.scrubber))
        listener.on_event = self._page_events.append
        if not is_blocked():
            await listener.follow_this_page(session, (await self._trail_of(lease)).words)

    async def finish(self, lease: Lease, move: str, report: StepReport) -> None:
        """Adds the move to the stored trail, whether it succeeded or failed."""
        session, kept = lease.session, await self._trail_of(lease)
        silent = move in _LOOKS or self._is_blocked() or (report.failure and report.failure.code in _GONE)
        seen = None if silent else await snapshots.take_snapshot(session, kept.words)
        if listener := _listeners.get(session):
            listener.on_event = None
        if lease.ended_event.is_set() or kept.passed > LONGEST_TRAIL:  # The page may be another run's by now.
            return
        recorded = self._recorded_action(session, kept, move, report, seen)
        recorded = recorded.model_copy(update={"sent": self._sent(report)})
        earlier, trail = list(kept.notes.trail), kept.notes.trail
        if self._page_events:
            self._note_gesture(kept, recorded)
        elif not (trail and _is_idle(recorded)):
            trail.append(recorded)
        kept.page = seen or kept.page
        await self._save(kept, earlier)

    def _recorded_action(
        self, session: Session, kept: _LeaseTrail, move: str, report: StepReport, seen: PageSnapshot | None
    ) -> RecordedAction:
        found, scrub = self._action, session.scrubber.text
        before = found.before if found.before.url else kept.page
        after = seen or before.model_copy(update={"url": report.url})
        by_address_bar = (
            move == "gesture" and not self._page_events and before.url != after.url and not report.answers
        )
        if move == "refresh" or by_address_bar:
            move, found = "perform", RecordedAction(action=Open(url=report.url))
        kind = _KINDS.get(move) if found.action or move not in ("perform", "sign_in") else None
        unnamed = report.acted and (move != "gesture" or bool(report.answers))
        open_tabs = [snapshots.tab_number(tab) for tab in session.driver.pages]
        file = report.files[-1].name if report.files else None
        # On a busy machine the look after an action may time out, although the action succeeded.
        unseen = self._is_done and report.failure and report.failure.code == Code.TIMED_OUT
        fields = {
            "step": self.label,
            "kind": kind or ("unnamed" if unnamed else "look"),
            "before": before if before.url else after,
            "after": after,
            "failed": bool((report.failure and not unseen) or report.halted),
            "value": scrub(found.value) if found.value else file,
            "dialogs": tuple(map(scrub, session.driver.history.dialogs * report.acted)),
            "closed_its_tab": move in ("perform", "gesture") and before.tab not in (0, *open_tabs),
        }
        return found.model_copy(update=fields)

    def _note_gesture(self, kept: _LeaseTrail, outcome: RecordedAction) -> None:
        notes = kept.notes
        notes.pages = {kept.page.tab: kept.page}
        for event in self._page_events[:_MOST_PAGE_EVENTS]:
            # The scrubber cannot recognize a password that has been typed only in part.
            hidden = event.secret and not SECRET.fullmatch(str(event.action.get("text")))
            with suppress(ValueError):
                notes.add_event(
                    event.model_copy(update={"action": event.action | {"text": "…"}}) if hidden else event
                )
        notes.trail[:] = [
            each if each.step else each.model_copy(update={"step": self.label}) for each in notes.trail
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

    async def _save(self, kept: _LeaseTrail, earlier: list[RecordedAction]) -> None:
        for at, (old, new) in enumerate(zip_longest(earlier, kept.notes.trail)):
            key = f"{kept.folder}/{(new or old).step.rpartition('-')[2]:0>8}-{kept.passed + at:05}.json"
            if new is None:
                await self.store.delete(key)
            elif new is not old:
                await self.store.put(key, new.model_dump_json(exclude_none=True).encode())
        kept.passed += len(kept.notes.trail[:-_AMENDABLE])
        del kept.notes.trail[:-_AMENDABLE]

    async def _trail_of(self, lease: Lease) -> _LeaseTrail:
        kept = _trails.get(lease.session)
        if not kept or kept.lease is not lease.ended_event:
            record = await self.store.intact_record(lease.run_id)
            job = record.job if record else None
            said = f"{job.request.directive or ''} {[*job.plan.params.values()]}" if job else ""
            execution = job.started_at.timestamp() if job else 0
            kept = _LeaseTrail(
                lease.ended_event, f"{_folder(lease.run_id)}/{execution:.6f}", snapshots.words_in(said)
            )
            _trails[lease.session] = kept
        return kept

    def _sent(self, report: StepReport) -> tuple[Sent, ...]:
        answers = {answer.write_id: answer for answer in report.answers}
        writes = {entry.write.id: entry.write for entry in report.entries}
        return tuple(
            Sent(write=writes[key], **answer.model_dump(include={"state", "http_status", "location"}))
            for key, answer in answers.items()
            if key in writes and answer.state != "blocked"
        )


def _is_idle(recorded: RecordedAction) -> bool:
    return recorded.kind in ("look", "unnamed") and not recorded.sent and recorded.before == recorded.after


async def _goal(session: Session, drag: Drag) -> Found | None:
    view = session.driver
    try:
        return await view.until(lambda: find(view, drag.to, "any", Within()), 0)
    except DeskhandError:  # The drag itself will report the error.
        return None
