"""A job on each app: its playbook, the Playwright script that a team would write, and its witness."""

import itertools
from dataclasses import dataclass, field

from tests.support.apps import SQLAdmin, Wagtail
from tests.support.rig import CREDENTIALS
from tests.support.shop import Shop


@dataclass
class Job:
    app: Shop
    count: itertools.count = field(default_factory=itertools.count)

    weight = 1
    """A slow job gets fewer rounds by this factor."""

    async def sign_in(self, page, url):
        await page.goto(url + self.login)
        await (
            page.get_by_placeholder("username")
            .or_(page.get_by_label("Username"))
            .fill(CREDENTIALS["username"])
        )
        await page.locator("[type=password]").fill(CREDENTIALS["password"])
        await page.get_by_role("button", name=self.submit).click()
        await page.wait_for_url("**/admin/", wait_until="commit")


class Cancel(Job):
    title, start, folder, playbook = "Django admin", Shop, "playbooks/shop", "cancel_order"
    login, submit = "/admin/login/?next=/admin/", "Log in"

    def next(self):
        order = str(12001 + next(self.count) % 500)
        self.app.query("update shop_order set status = 'open', note = '' where number = ?", order)
        return {"order": order}

    def is_done(self, params):
        found = self.app.query("select status, note from shop_order where number = ?", params["order"])
        return found == [("cancelled", "Customer request")]

    async def script(self, page, url, order):
        await page.goto(f"{url}/admin/shop/order/?q={order}")
        await page.get_by_role("link", name=order, exact=True).click()
        await page.get_by_label("Status").select_option(label="Cancelled")
        await page.get_by_label("Note").fill("Customer request")
        await page.get_by_role("button", name="Save", exact=True).click()
        await page.get_by_text("was changed successfully").wait_for()


class MarkPaid(Job):
    title, start, folder, playbook = "SQLAdmin", SQLAdmin, "examples/playbooks/sqladmin", "mark_paid"
    login, submit = "/admin/login", "Login"

    def next(self):
        order = str(12001 + next(self.count) % 25)
        self.app.query("update orders set paid = 0 where number = ?", order)
        return {"order": order}

    def is_done(self, params):
        return self.app.query("select paid from orders where number = ?", params["order"]) == [(1,)]

    async def script(self, page, url, order):
        await page.goto(f"{url}/admin/order/list?search={order}")
        await page.get_by_role("row").filter(has_text=order).locator("a[href*='/edit/']").click()
        await page.get_by_label("Paid").check()
        await page.get_by_role("button", name="Save", exact=True).click()
        await page.wait_for_url("**/admin/order/list*", wait_until="commit")


class Publish(Job):
    title, start, folder, playbook = "Wagtail", Wagtail, "examples/playbooks/wagtail", "publish_article"
    login, submit = "/admin/login/", "Sign in"
    weight = 3

    def next(self):
        number = next(self.count)
        return {"title": f"Article {1 + number % 12:02}", "text": f"Edition {number} is out."}

    def is_done(self, params):
        live = (
            "select body from cms_article join wagtailcore_page on id = page_ptr_id where live and title = ?"
        )
        return params["text"] in self.app.query(live, params["title"])[0][0]

    async def script(self, page, url, title, text):
        await page.goto(f"{url}/admin/pages/search/?q={title}")
        await page.get_by_role("link", name=title, exact=True).click()
        await page.locator("[contenteditable=true]").click()
        await page.keyboard.press("ControlOrMeta+a")
        await page.keyboard.press("Backspace")
        await page.keyboard.insert_text(text)
        await page.wait_for_function(
            "text => document.forms['page-edit-form'].body.value.includes(text)", arg=text
        )
        await page.get_by_role("button", name="More actions").click()
        await page.get_by_role("button", name="Publish", exact=True).click()
        await page.get_by_text("has been published").wait_for()


JOBS = {"django": Cancel, "sqladmin": MarkPaid, "wagtail": Publish}
