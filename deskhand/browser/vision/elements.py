"""Finds the element at a point or with the focus, in any frame, and wraps raw input in the usual checks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Frame

from deskhand.browser.actions import entered_values
from deskhand.browser.agent.guards import guard_action
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found, still_loading
from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.playbooks.steps import Click, Locator, Target, Tick


def target_of(element: Found) -> Target:
    return (Locator(ref=element.ref),)


async def element_at(view: View, point: tuple[float, float] | None) -> Found:
    """Returns the element at the point, or the focused element if there is no point.

    The `result` comes from `elementInfo` in screen.js.
    """

    async def look() -> Found:
        frame = view.page.main_frame
        at: tuple[float, ...] = point or ()
        while inner := await _inner(frame, at):
            frame, at = inner
        if not (element := await in_page.call(frame, "elementInfoAt" if at else "focusedElementInfo", *at)):
            # The point may be on a scroll bar, which is not an element.
            element = await in_page.call(frame, "elementInfoAt", 0, 0)
            element = element and element | {"text": "", "kind": "other"}
        if not element:
            raise still_loading()
        return Found(frame, element["ref"], element["text"], element)

    with translated():
        return await view.until(look, None, dialogs=False)


async def _inner(frame: Frame, at: tuple[float, ...]) -> tuple[Frame, tuple[float, ...]] | None:
    for child in frame.child_frames:
        if child.is_detached():
            continue
        iframe = await in_page.element_of(child)
        if inside := await in_page.call(frame, "intoFrame" if at else "holdsFocus", *at, element=iframe):
            return child, tuple(inside) if at else ()
    return None


async def guard_click(session: Session, element: Found) -> None:
    """Applies the agent's guardrails to a click on the element."""
    if element.result["kind"] == "box":
        await guard_action(session, Tick(verb="check", target=target_of(element)), element, {})
    await guard_action(session, Click(target=target_of(element)), element, {})


@asynccontextmanager
async def giving_input(view: View, *, sends: bool = False) -> AsyncIterator[list[Any]]:
    """Wraps raw mouse or keyboard input: marks the page before it, and waits for the page after it.

    On exit, the yielded list holds the browser's form validation messages. `sends` marks an input that may
    send entered values, and refuses the input if the page has changed one of them.
    """
    page, frames, complaints = view.page, view.frames, list[Any]()
    view.history.accepts = lambda _: False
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
