"""Translates Playwright's errors into `DeskhandError`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.async_api import Error as PlaywrightError

from deskhand.core.errors import Code, DeskhandError

_LOST = re.compile(r"has been closed|crashed|Connection closed|Target closed|Browser closed", re.IGNORECASE)
_REPLACED = re.compile(
    r"context was destroyed|[Ff]rame (was|has been|got) detached|Cannot find context|navigated or closed"
    r"|adopt element handle|Promise was collected"
)
_NETWORK = re.compile(r"net::(ERR_\w+)(?: at (\S+))?")
_DROPPED = re.compile(r"ERR_(EMPTY_RESPONSE|CONNECTION_(CLOSED|RESET|ABORTED)|HTTP2_SERVER_REFUSED_STREAM)")
DROPPED = "the connection dropped"


def is_lost(error: PlaywrightError) -> bool:
    """Whether the call failed because its page or browser closed or crashed."""
    return bool(_LOST.search(_first_line(error)))


def is_replaced(error: PlaywrightError) -> bool:
    """Whether the call failed because its document went away."""
    return bool(_REPLACED.search(_first_line(error)))


def is_crossed(error: PlaywrightError) -> bool:
    """Whether a navigation failed because another one brought its page first."""
    return "interrupted by another navigation" in _first_line(error)


def is_aborted(error: PlaywrightError) -> bool:
    """Whether a navigation ended with no page, as it does when another one takes its place."""
    return "net::ERR_ABORTED" in _first_line(error)


def unreachable(url: str, cause: str, *, outage: str | None = None) -> DeskhandError:
    message = f"Could not load {url}: {cause}. Check the address, and that the site is up."
    return DeskhandError(Code.SITE_UNREACHABLE, message, url=url, **({"outage": outage} if outage else {}))


@contextmanager
def translated() -> Iterator[None]:
    """Inside the block, a Playwright error is raised as a `DeskhandError`."""
    try:
        yield
    except PlaywrightError as error:
        raise _translate(error) from None


def _translate(error: PlaywrightError) -> DeskhandError:
    line = _first_line(error)
    if network := _NETWORK.search(line):
        cause, url = network[1], network[2] or ""
        if cause == "ERR_HTTP_RESPONSE_CODE_FAILURE":
            return DeskhandError(Code.SITE_ERROR, f"The site answered {url} with an error.", url=url)
        return unreachable(url, cause, outage=DROPPED if _DROPPED.fullmatch(cause) else None)
    if is_lost(error):
        return DeskhandError(Code.BROWSER_LOST, "The browser or its page has closed or crashed.")
    return DeskhandError(Code.ACTION_FAILED, f"The browser could not do it: {line}")


def _first_line(error: PlaywrightError) -> str:
    # The later lines are a call log, which can contain typed text.
    return re.sub(r"^\w+\.\w+: ", "", error.message.partition("\n")[0])
