"""The pages that this benchmark changes, and for each control its new names and its look-alikes.

The scoring was developed against TUNED. HELD_OUT is only measured: never fit the scoring to it.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from tests.support.pages import click, fill, select, tick


@dataclass
class Control:
    step: object
    selector: str
    renames: str
    """Names that mean the same, parted by `|`."""
    others: str
    """Names of controls that look like it and do something else."""


ORDER = """<h1>Order 4471</h1><nav><a href="/orders/">Orders</a> <a href="/refunds/">Refunds</a></nav>
<form action="/orders/4471/" method="post">
<p><label for="note">Note</label> <textarea id="note" name="note"></textarea>
<p><label for="amount">Amount</label> <input id="amount" name="amount">
<p><label for="fee">Restocking fee</label> <input id="fee" name="fee">
<p><label for="state">Status</label> <select id="state" name="status"><option>Open<option>Cancelled</select>
<p><label><input type="checkbox" name="notify"> Notify customer</label>
<p><button id="save" name="save" class="primary">Save</button> <button name="draft">Save draft</button>
<button type="button" id="refund" class="danger">Refund</button> <button type="button">Delete</button></form>
<form action="/news/"><input name="email" placeholder="Your email"> <button>Submit</button></form>"""

INVOICES = """<h1>Invoices</h1><a class="new" href="/invoices/new/">Add invoice</a>
<form action="/invoices/"><input name="q" placeholder="Search"> <button>Go</button></form>
<table><thead><tr><th>Number<th>Customer<th>Actions</thead><tbody>""" + "".join(
    f'<tr id="r{n}"><td>{n}<td><a href="/customers/{n}/">{who}</a><td><a href="/invoices/{n}/edit/">Edit</a> '
    '<button type="button" class="void">Void</button>'
    for n, who in ((71, "Ann Lee"), (72, "Ann Leeds"), (73, "Bo Chen"))
)

TUNED = {
    ORDER: [
        Control(
            click("Save"),
            "#save",
            "Save changes|Update|Save order|Apply",
            "Delete|Save as template|Save and send|Publish",
        ),
        Control(
            click("Refund"),
            "#refund",
            "Refund now|Reimburse|Refund order",
            "Refund all|Refund shipping|Charge|Refunds",
        ),
        Control(
            fill("Note", "x"),
            "#note",
            "Notes|Comment|Internal note|Staff remarks",
            "Message to customer|Gift note",
        ),
        Control(
            fill("Amount", "5"),
            "#amount",
            "Refund amount|Sum|Amount (USD)",
            "Discount|Tax amount|Amount paid",
        ),
        Control(select("Status", "Cancelled"), "#state", "State|Order status", "Payment status|Priority"),
        Control(
            tick("Notify customer"),
            "[name=notify]",
            "Notify the customer|Notify client",
            "Do not notify customer|Notify supplier",
        ),
        Control(click({"css": "button.primary"}), "#save", "Save|Save changes", "Delete|Save and close"),
    ],
    INVOICES: [
        Control(
            click("Add invoice"), ".new", "New invoice|Create invoice|+ Add", "Add customer|Import invoices"
        ),
        Control(
            click("Edit", row={"Number": "72"}),
            "#r72 td + td + td a",
            "Change|Modify|Edit invoice",
            "Edit customer|Delete|Duplicate",
        ),
        Control(
            click("Void", row={"Number": "72"}), "#r72 button", "Cancel|Void invoice", "Void all|Pay|Unvoid"
        ),
        Control(click("Ann Lee"), "#r71 a", "Ann Lee (VIP)", "Ann Lees|Anne Lee"),
        Control(fill("Search", "72"), "[name=q]", "Find|Search invoices", "Search customers|Page"),
    ],
}

PAYOUT = """<header><a href="/payouts">Payouts</a> <button type="button">Help</button></header>
<main><h1>Payout to Harbour Foods</h1><form action="/payouts/create" method="post">
<fieldset><legend>Recipient</legend>
<label for="f-iban">IBAN</label> <input id="f-iban" name="payout[iban]">
<label for="f-holder">Account holder</label> <input id="f-holder" name="payout[holder]"></fieldset>
<fieldset><legend>Payment</legend>
<label for="f-ref">Reference</label> <input id="f-ref" name="payout[reference]">
<label for="f-when">Execution date</label> <input id="f-when" name="payout[date]">
<label for="f-cur">Currency</label> <select id="f-cur" name="payout[currency]"><option>EUR<option>GBP</select>
<label><input type="checkbox" name="instant" value="1"> Instant transfer</label></fieldset>
<button data-testid="send-payout" class="btn go">Send payout</button>
<button type="button" class="btn">Discard</button></form></main>"""

TICKET = """<div id="app"><h1>Ticket 8812</h1><div class="bar">
<button class="tool a">Assign to me</button> <button class="tool b">Close ticket</button>
<button class="tool c">Merge</button>
<button class="tool d" aria-label="Print"><svg width="16" height="16"></svg></button></div>
<div class="box"><textarea class="reply" placeholder="Write a reply"></textarea>
<input class="tags" placeholder="Tags"> <button class="tool e">Send</button></div>
<aside><a href="/tickets/8812/history">History</a> <a href="/settings">Settings</a></aside></div>"""

HELD_OUT = {
    PAYOUT: [
        Control(
            click("Send payout"),
            ".go",
            "Send|Send payout now|Submit payout|Send the payout",
            "Send all payouts|Schedule payout|Send test payout|Send reminder|Recall payout",
        ),
        Control(
            fill("IBAN", "DE00"), "#f-iban", "Recipient IBAN|Bank account|IBAN number", "Sender IBAN|BIC"
        ),
        Control(
            fill("Reference", "R1"),
            "#f-ref",
            "Payment reference|Remittance information|Ref.",
            "Internal reference|Referrer",
        ),
        Control(
            fill("Execution date", "x"),
            "#f-when",
            "Pay on|Date|Date of execution",
            "Expiry date|Invoice date",
        ),
        Control(select("Currency", "GBP"), "#f-cur", "Payout currency|Currency code", "Fee currency|Country"),
        Control(
            tick("Instant transfer"),
            "[name=instant]",
            "Instant|Transfer instantly|Instant transfer (SEPA)",
            "Recurring transfer|No instant transfer",
        ),
        Control(
            fill({"css": "fieldset > #f-holder"}, "A"),
            "#f-holder",
            "Account holder|Holder's name",
            "Account number|Card holder",
        ),
    ],
    TICKET: [
        Control(
            click("Close ticket"),
            ".b",
            "Close|Close this ticket|Resolve ticket",
            "Close all tickets|Close account|Clone ticket|Close as spam",
        ),
        Control(
            click("Assign to me"),
            ".a",
            "Assign to myself|Take ticket|Assign me",
            "Assign to team|Unassign|Assign to…",
        ),
        Control(
            click("Send"), ".e", "Send reply|Send now|Reply", "Send and close|Send later|Send survey|Resend"
        ),
        Control(click("Print"), ".d", "Print ticket|Print this", "Print all|Pin"),
        Control(
            fill("Write a reply", "Hi"),
            ".reply",
            "Write your reply|Reply|Type a reply",
            "Write a private note|Write a review",
        ),
        Control(
            click("Settings"),
            "[href='/settings']",
            "Preferences|Your settings",
            "Billing settings|Reset settings",
        ),
        Control(click({"css": ".bar > .tool.c"}), ".c", "Merge|Merge ticket", "Split|Merge all"),
    ],
    "/admin/shop/order/1/change/": [
        Control(
            click("Save"),
            "[name=_save]",
            "Submit|Save order|Save changes|Commit|Done",
            "Save as new|Ship|Save all|Archive order|Safe mode",
        ),
        Control(
            click("Save and continue editing"),
            "[name=_continue]",
            "Save and keep editing|Save & continue editing|Save and continue",
            "Save and close|Discard and continue editing",
        ),
        Control(
            click("Delete"),
            ".deletelink",
            "Remove|Delete order|Delete this order",
            "Delete customer|Delete history|Deliver",
        ),
        Control(
            click("History"),
            ".historylink",
            "Change log|View history|Order history",
            "Clear history|Customer history",
        ),
        Control(
            fill("Note", "x"), "#id_note", "Remark|Order notes|Annotation", "Delivery note|Note to customer"
        ),
        Control(
            fill("Total", "5"), "#id_total", "Order total|Grand total|Total amount", "Subtotal|Total weight"
        ),
        Control(
            select("Status", "Cancelled"),
            "#id_status",
            "Stage|Current status|Order state",
            "Refund status|Status filter",
        ),
    ],
    "/admin/shop/order/?q=1200": [
        Control(
            click("Add order"),
            ".object-tools .addlink",
            "New order|Create an order|Place order",
            "Add refund|Import orders",
        ),
        Control(
            click("Search"),
            "#changelist-search [type=submit]",
            "Find|Go|Search orders",
            "Clear search|Save search",
        ),
        Control(click("Go"), "[name=index]", "Run|Apply|Run action", "Go back|Run on all"),
        Control(click("12003"), "a[href*='/3/change/']", "#12003|Order 12003", "120030|12033"),
    ],
}

KINDS = {
    "renamed": ["rename"],
    "renamed, moved": ["rename", "move"],
    "renamed, re-classed": ["rename", "reclass"],
    "renamed, moved, re-classed": ["rename", "move", "reclass"],
    "renamed, with a look-alike added": ["crowd", "rename"],
    "renamed, duplicated": ["rename", "duplicate"],
    "removed": ["remove"],
    "removed, with a look-alike in its place": ["replace"],
    "given another meaning, id kept": ["repurpose"],
}
SCRIPT = Path(__file__).with_name("mutations.js").read_text()


@dataclass
class Change:
    control: Control
    kind: str
    story: str
    arguments: list
    """Of `mutations.apply`."""


def changes(controls, seed):
    """Different changes to one page, spread evenly over its controls and the kinds."""
    dice, seen = random.Random(seed), set()
    cases = [(control, kind) for control in controls for kind in KINDS]
    for _ in range(10):
        for control, kind in dice.sample(cases, len(cases)):
            name, other = dice.choice(control.renames.split("|")), dice.choice(control.others.split("|"))
            roll = {"name": name, "other": other, "pick": dice.random(), "token": f"{dice.getrandbits(24):x}"}
            story = f"{control.selector} {kind}" + f" to {name!r}" * ("rename" in KINDS[kind])
            story += f" by {other!r}" * (KINDS[kind][0] in ("crowd", "replace", "repurpose"))
            if story not in seen:
                seen.add(story)
                yield Change(control, kind, story, [control.selector, KINDS[kind], roll])
