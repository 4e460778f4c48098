"""A job on each app: its playbook, the Playwright script that a team would write, and its witness.

A script makes the playbook's moves with Playwright's own waits, and then reads back what `done_when` reads.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urljoin

from benchmarks.speed.apps import Redmine, Superset
from tests.support.apps import SQLAdmin, Wagtail
from tests.support.rig import CREDENTIALS
from tests.support.shop import Shop


@dataclass(frozen=True)
class Proof:
    """A way to read the result back, as a playbook's `done_when` and as the end of a script."""

    name: str
    playbook: str
    read_back: Callable

    def label(self, contestant):
        return contestant if self.name == "page" else f"{contestant} (by {self.name.upper()})"


@dataclass
class Job:
    app: Shop
    count: itertools.count = field(default_factory=itertools.count)

    rounds, batch_rows = 5, None
    """The defaults, which are lower for a slow job. A job with no `batch_rows` is not run as a batch."""
    home = "**/admin/"

    def proofs(self):
        return [Proof("page", self.playbook, self.read_back)]

    async def sign_in(self, page, url):
        await page.goto(url + self.login)
        await page.locator("input[name=username]").fill(CREDENTIALS["username"])
        await page.locator("[type=password]").fill(CREDENTIALS["password"])
        await page.get_by_role("button", name=self.submit).click()
        await page.wait_for_url(self.home, wait_until="commit")


class Cancel(Job):
    title, start, folder, playbook = "Django admin", Shop, "playbooks/shop", "cancel_order"
    login, submit = "/admin/login/?next=/admin/", "Log in"
    batch_rows = 200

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

    async def read_back(self, page, url, order):
        await page.goto(f"{url}/admin/shop/order/?q={order}")
        await page.get_by_role("row").filter(has_text=order).get_by_text("Cancelled").wait_for()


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

    async def read_back(self, page, url, order):
        await page.goto(f"{url}/admin/order/list?search={order}")
        await page.get_by_role("row").filter(has_text=order).locator(".fa-check").wait_for(state="attached")


class Publish(Job):
    title, start, folder, playbook = "Wagtail", Wagtail, "examples/playbooks/wagtail", "publish_article"
    login, submit = "/admin/login/", "Sign in"
    rounds = 3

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

    async def read_back(self, page, url, title, text):
        await page.goto(f"{url}/admin/pages/search/?q={title}")
        live = page.get_by_role("row").filter(has_text=title).get_by_role("link", name="live")
        await page.goto(urljoin(url, await live.get_attribute("href")))
        await page.get_by_text(text).wait_for()


class CloseIssue(Job):
    title, start, folder, playbook = "Redmine", Redmine, "benchmarks/speed/sites/redmine", "close_issue"
    login, submit, home = "/login", "Login", "**/my/page"
    listed = "/projects/ops/issues?set_filter=1&status_id=*&issue_id="

    def next(self):
        issue = 1 + next(self.count) % 62
        new = "select id from issue_statuses where name = 'New'"
        self.app.query(f"update issues set status_id = ({new}), closed_on = null where id = ?", issue)
        self.app.query("delete from journals where journalized_id = ?", issue)
        return {"issue": str(issue)}

    def is_done(self, params):
        changes = (
            "select name from issues join issue_statuses on issue_statuses.id = status_id "
            "join journals on journalized_id = issues.id where issues.id = ?"
        )
        return self.app.query(changes, params["issue"]) == [("Closed",)]

    async def script(self, page, url, issue):
        await page.goto(url + self.listed + issue)
        await page.locator(f"#issue-{issue}").get_by_title("Actions").click()
        menu = page.locator("#context-menu")
        await menu.get_by_role("link", name="Status").hover()
        await menu.get_by_role("link", name="Closed").click()
        await page.get_by_text("Successful update").wait_for()

    async def read_back(self, page, url, issue):
        await page.goto(url + self.listed + issue)
        await page.locator(f"#issue-{issue}").get_by_text("Closed").wait_for()


class CreateLayer(Job):
    title, start, folder, playbook = "Superset", Superset, "benchmarks/speed/sites/superset", "create_layer"
    login, submit, home = "/login/", "Sign In", "**/superset/welcome/"
    rounds, batch_rows = 3, 20

    def proofs(self):
        return [*super().proofs(), Proof("json", "create_layer_json", self.read_json)]

    def next(self):
        number = next(self.count)
        return {"name": f"Layer {number:05}", "description": f"Outages of week {number}"}

    def is_done(self, params):
        found = self.app.query("select descr from annotation_layer where name = ?", params["name"])
        return found == [(params["description"],)]

    async def script(self, page, url, name, description):
        await page.goto(f"{url}/annotationlayer/list/")
        await page.get_by_role("button", name="Annotation layer").click()
        dialog = page.get_by_role("dialog")
        await dialog.locator("[name=name]").fill(name)
        await dialog.locator("[name=descr]").fill(description)
        await dialog.get_by_role("button", name="Add").click()
        await page.wait_for_url("**/annotationlayer/*/annotation*", wait_until="commit")

    async def read_back(self, page, url, name, description):
        await page.goto(f"{url}/annotationlayer/list/?filters=(name:'{name}')")
        await page.get_by_role("row").filter(has_text=name).get_by_text(description).wait_for()

    async def read_json(self, page, url, name, description):
        query = f"(filters:!((col:name,opr:eq,value:'{name}')))"
        answer = await page.request.get(f"{url}/api/v1/annotation_layer/?q={query}")
        assert [layer["descr"] for layer in (await answer.json())["result"]] == [description]


JOBS = {
    "django": Cancel,
    "sqladmin": MarkPaid,
    "wagtail": Publish,
    "redmine": CloseIssue,
    "superset": CreateLayer,
}
