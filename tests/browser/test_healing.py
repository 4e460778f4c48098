from collections import Counter

import pytest

from benchmarks.mutated_pages import TUNED
from benchmarks.mutations import trials
from deskhand.browser import seeking
from deskhand.healing.signals import Signals
from deskhand.playbooks.steps import Open
from tests.support.pages import read, seen, target

pytestmark = pytest.mark.integration


async def test_no_seeded_change_leads_to_a_wrong_control(show, pages):
    done = [trial async for trial in trials(await show(""), pages, TUNED, count=60, seed=7)]
    assert [trial.story for trial in done if trial.outcome == "wrong"] == []
    counts = Counter(trial.outcome for trial in done)
    assert counts["healed"] >= 15 and counts["refused"] >= 15


async def test_a_renamed_column_is_read_and_a_dropped_one_is_not_taken_for_its_neighbour(show, pages):
    def table(*columns):
        cells = "".join(f'<td class="field-{field}">{field}' for _, field in columns)
        heads = "".join(f"<th>{name}" for name, _ in columns)
        return f"<table><thead><tr><th>No{heads}<tbody><tr><td>7{cells}</table>"

    step = read("Total", row={"No": "7"})
    driver = await show(table(("Total", "total"), ("Amount", "paid")))
    driver.watched = step.target
    assert await driver.act(step) == "total"
    signals = Signals.of(seeking.scrubbed(driver.sighted, str), {})
    for columns, wanted in [
        ([("Amount", "paid"), ("Gross", "total")], target("Gross")),
        ([("Amount", "paid")], ()),
    ]:
        pages.routes["/"] = table(*columns)
        driver.forget()
        await driver.act(Open(url="/"))
        await driver.check(seen("No"), None)
        assert (
            await seeking.Search(driver, step, {}, signals, str, driver.act).heal(last=True)
        ).target == wanted
