"""Clicks, drags and scrolls at page coordinates, under the same guardrails as `click`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Literal

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Page

from deskhand.browser.actions import entered_values
from deskhand.browser.page.targets import Found
from deskhand.browser.session import Session
from deskhand.browser.vision.elements import giving_input, guard_click
from deskhand.browser.vision.keyboard import as_sent
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.gestures import MODIFIERS, chord

Point = tuple[float, float]
Button = Literal["left", "right", "middle"]
_DRAG_STEPS = 8


class Mouse:
    """Mouse input for one session. It tracks the keys and buttons that are down, to release them later."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._keys: list[tuple[Page, str]] = []
        self._buttons: list[tuple[Page, Button]] = []

    async def click(
        self, at: Point, element: Found, button: Button, count: int, keys: tuple[str, ...]
    ) -> list[str]:
        """Clicks at the point, and returns the browser's form validation messages."""
        if button == "middle" and not element.result["link"] and not element.text.startswith("canvas"):
            message = "The middle button pastes, and the clipboard may hold a secret. Use it only on a link."
            raise DeskhandError(Code.ACTION_FAILED, message)
        await guard_click(self._session, element)
        view, sends = self._session.driver, element.result["kind"] == "other"
        single = (button, count) == ("left", 1)
        async with self._input(keys, sends=sends and not single) as (page, complaints):
            if sends and single:
                await entered_values.click(view, at)
            else:
                await page.mouse.click(*at, button=button, click_count=count)
        if element.result["kind"] == "box":
            await entered_values.adopt(view, element.frame, element.ref)
        return complaints

    async def move(self, to: Point) -> None:
        async with self._input() as (page, _):
            await page.mouse.move(*to, steps=_DRAG_STEPS if self._buttons else 1)

    async def hold(self, at: Point, element: Found, button: Button, *, down: bool) -> None:
        """Presses the button at the point if `down`, and otherwise releases it there."""
        await (self._guard_drag(element) if down else guard_click(self._session, element))
        async with self._input(sends=element.result["kind"] == "other") as (page, _):
            await page.mouse.move(*at)
            self._buttons = [(page, button)] if down else []
            await (page.mouse.down(button=button) if down else page.mouse.up(button=button))

    async def drag(self, path: Sequence[Point], element: Found, keys: tuple[str, ...]) -> None:
        await self._guard_drag(element)
        async with self._input(keys, sends=element.result["kind"] == "other") as (page, _):
            await page.mouse.move(*path[0])
            self._buttons = [(page, "left")]
            await page.mouse.down()
            # Libraries start a drag only after the pointer has gone a few pixels, and want more moves after.
            for point in path[1:]:
                await page.mouse.move(*point, steps=max(_DRAG_STEPS // (len(path) - 1), 1))
            await self._session.driver.call("nextFrame")
            self._buttons = []
            await page.mouse.up()

    async def scroll(self, at: Point, by: Point, keys: tuple[str, ...]) -> None:
        async with self._input(keys) as (page, _):
            await page.mouse.move(*at)
            await page.mouse.wheel(*by)
            await self._session.driver.call_all("scrollingOver")

    async def let_go(self, *, buttons: bool) -> None:
        """Releases the keys, and optionally the buttons, that an interrupted action left down."""
        with suppress(PlaywrightError):
            while self._keys:
                page, key = self._keys.pop()
                await page.keyboard.up(key)
            while buttons and self._buttons:
                page, button = self._buttons.pop()
                await page.mouse.move(-1, -1)  # A release over a control would be a click.
                await page.mouse.up(button=button)

    async def _guard_drag(self, element: Found) -> None:
        if element.result["secret"]:
            raise DeskhandError(
                Code.ACTION_FAILED, f"The {element.text} holds a secret, which is never dragged."
            )
        await self.let_go(buttons=True)
        await guard_click(self._session, element)

    @asynccontextmanager
    async def _input(
        self, keys: tuple[str, ...] = (), *, sends: bool = False
    ) -> AsyncIterator[tuple[Page, list[str]]]:
        view, held = self._session.driver, chord(keys)
        if any(key not in MODIFIERS for key in held):
            raise DeskhandError(Code.BAD_VALUE, "Only ctrl, alt, shift and cmd can be held meanwhile.")
        async with giving_input(view, sends=sends) as complaints:
            page = view.page
            for key in as_sent(held):
                self._keys.append((page, key))
                await page.keyboard.down(key)
            yield page, complaints
            await self.let_go(buttons=False)
