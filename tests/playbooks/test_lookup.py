import json

import pytest

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.library.lookup import Library


def job(*directives, **params):
    return json.dumps({"directives": directives, "params": params, "steps": [{"open": "/"}]})


SHOP = {
    "shop/cancel.yaml": job(
        "Cancel order ${order}",
        "Cancel order ${order} because ${reason}",
        order="text",
        reason={"default": "none"},
    ),
    "shop/cancel_any.yaml": job("Cancel ${thing}", thing={"pattern": r"\w+ \d+"}),
    "shop/refund.yaml": job("Refund ${amount} on #${order}.", amount="number", order={"pattern": r"\d+"}),
    "shop/rename.yaml": job('Rename "${old}" to ${new}', old="text", new="text"),
}
CRM = {"crm/site.yaml": "url: https://crm.test/app\norigins: [https://sso.test]"}


def refusal(library, **request):
    with pytest.raises(DeskhandError) as caught:
        library.plan(**request)
    return caught.value.error


@pytest.mark.parametrize(
    ("directive", "name", "params"),
    [
        ("  please cancel  ORDER #12001.", "cancel", ["12001", "none"]),
        ("Cancel order AB-7, because it was late and Wet", "cancel", ["AB-7", "it was late and Wet"]),
        ("Cancel order “this and that”", "cancel", ["this and that", "none"]),
        ("Cancel order ${secret.password}", "cancel", ["${secret.password}", "none"]),
        ("Cancel invoice 7", "cancel_any", ["invoice 7"]),
        ("Refund $1,234.50 on 007", "refund", ["1234.50", "007"]),
        ("Rename 'Back to school' to O'Neil", "rename", ["Back to school", "O'Neil"]),
    ],
)
def test_directive_finds_its_playbook(library, directive, name, params):
    plan = library(SHOP).plan(directive=directive)
    assert (plan.playbook.name, [*plan.params.values()]) == (f"shop/{name}", params)


@pytest.mark.parametrize(
    "directive",
    [
        "Cancel order 12001 and refund it",
        "Cancel order 12001. Refund it",
        "Cancel order 12001 if it is unpaid",
        "Cancel order 12001 because it is late, then refund it",
        "Don't cancel order 12001",
        "Cancel order",
        "Refund everything on 12001",
        "Refund 5 on 12001 and 12002",
    ],
)
def test_directive_that_says_something_else_runs_no_playbook(library, directive):
    plan = library(SHOP).plan(directive=directive)
    assert (plan.playbook, plan.site.name) == (None, "shop")


def test_tie_names_both_playbooks(library):
    both = library(SHOP | CRM | {"crm/cancel.yaml": SHOP["shop/cancel.yaml"]})
    error = refusal(both, directive="Cancel order 1")
    assert error.code == Code.AMBIGUOUS_DIRECTIVE
    assert "crm/cancel and shop/cancel" in error.message
    assert "crm/cancel or shop/cancel" in refusal(both, playbook="cancel").message
    assert both.plan(directive="Cancel order 1", site="crm").playbook.name == "crm/cancel"


@pytest.mark.parametrize("directive", ["Rename Back to school to Sale", "Rename a" + " to a" * 3000])
def test_values_are_never_split_by_a_guess(library, directive):
    assert refusal(library(SHOP), directive=directive).code == Code.AMBIGUOUS_DIRECTIVE


def test_ambiguous_amount_is_an_error_and_not_a_job_for_the_agent(library):
    assert refusal(library(SHOP), directive="Refund 1,234 on 7").code == Code.INVALID_PARAM


def test_params_add_to_a_directive_but_cannot_contradict_it(library):
    shop = library(SHOP)
    assert shop.plan(directive="Cancel order 1", params={"order": 1, "reason": "x"}).params["reason"] == "x"
    assert refusal(shop, directive="Cancel order 1", params={"order": "2"}).code == Code.INVALID_PARAM


def test_broken_file_stops_a_directive_but_not_a_name(library):
    shop = library(SHOP | {"shop/broken.yaml": "directives: [Cancel order 1"})
    assert "broken.yaml:1" in refusal(shop, directive="Cancel order 1").message
    assert shop.plan(playbook="cancel", params={"order": "1"}).playbook.name == "shop/cancel"


def test_start_url_elsewhere_never_runs_a_playbook_on_its_own_site(library):
    shop, staging = library(SHOP), "https://staging.test/"
    plan = shop.plan(directive="Cancel order 1", start_url=staging)
    assert (plan.playbook, plan.site.url) == (None, staging)
    assert refusal(shop, playbook="cancel", params={"order": 1}, start_url=staging).code == Code.INVALID_INPUT


@pytest.mark.parametrize(
    ("request_", "site"),
    [
        ({"directive": "Count leads", "site": "crm"}, "crm"),
        ({"directive": "Count leads", "start_url": "https://CRM.test:443/x"}, "crm"),
        ({"directive": "Count leads on crm.test."}, "crm"),
        ({"directive": "Mail a@b.com the report.csv from (https://shop.example.com/r)"}, "shop"),
        ({"directive": "Read the news on example.org"}, "example.org"),
    ],
)
def test_site_of_a_job_with_no_playbook(library, request_, site):
    assert library(SHOP | CRM).plan(**request_).site.name == site


@pytest.mark.parametrize(
    "host",
    ["staging.acme.ca", "acme.zip", "erp.corp.internal", "münchen.рф", "a.xn--p1ai", "10.0.0.5", "qa:8000"],
)
@pytest.mark.parametrize(
    "directive",
    [
        "Go to {} and cancel order 12001",
        "Cancel order 12001 on {}.",
        '"Go to {} and cancel order 12001"',
        'Cancel order 12001 after you log in to "{}"',
        "At {}/admin, cancel order 12001 as https://shop.example.com/help says",
    ],
)
@pytest.mark.parametrize("given", [{}, {"site": "shop"}, {"playbook": "cancel", "params": {"order": "1"}}])
def test_a_host_in_a_directive_is_used_or_refused(library, host, directive, given):
    try:
        site = library(SHOP).plan(directive=directive.format(host), **given).site
    except DeskhandError as error:
        assert error.code == Code.INVALID_INPUT and host in str(error)
    else:
        assert site.url.partition("://")[2].startswith(host)


@pytest.mark.parametrize(
    "directive",
    ["Gehe zu acme.pl und storniere 12001", "acme.ca: drop order 1", 'Drop order 1 with "acme.md"'],
)
def test_a_name_that_may_be_a_host_needs_the_site_to_be_named(library, directive):
    assert "add --site" in refusal(library(SHOP), directive=directive).message
    assert library(SHOP).plan(directive=directive, site="shop").site.name == "shop"


def test_a_host_to_go_to_is_the_site(library):
    plan = library(SHOP).plan(directive="Go to staging.acme.ca and cancel order 12001")
    assert (plan.playbook, plan.site.url) == (None, "https://staging.acme.ca")


@pytest.mark.parametrize(
    "directive",
    [
        "Import the customers from list.2027.xlsx",
        "Attach photos.zip and the file notes.md to order 1",
        "Send ./out/a.bin to ada.li@mail.acme.ca, e.g. at 12:30, for 12.50 under v1.2.3",
        "Write to ada.li+shop@acme.ca",
        "Use ${secret.token} to note ${run.id} on ${date.today}",
        'Add the note "bought on acme.ca last May" to order 1',
        "Cancel order 1 because it was bought on acme.ca",
        "Rename a.example.ca to b.example.ca",
        "Go to shop.example.com and set the website to acme.ca",
    ],
)
def test_files_emails_and_other_values_are_not_hosts(library, directive):
    assert library(SHOP).plan(directive=directive).site.name == "shop"


def test_job_with_no_site_gets_near_misses(library):
    error = refusal(library(SHOP | CRM), directive="Cancle order 12001")
    assert error.code == Code.NO_PLAYBOOK
    assert "Closest: Cancel order ${order} (shop/cancel)" in error.message


def test_missing_folder_is_an_empty_library(tmp_path):
    empty = Library(tmp_path / "none", {})
    assert (empty.sites(), empty.playbooks(), empty.check()) == ([], [], [])
    site = empty.plan(directive="Compare with https://b.test/x", start_url="http://a.test:81/").site
    assert (site.name, site.url, site.origins) == ("a.test", "http://a.test:81/", ("https://b.test",))


def test_folder_may_be_one_site(library, tmp_path):
    library(SHOP)
    assert Library(tmp_path / "shop", {}).plan(directive="Cancel order 1").playbook.name == "shop/cancel"
