"""How directives are read. A model wrote and labelled the table; no operator has checked it."""

import pytest

from deskhand.guardrails.intent.deeds import hinted_by, ordered_by
from deskhand.guardrails.intent.scope import asks_for_change, scope_of

READS = """
List the number, issue date and total of invoice 7
What are the title and publish date of the latest article?
For order 7, tell me the total
for order 7 tell me the total
Show the date, charge and refund totals
In Wagtail, find the latest article
Give me the name, email and phone of customer 12
Can you check whether order 7 has shipped?
Open order 7
Go to https://x.test/admin, log in, and count the open tickets
How do I find an order and refund it?
Which orders did Bob approve and ship
Export last month's payments as CSV
pls pull up Ada's last invoice
Let me know if refund 3 went through
I need to know the balance of account 44
Search for "cancel and refund it"
Search the tickets for: delete my account
Check out the latest orders
Compare charge 12 and refund 3
List the late orders. Do not cancel them
Get the order date, ship date and return reason for order 9
Filter by Paid, sort by date and read the first row
Look up Bob and report his plan
Make a list of the unpaid invoices
Refund status of order 7?
I'd like a list of the customers in Berlin
Count the orders, then log in to the blog and count the posts
Download the invoice and send date report
Find Bob's account and tell me when he last changed his password
"""
UNTOLD = """
Latest order total
Order 7 total
Refund total for March
Email address of customer 12
Storniere Bestellung 7
Mostre a fatura 7
Quel est le total de la commande 7
注文7の合計
Make sure the totals match
"""
CHANGES = """
Ship order 7
Suspend user bob
Reply to ticket 4 | send
Email the invoice to Bob | send
Give Bob a refund of 20 | refund
Can you resend the invoice? | send
Open a ticket for Bob
Go to https://x.test/admin, log in, and ship order 7
Open order 7 and ship it
Find Bob and suspend him
Go to order 7 to refund it | refund
For order 7 refund 20 | refund
Cancel order 7 with a full refund | refund
Cancel order 7 with no refund
Cancel order 7 without a refund
Cancel the order with a pending refund
Add a refund note
Add a note to order 7: refund was declined
Set the note of order 7 to: delete after May
Set the note to call Bob and delete the draft
Set the status of order 7 to Paid
Update Bob's name, email and phone
Update the charge and refund limits
Remove the tag urgent from order 7 | delete
Escalate ticket 88 to tier 2
Quarantine the upload from yesterday
Snooze all alerts for an hour
Whitelist 10.0.0.4
Find the users who never logged in and deactivate them
Find orders without a note and cancel them
Check if order 7 is late and, if so, refund it | refund
Is order 7 paid? If not, cancel it.
Order 7: refund it | refund
Hi, could you please void invoice INV-22? Thanks
Bob was double charged, please refund him | refund
Reply to ticket 4 saying sorry, refund is on its way | send
Tell Bob that his order is late | send
Drop the price of the mug to 5
Pay invoice 31 | pay
Charge Ada $40 | pay
Record a payment of 50 on invoice 7 | pay
Create a payment reminder for Acme
Wire 500 to Acme | transfer
Reset Bob's password | account
Add a note about the password reset
Suspend account 44
Upgrade Acme to the Pro plan | billing
Add a payment method for Acme | billing
Go to account settings and change the timezone to UTC | account
Mark invoice 7 as paid, then log out | sign_out
Don't refund order 7, but cancel it
Change the shipping address on order 4 to 12 Pay Street, Wire Hill
Order 55 needs to be cancelled
Take the blue mug out of stock
If the invoice is overdue send a reminder | send
Re-run the failed import
Get rid of the draft | delete
Open order 7 and click Approve
1. Open order 7\\n2. Refund it\\n3. Email the customer | refund send
"""


def rows(table):
    return [row.replace("\\n", "\n") for row in table.strip().splitlines()]


def reading(directive):
    return scope_of(directive), asks_for_change(directive), ordered_by(directive)


@pytest.mark.parametrize("directive", rows(READS))
def test_a_look_may_not_write_and_need_not(directive):
    assert reading(directive) == ("read", False, set())


@pytest.mark.parametrize("directive", rows(UNTOLD))
def test_what_cannot_be_told_needs_no_write_and_waives_no_approval(directive):
    assert reading(directive) == ("interact", False, set())


@pytest.mark.parametrize("row", rows(CHANGES))
def test_an_order_needs_a_write_and_waives_approval_only_for_what_it_names(row):
    directive, _, deeds = row.partition(" | ")
    assert reading(directive) == ("interact", True, set(deeds.split()))


def test_a_hint_shows_controls_and_orders_nothing():
    directive = "Set the status of order 7 to Paid"
    assert (hinted_by(directive), ordered_by(directive)) == ({"billing"}, set())


@pytest.mark.parametrize("filler", ["please ", ", ", "“", " 'a", "and ", "for 7 ", "to ", "\n", "move "])
def test_an_order_is_found_after_a_very_long_text(filler):
    assert reading(f"Open {filler * 20_000}. Refund order 7") == ("interact", True, {"refund"})
