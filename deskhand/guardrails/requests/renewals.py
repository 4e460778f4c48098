"""Recognises the requests with which a page renews its sign-in: SAML, WS-Federation, OIDC and token refresh.

A renewal consists of its protocol's fields and nothing else, so it has no room for a job's values.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Literal

from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.bodies import flattened
from deskhand.guardrails.requests.classification import BrowserRequest, asks_for_sign_in, describe
from deskhand.guardrails.requests.inputs import Input, carried_by
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.deeds import deeds_of, segments_of
from deskhand.guardrails.writes.patterns import fits
from deskhand.playbooks.site import RequestPattern, Site

# Field names are compared in lower case and without punctuation, so `refresh_token` is `refreshToken`.
_SAML_MESSAGE = frozenset({"samlrequest", "samlresponse", "samlart"})
_SAML = re.compile(r"saml(request|response|art)|relaystate|sigalg|signature|keyinfo")
_WS_FEDERATION = re.compile(r"wa|wresult|wctx")
_OAUTH = re.compile(
    r"client(id|secret|info|assertion(type)?|requestid)|granttype|scope|audience|resource|redirecturi"
    r"|code(verifier|challenge(method)?)?|state|nonce|iss|sessionstate|error(description|uri)?|claims"
    r"|response(type|mode)|prompt|maxage|(idtoken|login|domain)hint|acrvalues|uilocales|requesturi"
    r"|(access|refresh|id)token|tokentype|expiresin(mins)?|x(client|ms|app)\w+"
)
_CREDENTIAL = re.compile(r"(access|refresh|id|auth|session)?token|refresh|jwt")
_REFRESH = re.compile(rf"{_CREDENTIAL.pattern}|client(id|secret)|(device|session)id|scope|expiresin(mins)?")
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
_SIGN_IN_WORD = r"(?:o?auth\d?|authentication|oidc|identity|token|jwt|session)"
_RENEW_WORD = r"(?:refresh|renew|reauth|refreshtoken)"
_TOKEN_PATH = re.compile(
    rf"(?:.* )?{_SIGN_IN_WORD}s? (?:v\d+ )?{_RENEW_WORD}|(?:.* )?(?:{_RENEW_WORD}|{_SIGN_IN_WORD}) "
    rf"(?:v\d+ |access )?{_SIGN_IN_WORD}|(?:api |v\d+ )*(?:token|{_RENEW_WORD})"
)
_SIGN_IN_PATH = re.compile(
    r"token|auth(?!or\b|ors\b)|oidc|openid|saml|sso\b|\b(acs|idp|adfs|wsfed|callback|(log|sign) ?(in|on))\b"
)
_NO_BODY = (b"", b"{}", b"null")

Verdict = Literal["yes", "after_401", "no"]
"""`after_401` is a renewal only if the site has just refused the page's credentials."""


class Renewals:
    """What one browser context knows about the sign-ins that its pages have begun."""

    def __init__(self, site: Site) -> None:
        self._origins, self._rules = site_origins(site), site.requests
        self._providers = set(self._origins) - {origin_of(site.url)}
        self._authorizations: deque[tuple[str, dict[str, str]]] = deque(maxlen=16)
        """The origin and the fields of each recent OAuth authorization request."""
        self.job_patterns: Sequence[RequestPattern] = ()
        """The requests of `may_write`. What the job lists is a write, whatever it looks like."""
        self.refused_addresses: set[str] = set()
        """The addresses at which a write was answered with 401. Another request to one is no renewal."""

    def note_page(self, request: BrowserRequest) -> None:
        """Remembers an authorization request, by which the form that answers it is recognised."""
        if asks_for_sign_in(request):
            self._authorizations.append((origin_of(request.url), _fields(request.leaves)))

    def judge(self, request: BrowserRequest, inputs: Iterable[Input] = (), sender: str = "") -> Verdict:
        """Whether the request only renews the sign-in.

        `inputs` are what the run has entered, and `sender` is the origin of the page that sends the request.
        """
        if request.method != "POST" or request.kind == "beacon" or request.has_file or request.labels:
            return "no"
        body = {} if request.body.strip() in _NO_BODY else _fields(flattened(request.parts))
        is_standard = self._is_protocol_message(request, body) and self._may_sign_in_at(request, sender)
        verdict = "yes" if is_standard else _judge_refresh(request, body)
        if verdict == "no" or origin_of(request.url) not in self._origins or carried_by(request, inputs):
            return "no"
        write = describe(request, "", Scrubber({}))
        # A rule for all that lies under a path does not name a standard message.
        listed = [each for each in self.job_patterns if not (is_standard and each.url.endswith("*"))]
        is_write = (
            any(fits(each, write, self._origins) for each in (*listed, *self._rules.writes))
            or request.url.partition("?")[0] in self.refused_addresses
            # The address of a token always looks like one of the account's settings.
            or deeds_of(write) - {"account"}
        )
        return "no" if is_write else verdict

    def _may_sign_in_at(self, request: BrowserRequest, sender: str) -> bool:
        """Keeps a page of the site from passing off an action as a sign-in by adding a protocol's field."""
        is_from_provider = sender in self._providers and sender != origin_of(request.url)
        path = " ".join(segments_of(request.url))
        return (request.kind == "page" and is_from_provider) or bool(_SIGN_IN_PATH.search(path))

    def _is_protocol_message(self, request: BrowserRequest, body: dict[str, str]) -> bool:
        if request.kind != "page":
            return body.get("granttype") in ("refresh_token", "authorization_code") and _all_fit(_OAUTH, body)
        if body.keys() & _SAML_MESSAGE:
            return _all_fit(_SAML, body)
        if body.get("wa") == "wsignin1.0":
            return _all_fit(_WS_FEDERATION, body)
        return _all_fit(_OAUTH, body) and (asks_for_sign_in(request) or self._is_answer(request, body))

    def _is_answer(self, request: BrowserRequest, body: dict[str, str]) -> bool:
        """Whether the form answers an authorization request. Other forms have `code` and `state` too."""
        if _JWT.fullmatch(body.get("idtoken", "")):
            return True
        if not body.keys() & {"code", "error", "idtoken", "accesstoken"}:
            return False
        address = request.url.partition("?")[0]
        return any(
            # A pushed authorization request shows none of its fields, so its answer must name the issuer.
            origin_of(body.get("iss", "")) == origin
            if "requesturi" in asked
            else asked.get("state") == body.get("state")
            and asked.get("redirecturi", address if "state" in asked else "").partition("?")[0] == address
            for origin, asked in self._authorizations
        )


def _judge_refresh(request: BrowserRequest, body: dict[str, str]) -> Verdict:
    """A refresh that follows no standard needs two of these: a refresh token, a token's path and a 401."""
    fields = _fields(flattened(request.query)) | body
    if request.kind != "fetch" or not _all_fit(_REFRESH, fields):
        return "no"
    has_token = bool(fields.get("refreshtoken") or _JWT.fullmatch(fields.get("refresh", "")))
    has_path = bool(_TOKEN_PATH.fullmatch(" ".join(segments_of(request.url))))
    return "yes" if has_token and has_path else "after_401" if has_token or has_path else "no"


def _fields(leaves: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {_plain(name): value for name, value in leaves}


def _plain(name: str) -> str:
    return re.sub(r"[_-]", "", name).lower()


def _all_fit(names: re.Pattern[str], fields: dict[str, str]) -> bool:
    return all(map(names.fullmatch, fields))
