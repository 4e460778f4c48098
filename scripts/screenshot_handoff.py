"""Makes docs/images/temporal-handoff.png from a real run on the demo shop, with a scripted model.

usage: .venv/bin/python -m scripts.screenshot_handoff [--keep]     --keep leaves the Temporal UI up
"""

import re
import sys
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.rig import ROOT, Command, example, write_site
from tests.support.scripted_model import ScriptedModel, call, done, in_turn
from tests.support.shop import Shop

IMAGE = ROOT / "docs/images/temporal-handoff.png"


def photograph(ui, run_id):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(Settings()))
        page = browser.new_page(viewport={"width": 1280, "height": 1700}, locale="en-US")
        page.set_default_timeout(120_000)
        page.goto(f"{ui}/namespaces/default/workflows/{run_id}")
        page.get_by_role("button", name="Descending").click()
        page.get_by_role("button", name="Ascending").wait_for()
        page.get_by_text("click Submit").first.wait_for()
        top = page.get_by_role("heading", name="Timeline").bounding_box()
        last = page.get_by_role("button", name="finish").bounding_box()
        left, y = top["x"] - 16, top["y"] - 16
        clip = {"x": left, "y": y, "width": 1280 - 16 - left, "height": last["y"] + 80 - y}
        page.screenshot(path=IMAGE, clip=clip, animations="disabled")


def main():
    script = in_turn(lambda request: call("click", ref=request.ref("Save")), done("Saved the order."))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name,
        Shop(name) as shop,
        ScriptedModel(script) as model,
    ):
        folder = Path(name)
        stale = example("cancel_order").replace("click: Save", "click: Submit\n    timeout: 1s")
        playbooks = write_site(folder / "playbooks", cancel_order=stale)
        ((order,),) = shop.query("select min(number) from shop_order where status = 'open'")
        deskhand = Command.at(folder / "home", playbooks, shop.url, **model.env)
        with deskhand.serving("--slots", 1) as serve:
            # Signing in here keeps its steps out of the picture.
            deskhand("run", "Export the open orders as CSV")
            run = deskhand(
                "run", f"Cancel order {order}", "--id", f"cancel-{order}", "--model", model.name, "--json"
            )
            assert run.json["path"] == "handoff", run.stdout
            ui = re.search(r"Temporal UI\s+(http\S+)", serve.banner)[1]
            print(f"The Temporal UI is at {ui}", flush=True)
            photograph(ui, run.json["run_id"])
            print(f"Wrote {IMAGE}", flush=True)
            if "--keep" in sys.argv:
                threading.Event().wait()


if __name__ == "__main__":
    main()
