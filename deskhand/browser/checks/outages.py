"""Recognizes the failures of a step that come from a site that is down, or that limits its rate.

Such an error has `outage` in its details: the cause in a few words, with no address. Only what the network
did counts. A page that merely says "Down for maintenance" does not.
"""

from contextlib import suppress

from pydantic import JsonValue

from deskhand.browser.actions.navigation import seconds_to_wait
from deskhand.browser.checks.looks import FrameReply
from deskhand.browser.network.gate import Gate
from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import DROPPED, translated
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.requests.trackers import is_tracker

UNAVAILABLE = (429, 502, 503, 504)
_MISSING = (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND)
_FROM_THE_PAGE = (*_MISSING, Code.CHECK_FAILED, Code.ACTION_FAILED, Code.SITE_ERROR)
_LOOK_SECONDS = 2


async def with_outage(view: View, gate: Gate, error: DeskhandError) -> DeskhandError:
    """Returns the error, marked as an outage if the site was unavailable to the step or to its page."""
    details = error.error.details
    if error.code == Code.SITE_UNREACHABLE:
        return _for_connection(view, gate, error)
    if error.code not in _FROM_THE_PAGE or "outage" in details:
        return error
    if error.code == Code.SITE_ERROR and (status := details.get("status")):
        return _marked(error, error.code, f"HTTP {status}") if status in UNAVAILABLE else error
    pages = await _pages(view, gate)
    if down := _error_page(pages, gate):
        return down
    if details.get("look") == "fails":  # The page had its data, whatever else failed.
        return error
    for page in pages:
        for failure in page["failures"]:
            if cause := _cause_of(failure, page["url"], gate):
                return _for_request(error, failure, cause)
    return error


async def require_available(view: View, gate: Gate) -> None:
    """Raises if the tab shows the answer of a site that is unavailable."""
    if down := _error_page(await _pages(view, gate), gate):
        raise down


def _for_connection(view: View, gate: Gate, error: DeskhandError) -> DeskhandError:
    url = str(error.error.details.get("url") or view.site.url)
    if failure := gate.connection_failure(url):
        error = DeskhandError(error.code, f"Cannot reach {origin_of(url)}: {failure.reason}.", url=url)
        return _marked(error, error.code, failure.reason) if failure.may_pass else error
    if view.tab.failed_url and (answer := gate.last_page_answer):
        # Chromium shows its own error page for a dropped connection, and for an error with no body.
        if answer.status in UNAVAILABLE:
            return _unavailable(url, answer.status, answer.retry_after)
        if answer.dropped:
            return _marked(error, error.code, DROPPED)
    return error


async def _pages(view: View, gate: Gate) -> list[FrameReply]:
    """The status and the failed requests of each document of the site in the tab."""
    with suppress(DeskhandError), translated():
        replies = await view.until(lambda: view.call_all("answersToPage"), _LOOK_SECONDS, dialogs=False)
        return [page for _, page in replies if origin_of(page["url"]) in gate.origins]
    return []


def _error_page(pages: list[FrameReply], gate: Gate) -> DeskhandError | None:
    answer = gate.last_page_answer
    for page in pages:
        if page["status"] in UNAVAILABLE:
            return _unavailable(page["url"], page["status"], answer.retry_after if answer else None)
    return None


def _unavailable(url: str, status: int, retry_after: str | None) -> DeskhandError:
    message = f"The site answered {url} with HTTP {status}."
    error = DeskhandError(Code.SITE_ERROR, message, url=url, status=status, look="cannot_tell")
    return _marked(error, error.code, f"HTTP {status}", retry_after)


def _cause_of(failure: FrameReply, page_url: str, gate: Gate) -> str | None:
    """Why a request of the page failed, if that is an outage of the site."""
    origin = origin_of(failure["url"])
    if origin not in gate.origins or is_tracker(failure["url"], on_site=True):
        return None
    if failure["status"]:
        return f"HTTP {failure['status']}" if failure["status"] in UNAVAILABLE else None
    if refused := gate.connection_failure(failure["url"]):
        return refused.reason if refused.may_pass else None
    # The gate may have stopped a write, and CORS a request to another origin.
    return DROPPED if origin == origin_of(page_url) and not failure["writes"] else None


def _for_request(error: DeskhandError, failure: FrameReply, cause: str) -> DeskhandError:
    """The error keeps its code, since the page may show nothing from that request. A 429 is always meant."""
    address, code = failure["url"].partition("?")[0], error.code
    if failure["status"] == 429 and code in _MISSING:
        code = Code.SITE_ERROR
    if address not in str(error):
        message = (
            f"{error}\nThe page's request for {address} failed: {cause}. "
            "If the page shows nothing from it, list it under requests.noise in site.yaml."
        )
        error = DeskhandError(code, message, **error.error.details)
    return _marked(error, code, cause, failure["retryAfter"])


def _marked(error: DeskhandError, code: Code, cause: str, retry_after: str | None = None) -> DeskhandError:
    seconds = seconds_to_wait(retry_after)
    asked: dict[str, JsonValue] = {} if seconds is None else {"retry_after": seconds}
    return DeskhandError(code, str(error), **(error.error.details | {"outage": cause} | asked))
