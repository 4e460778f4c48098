"""The gate: holds each write of a browser context until it is authorized, and releases one at a time."""

import asyncio
import logging
import time
import uuid
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from deskhand.browser.network.next_page import NextPage
from deskhand.browser.network.prefetch import Prefetches
from deskhand.browser.network.proxy import ConnectionFailure, Proxy
from deskhand.browser.network.resend_guard import Signature
from deskhand.core.encodings import UTF8
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import AgentHistory
from deskhand.guardrails.allowed_hosts import AllowedHosts, is_challenge
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import (
    BrowserRequest,
    asks_for_sign_in,
    classify,
    describe,
    listing_of,
)
from deskhand.guardrails.requests.exemptions import Exemption, JobWrites, claim_on
from deskhand.guardrails.requests.inputs import Input, carried_by, garbled_in, pages_own_passwords
from deskhand.guardrails.requests.polls import Polls, flood_in, gist_of
from deskhand.guardrails.requests.renewals import Renewals
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.patterns import rule_line
from deskhand.guardrails.writes.types import Answer, Route, Write
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.site import RequestPattern, RequestRules, Site

Authorize = Callable[[Write], Awaitable[bool]]
"""Decides whether one write may be sent."""

ROUTINE_COUNT = 3
"""A route counts as routine, like a poll, once a run has released this many writes to it."""

COMMIT_SECONDS = 2.0
"""The longest wait for a frame to show a page that has been answered. Not every tab reports that it does."""

log = logging.getLogger(__name__)


async def _saw_no_401() -> bool:
    return False


class GateListeners(NamedTuple):
    """The callbacks through which a gate reports to its session."""

    on_answer: Callable[[Answer], None] = lambda answer: None
    """A released write has ended, with this answer."""
    on_dropped: Callable[[Write], None] = lambda write: None
    """A write was aborted without being put to the authorizer."""
    on_refused_url: Callable[[str], None] = lambda url: None
    """A tab was kept from going to this URL, which is outside the site."""
    on_blocked: Callable[[DeskhandError], None] = lambda error: None
    """A request was blocked, and the current step must fail with this error."""
    saw_401: Callable[[], Awaitable[bool]] = _saw_no_401
    """Asks whether the site has answered a request of the page with 401 since the last input."""


class PageAnswer(NamedTuple):
    """How the site answered a tab's request for a page."""

    status: int | None
    retry_after: str
    dropped: bool
    """The connection ended before an answer came."""


@dataclass(eq=False)
class QueuedWrite:
    """A write on its way through the gate."""

    write: Write
    signature: Signature
    """What the proxy can see of the request."""
    frame: str = ""
    gist: str = ""
    """A key that is the same for each repeat of a poll."""
    inputs: list[Input] = field(default_factory=list)
    """The values and files that the run entered and that this write carries."""
    verdict: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    """Whether the write is released. On True, the request's holder must send it and call `Gate.finish`."""
    finished: bool = False
    awaits_retry: bool = False
    """The site has answered 401, and the page may yet send the write again with new credentials."""

    def refuse(self) -> None:
        if not self.verdict.done():
            self.verdict.set_result(False)

    def lost(self, state: Literal["unknown", "blocked"], note: str) -> Answer:
        """The answer to record when the site gave none."""
        return Answer(write_id=self.write.id, state=state, note=note)


class Gate:
    """The queue of a context's writes.

    `open`, `hold`, `signing_in` and `shut` set its mode. A new gate is shut.
    """

    no_downloads: str | None = None
    """Why this gate's browser cannot download files, or None if it can."""

    def __init__(self, site: Site, scrubber: Scrubber, proxy: Proxy) -> None:
        self.listeners = GateListeners()
        self.origins = site_origins(site)
        self.scrubber = scrubber
        self.rejected_when = site.rejected_when
        self.released = 0
        """How many writes have been released so far."""
        self.last_answer: Answer | None = None
        self.last_page: tuple[str, int] | None = None
        """The URL of the last page that a tab requested by GET, and the value of `released` at that time."""
        self.last_page_answer: PageAnswer | None = None
        self.login_urls: set[str] = set()
        """The site's known login pages. A write that is redirected to one is in doubt."""
        self.allowed_hosts, self.agent_history = AllowedHosts(site), AgentHistory()
        self.leaving_frames: set[str] = set()
        """The frames that are loading their next page, after a form's redirect or for an `open` step."""
        self.closed_frames: deque[str] = deque(maxlen=8)
        """The main frames of tabs that a look has left. A request of theirs can still come afterwards."""
        self.next_page, self.prefetches = NextPage(), Prefetches()
        self.opening = False
        """Whether an `open` step is under way. It would cut off a write from the page that it replaces."""
        self.written_routes: set[Route] = set()
        """The routes that the run has written to. A sign-in does not let writes to them pass unrecorded."""
        self.renewals = Renewals(site)
        self.requesting = False
        """Whether a `request` step is under way. What it sends is the job's, whatever it looks like."""
        self.form_answers: dict[str, Answer] = {}
        """By frame, the answer to the form that led to its page, until the next input or navigation."""
        self.pressed: str | None = None
        """The name of the submit button that the last input pressed. It is empty for a click elsewhere."""
        self._job = JobWrites()
        self._exemptions: dict[tuple[str, str, str], Exemption] = {}
        self._commits: dict[str, tuple[asyncio.Event, float]] = {}
        """The frames whose next page is answered but not shown yet, each with the deadline for that."""
        self._proxy = proxy
        proxy.refusal = lambda host, port: self.allowed_hosts.refusal(host, port)
        self._site, self._listed = site, site.requests
        self._rules = self._listed
        self._mode: Authorize | Literal["hold", "shut", "signing_in"] = "shut"
        self._releases_by_route: Counter[Route] = Counter()
        self._polls = Polls()
        self._dropped_polls: dict[str, Write] = {}
        """The first dropped copy of each poll, by gist. That copy is reported for all the later ones."""
        self._inputs: list[Input] = []
        self._page_encoding = UTF8
        self._secret_fields: dict[str, tuple[str, Input]] = {}
        """The fields whose last value was a secret, by name, each with the secret's placeholder."""
        self._fault: DeskhandError | None = None
        """Why a write with the run's input was stopped.

        No write is sent until a step has failed with this.
        """
        self._fault_is_reported = False
        self._queue: deque[QueuedWrite] = deque()
        self._current: QueuedWrite | None = None
        self._authorizing: asyncio.Task[bool] | None = None
        self._settled = asyncio.Event()
        self._settled.set()

    def begin_run(self, guardrails: Guardrails) -> None:
        """Applies a new run's guardrails, and forgets what the previous run was allowed or denied."""
        self.allowed_hosts, self.agent_history = AllowedHosts(self._site, guardrails), AgentHistory()
        self._releases_by_route.clear()
        self._rules = self._listed
        self.renewals, self.form_answers = Renewals(self._site), {}
        self._polls, self._dropped_polls = Polls(), {}
        self._job, self._exemptions, self.pressed = JobWrites(), {}, None
        self._inputs, self._secret_fields, self._fault = [], {}, None
        self.close_refused_connections()

    def use_rules(self, rules: RequestRules) -> None:
        """Classifies new requests by these rules, which an author has just changed."""
        self._rules = self._listed = rules

    def allow_reads(self, reads: tuple[RequestPattern, ...]) -> None:
        """Sets the requests that a person has allowed as reads for the current run."""
        self._rules = self._listed.model_copy(update={"reads": self._listed.reads + reads})

    def expect_writes(self, job: JobWrites) -> None:
        """Sets the job's writes, which no broader rule and no renewal of the sign-in may hide."""
        self._job, self.renewals.job_patterns = job, [rule.request for rule in job.rules]

    def take_exemptions(self) -> tuple[Exemption, ...]:
        """Returns the latest exempted request of each kind since the last call."""
        taken, self._exemptions = self._exemptions, {}
        return tuple(taken.values())

    def close_refused_connections(self) -> None:
        """Closes connections to hosts that are no longer allowed. Call it after narrowing the hosts."""
        self._proxy.cut_refused()

    def connection_failure(self, url: str) -> ConnectionFailure | None:
        """Why the last connection to this URL's host failed, or None if it did not."""
        return self._proxy.connection_failure(url)

    def note_input(self, given: Input, *, secret: bool = False) -> None:
        """Records a value or file that the run is entering, to recognize the writes that carry it."""
        if given.field and not given.refusal:
            self._secret_fields.pop(given.field, None)
            if secret and (mark := self.scrubber.text(given.values[0])) != given.values[0]:
                self._secret_fields[given.field] = mark, given
        # What is typed to sign in is no part of the job, and analytics often report the account's name.
        if self._mode != "signing_in":
            self._inputs = [*(each for each in self._inputs if each.is_on_page()), given]

    def note_encoding(self, encoding: str) -> None:
        """Records the encoding in which the page that has just loaded sends its forms."""
        self._page_encoding = encoding

    def note_spelling(self, secret: str, shown: str) -> None:
        """Records that a field shows this secret in another format, which must be scrubbed too."""
        self.scrubber.add_spelling(secret, shown)

    def note_navigation_end(self, frame: str) -> None:
        """Records that the frame shows its next page, or that its navigation has ended without one."""
        if commit := self._commits.pop(frame, None):
            commit[0].set()

    def open(self, authorize: Authorize) -> None:
        """Puts held and new writes to `authorize`, each only once the previous one has its answer."""
        self._mode = authorize
        if self._fault_is_reported:
            self._fault = None
        self._report_fault()
        self._advance()

    def hold(self) -> None:
        """Makes new writes wait. A write that is being authorized or is in flight continues."""
        self._mode = "hold"
        self._advance()

    def signing_in(self) -> None:
        """Lets new writes to the site pass unrecorded. Writes that are already held stay held."""
        self._mode = "signing_in"
        self._advance()

    def shut(self) -> None:
        """Aborts the held writes, the one that is being authorized, and all later ones."""
        self._mode = "shut"
        while self._queue:
            self._queue.popleft().refuse()
        if self._current:
            self._current.refuse()
        self._advance()

    async def settled(self) -> None:
        """Waits until no write is being authorized or is in flight, and an open gate's queue is empty."""
        while not self._settled.is_set():
            await self._settled.wait()

    def give_up(self, note: str = "No answer came in time.") -> None:
        """Ends the write in flight with the answer `unknown`. The resend guard keeps protecting it."""
        held = self._current
        if held and held.verdict.done() and held.verdict.result():
            self.finish(held, held.lost("unknown", note))

    # The methods below are called by `interception.py` and `sockets.py`.

    def read_refusal(self, request: BrowserRequest) -> str | None:
        """Why the agent may not send this request although it is classified as a read, or None."""
        if not self.agent_history.restrictions:
            return None
        if self.agent_history.leaks(self._in_page_encoding(request)):
            return "it carries a password"
        on_site = origin_of(request.url) in self.origins
        reads = on_site and classify(request, self._rules, self.origins) == "read"
        return self.agent_history.read_refusal(request) if reads else None

    def expect_commit(self, frame: str) -> None:
        """Records that the frame's next page has been answered. The old page runs on until that one shows."""
        self.note_navigation_end(frame)
        self._commits[frame] = asyncio.Event(), asyncio.get_running_loop().time() + COMMIT_SECONDS

    def note_page_request(self, request: BrowserRequest, frame: str, *, redirected: bool) -> None:
        """Records a frame's request for a page. A form that leads straight to a sign-in is in doubt."""
        self.note_navigation_end(frame)
        self.renewals.note_page(request)
        if (answer := self.form_answers.get(frame)) and asks_for_sign_in(request):
            note = "The site answered it by signing in again."
            self.listeners.on_answer(answer.model_copy(update={"state": "unknown", "note": note}))
        elif redirected:
            return
        self.form_answers.pop(frame, None)

    async def renews_sign_in(self, request: BrowserRequest, sender: str) -> bool:
        """Whether the request only renews the page's sign-in, so that it is sent like a read."""
        verdict = "no" if self.requesting else self.renewals.judge(request, self._inputs, sender)
        if verdict == "no" or classify(request, self._rules, self.origins) != "write":
            return False
        awaits_retry = self._current is not None and self._current.awaits_retry
        return verdict == "yes" or awaits_retry or await self.listeners.saw_401()

    async def wait_for_commit(self, request: BrowserRequest, frame: str) -> bool:
        """Makes a script's write wait while its frame changes pages, and returns whether it waited.

        The change cancels the old page's requests, so a write that was sent by then would be in doubt.
        """
        commit = self._commits.get(frame)
        if not commit or request.kind != "fetch" or classify(request, self._rules, self.origins) != "write":
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout_at(commit[1]):
                await commit[0].wait()
        return True

    def screen(
        self, request: BrowserRequest, frame: str = "", *, page_is_gone: bool = False
    ) -> QueuedWrite | Literal["pass", "drop"]:
        """Classifies a request: "pass" for a read, "drop" for noise, and a `QueuedWrite` for a write.

        The write is either queued or already refused. Its `verdict` tells whether to send it.
        """
        request = self._in_page_encoding(request)
        kind, garbled = classify(request, self._rules, self.origins), garbled_in(request, self._inputs)
        if kind != "write":
            kind = self._weigh_against_job(request) or kind
        if garbled and kind == "read":
            self._fail(garbled)
            return "drop"
        if kind != "write":
            return "pass" if kind == "read" else "drop"
        on_site = origin_of(request.url) in self.origins
        if is_challenge(request.url):
            return "pass"
        write = self._describe(request)
        now, inputs = time.time(), carried_by(request, self._inputs)
        known = {"cause": self.agent_history.cause_of(request), "at": now, "carries_input": bool(inputs)}
        write = write.model_copy(update=known)
        signing_in = on_site and self._mode == "signing_in"
        # Some sites use one route for logins and for other writes, so a write with a secret still passes.
        left_from_job = (
            signing_in and write.route in self.written_routes and "${secret." not in str(write.fields)
        )
        if (
            signing_in
            and not left_from_job
            and (not write.cause or self.agent_history.signs_in(request, write))
        ):
            return "pass"
        held = QueuedWrite(
            write, Signature.of(request.method, request.url), frame, gist_of(request, now), inputs
        )
        # Writes go one at a time, so a page's steady beacons could keep the gate from ever being idle.
        is_surplus_beacon = write.kind == "beacon" and self._current is not None and self.is_routine(write)
        is_surplus_beacon = is_surplus_beacon and all(each.sent for each in inputs)
        is_left = page_is_gone or (write.kind == "fetch" and frame in self.leaving_frames)
        if not on_site or is_surplus_beacon or is_left:
            self._drop(held)
        elif left_from_job or self._mode == "shut" or frame in self.closed_frames:
            held.refuse()
        elif fault := self._fault_for(held) or garbled:
            self.listeners.on_dropped(write)
            held.refuse()
            self._fail(fault)
        elif signing_in and request.kind == "page":
            held.refuse()
            self.listeners.on_blocked(
                DeskhandError(Code.LOGIN_FAILED, f"{write.url} is no login. It was not sent.")
            )
        else:
            self._enqueue(held, now)
        return held

    def _describe(self, request: BrowserRequest) -> Write:
        marks = {name: mark for name, (mark, given) in self._secret_fields.items() if given.is_on_page()}
        own = pages_own_passwords(request, self._inputs, self.scrubber)
        write = describe(request, uuid.uuid4().hex, self.scrubber, dict.fromkeys(own, "(hidden)") | marks)
        if request.kind != "page" or self.pressed is None:
            return write
        return write.model_copy(update={"button": self.pressed if self.pressed in write.fields else ""})

    def _weigh_against_job(self, request: BrowserRequest) -> Literal["noise", "write"] | None:
        """Returns what a request is instead, if `may_write` outranks its `reads` or `noise` rule."""
        is_form = request.kind == "page"
        if self._mode == "signing_in" or not (is_form or self._job.rules):
            return None
        listing = listing_of(request, self._rules, self.origins)
        if not listing or listing[0] == "writes":
            return None
        section, rule = listing[0], listing[1]
        write = self._describe(request)
        claim = claim_on(write, rule, self._job.rules, self.origins)
        if claim == "write" or (claim == "unclear" and is_form and section == "noise"):
            return "write"
        withheld = claim == "unclear" and section == "reads" and self._job.dry_run
        if claim != "none" or (is_form and (section == "noise" or request.method != "GET")):
            line = rule_line(rule)
            if claim == "none":  # The run stores an exemption, and a person may have typed into the form.
                write = write.model_copy(update={"url": write.route[1], "fields": {}, "cause": None})
            self._exemptions[line, write.kind, claim] = Exemption(
                write=write, section=section, rule=line, claim=claim, withheld=withheld
            )
        # A script's request may be an autosave, which must not end the dry run before the job's write.
        return ("write" if is_form else "noise") if withheld else None

    def _in_page_encoding(self, request: BrowserRequest) -> BrowserRequest:
        """A field's form may be in a frame, or state an encoding of its own, so that outranks the page's."""
        entered = (each.encoding for each in reversed(self._inputs) if each.encoding and each.is_on_page())
        encoding = next(entered, self._page_encoding)
        return request if encoding == UTF8 else replace(request, page_encoding=encoding)

    def _drop(self, held: QueuedWrite) -> None:
        """Refuses a write and reports it as dropped. If that loses the run's input, the step fails."""
        write, origin = held.write, origin_of(held.write.url)
        outside = origin not in self.origins
        loses_input = any(outside or not each.sent for each in held.inputs)
        self.listeners.on_dropped(write if loses_input else _as_harmless(write))
        held.refuse()
        if not loses_input:
            return
        what = "a file" if any(each.file is not None for each in held.inputs) else "a value"
        cause = f"{write.method} {write.route[1]} carried {what} that the run entered, and was not sent"
        if outside:
            message = (
                f"{cause}: it is outside the site. To allow it, add {origin} to origins in site.yaml. "
                "If the job does not need it, list it under requests.noise."
            )
            self._fail(DeskhandError(Code.ORIGIN_BLOCKED, message))
        else:
            message = f"{cause}: its page was being left. Add an expect that waits until the page has saved."
            self._fail(DeskhandError(Code.WRITE_BLOCKED, message))

    def _fault_for(self, held: QueuedWrite) -> DeskhandError | None:
        if self._mode == "signing_in":
            return None
        return self._fault or next((each.refusal for each in held.inputs if each.refusal), None)

    def _fail(self, fault: DeskhandError) -> None:
        """Fails the current step, or else the next one, and drops the queued writes."""
        if self._fault or self._mode in ("shut", "signing_in"):
            return
        self._fault, self._fault_is_reported = fault, False
        while self._queue:
            waiting = self._queue.popleft()
            self.listeners.on_dropped(waiting.write)
            waiting.refuse()
        self._report_fault()

    def _report_fault(self) -> None:
        if self._fault and not isinstance(self._mode, str):
            self._fault_is_reported = True
            self.listeners.on_blocked(self._fault)

    def _enqueue(self, held: QueuedWrite, now: float) -> None:
        """Queues a write. Drops surplus copies of a poll, and fails the step if the page floods the queue."""
        copies = [each for each in (self._current, *self._queue) if each and each.gist == held.gist]
        self._queue.append(held)
        if held.write.kind == "fetch" and self._polls.is_surplus(held.gist, now, behind_a_copy=bool(copies)):
            for each in (*copies[1:], held):
                self._queue.remove(each)
                self.listeners.on_dropped(self._dropped_polls.setdefault(held.gist, _as_harmless(each.write)))
                each.refuse()
        elif flood := flood_in([each.write for each in self._queue], self.origins):
            self.listeners.on_blocked(DeskhandError(Code.WRITE_BLOCKED, flood))
        self._advance()

    @property
    def is_shut(self) -> bool:
        return self._mode == "shut"

    @property
    def next_fetch(self) -> Write | None:
        """The first write of a script that is waiting in the queue."""
        return next((each.write for each in self._queue if each.write.kind == "fetch"), None)

    @property
    def is_empty(self) -> bool:
        return self._current is None and not self._queue

    def is_routine(self, write: Write) -> bool:
        """Whether the run has released several writes to the same route, as it does for a poll."""
        return self._releases_by_route[write.route] >= ROUTINE_COUNT

    def drop_late_writes(self, frame: str) -> None:
        """Drops the queued fetches of a frame whose form was answered.

        A late autosave could undo the form.
        """
        late = [each for each in self._queue if (each.frame, each.write.kind) == (frame, "fetch")]
        self._queue = deque(each for each in self._queue if each not in late)
        for held in late:
            self._drop(held)

    def is_busy_with(self, signature: Signature) -> bool:
        """Whether the current write would look the same to the proxy as a request with this signature."""
        held = self._current
        return held is not None and held.signature == signature and not held.awaits_retry

    def finish(self, held: QueuedWrite, answer: Answer | None) -> None:
        """Reports the write's answer, and goes on to the next write.

        Only the first call for a write counts.
        """
        if held.finished:
            return
        held.finished, self._current = True, None
        self._polls.ended(held.gist, time.time())
        try:
            if answer:
                self.last_answer = self._scrubbed(answer)
                if held.write.kind == "page" and answer.state == "answered":
                    self.form_answers[held.frame] = self.last_answer
                self.listeners.on_answer(self.last_answer)
        finally:
            self._advance()

    def _scrubbed(self, answer: Answer) -> Answer:
        texts = {"location": answer.location, "note": answer.note}
        return answer.model_copy(
            update={name: self.scrubber.text(text)[:1000] for name, text in texts.items() if text}
        )

    def _advance(self) -> None:
        """Starts authorizing the next queued write, if the gate is open and has no current write."""
        if self._current is None and self._queue and not isinstance(self._mode, str):
            held = self._current = self._queue.popleft()
            self._authorizing = asyncio.create_task(_call_authorizer(self._mode, held.write))
            self._authorizing.add_done_callback(lambda authorizing: self._apply_verdict(held, authorizing))
        if self._current is None:
            self._settled.set()
        else:
            self._settled.clear()

    def _apply_verdict(self, held: QueuedWrite, authorizing: asyncio.Task[bool]) -> None:
        if not authorizing.cancelled() and (error := authorizing.exception()):
            log.info("A write was aborted, since its authorizer failed: %r", error)
        if authorizing.cancelled() or authorizing.exception() or not authorizing.result():
            held.refuse()
            self.finish(held, None)
        elif held.verdict.done():
            self.finish(held, held.lost("blocked", "The gate was shut before it was sent."))
        else:
            self.released += 1
            self.prefetches.discard()
            self._releases_by_route[held.write.route] += 1
            for each in held.inputs:
                each.sent = True
            held.verdict.set_result(True)


def _as_harmless(write: Write) -> Write:
    """Marks a dropped write as losing no input, because another write carries that input to the site."""
    return write.model_copy(update={"carries_input": False})


async def _call_authorizer(authorize: Authorize, write: Write) -> bool:
    """Wraps the call in a coroutine, so that a task can run it and catch whatever it raises."""
    return await authorize(write)
