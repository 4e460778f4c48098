"""Reaching a host through an HTTP proxy. CONNECT leaves the bytes alone, so nothing is sent again."""

import asyncio
import base64
import re
import socket

from deskhand.playbooks.site import Upstream

_LONGEST_HEAD = 16_384


async def connect_through(opened: socket.socket, upstream: Upstream, host: str, port: int) -> None:
    if not re.fullmatch(r"[\w.:-]+", host, re.ASCII):
        raise ConnectionError("the host's name is not valid")
    loop, target = asyncio.get_running_loop(), f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if upstream.username:
        token = base64.b64encode(f"{upstream.username}:{upstream.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {token}")
    await loop.sock_sendall(opened, "\r\n".join([*lines, "", ""]).encode())
    head = b""
    while b"\r\n\r\n" not in head and len(head) < _LONGEST_HEAD:
        if not (more := await loop.sock_recv(opened, _LONGEST_HEAD)):
            break
        head += more
    if not (status := re.match(rb"HTTP/1\.\d (\d{3})", head)):
        raise ConnectionError(f"{upstream.server} did not answer as an HTTP proxy")
    if not status[1].startswith(b"2"):
        advice = ". Check proxy.username and proxy.password" if status[1] == b"407" else ""
        raise ConnectionError(f"the proxy {upstream.server} answered HTTP {status[1].decode()}{advice}")
