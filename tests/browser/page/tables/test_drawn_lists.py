"""`read_table` gives exactly the true rows, or fails. `DRAWN_LISTS=100-600` tries other seeds."""

import os

import pytest

from deskhand.core.errors import DeskhandError
from deskhand.playbooks.steps import Open, ReadTable
from tests.browser.page.tables.drawn_lists import DrawnList
from tests.support.pages import target

pytestmark = pytest.mark.integration

SEEDS = range(*map(int, os.environ.get("DRAWN_LISTS", "0-45").split("-")))


async def test_a_drawn_list_is_read_exactly_or_the_step_fails(show, pages):
    driver = await show("")
    wrong, refused, readable = [], [], 0
    for seed in SEEDS:
        drawn = DrawnList.draw(seed)
        pages.routes[f"/{seed}"] = drawn.handle
        await driver.act(Open(url=f"/{seed}"))
        pager = target(drawn.next) if drawn.next else ()
        about = f"{seed} {drawn.layout}, {drawn.pager}, {drawn.language}, {drawn.count}, {drawn.fault}"
        readable += not drawn.fault
        try:
            step = ReadTable(columns=drawn.columns, store_as="rows", next=pager, limit=drawn.limit)
            if (rows := await driver.act(step)) != drawn.expected:
                wrong.append(f"{about}: {len(rows)} of {len(drawn.expected)} rows, ending {rows[-1:]}")
        except DeskhandError as error:
            refused += [] if drawn.fault else [f"{about}: {error}"]
    print(f"{len(wrong)} wrong of {len(SEEDS)}; {len(refused)} refused of {readable} readable")
    print(*wrong, *refused, sep="\n")
    assert not wrong
    assert len(refused) <= readable // 50
