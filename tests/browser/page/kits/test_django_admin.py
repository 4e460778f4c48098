import pytest

from deskhand.browser.page.driver import Driver
from deskhand.core.errors import Code
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from tests.support.pages import Pages, click, fails, fill, perform, read, seen, select
from tests.support.shop import Shop

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("shop"), orders=60) as shop:
        yield shop


@pytest.fixture
async def driver(chromium, shop):
    async with await chromium.new_context() as context:
        site = Site(name="shop", url=f"{shop.url}/admin", rejected_when=["Please correct the error"])
        driver = await Driver.attach(context, site, Pages())
        await perform(driver, Open(url="/login/"), fill("Username", shop.username))
        await perform(driver, fill("Password", shop.password, secret=True), click("Log in"))
        yield driver


async def test_an_order_is_cancelled_by_the_names_on_the_screen(driver, shop):
    with fails(Code.ROW_NOT_FOUND, '"99999"'):
        await perform(driver, Open(url="/shop/order/?q=99999"), read("Status", row={"Number": "99999"}))
    await driver.act(Open(url="/shop/order/"))
    assert await driver.act(read("Status", row={"Number": "12001"})) == "Open"
    await perform(driver, click("12001"), select("Status", "Cancelled"), fill("Note", "Too late"))
    await perform(driver, click("Save", checks=seen("was changed successfully")))
    assert shop.query(
        "select number from shop_order where note = 'Too late' and status like 'cancelled'"
    ) == [("12001",)]


async def test_a_refund_is_chosen_by_type_ahead_and_its_rejection_is_quoted(driver, shop):
    await perform(driver, Open(url="/shop/refund/add/"), select("Order", "Order 12042"), click("Save"))
    assert "This field is required" in await driver.rejection()
    assert await driver.act(read("Order")) == "Order 12042"
