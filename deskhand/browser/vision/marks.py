"""Finds the boxes to number on a screenshot, for a model that cannot aim."""

from contextlib import suppress

from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.view import TIMEOUT, View
from deskhand.browser.runtime.errors import translated
from deskhand.browser.vision.rendering import Region

MOST_MARKS = 300


async def controls_in_sight(view: View, size: tuple[int, int]) -> list[Region]:
    """Returns the controls of all frames whose centres are in the screenshot."""
    with translated():
        found = await view.until(lambda: view.call_all("controlsInSight"), TIMEOUT, dialogs=False)
    boxes: list[Region] = []
    for frame, own in found:
        outer: Region = (0, 0, *size)
        with suppress(PlaywrightError):  # The frame has gone.
            if frame.parent_frame:
                if not (box := await (await frame.frame_element()).bounding_box()):
                    continue
                outer = box["x"], box["y"], box["width"], box["height"]
            boxes += [(outer[0] + left, outer[1] + top, wide, tall) for left, top, wide, tall in own]
    shown = [
        box for box in boxes if all(0 <= at < most for at, most in zip(centre_of(box), size, strict=True))
    ]
    return shown[:MOST_MARKS]


def centre_of(box: Region) -> tuple[int, int]:
    return round(box[0] + box[2] / 2), round(box[1] + box[3] / 2)
