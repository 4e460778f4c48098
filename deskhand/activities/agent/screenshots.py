"""The agent's screen actions: taking screenshots, and mouse and keyboard input at their coordinates."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from deskhand.activities.agent.messages import MoveCall
from deskhand.activities.browser.leases import Lease
from deskhand.activities.browser.steps import local_copy
from deskhand.agent import moves
from deskhand.agent.calls import Gesture
from deskhand.browser.vision.keyboard import type_text
from deskhand.browser.vision.screen import Screen, ScreenCapture
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.playbooks.gestures import Type, Viewport, parse_action
from deskhand.storage.store import Store

_NO_SCREENSHOT = (
    "No screenshot could be taken of it. That undoes nothing: take another before you repeat an action."
)


@dataclass(frozen=True)
class ScreenActions:
    """The screen of the leased browser, as one move of the agent uses it."""

    call: MoveCall
    lease: Lease
    store: Store

    @property
    def screen(self) -> Screen:
        size, own = self.call.options.viewport, self.lease.session.driver.page.viewport_size
        if not size and own and self.call.mode == "dom":  # Coordinates refer to the page's current size.
            size = own["width"], own["height"]
        screen = Screen.of(
            self.lease.session, Viewport(width=size[0], height=size[1]) if size else Viewport()
        )
        if self.call.mode != "vision":  # A cell cannot see a dialog, so none is held open for it.
            self.lease.session.driver.hold_dialog = None
        return screen

    @property
    def blocked(self) -> bool:
        """Whether a native dialog is being held open for the model to answer."""
        return self.call.mode == "vision" and self.screen.blocked

    @property
    def description(self) -> str:
        """The last gesture in words."""
        return self.screen.words if self.call.mode != "code" else ""

    async def look(self) -> ScreenCapture:
        """Takes a screenshot.

        If that fails after an action, the capture has no `png` and no error is raised, because a model that
        is told of a failure would repeat the action.
        """
        try:
            return await self.screen.look()
        except DeskhandError as error:
            asked = moves.only_looks(self.call.move)
            if asked or error.code not in (Code.ACTION_FAILED, Code.TIMED_OUT):
                raise
            session = self.lease.session
            return ScreenCapture(b"", session.scrubber.text(session.driver.url), "", _NO_SCREENSHOT)

    async def perform(self, gesture: Gesture, secrets: Mapping[str, str]) -> None:
        session, action = self.lease.session, parse_action(gesture.action)
        if isinstance(action, Type):
            # The focus may be in any frame.
            urls = [
                frame.url for frame in session.driver.frames if origin_of(frame.url) in session.gate.origins
            ]
            require_secret_origin(self.call, action.text, urls)
        if isinstance(action, Type) and self.call.mode == "code":
            await type_text(session, action.text, secrets)
        else:
            copy = partial(local_copy, self.store, self.lease, given=self.call.files)
            await self.screen.perform(action, secrets, list(self.call.files), copy)

    @asynccontextmanager
    async def by_name(self) -> AsyncIterator[None]:
        """Holds no dialog open during an action that is not a gesture, which would otherwise wait forever."""
        driver = self.lease.session.driver
        if self.call.mode == "vision":
            await self.screen.clear()
        held, driver.hold_dialog = driver.hold_dialog, None
        try:
            yield
        finally:
            driver.hold_dialog = driver.hold_dialog or held


def require_secret_origin(call: MoveCall, text: str, urls: Iterable[str]) -> None:
    """Raises if `text` holds a secret that the caller has restricted to other origins than these."""
    origins = {origin_of(url) for url in urls}
    for name, allowed in call.options.secret_origins.items():
        if f"${{secret.{name}}}" in text and not origins <= set(allowed):
            raise DeskhandError(Code.BAD_VALUE, f'The secret "{name}" is typed only on {", ".join(allowed)}.')
