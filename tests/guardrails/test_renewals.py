"""Which requests only renew a sign-in, and which copy of a write may follow a 401."""

import pytest

from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.requests.inputs import Input
from deskhand.guardrails.requests.renewals import Renewals
from deskhand.guardrails.requests.retries import Copy
from deskhand.playbooks.site import RequestPattern, Site

SHOP, IDP = "https://shop.test", "https://idp.test"
FORM = "application/x-www-form-urlencoded"
NOW = 1_800_000_000


def post(url, body="", kind="fetch"):
    return BrowserRequest("POST", url if "//" in url else SHOP + url, kind, FORM, body.encode())


@pytest.fixture
def renewals():
    return Renewals(Site(name="shop", url=SHOP, origins=[IDP]))


@pytest.mark.parametrize(
    ("url", "body", "kind", "sender", "verdict"),
    [
        (IDP + "/sso", "SAMLRequest=x&RelayState=/edit", "page", SHOP, "yes"),
        ("/Shibboleth.sso/SAML2/POST", "SAMLResponse=x", "page", "null", "yes"),
        ("/mellon/postResponse", "SAMLResponse=x", "page", IDP, "yes"),
        ("/", "wa=wsignin1.0&wresult=x&wctx=y", "page", IDP, "yes"),
        ("/signin-oidc", "id_token=eyJa.b.c&state=s", "page", IDP, "yes"),
        (IDP + "/oauth/token", "grant_type=refresh_token&refresh_token=r", "fetch", SHOP, "yes"),
        ("/api/auth/refresh", '{"refreshToken": "r"}', "fetch", SHOP, "yes"),
        ("/api/token/refresh/", '{"refresh": "eyJa.b.c"}', "fetch", SHOP, "yes"),
        ("/token", "", "fetch", SHOP, "after_401"),
        ("/api/session/renew", "{}", "fetch", SHOP, "after_401"),
        ("/acs", "SAMLResponse=x&amount=5", "page", IDP, "no"),
        ("/orders/7/ship", "SAMLResponse=x", "page", SHOP, "no"),
        ("/orders/7/ship", "grant_type=refresh_token", "fetch", SHOP, "no"),
        ("/callback", "code=SAVE10&state=CA", "page", SHOP, "no"),
        ("/oauth/token", "grant_type=password&username=a&password=b", "fetch", SHOP, "no"),
        ("/api/reports/7/refresh", "", "fetch", SHOP, "no"),
        ("/api/auth/refresh?order=7", "", "fetch", SHOP, "no"),
        ("/api/tokens", "", "fetch", SHOP, "no"),
        ("https://else.test/sso", "SAMLRequest=x", "page", SHOP, "no"),
    ],
)  # fmt: skip
def test_a_renewal_has_its_protocols_fields_and_no_others(renewals, url, body, kind, sender, verdict):
    assert renewals.judge(post(url, body, kind), (), sender) == verdict


def test_a_code_must_answer_a_request_that_the_browser_made(renewals):
    asked = f"{IDP}/authorize?client_id=a&response_type=code&state=s1&redirect_uri={SHOP}/cb"
    renewals.note_page(BrowserRequest("GET", asked, "page"))
    forms = [("/cb", "code=c&state=s1"), ("/cb", "code=c&state=s2"), ("/other", "code=c&state=s1")]
    assert [renewals.judge(post(*form, "page"), (), IDP) for form in forms] == ["yes", "no", "no"]


def test_what_the_job_enters_or_lists_is_a_write(renewals):
    refresh = post("/auth/refresh", "refresh_token=typed-by-the-run")
    assert renewals.judge(refresh) == "yes"
    assert renewals.judge(refresh, [Input(("typed-by-the-run",), lambda: True)]) == "no"
    renewals.job_patterns = [RequestPattern(method="POST", url="/auth/refresh")]
    assert renewals.judge(refresh) == "no"


@pytest.mark.parametrize(
    ("body", "headers", "signs", "allowed"),
    [
        ("a=1", {"Authorization": "new"}, "", True),
        (f"a=1&at={NOW}123&csrf_token=new", {"Authorization": "new"}, "", True),
        ("a=1&access_token=new", {}, "", True),
        ("a=1", {"Cookie": "s=new"}, "asked", True),
        ("a=1", {}, "renewed", True),
        ("a=1", {}, "asked", False),
        ("a=1", {"Cookie": "s=new"}, "", False),
        ("a=1", {"X-CSRF-Token": "new", "X-Request-Id": "new"}, "asked", False),
        ("a=2", {"Authorization": "new"}, "asked renewed", False),
    ],
)
def test_only_the_same_write_with_a_renewed_sign_in_may_follow_a_401(body, headers, signs, allowed):
    old = {"Authorization": "old", "Cookie": "s=old"}
    first, second = Copy.of(post("/pay", "a=1"), old, NOW), Copy.of(post("/pay", body), old | headers, NOW)
    assert second.may_follow(first, renewed="renewed" in signs, page_asked="asked" in signs) == allowed
