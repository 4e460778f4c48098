import csv
from pathlib import Path

import pytest

from deskhand.core.errors import Code
from tests.support.apps import SQLAdmin
from tests.support.pages import fails

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with SQLAdmin(tmp_path_factory.mktemp("sqladmin")) as app:
        yield app


@pytest.fixture
def site(example, app):
    return example("examples/playbooks/sqladmin", app)


def cancelled(app):
    return {number for (number,) in app.query("select number from orders where status = 'cancelled'")}


async def test_cancel_order(site, app):
    before = cancelled(app)
    result = await site.do("Cancel order 12012")
    assert [(write.method, write.state) for write in result.writes] == [("GET", "confirmed")]
    assert cancelled(app) - before == {"12012"}


async def test_a_dry_run_holds_the_write_by_get(site, app):
    assert (await site.run("Cancel order 12013", dry_run=True)).status == "previewed"
    assert "12013" not in cancelled(app)


async def test_a_write_by_get_to_another_record_is_blocked(site, app):
    site.edit("cancel_order", r"\$\{id\}", "1")
    result = await site.run("Cancel order 12014")
    assert result.error.code == Code.WRITE_BLOCKED
    assert 'pks is "14", not "1"' in result.error.message
    assert "12014" not in cancelled(app)


async def test_a_write_by_get_that_the_site_does_not_list_is_refused_with_the_line_to_add(site, app):
    site.edit("site", r"requests:\n(  .*\n)+", "")
    with fails(Code.INVALID_PLAYBOOK, "- GET /admin/order/action/cancel") as refusal:
        await site.run("Cancel order 12015", dry_run=True)
    lines = str(refusal.value).splitlines()[1:]
    site.edit("site", r"\Z", "\n".join(line.removeprefix("  ") for line in lines))
    assert (await site.run("Cancel order 12015", dry_run=True)).status == "previewed"
    assert "12015" not in cancelled(app)


async def test_set_due_date(site, app):
    assert (await site.do("Set the due date of order 12003 to Feb 3, 2031")).verified
    assert app.query("select number from orders where due_date = '2031-02-03'") == [("12003",)]


async def test_mark_paid(site, app):
    result = await site.do("Mark order 12004 as paid")
    assert (result.verified, result.outcome) == (True, None)
    assert app.query("select paid from orders where number = '12004'") == [(1,)]
    assert (await site.do("Mark order 12004 as paid")).outcome == "already_done"


async def test_create_order(site, app):
    assert (await site.do("Create order 13000 of $12.50 for Chloé Müller")).verified
    made = (
        "select name, status, total from orders join customer on customer.id = customer_id where number = ?"
    )
    assert app.query(made, "13000") == [("Chloé Müller", "open", 12.5)]


async def test_export_orders(site, app):
    (file,) = (await site.do("Export the orders as CSV")).files
    rows = csv.DictReader(Path(file.location).read_text().splitlines())
    assert [(row["number"],) for row in rows] == app.query("select number from orders order by id")


async def test_list_orders(site, app):
    rows = (await site.do("List the orders")).data["orders"]
    stored = "select number, status, ifnull(due_date, ''), iif(paid, 'true', 'false') from orders order by id"
    assert [(r["Number"], r["Status"], r["Due_date"], r["Paid"]) for r in rows] == app.query(stored)
