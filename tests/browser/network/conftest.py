import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from deskhand.browser.runtime.chromium import Chromium
from tests.browser.network.rig import Rig, Server, make_certificate


@pytest.fixture(scope="session")
def executable():
    return Path(shutil.which("chromium-headless-shell") or shutil.which("chromium"))


@pytest.fixture(scope="session")
async def driver():
    async with async_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
async def gated_chromium(driver, executable):
    chromium = await Chromium.launch(driver, executable)
    yield chromium
    await chromium.close()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "localhost.pem")


@pytest.fixture
def scheme():
    return "http"


@pytest.fixture
async def server(scheme, certificate):
    async with Server(certificate if scheme == "https" else None) as server:
        yield server


@pytest.fixture
async def other():
    """A server that the site does not list."""
    async with Server() as server:
        yield server


@pytest.fixture
async def visit(gated_chromium):
    rigs = []

    async def visit(url, chromium=gated_chromium, **site):
        rigs.append(await Rig.start(chromium, url, **site))
        return rigs[-1]

    yield visit
    for rig in rigs:
        await rig.context.close()


@pytest.fixture
async def rig(visit, server):
    return await visit(server.url)
