import pytest
from playwright.async_api import async_playwright

from deskhand.browser.page.driver import Driver
from deskhand.browser.runtime.chromium import Chromium
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from tests.support.pages import Pages
from tests.support.widgets import install_widgets


@pytest.fixture(scope="session")
async def chromium():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=find_browser(Settings()), args=["--site-per-process"]
        )
        yield browser
        await browser.close()


@pytest.fixture
async def pages():
    async with Pages() as pages:
        yield pages


@pytest.fixture
def widgets(pages):
    """Serves the widget libraries under /lib/."""
    pages.libraries = install_widgets()


@pytest.fixture
async def show(chromium, pages):
    """`await show(html, **site)` gives a driver that has opened this page."""
    async with await chromium.new_context() as context:

        async def show(html, **site):
            pages.routes["/"] = html
            driver = await Driver.attach(context, Site(name="test", url=pages.url, **site), pages)
            await driver.act(Open(url="/"))
            return driver

        yield show


@pytest.fixture(scope="session")
async def gated_chromium():
    async with async_playwright() as playwright:
        browser = await Chromium.launch(playwright, find_browser(Settings()))
        yield browser
        await browser.close()


@pytest.fixture
async def gated(gated_chromium, pages):
    """As `show`, behind the real gate. It releases every write, and lists them in `gated.asked`."""
    contexts = []

    async def referee(write):
        gated.asked.append(write)
        return True

    async def gated(html, chromium=gated_chromium, **settings):
        site = Site(name="test", url=pages.url, **settings)
        context, gate = await chromium.new_context(site, Scrubber({}))
        contexts.append(context)
        gate.open(referee)
        driver = await Driver.attach(context, site, gate)
        if html is not None:
            pages.routes["/"] = html
            await driver.act(Open(url="/"))
        return driver

    gated.asked = []
    yield gated
    for context in contexts:
        await context.close()
