"""The workbench sessions of one API process: one for each key, and a limited number of browsers."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from deskhand.authoring.workbench.replies import Reply
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings

if TYPE_CHECKING:
    from deskhand.authoring.workbench.editor import Editor

GONE_SECONDS = 150.0
"""With no request for this long, the author has gone. A hidden tab's timers run only once a minute."""
_CHECK_SECONDS = 1


@dataclass(eq=False)
class OpenSession:
    owner: str
    editor: "Editor"
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    seen_at: float = field(default_factory=time.monotonic)
    reply: Reply = field(default_factory=Reply)
    """The last command's reply. It is kept, since the request for a long command may be cut off."""
    replies: int = 0
    work: asyncio.Task[None] | None = None
    watch: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self.work and not self.work.done())

    @property
    def needs_browser(self) -> bool:
        return self.is_busy or self.editor.has_browser

    def require_resting(self) -> None:
        if self.is_busy:
            raise DeskhandError(Code.CONFLICT, "The last command is still under way.")

    def answer(self, reply: Reply) -> None:
        self.reply, self.replies = reply, self.replies + 1

    async def stop(self) -> None:
        if self.work and self.is_busy:
            self.work.cancel()
            await asyncio.wait([self.work])
            self.answer(Reply(notes=("The command was stopped.",)))


class Workbenches:
    def __init__(self, settings: Settings) -> None:
        self._most = settings.max_workbenches
        self._by_owner: dict[str, OpenSession] = {}

    def of(self, owner: str) -> OpenSession | None:
        return self._by_owner.get(owner)

    def find(self, owner: str, session_id: str) -> OpenSession:
        """Returns the owner's session, and notes that its author is still there."""
        if not (session := self.of(owner)) or session.id != session_id:
            raise DeskhandError(Code.NOT_FOUND, "The session has ended, or is not yours.")
        session.seen_at = time.monotonic()
        return session

    async def open(self, owner: str, editor: "Editor") -> OpenSession:
        if self.of(owner):
            raise DeskhandError(Code.CONFLICT, f'"{owner}" has a session already. End that one first.')
        self._require_room()
        self._by_owner[owner] = session = OpenSession(owner, editor)
        session.watch = asyncio.create_task(self._free_when_gone(session))
        try:
            await self._start(session, editor.open_home)
        except DeskhandError:
            await self.end(session)
            raise
        return session

    async def do(self, session: OpenSession, command: Callable[[], Awaitable[Reply]]) -> None:
        """Any command may open a browser, so one in a session that has none needs room."""
        session.require_resting()
        if not session.needs_browser:
            self._require_room()
        await self._start(session, command)

    async def end(self, session: OpenSession) -> None:
        if self.of(session.owner) is session:
            del self._by_owner[session.owner]
        if session.watch:
            session.watch.cancel()
        await session.stop()
        await session.editor.free_browser()

    async def close(self) -> None:
        self._most = 0
        await asyncio.gather(*map(self.end, [*self._by_owner.values()]))

    def _require_room(self) -> None:
        if not self._most:
            raise DeskhandError(Code.FORBIDDEN, "The workbench is off: DESKHAND_MAX_WORKBENCHES is 0.")
        if (
            len(owners := [each.owner for each in self._by_owner.values() if each.needs_browser])
            >= self._most
        ):
            raise DeskhandError(
                Code.CONFLICT,
                f"Every browser for authors is in use, by {', '.join(owners)}. Try again later, or ask the "
                "operator to raise DESKHAND_MAX_WORKBENCHES.",
            )

    async def _start(self, session: OpenSession, command: Callable[[], Awaitable[Reply]]) -> None:
        async def answered() -> None:
            session.answer(await command())

        session.work = work = asyncio.create_task(answered())
        await asyncio.wait([work])
        session.seen_at = time.monotonic()
        if not work.cancelled():
            work.result()

    async def _free_when_gone(self, session: OpenSession) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if session.needs_browser and time.monotonic() - session.seen_at > GONE_SECONDS:
                await session.stop()
                await asyncio.shield(session.editor.free_browser())
                note = "You were away, so the browser was closed. No held write was sent. The YAML is kept."
                session.answer(Reply(notes=(note,)))
