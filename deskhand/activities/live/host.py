"""`ScreenHost`: the port at which a process offers its browsers' screens to the API."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from cryptography.exceptions import InvalidTag

from deskhand.activities.live.channel import (
    ANSWER,
    GREETING_SECONDS,
    LARGEST_REQUEST,
    REQUEST,
    Channel,
    ScreenAnswer,
    ScreenRequest,
)
from deskhand.browser.live.screen import LiveScreen
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import ScreenAddress
from deskhand.core.settings import Settings
from deskhand.storage.secrets import Vault


class ScreenHost:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._vault = settings, Vault(settings)
        self._screens: dict[str, LiveScreen] = {}
        self._address: ScreenAddress | None = None
        self._serving: set[asyncio.Task[None]] = set()

    def __getitem__(self, name: str) -> LiveScreen:
        if name not in self._screens:
            raise DeskhandError(Code.NOT_FOUND, "The browser has been given back.")
        return self._screens[name]

    @asynccontextmanager
    async def showing(self, name: str, session: Session) -> AsyncIterator[ScreenAddress | None]:
        """Offers the session's screen during the block. Yields its address, if this host is listening."""
        self._screens[name] = LiveScreen(session)
        try:
            yield self._address and self._address.model_copy(update={"name": name})
        finally:
            self._screens.pop(name).close()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        host, port = self._settings.live_host_and_port
        try:
            family, *_, found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server((str(found[0]), port), family=family)
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None)
            why = os.strerror(number) if number and number > 0 else "the name is not known"
            message = f"Cannot listen on {host}, port {port}: {why}. Change DESKHAND_LIVE_ADDRESS."
            raise DeskhandError(Code.INVALID_INPUT, message) from None
        with closing(await asyncio.start_server(self._accept, sock=listener)):
            host, port = _own_address() if host == "0.0.0.0" else host, listener.getsockname()[1]
            self._address = ScreenAddress(host=host, port=port)
            try:
                yield
            finally:
                for task in self._serving:
                    task.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._serving.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._serving.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A ValueError is not logged, since it may quote what a person has typed.
        with closing(writer), suppress(OSError, EOFError, ValueError):
            async with asyncio.timeout(GREETING_SECONDS):
                channel = await Channel.greet(reader, writer, self._vault, asks=False)
                try:
                    request = await channel.receive(REQUEST, LARGEST_REQUEST)
                except InvalidTag:
                    await channel.send(ANSWER, ScreenAnswer())  # The caller learns that its key is wrong.
                    return
            await channel.send(ANSWER, await self._answer(ScreenRequest.model_validate_json(request)))

    async def _answer(self, request: ScreenRequest) -> ScreenAnswer:
        try:
            if request.person is None:
                return ScreenAnswer(picture=await self[request.name].picture(request.after))
            await self[request.name].give(request.person, request.events)
        except DeskhandError as error:
            return ScreenAnswer(error=error.error)
        return ScreenAnswer()


def _own_address() -> str:
    """The address of this host's name, which in a container is that of the container."""
    with suppress(OSError):
        return socket.gethostbyname(socket.gethostname())
    return socket.gethostname()
