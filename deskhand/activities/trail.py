"""Keeps the trail of the agent's actions in the store, for `deskhand learn` and for repairs."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from deskhand.activities.leases import Lease
from deskhand.activities.markers import marker_count, markers
from deskhand.activities.messages import Report
from deskhand.browser import recorder_sight as sight
from deskhand.browser.session import Session
from deskhand.browser.targets import Found, find
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.writes import Write
from deskhand.learning.trail import LONGEST_TRAIL, Footprint, Page, Sent
from deskhand.playbooks.steps import Action, Drag, Open, Press, Within
from deskhand.store import Store, run_folder

_GONE = (Code.BROWSER_LOST, Code.TIMED_OUT)
_UNSEEN = ("gesture", "screenshot", "find", "extract")
_KINDS = {"perform": "action", "sign_in": "sign_in", "back": "back", "switch_tab": "tab", "close_tab": "tab"}


def _folder(run_id: str) -> str:
    return f"{run_folder(run_id)}/trail"


async def load_trail(store: Store, run_id: str, step: str | None = None) -> list[Footprint]:
    """In order. With `step`, only what the agent did in the handoff at that step."""
    record = await store.record(run_id)
    # A key that failed with no write runs again, in the same folder.
    use = f"{record.job.started_at.timestamp():.6f}/" if record else ""
    names = [name for name in await store.names(_folder(run_id)) if name.startswith(use)]
    stored = await asyncio.gather(*(store.get(f"{_folder(run_id)}/{name}") for name in names))
    trail = [Footprint.model_validate_json(each) for each in stored if each]
    seat = step and f"step-{step.removesuffix('.agent')}"
    return [each for each in trail if seat in (None, each.step.rpartition("-")[0])]


@dataclass
class _Walk:
    """What one lease's footprints share."""

    lease: object
    folder: str
    words: list[str]
    count: int = 0
    page: Page = field(default_factory=Page)


_walks: WeakKeyDictionary[Session, _Walk] = WeakKeyDictionary()


@dataclass
class Tracker:
    """Follows one move of the agent. What it cannot see it leaves out, and the move goes on."""

    store: Store
    seat: str
    _print: Footprint = field(default_factory=Footprint)

    async def before(self, lease: Lease, action: Action, element: Found | None) -> None:
        """`action` is as the model gave it, with its secrets still by name."""
        session, words = lease.session, (await self._walk(lease)).words
        control = page = to = None
        if element or isinstance(action, Press):
            kind = sight.KINDS.get(action.verb, "any") if element else "key"
            control, page = await sight.control_and_page(session, element, kind, words)
        if isinstance(action, Drag):
            to, _ = await sight.control_and_page(session, await _goal(session, action), "any", words)
        clean = type(action).model_validate(sight.scrubbed(action.model_dump(), session.scrubber))
        self._print = Footprint(action=clean, control=control, to=to, before=page or Page())

    def got(self, value: object) -> None:
        """What the action read. Of a table, the trail keeps only how many rows it had."""
        if value is not None:
            text = str(len(value) if isinstance(value, list) else value)
            self._print = self._print.model_copy(update={"value": text if len(text) < 5_000 else None})

    async def keep(self, lease: Lease, move: str, report: Report) -> None:
        """Once the move is over, however it ended."""
        session, walk, found = lease.session, await self._walk(lease), self._print
        # After a gesture a native dialog may be open, and the page would not answer.
        answers = move not in _UNSEEN and not (report.failure and report.failure.code in _GONE)
        seen = await sight.glance(session, walk.words) if answers else None
        if lease.over.is_set():  # The page may be another run's by now.
            return
        if move == "refresh":
            move, found = "perform", Footprint(action=Open(url=report.url))
        named = found.action is not None or move not in ("perform", "sign_in")
        kind = _KINDS.get(move) if named else None
        before = found.before if found.before.url else walk.page
        after = seen or Page(url=report.url, tab=before.tab)
        open_tabs = [sight.tab_number(tab) for tab in session.context.pages]
        file = report.files[-1].name if report.files else None
        news = {
            "step": self.seat,
            "kind": kind or ("unnamed" if report.acted else "look"),
            "before": before if before.url else after,
            "after": after,
            "sent": await self._sent(lease, report),
            "failed": bool(report.failure or report.halted),
            "value": session.scrubber.text(found.value) if found.value else file,
            "dialogs": tuple(map(session.scrubber.text, session.driver.trail.dialogs * report.acted)),
            "closed_its_tab": kind == "action" and before.tab not in (0, *open_tabs),
        }
        footprint, walk.page = found.model_copy(update=news), seen or walk.page
        looks = footprint.kind == "look"
        idle = not footprint.sent and (before == after if seen else looks) and not kind
        if not (idle and walk.count) and walk.count <= LONGEST_TRAIL:
            walk.count += 1
            attempt = self.seat.rpartition("-")[2]
            content = footprint.model_dump_json(exclude_none=True).encode()
            await self.store.put(f"{walk.folder}/{attempt:0>8}-{walk.count:05}.json", content)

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

    async def _sent(self, lease: Lease, report: Report) -> tuple[Sent, ...]:
        answers = {answer.write_id: answer for answer in report.answers}
        writes: dict[str, Write] = dict(lease.session.released)
        if answers.keys() - writes.keys():  # They were waiting when the action began.
            last = await marker_count(self.store, lease.run_id)
            recent = await markers(self.store, lease.run_id, [*range(max(last - len(answers), 0), last)])
            writes |= {marker.write.id: marker.write for marker in recent.values()}
        return tuple(
            Sent(write=writes[key], **answer.model_dump(include={"state", "http_status", "location"}))
            for key, answer in answers.items()
            if key in writes and answer.state != "blocked"
        )


async def _goal(session: Session, drag: Drag) -> Found | None:
    view = session.driver
    try:
        return await view.until(lambda: find(view, drag.to, "any", Within()), 0)
    except DeskhandError:  # The drag itself will say so.
        return None
