"""The size of the agent's page map on the Django admin, and the time that it takes to make.

python -m benchmarks.pagemap
"""

import asyncio
import statistics
import tempfile
import time

from playwright.async_api import async_playwright

from benchmarks.speed.jobs import Cancel
from deskhand.browser.agent.page_map import PageMapper
from deskhand.browser.page.driver import Driver
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from tests.support.pages import Pages
from tests.support.shop import Shop

PAGES = {"an order's form": "/admin/shop/order/1/change/", "the 100-row list": "/admin/shop/order/"}
ROUNDS = 15


async def measure(url):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_browser(Settings()))
        driver = await Driver.attach(await browser.new_context(), Site(name="shop", url=url), Pages())
        await Cancel(None).sign_in(driver.page, url)
        for name, path in PAGES.items():
            times = []
            for _ in range(ROUNDS):
                driver.forget_opened_page()
                await driver.act(Open(url=path))
                await asyncio.sleep(0.2)  # Painting the page is not the map's time.
                began = time.perf_counter()
                text = (await PageMapper(driver, str).map()).text
                times.append((time.perf_counter() - began) * 1000)
            print(f"{name}: {len(text):,} characters, {statistics.median(times):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Shop(folder) as shop:
        asyncio.run(measure(shop.url))
