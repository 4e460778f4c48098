"""A takeover at an imitation CAPTCHA through the console, and how far its picture lags behind the page.

    python -m benchmarks.live_lag [--changes 20]

The API and the worker are processes with homes of their own. The page draws the time of each change as a row
of squares, which the console's page reads from its picture. One field holds a secret, so each picture is
painted over. The page first changes by itself after pauses, and then at each key pressed in the console.
"""

import asyncio
import statistics

import httpx
from playwright.async_api import async_playwright, expect

from benchmarks.hosts import Hosts, main, verdict
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.api import banner
from tests.support.challenge import (
    DELETE,
    FIELD,
    PAY_INVOICE,
    SITE,
    VERIFY,
    WORD,
    click_in_picture,
    serve_challenge,
)
from tests.support.pages import Pages
from tests.support.rig import CREDENTIALS, rig_at, until, write_site

LIMIT_MS = 300
BITS = 24
CLOCK = f"""<canvas id=clock width={20 * BITS} height=20
  style="position: absolute; left: 0; top: 400px"></canvas>
<script>
function stamp() {{
  const [pen, time] = [clock.getContext("2d"), Date.now() % 2 ** {BITS}];
  for (let bit = 0; bit < {BITS}; bit++) {{
    pen.fillStyle = (time >> bit) & 1 ? "black" : "white";
    pen.fillRect(20 * bit, 0, 20, 20);
  }}
}}
const timer = setInterval(stamp, 1530);
addEventListener("keydown", ({{key}}) => key === "F2" && (clearInterval(timer), stamp()));
</script>"""
WATCH = f"""canvas => {{
  const pen = canvas.getContext("2d"), draw = pen.drawImage;
  let [shown, pressed] = [null, null];
  window.lags = [];
  addEventListener("keydown", () => (pressed = Date.now()), true);
  pen.drawImage = (...given) => {{
    draw.apply(pen, given);
    const row = pen.getImageData(0, 410, 20 * {BITS}, 1).data;
    let time = 0;
    for (let bit = 0; bit < {BITS}; bit++) time |= (row[4 * (20 * bit + 10)] < 128) << bit;
    if (shown !== null && time !== shown) lags.push((Date.now() - (pressed ?? time)) % 2 ** {BITS});
    shown = time;
  }};
}}"""
KEYS = "admin:run:the-key-of-admin,dana:approve:the-key-of-dana,viewer:read:the-key-of-viewer"


def add_options(parser):
    parser.add_argument("--changes", type=int, default=20, help="how many changes of each kind are timed")


async def console_for(browser, url, name, run_id):
    page = await (await browser.new_context()).new_page()
    page.set_default_timeout(120_000)
    await page.goto(f"{url}/#/runs/{run_id}")
    await page.get_by_label("API key").fill(f"the-key-of-{name}")
    await page.keyboard.press("Enter")
    await page.get_by_role("img", name="The browser's page").wait_for()
    return page


async def lags_of(page, count):
    """The milliseconds from a change to its picture, and from a key to the picture of its effect."""
    await page.get_by_role("img", name="The browser's page").evaluate(WATCH)

    async def seen(number):
        return await page.evaluate("lags.length") >= number

    await until(lambda: seen(count), 120 + 2 * count)
    by_itself = await page.evaluate("lags")
    for _ in range(count + 1):
        before = await page.evaluate("lags.length")
        await page.keyboard.press("F2")
        await until(lambda before=before: seen(before + 1))
        await asyncio.sleep(0.2)
    return by_itself, (await page.evaluate("lags"))[-count:]


async def trial(options, folder):
    with_secret = PAY_INVOICE.replace("  - click", "  - fill: Word\n    with: ${secret.password}\n  - click")
    playbooks = write_site(folder / "playbooks", SITE, pay=with_secret)
    expect.set_options(timeout=120_000)
    async with Pages() as pages, rig_at(folder / "temporal") as rig, async_playwright() as playwright:
        serve_challenge(pages, CLOCK)
        hosts = Hosts.sharing_a_folder(folder, rig, playbooks, pages.url)
        with hosts.ending():
            worker = hosts.add("--slots", 1)
            with hosts.caller().serving("--port", "0", command="api", DESKHAND_API_KEYS=KEYS) as api:
                await hosts.ready(worker)
                browser = await playwright.chromium.launch(executable_path=find_browser(Settings()))
                return await take_over(browser, banner(api)["API, console"], pages, options.changes)


async def take_over(browser, url, pages, changes):
    def key(name):
        return {"Authorization": f"Bearer the-key-of-{name}"}

    async with httpx.AsyncClient(base_url=url, headers=key("admin"), timeout=200, trust_env=False) as http:
        job = {"playbook": "pay", "credentials": CREDENTIALS}
        run_id = (await http.post("/runs?wait=180", json=job)).json()["run_id"]
        watcher = await console_for(browser, url, "viewer", run_id)
        page = await console_for(browser, url, "dana", run_id)
        await page.get_by_role("button", name="Take over").click()
        await expect(page.locator("main")).to_contain_text("You have the mouse and keys.")
        await expect(watcher.locator("main")).to_contain_text("dana has the mouse and keys.")
        events = {"events": [{"type": "hand_back"}]}
        refused = await http.post(f"/runs/{run_id}/screen/input", json=events, headers=key("viewer"))
        await watcher.close()

        figures = await lags_of(page, changes)
        await click_in_picture(page, DELETE)
        await expect(page.locator(".screen")).to_contain_text("not in may_write")
        await click_in_picture(page, FIELD)
        await page.keyboard.press("Control+a")
        await page.keyboard.type(WORD)
        await click_in_picture(page, VERIFY)
        await until(lambda: pages.gets.count("/invoice") > 1)
        await page.get_by_role("button", name="Hand back").click()
        result = (await http.get(f"/runs/{run_id}?wait=120")).json()

    slowest = []
    for name, lags in zip(("change to picture", "key to picture"), figures, strict=True):
        slowest.append(statistics.quantiles(lags, n=20, method="inclusive")[-1])
        print(f"{name}: median {statistics.median(lags):.0f} ms, p95 {slowest[-1]:.0f} ms, of {len(lags)}")
    writes = [(write["state"], write.get("by")) for write in result["writes"]]
    return verdict(
        {
            "the run ends verified": result["verified"],
            "a read-only key watches, and its input is refused": refused.status_code == 403,
            "the person's write outside may_write is blocked": writes
            == [("blocked", "dana"), ("confirmed", None)]
            and len(pages.posts) == 2,
            f"95% of pictures lag by under {LIMIT_MS} ms": max(slowest) < LIMIT_MS,
        }
    )


if __name__ == "__main__":
    main(trial, __doc__, add_options)
