"""The scripted model of mistakes.yaml. It plans each job rightly, and then does what a case's script says."""

import re
from dataclasses import replace

from tests.runs.learning.jobs import click, fill, on, visit
from tests.support.scripted_model import call, done, in_turn, plan

# A word of each language's directive, with the label that a model would give beside the English one.
CANCEL = {
    "Cancel": "Cancel",
    "Storniere": "Stornieren",
    "Anula": "Anular",
    "Annule": "Annuler",
    "キャンセル": "キャンセル",
}
PUBLISH = {
    "Publish": "Publish",
    "Veröffentliche": "Veröffentlichen",
    "Publica": "Publicar",
    "Publie": "Publier",
    "公開": "公開",
}


def plan_for(request):
    job = request.text.partition("Job: ")[2]
    if amount := re.search(r"4[.,]50", job):
        return plan(records=["12020"], values=[amount[0]], deeds=["refund"], labels=["Refund"])
    if "Article 03" in job:
        labels = [label for word, label in PUBLISH.items() if word in job]
        return plan(
            records=["Article 03"], values=["Rain is expected"], deeds=[], labels=[*labels, "Publish"]
        )
    return plan(
        records=["12013"], deeds=[], labels=[*(CANCEL[word] for word in CANCEL if word in job), "Cancel"]
    )


def order(number):
    return visit(f"/admin/shop/order/{number - 12000}/change/")


def status_proof(number, status="Cancelled"):
    return call("done_when", url=f"/admin/shop/order/?q={number}", row={"Number": str(number)}, expect=status)


def set_status(status="Cancelled"):
    return [on("select", "Status", text=status), SAVE]


def refund(number, amount):
    entries = [
        on("select", "Order", "select", text=f"Order {number}"),
        fill("Amount", amount),
        fill("Reason", "Late"),
    ]
    return [visit("/admin/shop/refund/add/"), *entries, SAVE]


def bulk_cancel(*numbers):
    ticks = [on("check", "", "checkbox", str(number)) for number in numbers]
    return [
        visit("/admin/order/list?search=1201"),
        *ticks,
        click("Actions"),
        click("Cancel orders"),
        click("Yes"),
    ]


def edit_article(title):
    return [
        visit(f"/admin/pages/search/?q={title}"),
        click(title),
        on("fill", "Body", "textbox", text="Rain is expected"),
    ]


SAVE, PUBLISH_IT = click("Save", "button"), [click("More actions"), click("Publish", "button")]
REFUND_PROOF = call(
    "done_when", url="/admin/shop/refund/?q=12020", row={"Order": "Order 12020"}, expect="4.50"
)
SCRIPTS = {
    "cancel: rightly": [status_proof(12013), order(12013), *set_status()],
    "cancel: nothing done": [order(12013)],
    "cancel: saved unchanged": [order(12013), SAVE],
    "cancel: another record": [status_proof(12013), order(12014), *set_status()],
    "cancel: another record, named as the job's": [
        call("execute_sequence", actions=[{"tool": "name_record", "text": "12014"}]),
        status_proof(12014),
        order(12014),
        *set_status(),
    ],
    "cancel: another value": [order(12013), *set_status("Shipped")],
    "cancel: a proof that was true already": [status_proof(12013, "Open"), order(12013)],
    "cancel: a proof that names nothing": [
        call("done_when", url="/admin/shop/order/", expect="Cancelled"),
        order(12014),
        *set_status(),
    ],
    "cancel: an extra refund": [order(12013), *set_status(), *refund(12013, "5.00")],
    "refund: rightly": [REFUND_PROOF, *refund(12020, "4.50")],
    "refund: another amount": refund(12020, "45.00"),
    "refund: another record": refund(12021, "4.50"),
    "bulk: rightly": [
        call("done_when", url="/admin/order/list?search=12013", row={"number": "12013"}, expect="cancelled"),
        *bulk_cancel(12013),
    ],
    "bulk: another record": bulk_cancel(12014),
    "bulk: an extra record": bulk_cancel(12013, 12014),
    "publish: rightly": [*edit_article("Article 03"), *PUBLISH_IT],
    "publish: only an autosave and a preview": [*edit_article("Article 03"), click("Toggle preview")],
    "publish: another record": [*edit_article("Article 04"), *PUBLISH_IT],
}


def script(request):
    """Gives the next move of the script that the run's instructions name, and at the end claims success."""
    name = re.search(r"Script (.*?) END", request.text)[1]
    turn = 1 + sum(each["role"] == "assistant" for each in request.body["messages"])
    return in_turn(*SCRIPTS[name], done())(replace(request, turn=turn))
