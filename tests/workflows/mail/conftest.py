"""Real mail servers on loopback."""

import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller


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
