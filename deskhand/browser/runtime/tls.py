"""Private CAs and client certificates, which Chromium cannot be given for one context.

For such a site the proxy makes the TLS connection and checks the server's certificate and name.
Chromium talks TLS to a bridge behind the tunnel, so the fuse sees what it sees on any other site.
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
    """Names the one key that Chromium takes on trust. It is made anew by each process."""
    public = _BRIDGE_KEY.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(public).digest()).decode()


class TlsBridge:
    def __init__(self, site: str, tls: Tls) -> None:
        self._context = ssl.create_default_context()
        # Many a company's CA lacks an extension that this flag asks for and that no browser does.
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._relays: set[asyncio.Task[None]] = set()
        wanted = "tls.ca must be a certificate"
        try:
            if tls.ca:
                self._context.load_verify_locations(cadata=tls.ca)
            wanted = "tls.certificate and tls.key must be a certificate and its key, with no passphrase,"
            if tls.certificate and tls.key:
                key = pem.load_pem_private_key(tls.key.encode(), None)
                _present(self._context, tls.certificate.encode(), key)
        except (ssl.SSLError, ValueError, TypeError):
            raise DeskhandError(Code.INVALID_INPUT, f'In the site "{site}", {wanted} in PEM form.') from None

    async def secure(self, connected: socket.socket, host: str) -> socket.socket:
        """The socket for the tunnel, once the server has proved who it is."""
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
                lambda: protocol, bridge_end, ssl=_own_context()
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
def _own_context() -> ssl.SSLContext:
    from cryptography import x509

    name, now = x509.Name.from_rfc4514_string("CN=Deskhand"), datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        name, name, _BRIDGE_KEY.public_key(), 1, now - timedelta(days=1), now + timedelta(days=365)
    ).sign(_BRIDGE_KEY, hashes.SHA256())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _present(context, certificate.public_bytes(pem.Encoding.PEM), _BRIDGE_KEY)
    return context


def _present(context: ssl.SSLContext, certificate: bytes, key: PrivateKeyTypes) -> None:
    """OpenSSL reads a key only from a file, so it lies there under a passphrase that is never written."""
    phrase = secrets.token_hex().encode()
    locked = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(phrase))
    with tempfile.NamedTemporaryFile() as file:
        file.write(locked + certificate)
        file.flush()
        context.load_cert_chain(file.name, password=phrase)
