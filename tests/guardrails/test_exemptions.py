"""A `reads` or `noise` rule must not hide the save of the form that a preview or an autosave mirrors."""

import pytest

from deskhand.guardrails.requests.bodies import is_anti_forgery
from deskhand.guardrails.requests.classification import BrowserRequest, classify, describe, listing_of
from deskhand.guardrails.requests.exemptions import claim_on
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.listing import narrowest_rule
from deskhand.playbooks.library.lookup import Library

SITE = "https://trac.test"
FORM = "summary=Jam&action=create"


def sent(kind, body, path="/new"):
    return BrowserRequest("POST", SITE + path, kind, "application/x-www-form-urlencoded", body.encode())


def write_of(request, button=None):
    return describe(request, "1", Scrubber({})).model_copy(update={"button": button})


@pytest.fixture
def load(tmp_path):
    def load(reads, may_write=""):
        (tmp_path / "trac").mkdir(exist_ok=True)
        (tmp_path / "trac/site.yaml").write_text(f"url: {SITE}\nrequests:\n  reads:\n    - {reads}")
        (tmp_path / "trac/job.yaml").write_text(f"steps: [{{open: /}}]\nmay_write: [{may_write}]")
        library = Library(tmp_path, {})
        return library.site("trac").requests, library.playbook("trac/job").may_write

    return load


@pytest.mark.parametrize(
    ("seen", "button", "save"),
    [
        (sent("fetch", f"{FORM}&vorschau=1"), None, sent("page", f"{FORM}&submit=Create")),
        (sent("fetch", f"{FORM}&vorschau=1"), None, sent("fetch", FORM)),
        (sent("fetch", FORM), None, sent("page", FORM)),
        (sent("fetch", FORM), None, sent("fetch", f"{FORM}&submit=Create")),
        (sent("fetch", "summary=Jam"), None, sent("page", "summary=Jam")),
        (sent("fetch", f"{FORM}&draft=true"), None, sent("fetch", f"{FORM}&draft=false")),
        (sent("page", f"{FORM}&look=Look"), "look", sent("page", FORM)),
        (sent("page", f"{FORM}&commit=Look"), "commit", sent("page", f"{FORM}&commit=Save")),
    ],
)
def test_an_advised_rule_fits_other_values_and_not_the_unseen_save(load, seen, button, save):
    rules, _ = load(narrowest_rule(write_of(seen, button), {SITE}))
    again = sent(seen.kind, seen.body.decode().replace("Jam", "Leak"))
    assert [classify(each, rules, {SITE}) for each in (again, save)] == ["read", "write"]


SAVE, PREVIEW = sent("page", f"{FORM}&submit=Create"), sent("fetch", f"{FORM}&preview=1")
SEARCH = sent("page", "summary=Jam&__EVENTTARGET=&find=Find")


@pytest.mark.parametrize(
    ("rule", "carrying", "request_", "button", "claim"),
    [
        ("body: {action: create}", "{summary: Jam, submit: Create}", SAVE, "submit", "write"),
        ("body: {action: create}", "{summary: Jam}", SAVE, "submit", "write"),
        ("only: [summary, action, preview]", "{summary: Jam}", sent("page", FORM), "", "write"),
        ("body: {action: create}", "{summary: Jam}", SAVE, None, "unclear"),
        ("body: {action: create}", "{}", SAVE, "submit", "unclear"),
        ("body: {action: create}", "{summary: Jam}", PREVIEW, None, "unclear"),
        ("body: {action: create}", "{summary: Jam, submit: Create}", PREVIEW, None, "address"),
        ("body: {preview: 1}", "{}", PREVIEW, None, "address"),
        ("script_only: true", "{summary: Jam}", PREVIEW, None, "address"),
        ("body: {find: Find}", "{summary: Jam}", SEARCH, "find", "address"),
        ("only: [summary, __EVENTTARGET, find, box]", "{summary: Jam}", SEARCH, "find", "address"),
        (
            "body: {__EVENTTARGET: q}",
            "{summary: Jam}",
            sent("page", f"{FORM}&__EVENTTARGET=q"),
            "",
            "address",
        ),
    ],
)
def test_may_write_outranks_only_a_rule_that_is_broader(load, rule, carrying, request_, button, claim):
    rules, job = load(f"{{request: POST /new, {rule}}}", f"{{request: POST /new, carrying: {carrying}}}")
    _, fitting = listing_of(request_, rules, {SITE})
    assert claim_on(write_of(request_, button), fitting, job, {SITE}) == claim


def test_a_rule_for_an_address_below_that_of_may_write_stands(load):
    rules, job = load("POST /pages/*/preview", "{request: POST /pages/*, carrying: {summary: Jam}}")
    preview = write_of(sent("fetch", FORM, "/pages/7/preview"))
    assert claim_on(preview, rules.reads[0], job, {SITE}) == "address"


def test_anti_forgery_fields_are_known_in_their_usual_spellings():
    tokens = "__FORM_TOKEN formToken form[_token] REQUEST_TOKEN authenticityToken _wpnonce_add __AntiForgery"
    ordinary = "token api_token page_token _page_token payment_method_nonce nonce platform_token formKey key"
    assert all(map(is_anti_forgery, tokens.split())) and not any(map(is_anti_forgery, ordinary.split()))
