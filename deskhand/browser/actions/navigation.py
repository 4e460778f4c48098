"""The `open` verb: resolves an address against the site's URL and loads the page."""

import asyncio
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urldefrag, urlsplit

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Response
from playwright.async_api import TimeoutError as PlaywrightTimeout

from deskhand.browser.actions.encodings import encoded_url, encoding_of_answer, needs_encoding
from deskhand.browser.page.tab import make_blank
from deskhand.browser.page.view import LOAD_TIMEOUT, View
from deskhand.browser.runtime.errors import is_aborted, is_crossed, unreachable
from deskhand.core.encodings import UTF8, can_hold
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.patterns import fits_url
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.steps import Open

_STILL_FRESH = 2.0


def seconds_to_wait(retry_after: str | None) -> float | None:
    """Parses a Retry-After header, which holds either seconds or a date."""
    if not retry_after:
        return None
    if retry_after.strip().isdecimal():
        return float(retry_after.strip()[:9])
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def unanswered(url: str, seconds: float) -> DeskhandError:
    """A site that takes longer than a step's own short timeout is only slow, and not down."""
    cause = f"no answer within {seconds:g}s"
    return unreachable(url, cause, outage=cause if seconds >= LOAD_TIMEOUT else None)


async def open_url(view: View, step: Open) -> None:
    """Loads the step's URL, unless the same URL was loaded a moment ago and nothing has changed since."""
    url, history, tab = resolve(view.site.url, step.url), view.history, view.tab
    if history.opened and view.writes.released == history.released:
        last, at, document = history.opened
        if (last, document) == (url, tab.documents) and time.monotonic() - at < _STILL_FRESH:
            return
    timeout_seconds = step.timeout or LOAD_TIMEOUT
    await tab.watch()
    view.begin_input()
    history.entries.clear()
    history.released_at_open = view.writes.released
    asked = url
    if needs_encoding(url):
        url, response = await _load_encoded(view, url, timeout_seconds)
    else:
        response = await _load(view, url, timeout_seconds, again=True)
    if response:
        history.retry_after = seconds_to_wait(response.headers.get("retry-after"))
        history.redirect = (url, f"{response.url}#{urlsplit(url).fragment}")
    if response and (response.status >= 500 or response.status in (404, 429)):
        message = f"The site answered {url} with HTTP {response.status}."
        raise DeskhandError(Code.SITE_ERROR, message, url=url, status=response.status)
    await view.end_input(step.timeout)
    history.opened = (asked, time.monotonic(), tab.documents)


async def _load_encoded(view: View, url: str, timeout_seconds: float) -> tuple[str, Response | None]:
    """Loads an address in the site's encoding, and returns the address as it was sent, with the response.

    A read is sent in UTF-8, and again if the page that answers is in another encoding. A write is sent only
    once, so the site's first page is asked before it.
    """
    site, released = view.site, view.writes.released
    encoding = site.encoding
    if not encoding:
        routes = (
            rule.model_copy(update={"url": rule.url.partition("?")[0]}) for rule in site.requests.writes
        )
        is_write = any(fits_url(route, "GET", url, site_origins(site)) for route in routes)
        first = site.url if is_write else encoded_url(url, UTF8)
        response = await _load(view, first, timeout_seconds, again=True)
        await view.end_input(timeout_seconds)
        # A sign-in on another origin says nothing about the site.
        encoding = (
            await encoding_of_answer(view, response) if origin_of(view.url) == origin_of(first) else UTF8
        )
        # A server's own error pages may be in any encoding.
        is_error = response is not None and not response.ok and not can_hold(encoding, url)
        if not is_write and (encoding == UTF8 or is_error):
            return first, response
        if view.writes.released > released and not is_write:
            message = f"The page is not in UTF-8, and has written. Add encoding: {encoding} to site.yaml."
            raise DeskhandError(Code.BAD_VALUE, message)
    url = encoded_url(url, encoding)
    view.writes.note_encoding(encoding)
    return url, await _load(view, url, timeout_seconds, again=True)


async def _load(view: View, url: str, timeout_seconds: float, *, again: bool) -> Response | None:
    """With `again`, loads the page once more if the page that is being left has got in the way."""
    tab, milliseconds = view.tab, timeout_seconds * 1000
    left, stays = urldefrag(tab.page.url).url, tab.same_document()
    try:
        if response := await tab.page.goto(url, wait_until="commit", timeout=milliseconds):
            return response
        if urldefrag(tab.page.url).url == left:
            # Only the fragment differed. `open` must show the site's current state.
            return await tab.page.reload(wait_until="commit", timeout=milliseconds)
        # The old page began a navigation as this one arrived. A reload could bring the old page back.
        if not (again and view.writes.released == view.history.released):
            raise DeskhandError(Code.ACTION_FAILED, f"Another navigation got in the way of {url}.")
    except PlaywrightTimeout:
        await (await tab.watch()).send("Page.stopLoading")
        raise unanswered(url, timeout_seconds) from None
    except PlaywrightError as error:
        if is_crossed(error) or "net::" in error.message:
            # Chromium shows its error page a moment later, which would interrupt the next navigation.
            with suppress(TimeoutError):
                await asyncio.wait_for(tab.landed(view.history.input_at), timeout_seconds)
        # The page that is being left may just have begun a navigation of its own.
        crossed = is_crossed(error) or (is_aborted(error) and not stays() and not tab.failed_url)
        if not (again and crossed and view.writes.released == view.history.released):
            raise
    await make_blank(tab)  # A page that keeps navigating would cross the next try too.
    return await _load(view, url, timeout_seconds, again=False)
