"""A warm `serve` for generated pages, the three ways to reach it, and the race of two sizes."""

import asyncio
import itertools
import statistics
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

import httpx
import yaml

from benchmarks.speed.arena import KEY, Arena, arena
from benchmarks.speed.commands import NoJob
from benchmarks.speed.race import race
from deskhand.core.results import Result
from tests.support.pages import Pages
from tests.support.scripted_model import ScriptedModel

GROWTH = 10
INTERFACES = CLI, HTTP, PYTHON = "CLI", "HTTP", "Python"
HEAD = (
    "| case | interface | sizes | usual | ten times | ratio | the last step alone |\n"
    "|---|---|---|---:|---:|---:|---:|"
)


@dataclass
class Row:
    case: str
    interface: str
    sizes: str
    medians: list
    """What the caller waits, in milliseconds."""
    steps: list
    """The same for the last step, so that a page's load does not hide how the step grows."""

    @property
    def ratio(self):
        return self.medians[1] / self.medians[0]

    def __str__(self):
        times = " | ".join(f"{each:,.0f} ms" for each in self.medians)
        step = " and ".join(f"{each:,.0f}" for each in self.steps) + " ms" * bool(self.steps)
        return f"| {self.case} | {self.interface} | {self.sizes} | {times} | {self.ratio:.1f}x | {step} |"


@dataclass
class Bench:
    arena: Arena
    http: httpx.AsyncClient
    pages: Pages
    model: ScriptedModel
    rounds: int
    numbers: itertools.count = field(default_factory=itertools.count)

    def playbook(self, *steps, **keys):
        """Gives the name of a new playbook."""
        name = f"job{next(self.numbers)}"
        (self.arena.site / f"{name}.yaml").write_text(yaml.safe_dump({**keys, "steps": [*steps]}))
        return name

    def page(self, content):
        """Gives the path of a new page."""
        path = f"/page{next(self.numbers)}"
        self.pages.routes[path] = content
        return path

    async def command(self, *arguments):
        return await asyncio.to_thread(self.arena.command, *arguments)

    async def run(self, interface, status="succeeded", **fields):
        if interface == PYTHON:
            result = await self.arena.client.run(**fields)
        elif interface == HTTP:
            answer = await self.http.post("/runs?wait=280", json=fields)
            assert answer.is_success, answer.text
            result = Result.model_validate_json(answer.content)
        else:
            flags = (f"--{name.replace('_', '-')}={value}" for name, value in fields.items())
            printed = await self.command("run", "--json", *flags)
            result = Result.model_validate_json(printed.stdout)
        assert result.status == status, result.summary
        return result

    async def compare(self, case, interface, usual, unit, prepare):
        """`await prepare(size)` gives what is timed. That checks its own result, and may give a step."""
        sizes, steps = (usual, usual * GROWTH), {}

        async def attempt(size, job, _):
            for seen in (self.pages.gets, self.pages.posts, self.model.requests):
                seen.clear()
            if step := await job():
                steps.setdefault(size, []).append(step.duration_ms)

        contestants = {size: partial(attempt, size, await prepare(size)) for size in sizes}
        await contestants[usual]({})  # It warms up all that the large size needs too.
        result = await race(case, contestants, self.rounds, NoJob(), warm_up=0)
        return Row(
            case,
            interface,
            f"{sizes[0]:,} and {sizes[1]:,} {unit}",
            [result.median(size) for size in sizes],
            [statistics.median(steps[size][-self.rounds :]) for size in sizes if steps],
        )


@asynccontextmanager
async def bench(pages, model, rounds):
    class Generated:
        folder = "benchmarks/scaling/site"

        def __init__(self, app):
            self.app = app

        @staticmethod
        def start(folder):
            return nullcontext(pages)

    async with arena(Generated, slots=1, **model.env) as at:
        url, key = at.serve.banner.split("console")[1].split()[0], {"Authorization": f"Bearer {KEY}"}
        async with at.client, httpx.AsyncClient(base_url=url, headers=key, timeout=300) as http:
            yield Bench(at, http, pages, model, rounds)
