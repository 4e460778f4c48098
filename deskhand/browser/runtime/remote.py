"""A remote Chromium, reached by CDP URL. Its traffic has no resend guard, so it may send no writes."""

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
    """Aborts each write at once, because Chromium sends paused requests when its CDP client disconnects.

    The write is still put to the authorizer, so a write that the job does not need causes no failure.
    """

    no_downloads = f"A browser reached by URL keeps its downloads on its own machine. {_WAY_OUT}"

    def screen(
        self, request: BrowserRequest, frame: str = "", *, page_is_gone: bool = False
    ) -> QueuedWrite | Literal["pass", "drop"]:
        held = super().screen(request, frame, page_is_gone=page_is_gone)
        if isinstance(held, QueuedWrite):
            held.refuse()
        return held

    def finish(self, held: QueuedWrite, answer: Answer | None) -> None:
        if answer:
            message = f"Blocked {held.write.method} {held.write.url}: {_NO_WRITES}. {_WAY_OUT}"
            self.listeners.on_blocked(DeskhandError(Code.WRITE_BLOCKED, message))
        super().finish(held, answer and held.lost("blocked", _NO_WRITES))


class RemoteChromium(Chromium):
    """A browser that others may be using too. Their requests are also paused, and are resumed unchanged."""

    _gate_type = ReadOnlyGate

    def __init__(self, browser: Browser, cdp: CDPSession) -> None:
        super().__init__(browser, cdp)
        self._own: dict[str, BrowserContext] = {}
        self._closed_targets: deque[str] = deque(maxlen=256)
        """The targets of our closed contexts. A page can still send a beacon while its context closes."""
        cdp.on("Target.targetDestroyed", self._on_target_gone)
        # Playwright puts other users' pages in this context, and dismisses dialogs that have no listener.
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
            return await cls._attach(playwright, browser, headed=headed)
        except Error as error:
            cause = _CAUSE.search(error.message.partition("\n")[0])
        raise DeskhandError(
            Code.NO_BROWSER,
            f"No Chromium could be reached at DESKHAND_BROWSER_URL{f' ({cause[0]})' if cause else ''}. "
            "Check the address and its token, and that the browser is running.",
        )

    async def close(self) -> None:
        """Closes our contexts while their requests are still intercepted, and leaves the browser running."""
        self._on_lost.clear()
        for interceptor in self._interceptors.values():
            interceptor.gate.shut()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await asyncio.gather(*(each.close() for each in self._own.values()), return_exceptions=True)
        await super().close()

    async def _network_settings(self, site: Site, proxy: Proxy) -> dict[str, Any]:
        if site.proxy or site.tls:
            message = f"Site {site.name} sets proxy or tls, which a browser reached by URL cannot use."
            raise DeskhandError(Code.INVALID_INPUT, f"{message} {_WAY_OUT}")
        return {"accept_downloads": False}

    async def _create_context(self, settings: dict[str, Any]) -> tuple[BrowserContext, str]:
        """Reads the context's id from a temporary page, since others may be creating contexts too."""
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
        # CDP does not give the context of an inner frame. A frame that could be ours is treated as ours.
        if not (interceptor := self._interceptors.get(self._active_context)):
            return False
        framed = any(len(page.frames) > 1 for page in self._own[self._active_context].pages)
        return framed or origin_of(event["request"]["url"]) in interceptor.gate.origins

    def _on_paused(self, event: dict[str, Any]) -> None:
        if self._is_ours(event):
            super()._on_paused(event)
        else:
            self._spawn(self._resume(PausedRequest(self._cdp, event)))

    async def _resume(self, paused: PausedRequest) -> None:
        await paused.proceed()

    def _challenge_response(self, challenge: dict[str, Any]) -> dict[str, str]:
        return super()._challenge_response(challenge) if self._is_ours(challenge) else {"response": "Default"}

    def _on_target_gone(self, event: dict[str, Any]) -> None:
        if (target := self._targets.get(event["targetId"])) and target[1] not in self._own:
            del self._targets[event["targetId"]]

    def _forget_context(self, context_id: str) -> None:
        self._closed_targets.extend(key for key, target in self._targets.items() if target[1] == context_id)
        self._own.pop(context_id, None)
        super()._forget_context(context_id)
