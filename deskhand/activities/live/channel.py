"""The connection between the API and a process that has browsers: one request, and one answer.

Each side sends a random salt. The key of the connection is derived from both salts and the seal key, and both
messages are encrypted with it. So only a holder of the seal key can ask or answer, and nothing can be
replayed.
"""

import asyncio
import secrets
from contextlib import closing
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.screens import LONGEST_LOOK_SECONDS, Input, Picture, ScreenAddress
from deskhand.storage.secrets import Vault

GREETING_SECONDS = 3
LARGEST_REQUEST = 2 * 2**20
_LARGEST_ANSWER = 32 * 2**20
_ANSWER_SECONDS = LONGEST_LOOK_SECONDS + 20
_SALT_BYTES = 16
REQUEST, ANSWER = bytes(12), bytes(11) + b"\1"
"""The nonces of the two messages. No key serves more than one connection."""


class ScreenRequest(Model):
    """Asks for a picture, or with `person`, gives that person's input."""

    name: str
    after: str = ""
    person: str | None = None
    events: tuple[Input, ...] = ()


class ScreenAnswer(Model):
    picture: Picture | None = None
    error: Error | None = None


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, key: AESGCM) -> None:
        self._reader, self._writer, self._key = reader, writer, key

    @classmethod
    async def greet(
        cls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, vault: Vault, *, asks: bool
    ) -> Self:
        writer.write(ours := secrets.token_bytes(_SALT_BYTES))
        theirs = await reader.readexactly(_SALT_BYTES)
        salts = ours + theirs if asks else theirs + ours
        return cls(reader, writer, AESGCM(bytes.fromhex(vault.fingerprint(f"live view {salts.hex()}"))))

    async def send(self, nonce: bytes, message: Model) -> None:
        sealed = self._key.encrypt(nonce, message.model_dump_json().encode(), None)
        self._writer.write(len(sealed).to_bytes(4) + sealed)
        await self._writer.drain()

    async def receive(self, nonce: bytes, limit: int) -> bytes:
        """Raises InvalidTag unless the message comes from a holder of the seal key."""
        if (length := int.from_bytes(await self._reader.readexactly(4))) > limit:
            raise InvalidTag
        return self._key.decrypt(nonce, await self._reader.readexactly(length), None)


async def ask(vault: Vault, address: ScreenAddress, request: ScreenRequest) -> Picture | None:
    place = f"The browser's process at {address.host}:{address.port}"
    try:
        async with asyncio.timeout(GREETING_SECONDS) as limit:
            reader, writer = await asyncio.open_connection(address.host, address.port)
            with closing(writer):
                channel = await Channel.greet(reader, writer, vault, asks=True)
                limit.reschedule(asyncio.get_running_loop().time() + _ANSWER_SECONDS)
                await channel.send(REQUEST, request)
                answer = ScreenAnswer.model_validate_json(await channel.receive(ANSWER, _LARGEST_ANSWER))
    except InvalidTag:
        message = f"{place} has another seal key. Give it and the API the same DESKHAND_SEAL_KEY."
        raise DeskhandError(Code.CONFLICT, message) from None
    except (OSError, EOFError):
        advice = (
            "If it is on another host, set DESKHAND_LIVE_ADDRESS there to an address that the API can reach."
        )
        raise DeskhandError(Code.CONFLICT, f"{place} does not answer. {advice}") from None
    if answer.error:
        raise DeskhandError.of(answer.error)
    return answer.picture
