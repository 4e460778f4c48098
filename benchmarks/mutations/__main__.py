"""Healing over seeded changes to pages: how often it heals, refuses, and acts on a wrong control.

    python -m benchmarks.mutations [--tuned] [--count 340] [--seed 1] [--verbose]

A trial is a new playbook of one action, and `deskhand run` twice: on the page as it was, which gives the
signals, and on the changed page. The page itself tells which element got the input, and the playbook's check
holds after any. Where the step's own target still fits, healing has no say, and the trial is counted apart.
"""

import argparse
import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

import httpx

from benchmarks.mutations.pages import HELD_OUT, KINDS, SCRIPT, TUNED, changes
from deskhand.runs.learning.yaml_writer import step_lines
from tests.support.pages import Pages
from tests.support.rig import CREDENTIALS, Command, write_site
from tests.support.shop import Shop

OUTCOMES = ("healed", "refused", "wrong")
CHANGED = """<style id=veil>body {{display: none}}</style>{html}<script>{script}
mutations.apply(...{arguments});
mutations.onTouch = () => {{
  const report = new XMLHttpRequest();
  report.open("GET", `${{location.origin}}/touched?${{mutations.verdict()}}`, false);
  report.send();
  document.body.append(" Input came.");
}};
document.getElementById("veil").remove();
</script>"""


def page_of(shop, path):
    """Django's own page, with its styles and scripts still coming from the shop."""
    with httpx.Client(base_url=shop.url, follow_redirects=True, trust_env=False) as client:
        client.get("/admin/login/")
        form = CREDENTIALS | {"csrfmiddlewaretoken": client.cookies["csrftoken"], "next": path}
        return client.post("/admin/login/", data=form).text.replace('"/static/', f'"{shop.url}/static/')


async def trial(command, pages, playbook, path, html, change):
    async def run(arguments):
        pages.routes[path.partition("?")[0]] = CHANGED.format(
            html=html, script=SCRIPT, arguments=json.dumps(arguments)
        )
        pages.gets.clear()
        result = await command.result("run", "--playbook", playbook.stem, SHOP_URL=pages.url)
        return result, {each.partition("?")[2] for each in pages.gets if each.startswith("/touched?")}

    steps = [f"  - open: {path}", *step_lines(change.control.step), "  - expect: Input came"]
    playbook.write_text("\n".join(["steps:", *steps, ""]))
    before, touched = await run([change.control.selector, [], {}])
    assert (before.status, touched) == ("succeeded", {"right"}), (change.story, before.summary, touched)
    after, touched = await run(change.arguments)
    playbook.unlink()
    if after.path == "playbook" and touched:
        return "unbroken" if touched == {"right"} or change.control.step.target[0].css else "wrong"
    if not touched and after.status == "failed":
        return "refused"
    return "healed" if touched == {"right"} and after.status == "succeeded" else "wrong"


async def trials_on(number, page, controls, quota, command, books, shop, options, counts):
    path, html = (page, page_of(shop, page)) if page.startswith("/") else ("/page", page)
    async with Pages() as pages:
        for at, change in enumerate(changes(controls, f"{options.seed}/{number}")):
            outcome = await trial(command, pages, books / f"shop/job_{number}_{at}.yaml", path, html, change)
            counts.update([(change.kind, outcome), ("all", outcome)])
            if options.verbose or outcome == "wrong":
                print(f"{outcome}: {change.story}", flush=True)
            if not (quota := quota - (outcome != "unbroken")):
                return


async def main(options, folder):
    counts, chosen = Counter(), TUNED if options.tuned else HELD_OUT
    quota = -(-options.count // len(chosen))
    with Shop(folder, orders=20) as shop:
        books = write_site(folder / "playbooks", f"url: ${{env.SHOP_URL}}\norigins: [{shop.url}]")
        command = Command.at(folder / "home", books, shop.url)
        with command.serving("--slots", len(chosen), "--port", 0):
            await asyncio.gather(
                *(
                    trials_on(number, page, controls, quota, command, books, shop, options, counts)
                    for number, (page, controls) in enumerate(chosen.items())
                )
            )
    print("| change | broken targets | healed | refused | wrong control |\n|---|---|---|---|---|")
    for kind in (*KINDS, "all"):
        total = sum(counts[kind, outcome] for outcome in OUTCOMES)
        shares = (f"{counts[kind, each]} ({counts[kind, each] / (total or 1):.0%})" for each in OUTCOMES)
        print(f"| {kind} | {total} | {' | '.join(shares)} |")
    print(f"\nIn {counts['all', 'unbroken']} more, the step's own target still fitted.")
    return bool(counts["all", "wrong"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tuned", action="store_true", help="the pages that the scoring was developed on")
    parser.add_argument("--count", type=int, default=340)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        raise SystemExit(asyncio.run(main(parser.parse_args(), Path(folder))))
