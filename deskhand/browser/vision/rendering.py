"""Scales and crops a screenshot and draws a popup on it, using a separate browser page."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from html import escape

from playwright.async_api import BrowserContext, Page
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.view import View
from deskhand.browser.vision.popups import ROW, PopupPart

Region = tuple[float, float, float, float]
"""Left, top, width and height."""

_STYLE = f"""
body {{ margin: 0; overflow: hidden; background: #fff }}
body * {{ position: absolute; box-sizing: border-box }}
main {{ overflow: hidden }}
section {{ background: #fff; border: 1px solid #444; border-radius: 4px; box-shadow: 0 4px 16px #0007 }}
div {{ height: {ROW}px; font: 15px/{ROW}px sans-serif; padding: 0 8px; white-space: pre; overflow: hidden }}
.current {{ background: #1967d2; color: #fff }}
aside {{ outline: 1px solid #d6006e }}
b {{ font: bold 11px/12px sans-serif; padding: 0 2px; color: #fff; background: #d6006e }}
.disabled {{ color: #999 }}
.more {{ background: #eee; text-align: center }}
.field {{ outline: 2px solid #1967d2; outline-offset: -2px }}
.button {{ background: #dde7f8; outline: 1px solid #1967d2; border-radius: 4px; text-align: center }}
"""


class ScreenshotRenderer:
    """Draws in a browser context that shares nothing with the site's, runs no script and has no network."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._context: BrowserContext | None = None
        self._page: Page | None = None

    async def draw(
        self,
        png: bytes,
        size: tuple[int, int],
        parts: Sequence[PopupPart] = (),
        region: Region | None = None,
        marks: Sequence[Region] = (),
    ) -> bytes:
        """Returns the picture at `size` with the popup's parts on it, and with `marks` numbered from 1.

        A `region` is enlarged to fit `size`.
        """
        left, top, wide, tall = region or (0, 0, *size)
        scale = min(size[0] / wide, size[1] / tall)
        picture = f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" {_at(0, 0, *size)}>'
        moved = f"transform-origin: 0 0; transform: scale({scale}) translate({-left}px, {-top}px)"
        page = await self._open()
        await page.set_viewport_size(
            {"width": max(round(wide * scale), 1), "height": max(round(tall * scale), 1)}
        )
        await page.set_content(
            f"<!doctype html><meta charset=utf-8><style>{_STYLE}</style>"
            f'<main style="width: {size[0]}px; height: {size[1]}px; {moved}">'
            f"{picture * bool(png)}{_drawn(parts)}{_numbered(marks)}</main>"
        )
        return await page.screenshot()

    async def close(self) -> None:
        context, self._context, self._page = self._context, None, None
        if context:
            with suppress(PlaywrightError):
                await context.close()

    async def _open(self) -> Page:
        browser = self._view.context.browser
        assert browser
        self._context = self._context or await browser.new_context(java_script_enabled=False, offline=True)
        self._page = self._page or await self._context.new_page()
        return self._page


def _drawn(parts: Sequence[PopupPart]) -> str:
    if not parts:
        return ""
    left, top = min(part.left for part in parts) - 6, parts[0].top - 6
    right, bottom = max(part.left + part.width for part in parts) + 6, parts[-1].top + ROW + 6
    rows = [
        f"<div class={it.role} {_at(it.left, it.top, it.width, ROW)}>{escape(it.label)}</div>" for it in parts
    ]
    return f"<section {_at(left, top, right - left, bottom - top)}></section>{''.join(rows)}"


def _numbered(marks: Sequence[Region]) -> str:
    return "".join(
        f'<aside {_at(*box)}></aside><b style="left: {box[0]}px; top: {max(box[1] - 9, 0)}px">{number}</b>'
        for number, box in enumerate(marks, 1)
    )


def _at(left: float, top: float, width: float, height: float) -> str:
    return f'style="left: {left}px; top: {top}px; width: {width}px; height: {height}px"'
