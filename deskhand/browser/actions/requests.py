"""The `request` verb: a fetch from a page of the site, which has the session and passes the gate."""

import asyncio
import base64
import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from playwright.async_api import CDPSession, Frame, Page
from playwright.async_api import Error as PlaywrightError
from pydantic import JsonValue
from pydantic_core import from_json

from deskhand.browser.actions.encodings import encoded_form, encoded_url, encoding_of_site, needs_encoding
from deskhand.browser.actions.navigation import seconds_to_wait, unanswered
from deskhand.browser.checks.looks import leads_to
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
from deskhand.runs.proof.json_rows import JsonAnswer, RowVerdict, judge_rows

MOST_BYTES = 10 * 2**20
_MOST_ORIGINS = 5
_QUOTED = 300
_REDIRECT_SECONDS = 2.0
_EMPTY_PAGE = {
    "responseCode": 200,
    "responseHeaders": [{"name": "Content-Type", "value": "text/html"}],
    "body": base64.b64encode(b'<!doctype html><link rel="icon" href="data:,">').decode(),
}
_STAND_IN = f"/{uuid.uuid4().hex}"
"""The path of the empty page from which a request is sent when no page of its origin is open."""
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
    """Sends the step's request, and returns the JSON or text."""
    return _value(await _exchange(view, step))


async def check_rows(view: View, step: Request) -> tuple[JsonValue, RowVerdict]:
    """Fetches the answer anew, and returns it with the verdict on the step's row check."""
    assert step.row_check
    answer, asked = await _exchange(view, step), resolve(view.site.url, step.url)
    value = _value(answer)
    if isinstance(value, str):
        if _is_login(view.site, answer):
            raise _signed_out(step, answer)
        return value, RowVerdict("cannot_tell", f"The answer to {asked.partition('?')[0]} is not JSON.")
    if not leads_to(asked, answer["url"], with_query=True):
        return value, RowVerdict("cannot_tell", f"{asked} led to {answer['url']}. If that is meant, ask it.")
    return value, judge_rows(step.row_check, JsonAnswer(answer["url"], value, answer["headers"]))


async def refuses_visitors(view: View, step: Request) -> bool:
    """Whether the site refuses the same request when it comes with no cookies."""
    try:
        return _is_login(view.site, await _exchange(view, step, as_visitor=True))
    except DeskhandError as error:
        if error.code == Code.BROWSER_LOST:
            raise
        return error.code == Code.SIGNED_OUT or error.error.details.get("status") in (403, 404)


async def _exchange(view: View, step: Request, *, as_visitor: bool = False) -> FrameReply:
    """Sends the request, follows redirects among the site's origins, and returns a 2xx answer."""
    url = resolve(view.site.url, step.url)
    for hop in range(_MOST_ORIGINS):
        if origin_of(url) not in site_origins(view.site):
            message = f"{url} is outside the site. To allow it, add {origin_of(url)} to origins in site.yaml."
            raise DeskhandError(Code.ORIGIN_BLOCKED, message, url=url)
        answer = await _send(view, step, url, as_visitor=as_visitor)
        if "location" not in answer:
            _require_success(view.site, step, answer, redirected=hop > 0 or answer["redirected"])
            return answer
        url = answer["location"]
        if answer["status"] in (307, 308) and step.method not in SAFE_METHODS:
            message = f"The site passed the request on to {url}, and it was not sent again. Use that address."
            raise DeskhandError(Code.SITE_ERROR, message, url=url, status=answer["status"])
        step = step.model_copy(update={"method": "GET", "json_body": None, "form": None})
    raise DeskhandError(Code.SITE_ERROR, f"The site keeps redirecting {step.url} between its origins.")


def _is_login(site: Site, answer: FrameReply) -> bool:
    text = answer["text"]
    signed_in = site.login and site.login.signed_in_when and site.login.signed_in_when in text
    asks = _PASSWORD_FIELD.search(text) or _LOGIN_PATH.search(urlsplit(answer["url"]).path)
    return "html" in answer["type"] and bool(asks) and not signed_in


def _signed_out(step: Request, answer: FrameReply) -> DeskhandError:
    message = f"The site wants a login for {step.url}."
    return DeskhandError(Code.SIGNED_OUT, message, url=answer["url"], status=answer["status"])


def _require_success(site: Site, step: Request, answer: FrameReply, *, redirected: bool) -> None:
    status, text, url = answer["status"], answer["text"], answer["url"]
    if status == 401 or (redirected and _is_login(site, answer)):
        raise _signed_out(step, answer)
    if not 200 <= status < 300:
        words = " ".join(text.split(maxsplit=_QUOTED))
        # The scrubber recognizes a truncated secret only if an ellipsis follows it.
        start = words[:_QUOTED] + "…" * (len(words) > _QUOTED)
        message = f"The site answered {url} with HTTP {status}" + (f": {start}" if start else ".")
        seconds = seconds_to_wait(answer["headers"].get("retry-after"))
        asked = {} if seconds is None else {"retry_after": seconds}
        raise DeskhandError(Code.SITE_ERROR, message, url=url, status=status, **asked)


def _value(answer: FrameReply) -> JsonValue:
    text = answer["text"]
    value: JsonValue = text
    if "json" in answer["type"] or text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            value = from_json(text, allow_inf_nan=False)
    return value


async def _send(view: View, step: Request, url: str, *, as_visitor: bool) -> FrameReply:
    """Returns the response, or the `location` on another origin to which the site redirected."""
    timeout_seconds = step.timeout or LOAD_TIMEOUT
    # A row check only looks. What the page shows stays as new to later checks as it was.
    looks = step.row_check is not None
    if not looks:
        await view.until(lambda: view.call_all("mark"), step.timeout)
    async with (
        _page_on(view, origin_of(url)) as (page, cdp),
        _watching_network(cdp, past_workers=looks),
        _redirects(cdp, url) as redirect,
    ):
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
        options |= {"credentials": "omit"} if as_visitor else {}
        # The address of an empty page is none of the site's, so the site is not told of it.
        options |= {"referrer": "/"} if page.url.endswith(_STAND_IN) else {}
        if not looks:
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
async def _page_on(view: View, origin: str) -> AsyncIterator[tuple[Page, CDPSession]]:
    """Yields the current page if it is on the origin, or else an empty page there that is served locally.

    That page takes the place of a blank tab, and stays for later requests. Otherwise it gets a new tab.
    """
    tab = view.tab
    if not tab.navigating:
        if await view.call("originOfPage") == origin:
            yield tab.page, await tab.watch()
            return
        is_no_popup = tab.is_scratch or len(view.pages) == 1
        if view.url == "about:blank" and is_no_popup and not view.history.entries:
            tab.stand_in = origin + _STAND_IN
            await _show_empty_page(tab.page, await tab.watch(), tab.stand_in)
            yield tab.page, await tab.watch()
            return
    page = await view.context.new_page()
    try:
        cdp = await view.context.new_cdp_session(page)
        await _show_empty_page(page, cdp, origin + _STAND_IN)
        yield page, cdp
    finally:
        with suppress(PlaywrightError):
            await page.close()


async def _show_empty_page(page: Page, cdp: CDPSession, url: str) -> None:
    """Loads an empty page at this address, without asking the site or its service worker."""

    async def answer(event: dict[str, Any]) -> None:
        with suppress(PlaywrightError):
            await cdp.send("Fetch.fulfillRequest", {"requestId": event["requestId"], **_EMPTY_PAGE})

    cdp.on("Fetch.requestPaused", answer)
    try:
        async with _watching_network(cdp, past_workers=True):
            await cdp.send("Fetch.enable", {"patterns": [{"urlPattern": url}]})
            await page.goto(url, wait_until="commit")
    finally:
        cdp.remove_listener("Fetch.requestPaused", answer)
        with suppress(PlaywrightError):
            await cdp.send("Fetch.disable")


@asynccontextmanager
async def _watching_network(cdp: CDPSession, *, past_workers: bool) -> AsyncIterator[None]:
    """Turns the tab's network events on. With `past_workers`, no service worker answers its requests."""
    try:
        await asyncio.gather(
            cdp.send("Network.enable"), cdp.send("Network.setBypassServiceWorker", {"bypass": past_workers})
        )
        yield
    finally:
        with suppress(PlaywrightError):
            await asyncio.gather(
                cdp.send("Network.setBypassServiceWorker", {"bypass": False}), cdp.send("Network.disable")
            )


@asynccontextmanager
async def _redirects(cdp: CDPSession, url: str) -> AsyncIterator[asyncio.Future[FrameReply | None]]:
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

    listeners = {
        "requestWillBeSent": on_sent,
        "responseReceivedExtraInfo": on_head,
        "loadingFailed": on_failed,
    }
    for event, listener in listeners.items():
        cdp.on(f"Network.{event}", listener)
    try:
        yield redirect
    finally:
        for event, listener in listeners.items():
            cdp.remove_listener(f"Network.{event}", listener)
