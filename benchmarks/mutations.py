"""Healing over seeded changes to pages: how often it heals, refuses, and acts on a wrong control.

python -m benchmarks.mutations [--tuned] [--count 400] [--seed 1] [--verbose]

A step finds its control on the page as it was, which gives the signals. Then the page is changed, and the
step is done as a run would do it. The page itself notes which element got the input.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import async_playwright

from benchmarks.mutated_pages import HELD_OUT, TUNED
from deskhand.browser import seeking
from deskhand.browser.driver import Driver
from deskhand.browser.targets import find
from deskhand.browser.view import NotYet
from deskhand.errors import Code, DeskhandError
from deskhand.healing.signals import Signals
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from deskhand.programs import find_browser
from deskhand.settings import Settings
from tests.support.pages import Pages
from tests.support.shop import Shop

KINDS = {
    "renamed": ["rename"],
    "renamed, moved": ["rename", "move"],
    "renamed, re-classed": ["rename", "reclass"],
    "renamed, moved, re-classed": ["rename", "move", "reclass"],
    "renamed, with a look-alike added": ["crowd", "rename"],
    "renamed, duplicated": ["rename", "duplicate"],
    "removed": ["remove"],
    "removed, with a look-alike in its place": ["replace"],
    "given another meaning, id kept": ["repurpose"],
}
OUTCOMES = ("healed", "refused", "wrong")


@dataclass
class Trial:
    kind: str
    outcome: str
    """One of OUTCOMES; or `unbroken` where the step's own target still fits, and healing has no say."""
    story: str


async def trials(driver, pages, chosen, count, seed, shop_url=None):
    """Yields `count` trials in which the target broke, spread evenly over the pages."""
    dice = random.Random(seed)
    for number, (page, controls) in enumerate(chosen.items()):
        pages.routes[f"/page{number}"] = page
        await driver.act(Open(url=shop_url + page if page.startswith("/") else f"{pages.url}/page{number}"))
        signals = [await _sight(driver, control.step) for control in controls]
        await driver.page.evaluate(Path(__file__).with_suffix(".js").read_text())
        cases = [(at, kind) for at in range(len(controls)) for kind in KINDS]
        left, seen = -(-count // len(chosen)), set()
        for _ in range(10):
            for at, kind in dice.sample(cases, len(cases)):
                control = controls[at]
                name, other = dice.choice(control.renames.split("|")), dice.choice(control.others.split("|"))
                roll = {
                    "name": name,
                    "other": other,
                    "pick": dice.random(),
                    "token": f"{dice.getrandbits(24):x}",
                }
                said = f"{control.selector} {kind}" + f" to {name!r}" * ("rename" in KINDS[kind])
                said += f" by {other!r}" * (KINDS[kind][0] in ("crowd", "replace", "repurpose"))
                if not left or said in seen:
                    continue
                seen.add(said)
                await driver.page.evaluate(
                    "a => mutations.apply(...a)", [control.selector, KINDS[kind], roll]
                )
                outcome = await _outcome(driver, control.step, signals[at])
                left -= outcome != "unbroken"
                yield Trial(kind, outcome, said)


async def _sight(driver, step):
    driver.watched = step.target
    await driver.until(lambda: find(driver, step.target, seeking.kind_of(step), step.within), 30)
    return Signals.of(seeking.scrubbed(driver.sighted, str), {})


async def _outcome(driver, step, signals):
    async def loaded():
        if not await driver.call("isLoaded"):
            raise NotYet(Code.TIMED_OUT, "The page did not load.")

    await driver.until(loaded, 30)
    sought = await seeking.Search(driver, step, {}, signals, str, driver.act).heal(last=False)
    if sought.found != "healed":
        return "unbroken" if sought.found == "own" else "refused"
    with suppress(DeskhandError):
        await driver.act(step.model_copy(update={"target": sought.target}))
    verdict = await driver.page.evaluate("mutations.verdict()")
    assert verdict != "nothing", f"{sought.target} was healed, and then got no input"
    return "healed" if verdict == "right" else "wrong"


async def main(options):
    from benchmarks.speed.jobs import Cancel

    counts = Counter()
    with tempfile.TemporaryDirectory() as folder, Shop(folder, orders=20) as shop:
        async with async_playwright() as playwright, Pages() as pages:
            browser = await playwright.chromium.launch(executable_path=find_browser(Settings()))
            site = Site(name="shop", url=shop.url, origins=(pages.url,))
            driver = await Driver.attach(await browser.new_context(), site, pages)
            if not options.tuned:
                await Cancel(shop).sign_in(driver.page, shop.url)
            chosen = TUNED if options.tuned else HELD_OUT
            async for trial in trials(driver, pages, chosen, options.count, options.seed, shop.url):
                counts.update([(trial.kind, trial.outcome), ("all", trial.outcome)])
                if options.verbose or trial.outcome == "wrong":
                    print(f"{trial.outcome}: {trial.story}", flush=True)
    print("| change | broken targets | healed | refused | wrong control |\n|---|---|---|---|---|")
    for kind in (*KINDS, "all"):
        total = sum(counts[kind, outcome] for outcome in OUTCOMES)
        shares = (f"{counts[kind, each]} ({counts[kind, each] / (total or 1):.0%})" for each in OUTCOMES)
        print(f"| {kind} | {total} | {' | '.join(shares)} |")
    return bool(counts["all", "wrong"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuned", action="store_true", help="the pages that the scoring was developed on")
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true")
    raise SystemExit(asyncio.run(main(parser.parse_args())))
