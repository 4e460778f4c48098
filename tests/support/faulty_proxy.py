"""A keep-alive HTTP/1.1 reverse proxy that fails the way networks and gateways do.

with FaultyProxy(upstream_port) as proxy:
    proxy.arm("drop_after_commit", method="POST", path="/admin/shop/refund/add/")
    ...  # use proxy.url as the site's address
"""

import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.apps.ports import new_listener

FAULTS = (
    "drop_before_commit",
    "drop_after_commit",
    "502_after_commit",
    "504_then_commit",
    "slow_answer",
    "banner_without_commit",
    "expired_login",
)
_SECONDS = {"504_then_commit": 2, "slow_answer": 7}
_HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "accept-encoding"}
_BANNER = b'<ul class="messagelist"><li class="success">The record was added successfully.</li></ul>'


@dataclass
class Logged:
    method: str
    path: str
    """With its query."""
    body: bytes
    fault: str | None = None
    status: int | None = None
    """The site's answer. None if the request has not reached it."""
    at: float = field(default_factory=time.monotonic)


@dataclass
class Armed:
    fault: str | None = None
    method: str = "POST"
    path: str = "*"
    seconds: float = 0
    before: Callable[[], object] | None = None
    after: Callable[[], object] | None = None
    fired: threading.Event = field(default_factory=threading.Event)
    """Set when a request has matched."""
    done: threading.Event = field(default_factory=threading.Event)
    """Set when the fault has played out, a late commit included."""


class FaultyProxy:
    def __init__(self, upstream_port, *, latency=0.0, session_cookie="sessionid"):
        self.upstream_port = upstream_port
        self.latency = latency
        """Seconds added to each request: half on the way in, half on the way out."""
        self.session_cookie = session_cookie
        self.log = []
        self.armed = []
        self.down = None
        """While it is set, every request gets this HTTP status, or with "drop" no answer."""
        self.login_expired = False
        self.banner_path = None
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.connections = set()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = new_listener()
        self._server.proxy = self
        self.port = self._server.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def arm(self, fault=None, *, method="POST", path="*", seconds=None, before=None, after=None):
        """Apply a fault, or only the hooks, to the next request that matches. `path` is a glob.

        `before` runs when the request has arrived, and `after` when the site has answered it but the
        browser has not heard. Both run in the proxy's thread, and may block.
        """
        if fault is not None and fault not in FAULTS:
            raise ValueError(f"Unknown fault {fault!r}. Choose from: {', '.join(FAULTS)}.")
        armed = Armed(
            fault, method, path, _SECONDS.get(fault, 0) if seconds is None else seconds, before, after
        )
        with self.lock:
            self.armed.append(armed)
        return armed

    def reset(self):
        """Forget the log and every fault."""
        with self.lock:
            self.log, self.armed, self.login_expired, self.banner_path = [], [], False, None

    def take(self, method, path):
        with self.lock:
            for index, armed in enumerate(self.armed):
                if armed.method == method and fnmatchcase(path, armed.path):
                    return self.armed.pop(index)
        return Armed()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.proxy = self.server.proxy
        self.proxy.connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.proxy.connections.discard(self.connection)

    def relay(self):
        self.route = self.path.partition("?")[0]
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            self.drop()
            return
        if down := self.proxy.down:
            self.proxy.log.append(Logged(self.command, self.path, body, "down"))
            self.drop() if down == "drop" else self.answer(down, body=b"Try again later")
            return
        armed = self.proxy.take(self.command, self.route)
        logged = Logged(self.command, self.path, body, armed.fault)
        self.proxy.log.append(logged)
        armed.fired.set()
        try:
            self.proxy.closing.wait(self.proxy.latency / 2)
            if armed.before:
                armed.before()
            self.play(armed, logged)
        finally:
            armed.done.set()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = relay

    def play(self, armed, logged):
        match armed.fault:
            case "drop_before_commit":
                self.drop()
            case "drop_after_commit":
                self.forward(armed, logged)
                self.drop()
            case "502_after_commit":
                self.forward(armed, logged)
                self.answer(502, body=b"Bad Gateway")
            case "504_then_commit":
                with suppress(OSError):
                    self.answer(504, body=b"Gateway Timeout", last=True)
                if not self.proxy.closing.wait(armed.seconds):
                    self.forward(armed, logged)
            case "slow_answer":
                answer = self.forward(armed, logged)
                self.proxy.closing.wait(armed.seconds)
                self.answer(*answer)
            case "banner_without_commit":
                self.proxy.banner_path = re.sub(r"(add|[^/]+/(change|delete))/$", "", self.route)
                self.answer(302, [("Location", self.proxy.banner_path)])
            case _:
                self.proxy.login_expired |= armed.fault == "expired_login"
                self.answer(*self.with_banner(*self.forward(armed, logged)))

    def sent_headers(self):
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _HOP_BY_HOP}
        if self.proxy.login_expired and "Cookie" in headers:
            cookies = headers["Cookie"].split("; ")
            headers["Cookie"] = "; ".join(each for each in cookies if not self.is_session(each))
        return headers

    def is_session(self, cookie):
        return cookie.startswith(f"{self.proxy.session_cookie}=")

    def forward(self, armed, logged):
        try:
            with closing(HTTPConnection("127.0.0.1", self.proxy.upstream_port, timeout=60)) as upstream:
                upstream.request(logged.method, logged.path, logged.body or None, self.sent_headers())
                response = upstream.getresponse()
                body = response.read()
        except (OSError, HTTPException):
            return 502, [], b"Bad Gateway"
        logged.status = response.status
        cookies = response.headers.get_all("Set-Cookie", [])
        if any(self.is_session(each) and "max-age=0" not in each.lower() for each in cookies):
            self.proxy.login_expired = False
        if armed.after:
            armed.after()
        return response.status, response.getheaders(), body

    def with_banner(self, status, headers, body):
        if self.command == "GET" and self.route == self.proxy.banner_path:
            self.proxy.banner_path = None
            body = re.sub(rb'(?=<div id="content"|</body>)', _BANNER, body, count=1)
        return status, headers, body

    def answer(self, status, headers=(("Content-Type", "text/plain"),), body=b"", last=False):
        self.proxy.closing.wait(self.proxy.latency / 2)
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in {*_HOP_BY_HOP, "content-length"}:
                self.send_header(name, value)
        if status not in (204, 304):
            self.send_header("Content-Length", str(len(body)))
        if last:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def drop(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)
