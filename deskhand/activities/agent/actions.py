"""One of the agent's browser actions, with what it led to. It runs on the worker that holds the browser."""

import asyncio
import importlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urljoin
from weakref import WeakKeyDictionary

from pydantic import JsonValue
from temporalio import activity

from deskhand.activities.agent.messages import ActionOutcome, CellActionResult, MoveCall
from deskhand.activities.agent.screenshots import ScreenActions, require_its_origin
from deskhand.activities.agent.trail import TrailWriter
from deskhand.activities.browser.files import local_copy
from deskhand.activities.browser.leases import Lease
from deskhand.activities.browser.steps import Steps, Work
from deskhand.agent import calls, code_functions, moves
from deskhand.agent.outcomes import failure_words, plain_words, value_words, write_words
from deskhand.browser.agent import agent_actions as roaming
from deskhand.browser.agent import guards, panel, scripts
from deskhand.browser.agent.page_map import PageMap, PageMapper
from deskhand.browser.runtime.masking import masked_screenshot
from deskhand.browser.session import Session
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action, Click, Download, Fill, Open, Read, ReadTable, Request, Upload
from deskhand.runs.reports import StepReport
from deskhand.storage.store import Store

_LONGEST_TRANSFER_SECONDS = 300
_MOST_LEFTOVERS = 5
_NOT_SENT = (Code.WRITE_BLOCKED, Code.SITE_UNREACHABLE)


@dataclass
class _Shown:
    """The map as the model knows it."""

    map: PageMap
    changes: int = 0
    """How many characters of changes it has been sent since the whole map."""


class AgentActions:
    def __init__(self, steps: Steps, store: Store) -> None:
        self._steps, self._store = steps, store
        self._shown: WeakKeyDictionary[Session, _Shown] = WeakKeyDictionary()

    @activity.defn
    async def agent_action(self, call: MoveCall) -> StepReport:
        if isinstance(call.move, calls.RunCell):
            return await self._run_cell(call, call.move)
        acted = await self._do(call)
        return acted.report.model_copy(
            update={"value": acted.outcome and acted.outcome.model_dump(mode="json")}
        )

    async def _run_cell(self, call: MoveCall, cell: calls.RunCell) -> StepReport:
        await asyncio.to_thread(importlib.import_module, "deskhand.activities.agent.cells")
        from deskhand.activities.agent.cells import CellRunner

        try:
            lease = self._steps.lease(call.seat)
        except DeskhandError as error:
            return StepReport(failure=error.error)
        shown = self._shown.get(lease.session)
        return await CellRunner(call, lease, self._store, self._do, shown.map.text if shown else "").run(cell)

    async def _do(self, call: MoveCall) -> CellActionResult:
        """The one way to the browser, for a tool call, a function of a cell and a gesture alike."""
        act = _Act(call, self._steps, self._store, TrailWriter(self._store, call.seat.label))
        pages = isinstance(call.move, calls.Perform) and isinstance(call.move.action, ReadTable | Download)
        timeout = _LONGEST_TRANSFER_SECONDS if pages else None
        report = await self._attempt(act, act.perform, timeout)
        if not act.lease:
            return CellActionResult(report)
        if (
            report.failure
            and report.failure.code not in moves.SEAT_GONE
            and not (report.halted or act.unseen)
        ):
            looked = await self._attempt(act, act.look, None)
            lost = looked.failure and looked.failure.code in moves.SEAT_GONE
            report = _joined(report, looked, looked.failure if lost else report.failure)
        await act.tracker.keep(act.lease, call.move.kind, report)
        acted = self._outcome(act, act.lease, report)
        if call.options.demo and acted.outcome:
            panel.log(act.lease.session, acted.outcome.told.text, "error" if report.failure else "action")
        return acted

    async def _attempt(self, act: "_Act", work: Work, timeout: float | None) -> StepReport:
        """A write that the page made while the model thought may end an attempt before it has begun."""
        attempt = partial(self._steps.attempt, act.call.seat, "job", work, timeout)
        opens = not moves.gives_input(act.call.move)
        report = await attempt(opens=opens)
        # These give input that the report does not count as acting, or may be tried only once.
        unsure = work != act.look and isinstance(act.call.move, calls.Back | calls.UseTab | calls.SignInCall)
        for _ in range(_MOST_LEFTOVERS):
            failure = report.failure
            if not failure or failure.code not in _NOT_SENT or report.acted or report.halted or unsure:
                break
            act.notes = ["A write that the page made by itself was not sent."]
            again = await attempt(opens=opens)
            report = _joined(report, again, again.failure)
        return report

    def _outcome(self, act: "_Act", lease: Lease, report: StepReport) -> CellActionResult:
        scrub, move, now = lease.session.scrubber, act.call.move, None if act.unseen else act.map
        before = None if isinstance(move, calls.LookCall) else self._shown.get(lease.session)
        events = now.events_since(before.map) if now and before else []
        page, whole = self._news(lease.session, before, now) if now else ("", False)
        sight, surprise = act.sight, bool(events)
        if act.call.mode == "vision":  # The map only serves to notice what happened.
            page, whole, surprise = "", False, bool(now and before and now.document != before.map.document)
        kept = [f'Kept the file "{file.name}" ({file.size:,} bytes).' for file in report.files]
        news = [*write_words(report.answers, lease.session.released, lease.refusals), *act.notes, *kept]
        words = [*news, *events]
        if report.halted:
            words = ["Its write was held back, and not sent."]
        elif report.failure:
            words.insert(0, failure_words(report.failure, wrote=bool(report.answers)))
        elif not words:
            scrolled = now.scroll_since(before.map) if now and before else None
            words = [
                plain_words(
                    moves.verb_of(move), scrolled, shows=bool(page or act.content or act.image or act.unseen)
                )
            ]
        text = scrub.text(f"{act.words}: {' '.join(words)}{sight and chr(10)}{sight}")
        content = scrub.text(act.content)
        outcome = ActionOutcome(
            action=scrub.text(act.words),
            told=calls.ToolResult(text=text, content=content, page=page, whole=whole, image=act.image),
            surprise=surprise,
            state=digest(now and now.looks, content, act.image if sight else None),
            sight=sight,
            value=scrub.text(act.value) if isinstance(act.value, str) else act.value,
        )
        return CellActionResult(report, outcome, [scrub.text(each) for each in news], scrub.value(act.result))

    def _news(self, session: Session, before: _Shown | None, now: PageMap) -> tuple[str, bool]:
        """The changes, or the whole map where that is less to read than all the changes since the last."""
        if before and before.map.document == now.document:
            changes = now.changes_since(before.map)
            if before.changes + len(changes) < len(now.text):
                self._shown[session] = _Shown(now, before.changes + len(changes))
                return changes, False
        self._shown[session] = _Shown(now)
        return now.text, True


@dataclass
class _Act:
    """One action, and what is known of it so far. A failure may end it at any point."""

    call: MoveCall
    steps: Steps
    store: Store
    tracker: TrailWriter
    lease: Lease | None = None
    words: str = ""
    notes: list[str] = field(default_factory=list)
    content: str = ""
    value: str | bool | None = None
    image: str | None = None
    map: PageMap | None = None
    sight: str = ""
    result: JsonValue = None
    """What a function of a cell gives."""

    @property
    def unseen(self) -> bool:
        """A cell does it, so no model reads the page afterwards."""
        return self.call.mode == "code" and not isinstance(self.call.move, calls.LookCall)

    async def perform(self, lease: Lease) -> None:
        self.lease, move, driver = lease, self.call.move, lease.session.driver
        self.words = moves.verb_of(move)
        lease.refusals.clear()
        gate, blinders = lease.session.gate, self.call.blinders
        gate.watch.blinders = blinders
        private = lease.secrets or self.call.sealed or lease.session.site.login or lease.session.site.tls
        gate.reach.roaming = blinders.scope == "navigate" and not private
        eyes = ScreenActions(self.call, lease, self.store)
        if isinstance(move, calls.Gesture):
            await self.tracker.listen(lease, lambda: eyes.blocked)
            try:
                await eyes.perform(move, self.steps.secrets(lease, self.call.sealed))
            finally:
                self.words = eyes.words or self.words
        elif not isinstance(move, calls.LookCall):
            async with eyes.by_name():
                await self._by_name(lease, eyes, move)
        if self.call.mode == "vision" and not isinstance(move, calls.LookCall) and not moves.only_looks(move):
            await asyncio.sleep(self.call.options.screenshot_delay)
        await self.look(lease)
        if self.map and self.map.challenged and await lease.session.wait_out_captcha():
            await self.look(lease)
        if withheld := sorted(gate.reach.withheld):
            self.notes.append(f"The page may not reach {', '.join(withheld[:3])[:200]}, outside the site.")
            gate.reach.withheld.clear()
        driver.raise_unexpected()  # A dialog that came late must not be put down to the next action.

    async def _by_name(self, lease: Lease, eyes: ScreenActions, move: calls.Move) -> None:
        session, driver = lease.session, lease.session.driver
        match move:
            case calls.Perform():
                pointed = {"target": await eyes.screen.target_at(*move.at)} if move.at else {}
                await self._act(lease, move.action.model_copy(update=pointed))
            case calls.SignInCall():
                target = await eyes.screen.target_at(*move.at) if move.at else move.target
                await roaming.begin_sign_in(session, target)
                await self._act(lease, Click(target=target))
            case calls.Find():
                self.words = f'find "{move.text}"'
                self.result = self.content = await self._mapper(lease).find(move.text)
            case calls.Extract():
                self.content = await self._mapper(lease).extract(move.ref, move.part)
            case calls.ScreenshotCall():
                await self._show(lease, await masked_screenshot(driver, session.scrubber))
            case calls.Back():
                await roaming.back(driver)
            case calls.UseTab():
                await roaming.use_tab(driver, move.number, close=move.kind == "close_tab")
            case calls.Refresh():
                await roaming.refresh(session)
            case calls.Evaluate():
                self.result = await scripts.evaluate(
                    session, move.source, move.args, confirm=move.confirm, checked=self.call.checked
                )
            case calls.Get(kind="get_html" | "get_text"):
                get = scripts.get_html if move.kind == "get_html" else scripts.get_text
                self.result = await get(session, move.of)
            case calls.Get(kind="get_title"):
                self.result = await scripts.get_title(session)
            case calls.Get():
                self.result = code_functions.state(
                    driver.url, await scripts.get_title(session), (await self._mapper(lease).map()).text
                )

    async def _show(self, lease: Lease, image: bytes) -> None:
        name = f"agent-{digest(image.hex())[:12]}.png"
        self.image = (await self.store.add_file(lease.run_id, name, image)).name

    async def look(self, lease: Lease) -> None:
        eyes, mode, options = ScreenActions(self.call, lease, self.store), self.call.mode, self.call.options
        if mode == "vision" or (not self.unseen and (options.use_vision or options.viewport)):
            sight = await eyes.look()
            if mode == "vision":
                self.sight = " ".join(filter(None, [f"The page is {sight.url[:300]}", sight.note]))
            if sight.png and (mode == "vision" or options.use_vision):
                await self._show(lease, sight.png)
        if eyes.blocked:
            return
        await lease.session.driver.settle()
        if self.unseen:
            return
        try:
            self.map = await self._mapper(lease).map()
        except DeskhandError as error:
            if error.code != Code.TIMED_OUT:
                raise
            # The action did not fail, and a model that thought so would do it again.
            self.notes.append("The page is too busy to be mapped. Use look.")

    def _mapper(self, lease: Lease) -> PageMapper:
        session, call = lease.session, self.call
        return PageMapper(
            session.driver, session.scrubber.text, call.may.write, call.pointing, call.blinders.hidden
        )

    async def _act(self, lease: Lease, action: Action) -> None:
        session = lease.session
        self.words, element = describe(action), None
        if target := getattr(action, "target", None):
            element = await roaming.identify(session.driver, target, action)
            self.words = self.words.replace(f"ref={target[0].ref}", element.text)
        if element and isinstance(action, Fill):
            require_its_origin(self.call, action.text, [element.frame.url])
        if isinstance(action, Open | Request) and session.driver.url.startswith("http"):
            # A model reads an address as a browser does; a playbook's goes under the site's base path.
            with suppress(ValueError):
                action = action.model_copy(update={"url": urljoin(session.driver.url, action.url)})
        await self.tracker.before(lease, action, element)
        action = await guards.guard_action(
            session, action, element, self.steps.secrets(lease, self.call.sealed)
        )
        if isinstance(action, Upload):
            path = await local_copy(self.store, lease, action.file, self.call.files)
            action = action.model_copy(update={"file": path})
        self.result = value = await session.perform(action)
        self.tracker.got(value)
        if session.acted:
            self.notes += [f'Accepted the dialog "{text[:200]}".' for text in session.driver.trail.dialogs]
        if isinstance(action, Read) and isinstance(value, str | bool):
            self.value, self.content = value, f"{action.store_as} = {value}"
        elif isinstance(action, ReadTable | Request) and not self.unseen:
            self.content = value_words(session.scrubber.value(value))


def _joined(first: StepReport, second: StepReport, failure: Error | None) -> StepReport:
    """Two attempts as one, with the writes of both."""
    return second.model_copy(
        update={
            "failure": failure,
            "acted": first.acted or second.acted,
            "entries": first.entries + second.entries,
            "held": second.held or first.held,
            "answers": first.answers + second.answers,
            "dropped": first.dropped + second.dropped,
            "files": first.files + second.files,
            "screenshot": (second.screenshot or first.screenshot) if failure else None,
            "duration_ms": first.duration_ms + second.duration_ms,
        }
    )
