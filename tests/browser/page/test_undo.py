"""Pages that show success at once, and send the write only when their offer of Undo ends."""

import pytest

from deskhand.browser.page import driver as driving
from deskhand.core.errors import Code
from tests.support.pages import click, fails, fill, perform, seen

pytestmark = pytest.mark.integration

PAGE = """<input aria-label=Search><button id=save>Save</button><div id=toast role=alert></div><script>
const send = () => fetch("/save", {method: "POST"});
const offer = () => toast.innerHTML = "Saved <button>Undo</button>";
const commit = () => (toast.innerHTML = "", send());
%s</script>"""
SAVE = click("Save", checks=seen("Saved"))


async def test_a_save_that_is_held_back_outlasts_the_usual_wait(show, pages, monkeypatch):
    monkeypatch.setattr(driving, "_SETTLE_TIMEOUT", 1.5)
    driver = await show(PAGE % "save.onclick = () => (offer(), setTimeout(commit, 2600))")
    await perform(driver, SAVE, fill("Search", "12"))
    await driver.settle()
    assert len(pages.posts) == 1


async def test_the_pointer_leaves_a_toast_that_waits_for_it(show, pages):
    driver = await show(
        PAGE % "save.onclick = () => (offer(), save.onmouseleave = () => setTimeout(commit, 100))"
    )
    await perform(driver, SAVE)
    await driver.settle()
    assert len(pages.posts) == 1


async def test_the_write_of_an_earlier_offer_is_not_taken_for_this_one(show, pages):
    script = """let timer; save.onclick = () => {
      if (timer) (clearTimeout(timer), commit());
      offer(); timer = setTimeout(commit, timer ? 2600 : 20000)}"""
    driver = await show(PAGE % script)
    await perform(driver, SAVE, SAVE)
    await driver.settle()
    assert len(pages.posts) == 2


@pytest.mark.parametrize(
    "script",
    [
        "save.onclick = async () => (await send(), offer(), setTimeout(commit, 20000))",
        "offer(); setInterval(() => {}, 500)",
        "save.onclick = offer",
    ],
    ids=["sent first", "came with the page", "nothing will end it"],
)
async def test_an_offer_that_holds_nothing_back_is_not_waited_for(show, script):
    driver = await show(PAGE % script)
    await perform(driver, click("Save"))
    await driver.settle()
    assert await driver.page.get_by_text("Undo").is_visible()


async def test_an_offer_that_does_not_end_is_no_success(show, monkeypatch):
    monkeypatch.setattr(driving, "_UNDO_TIMEOUT", 0.1)
    monkeypatch.setattr(driving, "_SETTLE_TIMEOUT", 1)
    driver = await show(PAGE % "save.onclick = () => (offer(), setTimeout(commit, 50000))")
    await perform(driver, SAVE)
    with fails(Code.ACTION_FAILED, "still offers Undo", "closes that message"):
        await driver.settle()
