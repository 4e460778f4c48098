"""`LiveScreen`: gives a session's pictures to its watchers on request, and a person's input to its page."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from deskhand.browser.live.camera import Camera
from deskhand.browser.live.controls import Controls
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import LONGEST_LOOK_SECONDS, Input, Picture

_BUSY_PAUSE = 0.03
_IDLE_PAUSE = 0.1
_BUSY_SECONDS = 1
"""For this long after an input or a change, pictures follow each other quickly."""


class LiveScreen:
    def __init__(self, session: Session) -> None:
        self._session, self._camera = session, Camera(session.driver, session.scrubber)
        self._controls: Controls | None = None
        self._jpeg: str | None = None
        self._taken_at = self._changed_at = 0.0
        self._taking, self._stirred = asyncio.Lock(), asyncio.Event()
        self._is_closed = False

    def close(self) -> None:
        """No picture is given from now on, since the session may go to another run."""
        self._is_closed, self._jpeg = True, None

    @asynccontextmanager
    async def worked_by(self, controls: Controls) -> AsyncIterator[None]:
        """Inside the block, the screen takes input."""
        self._controls = controls
        try:
            yield
        finally:
            self._controls = None
            await controls.close()

    async def give(self, person: str, events: Sequence[Input]) -> None:
        if not self._controls or self._is_closed:
            raise DeskhandError(Code.CONFLICT, "The browser takes no input now. Take over the run first.")
        try:
            await self._controls.give(person, events)
        finally:
            self._changed_at = time.monotonic()
            self._stirred.set()

    async def picture(self, after: str = "") -> Picture:
        """Waits for a picture whose tag is not `after`. If the page stays as it is, gives the same one."""
        asked = time.monotonic()
        while True:
            await self._refresh()
            if self._is_closed:
                raise DeskhandError(Code.NOT_FOUND, "The browser has been given back.")
            picture = self._current()
            if picture.tag != after or time.monotonic() - asked > LONGEST_LOOK_SECONDS:
                return picture

    async def _refresh(self) -> None:
        """Takes the next picture. All who are waiting meanwhile share it."""
        seen = self._taken_at
        async with self._taking:
            if self._taken_at != seen:
                return
            now = time.monotonic()
            pause = _BUSY_PAUSE if now - self._changed_at < _BUSY_SECONDS else _IDLE_PAUSE
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), max(seen + pause - now, 0.001))
            self._stirred.clear()
            is_blocked = self._is_closed or (self._controls and self._controls.is_blocked)
            if not is_blocked and (jpeg := await self._camera.take()) and jpeg != self._jpeg:
                self._jpeg, self._changed_at = jpeg, time.monotonic()
            self._taken_at = time.monotonic()

    def _current(self) -> Picture:
        controls, session = self._controls, self._session
        picture = Picture(
            tag="",
            jpeg=self._jpeg,
            url=session.scrubber.text(session.driver.url)[:2000],
            held_by=controls.person if controls else None,
            is_free=bool(controls and not controls.person),
            prompt=controls.prompt if controls else None,
            notices=controls.notices if controls else (),
        )
        tag = hashlib.sha256(picture.model_dump_json().encode()).hexdigest()[:16]
        return picture.model_copy(update={"tag": tag})
