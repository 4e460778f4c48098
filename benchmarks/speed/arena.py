"""What every section starts from: an app, a warm `serve` for it, and a Playwright for the scripts."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import async_playwright

from deskhand import Client
from deskhand.core.programs import find_browser
from deskhand.core.settings import Settings
from tests.support.rig import ROOT, Command

KEY = "a-key-for-the-benchmark-only"
LAUNCHING, OPEN_PAGE = "script that launches and signs in", "script on an open page"


@dataclass
class Arena:
    job: object
    url: str
    folder: Path
    command: Command
    playwright: object
    serve: subprocess.Popen | None = None
    client: Client | None = None

    @property
    def site(self):
        return self.folder / "playbooks/shop"

    def variant(self, name, change):
        """A changed copy of the job's playbook, which no directive fits."""
        text = change((self.site / f"{self.job.playbook}.yaml").read_text())
        (self.site / f"{name}.yaml").write_text(
            text.replace("directives:\n  - ", f"directives:\n  - {name} ")
        )
        return name

    def unproved(self):
        return self.variant("unproved", lambda text: text.partition("done_when:")[0])

    async def launch(self):
        return await self.playwright.chromium.launch(executable_path=find_browser(Settings()))

    def proofs(self, names):
        return [proof for proof in self.job.proofs() if proof.name in names]

    def has_playbook(self, proof):
        return (self.site / f"{proof.playbook}.yaml").exists()

    async def signed_in_page(self):
        page = await (await self.launch()).new_page()
        await self.job.sign_in(page, self.url)
        return page

    async def script(self, page, proof, params):
        await self.job.script(page, self.url, **params)
        await proof.read_back(page, self.url, **params)

    async def launching(self, proof, params):
        page = await self.signed_in_page()
        await self.script(page, proof, params)
        await page.context.browser.close()

    async def run(self, params, playbook=None, path="playbook"):
        result = await self.client.run(playbook=playbook or self.job.playbook, params=params)
        assert (result.status, result.path) == ("succeeded", path), result.summary
        return result

    async def proved(self, proof, params):
        result = await self.run(params, proof.playbook)
        assert result.verified, f"`done_when` did not prove the job. {result.summary}"


@asynccontextmanager
async def arena(kind, *, latency=0, serve=True, slots=4, **variables):
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        app = stack.enter_context(kind.start(folder))
        url = app.url
        if latency:
            relay = [sys.executable, "-m", "benchmarks.speed.latency", str(app.port), str(latency)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            url = stack.enter_context(subprocess.Popen(relay, cwd=ROOT, **pipes)).stdout.readline().strip()
        shutil.copytree(ROOT / kind.folder, folder / "playbooks/shop")
        variables |= {"SQLADMIN_URL": url, "WAGTAIL_URL": url, "DESKHAND_API_KEY": KEY}
        command = Command.at(folder / "home", folder / "playbooks", url, **variables)
        made = Arena(kind(app), url, folder, command, await stack.enter_async_context(async_playwright()))
        if serve:
            made.serve = stack.enter_context(command.serving("--port", 0, "--slots", slots))
            made.client = Client(made.serve.banner.split("console")[1].split()[0], KEY)
            loop, log = asyncio.get_running_loop(), made.serve.stderr.fileno()
            loop.add_reader(log, os.read, log, 2**16)  # A full pipe would halt the server.
            stack.callback(loop.remove_reader, log)
        yield made
