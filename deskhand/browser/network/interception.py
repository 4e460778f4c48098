"""Takes the HTTP requests that Chromium pauses through the gate, and sends each released write once."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from deskhand.browser.network.gate import Gate, PageAnswer, QueuedWrite
from deskhand.browser.network.paused_request import PausedRequest
from deskhand.browser.network.prefetch import FetchedPage
from deskhand.browser.network.proxy import Proxy
from deskhand.browser.network.resend_guard import ResendGuard, Signature
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import endpoint_of, origin_of
from deskhand.guardrails.requests.classification import (
    SAFE_METHODS,
    BrowserRequest,
    judge_answer,
    redirect_target,
)
from deskhand.guardrails.requests.retries import answer_to_retry, with_renewal_advice
from deskhand.guardrails.writes.types import Answer

_DROPPED = ("ConnectionClosed", "ConnectionReset", "ConnectionAborted", "TimedOut")
# Such a read may change what the site remembers about a list, and with it the list's later pages.
_ASKED_BY_A_PAGE = ("XHR", "Fetch", "EventSource", "Ping", "Document")

# A read that the resend guard would mistake for the write in flight waits this long for that write. The wait
# is limited because the write may depend on the read.
READ_WAIT_SECONDS = 1.0
# A write likewise waits for such reads that were sent before it, until they are this old. An older read is
# taken for a long poll.
READ_HEAD_START_SECONDS = 0.5
CANCEL_POLL_SECONDS = 0.2
# After a 401, a page has this long to send any request, and then this long in all to send its write again.
RENEWAL_START_SECONDS, RENEWAL_SECONDS = 2.0, 10.0
# A response that states at most this length is not a stream, so its body is read for an objection.
SHORT_ANSWER_BYTES = 256 * 1024

# This policy allows a worker everything but WebSockets, because the gate cannot see a worker's frames.
_WORKER_POLICY = "connect-src http: https: data: blob:"


class _SentRead(NamedTuple):
    id: str
    signature: Signature
    sent_at: float
    answered: asyncio.Event


@dataclass
class _RefusedWrite:
    """A write that the site has answered with 401, while its page may renew the sign-in and send it again."""

    paused: PausedRequest
    retry: asyncio.Future[PausedRequest | None]
    page_is_active: bool = False
    """The page has sent a request since the 401."""

    def takes(self, paused: PausedRequest, *, top_level: bool, renewed_at: float) -> bool:
        """Whether this request is the write again, with a renewed sign-in. It then takes its place."""
        if self.retry.done() or paused.preflight_method:
            return False
        first, copy = self.paused.as_copy(), paused.as_copy()
        is_retry = paused.frame == self.paused.frame and copy.may_follow(
            first, renewed=renewed_at > self.paused.paused_at, page_asked=self.page_is_active
        )
        self.page_is_active = True
        if copy.content == first.content or top_level:
            self.retry.set_result(paused if is_retry else None)
        return is_retry


class RequestInterceptor:
    """Handles the paused requests of one browser context."""

    def __init__(self, gate: Gate, proxy: Proxy) -> None:
        self._gate = gate
        self._proxy = proxy
        self._loop = asyncio.get_running_loop()
        self._awaited: dict[str, asyncio.Future[PausedRequest | None]] = {}
        """The next pause of each released write, by request id."""
        self._reads: deque[_SentRead] = deque(maxlen=64)
        self._failed_urls: deque[str] = deque(maxlen=32)
        self._form_redirects: deque[str] = deque(maxlen=8)
        """The ids of the requests that lead from a submitted form to the page that follows it."""
        self._navigations: deque[str] = deque(maxlen=8)
        self._refused: _RefusedWrite | None = None
        self._renewed_at = 0.0
        """When the site last accepted a script's renewal of its sign-in."""
        self._closed = False

    @property
    def gate(self) -> Gate:
        return self._gate

    def close(self, why: str) -> None:
        """Stops all traffic. A write in flight gets the answer `unknown`, with `why` as its note."""
        self._closed = True
        self._proxy.close()
        self._gate.shut()
        self._gate.give_up(why)

    def note_failure(self, url: str) -> None:
        """Records that a request failed, which is a reason to check whether a write was cancelled."""
        self._failed_urls.append(url)

    def claims(self, paused: PausedRequest) -> bool:
        """Takes this pause, and returns True, if it is a released write's response or next redirect hop."""
        key = paused.id if paused.is_response else paused.event.get("redirectedRequestId", "")
        awaited = self._awaited.pop(key, None)
        if awaited:
            awaited.set_result(paused)
        return awaited is not None

    async def handle(self, paused: PausedRequest, *, top_level: bool) -> None:
        """Resumes, aborts or holds one paused request. `top_level` means that it navigates a whole tab."""
        if paused.is_response and paused.frame == self._gate.prefetches.frame:
            await self._keep_prefetched(paused)
            return
        if paused.is_response and paused.id in self._navigations:
            dropped = paused.event.get("responseErrorReason") in _DROPPED
            retry_after = paused.response_header("retry-after")
            self._gate.last_page_answer = PageAnswer(paused.status, retry_after, dropped)
            # The old page may have begun a write meanwhile, which the new page would cancel.
            await self._gate.settled()
            if paused.status == 200 and paused.is_page:
                if not await self._gate.next_page.is_shown(paused.frame):
                    await paused.abort()
                    return
                await self._gate.settled()
        if paused.event["resourceType"] == "Document":
            if top_level and paused.is_response and paused.frame in self._gate.leaving_frames:
                self._gate.expect_commit(paused.frame)
            elif not paused.is_response:
                redirected = "redirectedRequestId" in paused.event
                self._gate.note_page_request(paused.request(), paused.frame, redirected=redirected)
            self._gate.leaving_frames.discard(paused.frame)
        if paused.is_response:
            await self._pass_response(paused)
            return
        gate, request = self._gate, paused.request()
        if self._refused and self._refused.takes(paused, top_level=top_level, renewed_at=self._renewed_at):
            return
        origin = origin_of(request.url)
        may_leave_site = gate.allowed_hosts.roaming and origin and request.method in SAFE_METHODS
        if top_level and origin not in gate.origins and not may_leave_site:
            gate.listeners.on_refused_url(gate.scrubber.text(request.url))
            await paused.abort()
            return
        if top_level and (why := gate.allowed_hosts.refusal(*endpoint_of(request.url))):
            gate.listeners.on_blocked(DeskhandError(Code.ORIGIN_BLOCKED, f"The page was not opened: {why}."))
            await paused.abort()
            return
        is_report = paused.event["resourceType"] == "CSPViolationReport"
        held = "drop" if is_report else await self._screen(paused, request)
        if held == "drop":
            await paused.answer_empty()
        elif held == "pass" and (why := gate.read_refusal(request)):
            if request.kind == "page":
                url = gate.scrubber.text(request.url)
                gate.listeners.on_blocked(
                    DeskhandError(Code.WRITE_BLOCKED, f"Blocked {request.method} {url}: {why}")
                )
            await paused.abort()
        elif held == "pass":
            await self._pass_read(paused, request, top_level)
        else:
            with self._proxy.holding_a_write():
                if not await held.verdict:
                    await paused.abort()
                    return
            try:
                gate.finish(held, await self._send(held, paused))
            finally:
                gate.finish(held, held.lost("unknown", "Deskhand lost track of it."))

    async def _screen(
        self, paused: PausedRequest, request: BrowserRequest
    ) -> QueuedWrite | Literal["pass", "drop"]:
        if await self._gate.renews_sign_in(request, paused.sender):
            return "pass"
        is_gone = await self._gate.wait_for_commit(request, paused.frame) and await paused.is_withdrawn()
        return self._gate.screen(request, paused.frame, page_is_gone=is_gone)

    async def _pass_read(self, paused: PausedRequest, request: BrowserRequest, top_level: bool) -> None:
        signature = Signature.of(request.method, request.url)
        if top_level and paused.frame == self._gate.prefetches.frame:
            await self._gate.settled()  # The resend guard could mistake it for the write in flight.
            await paused.proceed(pause_at_response=True)
            return
        if top_level:
            fetched = await self._gate.prefetches.take(request.url) if request.method == "GET" else None
            await self._gate.settled()  # Leaving the page would cancel its write.
            self._navigations.append(paused.id)
            self._gate.allowed_hosts.note_navigation(request.url)
            self._gate.last_page = (request.url, self._gate.released) if request.method == "GET" else None
            if fetched:
                self._gate.last_page_answer = PageAnswer(200, "", dropped=False)
                await paused.answer(*fetched)
                return
        elif self._gate.is_busy_with(signature):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gate.settled(), READ_WAIT_SECONDS)
        resource = paused.event["resourceType"]
        if not top_level and resource in _ASKED_BY_A_PAGE and origin_of(request.url) in self._gate.origins:
            self._gate.prefetches.give_up()
        like_a_write = request.method not in SAFE_METHODS or not signature.request_line
        tracked = like_a_write and resource in ("XHR", "Fetch", "Ping")
        if tracked:
            self._reads.append(_SentRead(paused.id, signature, self._loop.time(), asyncio.Event()))
        if follows_a_form := paused.event.get("redirectedRequestId") in self._form_redirects:
            self._form_redirects.append(paused.id)
        if leaves := follows_a_form or (top_level and self._gate.opening):
            self._gate.leaving_frames.add(paused.frame)
        watched = tracked or leaves or top_level or resource == "Other"
        await paused.proceed(pause_at_response=watched or self._is_off_site_write_preflight(paused))

    async def _keep_prefetched(self, response: PausedRequest) -> None:
        body = await response.response_body() if response.status == 200 and response.is_page else None
        # The browser has stored the cookies already, and a later answer may have replaced them.
        headers = [h for h in response.event.get("responseHeaders", ()) if h["name"].lower() != "set-cookie"]
        page = None if body is None else FetchedPage(headers, body)
        self._gate.prefetches.put(response.event["request"]["url"], page)
        await response.abort()

    def _is_off_site_write_preflight(self, paused: PausedRequest) -> bool:
        writes = paused.preflight_method not in ("", *SAFE_METHODS)
        return writes and origin_of(paused.event["request"]["url"]) not in self._gate.origins

    async def _pass_response(self, paused: PausedRequest) -> None:
        for read in self._reads:
            if read.id == paused.id:
                read.answered.set()
                if 200 <= (paused.status or 0) < 300 and self._gate.renewals.judge(paused.request()) != "no":
                    self._renewed_at = paused.paused_at
        media_type = paused.response_header("content-type").lower()
        if paused.status is None and self._is_off_site_write_preflight(paused):
            # The proxy refused the preflight. The write must still reach the gate, to be dropped there.
            await paused.answer_empty()
        elif "speculationrules" in media_type:
            await paused.abort()  # Chromium would fetch the URLs in these rules without pausing.
        elif paused.event["resourceType"] == "Other" and paused.status == 200 and "script" in media_type:
            await paused.proceed_with_header("Content-Security-Policy", _WORKER_POLICY)
        else:
            await paused.proceed()

    async def _wait_for_reads(self, signature: Signature) -> None:
        for read in [each for each in self._reads if each.signature == signature]:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(read.sent_at + READ_HEAD_START_SECONDS):
                    await read.answered.wait()

    async def _send(self, held: QueuedWrite, paused: PausedRequest, *, first_hop: bool = True) -> Answer:
        """Sends a released write under a resend guard, and returns its answer.

        The request that follows a 307, a 308 or a 401 is the same write, and is not its `first_hop`.
        """
        request = paused.request()
        signature = Signature.of(request.method, request.url)
        await self._wait_for_reads(signature)
        guard, response = ResendGuard(signature), None
        unsent = held.lost("blocked" if first_hop else "unknown", "The page withdrew it before it was sent.")
        self._proxy.resend_guards.add(guard)
        self._failed_urls.clear()
        try:
            awaited = self._awaited[paused.id] = self._loop.create_future()
            if held.finished:
                await paused.abort()
                return unsent
            if not await paused.proceed(pause_at_response=True):
                return unsent
            response = await self._next_pause(held, paused, awaited, guard)
        finally:
            self._awaited.pop(paused.id, None)
            self._proxy.resend_guards.discard(guard)
            guard.disarm(answered=bool(response and response.status))
        if response and response.status == 401 and first_hop and request.kind == "fetch":
            if retry := await self._retry_after_401(held, paused, response):
                return answer_to_retry(await self._send(held, retry, first_hop=False))
            waiting = self._gate.next_fetch
            is_other = waiting and waiting.route != held.write.route
            return with_renewal_advice(judge_answer(held.write, 401, None, ()), waiting if is_other else None)
        if response is None:
            return held.lost("unknown", "The page cancelled it before an answer came.")
        if response.status:
            return await self._read_answer(held, request, response, response.status)
        await response.abort()
        if guard.touched or not first_hop:
            return held.lost("unknown", "The connection dropped before an answer came.")
        failure = self._gate.connection_failure(request.url)
        return held.lost("blocked", f"It was not sent: {failure.reason if failure else 'no connection'}.")

    async def _next_pause(
        self,
        held: QueuedWrite,
        paused: PausedRequest,
        awaited: asyncio.Future[PausedRequest | None],
        guard: ResendGuard | None,
    ) -> PausedRequest | None:
        """Waits for the request's next pause. Returns None if the request is cancelled first."""
        while not (await asyncio.wait([awaited], timeout=CANCEL_POLL_SECONDS))[0]:
            if guard and held.finished:
                guard.seal()
            # `is_withdrawn` would buffer a streamed response that is just arriving, so it is called only when
            # there is a sign of failure.
            failed = paused.event["request"]["url"] in self._failed_urls
            suspect = guard is None or guard.tripped or not guard.touched or failed
            if self._closed or (suspect and await paused.is_withdrawn()):
                break
        return awaited.result() if awaited.done() else None

    async def _retry_after_401(
        self, held: QueuedWrite, paused: PausedRequest, response: PausedRequest
    ) -> PausedRequest | None:
        """Gives the page the 401, and returns its copy of the write if `retries.py` allows that one."""
        self._gate.renewals.refused_addresses.add(paused.request().url.partition("?")[0])
        refused = self._refused = _RefusedWrite(paused, self._loop.create_future())
        held.awaits_retry, began = True, self._loop.time()

        def is_over() -> bool:
            limit = RENEWAL_SECONDS if refused.page_is_active else RENEWAL_START_SECONDS
            has_ended = held.finished or self._gate.is_shut or self._gate.requesting
            return has_ended or self._loop.time() - began > limit

        try:
            await response.proceed()
            while not (refused.retry.done() or is_over()):
                await asyncio.wait([refused.retry], timeout=CANCEL_POLL_SECONDS)
        finally:
            self._refused, held.awaits_retry = None, False
        retry = refused.retry.result() if refused.retry.done() else None
        if retry and is_over():  # The worker may have been frozen, and the run may have gone on without it.
            await retry.abort()
            return None
        return retry

    def _may_hold_objection(self, response: PausedRequest, media_type: str) -> bool:
        """Whether the response's body could hold the site's objection, and is not a stream."""
        length = response.response_header("content-length")
        is_readable = media_type.endswith("json") or (
            media_type.startswith("text/") and self._gate.rejected_when
        )
        if not length:  # JSON that is compressed as it is sent states no length, and is no stream either.
            return media_type == "application/json"
        return bool(is_readable) and length.isdecimal() and 0 < int(length) <= SHORT_ANSWER_BYTES

    async def _read_answer(
        self, held: QueuedWrite, request: BrowserRequest, response: PausedRequest, status: int
    ) -> Answer:
        """Judges the response to a write, and follows a 307 or 308 redirect if that is allowed."""
        location = redirect_target(request.url, status, response.response_header("location"))
        body: bytes | None = b""
        media_type = response.response_header("content-type").partition(";")[0]
        # Chromium resumes an interrupted GET download without pausing it. So the whole body is read here, and
        # Chromium gets all of it or none.
        may_resume = request.method == "GET" and request.kind == "page" and status < 300
        may_object = (
            request.kind == "fetch" and status < 300 and self._may_hold_objection(response, media_type)
        )
        if not location and (may_resume or (held.write.operation and media_type.endswith("json"))):
            body = await response.response_body()
        elif may_object or (400 <= status < 500 and _may_hold_reason(response, media_type)):
            body = await response.response_body() or b""
        gate = self._gate
        answer = judge_answer(
            held.write, status, location, gate.login_urls, body or b"", gate.rejected_when, gate.scrubber.text
        )
        if body is None:
            answer = held.lost("unknown", "The connection dropped in the middle of the answer.")
            await response.abort()
            return answer
        if not location or status not in (307, 308) or request.method in SAFE_METHODS:
            if request.kind == "page" and (location or (response.is_page and status not in (204, 205))):
                self._form_redirects.append(response.id)
                self._gate.drop_late_writes(held.frame)
                if not location:
                    self._gate.expect_commit(held.frame)
            await response.proceed()
            return answer
        # The browser would now send the same body to the new address.
        if answer.state == "answered" and origin_of(location) not in self._gate.origins:
            note = "The site redirected it outside its origins, and it was not sent there."
            answer = answer.model_copy(update={"state": "unknown", "note": note})
            if request.kind == "page":
                self._gate.listeners.on_refused_url(self._gate.scrubber.text(location))
        elif answer.state == "answered" and self._gate.agent_history.redirect_adds_risk(held.write, location):
            note = "The site redirected it to an action that the job does not ask for. It was not sent there."
            answer = answer.model_copy(update={"state": "unknown", "note": note})
        if answer.state != "answered" or held.finished:
            await response.abort()
            return answer
        awaited = self._awaited[response.id] = self._loop.create_future()
        await response.proceed()
        hop = await self._next_pause(held, response, awaited, None)
        self._awaited.pop(response.id, None)
        if hop is None:
            return held.lost("unknown", "The browser did not follow the site's redirect.")
        return await self._send(held, hop, first_hop=False)


def _may_hold_reason(response: PausedRequest, media_type: str) -> bool:
    """Whether a rejection's body is a short JSON document. One that is compressed may state no length."""
    length = response.response_header("content-length")
    is_short = not length or (length.isdecimal() and 0 < int(length) <= SHORT_ANSWER_BYTES)
    return is_short and media_type.endswith(("/json", "+json"))
