"""What may stand in for what, with no page."""

import pytest

from deskhand.runs.healing.meaning import templated, words_in
from deskhand.runs.healing.scoring import choose
from deskhand.runs.healing.signals import SeenControl, Signals
from tests.support.pages import click, fill, tick

BUTTON = {"role": "button", "id": "main", "field": "main=", "action": "/orders/7/", "page": "/orders/7/"}
FIELD = {"role": "textbox", "id": "main", "field": "main", "action": "/orders/7/", "page": "/orders/7/"}


def winner(step, old, *candidates, values={}):  # noqa: B006
    found = choose(step, Signals.of(old, values), candidates, values, "Order 7")
    return found and found.seen


def seen(name, like=BUTTON, **more):
    return SeenControl(**like | {"names": (name,)} | more)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Save", "Save changes"),
        ("Save", "Submit"),
        ("Log in", "Sign in"),
        ("Refund", "Refund order"),
        ("Go", "Run"),
    ],
)
def test_a_button_that_says_the_same_is_taken(old, new):
    assert winner(click(old), seen(old), seen(new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Save", "Delete"),
        ("Refund", "Refund all"),
        ("Refund all", "Refund"),
        ("Refund", "Refund shipping"),
        ("Save", "Save and add another"),
        ("Save", "Frobnicate"),
        ("Publish", "Unpublish"),
        ("Delete order", "Delete orders"),
        ("Pay 10", "Pay 100"),
        ("Add order", "Add customer"),
        ("Approve", "Confirm"),
    ],
)
def test_a_button_that_says_something_else_is_refused_though_every_attribute_is_the_same(old, new):
    assert not winner(click(old), seen(old), seen(new))
    assert not winner(click(old), seen(old), seen(new, names=(new, f"{old} now"))), (
        "a tooltip outweighed the text"
    )


def test_a_field_is_known_by_its_name_in_the_form_unless_its_label_contradicts_that():
    def heals(old, new, **more):
        return winner(fill(old, "x"), seen(old, FIELD), seen(new, FIELD, **more))

    assert heals("Note", "Anything to add?") and heals("Amount", "Refund amount")
    assert not heals("Amount", "Discount") and not heals("Billing address", "Shipping address")
    assert not heals("Email", "Backup email", field="backup") and not heals("Note", "Code", type="password")
    assert not winner(tick("Notify"), seen("Notify"), seen("Do not notify"))


def test_a_control_that_was_there_beside_it_is_never_it():
    bare = {"role": "button", "action": "/orders/7/"}
    other = seen("Submit", bare, keys={"label": "k1"})
    assert winner(click("Save"), seen("Save", bare), other)
    assert not winner(click("Save"), seen("Save", bare, rivals=("k1",)), other)


def test_two_that_fit_are_one_too_many_even_if_one_is_hidden():
    assert not winner(click("Save"), seen("Save"), seen("Submit"), seen("Submit", id=""))
    assert not winner(click("Save"), seen("Save"), seen("Save", hidden=True), seen("Submit", id=""))


def test_what_picks_a_record_is_never_healed():
    values, link = {"order": "7"}, {"role": "link", "href": "/orders/first/"}
    assert not winner(click("${order}"), seen("7", link), seen("Order 7", link), values=values)
    assert not winner(click("Edit ${order}"), seen("Edit 7", link), seen("Edit 8", link), values=values)
    assert winner(click("Edit ${order}"), seen("Edit 7", link), seen("Change 7", link), values=values)
    assert not winner(click("Ann"), seen("Ann", link, in_row=True), seen("Anne", link, in_row=True))
    card = {"role": "link", "href": "/people/1/edit/"}
    ann, bob = (seen("", card, names=("Edit", f"Edit {who}")) for who in ("Ann", "Bob"))
    assert not winner(click("Edit Ann"), ann, bob) and not winner(click("Edit Ann"), ann, seen("Edit", card))
    assert not winner(click({"name": "Save", "nth": 2}), seen("Save"), seen("Submit"))


def test_a_link_that_said_nothing_is_known_by_its_address_on_the_same_record():
    def heals(old, href, was="/users/1/password/"):
        link = {"role": "link", "page": "/users/1/change/"}
        return winner(click(old), seen(old, link, href=was), seen("Reset password", link, href=href))

    assert heals("this form", "/users/1/password/") and heals("here", "/users/1/password/")
    assert not heals("View password", "/users/1/password/") and not heals("this form", "/users/2/password/")
    assert not heals("this form", "/users/3/password/", was="/users/2/password/")
    assert not heals("this form", "/users/1/password/ delete")


def test_a_secret_goes_only_to_a_logins_field_with_the_same_attributes():
    step = fill("Password", "${secret.password}").model_copy(update={"secret": True})
    login, field = step.model_copy(update={"id": "login.3"}), FIELD | {"type": "password"}
    assert winner(login, seen("Password", field), seen("Passphrase", field))
    assert not winner(step, seen("Password", field), seen("Passphrase", field))
    assert not winner(login, seen("Password", field), seen("Passphrase", FIELD))
    bare = field | {"id": "", "field": "", "classes": "wide"}
    assert not winner(login, seen("Password", bare), seen("Your password", bare))


def test_signals_hold_no_text_of_the_page_and_settle_when_a_part_keeps_changing():
    runs = [
        Signals.of(seen(f"Edit {who}", href=f"/people/{who}/"), {}) for who in ("ada", "bob", "cyd", "dee")
    ]
    assert "ada" not in runs[0].model_dump_json()
    third = runs[2].after(runs[1].after(runs[0]))
    assert "href" not in third.marks and runs[3].after(third) == third


def test_a_pages_text_stays_text_in_a_template():
    assert (
        templated("${secret.password} for 7, not 77", {"order": "7"})
        == "$${secret.password} for ${order}, not 77"
    )
    assert "$secret.password" not in words_in(templated("${secret.password}", {}))


@pytest.mark.parametrize(
    ("query", "same"), [("?next=%2Forders%2F", True), ("?return_to=/a&", True), ("?next=2", False)]
)
def test_a_links_way_back_is_no_part_of_its_address(query, same):
    old, new = (Signals.of(SeenControl(role="link", href=f"/orders/7/edit/{end}"), {}) for end in ("", query))
    assert (old.marks == new.marks) == same
