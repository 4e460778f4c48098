"""A Chromium that runs elsewhere, reached by CDP URL. No fuse lies in its path, so no write may go out."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from typing import Any, Literal, Self

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Playwright
from pydantic import SecretStr

from deskhand.browser.network.gate import Gate, QueuedWrite
from deskhand.browser.network.paused_request import PausedRequest
from deskhand.browser.network.proxy import Proxy
from deskhand.browser.runtime.chromium import Chromium
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.types import Answer
from deskhand.playbooks.site import Site

_CONNECT_SECONDS = 30
_CLOSE_SECONDS = 10
_WAY_OUT = "Run this job on a worker without DESKHAND_BROWSER_URL."
_NO_WRITES = "a browser reached by URL could send a write twice, so it sends none"
# Playwright's messages quote the URL, so only these parts of one are shown.
_CAUSE = re.compile(
    r"\bE(?:CONN[A-Z]+|NOTFOUND|AI_AGAIN|TIMEDOUT|[A-Z]+UNREACH)\b|\b(?:status )?[45]\d\d(?= )"
)


class ReadOnlyGate(Gate):
    """Aborts each write at once, since Chromium sends what is held when its controller goes away.

    The referee still rules on it, so a write that the job can do without fails nothing.
    """

    no_downloads = f"A browser reached by URL keeps its downloads on its own machine. {_WAY_OUT}"

    def screen(self, request: BrowserRequest, frame: str = "") -> QueuedWrite | Literal["pass", "drop"]:
        held = super().screen(request, frame)
        if isinstance(held, QueuedWrite):
            held.refuse()
        return held

    def finish(self, held: QueuedWrite, answer: Answer | None) -> None:
        if answer:
            message = f"Blocked {held.write.method} {held.write.url}: {_NO_WRITES}. {_WAY_OUT}"
            self.on_barred(DeskhandError(Code.WRITE_BLOCKED, message))
        super().finish(held, answer and held.lost("blocked", _NO_WRITES))


class RemoteChromium(Chromium):
    """Interception covers the whole browser, so the requests of its other users are let go untouched."""

    _gate_type = ReadOnlyGate

    def __init__(self, browser: Browser, cdp: CDPSession) -> None:
        super().__init__(browser, cdp)
        self._own: dict[str, BrowserContext] = {}
        self._closed_targets: deque[str] = deque(maxlen=256)
        """A page of ours can still send a beacon as its context closes."""
        cdp.on("Target.targetDestroyed", self._on_target_gone)
        # Playwright files everyone else's pages here, and dismisses the dialogs that nobody listens for.
        browser.contexts[0].on("dialog", lambda _: None)

    @classmethod
    async def connect(cls, playwright: Playwright, url: SecretStr, *, headed: bool = False) -> Self:
        address = url.get_secret_value()
        if not address.startswith(("http://", "https://", "ws://", "wss://")):
            message = "DESKHAND_BROWSER_URL must start with http://, https://, ws:// or wss://."
            raise DeskhandError(Code.NO_BROWSER, message)
        try:
            browser = await playwright.chromium.connect_over_cdp(
                address, no_defaults=True, timeout=_CONNECT_SECONDS * 1000
            )
            return await cls._take(playwright, browser, headed=headed)
        except Error as error:
            cause = _CAUSE.search(error.message.partition("\n")[0])
        raise DeskhandError(
            Code.NO_BROWSER,
            f"No Chromium could be reached at DESKHAND_BROWSER_URL{f' ({cause[0]})' if cause else ''}. "
            "Check the address and its token, and that the browser is running.",
        )

    async def close(self) -> None:
        """Closes our contexts while their requests are still intercepted. The browser runs on."""
        self._on_lost.clear()
        for traffic in self._contexts.values():
            traffic.gate.shut()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await asyncio.gather(*(each.close() for each in self._own.values()), return_exceptions=True)
        await super().close()

    async def _network(self, site: Site, proxy: Proxy) -> dict[str, Any]:
        if site.proxy or site.tls:
            message = f"Site {site.name} sets proxy or tls, which a browser reached by URL cannot use."
            raise DeskhandError(Code.INVALID_INPUT, f"{message} {_WAY_OUT}")
        return {"accept_downloads": False}

    async def _create(self, settings: dict[str, Any]) -> tuple[BrowserContext, str]:
        """Others may be making contexts too, so only a page of ours can tell which is ours."""
        context = await self._browser.new_context(**settings)
        page = await context.new_page()
        target = await (await context.new_cdp_session(page)).send("Target.getTargetInfo")
        await page.close()
        context_id = target["targetInfo"]["browserContextId"]
        self._own[context_id] = context
        return context, context_id

    def _is_ours(self, event: dict[str, Any]) -> bool:
        frame = event.get("frameId", "")
        if frame in self._targets:
            return self._targets[frame][1] in self._own
        if frame in self._closed_targets:
            return True
        # Nothing names the context of a frame inside a page. One that could be ours is taken to be.
        if not (traffic := self._contexts.get(self._in_use)):
            return False
        framed = any(len(page.frames) > 1 for page in self._own[self._in_use].pages)
        return framed or origin_of(event["request"]["url"]) in traffic.gate.origins

    def _on_paused(self, event: dict[str, Any]) -> None:
        if self._is_ours(event):
            super()._on_paused(event)
        else:
            self._spawn(self._let_go(PausedRequest(self._cdp, event)))

    async def _let_go(self, paused: PausedRequest) -> None:
        await paused.proceed()

    def _answer_to(self, challenge: dict[str, Any]) -> dict[str, str]:
        return super()._answer_to(challenge) if self._is_ours(challenge) else {"response": "Default"}

    def _on_target_gone(self, event: dict[str, Any]) -> None:
        if (target := self._targets.get(event["targetId"])) and target[1] not in self._own:
            del self._targets[event["targetId"]]

    def _forget(self, context_id: str) -> None:
        self._closed_targets.extend(key for key, target in self._targets.items() if target[1] == context_id)
        self._own.pop(context_id, None)
        super()._forget(context_id)
