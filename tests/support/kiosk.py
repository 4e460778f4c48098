"""The shop's orders and refunds on bare pages, for tests that are about something other than the pages.

It has the admin's addresses and labels, so the example playbooks run on it, and it keeps the shop's database.
Chromium spends far less on it than on Django's styles and scripts.
"""

import threading
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.shop import Shop

_SESSION = "sessionid=kiosk"
_STATUSES = ("open", "shipped", "cancelled")


class Kiosk(Shop):
    def __init__(self, shop):
        self.database = shop.database

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.query = self.query
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _form(*fields, button="Save"):
    return f"<form method=post>{''.join(fields)}<button>{button}</button></form>"


def _input(name, value="", kind="text"):
    field = f'<input id={name} name={name} type={kind} value="{escape(value)}">'
    return f"<p><label for={name}>{name.title()}</label> {field}"


def _select(name, options, chosen=None):
    items = "".join(f"<option value='{key}'{' selected' * (key == chosen)}>{text}" for key, text in options)
    return f"<p><label for={name}>{name.title()}</label> <select id={name} name={name}>{items}</select>"


def _table(columns, rows):
    body = "".join("<tr><td>" + "<td>".join(row) for row in rows)
    return f"<table><thead><tr><th>{'<th>'.join(columns)}<tbody>{body}</table>"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def route(self):
        path, _, search = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.fields = dict(parse_qsl(body or search, keep_blank_values=True))
        self.cookies = self.headers.get("Cookie", "").split("; ")
        match path.strip("/").split("/"):
            case ["admin", "login"]:
                self.login()
            case _ if _SESSION not in self.cookies:
                self.redirect(f"/admin/login/?next={path}")
            case ["admin"] | [""]:
                self.page("<h1>Shop</h1>")
            case ["admin", "shop", "order"]:
                self.orders()
            case ["admin", "shop", "order", key, "change"]:
                self.change_order(key)
            case ["admin", "shop", "refund"]:
                self.refunds()
            case ["admin", "shop", "refund", "add"]:
                self.add_refund()
            case _:
                self.answer(404)

    do_GET = do_POST = route

    def login(self):
        if self.fields == {"username": Shop.username, "password": Shop.password}:
            return self.redirect("/admin/", _SESSION)
        refusal = "<p class=errornote>Please enter the correct username and password.</p>"
        form = _form(_input("username"), _input("password", kind="password"), button="Log in")
        return self.answer(200, refusal * (self.command == "POST") + form)

    def orders(self):
        sql = "select id, number, status, total from shop_order where instr(number, ?) limit 10"
        rows = [
            (f"<a href=/admin/shop/order/{key}/change/>{number}</a>", status.title(), f"{total:.2f}")
            for key, number, status, total in self.server.query(sql, self.fields.get("q", ""))
        ]
        self.page(_table(("Number", "Status", "Total"), rows))

    def change_order(self, key):
        if self.command == "POST":
            sql = "update shop_order set status = ?, note = ? where id = ?"
            self.server.query(sql, self.fields["status"], self.fields["note"], key)
            return self.redirect("/admin/shop/order/", "was=changed")
        [(number, status, note)] = self.server.query(
            "select number, status, note from shop_order where id = ?", key
        )
        statuses = _select("status", [(each, each.title()) for each in _STATUSES], status)
        return self.page(_form(_input("number", number), statuses, _input("note", note)))

    def refunds(self):
        sql = """select number, amount, reason from shop_refund r join shop_order o on o.id = order_id
            where instr(number || ' ' || reason, ?) order by r.id desc limit 10"""
        rows = [
            (f"Order {number}", f"{amount:.2f}", escape(reason))
            for number, amount, reason in self.server.query(sql, self.fields.get("q", ""))
        ]
        self.page(_table(("Order", "Amount", "Reason"), rows))

    def add_refund(self):
        if self.command == "POST":
            sql = "insert into shop_refund (order_id, amount, reason) values (?, ?, ?)"
            self.server.query(sql, *(self.fields[name] for name in ("order", "amount", "reason")))
            return self.redirect("/admin/shop/refund/", "was=added")
        orders = [("", "Choose"), *self.server.query("select id, 'Order ' || number from shop_order")]
        return self.page(_form(_select("order", orders), _input("amount"), _input("reason")))

    def page(self, html):
        """The first page after a write says so, once."""
        news = [each.removeprefix("was=") for each in self.cookies if each.startswith("was=")]
        banner = "".join(f"<p class=success>The record was {each} successfully.</p>" for each in news)
        self.answer(200, f"<p>Log out</p>{banner}{html}", cookie=news and "was=; Max-Age=0")

    def redirect(self, location, cookie=None):
        self.answer(302, location=location, cookie=cookie)

    def answer(self, status, html="", location=None, cookie=None):
        body = f"<!doctype html><body>{html}</body>".encode()
        headers = {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Length": len(body),
            "Cache-Control": "no-store",
            "Location": location,
            "Set-Cookie": cookie and f"{cookie}; Path=/",
        }
        self.send_response_only(status)
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
