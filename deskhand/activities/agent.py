"""One of the agent's browser actions, with what it led to. It runs on the worker that holds the browser."""

from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urljoin
from weakref import WeakKeyDictionary

from temporalio import activity

from deskhand.activities.agent_messages import MoveCall, Outcome
from deskhand.activities.files import local_copy
from deskhand.activities.leases import Lease
from deskhand.activities.messages import Report
from deskhand.activities.steps import Steps, Work
from deskhand.agent import calls
from deskhand.agent.outcomes import failure_words, value_words, write_words
from deskhand.browser import minding, roaming
from deskhand.browser.pagemap import Mapper, PageMap
from deskhand.browser.session import Session
from deskhand.errors import Code, DeskhandError, Error
from deskhand.model import digest
from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action, Click, Download, Open, Read, ReadTable, Request, Upload
from deskhand.store import Store

_LONGEST_TRANSFER_SECONDS = 300
_MOST_LEFTOVERS = 5
_NOT_SENT = (Code.WRITE_BLOCKED, Code.SITE_UNREACHABLE)
_SEAT_GONE = (Code.BROWSER_LOST, Code.SIGNED_OUT)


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
    async def agent_action(self, call: MoveCall) -> Report:
        act = _Act(call, self._steps, self._store)
        pages = isinstance(call.move, calls.Perform) and isinstance(call.move.action, ReadTable | Download)
        timeout = _LONGEST_TRANSFER_SECONDS if pages else None
        report = await self._attempt(act, act.perform, timeout)
        if not act.lease:
            return report
        if report.failure and report.failure.code not in _SEAT_GONE and not report.halted:
            looked = await self._attempt(act, act.look, None)
            lost = looked.failure and looked.failure.code in _SEAT_GONE
            report = _joined(report, looked, looked.failure if lost else report.failure)
        outcome = self._outcome(act, act.lease, report)
        return report.model_copy(update={"value": outcome.model_dump(mode="json")})

    async def _attempt(self, act: "_Act", work: Work, timeout: float | None) -> Report:
        """A write that the page made while the model thought may end an attempt before it has begun."""
        report = await self._steps.attempt(act.call.seat, "job", work, timeout)
        # These give input that the report does not count as acting, or may be tried only once.
        unsure = work != act.look and isinstance(act.call.move, calls.Back | calls.UseTab | calls.SignIn)
        for _ in range(_MOST_LEFTOVERS):
            failure = report.failure
            if not failure or failure.code not in _NOT_SENT or report.acted or report.halted or unsure:
                break
            act.notes = ["A write that the page made by itself was not sent."]
            again = await self._steps.attempt(act.call.seat, "job", work, timeout)
            report = _joined(report, again, again.failure)
        return report

    def _outcome(self, act: "_Act", lease: Lease, report: Report) -> Outcome:
        scrub, move, now = lease.session.scrubber, act.call.move, act.map
        before = None if isinstance(move, calls.Look) else self._shown.get(lease.session)
        events = now.events_since(before.map) if now and before else []
        page, whole = self._news(lease.session, before, now) if now else ("", False)
        kept = [f'Kept the file "{file.name}" ({file.size:,} bytes).' for file in report.files]
        words = [
            *write_words(report.answers, lease.session.released, lease.refusals),
            *act.notes,
            *kept,
            *events,
        ]
        if report.halted:
            words = ["Its write was held back, and not sent."]
        elif report.failure:
            words.insert(0, failure_words(report.failure, wrote=bool(report.answers)))
        elif not words:
            words = ["ok" if page or act.content or act.image else "Nothing changed."]
        text, content = scrub.text(f"{act.words}: {' '.join(words)}"), scrub.text(act.content)
        return Outcome(
            action=scrub.text(act.words),
            told=calls.Told(text=text, content=content, page=page, whole=whole, image=act.image),
            surprise=bool(events),
            state=digest(now and now.looks, content),
            value=scrub.text(act.value) if isinstance(act.value, str) else act.value,
        )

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
    lease: Lease | None = None
    words: str = ""
    notes: list[str] = field(default_factory=list)
    content: str = ""
    value: str | bool | None = None
    image: str | None = None
    map: PageMap | None = None

    async def perform(self, lease: Lease) -> None:
        self.lease, move, driver = lease, self.call.move, lease.session.driver
        self.words = move.kind
        lease.refusals.clear()
        gate, blinders = lease.session.gate, self.call.blinders
        gate.watch.blinders = blinders
        private = lease.secrets or self.call.sealed or lease.session.site.login or lease.session.site.tls
        gate.reach.roaming = blinders.scope == "navigate" and not private
        match move:
            case calls.Perform():
                await self._act(lease, move.action)
            case calls.SignIn():
                await roaming.begin_sign_in(lease.session, move.target)
                await self._act(lease, Click(target=move.target))
            case calls.Find():
                self.words = f'find "{move.text}"'
                self.content = await self._mapper(lease).find(move.text)
            case calls.Extract():
                self.content = await self._mapper(lease).extract(move.ref, move.part)
            case calls.Screenshot():
                image = await driver.screenshot()
                name = f"agent-{digest(image.hex())[:12]}.png"
                self.image = (await self.store.add_file(lease.run_id, name, image)).name
            case calls.Back():
                await roaming.back(driver)
            case calls.UseTab():
                await roaming.use_tab(driver, move.number, close=move.kind == "close_tab")
        await self.look(lease)
        if self.map and self.map.challenged and await lease.session.wait_out_captcha():
            await self.look(lease)
        if withheld := sorted(gate.reach.withheld):
            self.notes.append(f"The page may not reach {', '.join(withheld[:3])[:200]}, outside the site.")
            gate.reach.withheld.clear()
        driver.raise_unexpected()  # A dialog that came late must not be put down to the next action.

    async def look(self, lease: Lease) -> None:
        await lease.session.driver.settle()
        try:
            self.map = await self._mapper(lease).map()
        except DeskhandError as error:
            if error.code != Code.TIMED_OUT:
                raise
            # The action did not fail, and a model that thought so would do it again.
            self.notes.append("The page is too busy to be mapped. Use look.")

    def _mapper(self, lease: Lease) -> Mapper:
        session, call = lease.session, self.call
        return Mapper(
            session.driver, session.scrubber.text, call.may.write, call.pointing, call.blinders.hidden
        )

    async def _act(self, lease: Lease, action: Action) -> None:
        session = lease.session
        self.words, element = describe(action), None
        if target := getattr(action, "target", None):
            element = await roaming.identify(session.driver, target)
            self.words = self.words.replace(f"ref={target[0].ref}", element.text)
        if isinstance(action, Open | Request) and session.driver.url.startswith("http"):
            # A model reads an address as a browser does; a playbook's goes under the site's base path.
            with suppress(ValueError):
                action = action.model_copy(update={"url": urljoin(session.driver.url, action.url)})
        action = await minding.mind(session, action, element, self.steps.secrets(lease, self.call.sealed))
        if isinstance(action, Upload):
            path = await local_copy(self.store, lease, action.file, self.call.files)
            action = action.model_copy(update={"file": path})
        value = await session.perform(action)
        if session.acted:
            self.notes += [f'Accepted the dialog "{text[:200]}".' for text in session.driver.trail.dialogs]
        if isinstance(action, Read) and isinstance(value, str | bool):
            self.value, self.content = value, f"{action.store_as} = {value}"
        elif isinstance(action, ReadTable | Request):
            self.content = value_words(session.scrubber.value(value))


def _joined(first: Report, second: Report, failure: Error | None) -> Report:
    """Two attempts as one, with the writes of both."""
    return second.model_copy(
        update={
            "failure": failure,
            "acted": first.acted or second.acted,
            "answers": first.answers + second.answers,
            "dropped": first.dropped + second.dropped,
            "files": first.files + second.files,
            "screenshot": (second.screenshot or first.screenshot) if failure else None,
            "duration_ms": first.duration_ms + second.duration_ms,
        }
    )
