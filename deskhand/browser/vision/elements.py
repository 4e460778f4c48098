"""The element at a point or in focus, in whichever frame, and the bracket around an input to it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Frame

from deskhand.browser.actions import entered_values
from deskhand.browser.agent.guards import mind
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found, still_loading
from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.playbooks.steps import Click, Locator, Target, Tick


def target_of(spot: Found) -> Target:
    return (Locator(ref=spot.ref),)


async def spot_at(view: View, point: tuple[float, float] | None) -> Found:
    """With no point, what has the focus. Its `result` is that of `spotOn` in js/screen.js."""

    async def look() -> Found:
        frame = view.page.main_frame
        at: tuple[float, ...] = point or ()
        while inner := await _inner(frame, at):
            frame, at = inner
        if not (spot := await in_page.call(frame, "spotAt" if at else "spotInFocus", *at)):
            # A scroll bar is no element.
            spot = await in_page.call(frame, "spotAt", 0, 0)
            spot = spot and spot | {"text": "", "kind": "other"}
        if not spot:
            raise still_loading()
        return Found(frame, spot["ref"], spot["text"], spot)

    with translated():
        return await view.until(look, None, dialogs=False)


async def _inner(frame: Frame, at: tuple[float, ...]) -> tuple[Frame, tuple[float, ...]] | None:
    for child in frame.child_frames:
        if child.is_detached():
            continue
        element = await in_page.element_of(child)
        if inside := await in_page.call(frame, "intoFrame" if at else "holdsFocus", *at, element=element):
            return child, tuple(inside) if at else ()
    return None


async def mind_click(session: Session, spot: Found) -> None:
    if spot.result["kind"] == "box":
        await mind(session, Tick(verb="check", target=target_of(spot)), spot, {})
    await mind(session, Click(target=target_of(spot)), spot, {})


@asynccontextmanager
async def giving_input(view: View, *, sends: bool = False) -> AsyncIterator[list[Any]]:
    """Afterwards the list holds the browser's reasons for not sending a form.

    An input that `sends` may send what was entered, and is refused if the page has changed that.
    """
    page, frames, complaints = view.page, view.frames, list[Any]()
    view.trail.accepts = lambda _: False
    await view.until(lambda: view.call_all("mark"), None, dialogs=False)
    await (entered_values.require_unchanged(view) if sends else entered_values.read_again(view))
    view.begin_input()
    try:
        yield complaints
        with suppress(DocumentGone):
            complaints += filter(
                None, (it["invalid"] for _, it in await in_page.call_each(frames, "afterInput"))
            )
    except DocumentGone:
        pass
    except PlaywrightError:
        # A popup's button may close the popup before the click returns.
        if not page.is_closed() or view.page is page:
            raise
    await view.end_input()
