"""Finds what is at a point of the page for an author. The page gets no mouse event from it."""

from collections.abc import Sequence
from contextlib import suppress

from deskhand.browser.authoring.targets_on_show import ShownControl, usable_controls
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import element_at
from deskhand.core.base_model import Model
from deskhand.core.screens import Wheel


class ShownText(Model):
    text: str
    row: dict[str, str] | None
    """The `in_row` of the table row that has the text."""


async def pointed_at(
    session: Session, point: tuple[float, float], words: Sequence[str]
) -> ShownControl | ShownText | None:
    """Returns None where there is no text, a secret, or a control that no target finds alone."""
    with translated(), suppress(DocumentGone):
        element = await element_at(session.driver, point)
        seen = await element.call("pointedAt", words)
        if "control" in seen:
            return next(iter(await usable_controls(session, element.frame, [seen["control"]])), None)
        if seen["text"] and session.scrubber.value(seen) == seen:
            return ShownText(**seen)
    return None


async def scroll_at(session: Session, wheel: Wheel) -> None:
    with translated(), suppress(DocumentGone):
        element = await element_at(session.driver, (wheel.x, wheel.y))
        if not await element.call("scrollAround", wheel.right, wheel.down) and element.frame.parent_frame:
            await in_page.call(element.frame.page.main_frame, "scrollAround", "", wheel.right, wheel.down)
