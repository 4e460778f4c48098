"""Decides what a look that found nothing means: the thing is absent, or the page cannot tell.

looks.js gathers the facts about the page.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import JsonValue

from deskhand.browser.actions.navigation import seconds_to_wait
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.trackers import is_tracker

FrameReply = dict[str, Any]
"""One frame's reply to a look: the `places` found, what is missing (`lack`), and the `page` state."""

_ABSENT = (Code.CHECK_FAILED, Code.ROW_NOT_FOUND, Code.TARGET_NOT_FOUND)


@dataclass(frozen=True)
class LookVerdict:
    """The meaning of a look that found nothing.

    `fails`: the thing is really absent. `cannot_tell`: the page may be incomplete or the wrong one. `broken`:
    the page has a list, but not with the columns that the playbook names.
    """

    look: Literal["fails", "cannot_tell", "broken"]
    why: str = ""
    """The reason for `cannot_tell`, if the error does not already give it."""
    retry_after: float | None = None

    @property
    def details(self) -> dict[str, JsonValue]:
        wait: dict[str, JsonValue] = {} if self.retry_after is None else {"retry_after": self.retry_after}
        return {"look": self.look, **wait}


def judge(view: View, answers: Sequence[FrameReply]) -> LookVerdict:
    """Returns the verdict on a look that found nothing. The main frame's reply must be first in `answers`."""
    if not answers or not all(answer.get("page") for answer in answers):
        return LookVerdict("cannot_tell")
    if doubt := doubt_about_page(view, answers):
        return doubt
    if cause := next(filter(None, (answer.get("unsearched") for answer in answers)), None):
        why = f"A list draws only some of its rows, and could not be searched: {cause}."
        return LookVerdict("cannot_tell", f"{why} Filter it, or narrow the look with in.")
    if placed := [answer for answer in answers if answer["places"]]:
        if any(answer["page"]["framed"] for answer in placed):
            return LookVerdict("cannot_tell", "That part of the page holds a frame. Look at the whole page.")
        return LookVerdict("fails")
    causes = {answer["page"]["missingList"] for answer in answers}
    if sign := next(filter(None, (answer["page"].get("otherPages") for answer in answers)), None):
        why = f"The list seems to have other pages, since it shows {sign}, and in_row searches only this one."
        return LookVerdict("cannot_tell", f"{why} Filter the list down to one page.")
    if any(answer["lack"] == "row" for answer in answers):
        return LookVerdict("fails")
    if "other columns" in causes:
        return LookVerdict("broken")
    if "empty" in causes:
        return LookVerdict("fails")
    if any(answer["lack"] in ("table", "column") for answer in answers):
        return LookVerdict("cannot_tell", "The page shows no such table, and does not say that it is empty.")
    return LookVerdict("cannot_tell")


@contextmanager
def adding_verdict(view: View, answers: Sequence[FrameReply]) -> Iterator[None]:
    """Adds the verdict on these replies to any error in the block that reports something as missing."""
    try:
        yield
    except NotYet as error:
        if error.code not in _ABSENT or "look" in error.error.details:
            raise
        verdict = judge(view, answers)
        message = f"{error} {verdict.why}".strip()
        raise NotYet(error.code, message, **error.error.details, **verdict.details) from None


def require_conclusive(view: View, answers: Sequence[FrameReply], claim: str) -> None:
    """Raises unless the page proves an absence. `claim` completes the message "Cannot tell that ..."."""
    verdict = judge(view, answers)
    # A login page often comes with HTTP 401, or makes a request for the current user that is refused.
    if verdict.look != "fails" and not view.signing_in:
        raise NotYet(Code.CHECK_FAILED, f"Cannot tell that {claim}. {verdict.why}".strip(), **verdict.details)


def with_look(view: View, error: DeskhandError) -> DeskhandError:
    """Returns the error with the verdict `cannot_tell`, unless the error already has a verdict."""
    verdict = LookVerdict("cannot_tell", retry_after=view.history.retry_after)
    return DeskhandError(error.code, str(error), **(verdict.details | error.error.details))


def leads_to(asked: str, landed: str, *, with_query: bool) -> bool:
    """Whether `landed` keeps every part of the URL `asked`. A redirect may add a language or a default."""
    parts = iter(_segments(landed))
    if not all(segment in parts for segment in _segments(asked)):
        return False
    values = (value.casefold() for _, value in parse_qsl(urlsplit(asked).query))
    kept = " ".join([*_segments(landed), *(value for _, value in parse_qsl(urlsplit(landed).query))])
    return not with_query or all(value in kept.casefold() for value in values)


def _segments(url: str) -> list[str]:
    parts = urlsplit(url)
    route = parts.fragment.partition("?")[0] if parts.fragment.startswith(("/", "!/")) else ""
    names = unquote(f"{parts.path}/{route.removeprefix('!')}").casefold().split("/")
    bare = (re.sub(r"\.(html?|php|aspx?|jsp)$", "", name) for name in names)
    return [name for name in bare if name not in ("", "index", "default")]


def doubt_about_page(view: View, answers: Sequence[FrameReply]) -> LookVerdict | None:
    """Returns the reason why the page may lack its content, if there is one."""
    origins, main = site_origins(view.site), answers[0]["page"]
    own = [main, *(each["page"] for each in answers[1:] if origin_of(each["page"]["url"]) in origins)]

    def doubt(why: str, retry_after: float | None = None) -> LookVerdict:
        return LookVerdict("cannot_tell", why, retry_after)

    if view.tab.failed_url:
        return doubt(f"The browser shows an error page for {view.url}.")
    for page in own:
        if page["status"] >= 300 and page["status"] != 304:
            return doubt(
                f"The site answered {page['url']} with HTTP {page['status']}.", view.history.retry_after
            )
    if view.tab.loading or not all(answer["page"]["loaded"] for answer in answers):
        return doubt("The page has not finished loading.")
    lists_nothing = all(answer["page"]["listsNothing"] for answer in answers)
    for failure in (failure for page in own for failure in page["failures"]):
        if _may_be_data(failure, origins, lists_nothing=lists_nothing):
            outcome = f"was answered with HTTP {failure['status']}" if failure["status"] else "got no answer"
            outcome = "was answered with no data" if failure["unusable"] else outcome
            advice = "If the page shows nothing from it, list it under requests.noise in site.yaml."
            if failure["status"] in (404, 410) and (value := _asked_value(view, failure["url"])):
                advice = f'The site may have no record "{value}". Check the value that the job was given.'
            if failure["status"] in (400, 422):
                advice = (
                    f"The site refused what was asked for. Check the values that the job was given. {advice}"
                )
            if failure["writes"] and not failure["status"]:
                advice = (
                    f"If it was blocked as a write but only reads, list it under requests.reads. {advice}"
                )
            return doubt(
                f"The page's request for {failure['url'].partition('?')[0]} {outcome}. {advice}",
                seconds_to_wait(failure["retryAfter"]),
            )
    if main["blank"]:
        return doubt("The page is blank.")
    if outage := next((page["outage"] for page in own if page["outage"]), None):
        return doubt(f'The page says "{outage}".', view.history.retry_after)
    if any(page["unfilled"] for page in own):
        return doubt("A list's rows have no text, so it may still be loading.")
    if (asked := view.history.redirect) and not (
        leads_to(*asked, with_query=True) and leads_to(asked[0], view.url, with_query=False)
    ):
        return doubt(
            f"{asked[0]} led to {view.url}. If that is the page meant, open it, or expect a text of it first."
        )
    return None


def _asked_value(view: View, url: str) -> str | None:
    """Returns the part of a request's address that names a record which the run opened or entered."""

    def parts(address: str) -> list[str]:
        return [*_segments(address), *(value.casefold() for _, value in parse_qsl(urlsplit(address).query))]

    asked = {*parts(view.url), *(value.casefold() for value in view.history.entries.values() if value)}
    # A word may name a collection, unless it follows one that the page's address has too.
    own = _segments(url)
    last = own[-1:] if len(own) > 1 and _stem(own[-2]) in map(_stem, asked) else []
    named = (part for part in parts(url) if part in last or re.search(r"\d|@", part))
    return next((part for part in named if part in asked and not re.fullmatch(r"v\d+", part)), None)


def _stem(segment: str) -> str:
    """A page and its data may spell one collection differently, as `work-pool` and `work_pools`."""
    return re.sub(r"[-_]|s$", "", segment)


def _may_be_data(failure: FrameReply, origins: frozenset[str], *, lists_nothing: bool) -> bool:
    """Whether a failed request may have been meant to fetch the page's content.

    An unusable HTTP 200 response, or no response from another domain, counts only if the list is empty.
    """
    url = failure["url"]
    on_site = origin_of(url) in origins
    if is_tracker(url, on_site=on_site) or (failure["unusable"] and not lists_nothing):
        return False
    if on_site or failure["status"] or _domain(url) in map(_domain, origins):
        return True
    return lists_nothing and not failure["writes"]


def _domain(url: str) -> list[str]:
    return (urlsplit(url).hostname or "").split(".")[-2:]
