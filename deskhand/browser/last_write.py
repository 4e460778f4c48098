"""Performs the step that sends a job's last write, without waiting for the page that follows it."""

import asyncio

from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session, run_until
from deskhand.playbooks.steps import Click, Press


async def perform_last_write(session: Session, step: Click | Press) -> None:
    """Performs a step, but ends once a script's write has led to another page, which is held back."""
    next_page, driver = session.gate.next_page, session.driver

    def follows_the_write(frame: str) -> bool:
        writes = [*session.released.values()]
        answers = [(each.write_id, each.state, each.note) for each in session.answers]
        is_only_tab = frame == driver.tab.main_frame and len(driver.pages) == 1
        is_one_fetch = [write.kind for write in writes] == ["fetch"]
        is_answered = is_one_fetch and answers == [(writes[0].id, "answered", None)]
        # A message that is stored for the next page would otherwise be left for another run's page.
        return is_only_tab and is_answered and not driver.tab.has_stored

    if not await session.login.reaches_new_tabs():
        await session.perform(step)  # The scratch tab would ask done_when with an outdated token.
        return
    session.released.clear()
    next_page.may_hold, held = follows_the_write, asyncio.ensure_future(next_page.held.wait())
    try:
        with translated():
            async with driver.tab.watching_storage():
                task = await run_until(held, session.perform(step))
    finally:
        next_page.may_hold = None
        held.cancel()
    if not task.cancelled():
        task.result()
