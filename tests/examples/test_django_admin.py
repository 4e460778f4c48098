import csv
from pathlib import Path

import pytest

from tests.support.shop import Shop

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("shop"), orders=60, page_size=20) as app:
        yield app


@pytest.fixture
def site(example, app):
    return example("playbooks/shop", app)


def numbers(app, status):
    return [n for (n,) in app.query("select number from shop_order where status = ? order by 1", status)]


@pytest.mark.parametrize("status", ["open", "shipped"], ids=["several pages", "one page"])
async def test_export_orders(site, app, status):
    (file,) = (await site.do(f"Export the {status} orders as CSV")).files
    rows = csv.reader(Path(file.location).read_text().splitlines())
    assert sorted(row[0] for row in rows) == numbers(app, status)


async def test_list_open_orders(site, app):
    result = await site.do("List the open orders")
    assert sorted(row["Number"] for row in result.data["orders"]) == numbers(app, "open")


async def test_change_email(site, app):
    assert (await site.do("Change the email of Ada O'Neil to ada@example.test")).verified
    assert app.query("select name from shop_customer where email = 'ada@example.test'") == [("Ada O'Neil",)]


async def test_add_customer(site, app):
    directive = "Add customer Zoë Quinn with email zoe@example.test"
    assert (await site.do(directive)).verified
    assert (await site.do(directive)).outcome == "already_done"
    assert app.query("select email from shop_customer where name = 'Zoë Quinn'") == [("zoe@example.test",)]


async def test_refund_order(site, app):
    assert (await site.do("Refund $4.50 on order 12020")).verified
    assert app.query("select amount from shop_refund where order_id = 20") == [(4.5,)]


async def test_delete_refund(site, app):
    app.query("insert into shop_refund (order_id, amount, reason) values (7, 1, 'a'), (8, 1, 'not 12007')")
    assert (await site.do("Delete the refund on order 12007")).verified
    assert app.query("select order_id from shop_refund where order_id in (7, 8)") == [(8,)]


async def test_cancel_order(site, app):
    assert (await site.do("Cancel order 12030 because it is late")).verified
    assert app.query("select status, note from shop_order where id = 30") == [("cancelled", "it is late")]


async def test_cancel_orders(site, app):
    before = numbers(app, "cancelled")
    await site.do("Cancel orders 12001, 12004, 12002")
    assert numbers(app, "cancelled") == ["12001", "12002", *before]
    assert "12004" in numbers(app, "shipped")
