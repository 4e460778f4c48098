"""The codec that encrypts Temporal's payloads, with keys that can be rotated."""

import hmac
import logging
import secrets
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import SecretStr
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadCodec

from deskhand.core.errors import Code, DeskhandError

SHORTEST_KEY = 32
NO_KEY = "none"
"""If this word is the first key, payloads are sent unencrypted, and the other keys only decrypt."""
ENCRYPTED = b"binary/encrypted"
_KEY_ID = "encryption-key-id"
_NONCE_BYTES = 12
log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # A command that keeps no log prints the error itself.


def _derived(phrase: str, purpose: bytes) -> bytes:
    return hmac.digest(phrase.encode(), purpose, "sha256")


class Encryption(PayloadCodec):
    """Encrypts with AES-256-GCM and the first key.

    Each payload names the key that encrypted it. An unencrypted payload is read as it is.
    """

    def __init__(self, keys: SecretStr | None) -> None:
        phrases = [each.strip() for each in keys.get_secret_value().split(",")] if keys else []
        self._encrypts = bool(phrases) and phrases[0] != NO_KEY
        phrases = phrases if self._encrypts else phrases[1:]
        if any(len(phrase) < SHORTEST_KEY for phrase in phrases):
            raise DeskhandError(
                Code.INVALID_INPUT,
                f"DESKHAND_PAYLOAD_KEYS takes keys of at least {SHORTEST_KEY} characters, separated by "
                "commas. Make one with: openssl rand -base64 32",
            )
        self._keys = {
            _derived(phrase, b"id").hex()[:12].encode(): AESGCM(_derived(phrase, b"payloads"))
            for phrase in phrases
        }
        self._last_missing_key: bytes | None = None

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [self._encrypted(each) if self._encrypts else each for each in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            self._decrypted(each) if each.metadata.get("encoding") == ENCRYPTED else each for each in payloads
        ]

    def _encrypted(self, payload: Payload) -> Payload:
        name, key = next(iter(self._keys.items()))
        nonce = secrets.token_bytes(_NONCE_BYTES)
        data = nonce + key.encrypt(nonce, payload.SerializeToString(), None)
        return Payload(metadata={"encoding": ENCRYPTED, _KEY_ID: name}, data=data)

    def _decrypted(self, payload: Payload) -> Payload:
        name = payload.metadata.get(_KEY_ID, b"")
        if not (key := self._keys.get(name)):
            message = (
                f"A payload is encrypted with the key {name[:12].decode(errors='replace')}, which is not in "
                "DESKHAND_PAYLOAD_KEYS. Callers and workers need every key that a kept history uses."
            )
            if name != self._last_missing_key:  # A worker logs only the type of an error that fails its task.
                self._last_missing_key = name
                log.error(message)
            raise DeskhandError(Code.INVALID_INPUT, message)
        data = payload.data
        try:
            return Payload.FromString(key.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None))
        except (InvalidTag, ValueError):
            raise DeskhandError(Code.INVALID_INPUT, "A payload was changed after it was encrypted.") from None
