import inspect
import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.api import KEYS, api_for
from tests.support.rig import CREDENTIALS
from tests.support.widgets import install_widgets

PATIENCE_MS = 60_000
AXE = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .map(({id, nodes}) => `${id}: ${nodes.map((node) => node.html).join(" ")}`)"""


@pytest.fixture(scope="module")
async def chromium():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=find_browser(Settings()))


@pytest.fixture
async def api(request, rig, playbooks, shop, pages, monkeypatch):
    """The site is the shop for a test that asks for it, and otherwise `pages`. The lists begin empty."""
    shutil.rmtree(rig.settings.folder("store") / "index", ignore_errors=True)
    site = shop if "shop" in inspect.signature(request.function).parameters else pages
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(f"DESKHAND_SECRET_SHOP_{name.upper()}", value)
    async with api_for(rig, playbooks, site.url, temporal_ui="https://temporal.example") as api:
        yield api


class Person:
    """Someone at the console who has a keyboard and no mouse."""

    def __init__(self, page, url):
        self.page, self._url = page, url

    async def sign_in(self, name, at=""):
        await self.page.goto(f"{self._url}/#/{at}")
        await expect(self.page.get_by_label("API key")).to_be_focused()
        await self.enter(KEYS.get(name, name))

    async def enter(self, text):
        await self.page.keyboard.insert_text(text)
        await self.page.keyboard.press("Enter")

    async def tab_to(self, control):
        await control.wait_for()
        for _ in range(120):
            if await control.evaluate("control => control === document.activeElement"):
                return
            await self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    async def press(self, role, name, within=None):
        control = (within or self.page).get_by_role(role, name=name)
        await expect(control).to_be_enabled()
        await self.tab_to(control)
        await self.page.keyboard.press("Enter")

    async def type(self, label, text):
        await self.tab_to(self.page.get_by_label(label, exact=True))
        await self.page.keyboard.type(text)

    async def download(self, link):
        async with self.page.expect_download() as saved:
            await self.press("link", link)
        return (await (await saved.value).path()).read_bytes()

    async def sees(self, text, within="main"):
        await expect(self.page.locator(within)).to_contain_text(text)

    async def is_accessible(self, name):
        """axe-core finds nothing. With CONSOLE_SCREENSHOTS set to a folder, the view is saved there."""
        await self.page.evaluate((install_widgets() / "axe-core/axe.min.js").read_text())
        if folder := os.environ.get("CONSOLE_SCREENSHOTS"):
            await self.page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        assert await self.page.evaluate(AXE) == []

    async def is_at(self, title):
        await expect(self.page.get_by_role("heading", level=1, name=title)).to_be_focused()


@pytest.fixture
async def person(chromium, api):
    """No test passes with a script error, a breach of the page's policy or a request to another site."""
    expect.set_options(timeout=PATIENCE_MS)
    context, faults = await chromium.new_context(locale="en-US"), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: api.url in sent.url or faults.append(sent.url))
    yield Person(await context.new_page(), api.url)
    await context.close()
    assert faults == []
