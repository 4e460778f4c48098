"""Long playbooks and agents, large sheets and libraries, healing, the page map, recordings and events."""

import asyncio
import csv
from contextlib import AsyncExitStack

from openpyxl import Workbook

from benchmarks.scaling import pages
from benchmarks.scaling.bench import CLI, GROWTH, HTTP, INTERFACES, PYTHON, bench
from tests.support.rig import until
from tests.support.scripted_model import call, cell, click, done, in_turn, plan

SAVE = {"click": "Save", "expect": "Saved"}


def _desk_job(at, interface, size, **fields):
    """A playbook of this many steps, which ends with a write that tells what the others did."""
    pairs = range(size // 2 - 1)
    middle = [step for n in pairs for step in ({"click": "Count"}, {"fill": "Note", "with": f"n{n}"})]
    name = at.playbook({"open": at.page(pages.DESK)}, *middle, SAVE)

    async def job():
        result = await at.run(interface, playbook=name, **fields)
        assert at.pages.posts == [{"note": f"n{pairs[-1]}", "count": str(len(pairs))}]
        return result

    return job


async def playbook(at):
    for interface in INTERFACES:

        async def prepare(size, interface=interface):
            run = _desk_job(at, interface, size)

            async def job():
                return (await run()).actions[-1]

            return job

        yield await at.compare("a playbook", interface, 20, "steps", prepare)


async def recording(at):
    async def prepare(size):
        run = _desk_job(at, HTTP, size, recording={"trace": False})

        async def job():
            manifest = (await at.http.get(f"/runs/{(await run()).run_id}/recording/manifest")).json()
            assert sum(bool(step["screenshot"]) for step in manifest["steps"]) >= size

        return job

    yield await at.compare("a screenshot of each step", HTTP, 6, "steps", prepare)


def _loop(at, *steps):
    return at.playbook(
        {"open": at.page(pages.DESK)}, {"for_each": "${items}", "steps": [*steps]}, params={"items": "list"}
    )


async def for_each(at):
    name = _loop(at, {"fill": "Note", "with": "${item}"}, {"click": "Save", "expect": "Saved ${item}"})

    async def prepare(size):
        items = [f"n{n}" for n in range(size)]

        async def job():
            result = await at.run(PYTHON, playbook=name, params={"items": items})
            assert [post["note"] for post in at.pages.posts] == items
            return result.actions[-1]

        return job

    yield await at.compare("`for_each`, with a write in each pass", PYTHON, 20, "passes", prepare)


async def events(at):
    name = _loop(at, {"expect": "Desk"})

    async def prepare(size):
        others = len(("started", "open", "result"))
        result = await at.run(HTTP, playbook=name, params={"items": [f"n{n}" for n in range(size - others)]})

        async def job():
            ids = [event.id async for event in at.arena.client.events(result.run_id)]
            assert ids == [*range(1, size + 1)], len(ids)

        return job

    yield await at.compare("the replay of a run", PYTHON, 100, "events", prepare)


async def heal(at):
    async def prepare(size):
        # A repair is remembered, so each round needs a playbook that has yet to meet the new page.
        path = at.page(pages.table(size))
        names = [
            at.playbook({"open": path}, {"click": "Save", "expect": "Filed"}) for _ in range(at.rounds + 1)
        ]
        for name in names:
            await at.run(HTTP, playbook=name)
        at.pages.routes[path] = pages.table(size, button="Submit")

        async def job():
            assert (await at.run(HTTP, playbook=names.pop())).path == "healed"
            await until(lambda: "/seen/form" in at.pages.gets, 5)

        return job

    yield await at.compare("a heal", HTTP, 100, "rows", prepare)


async def look(at):
    async def prepare(size):
        path = at.page(pages.table(size))

        async def job():
            printed = await at.command("look", path, "--site", "shop", "--scope", "interact")
            assert f"{size} rows" in printed.stdout, printed

        return job

    yield await at.compare("the page map", CLI, 500, "rows", prepare)


def _write_sheet(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


async def batch(at):
    name = at.playbook(
        {"open": at.page(pages.DESK)},
        {"fill": "Note", "with": "${number}"},
        SAVE,
        params={"number": "text", "customer": "text", "total": "number", "due": "date"},
    )
    for kind in ("csv", "xlsx"):

        async def prepare(size, kind=kind):
            rows = [
                (row["Number"], row["Customer"], float(row["Total"]), f"2030-01-{n % 28 + 1:02}")
                for n, row in enumerate(pages.orders(size))
            ]
            sheet = at.arena.folder / f"{size}.{kind}"
            _write_sheet(sheet, [("number", "customer", "total", "due"), *rows])

            async def job():
                key = f"batch{next(at.numbers)}"
                out = sheet.with_stem(key)
                printed = await at.command(
                    "batch", name, sheet, "--id", key, "--out", out, "--limit", 1, "--json"
                )
                assert printed.code == 0 and len(printed.json["rows"]) == size, printed.stderr
                assert [post["note"] for post in at.pages.posts] == [rows[0][0]]

            return job

        yield await at.compare(f"a batch's {kind}: check all, run one, report", CLI, 1000, "rows", prepare)


async def batch_check(at):
    name = at.playbook({"open": "/"}, {"fill": "Note", "with": "${number}"}, SAVE, params={"number": "text"})

    async def prepare(size):
        body = {"playbook": name, "rows": [{"number": row["Number"]} for row in pages.orders(size)]}

        async def job():
            answer = await at.http.post("/batches/check", json=body, headers={"Idempotency-Key": "sheet"})
            assert answer.is_success, answer.text
            rows = answer.json()["rows"]
            assert [row["values"] for row in rows if not row.get("fault")] == body["rows"]

        return job

    yield await at.compare("the console's check of a sheet", HTTP, 1000, "rows", prepare)


async def lookup(at):
    """A `serve` has one folder of playbooks, so each size has a `serve` of its own."""
    async with AsyncExitStack() as stack:
        path, benches = at.page(pages.DESK), {}
        for size in (100, 100 * GROWTH):
            own = benches[size] = await stack.enter_async_context(bench(at.pages, at.model, at.rounds))
            for n in range(size):
                own.playbook(
                    {"open": path},
                    {"fill": "Note", "with": f"{n}-${{order}}"},
                    SAVE,
                    description=f"Files an order in cabinet {n}",
                    directives=[f"File order ${{order}} in cabinet {n}", f"Cabinet {n} gets ${{order}}"],
                    params={"order": {"type": "text", "pattern": r"\d+"}},
                )
        await asyncio.sleep(2)  # A file that has just changed is read again for each lookup.
        for interface in INTERFACES:

            async def prepare(size, interface=interface):
                async def job():
                    await benches[size].run(interface, directive=f"File order 12001 in cabinet {size - 1}")
                    assert [post["note"] for post in at.pages.posts] == [f"{size - 1}-12001"]

                return job

            yield await at.compare("a lookup, and its run", interface, 100, "playbooks", prepare)


def _agent_job(at, interface, answers, posts, **fields):
    url = at.pages.url + at.page(pages.DESK)
    fields |= {"model": at.model.name, "scope": "interact", "start_url": url}

    async def job():
        at.model.script = in_turn(*answers)
        at.model.plan = plan(records=[posts["note"]], deeds=[], derives=True)
        await at.run(
            interface, directive=f"Keep the tally {posts['note']} and save it in the notes", **fields
        )
        assert (at.pages.posts, len(at.model.requests)) == ([posts], len(answers))

    return job


async def agent(at):
    async def prepare(size):
        def fill(text):
            return lambda request: call("fill", ref=request.ref("Note"), text=text)

        answers = [*(fill(f"n{n}") for n in range(size - 2)), click("Save"), done()]
        return _agent_job(at, CLI, answers, {"note": f"n{size - 3}", "count": "0"}, max_steps=100)

    yield await at.compare("an agent", CLI, 10, "turns", prepare)


async def code(at):
    async def prepare(size):
        source = f"""
            for n in range({size - 1}):
                await click("Count")
            await click("Save")
        """
        answers = [cell(source), cell('await done("Done.")')]
        return _agent_job(at, PYTHON, answers, {"note": "", "count": str(size - 1)}, mode="code")

    yield await at.compare("a cell with a loop", PYTHON, 20, "actions", prepare)


CASES = {
    each.__name__: each
    for each in (look, heal, playbook, for_each, recording, events, batch, batch_check, lookup, agent, code)
}
