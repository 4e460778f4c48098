"""The activity that performs one of the agent's browser actions and describes the outcome to the model.

It runs on the worker that holds the run's browser.
"""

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
from deskhand.activities.agent.screenshots import ScreenActions, require_secret_origin
from deskhand.activities.agent.trail import TrailWriter
from deskhand.activities.browser.leases import Lease
from deskhand.activities.browser.steps import Steps, Work, local_copy
from deskhand.agent import calls, code_functions, moves, prompts
from deskhand.agent.outcomes import (
    failure_words,
    host_words,
    plain_words,
    value_words,
    without_copies,
    write_words,
)
from deskhand.browser.agent import guards, panel, scripts
from deskhand.browser.agent.agent_actions import (
    back,
    begin_sign_in,
    identify,
    open_tab,
    refresh,
    use_tab,
    without_references,
)
from deskhand.browser.agent.page_map import PageMap, PageMapper
from deskhand.browser.page.driver import masked_screenshot
from deskhand.browser.session import Session
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action, Click, Download, Fill, Open, Read, ReadTable, Request, Upload
from deskhand.runs.reports import StepReport
from deskhand.storage.store import Store

_LONGEST_TRANSFER_SECONDS = 300
_MOST_RETRIES = 5
_NOT_SENT = (Code.WRITE_BLOCKED, Code.SITE_UNREACHABLE)


@dataclass
class _ShownMap:
    """The page map that the model was last shown."""

    map: PageMap
    changes: int = 0
    """How many characters of changes the model has been sent since the last whole map."""


class AgentActions:
    def __init__(self, steps: Steps, store: Store) -> None:
        self._steps, self._store = steps, store
        self._shown: WeakKeyDictionary[Session, _ShownMap] = WeakKeyDictionary()

    @activity.defn
    async def agent_action(self, call: MoveCall) -> StepReport:
        """Performs one move or runs one code cell. The report's `value` is an ActionOutcome."""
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
            lease = self._steps.lease(call.attempt)
        except DeskhandError as error:
            return StepReport(failure=error.error)
        shown = self._shown.get(lease.session)
        return await CellRunner(call, lease, self._store, self._do, shown.map.text if shown else "").run(cell)

    async def _do(self, call: MoveCall) -> CellActionResult:
        """Performs one move. Tool calls, gestures and the functions of a cell all go through here."""
        act = _ActionInProgress(call, self._steps, self._store, TrailWriter(self._store, call.attempt.label))
        pages = isinstance(call.move, calls.Perform) and isinstance(call.move.action, ReadTable | Download)
        timeout = _LONGEST_TRANSFER_SECONDS if pages else None
        report = await self._attempt(act, act.perform, timeout)
        if not act.lease:
            return CellActionResult(report)
        if (
            report.failure
            and report.failure.code not in moves.PAGE_LOST
            and not (report.halted or act.in_cell)
        ):
            act.lease.is_looking = True
            try:
                looked = await self._attempt(act, act.look, None)
            finally:
                act.lease.is_looking = False
            lost = looked.failure and looked.failure.code in moves.PAGE_LOST
            report = _joined(report, looked, looked.failure if lost else report.failure)
        await act.trail.finish(act.lease, call.move.kind, report)
        acted = self._outcome(act, act.lease, report)
        if call.options.demo and acted.outcome:
            panel.log(act.lease.session, acted.outcome.result.text, "error" if report.failure else "action")
        return acted

    async def _attempt(self, act: "_ActionInProgress", work: Work, timeout: float | None) -> StepReport:
        """Runs `work`, and retries it if a blocked write ended it before it gave any input.

        The page may have made that write by itself while the model was thinking.
        """
        run = partial(self._steps.run_attempt, act.call.attempt, "job", work, timeout, _leave_proof)
        opens = not moves.gives_input(act.call.move)
        report = await run(opens=opens)
        # These moves are not retried: their input does not count as `acted`, or only one try is allowed.
        unsure = work != act.look and isinstance(act.call.move, calls.Back | calls.UseTab | calls.SignInCall)
        for _ in range(_MOST_RETRIES):
            failure = report.failure
            if not failure or failure.code not in _NOT_SENT or report.acted or report.halted or unsure:
                break
            act.notes = ["A write that the page made by itself was not sent."]
            again = await run(opens=opens)
            report = _joined(report, again, again.failure)
        return report

    def _outcome(self, act: "_ActionInProgress", lease: Lease, report: StepReport) -> CellActionResult:
        """Builds what the model is told about the action. Secrets are scrubbed from all of it."""
        scrub, move, now = lease.session.scrubber, act.call.move, None if act.in_cell else act.map
        before = None if isinstance(move, calls.LookCall) else self._shown.get(lease.session)
        events = now.events_since(before.map) if now and before else []
        page, whole = self._page_update(lease.session, before, now) if now else ("", False)
        screen_note, surprise = act.screen_note, bool(events)
        if act.call.mode == "vision":  # In vision mode the map only detects a change of page.
            page, whole, surprise = "", False, bool(now and before and now.document != before.map.document)
        kept = [f'Kept the file "{file.name}" ({file.size:,} bytes).' for file in report.files]
        refusals = without_copies(lease.refusals, report.answers, lease.session.released)
        writes = write_words(report.answers, lease.session.released, refusals, report.entries)
        may_read = any(each.startswith(("POST ", "WS ")) for each in refusals)
        hint = [prompts.BLOCKED_READS] * (act.call.may.ask_read and may_read)
        blocked = " ".join([*write_words((), {}, refusals), *hint])
        effects = [*writes, *hint, *act.notes, *kept]
        sentences = [*effects, *events]
        shows = bool(page or act.content or act.image or act.in_cell)
        # Most third parties only gather statistics, so one is named only when an action gets nowhere.
        is_stuck = bool(report.failure) or not (sentences or shows)
        if report.halted:
            sentences = ["Its write was held back, and not sent."]
        elif report.failure:
            sentences.insert(0, failure_words(report.failure, wrote=bool(report.answers)))
        elif not sentences:
            scrolled = now.scroll_since(before.map) if now and before else None
            sentences = [plain_words(moves.verb_of(move), scrolled, shows=shows)]
        if is_stuck:
            sentences += host_words(lease.session.gate.allowed_hosts.newly_withheld())
        text = scrub.text(f"{act.description}: {' '.join(sentences)}{screen_note and chr(10)}{screen_note}")
        content = scrub.text(act.content)
        outcome = ActionOutcome(
            action=scrub.text(act.description),
            result=calls.ToolResult(
                text=text, content=content, page=page, whole=whole, image=act.image, marks=act.marks
            ),
            surprise=surprise,
            state=digest(now and now.looks, content, act.image if screen_note else None),
            screen_note=screen_note,
            value=scrub.value(act.value),
            blocked=scrub.text(blocked),
        )
        return CellActionResult(
            report, outcome, [scrub.text(each) for each in effects], scrub.value(act.result)
        )

    def _page_update(self, session: Session, before: _ShownMap | None, now: PageMap) -> tuple[str, bool]:
        """Returns the map's changes and False, or the whole map and True.

        The whole map is sent once it is shorter than all the changes since the last whole map.
        """
        if before and before.map.document == now.document:
            changes = now.changes_since(before.map)
            if before.changes + len(changes) < len(now.text):
                self._shown[session] = _ShownMap(now, before.changes + len(changes))
                return changes, False
        self._shown[session] = _ShownMap(now)
        return now.text, True


@dataclass
class _ActionInProgress:
    """One action and what is known about it so far. A failure may end the action at any point."""

    call: MoveCall
    steps: Steps
    store: Store
    trail: TrailWriter
    lease: Lease | None = None
    description: str = ""
    notes: list[str] = field(default_factory=list)
    content: str = ""
    value: JsonValue = None
    image: str | None = None
    marks: tuple[tuple[int, int], ...] = ()
    map: PageMap | None = None
    screen_note: str = ""
    result: JsonValue = None
    """The value that is returned to a code cell which called the action."""

    @property
    def in_cell(self) -> bool:
        """Whether a code cell performs the action, in which case no model reads the page afterwards."""
        return self.call.mode == "code" and not isinstance(self.call.move, calls.LookCall)

    async def perform(self, lease: Lease) -> None:
        self.lease, move, driver = lease, self.call.move, lease.session.driver
        self.description = moves.verb_of(move)
        if not (isinstance(move, calls.LookCall) and self.call.step.endswith(".1")):
            lease.refusals.clear()  # The first look tells what was blocked while the first page opened.
        gate, restrictions = lease.session.gate, self.call.restrictions
        gate.agent_history.restrictions, gate.agent_history.binding = restrictions, self.call.attempt.binding
        private = lease.secrets or self.call.sealed or lease.session.site.login or lease.session.site.tls
        gate.allowed_hosts.roaming = restrictions.scope == "navigate" and not private
        screen_actions = ScreenActions(self.call, lease, self.store)
        if isinstance(move, calls.Gesture):
            await self.trail.before_gesture(lease, lambda: screen_actions.blocked)
            try:
                await screen_actions.perform(move, self.steps.secrets(lease, self.call.sealed))
            finally:
                self.description = screen_actions.description or self.description
        elif not isinstance(move, calls.LookCall):
            async with screen_actions.by_name():
                await self._by_name(lease, screen_actions, move)
        if self.call.mode == "vision" and not isinstance(move, calls.LookCall) and not moves.only_looks(move):
            await asyncio.sleep(self.call.options.screenshot_delay)
        await self.look(lease)
        if self.map and self.map.challenged and await lease.session.wait_out_captcha():
            await self.look(lease)
        driver.raise_unexpected()  # A late dialog must not be blamed on the next action.

    async def _by_name(self, lease: Lease, screen_actions: ScreenActions, move: calls.Move) -> None:
        """Performs any move that is not a mouse or keyboard gesture."""
        session, driver = lease.session, lease.session.driver
        match move:
            case calls.Perform():
                pointed = {"target": await screen_actions.screen.target_at(*move.at)} if move.at else {}
                action = move.action.model_copy(update=pointed)
                if isinstance(action, ReadTable):
                    action = await without_references(driver, action, move.table)
                await self._act(lease, action, new_tab=move.new_tab)
            case calls.SignInCall():
                target = await screen_actions.screen.target_at(*move.at) if move.at else move.target
                await begin_sign_in(session, target)
                await self._act(lease, Click(target=target))
            case calls.Find():
                self.description = f'find "{move.text}"'
                self.result = self.content = await self._mapper(lease).find(move.text)
            case calls.Extract():
                self.content = await self._mapper(lease).extract(move.ref, move.part)
            case calls.ScreenshotCall():
                await self._show(lease, await masked_screenshot(driver, session.scrubber))
            case calls.Back():
                await back(driver)
            case calls.UseTab():
                await use_tab(driver, move.number, close=move.kind == "close_tab")
            case calls.Refresh():
                await refresh(session)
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
        """Captures the page after the action: a screenshot, the page map, or both, as the mode requires."""
        screen_actions = ScreenActions(self.call, lease, self.store)
        mode, options = self.call.mode, self.call.options
        if mode == "vision" or (not self.in_cell and (options.use_vision or options.viewport)):
            capture = await screen_actions.look()
            if mode == "vision":
                self.screen_note = " ".join(filter(None, [f"The page is {capture.url[:300]}", capture.note]))
            if capture.png and mode == "vision" and options.marks:
                png, self.marks = await screen_actions.screen.marked(capture.png)
                await self._show(lease, png)
            elif capture.png and (mode == "vision" or options.use_vision):
                await self._show(lease, capture.png)
        if screen_actions.blocked:
            return
        await lease.session.driver.settle()
        if self.in_cell:
            return
        try:
            self.map = await self._mapper(lease).map()
        except DeskhandError as error:
            if error.code != Code.TIMED_OUT:
                raise
            # The action itself succeeded. A model that was told of a failure would repeat it.
            self.notes.append("The page is too busy to be mapped. Use look.")

    def _mapper(self, lease: Lease) -> PageMapper:
        session, call = lease.session, self.call
        return PageMapper(
            session.driver, session.scrubber.text, call.may.write, call.pointing, call.restrictions.hidden
        )

    async def _act(self, lease: Lease, action: Action, *, new_tab: bool = False) -> None:
        """Performs a playbook action, with the agent's guards, and records it in the trail."""
        session = lease.session
        self.description, element = describe(action), None
        if target := getattr(action, "target", None):
            element = await identify(session.driver, target, action)
            self.description = self.description.replace(f"ref={target[0].ref}", element.text)
        if element and isinstance(action, Fill):
            require_secret_origin(self.call, action.text, [element.frame.url])
        if isinstance(action, Open | Request) and session.driver.url.startswith("http"):
            # A model means a URL relative to the page, whereas a playbook's is relative to the site.
            with suppress(ValueError):
                action = action.model_copy(update={"url": urljoin(session.driver.url, action.url)})
        await self.trail.before_action(lease, action, element)
        action = await guards.guard_action(
            session, action, element, self.steps.secrets(lease, self.call.sealed)
        )
        if isinstance(action, Upload):
            path = await local_copy(self.store, lease, action.file, self.call.files)
            action = action.model_copy(update={"file": path})
        if new_tab:
            await open_tab(session.driver)
        self.result = value = await session.perform(action)
        self.trail.record_value(value)
        if session.acted:
            self.notes += [f'Accepted the dialog "{text[:200]}".' for text in session.driver.history.dialogs]
        if isinstance(action, Read) and isinstance(value, str | bool):
            self.value, self.content = value, f"{action.store_as} = {value}"
        elif isinstance(action, ReadTable | Request) and not self.in_cell:
            self.content = value_words(session.scrubber.value(value))
            self.value = value if action.store_as else None


async def _leave_proof(session: Session) -> None:
    """Returns to the agent's own tab, which may still hold what the model typed."""
    if session.in_scratch_tab:
        await session.use_scratch_tab(False)
        session.gate.allowed_hosts.holds_model_text = True


def _joined(first: StepReport, second: StepReport, failure: Error | None) -> StepReport:
    """Merges the reports of two attempts, keeping the writes and files of both."""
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
