"""The `request` verb: a fetch from a page of the site, which has the session and passes the gate."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Frame, Page
from pydantic import JsonValue
from pydantic_core import from_json

from deskhand.browser.actions.encodings import encoded_form, encoded_url, encoding_of_site, needs_encoding
from deskhand.browser.actions.navigation import seconds_to_wait, unanswered
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import FrameReply
from deskhand.browser.page.view import LOAD_TIMEOUT, View
from deskhand.browser.runtime.errors import DROPPED, unreachable
from deskhand.core.encodings import UTF8
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import SAFE_METHODS, redirect_target
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Request

MOST_BYTES = 10 * 2**20
_MOST_ORIGINS = 5
_QUOTED = 300
_REDIRECT_SECONDS = 2.0
_BLANK = '<!doctype html><link rel="icon" href="data:,">'
_TOKEN_COOKIES = {
    "csrftoken": "X-CSRFToken",
    "xsrf-token": "X-XSRF-TOKEN",
    "_xsrf": "X-XSRFToken",
    "csrf-token": "X-CSRF-Token",
    "csrf_token": "X-CSRF-Token",
    "csrf_access_token": "X-CSRF-Token",
}
_PASSWORD_FIELD = re.compile(r"<input\b[^<>]*\btype\s*=\s*[\"']?password", re.IGNORECASE)
_LOGIN_PATH = re.compile(r"/(log|sign)[-_]?(in|on)\b", re.IGNORECASE)


async def request(view: View, step: Request) -> JsonValue:
    """Sends the step's request, follows redirects among the site's origins, and returns the JSON or text."""
    url = resolve(view.site.url, step.url)
    for hop in range(_MOST_ORIGINS):
        if origin_of(url) not in site_origins(view.site):
            message = f"{url} is outside the site. To allow it, add {origin_of(url)} to origins in site.yaml."
            raise DeskhandError(Code.ORIGIN_BLOCKED, message, url=url)
        answer = await _send(view, step, url)
        if "location" not in answer:
            return _value(view.site, step, answer, redirected=hop > 0 or answer["redirected"])
        url = answer["location"]
        if answer["status"] in (307, 308) and step.method not in SAFE_METHODS:
            message = f"The site passed the request on to {url}, and it was not sent again. Use that address."
            raise DeskhandError(Code.SITE_ERROR, message, url=url, status=answer["status"])
        step = step.model_copy(update={"method": "GET", "json_body": None, "form": None})
    raise DeskhandError(Code.SITE_ERROR, f"The site keeps redirecting {step.url} between its origins.")


def _value(site: Site, step: Request, answer: FrameReply, *, redirected: bool) -> JsonValue:
    status, text, url = answer["status"], answer["text"], answer["url"]
    signed_in = site.login and site.login.signed_in_when and site.login.signed_in_when in text
    is_login = "html" in answer["type"] and (
        _PASSWORD_FIELD.search(text) or _LOGIN_PATH.search(urlsplit(url).path)
    )
    if status == 401 or (redirected and is_login and not signed_in):
        raise DeskhandError(
            Code.SIGNED_OUT, f"The site wants a login for {step.url}.", url=url, status=status
        )
    if not 200 <= status < 300:
        words = " ".join(text.split(maxsplit=_QUOTED))
        # The scrubber recognizes a truncated secret only if an ellipsis follows it.
        start = words[:_QUOTED] + "…" * (len(words) > _QUOTED)
        message = f"The site answered {url} with HTTP {status}" + (f": {start}" if start else ".")
        seconds = seconds_to_wait(answer["retryAfter"])
        asked = {} if seconds is None else {"retry_after": seconds}
        raise DeskhandError(Code.SITE_ERROR, message, url=url, status=status, **asked)
    value: JsonValue = text
    if "json" in answer["type"] or text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            value = from_json(text, allow_inf_nan=False)
    return value


async def _send(view: View, step: Request, url: str) -> FrameReply:
    """Returns the response, or the `location` on another origin to which the site redirected."""
    timeout_seconds = step.timeout or LOAD_TIMEOUT
    await view.until(lambda: view.call_all("mark"), step.timeout)
    async with _page_on(view, origin_of(url)) as page, _redirects(page, url) as redirect:
        frame = page.main_frame
        encoding = UTF8
        if needs_encoding(url) or not all(
            (name + text).isascii() for name, text in (step.form or {}).items()
        ):
            encoding = await encoding_of_site(view, frame, url)
        if encoding != UTF8:
            view.writes.note_encoding(encoding)
        url = encoded_url(url, encoding)
        options = await _options(frame, step, url, encoding)
        view.begin_input()
        await in_page.call(frame, "startExchange", url, options, MOST_BYTES)
        end = time.monotonic() + timeout_seconds
        try:
            while (answer := await in_page.call(frame, "exchangeAnswer")) is None:
                if time.monotonic() > end:
                    raise unanswered(url, timeout_seconds)
        finally:
            # The page must stay open while a write is in flight, so that the gate sees the response.
            await view.writes.settled()
            with suppress(DocumentGone, PlaywrightError):
                await in_page.call(frame, "stopExchange")
        if answer.get("failed"):
            with suppress(TimeoutError):
                if elsewhere := await asyncio.wait_for(redirect, _REDIRECT_SECONDS):
                    return elsewhere
            raise unreachable(url, "no whole answer came", outage=DROPPED)
    if answer.get("tooLarge"):
        message = (
            f"The answer to {url} is larger than {MOST_BYTES / 2**20:g} MiB. Ask for less, or use download."
        )
        raise DeskhandError(Code.LIMIT_EXCEEDED, message, limit=MOST_BYTES)
    return dict(answer)


async def _options(frame: Frame, step: Request, url: str, encoding: str) -> dict[str, object]:
    headers, body = {"Accept": "application/json, text/plain, */*"}, None
    if step.form is not None:
        headers["Content-Type"] = "application/x-www-form-urlencoded" + f"; charset={encoding}" * (
            encoding != UTF8
        )
        body = encoded_form(step.form, encoding)
    elif step.json_body is not None:
        headers["Content-Type"], body = "application/json", json.dumps(step.json_body, ensure_ascii=False)
    if step.method not in SAFE_METHODS:
        for cookie in await frame.page.context.cookies(url):
            if header := _TOKEN_COOKIES.get(re.sub("^__(host|secure)-", "", cookie["name"].lower())):
                headers[header] = unquote(cookie["value"])
        # Header names that differ in case alone would have their values joined.
        headers = {
            name.lower(): value
            for name, value in (await in_page.call(frame, "tokensInPage") | headers).items()
        }
    sendable = {name: value for name, value in headers.items() if value.isascii() and value.isprintable()}
    return {"method": step.method, "headers": sendable, "body": body}


@asynccontextmanager
async def _page_on(view: View, origin: str) -> AsyncIterator[Page]:
    """Yields the current page if it is on the origin, or else a blank page there that is served locally."""
    if not view.tab.navigating and await view.call("originOfPage") == origin:
        yield view.page
        return
    page, blank = await view.context.new_page(), f"{origin}/{uuid.uuid4().hex}"
    try:
        await page.route(blank, lambda route: route.fulfill(content_type="text/html", body=_BLANK))
        await page.goto(blank)
        await page.unroute(blank)
        await page.evaluate("history.replaceState(null, '', '/')")
        yield page
    finally:
        with suppress(PlaywrightError):
            await page.close()


@asynccontextmanager
async def _redirects(page: Page, url: str) -> AsyncIterator[asyncio.Future[FrameReply | None]]:
    """Yields a future for a redirect of the request to another origin, which a page's script cannot see."""
    redirect: asyncio.Future[FrameReply | None] = asyncio.Future()
    own: list[str] = []
    left: dict[str, FrameReply | None] = {}

    def resolve_if_known() -> None:
        if own and own[0] in left and not redirect.done():
            redirect.set_result(left[own[0]])

    def on_sent(event: dict[str, Any]) -> None:
        if any(
            frame["functionName"] == "exchangeWith"
            for frame in event["initiator"].get("stack", {}).get("callFrames", ())
        ):
            own.append(event["requestId"])
            resolve_if_known()

    def on_head(event: dict[str, Any]) -> None:
        location = next(
            (value for name, value in event["headers"].items() if name.lower() == "location"), None
        )
        target = redirect_target(url, event["statusCode"], location)
        if target and origin_of(target) != origin_of(url):
            left[event["requestId"]] = {"location": target, "status": event["statusCode"]}
            resolve_if_known()

    def on_failed(event: dict[str, Any]) -> None:
        if "corsErrorStatus" not in event:
            left.setdefault(event["requestId"], None)
            resolve_if_known()

    cdp = await page.context.new_cdp_session(page)
    cdp.on("Network.requestWillBeSent", on_sent)
    cdp.on("Network.responseReceivedExtraInfo", on_head)
    cdp.on("Network.loadingFailed", on_failed)
    try:
        await cdp.send("Network.enable")
        yield redirect
    finally:
        with suppress(PlaywrightError):
            await cdp.detach()
