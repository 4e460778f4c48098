"""Gives each test's site a port that no earlier test of this process has had.

The tests share a store and a worker, which remember a site's logins, rejected passwords and outages by its
address.
"""

import socket

_given = set()


def new_listener(*_):
    """A listening socket. It ignores its arguments, so that it can be aiohttp's `socket_factory`."""
    while True:
        listener = socket.create_server(("127.0.0.1", 0))
        if (port := listener.getsockname()[1]) not in _given:
            _given.add(port)
            return listener
        listener.close()
