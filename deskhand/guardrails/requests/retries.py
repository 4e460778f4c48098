"""Decides whether a page may send a write once more after the site answered it with 401.

HTTP says that a request which gets a 401 was not applied, but the status alone is not trusted. The page must
also renew its sign-in and repeat the very same write, which shows that the app is built on that meaning.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from deskhand.core.base_model import digest
from deskhand.guardrails.requests.bodies import is_anti_forgery, is_timestamp
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.types import Answer, Write

_TOKEN_HEADER = re.compile(r"authorization|token|jwt|session|auth$")
_TOKEN_FIELD = re.compile(r"(access|auth)[_-]?token", re.IGNORECASE)


@dataclass(frozen=True)
class Copy:
    """One sending of a write, as digests of what it asks for and of the credentials that it shows."""

    content: str
    tokens: str
    cookies: str

    @classmethod
    def of(cls, request: BrowserRequest, headers: Mapping[str, str], now: float) -> Self:
        headers = {name.lower(): value for name, value in headers.items()}
        in_fields = [each for each in request.leaves if _TOKEN_FIELD.fullmatch(each[0])]
        in_headers = [
            each
            for each in sorted(headers.items())
            if _TOKEN_HEADER.search(each[0]) and not is_anti_forgery(each[0])
        ]
        fields = [each for each in request.leaves if not (each in in_fields or is_timestamp(each[1], now))]
        content = digest(request.kind, request.method, request.url.partition("?")[0], fields)
        return cls(content, digest(in_headers, in_fields), digest(headers.get("cookie", "")))

    def may_follow(self, refused: "Copy", *, renewed: bool, page_asked: bool) -> bool:
        """Whether this copy may be sent after `refused` got a 401.

        `renewed` means that the site has accepted a renewal since `refused` was made. `page_asked` means that
        the page has sent another request since the 401. New cookies alone show nothing, since any answer may
        set one.
        """
        has_new_cookies = page_asked and self.cookies != refused.cookies
        return self.content == refused.content and (
            renewed or has_new_cookies or self.tokens != refused.tokens
        )


def answer_to_retry(answer: Answer) -> Answer:
    """Marks the answer to a second copy. The site may reject that copy because it did store the first."""
    changes: dict[str, object] = {"retried_after_401": True}
    if answer.state == "rejected" and not answer.asks_again:
        note = f"It got HTTP 401, and the page sent it again with a renewed sign-in. {answer.note}"
        changes |= {"state": "unknown", "note": note}
    return answer.model_copy(update=changes)


def with_renewal_advice(answer: Answer, waiting: Write | None) -> Answer:
    """Names the request that the page made after a 401, which may be a renewal that was not recognised."""
    if waiting is None:
        return answer
    note = (
        f"{answer.note} The page then tried {waiting.method} {waiting.route[1]}. "
        "If that only renews its sign-in, list it under requests.reads in site.yaml."
    )
    return answer.model_copy(update={"note": note})
