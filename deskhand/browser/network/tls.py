"""TLS for sites with a private CA or a client certificate, which Chromium cannot be given per context.

For such a site the proxy makes the TLS connection and checks the server's certificate and name.
Chromium talks TLS to a bridge behind the tunnel, so the resend guard works as on any other site.
"""

import asyncio
import base64
import hashlib
import secrets
import socket
import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.site import Tls

_BRIDGE_KEY = ec.generate_private_key(ec.SECP256R1())
_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def bridge_pin() -> str:
    """The SPKI hash of the bridge's key, which Chromium is told to trust. Each process makes a new key."""
    public = _BRIDGE_KEY.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(public).digest()).decode()


class TlsBridge:
    """Ends Chromium's TLS connection locally, and makes another to the server with the site's settings."""

    def __init__(self, site: str, tls: Tls) -> None:
        self._context = ssl.create_default_context()
        # Many company CAs lack an extension that this flag requires and that browsers do not.
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._relays: set[asyncio.Task[None]] = set()
        requirement = "tls.ca must be a certificate"
        try:
            if tls.ca:
                self._context.load_verify_locations(cadata=tls.ca)
            requirement = "tls.certificate and tls.key must be a certificate and its key, with no passphrase,"
            if tls.certificate and tls.key:
                key = pem.load_pem_private_key(tls.key.encode(), None)
                _load_certificate(self._context, tls.certificate.encode(), key)
        except (ssl.SSLError, ValueError, TypeError):
            raise DeskhandError(
                Code.INVALID_INPUT, f'In the site "{site}", {requirement} in PEM form.'
            ) from None

    async def secure(self, connected: socket.socket, host: str) -> socket.socket:
        """Verifies the server over `connected`, and returns the socket that the tunnel should use instead."""
        server = await asyncio.open_connection(sock=connected, ssl=self._context, server_hostname=host)
        tunnel_end, bridge_end = socket.socketpair()
        relay = asyncio.create_task(_relay(bridge_end, server))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        return tunnel_end


async def _relay(bridge_end: socket.socket, server: _Stream) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    try:
        with suppress(OSError):
            transport, _ = await loop.connect_accepted_socket(
                lambda: protocol, bridge_end, ssl=_bridge_context()
            )
            writer = asyncio.StreamWriter(transport, protocol, reader, loop)
            await asyncio.gather(_pump(reader, server[1]), _pump(server[0], writer))
    finally:
        server[1].close()


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while (data := await source.read(1 << 16)) and not sink.is_closing():
            sink.write(data)
            await sink.drain()
    sink.close()


@cache
def _bridge_context() -> ssl.SSLContext:
    """The bridge's server-side TLS context, with a self-signed certificate."""
    from cryptography import x509

    name, now = x509.Name.from_rfc4514_string("CN=Deskhand"), datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        name, name, _BRIDGE_KEY.public_key(), 1, now - timedelta(days=1), now + timedelta(days=365)
    ).sign(_BRIDGE_KEY, hashes.SHA256())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _load_certificate(context, certificate.public_bytes(pem.Encoding.PEM), _BRIDGE_KEY)
    return context


def _load_certificate(context: ssl.SSLContext, certificate: bytes, key: PrivateKeyTypes) -> None:
    """Loads a certificate and its key.

    OpenSSL reads keys only from files, so the temporary file is encrypted with a passphrase that stays in
    memory.
    """
    phrase = secrets.token_hex().encode()
    locked = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(phrase))
    with tempfile.NamedTemporaryFile() as file:
        file.write(locked + certificate)
        file.flush()
        context.load_cert_chain(file.name, password=phrase)
