"""The gate: every write of a context waits here until a referee lets it out, one at a time."""

import asyncio
import logging
import time
import uuid
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from deskhand.browser.network.resend_guard import Signature
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import AgentHistory
from deskhand.guardrails.allowed_hosts import AllowedHosts, is_challenge
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import BrowserRequest, classify, describe
from deskhand.guardrails.requests.inputs import Input, carried_by
from deskhand.guardrails.requests.polls import Polls, flood_in, gist_of
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.types import Answer, Route, Write
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.site import Site

Authorize = Callable[[Write], Awaitable[bool]]

ROUTINE = 3

log = logging.getLogger(__name__)


@dataclass(eq=False)
class QueuedWrite:
    """A write on its way through the gate."""

    write: Write
    signature: Signature
    frame: str = ""
    gist: str = ""
    inputs: list[Input] = field(default_factory=list)
    """What it carries of the run's input."""
    verdict: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    """True obliges whoever holds the request to send it and to call `Gate.finish`."""
    finished: bool = False

    def refuse(self) -> None:
        if not self.verdict.done():
            self.verdict.set_result(False)

    def lost(self, state: Literal["unknown", "blocked"], note: str) -> Answer:
        return Answer(write_id=self.write.id, state=state, note=note)


class Gate:
    no_downloads: str | None = None
    """Why its browser can hand over no file, if it cannot."""

    def __init__(self, site: Site, scrubber: Scrubber, why_unreachable: Callable[[str], str | None]) -> None:
        self.origins = site_origins(site)
        self.scrubber = scrubber
        self.rejected_when = site.rejected_when
        self.why_unreachable = why_unreachable
        self.released = 0
        self.last_answer: Answer | None = None
        self.last_page: tuple[str, int] | None = None
        """The address of the last page that a tab asked for by GET, and how many writes had gone before."""
        self.login_urls: set[str] = set()
        self.reach, self.watch = AllowedHosts(site), AgentHistory()
        self.on_narrowed: Callable[[], None] = lambda: None
        """To be called when `reach` allows less, so that open connections are cut."""
        self.on_barred: Callable[[DeskhandError], None] = lambda error: None
        self.leaving: set[str] = set()
        """The frames that are fetching the page that their form redirected to, or that a step opens."""
        self.opening = False
        """An `open` is under way. A write from the page that it replaces would be cut off in flight."""
        self.on_answer: Callable[[Answer], None] = lambda answer: None
        self.on_dropped: Callable[[Write], None] = lambda write: None
        self.on_refused_url: Callable[[str], None] = lambda url: None
        self.spent: set[Route] = set()
        """Where the run has written. Signing in lets no write through to there."""
        self._site, self._rules = site, site.requests
        self._mode: Authorize | Literal["hold", "shut", "signing_in"] = "shut"
        self._routes: Counter[Route] = Counter()
        self._polls = Polls()
        self._surplus: dict[str, Write] = {}
        """The first copy of each poll that was left out. It is listed for them all."""
        self._inputs: list[Input] = []
        self._secret_fields: dict[str, tuple[str, Input]] = {}
        """Each field that was last given a secret, by its name, with that secret's mark."""
        self._fault: DeskhandError | None = None
        """Why the run's input was held back. No write goes out until a step has failed because of it."""
        self._fault_is_told = False
        self._queue: deque[QueuedWrite] = deque()
        self._current: QueuedWrite | None = None
        self._asking: asyncio.Task[bool] | None = None
        self._settled = asyncio.Event()
        self._settled.set()

    def begin_run(self, guardrails: Guardrails) -> None:
        """Nothing that the last run was allowed or denied is left."""
        self.reach, self.watch = AllowedHosts(self._site, guardrails), AgentHistory()
        self._routes.clear()
        self._polls, self._surplus = Polls(), {}
        self._inputs, self._secret_fields, self._fault = [], {}, None
        self.on_narrowed()

    def note_input(self, given: Input, *, secret: bool = False) -> None:
        """The run is entering this on the page."""
        if given.field and not given.refusal:
            self._secret_fields.pop(given.field, None)
            if secret and (mark := self.scrubber.text(given.values[0])) != given.values[0]:
                self._secret_fields[given.field] = mark, given
        # What is typed to sign in is no part of the job, and analytics often report the account's name.
        if self._mode != "signing_in":
            self._inputs = [*(each for each in self._inputs if each.is_on_page()), given]

    def note_spelling(self, secret: str, shown: str) -> None:
        self.scrubber.add_spelling(secret, shown)

    def open(self, referee: Authorize) -> None:
        """Put held and new writes to the referee, each only once the last one's answer is known."""
        self._mode = referee
        if self._fault_is_told:
            self._fault = None
        self._tell_fault()
        self._advance()

    def hold(self) -> None:
        """New writes wait. One that is with the referee or in flight goes on."""
        self._mode = "hold"
        self._advance()

    def signing_in(self) -> None:
        """New writes to the site pass unrecorded. Those already held stay held."""
        self._mode = "signing_in"
        self._advance()

    def shut(self) -> None:
        """Abort what is held, what is with the referee, and all that comes."""
        self._mode = "shut"
        while self._queue:
            self._queue.popleft().refuse()
        if self._current:
            self._current.refuse()
        self._advance()

    async def settled(self) -> None:
        """Wait until no write is waiting for an open referee, being judged or in flight."""
        while not self._settled.is_set():
            await self._settled.wait()

    def give_up(self, note: str = "No answer came in time.") -> None:
        """Answer the write in flight as `unknown`. It stays protected against being sent again."""
        held = self._current
        if held and held.verdict.done() and held.verdict.result():
            self.finish(held, held.lost("unknown", note))

    # The rest is for what intercepts requests and frames.

    def bars(self, request: BrowserRequest) -> str | None:
        """Why the agent may not send this request, though it would pass for a read."""
        if not self.watch.blinders:
            return None
        if self.watch.leaks(request):
            return "it carries a password"
        on_site = origin_of(request.url) in self.origins
        reads = on_site and classify(request, self._rules, self.origins) == "read"
        return self.watch.blinders.bars(request) if reads else None

    def screen(self, request: BrowserRequest, frame: str = "") -> QueuedWrite | Literal["pass", "drop"]:
        """Decide what happens to a request. A write joins the queue."""
        kind = classify(request, self._rules, self.origins)
        if kind != "write":
            return "pass" if kind == "read" else "drop"
        on_site = origin_of(request.url) in self.origins
        if is_challenge(request.url):
            return "pass"
        marks = {name: mark for name, (mark, given) in self._secret_fields.items() if given.is_on_page()}
        write = describe(request, uuid.uuid4().hex, self.scrubber, marks)
        now, inputs = time.time(), carried_by(request, self._inputs)
        known = {"cause": self.watch.cause_of(request), "at": now, "carries_input": bool(inputs)}
        write = write.model_copy(update=known)
        signing_in = on_site and self._mode == "signing_in"
        # Some sites take their login at the address of their writes, so one with a secret still passes.
        kept_over = signing_in and write.route in self.spent and "${secret." not in str(write.fields)
        if signing_in and not kept_over and (not write.cause or self.watch.signs_in(request, write)):
            return "pass"
        held = QueuedWrite(
            write, Signature.of(request.method, request.url), frame, gist_of(request, now), inputs
        )
        # Writes go one at a time, so a page's steady beacons could keep the gate from ever being idle.
        crowds = write.kind == "beacon" and self._current is not None and self.is_routine(write)
        crowds = crowds and all(each.sent for each in inputs)
        if not on_site or crowds or (write.kind == "fetch" and frame in self.leaving):
            self._drop(held)
        elif kept_over or self._mode == "shut":
            held.refuse()
        elif fault := self._fault_for(held):
            self.on_dropped(write)
            held.refuse()
            self._fail(fault)
        elif signing_in and request.kind == "page":
            held.refuse()
            self.on_barred(DeskhandError(Code.LOGIN_FAILED, f"{write.url} is no login. It was not sent."))
        else:
            self._enqueue(held, now)
        return held

    def _drop(self, held: QueuedWrite) -> None:
        """Lists a write that is not sent. If the run's input is lost with it, its step fails."""
        write, origin = held.write, origin_of(held.write.url)
        outside = origin not in self.origins
        loses_input = any(outside or not each.sent for each in held.inputs)
        self.on_dropped(write if loses_input else _as_harmless(write))
        held.refuse()
        if not loses_input:
            return
        what = "a file" if any(each.file is not None for each in held.inputs) else "a value"
        said = f"{write.method} {write.route[1]} carried {what} that the run entered, and was not sent"
        if outside:
            message = (
                f"{said}: it is outside the site. To allow it, add {origin} to origins in site.yaml. "
                "If the job does not need it, list it under requests.noise."
            )
            self._fail(DeskhandError(Code.ORIGIN_BLOCKED, message))
        else:
            message = f"{said}: its page was being left. Add an expect that waits until the page has saved."
            self._fail(DeskhandError(Code.WRITE_BLOCKED, message))

    def _fault_for(self, held: QueuedWrite) -> DeskhandError | None:
        if self._mode == "signing_in":
            return None
        return self._fault or next((each.refusal for each in held.inputs if each.refusal), None)

    def _fail(self, fault: DeskhandError) -> None:
        """Fails the step that is under way, or else the next. The writes that are waiting are not sent."""
        if self._fault or self._mode in ("shut", "signing_in"):
            return
        self._fault, self._fault_is_told = fault, False
        while self._queue:
            waiting = self._queue.popleft()
            self.on_dropped(waiting.write)
            waiting.refuse()
        self._tell_fault()

    def _tell_fault(self) -> None:
        if self._fault and not isinstance(self._mode, str):
            self._fault_is_told = True
            self.on_barred(self._fault)

    def _enqueue(self, held: QueuedWrite, now: float) -> None:
        copies = [each for each in (self._current, *self._queue) if each and each.gist == held.gist]
        self._queue.append(held)
        if held.write.kind == "fetch" and self._polls.is_surplus(held.gist, now, behind_a_copy=bool(copies)):
            for each in (*copies[1:], held):
                self._queue.remove(each)
                self.on_dropped(self._surplus.setdefault(held.gist, _as_harmless(each.write)))
                each.refuse()
        elif flood := flood_in([each.write for each in self._queue], self.origins):
            self.on_barred(DeskhandError(Code.WRITE_BLOCKED, flood))
        self._advance()

    @property
    def is_empty(self) -> bool:
        return self._current is None and not self._queue

    def is_routine(self, write: Write) -> bool:
        """Whether the run has released such a write again and again, as it does a poll."""
        return self._routes[write.route] >= ROUTINE

    def drop_leftovers(self, frame: str) -> None:
        """A page whose form has been answered is about to go. Its late autosave could undo the form."""
        late = [each for each in self._queue if (each.frame, each.write.kind) == (frame, "fetch")]
        self._queue = deque(each for each in self._queue if each not in late)
        for held in late:
            self._drop(held)

    def is_busy_with(self, signature: Signature) -> bool:
        return self._current is not None and self._current.signature == signature

    def finish(self, held: QueuedWrite, answer: Answer | None) -> None:
        """End this write's turn. Only its first answer counts."""
        if held.finished:
            return
        held.finished, self._current = True, None
        self._polls.ended(held.gist, time.time())
        try:
            if answer:
                self.last_answer = self._scrubbed(answer)
                self.on_answer(self.last_answer)
        finally:
            self._advance()

    def _scrubbed(self, answer: Answer) -> Answer:
        texts = {"location": answer.location, "note": answer.note}
        return answer.model_copy(
            update={name: self.scrubber.text(text)[:1000] for name, text in texts.items() if text}
        )

    def _advance(self) -> None:
        if self._current is None and self._queue and not isinstance(self._mode, str):
            held = self._current = self._queue.popleft()
            self._asking = asyncio.create_task(_ask(self._mode, held.write))
            self._asking.add_done_callback(lambda asked: self._decide(held, asked))
        if self._current is None:
            self._settled.set()
        else:
            self._settled.clear()

    def _decide(self, held: QueuedWrite, asked: asyncio.Task[bool]) -> None:
        if not asked.cancelled() and (error := asked.exception()):
            log.info("A write was aborted, since its referee failed: %r", error)
        if asked.cancelled() or asked.exception() or not asked.result():
            held.refuse()
            self.finish(held, None)
        elif held.verdict.done():
            self.finish(held, held.lost("blocked", "The gate was shut before it was sent."))
        else:
            self.released += 1
            self._routes[held.write.route] += 1
            for each in held.inputs:
                each.sent = True
            held.verdict.set_result(True)


def _as_harmless(write: Write) -> Write:
    """A dropped write whose input another write carries to the site, such as a late autosave, loses none."""
    return write.model_copy(update={"carries_input": False})


async def _ask(referee: Authorize, write: Write) -> bool:
    return await referee(write)
