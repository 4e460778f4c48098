"""Jobs that a person does in the window of `deskhand record`, each on a site with no files yet."""

import asyncio
import json
import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from tests.runs.learning.person import person_at
from tests.support.rig import CREDENTIALS, Command, clean_env, until
from tests.support.shop import Shop

SECRETS = ("--credentials", json.dumps(CREDENTIALS))


async def refund(person, _):
    await person.sign_in(Shop.username, Shop.password)
    await person.click("tr.model-refund a.addlink")
    await person.click(".select2-selection")
    await person.click(".select2-search__field")
    await person.type("12410")
    await person.click(".select2-results__option", "Order 12410")
    await person.fill("#id_reason", " ")
    await person.fill("#id_amount", "7.25")
    await person.click("[name=_save]")
    await person.sees("Please correct the error")
    await person.fill("#id_reason", "wrong size")
    await person.click("[name=_save]")
    await person.sees("was added successfully")


async def cancel_in_a_new_tab(person, _):
    await person.sign_in(Shop.username, Shop.password)
    await person.click("th a", "Orders")
    await person.fill("#searchbar", "12412")
    await person.hands("key", "Return")
    await person.sees("1 result")
    await person.click("#result_list a", "12412", button=2)
    await person.sees("Change order", tab="/change/")
    await person.hands("key", "ctrl+2")
    await person.fill("#id_note", "sent twice", tab="/change/")
    await person.hands("key", "shift+Tab", "shift+Tab")
    await person.type("C")
    await person.click("[name=_save]", tab="/change/")
    await person.sees("was changed successfully")


async def new_customer_in_a_popup(person, _):
    await person.sign_in(Shop.username, Shop.password)
    await person.click("th a", "Orders")
    await person.click("#result_list a", "12499")
    await person.click("#add_id_customer")
    await person.fill("#id_name", "Kim Berg", tab="_popup")
    await person.fill("#id_email", "kim@example.org", tab="_popup")
    await person.click("[name=_save]", tab="_popup")
    await person.sees("Kim Berg", tab="/change/")
    await person.click("[name=_save]", tab="/change/")
    await person.sees("was changed successfully")


async def cancel_behind_a_dialog(person, _):
    await person.sign_in(Shop.username, Shop.password)
    await person.click("a.nav-link", "Orders")
    await person.click("#search-input")
    await person.type("12009")  # The list searches by itself.
    await person.sees("12009", tab="search=12009")
    await person.click("tbody .select-box")
    await person.click("button", "Actions")
    await person.click("a", "Cancel orders")
    await person.click(".modal.show a, .modal.show button", "Yes")
    await person.sees("cancelled")


async def upload(person, folder):
    await person.sign_in(Shop.username, Shop.password)
    await person.sees("Documents")
    await person.hands("key", "ctrl+l")
    await person.type(await person.look("location.origin") + "/admin/documents/add/\n")
    await person.click("#id_file")
    await person.choose_file(folder / "prices.txt")
    await until(lambda: person.look("id_file.files.length"))
    await person.fill("#id_title", "Spring prices")
    await person.click("button[type=submit]", "Upload")
    await person.sees("added")


async def void_with_a_confirm(person, _):
    await person.click("li:nth-child(2) a", "Open")
    await person.click("button", "Void", tab="/invoice/")
    await person.accept_dialog("/invoice/")
    await person.sees("has been voided", tab="/invoice/")


def serve_invoices(pages):
    """Cards that open in a new tab, where a native dialog guards the write."""
    card = '<li><b>INV-{0}</b> <a target=_blank href="/invoice/{1}">Open</a></li>'
    pages.routes["/"] = f"<h1>Invoices</h1><ul>{''.join(card.format(700 + n, n) for n in (1, 2, 3))}</ul>"
    for n in (1, 2, 3):

        async def invoice(request, n=n):
            said = f"<p role=status>Invoice INV-{700 + n} has been voided.</p>" * (request.method == "POST")
            form = f"<form method=post onsubmit='return confirm(`Sure?`)'><input hidden name=id value={n}>"
            return web.Response(
                text=f"<h1>INV-{700 + n}</h1>{said}{form}<button>Void</button>", content_type="text/html"
            )

        pages.routes[f"/invoice/{n}"] = invoice


@dataclass
class Recording:
    app: str
    directive: str
    deeds: Callable
    again: str
    query: str = ""
    rows: list = field(default_factory=list)
    data: dict = field(default_factory=dict)
    closes_the_window: bool = False


RECORDINGS = {
    "type-ahead": Recording(
        "shop",
        "Refund 7.25 on order 12410 because wrong size",
        refund,
        "Refund 20 on order 12008 because never came",
        "select number, amount, reason from shop_refund r join shop_order o on o.id = order_id"
        " where number in ('12008', '12410') order by 1",
        [("12008", 20, "never came"), ("12410", 7.25, "wrong size")],
        closes_the_window=True,
    ),
    "new tab": Recording(
        "shop",
        "Cancel order 12412 because sent twice",
        cancel_in_a_new_tab,
        "Cancel order 12009 because of fraud",
        "select number, status, note from shop_order where number in ('12009', '12412') order by 1",
        [("12009", "cancelled", "of fraud"), ("12412", "cancelled", "sent twice")],
    ),
    "popup": Recording(
        "shop",
        "Move order 12499 to a new customer Kim Berg with email kim@example.org",
        new_customer_in_a_popup,
        "Move order 12010 to a new customer Lou Diaz with email lou@example.org",
        "select number, name from shop_order o join shop_customer c on c.id = customer_id "
        "where c.id > 50 order by 1",
        [("12010", "Lou Diaz"), ("12499", "Kim Berg")],
    ),
    "dialog": Recording(
        "sqladmin",
        "Cancel order 12009",
        cancel_behind_a_dialog,
        "Cancel order 12023",
        "select number from orders where status = 'cancelled' order by 1",
        [("12009",), ("12023",)],
    ),
    "upload": Recording(
        "wagtail",
        "Upload the document prices.txt as Spring prices",
        upload,
        "Upload the document LICENSE.txt as Terms of use",
        "select title, file from wagtaildocs_document "
        "where title in ('Spring prices', 'Terms of use') order by 1",
        [("Spring prices", "documents/prices.txt"), ("Terms of use", "documents/LICENSE.txt")],
    ),
    "confirm": Recording("invoices", "Void invoice INV-702", void_with_a_confirm, "Void invoice INV-703"),
}


async def record(job, start_url, display, home, folder, *options):
    """Gives what `deskhand record --json` printed. The playbooks are in `folder`."""
    (folder / "prices.txt").write_text("Tea: 3\n")
    async with person_at(display, folder) as (person, variables):
        command = Command(home, clean_env(DESKHAND_HOME=home, DESKHAND_PLAYBOOKS=folder, **variables))
        process = command.start(
            "record", job.directive, "--site", job.app, "--start-url", start_url, "--json", *options
        )
        try:
            assert "Recording" in (said := await asyncio.to_thread(process.stderr.readline)), said
            await until(person.tabs)
            await job.deeds(person, folder)
        except BaseException:
            process.kill()
            process.communicate()
            raise
        if job.closes_the_window:
            await person.hands("key", "ctrl+shift+w")
        else:
            process.send_signal(signal.SIGINT)
        return await asyncio.to_thread(command.finish, process)
