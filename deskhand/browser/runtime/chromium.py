"""One Chromium, in which no context can send a request past its gate."""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Playwright

from deskhand.browser.auth.http_auth import CANCEL, Challenges
from deskhand.browser.network.gate import Gate
from deskhand.browser.network.paused_request import PausedRequest
from deskhand.browser.network.proxy import Proxy
from deskhand.browser.network.sockets import GatedSocket
from deskhand.browser.network.traffic import Traffic
from deskhand.browser.runtime.tls import TlsBridge, bridge_pin
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

_ARGS = (
    "--disable-auto-reload",  # It would repeat a failed write by GET.
    "--disable-quic",
    # A new frame and compositor for each page are a tenth of the browser's work. The last such switch
    # wins, so it repeats the feature that Playwright's screenshots need.
    "--enable-features=CDPScreenshotNewSurface,RenderDocument:level/crashed-frame",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    # The proxies resolve every name, so this leaves Chromium no other way out.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# Images, scripts, styles and fonts are always GETs, and pausing each would cost a round trip.
_TYPES_THAT_WRITE = ("Document", "XHR", "Fetch", "EventSource", "Ping", "CSPViolationReport", "Other")


class Chromium:
    _gate_type = Gate

    def __init__(self, browser: Browser, cdp: CDPSession) -> None:
        self.alive = True
        self.headed = False
        self._browser = browser
        self._cdp = cdp
        self._on_lost: list[Callable[[], object]] = []
        self._contexts: dict[str, Traffic] = {}
        self._targets: dict[str, tuple[str, str]] = {}
        """The type and the context of each page and worker."""
        self._in_use = ""
        self._pauses_everything = self._answers_challenges = False
        self._challenges: dict[str, Challenges] = {}
        self._creating = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    async def launch(cls, playwright: Playwright, executable: Path, *, headless: bool = True) -> "Chromium":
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
            )
            return await cls._take(playwright, browser, headed=not headless)
        except Error as error:
            raise _launch_failure(executable, error) from error

    @classmethod
    async def _take(cls, playwright: Playwright, browser: Browser, *, headed: bool) -> Self:
        chromium = cls(browser, await browser.new_browser_cdp_session())
        chromium.headed = headed
        await chromium._intercept()
        # No public event tells that the driver has died.
        playwright._impl_obj._connection.on("close", chromium._lose)
        return chromium

    async def _intercept(self) -> None:
        self._browser.on("disconnected", lambda _: self._lose())
        self._cdp.on("close", lambda _: self._lose())
        self._cdp.on("Target.targetCreated", self._on_target)
        self._cdp.on("Fetch.requestPaused", self._on_paused)
        self._cdp.on("Fetch.authRequired", lambda event: self._spawn(self._on_challenge(event)))
        await self._cdp.send("Target.setDiscoverTargets", {"discover": True})
        await self._pause()

    async def _pause(self) -> None:
        patterns = [{"resourceType": each} for each in _TYPES_THAT_WRITE]
        options = {
            "patterns": [{"urlPattern": "*"}] if self._pauses_everything else patterns,
            "handleAuthRequests": self._answers_challenges,
        }
        await self._cdp.send("Fetch.enable", options)

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Call this once if the browser or its driver dies. `close` does not count."""
        self._on_lost.append(callback)

    async def process_ids(self) -> list[int]:
        with suppress(Error):
            return [each["id"] for each in (await self._cdp.send("SystemInfo.getProcessInfo"))["processInfo"]]
        return []

    async def close(self) -> None:
        self._on_lost.clear()
        self._lose()
        with suppress(Error):
            await self._browser.close()

    async def new_context(
        self, site: Site, scrubber: Scrubber, challenges: Challenges | None = None, **options: Any
    ) -> tuple[BrowserContext, Gate]:
        """A context for this site, with its gate shut."""
        bridge = TlsBridge(site.name, site.tls) if site.tls else None
        proxy = Proxy(site_origins(site).difference(site.unlisted), self._is_intercepting, site.proxy, bridge)
        gate = self._gate_type(site, scrubber, proxy.why_unreachable)
        traffic = Traffic(gate, proxy)
        settings = {"locale": site.locale, "timezone_id": site.timezone, **options}
        settings |= await self._network(site, proxy)
        try:
            http = site.login and site.login.http
            if site.requests.writes or http:
                self._pauses_everything |= bool(site.requests.writes)
                self._answers_challenges |= bool(http)
                await self._pause()
            context, context_id = await self._create(settings)
            self._contexts[context_id] = traffic
            if challenges:
                self._challenges[context_id] = challenges
            context.on("close", lambda _: self._forget(context_id))
            context.on("requestfailed", lambda request: traffic.note_failure(request.url))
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

    async def _network(self, site: Site, proxy: Proxy) -> dict[str, Any]:
        """The settings by which a context reaches the network."""
        return {"proxy": {"server": await proxy.start(), "bypass": "<-loopback>"}}

    async def _create(self, settings: dict[str, Any]) -> tuple[BrowserContext, str]:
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
        if any(traffic.claims(paused) for traffic in self._contexts.values()):
            return
        # A frame inside a page is no target. It belongs to the one context whose pages are in use.
        kind, context_id = self._targets.get(event.get("frameId", ""), ("frame", self._in_use))
        top_level = kind == "page" and event["resourceType"] == "Document"
        if top_level:
            self._in_use = context_id
        traffic = self._contexts.get(context_id)
        if traffic is None:
            self._spawn(paused.abort())
        else:
            self._spawn(traffic.handle(paused, top_level=top_level))

    def _answer_to(self, challenge: dict[str, Any]) -> dict[str, str]:
        _, context_id = self._targets.get(challenge.get("frameId", ""), ("frame", self._in_use))
        challenges = self._challenges.get(context_id)
        return challenges.answer(challenge) if challenges else CANCEL

    async def _on_challenge(self, event: dict[str, Any]) -> None:
        answer = self._answer_to(event)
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

    def _forget(self, context_id: str) -> None:
        self._targets = {key: target for key, target in self._targets.items() if target[1] != context_id}
        self._challenges.pop(context_id, None)
        if traffic := self._contexts.pop(context_id, None):
            traffic.close("The browser closed before an answer came.")

    def _lose(self) -> None:
        self.alive = False
        for context_id in list(self._contexts):
            self._forget(context_id)
        while self._on_lost:
            self._on_lost.pop(0)()


def _launch_failure(executable: Path, error: Error) -> DeskhandError:
    cause = error.message.splitlines()[0]
    if "sandboxing failed" in error.message or "No usable sandbox" in error.message:
        way_out = (
            "Its sandbox cannot start here: allow unprivileged user namespaces, or install chromium-sandbox."
        )
    else:
        way_out = "Set DESKHAND_BROWSER to the path of a Chromium that runs here."
    return DeskhandError(Code.NO_BROWSER, f"Chromium at {executable} did not start: {cause}. {way_out}")
