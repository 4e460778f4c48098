"""An upgrade of Playwright must not silently break the private parts that Deskhand uses."""

import asyncio
import re
import tomllib
import uuid
from importlib.metadata import version
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand.browser.runtime import playwright_private
from deskhand.browser.runtime.playwright_private import CHECKED_VERSION
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings

ROOT = Path(__file__).parents[3]
PRIVATE = re.compile(r"\._(impl\w*|channel|connection|initializer)\b|playwright\._|playwright-artifacts")


def test_the_installed_playwright_is_the_one_that_was_checked():
    assert version("playwright").startswith(f"{CHECKED_VERSION}."), (
        "Check playwright_private.py and tracing_scrub.py against it, then raise CHECKED_VERSION."
    )


def test_pyproject_allows_no_other_minor_version():
    major, minor = CHECKED_VERSION.split(".")
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"playwright>={CHECKED_VERSION},<{major}.{int(minor) + 1}" in dependencies


def test_only_one_file_uses_private_parts():
    users = [path.name for path in (ROOT / "deskhand").rglob("*.py") if PRIVATE.search(path.read_text())]
    assert users == ["playwright_private.py"]


async def test_each_private_part_still_works():
    exited, name = asyncio.Event(), uuid.uuid4().hex
    async with async_playwright() as playwright:
        playwright_private.on_driver_exit(playwright, exited.set)
        async with await playwright.chromium.launch(executable_path=find_browser(Settings())) as browser:
            page = await browser.new_page()
            await page.context.tracing.start(name=name, snapshots=True)
            await page.set_content('<a href="data:text/plain,hello" download="hello.txt">Get</a>')
            async with page.expect_download() as started:
                await page.click("a")
            download = await started.value
            partial = playwright_private.partial_download_path(download)
            assert partial == (await download.path()).with_suffix(".crdownload")
            await page.context.tracing.stop()
            assert list(playwright_private.raw_trace_files(name))
        assert not exited.is_set()
    assert exited.is_set()
