import pytest

from deskhand.core.errors import DeskhandError
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.allowed_hosts import AllowedHosts, is_challenge
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.deeds import deeds_of
from deskhand.guardrails.writes.types import Cause, Write
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.site import Site
from deskhand.runs.jobs import RunRequest

SHOP = "https://shop.test"


@pytest.mark.parametrize(
    ("route", "more", "deeds"),
    [
        ("DELETE /api/orders/7", {}, "delete"),
        ("POST /admin/shop/refund/3/delete/", {}, "delete"),
        ("POST /admin/shop/refund/add/", {}, "refund"),
        ("POST /api/v2/payments", {}, "pay"),
        ("POST /invoices/7/send.json", {}, "send"),
        ("POST /delete/7", {}, "delete"),
        ("POST /admin/password_change/", {}, "account"),
        ("POST /graphql", {"operation": "refundCreate"}, "refund"),
        ("POST /orders", {"fields": {"action": ["delete_selected"]}}, "delete"),
        ("POST /admin/shop/refund/", {"fields": {"action": ["delete_selected"]}}, "delete"),
        ("POST /orders/7", {"fields": {"_method": ["DELETE"]}}, "delete"),
        ("POST /orders/7", {"fields": {"items-0-DELETE": ["on"]}}, "delete"),
        ("POST /rpc", {"cause": Cause(controls=("Save and send", "OK"))}, "send"),
        ("POST /rpc", {"cause": Cause(controls=("Log out",))}, "sign_out"),
        ("POST /rpc", {"cause": Cause(controls=("Yes, I’m sure", "Remove filter"))}, ""),
        ("POST /admin/shop/refund/3/change/", {"fields": {"note": ["delete"], "a-0-DELETE": [""]}}, ""),
        ("POST /admin/billing/order/7/change/", {}, ""),
        ("PATCH /api/payments/7", {}, ""),
        ("POST /", {}, ""),
        ("POST /7", {}, ""),
        ("POST /add", {}, ""),
    ],
)
def test_a_write_is_known_by_its_request_and_its_control(route, more, deeds):
    method, path = route.split()
    write = Write(id="1", kind="fetch", method=method, url=SHOP + path, digest="", **more)
    assert deeds_of(write) == set(deeds.split())


@pytest.mark.parametrize(
    ("path", "barred"),
    [
        ("/orders/7/delete", True),
        ("/index.php?action=delete&id=7", True),
        ("/users/sign_out", True),
        ("/orders/7/refund", True),
        ("/admin/shop/refund/", False),
        ("/admin/shop/refund/3/change/", False),
        ("/orders?q=delete", False),
        ("/pages/trash/", False),
        ("/help/delete-an-order", False),
    ],
)
def test_a_get_that_looks_like_an_unasked_change_is_barred(path, barred):
    assert (
        bool(
            AgentRestrictions.of("What is the total?", "read").read_refusal(
                BrowserRequest("GET", SHOP + path)
            )
        )
        == barred
    )


def test_a_playbooks_own_steps_ask_for_what_their_controls_do():
    assert AgentRestrictions.of(
        "Tidy", "interact", (), ["2. click Delete in row No=7", "fill Refund"]
    ).ordered == ("delete",)
    assert AgentRestrictions.of("Delete order 7", "read", ["delete"]).ordered == ()


def test_a_caller_narrows_the_sites_domains_and_never_widens_them():
    own = Guardrails(allowed_domains=["cdn.test", "maps.test"], blocked_domains=["ads.cdn.test"])
    asked = Guardrails(allowed_domains=["shop.test", "*.CDN.test", "other.test"])
    reach = AllowedHosts(Site(name="shop", url=SHOP, guardrails=own), asked)
    hosts = ["shop.test", "eu.cdn.test", "ads.cdn.test.", "maps.test", "other.test", "notcdn.test"]
    assert [host for host in hosts if not reach.refusal(host, 443)] == ["shop.test", "eu.cdn.test"]
    assert own.narrowed(asked).allowed_domains == ("cdn.test",)


def test_typing_cuts_off_third_parties_but_those_that_serve_the_pages_scripts():
    reach = AllowedHosts(Site(name="shop", url=SHOP))
    reach.note_words("see https%3A%2F%2Fnamed.test", ["https://cdn.test/app.js"])
    hosts = ["shop.test", "cdn.test", "images.test", "named.test"]
    assert [host for host in hosts if not reach.refusal(host, 443)] == hosts[:2]
    reach.note_navigation(f"{SHOP}/orders")
    assert [host for host in hosts if not reach.refusal(host, 443)] == hosts[:3]


def test_only_a_challenges_own_address_passes_as_one():
    assert is_challenge("https://www.google.com/recaptcha/api2/reload")
    assert not is_challenge(f"{SHOP}/recaptcha/orders")
    assert not is_challenge(f"{SHOP}/cdn-cgi/challenge-platform/..%2f..%2forders")


@pytest.mark.parametrize("bad", [{"allowed_domains": ["https://a.test/x"]}, {"max_urls": 0}, {"alowed": []}])
def test_bad_guardrails_are_refused(bad):
    with pytest.raises(DeskhandError, match="guardrails"):
        RunRequest.parse({"guardrails": bad})
