"""HTTP authentication: decides which of a context's challenges are answered with the site's password."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from playwright.async_api import BrowserContext, Response

from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.classification import SAFE_METHODS
from deskhand.playbooks.site import Site

CANCEL = {"response": "CancelAuth"}
_ASKS_FOR_A_PASSWORD = re.compile(r"(^|,)\s*(basic|digest|ntlm)\b", re.IGNORECASE | re.MULTILINE)


def watch_for_challenges(context: BrowserContext, site: Site) -> list[str]:
    """Returns a list that collects the address of each page of the site that asks for a password by HTTP."""
    challenged: list[str] = []

    def note(response: Response) -> None:
        asks = response.status == 401 and _ASKS_FOR_A_PASSWORD.search(
            response.headers.get("www-authenticate", "")
        )
        if (
            asks
            and response.request.is_navigation_request()
            and origin_of(response.url) in site_origins(site)
        ):
            challenged.append(response.url)

    context.on("response", note)
    return challenged


class Challenges:
    """Answers the HTTP authentication challenges of one context, and notes a rejected password."""

    def __init__(self, site: Site) -> None:
        self._http, self._origins = site.login and site.login.http, site_origins(site)
        self.on_rejected: Callable[[], None] = lambda: None
        self._first: dict[str, str] = {}
        """The first request that got the password, by origin."""
        self._answered: deque[str] = deque(maxlen=256)
        self.rejected = False

    def answer(self, event: dict[str, Any]) -> dict[str, str]:
        """The CDP response to one challenge. If it has credentials, Chromium sends the request again."""
        origin = origin_of(event["request"]["url"])
        if not self._http or origin not in self._origins:
            return CANCEL
        request = event["requestId"]
        again = request in self._answered
        # Once the password has been accepted, a refused background request only lacks a permission.
        self.rejected |= again and (event["resourceType"] == "Document" or self._first[origin] == request)
        if self.rejected:
            self.on_rejected()
        if self.rejected or again:
            return CANCEL
        if origin in self._first and event["request"]["method"] not in SAFE_METHODS:
            return CANCEL  # This write may have carried the password already, and so may have taken effect.
        self._first.setdefault(origin, request)
        self._answered.append(request)
        return {"response": "ProvideCredentials", **self._http.model_dump()}
