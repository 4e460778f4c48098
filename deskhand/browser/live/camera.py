"""`Camera`: takes pictures of a session's current tab, and paints over the secrets in them.

A screenshot for the store masks secrets by restyling the page, which a step under way would notice. So the
camera only measures where they are, before and after each capture, and drops a picture in which they moved.
"""

import asyncio
import base64
import io
from contextlib import suppress

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Frame

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.view import View
from deskhand.guardrails.scrubber import Scrubber

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""
_QUALITY = 70
_MARGIN = 3
_CAPTURE_SECONDS = 3
_INNER_FRAME_SECONDS = 1


class Camera:
    def __init__(self, view: View, scrubber: Scrubber) -> None:
        self._view, self._scrubber = view, scrubber
        self._is_secret: dict[str, bool] = {}
        self._known_secrets = 0

    async def take(self) -> str | None:
        """Returns a JPEG in base64, or None if the page is changing or does not answer."""
        tab = self._view.tab
        if tab.navigating:
            return None
        with suppress(DocumentGone, PlaywrightError, TimeoutError):
            async with asyncio.timeout(_CAPTURE_SECONDS):
                # Only the driver opens a tab's own session, so that no two are opened at once.
                cdp = tab.cdp or await tab.page.context.new_cdp_session(tab.page)
                try:
                    is_same_document, boxes = tab.same_document(), await self._secrets(tab.page.frames)
                    options = {"format": "jpeg", "quality": _QUALITY, "optimizeForSpeed": True}
                    jpeg: str = (await cdp.send("Page.captureScreenshot", options))["data"]
                finally:
                    if cdp is not tab.cdp:
                        await cdp.detach()
                if boxes == await self._secrets(tab.page.frames) and is_same_document():
                    return await asyncio.to_thread(_painted_over, jpeg, boxes) if boxes else jpeg
        return None

    async def _secrets(self, frames: list[Frame]) -> list[Box]:
        return [box for boxes in await asyncio.gather(*map(self._secrets_in, frames)) for box in boxes]

    async def _secrets_in(self, frame: Frame) -> list[Box]:
        if not frame.parent_frame:
            return (await self._scan(frame))[1]
        width, boxes = 0, None
        with suppress(DocumentGone, TimeoutError):
            async with asyncio.timeout(_INNER_FRAME_SECONDS):
                width, boxes = await self._scan(frame) if frame.url else (0, [])
        if boxes == [] or not (place := await (await in_page.element_of(frame)).bounding_box()):
            return []
        x, y = place["x"], place["y"]
        # A frame that cannot be read, or is scaled or padded, is hidden as a whole.
        if boxes is None or (border := abs(place["width"] - width)) > 4 * _MARGIN:
            return [(x, y, x + place["width"], y + place["height"])]
        return [(x + a, y + b, x + c + border, y + d + border) for a, b, c, d in boxes]

    async def _scan(self, frame: Frame) -> tuple[int, list[Box]]:
        count = len(self._scrubber.patterns())
        width, texts = await in_page.call(frame, "textsInView", not count)
        if count != self._known_secrets or len(self._is_secret) > 10_000:
            self._known_secrets, self._is_secret = count, {}
        for text, *_ in texts:
            if text is not None and text not in self._is_secret:
                self._is_secret[text] = self._scrubber.text(text) != text
        return width, [tuple(box) for text, *box in texts if text is None or self._is_secret[text]]


def _painted_over(jpeg: str, boxes: list[Box]) -> str:
    from PIL import Image, ImageDraw

    image, painted = Image.open(io.BytesIO(base64.b64decode(jpeg))), io.BytesIO()
    for left, top, right, bottom in boxes:
        box = left - _MARGIN, top - _MARGIN, right + _MARGIN, bottom + _MARGIN
        ImageDraw.Draw(image).rectangle(box, fill="#555")
    image.save(painted, "JPEG", quality=_QUALITY)
    return base64.b64encode(painted.getvalue()).decode()
