"""Takes a context's HTTP requests through its gate, and sends each released write once."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from deskhand.browser.network.gate import Gate, QueuedWrite
from deskhand.browser.network.paused_request import PausedRequest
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
from deskhand.guardrails.writes.types import Answer

# A read that the fuse would mistake for the write waits for it, but not for ever: the write may need it.
READ_PATIENCE = 1.0
# A write waits in turn for such reads that went before it. One this old is a long poll, and out of its way.
READ_HEAD_START = 0.5
CANCEL_POLL = 0.2
# An answer of this stated length is no stream, and is read for the site's objection.
SHORT_ANSWER = 256 * 1024

# All but WebSockets, whose frames the gate cannot see in a worker.
_WORKER_POLICY = "connect-src http: https: data: blob:"


class _Read(NamedTuple):
    id: str
    signature: Signature
    sent_at: float
    answered: asyncio.Event


class Traffic:
    def __init__(self, gate: Gate, proxy: Proxy) -> None:
        self._gate = gate
        self._proxy = proxy
        self._loop = asyncio.get_running_loop()
        self._awaited: dict[str, asyncio.Future[PausedRequest | None]] = {}
        self._reads: deque[_Read] = deque(maxlen=64)
        self._failed_urls: deque[str] = deque(maxlen=32)
        self._led_on: deque[str] = deque(maxlen=8)
        """The requests on the way from a form to the page that follows it."""
        self._navigations: deque[str] = deque(maxlen=8)
        self._closed = False
        proxy.refusal = lambda host, port: gate.reach.refusal(host, port)
        gate.on_narrowed = proxy.cut_refused

    @property
    def gate(self) -> Gate:
        return self._gate

    def close(self, why: str) -> None:
        self._closed = True
        self._proxy.close()
        self._gate.shut()
        self._gate.give_up(why)

    def note_failure(self, url: str) -> None:
        self._failed_urls.append(url)

    def claims(self, paused: PausedRequest) -> bool:
        """Take this pause if it is the response to a released write, or the next hop of one."""
        key = paused.id if paused.is_response else paused.event.get("redirectedRequestId", "")
        awaited = self._awaited.pop(key, None)
        if awaited:
            awaited.set_result(paused)
        return awaited is not None

    async def handle(self, paused: PausedRequest, *, top_level: bool) -> None:
        if paused.is_response and paused.id in self._navigations:
            await self._gate.settled()  # The old page may have written since, and this one would cancel that.
        if paused.event["resourceType"] == "Document":
            self._gate.leaving.discard(paused.frame)
        if paused.is_response:
            await self._pass_response(paused)
            return
        gate, request = self._gate, paused.request()
        origin = origin_of(request.url)
        roams = gate.reach.roaming and origin and request.method in SAFE_METHODS
        if top_level and origin not in gate.origins and not roams:
            gate.on_refused_url(gate.scrubber.text(request.url))
            await paused.abort()
            return
        if top_level and (why := gate.reach.refusal(*endpoint_of(request.url))):
            gate.on_barred(DeskhandError(Code.ORIGIN_BLOCKED, f"The page was not opened: {why}."))
            await paused.abort()
            return
        is_report = paused.event["resourceType"] == "CSPViolationReport"
        held = "drop" if is_report else gate.screen(request, paused.frame)
        if held == "drop":
            await paused.answer_empty()
        elif held == "pass" and (why := gate.bars(request)):
            if request.kind == "page":
                url = gate.scrubber.text(request.url)
                gate.on_barred(DeskhandError(Code.WRITE_BLOCKED, f"Blocked {request.method} {url}: {why}"))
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

    async def _pass_read(self, paused: PausedRequest, request: BrowserRequest, top_level: bool) -> None:
        signature = Signature.of(request.method, request.url)
        if top_level:
            await self._gate.settled()  # Leaving the page would cancel its write.
            self._navigations.append(paused.id)
            self._gate.reach.note_navigation(request.url)
            self._gate.last_page = (request.url, self._gate.released) if request.method == "GET" else None
        elif self._gate.is_busy_with(signature):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gate.settled(), READ_PATIENCE)
        resource = paused.event["resourceType"]
        like_a_write = request.method not in SAFE_METHODS or not signature.request_line
        tracked = like_a_write and resource in ("XHR", "Fetch", "Ping")
        if tracked:
            self._reads.append(_Read(paused.id, signature, self._loop.time(), asyncio.Event()))
        if follows_a_form := paused.event.get("redirectedRequestId") in self._led_on:
            self._led_on.append(paused.id)
        if leaves := follows_a_form or (top_level and self._gate.opening):
            self._gate.leaving.add(paused.frame)
        watched = tracked or leaves or top_level or resource == "Other"
        await paused.proceed(pause_at_response=watched or self._asks_to_write_elsewhere(paused))

    def _asks_to_write_elsewhere(self, paused: PausedRequest) -> bool:
        writes = paused.preflight_method not in ("", *SAFE_METHODS)
        return writes and origin_of(paused.event["request"]["url"]) not in self._gate.origins

    async def _pass_response(self, paused: PausedRequest) -> None:
        for read in self._reads:
            if read.id == paused.id:
                read.answered.set()
        media_type = paused.response_header("content-type").lower()
        if paused.status is None and self._asks_to_write_elsewhere(paused):
            # The proxy refused the preflight. The write must still reach the gate, to be dropped there.
            await paused.answer_empty()
        elif "speculationrules" in media_type:
            await paused.abort()  # What they name would be fetched without a pause.
        elif paused.event["resourceType"] == "Other" and paused.status == 200 and "script" in media_type:
            await paused.proceed_with_header("Content-Security-Policy", _WORKER_POLICY)
        else:
            await paused.proceed()

    async def _wait_for_reads(self, signature: Signature) -> None:
        for read in [each for each in self._reads if each.signature == signature]:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(read.sent_at + READ_HEAD_START):
                    await read.answered.wait()

    async def _send(self, held: QueuedWrite, paused: PausedRequest, *, first_hop: bool = True) -> Answer:
        request = paused.request()
        signature = Signature.of(request.method, request.url)
        await self._wait_for_reads(signature)
        fuse, response = ResendGuard(signature), None
        unsent = held.lost("blocked" if first_hop else "unknown", "The page withdrew it before it was sent.")
        self._proxy.fuses.add(fuse)
        self._failed_urls.clear()
        try:
            awaited = self._awaited[paused.id] = self._loop.create_future()
            if held.finished:
                await paused.abort()
                return unsent
            if not await paused.proceed(pause_at_response=True):
                return unsent
            response = await self._watch(held, paused, awaited, fuse)
        finally:
            self._awaited.pop(paused.id, None)
            self._proxy.fuses.discard(fuse)
            fuse.disarm(answered=bool(response and response.status))
        if response is None:
            return held.lost("unknown", "The page cancelled it before an answer came.")
        if response.status:
            return await self._read_answer(held, request, response, response.status)
        await response.abort()
        if fuse.touched or not first_hop:
            return held.lost("unknown", "The connection dropped before an answer came.")
        return held.lost(
            "blocked", f"It was not sent: {self._gate.why_unreachable(request.url) or 'no connection'}."
        )

    async def _watch(
        self,
        held: QueuedWrite,
        paused: PausedRequest,
        awaited: asyncio.Future[PausedRequest | None],
        fuse: ResendGuard | None,
    ) -> PausedRequest | None:
        """The request's next pause, or None if it is cancelled first."""
        while not (await asyncio.wait([awaited], timeout=CANCEL_POLL))[0]:
            if fuse and held.finished:
                fuse.seal()
            # Asking just as a streamed answer arrives would buffer it, so ask only with cause.
            failed = paused.event["request"]["url"] in self._failed_urls
            suspect = fuse is None or fuse.tripped or not fuse.touched or failed
            if self._closed or (suspect and await paused.is_withdrawn()):
                break
        return awaited.result() if awaited.done() else None

    def _may_object(self, response: PausedRequest, media_type: str) -> bool:
        length = response.response_header("content-length")
        has_words = media_type.endswith("json") or (
            media_type.startswith("text/") and self._gate.rejected_when
        )
        if not length:  # JSON that is compressed as it is sent states no length, and is no stream either.
            return media_type == "application/json"
        return bool(has_words) and length.isdecimal() and 0 < int(length) <= SHORT_ANSWER

    async def _read_answer(
        self, held: QueuedWrite, request: BrowserRequest, response: PausedRequest, status: int
    ) -> Answer:
        location = redirect_target(request.url, status, response.response_header("location"))
        body: bytes | None = b""
        media_type = response.response_header("content-type").partition(";")[0]
        # Chromium asks again, past the gate, for a GET download that is cut short. So it gets all or none.
        may_resume = request.method == "GET" and request.kind == "page" and status < 300
        if not location and (may_resume or (held.write.operation and media_type.endswith("json"))):
            body = await response.response_body()
        elif request.kind == "fetch" and status < 300 and self._may_object(response, media_type):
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
            is_page = media_type == "text/html" and not response.response_header("content-disposition")
            if request.kind == "page" and (location or (is_page and status not in (204, 205))):
                self._led_on.append(response.id)
                self._gate.drop_leftovers(held.frame)
            await response.proceed()
            return answer
        # The browser would now send the same body to the new address.
        if answer.state == "answered" and origin_of(location) not in self._gate.origins:
            note = "The site redirected it outside its origins, and it was not sent there."
            answer = answer.model_copy(update={"state": "unknown", "note": note})
            if request.kind == "page":
                self._gate.on_refused_url(self._gate.scrubber.text(location))
        elif answer.state == "answered" and self._gate.watch.turns_risky(held.write, location):
            note = "The site redirected it to an action that the job does not ask for. It was not sent there."
            answer = answer.model_copy(update={"state": "unknown", "note": note})
        if answer.state != "answered" or held.finished:
            await response.abort()
            return answer
        awaited = self._awaited[response.id] = self._loop.create_future()
        await response.proceed()
        hop = await self._watch(held, response, awaited, None)
        self._awaited.pop(response.id, None)
        if hop is None:
            return held.lost("unknown", "The browser did not follow the site's redirect.")
        return await self._send(held, hop, first_hop=False)
