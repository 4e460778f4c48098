"""Real mail servers on loopback."""

import imaplib
import socket
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller

from tests.support.rig import until

SENDER = "no-reply@shop.example.com"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Smtp:
    """Keeps the messages that it gets. While it is `busy`, it refuses them for now."""

    def __init__(self):
        self.port, self.messages, self.busy, self.refused = free_port(), [], False, 0

    def url(self, to):
        return f"mailto://127.0.0.1:{self.port}?from=deskhand@example.com&to={to}@example.com&format=text"

    def to(self, name):
        return [each for each in self.messages if each["To"] == f"{name}@example.com"]

    async def handle_DATA(self, server, session, envelope):
        if self.busy:
            self.refused += 1
            return "451 Try again later"
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def smtp():
    server = Smtp()
    controller = Controller(server, hostname="127.0.0.1", port=server.port, server_hostname="localhost")
    controller.start()
    yield server
    controller.stop()


class Imap:
    """pymap, with one account. Messages are put into its inbox as a mail server would."""

    username, password = "robot@example.com", "m41l-pa55w0rd"

    def __init__(self, folder):
        self.port, self.authority, self.certificate = free_port(), folder / "ca.pem", folder / "server.pem"
        authority, self.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.certificate)
        self.tls.load_cert_chain(self.certificate)

    def connect(self):
        client = imaplib.IMAP4("127.0.0.1", self.port)
        client.login(self.username, self.password)
        return client

    def deliver(self, text, *, sender=SENDER, subject="Sign in", to=username, html=False, age=0):
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = sender, to, subject
        message.set_content(text, subtype="html" if html else "plain", cte="quoted-printable")
        with self.connect() as client:
            assert client.append("INBOX", None, time.time() - age, message.as_bytes())[0] == "OK"

    def is_up(self):
        with suppress(OSError), self.connect():
            return True
        return False


@pytest.fixture(scope="module")
async def imap(tmp_path_factory):
    server = Imap(tmp_path_factory.mktemp("imap"))
    command = [Path(sys.executable).with_name("pymap"), "--host", "127.0.0.1", "--port", str(server.port)]
    command += ["--cert", server.certificate, "--key", server.certificate]
    command += ["--no-service", "admin", "--no-service", "managesieve", "dict"]
    with subprocess.Popen(
        [*command, "--demo-user", server.username, "--demo-password", server.password]
    ) as process:
        try:
            await until(server.is_up)
            yield server
        finally:
            process.kill()
