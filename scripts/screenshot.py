"""Makes docs/images/console.png from real runs on the demo shop.

usage: .venv/bin/python -m scripts.screenshot [--keep]     --keep leaves the console up, to work on it
"""

import re
import sys
import tempfile
import threading
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.faulty_proxy import FaultyProxy
from tests.support.refunds import REFUND_PATH, refund_playbook
from tests.support.rig import ROOT, Command, write_site
from tests.support.shop import Shop

KEY = "screenshot-key-0123456789"
IMAGE = ROOT / "docs/images/console.png"


def fill(api, proxy, orders):
    """Gives the id of the run to show."""

    def run(directive, status, **fields):
        result = api.post("/runs?wait=300", json={"directive": directive, **fields}).json()
        assert result.get("status") == status, result
        return result["run_id"]

    run("Export the open orders as CSV", "succeeded")
    run("Cancel order 99999", "failed")
    run(f"Refund 18.50 on order {orders[0]}", "previewed", dry_run=True)
    proxy.arm("drop_before_commit", path=REFUND_PATH)
    run(f"Refund 42 on order {orders[1]}", "needs_review")
    run(f"Refund 320 on order {orders[2]} because Parcel lost in transit", "waiting")
    return run(f"Cancel order {orders[3]} because Duplicate order", "succeeded", recording=True)


def photograph(url, run_id):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(Settings()))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(f"{url}/#/runs/{run_id}")
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Recording").wait_for()
        page.locator(".timeline").get_by_text("Succeeded").wait_for()
        page.locator(".timeline img").first.wait_for()
        page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        page.screenshot(path=IMAGE, animations="disabled")


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, Shop(name) as shop:
        folder = Path(name)
        refund = refund_playbook(seconds=3, approve="{when: {field: amount, above: 100}}")
        playbooks = write_site(folder / "playbooks", refund_order=refund)
        orders = [number for (number,) in shop.query("select number from shop_order where status = 'open'")]
        with FaultyProxy(shop.port) as proxy:
            deskhand = Command.at(folder / "home", playbooks, proxy.url, DESKHAND_API_KEY=KEY)
            with deskhand.serving("--slots", 1) as serve:
                url = re.search(r"console\s+(http://[^\s/]+)", serve.banner)[1]
                with httpx.Client(
                    base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=310
                ) as api:
                    photograph(url, fill(api, proxy, orders))
                print(f"Wrote {IMAGE}", flush=True)
                if "--keep" in sys.argv:
                    print(
                        f"The console is at {url}, with the key {KEY} and the playbooks {playbooks}",
                        flush=True,
                    )
                    threading.Event().wait()


if __name__ == "__main__":
    main()
