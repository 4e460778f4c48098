"""The site of the stored home. It is apart from the demo shop, which may change while the home cannot.

Its address is fixed, because plans, keys and the saved login hold it. Its sessions never expire.
"""

import errno
import secrets
import sqlite3
import threading
import time
from contextlib import closing, suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

PORT = 18473
"""Below the ports that the kernel and the embedded Temporal choose from."""
URL = f"http://127.0.0.1:{PORT}"
CREDENTIALS = {"username": "clerk", "password": "upgrade-fixture-password"}
SECRETS = {f"DESKHAND_SECRET_TILL_{name.upper()}": value for name, value in CREDENTIALS.items()}


class Site:
    def __init__(self, database):
        self._database = database
        self.after_commit = lambda order: None
        """Called before a refund is answered. It may block, or give an HTTP status to answer with."""

    def __enter__(self):
        self.query("create table if not exists refunds (order_name text)")
        self.query("create table if not exists sessions (id text)")
        self._server = _listen()
        self._server.site = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def query(self, sql, *values):
        with closing(sqlite3.connect(self._database, timeout=30)) as database, database:
            return [first for first, *_ in database.execute(sql, values)]

    @property
    def refunds(self):
        return self.query("select order_name from refunds order by order_name")

    @property
    def sessions(self):
        """One for each sign-in."""
        return self.query("select id from sessions")


def _listen():
    """Another checkout's suite may have the port for a while."""
    deadline = time.monotonic() + 90
    while True:
        try:
            return ThreadingHTTPServer(("127.0.0.1", PORT), _Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _form(button, **kinds):
    fields = (
        f"<p><label>{name.title()} <input name={name} type={kind}></label>" for name, kind in kinds.items()
    )
    return f"<form method=post>{''.join(fields)}<p><button>{button}</button></form>"


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            super().handle()

    def route(self):
        site, path = self.server.site, self.path.partition("?")[0]
        fields = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        cookies = self.headers.get("Cookie", "").split("; ")
        if path == "/login" and fields == CREDENTIALS:
            site.query("insert into sessions values (?)", session := secrets.token_hex(8))
            self.answer(303, headers={"Location": "/", "Set-Cookie": f"till={session}; Path=/"})
        elif path == "/login":
            self.answer(200, _form("Log in", username="text", password="password"))
        elif not any(f"till={session}" in cookies for session in site.sessions):
            self.answer(302, headers={"Location": "/login"})
        elif path == "/refund" and self.command == "POST":
            site.query("insert into refunds values (?)", fields["order"])
            self.answer(site.after_commit(fields["order"]) or 303, headers={"Location": "/?saved"})
        elif path == "/refund":
            self.answer(200, "<p>Log out</p>" + _form("Save", order="text"))
        else:
            rows = "".join(f"<tr><td>{escape(order)}<td>Refunded" for order in site.refunds)
            banner = "<p role=status>The refund was saved.</p>" * self.path.endswith("?saved")
            self.answer(
                200, f"<p>Log out</p>{banner}<table><thead><tr><th>Order<th>State<tbody>{rows}</table>"
            )

    do_GET = do_POST = route

    def answer(self, status, html="", headers=None):
        body = f"<!doctype html><body>{html}</body>".encode()
        self.send_response_only(status)
        always = {"Content-Type": "text/html", "Content-Length": len(body), "Cache-Control": "no-store"}
        for name, value in (always | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
