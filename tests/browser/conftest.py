import pytest
from playwright.async_api import async_playwright

from deskhand.browser.driver import Driver
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from deskhand.programs import find_browser
from deskhand.settings import Settings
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
