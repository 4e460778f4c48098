"""Launches Chromium, and routes each request that it pauses to the gate of the request's context."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Playwright

from deskhand.browser.auth.http_auth import CANCEL, Challenges
from deskhand.browser.network.gate import Gate
from deskhand.browser.network.interception import RequestInterceptor
from deskhand.browser.network.paused_request import PausedRequest
from deskhand.browser.network.proxy import Proxy
from deskhand.browser.network.sockets import GatedSocket
from deskhand.browser.network.tls import TlsBridge, bridge_pin
from deskhand.browser.runtime.playwright_private import on_driver_exit
from deskhand.browser.runtime.sandbox_advice import sandbox_advice
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

_ARGS = (
    "--disable-auto-reload",  # An automatic reload would repeat a failed write that was sent by GET.
    "--disable-quic",
    # RenderDocument makes a new frame and compositor for each page, which is a tenth of the browser's work,
    # so it is limited to crashed frames. Only the last --enable-features counts, so this one repeats the
    # feature that Playwright's screenshots need.
    "--enable-features=CDPScreenshotNewSurface,RenderDocument:level/crashed-frame",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    # The proxies resolve every name, so this leaves Chromium no other way out.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# Images, scripts, styles and fonts are always GETs, and pausing each would cost a round trip.
_TYPES_THAT_WRITE = ("Document", "XHR", "Fetch", "EventSource", "Ping", "CSPViolationReport", "Other")


class Chromium:
    """One browser process. Requests are intercepted for the whole browser, so none can bypass a gate."""

    _gate_type = Gate

    def __init__(self, browser: Browser, cdp: CDPSession) -> None:
        self.alive = True
        self.headed = False
        self._browser = browser
        self._cdp = cdp
        self._on_lost: list[Callable[[], object]] = []
        self._ended_by_loss: set[asyncio.Timeout] = set()
        self._interceptors: dict[str, RequestInterceptor] = {}
        """The interceptor of each context, by context id."""
        self._targets: dict[str, tuple[str, str]] = {}
        """The type and the context id of each page and worker, by target id."""
        self._active_context = ""
        """The id of the context in which a tab last navigated."""
        self._pauses_everything = self._answers_challenges = False
        self._challenges: dict[str, Challenges] = {}
        self._creating = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    async def launch(
        cls,
        playwright: Playwright,
        executable: Path,
        *,
        headless: bool = True,
        display: dict[str, str] | None = None,
    ) -> "Chromium":
        """`display` has the variables of a virtual display, whose windows nobody sees."""
        try:
            browser = await playwright.chromium.launch(
                executable_path=executable,
                headless=headless,
                args=[
                    *_ARGS,
                    f"--ignore-certificate-errors-spki-list={bridge_pin()}",
                ],
                chromium_sandbox=os.name != "posix" or os.geteuid() != 0,
                handle_sigint=False,
                env={**os.environ, **display} if display else None,
            )
            return await cls._attach(playwright, browser, headed=not (headless or display))
        except Error as error:
            raise _launch_failure(executable, error) from error

    @classmethod
    async def _attach(cls, playwright: Playwright, browser: Browser, *, headed: bool) -> Self:
        chromium = cls(browser, await browser.new_browser_cdp_session())
        chromium.headed = headed
        stop_listening = on_driver_exit(playwright, chromium._mark_lost)
        browser.once("disconnected", lambda _: stop_listening())
        async with chromium.until_lost():
            await chromium._intercept()
        return chromium

    async def _intercept(self) -> None:
        self._browser.on("disconnected", lambda _: self._mark_lost())
        self._cdp.on("close", lambda _: self._mark_lost())
        self._cdp.on("Target.targetCreated", self._on_target)
        self._cdp.on("Fetch.requestPaused", self._on_paused)
        self._cdp.on("Fetch.authRequired", lambda event: self._spawn(self._on_challenge(event)))
        await self._cdp.send("Target.setDiscoverTargets", {"discover": True})
        await self._enable_fetch()

    async def _enable_fetch(self) -> None:
        patterns = [{"resourceType": each} for each in _TYPES_THAT_WRITE]
        options = {
            "patterns": [{"urlPattern": "*"}] if self._pauses_everything else patterns,
            "handleAuthRequests": self._answers_challenges,
        }
        await self._cdp.send("Fetch.enable", options)

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Registers a callback for when the browser or Playwright's driver dies. `close` does not call it."""
        self._on_lost.append(callback)

    @asynccontextmanager
    async def until_lost(self) -> AsyncIterator[None]:
        """Ends the block with `browser_lost` if the browser dies. Some calls would then wait for ever."""
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._ended_by_loss.add(scope)
                yield
        except TimeoutError:
            if not scope.expired():
                raise
            raise DeskhandError(Code.BROWSER_LOST, "The browser is gone.") from None
        finally:
            self._ended_by_loss.discard(scope)

    async def process_ids(self) -> list[int]:
        with suppress(Error, DeskhandError):
            async with self.until_lost():
                processes = (await self._cdp.send("SystemInfo.getProcessInfo"))["processInfo"]
            return [each["id"] for each in processes]
        return []

    async def close(self) -> None:
        self._on_lost.clear()
        self._mark_lost()
        with suppress(Error):
            await self._browser.close()

    async def new_context(
        self, site: Site, scrubber: Scrubber, challenges: Challenges | None = None, **options: Any
    ) -> tuple[BrowserContext, Gate]:
        """Creates a context for this site, with its own proxy and a gate that is shut."""
        bridge = TlsBridge(site.name, site.tls) if site.tls else None
        proxy = Proxy(site_origins(site).difference(site.unlisted), self._is_intercepting, site.proxy, bridge)
        gate = self._gate_type(site, scrubber, proxy)
        interceptor = RequestInterceptor(gate, proxy)
        settings = {"locale": site.locale, "timezone_id": site.timezone, **options}
        settings |= await self._network_settings(site, proxy)
        try:
            http = site.login and site.login.http
            if site.requests.writes or http:
                self._pauses_everything |= bool(site.requests.writes)
                self._answers_challenges |= bool(http)
                await self._enable_fetch()
            context, context_id = await self._create_context(settings)
            self._interceptors[context_id] = interceptor
            if challenges:
                self._challenges[context_id] = challenges
            context.on("close", lambda _: self._forget_context(context_id))
            context.on("requestfailed", lambda request: interceptor.note_failure(request.url))
            await context.add_init_script(
                path=Path(__file__).parents[1] / "network/bypass_guards.standalone.js"
            )
            await context.route_web_socket(
                re.compile(""), lambda route: GatedSocket(route, gate, proxy, self._spawn)
            )
        except (Error, asyncio.CancelledError) as error:
            proxy.close()
            if isinstance(error, Error):
                raise self._context_failure(site, error) from error
            raise
        return context, gate

    async def _network_settings(self, site: Site, proxy: Proxy) -> dict[str, Any]:
        """Starts the proxy, and returns the context options that send all traffic through it."""
        return {"proxy": {"server": await proxy.start(), "bypass": "<-loopback>"}}

    async def _create_context(self, settings: dict[str, Any]) -> tuple[BrowserContext, str]:
        """Creates a context and finds its CDP id, which Playwright does not expose."""
        async with self._creating:
            before = await self._context_ids()
            context = await self._browser.new_context(**settings)
            (context_id,) = await self._context_ids() - before
        return context, context_id

    async def _context_ids(self) -> set[str]:
        return set((await self._cdp.send("Target.getBrowserContexts"))["browserContextIds"])

    def _context_failure(self, site: Site, error: Error) -> DeskhandError:
        cause = error.message.splitlines()[0]
        if self.alive:
            return DeskhandError(
                Code.INVALID_INPUT, f"The browser refused the settings of site {site.name}: {cause}"
            )
        return DeskhandError(
            Code.BROWSER_LOST, f"The browser closed before it could open {site.name}: {cause}"
        )

    def _on_target(self, event: dict[str, Any]) -> None:
        target = event["targetInfo"]
        self._targets[target["targetId"]] = target["type"], target.get("browserContextId", "")

    def _on_paused(self, event: dict[str, Any]) -> None:
        paused = PausedRequest(self._cdp, event)
        if any(interceptor.claims(paused) for interceptor in self._interceptors.values()):
            return
        # An inner frame is not a CDP target. It is attributed to the active context, since a browser serves
        # one run at a time.
        kind, context_id = self._targets.get(event.get("frameId", ""), ("frame", self._active_context))
        top_level = kind == "page" and event["resourceType"] == "Document"
        if top_level:
            self._active_context = context_id
        interceptor = self._interceptors.get(context_id)
        if interceptor is None:
            self._spawn(paused.abort())
        else:
            self._spawn(interceptor.handle(paused, top_level=top_level))

    def _challenge_response(self, challenge: dict[str, Any]) -> dict[str, str]:
        _, context_id = self._targets.get(challenge.get("frameId", ""), ("frame", self._active_context))
        challenges = self._challenges.get(context_id)
        return challenges.answer(challenge) if challenges else CANCEL

    async def _on_challenge(self, event: dict[str, Any]) -> None:
        answer = self._challenge_response(event)
        with suppress(Error):  # The request may have gone with its page.
            await self._cdp.send(
                "Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": answer}
            )

    def _spawn(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _is_intercepting(self) -> bool:
        try:
            await self._cdp.send("Browser.getVersion")
        except Error:
            return False
        return self.alive

    def _forget_context(self, context_id: str) -> None:
        self._targets = {key: target for key, target in self._targets.items() if target[1] != context_id}
        self._challenges.pop(context_id, None)
        if interceptor := self._interceptors.pop(context_id, None):
            interceptor.close("The browser closed before an answer came.")

    def _mark_lost(self) -> None:
        self.alive = False
        for context_id in list(self._interceptors):
            self._forget_context(context_id)
        while self._ended_by_loss:
            self._ended_by_loss.pop().reschedule(0)
        while self._on_lost:
            self._on_lost.pop(0)()


def _launch_failure(executable: Path, error: Error) -> DeskhandError:
    if re.search("sandboxing failed|No usable sandbox|SUID sandbox|move to new namespace", error.message):
        cause = "its sandbox cannot be set up"
        way_out = f"`deskhand doctor --install` looks for another browser. {sandbox_advice(executable)}"
    else:
        # The last line that the browser printed says more than Playwright's "closed".
        printed = re.findall(r"\[err\] (\S.*)", error.message)
        cause = (printed[-1][:300] if printed else error.message.splitlines()[0]).rstrip(".")
        way_out = "Set DESKHAND_BROWSER to the path of a Chromium that runs here."
    return DeskhandError(Code.NO_BROWSER, f"Chromium at {executable} did not start: {cause}. {way_out}")
