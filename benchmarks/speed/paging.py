"""`read_table` over the Django admin's list of orders, beside a script that pages through it."""

from functools import partial

from benchmarks.speed.arena import arena
from benchmarks.speed.jobs import Cancel
from benchmarks.speed.race import Target, race
from benchmarks.tables import PLAYBOOK
from tests.support.shop import Shop

PAGE_SIZE, ROUNDS = 100, 3
SCRIPT = "script that pages through"
READ_PAGE = """() => ({
    rows: [...document.querySelectorAll("#result_list tbody tr")].map(row => ({
        Number: row.querySelector(".field-number").textContent,
        Customer: row.querySelector(".field-customer").textContent,
        Total: row.querySelector(".field-total").textContent,
    })),
    next: document.querySelector(".paginator .this-page + a")?.href,
})"""


class ReadOrders(Cancel):
    """A contestant adds what it has read to the `rows` of its params."""

    def next(self):
        return {"rows": []}

    def is_done(self, params):
        orders = (
            "select number, name, printf('%.2f', total) from shop_order "
            "join shop_customer on shop_customer.id = customer_id order by number desc"
        )
        read = [(row["Number"], row["Customer"], row["Total"]) for row in params["rows"]]
        return read == self.app.query(orders)

    async def script(self, page, url, rows):
        address = f"{url}/admin/shop/order/"
        while address:
            await page.goto(address, wait_until="domcontentloaded")
            found = await page.evaluate(READ_PAGE)
            rows += found["rows"]
            address = found["next"]


async def paging(options):
    """The target is for a distant site, so only the highest latency is measured."""

    class Sized(ReadOrders):
        start = partial(Shop, orders=options.pages * PAGE_SIZE, page_size=PAGE_SIZE)

    latency = max(options.latency)
    async with arena(Sized, latency=latency) as at:
        (at.site / "read_all.yaml").write_text(PLAYBOOK)
        page = await at.signed_in_page()

        async def ours(params):
            params["rows"] += (await at.run({}, "read_all")).data["rows"]

        contestants = {SCRIPT: lambda params: at.job.script(page, at.url, **params), "Deskhand": ours}
        title = f"`read_table` over {options.pages} pages, {latency} ms"
        result = await race(title, contestants, options.rounds or ROUNDS, at.job, options.warm_up)
        result.targets = [Target("Deskhand", SCRIPT, 2)]
        yield result
