"""Jobs that a scripted model does once, by the detours that models take, and that are then learned."""

import shutil
from dataclasses import dataclass, field

from deskhand.authoring.draft_tests import DraftTester
from deskhand.authoring.drafts import save
from deskhand.authoring.dry_runs import DryRunner
from deskhand.authoring.from_run import learn_from_run
from deskhand.workers.hosting import Host
from tests.support.rig import CREDENTIALS, ROOT
from tests.support.scripted_model import call, done, in_turn, plan, usual_plan

SITES = {
    "shop": "playbooks/shop",
    "sqladmin": "examples/playbooks/sqladmin",
    "wagtail": "examples/playbooks/wagtail",
}


def on(tool, name, role=None, line="", **arguments):
    return lambda request: call(tool, ref=request.ref(name, role, line), **arguments)


def click(name, role=None, line=""):
    return on("click", name, role, line)


def fill(name, text):
    return on("fill", name, text=text) if name else on("fill", "", "searchbox", text=text)


def find(text):
    return call("find", text=text)


def visit(url):
    return call("open", url=url)


ENTER, BACK = call("press", text="Enter"), call("back")


@dataclass
class Job:
    app: str
    directive: str
    moves: list
    again: str
    """The directive with other values."""
    query: str = ""
    rows: list = field(default_factory=list)
    data: dict = field(default_factory=dict)
    answer: dict = field(default_factory=dict)
    """What the model says, where `data` is what the playbook must then read."""
    plan: object = usual_plan


JOBS = {
    "cancel, after a wrong list and a wrong order": Job(
        "shop",
        "Cancel order 12401 because the customer moved",
        [
            click("Refunds"),
            BACK,
            click("Orders", "link"),
            fill("Search", "1240"),
            ENTER,
            click("12409"),
            BACK,
            fill("Search", "12401"),
            click("Search", "button"),
            click("12401"),
            call("done_when", url="/admin/shop/order/?q=12401", row={"Number": "12401"}, expect="Cancelled"),
            on("select", "Status", text="Shipped"),
            fill("Note", "the customer moved"),
            on("select", "Status", text="Cancelled"),
            click("Save", "button"),
            fill("Search", "12401"),
            ENTER,
        ],
        "Cancel order 12002 because it came twice",
        "select number, note from shop_order where status = 'cancelled' and number in ('12002', '12401')",
        [("12002", "it came twice"), ("12401", "the customer moved")],
        plan=plan(True, ["12401"], ["the customer moved"]),
    ),
    "refund, with a rejected form and a type-ahead list": Job(
        "shop",
        "Refund $12.50 on order 12402 because damaged",
        [
            click("Orders", "link"),
            click("Add", line="Refunds"),
            on("select", "Order", "select", text="Order 12402"),
            fill("Amount", "12.505"),
            fill("Reason", "damaged"),
            click("Save", "button"),
            fill("Amount", "12.50"),
            click("Save", "button"),
        ],
        "Refund 3 on order 12003 because late",
        "select number, amount, reason from shop_refund r join shop_order o on o.id = order_id"
        " where number in ('12003', '12402') order by 1",
        [("12003", 3, "late"), ("12402", 12.5, "damaged")],
        plan=plan(True, ["12402"], ["$12.50", "damaged"], deeds=["refund"]),
    ),
    "full refund, whose amount is on another page": Job(
        "shop",
        "Refund order 12403 in full",
        [
            visit("/admin/shop/order/?q=12403"),
            visit("/admin/shop/refund/add/"),
            on("select", "Order", "select", text="Order 12403"),
            fill("Amount", "868.94"),
            fill("Reason", "Full refund"),
            click("Save", "button"),
        ],
        "Refund order 12005 in full",
        "select amount = total from shop_refund r join shop_order o on o.id = order_id"
        " where number in ('12005', '12403')",
        [(1,), (1,)],
        plan=plan(True, ["12403"], deeds=["refund"], derives=True),
    ),
    "note, on a page opened by its id": Job(
        "shop",
        'Put the note "Call first" on order 12405',
        [visit("/admin/shop/order/405/change/"), fill("Note", "Call first"), click("Save", "button")],
        'Put the note "Leave it next door" on order 12006',
        "select number, note from shop_order where number in ('12006', '12405') order by 1",
        [("12006", "Leave it next door"), ("12405", "Call first")],
        plan=plan(True, ["12405"], ["Call first"]),
    ),
    "email, of a customer found with no search": Job(
        "shop",
        "Change the email of Gus Tanaka to gus@example.org",
        [
            click("Customers", "link"),
            find("Gus Tanaka"),
            click("Gus Tanaka"),
            call(
                "done_when",
                url="/admin/shop/customer/?q=Gus Tanaka",
                row={"Name": "Gus Tanaka"},
                expect="gus@example.org",
            ),
            fill("Email", "gus@example.org"),
            click("Save", "button"),
        ],
        "Change the email of José O'Neil to jose@example.org",
        "select name from shop_customer where email like '%example.org' order by 1",
        [("Gus Tanaka",), ("José O'Neil",)],
        plan=plan(True, ["Gus Tanaka"], ["gus@example.org"]),
    ),
    "question, answered from a list": Job(
        "shop",
        "What is the total of order 12406?",
        [click("Orders", "link"), find("12406")],
        "What is the total of order 12002?",
        answer={"order": "12406", "total": 82.85},
        data={"total": "42.97"},
    ),
    "delete, which cannot be begun twice": Job(
        "shop",
        "Delete the customer Hana Smith",
        [
            click("Customers", "link"),
            fill("Search", "Hana"),
            ENTER,
            click("Hana Smith"),
            click("Delete", "link"),
            click("Yes, I’m sure"),
        ],
        "Delete the customer Ivo Smith",
        "select count(*) from shop_customer where name like '% Smith'",
        [(8,)],
        plan=plan(True, ["Hana Smith"], deeds=["delete"]),
    ),
    "paid, after a look at the details": Job(
        "sqladmin",
        "Mark order 12003 as paid",
        [
            click("Orders"),
            click("View", line="12003"),
            BACK,
            click("Edit", line="12003"),
            on("check", "Paid"),
            click("Save", "button"),
        ],
        "Mark order 12022 as paid",
        "select number from orders where paid and number % 5 order by 1",
        [("12003",), ("12022",)],
        plan=plan(True, ["12003"], ["paid"]),
    ),
    "bulk action that writes by GET, behind a dialog": Job(
        "sqladmin",
        "Cancel order 12014",
        [
            visit("/admin/order/list"),
            click("Export"),
            click("Export"),
            fill("Search: number", "12014"),
            ENTER,
            on("check", "", "checkbox", "12014"),
            click("Actions"),
            click("Cancel orders"),
            click("Yes"),
        ],
        "Cancel order 12021",
        "select number from orders where status = 'cancelled' order by 1",
        [("12014",), ("12021",)],
        plan=plan(True, ["12014"]),
    ),
    "create, with a list to choose from": Job(
        "sqladmin",
        "Create order 13001 of 45.50 for Gus Okafor",
        [
            click("Orders"),
            click("+ New Order"),
            on("select", "Customer", "select", text="Gus Okafor"),
            fill("Number", "13001"),
            fill("Total", "45.50"),
            click("Save", "button"),
        ],
        "Create order 13002 of 9 for Chloé Müller",
        "select number, total, name from orders join customer c on c.id = customer_id"
        " where number like '13%' order by 1",
        [("13001", 45.5, "Gus Okafor"), ("13002", 9, "Chloé Müller")],
        plan=plan(True, [], ["13001", "45.50", "Gus Okafor"], creates=True),
    ),
    "date, said in words": Job(
        "sqladmin",
        "Set the due date of order 12016 to March 4, 2031",
        [
            visit("/admin/order/list?search=12016"),
            click("Edit", line="12016"),
            fill("Due date", "2031-03-04"),
            click("Save", "button"),
        ],
        "Set the due date of order 12007 to 2031-12-01",
        "select number, due_date from orders where due_date like '2031%' order by 1",
        [("12007", "2031-12-01"), ("12016", "2031-03-04")],
        plan=plan(True, ["12016"], ["March 4, 2031"]),
    ),
    "publish, after a wrong section": Job(
        "wagtail",
        "Publish Article 03 saying Rain is expected",
        [
            click("Images"),
            visit("/admin/pages/search/?q=Article 03"),
            click("Article 03"),
            on("fill", "Body", "textbox", text="Rain is expected"),
            click("More actions"),
            click("Publish", "button"),
        ],
        "Publish Article 11 saying Snow at last",
        "select title from cms_article join wagtailcore_page on id = page_ptr_id"
        " where live and (body like '%Rain is%' or body like '%Snow at%') order by 1",
        [("Article 03",), ("Article 11",)],
        plan=plan(True, ["Article 03"], ["Rain is expected"]),
    ),
    "retitle, in a folder of the page tree": Job(
        "wagtail",
        'Rename the article "Article 08" to "Harvest report" and publish it',
        [
            click("Pages"),
            click("Newsroom", "link"),
            find("Article 08"),
            click("Article 08"),
            on("fill", "Title", "textbox", text="Harvest report"),
            click("More actions"),
            click("Publish", "button"),
        ],
        'Rename the article "Article 02" to "Flood warning" and publish it',
        "select slug from wagtailcore_page where title in ('Flood warning', 'Harvest report') order by 1",
        [("article-02",), ("article-08",)],
        plan=plan(True, ["Article 08"], ["Harvest report"], labels=["Publish"]),
    ),
    "unpublish, from a row's menu": Job(
        "wagtail",
        "Unpublish Article 05",
        [
            visit("/admin/pages/search/?q=Article"),
            find("Article 05"),
            click("More options for 'Article 05'"),
            find("Unpublish"),
            click("Unpublish"),
            click("Yes, unpublish it"),
        ],
        "Unpublish Article 12",
        "select title from wagtailcore_page where not live"
        " and title in ('Article 05', 'Article 12') order by 1",
        [("Article 05",), ("Article 12",)],
        plan=plan(True, ["Article 05"]),
    ),
}


def bare_site(folder, app):
    """The app's `site.yaml`, and no playbook."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / app).mkdir(parents=True)
    text = (ROOT / SITES[app] / "site.yaml").read_text()
    (folder / app / "site.yaml").write_text(text.replace(f"env.{app.upper()}_URL", "env.SHOP_URL"))
    return folder


async def done_by_model(run, model, job):
    """`run` gives the result of a directive."""
    model.requests.clear()
    model.plan, model.script = job.plan, in_turn(*job.moves, done(**job.answer))
    result = await run(job.directive)
    assert result.status == "succeeded", result.summary
    return result


async def learn(rig, folder, run_id):
    """As `deskhand learn` does, with the rig's worker. `SHOP_URL` must be set."""
    settings = rig.settings.model_copy(update={"playbooks": folder})
    course = await learn_from_run(settings, await rig.runs.store.record(run_id))
    trials = DraftTester(DryRunner(Host(settings, rig.runs, None), CREDENTIALS, rig.queue), course.site)
    learned = course.offer(settings, await trials.first_to_pass(course.drafts, course.directive), None)
    return save(learned) if learned.passed else learned


async def done_again(run, app, job):
    result = await run(job.again)
    assert (result.status, result.path, result.usage.model_calls) == ("succeeded", "playbook", 0), (
        result.summary
    )
    assert result.data.items() >= job.data.items(), result.data
    if job.query:
        assert result.verified and app.query(job.query) == job.rows, app.query(job.query)
    return result
