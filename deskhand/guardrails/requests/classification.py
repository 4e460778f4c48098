"""Classifies a request as a read, noise or a write, describes a write, and judges the site's answer."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal
from urllib.parse import unquote_plus, urljoin, urlsplit

from deskhand.core.base_model import digest
from deskhand.core.encodings import UTF8, encoding_of, stated_encoding
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.bodies import Pair, capped, flattened, is_anti_forgery, read_body, read_form
from deskhand.guardrails.requests.graphql import Operation, error_codes_in, operations_in, refusal_in
from deskhand.guardrails.requests.socket_frames import SocketFrame, parse_frame
from deskhand.guardrails.requests.trackers import is_tracker
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.objections import objection_in, reason_in
from deskhand.guardrails.writes.patterns import dotted, fits, fits_url, has_only_listed_fields, shortened
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.site import RequestPattern, RequestRules, Site

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
MAX_URL = 4_000
_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
LABELS = (
    *("next-action", "soapaction", "x-amz-target", "x-http-method-override"),
    *("content-range", "upload-offset", "x-file-name"),
)
"""Headers that name the action or the part of a file. Two writes may differ only in these."""
# The error codes that GraphQL servers send under HTTP 200, where other servers would answer 5xx or 401.
_UNCLEAR_CODE = re.compile(r"INTERNAL|TIME_?OUT|TIMED_OUT|UNAVAILABLE|SUBREQUEST|DOWNSTREAM|UNAUTHENTICATED")
_PERSISTED_QUERY_MISS = re.compile(r"PersistedQueryNot(Found|Supported)")

Kind = Literal["page", "fetch", "beacon", "socket"]
Section = Literal["writes", "noise", "reads"]
_LISTED_AS: dict[Section, Literal["read", "noise", "write"]] = {
    "writes": "write",
    "noise": "noise",
    "reads": "read",
}


@dataclass(frozen=True)
class BrowserRequest:
    """A request as the browser would send it, or a WebSocket frame, whose method is `WS`."""

    method: str
    url: str
    kind: Kind = "fetch"
    content_type: str = ""
    body: bytes = b""
    labels: tuple[tuple[str, str], ...] = ()
    """The request's headers that are in LABELS."""
    has_file: bool = False
    """The body has a file from disk, whose bytes the gate cannot see, or the headers announce a file."""
    page_encoding: str = UTF8
    """The encoding in which the page that made the request sends its forms."""
    referrer: str = ""

    @property
    def is_like_a_form(self) -> bool:
        """Whether a script sends it in a form's encoding, or to its page's own address."""
        is_encoded = bool(self.body) and self.content_type.lower().startswith(_FORM_TYPES)
        goes_to_its_page = self.referrer.partition("?")[0] == self.url.partition("?")[0]
        return self.kind == "fetch" and (is_encoded or goes_to_its_page)

    @cached_property
    def leaves(self) -> list[tuple[str, str]]:
        """Every value of the query, the body and the labels, as (dotted name, text)."""
        return [*flattened([*self.query, *self.parts]), *self.labels]

    @cached_property
    def query(self) -> list[Pair]:
        return read_form(urlsplit(self.url).query, self.query_encoding)

    @cached_property
    def query_encoding(self) -> str:
        return encoding_of(urlsplit(self.url).query, self.page_encoding)

    @cached_property
    def body_encoding(self) -> str:
        if self.kind == "page":
            return self.page_encoding
        stated = stated_encoding(self.content_type)
        # Scripts often state a charset that they do not use, so it counts only if it is the page's too.
        return (
            stated if stated == self.page_encoding else encoding_of(self.body, stated or self.page_encoding)
        )

    @cached_property
    def parts(self) -> list[Pair]:
        """The top-level fields of the body."""
        match parts := read_body(self.content_type, self.body, self.body_encoding):
            case [("body", str())] | [("", list())]:
                return [*parts, *self.frame.parts]
        return parts

    @cached_property
    def frame(self) -> SocketFrame:
        """The body, parsed as a socket frame. Socket.IO and SignalR also send their frames by POST."""
        return parse_frame(self.body.decode(errors="replace"))

    @cached_property
    def operations(self) -> list[Operation]:
        """The GraphQL operations in the request, if there are any."""
        if self.method == "WS":
            return [self.frame.operation] if self.frame.operation else []
        in_query = operations_in(self.query)
        if self.method in SAFE_METHODS:
            return in_query
        return [each for each in in_query if each.mutates] + operations_in(self.parts)


def classify(
    request: BrowserRequest, rules: RequestRules, origins: Collection[str]
) -> Literal["read", "noise", "write"]:
    """Classifies the request. The site's rules decide first: `writes`, then `noise`, then `reads`."""
    if listing := listing_of(request, rules, origins):
        return _LISTED_AS[listing[0]]
    if not _mutates(request) and _only_reads(request):
        return "read"
    return "noise" if is_tracker(request.url, on_site=origin_of(request.url) in origins) else "write"


def listing_of(
    request: BrowserRequest, rules: RequestRules, origins: Collection[str]
) -> tuple[Section, RequestPattern] | None:
    """Returns the first rule of the site that the request fits, with its section."""
    fitting = (
        (section, pattern)
        for section in _LISTED_AS
        for pattern in getattr(rules, section)
        if fits_url(pattern, request.method, request.url, origins, request.query_encoding)
        # The record of a write omits its largest fields, so the request's own are tested.
        and has_only_listed_fields(pattern, request.method, request.url, dict(request.leaves))
        # A rule for a whole GraphQL endpoint does not make its mutations harmless.
        and (pattern.operation or pattern.body or not _mutates(request))
        and fits(pattern, describe(request, "", Scrubber({})), origins)
    )
    return next(fitting, None)


def _mutates(request: BrowserRequest) -> bool:
    return any(each.mutates for each in request.operations)


def require_held(playbook: Playbook, site: Site) -> None:
    """Raises if `may_write` lists a request that the gate would take for a read.

    Neither `carrying` nor a dry run would stop such a request.
    """
    for rule in playbook.may_write or ():
        if read := covering_read_rule(rule.request, site):
            raise DeskhandError(
                Code.INVALID_PLAYBOOK,
                f"{playbook.name} has {rule.request.method} {rule.request.url} in may_write, but "
                f"{read.method} {read.url} under requests.reads in site.yaml would let it pass unrecorded. "
                "Narrow that rule with body or only, so that it fits only the requests that change nothing.",
            )
        if line := _missing_write_rule(rule.request, site):
            raise DeskhandError(
                Code.INVALID_PLAYBOOK,
                f"{playbook.name} has {line} in may_write, but the site takes that for a read and would "
                f"not hold it. Add to site.yaml:\n  requests:\n    writes:\n      - {line}",
            )


def covering_read_rule(pattern: RequestPattern, site: Site) -> RequestPattern | None:
    """Returns a rule of `requests.reads` that every request of this pattern fits, unless a write rule may."""
    url, origins = urljoin(site.url, re.sub(r"\$\{[^}]*\}", "*", pattern.url)), site_origins(site)
    if any(fits_url(rule, pattern.method, url, origins) for rule in site.requests.writes):
        return None
    covering = (
        rule
        for rule in site.requests.reads
        if fits_url(rule, pattern.method, url, origins)
        and rule.operation == pattern.operation
        and (rule.only, rule.exactly, rule.script_only) == (None, None, False)
        and rule.body.items() <= pattern.body.items()
    )
    return next(covering, None)


def _missing_write_rule(pattern: RequestPattern, site: Site) -> str | None:
    """Returns the line to add to `requests.writes`, if a request of this pattern would count as a read."""
    if pattern.method not in SAFE_METHODS or pattern.operation:
        return None
    address = re.sub(r"\$\{[^}]*\}", "*", pattern.url).partition("?")[0]
    routes = (rule.model_copy(update={"url": rule.url.partition("?")[0]}) for rule in site.requests.writes)
    url = urljoin(site.url, address)
    held = any(fits_url(route, pattern.method, url, site_origins(site)) for route in routes)
    return None if held else f"{pattern.method} {address}"


def _only_reads(request: BrowserRequest) -> bool:
    if request.method in SAFE_METHODS:
        return True
    if request.operations:
        return request.method in ("POST", "WS") and all(each.mutates is False for each in request.operations)
    return request.method == "WS" and request.frame.is_housekeeping


def describe(
    request: BrowserRequest, write_id: str, scrubber: Scrubber, secret_fields: Mapping[str, str] | None = None
) -> Write:
    """Turns a request into the `Write` that the ledger records, with secrets and CSRF tokens removed.

    `secret_fields` maps each field that was given a secret to the placeholder that is recorded for it.
    """
    placeholders = secret_fields or {}

    def clean(text: str) -> str:
        # JSON can spell half a surrogate pair, which could not be stored.
        return scrubber.text(text).encode(errors="backslashreplace").decode()

    def cleaned(source: BrowserRequest) -> list[tuple[str, str]]:
        return [
            (clean(name), _placeholder_for(name, value, placeholders) or clean(value))
            for name, value in source.leaves
        ]

    leaves = cleaned(request)
    # The same bytes must have the same digest, whether or not their page's encoding was known.
    digested = leaves if request.page_encoding == UTF8 else cleaned(replace(request, page_encoding=UTF8))
    url = clean(without_tokens(request.url, placeholders))
    writing = [each for each in request.operations if each.mutates is not False] or request.operations
    return Write(
        id=write_id,
        kind=request.kind,
        method=request.method,
        url=url[:MAX_URL],
        operation=shortened(clean(",".join(each.name for each in writing))) or None,
        fields=capped(leaves),
        digest=digest(request.method, url, digested),
        query_encoding=request.query_encoding,
        like_a_form=request.is_like_a_form,
    )


def _placeholder_for(name: str, value: str, placeholders: Mapping[str, str]) -> str | None:
    """Returns the placeholder of a secret field. Scripts nest fields in JSON, so the name's end counts."""
    fitting = (
        placeholder
        for field, placeholder in placeholders.items()
        if f".{dotted(name)}".endswith(f".{dotted(field)}")
    )
    return next(fitting, None) if value else None


def without_tokens(url: str, placeholders: Mapping[str, str]) -> str:
    parts, kept = urlsplit(url), []
    for pair in parts.query.split("&"):
        name, _, value = pair.partition("=")
        if not is_anti_forgery(unquote_plus(name)):
            kept.append(
                f"{name}={placeholder}"
                if (placeholder := _placeholder_for(unquote_plus(name), value, placeholders))
                else pair
            )
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="&".join(kept), fragment="").geturl()


def asks_for_sign_in(request: BrowserRequest) -> bool:
    """Whether this is a SAML, WS-Federation or OAuth request for an identity provider to sign the user in."""
    fields = dict(request.leaves)
    is_oauth = "client_id" in fields and ("response_type" in fields or "request_uri" in fields)
    return is_oauth or "SAMLRequest" in fields or (fields.get("wa") == "wsignin1.0" and "wtrealm" in fields)


def redirect_target(url: str, status: int, location: str | None) -> str | None:
    """Returns the absolute URL to which this response redirects, or None."""
    if not location or not 300 <= status < 400:
        return None
    try:
        return urljoin(url, location)
    except ValueError:
        return None


def judge_answer(
    write: Write,
    status: int,
    location: str | None,
    login_urls: Collection[str],
    body: bytes = b"",
    rejected_when: Collection[str] = (),
    scrub: Callable[[str], str] = str,
) -> Answer:
    """Decides from the HTTP response whether the write is answered, rejected or unknown.

    `location` is the absolute target of a redirect.
    """
    refusal = refusal_in(body) if write.operation else None
    state: Literal["answered", "rejected", "unknown"] = "answered"
    note = None
    if status >= 500 or status in (401, 408):
        state, note = "unknown", f"The site answered HTTP {status}."
    elif location and (
        origin_of(location) + urlsplit(location).path in login_urls
        or asks_for_sign_in(BrowserRequest("GET", location))
    ):
        state, note = "unknown", "The site redirected to its login page."
    elif refusal and status < 400 and any(map(_UNCLEAR_CODE.search, error_codes_in(body))):
        state, note = "unknown", f'The site answered "{refusal}".'
    elif refusal:
        state, note = "rejected", refusal
    elif status >= 400:
        state, note = "rejected", f"The site answered HTTP {status}. {reason_in(body, scrub) or ''}".strip()
    else:
        note = objection_in(body, rejected_when, scrub)
    again = state == "rejected" and bool(_PERSISTED_QUERY_MISS.fullmatch(refusal or ""))
    return Answer(
        write_id=write.id, state=state, http_status=status, location=location, note=note, asks_again=again
    )
