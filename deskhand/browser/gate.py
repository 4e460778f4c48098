"""The gate: every write of a context waits here until a referee lets it out, one at a time."""

import asyncio
import logging
import uuid
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from deskhand.browser.fuse import Signature
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests import Request, classify, describe
from deskhand.guardrails.scrub import Scrubber
from deskhand.guardrails.writes import Answer, Write
from deskhand.playbooks.site import Site

Referee = Callable[[Write], Awaitable[bool]]

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Held:
    """A write on its way through the gate."""

    write: Write
    signature: Signature
    verdict: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    """True obliges whoever holds the request to send it and to call `Gate.finish`."""
    finished: bool = False

    def refuse(self) -> None:
        if not self.verdict.done():
            self.verdict.set_result(False)

    def lost(self, state: Literal["unknown", "blocked"], note: str) -> Answer:
        return Answer(write_id=self.write.id, state=state, note=note)


class Gate:
    def __init__(self, site: Site, scrubber: Scrubber, why_unreachable: Callable[[str], str | None]) -> None:
        self.origins = site_origins(site)
        self.scrubber = scrubber
        self.why_unreachable = why_unreachable
        self.released = 0
        self.last_answer: Answer | None = None
        self.login_urls: set[str] = set()
        self.roaming = False
        """Lets pages open any public address. Writes still go only to the site's origins."""
        self.on_answer: Callable[[Answer], None] = lambda answer: None
        self.on_dropped: Callable[[Write], None] = lambda write: None
        self.on_refused_url: Callable[[str], None] = lambda url: None
        self._rules = site.requests
        self._mode: Referee | Literal["hold", "shut", "signing_in"] = "shut"
        self._queue: deque[Held] = deque()
        self._current: Held | None = None
        self._asking: asyncio.Task[bool] | None = None
        self._settled = asyncio.Event()
        self._settled.set()

    def open(self, referee: Referee) -> None:
        """Put held and new writes to the referee, each only once the last one's answer is known."""
        self._mode = referee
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

    def screen(self, request: Request) -> Held | Literal["pass", "drop"]:
        """Decide what happens to a request. A write joins the queue."""
        kind = classify(request, self._rules, self.origins)
        if kind != "write":
            return "pass" if kind == "read" else "drop"
        on_site = origin_of(request.url) in self.origins
        if on_site and self._mode == "signing_in":
            return "pass"
        write = describe(request, uuid.uuid4().hex, self.scrubber)
        held = Held(write, Signature.of(request.method, request.url))
        if not on_site:
            self.on_dropped(write)
        if not on_site or self._mode == "shut":
            held.refuse()
        else:
            self._queue.append(held)
            self._advance()
        return held

    def is_busy_with(self, signature: Signature) -> bool:
        return self._current is not None and self._current.signature == signature

    def finish(self, held: Held, answer: Answer | None) -> None:
        """End this write's turn. Only its first answer counts."""
        if held.finished:
            return
        held.finished, self._current = True, None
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

    def _decide(self, held: Held, asked: asyncio.Task[bool]) -> None:
        if not asked.cancelled() and (error := asked.exception()):
            log.info("A write was aborted, since its referee failed: %r", error)
        if asked.cancelled() or asked.exception() or not asked.result():
            held.refuse()
            self.finish(held, None)
        elif held.verdict.done():
            self.finish(held, held.lost("blocked", "The gate was shut before it was sent."))
        else:
            self.released += 1
            held.verdict.set_result(True)


async def _ask(referee: Referee, write: Write) -> bool:
    return await referee(write)
