"""What the model is told where a screenshot fails, or would show a secret."""

import pytest

from deskhand.browser.page.driver import Driver
from deskhand.core.errors import Code, DeskhandError
from tests.support.scripted_model import call, computer, done
from tests.support.sights import FORM, SAVE

pytestmark = pytest.mark.integration


async def test_a_screenshot_that_fails_does_not_fail_the_action_before_it(run, pages, model, monkeypatch):
    screenshot = Driver.screenshot

    async def failing_after_a_write(driver):
        if pages.posts:
            raise DeskhandError(Code.ACTION_FAILED, "The browser could not do it.")
        return await screenshot(driver)

    monkeypatch.setattr(Driver, "screenshot", failing_after_a_write)
    result = await run(
        "vision", FORM, "Save the note", computer(SAVE), computer({"type": "screenshot"}), done()
    )

    _, saved, looked = (request.news for request in model.requests)
    assert "A write was sent" in saved and "No screenshot" in saved and "FAILED" not in saved
    assert "FAILED" in looked
    assert (result.status, result.actions[-2].outcome, len(pages.posts)) == ("succeeded", "ok", 1)


async def test_the_screenshot_tool_masks_a_secret_that_the_page_prints(run, pages, model):
    pages.routes["/other"] = "<p>key-bbbb2222"
    look, keys = call("screenshot"), {"one": "key-aaaa1111", "two": "key-bbbb2222"}
    answers = look, [call("open", url="/other"), look], done()
    await run("dom", "<p>key-aaaa1111", "What is the key?", *answers, credentials=keys)
    assert model.requests[1].images[-1] == model.requests[2].images[-1]
