"""A small ticket desk with a login, whose `posts` are the witness of what a session sent."""

import pytest
from aiohttp import web

from deskhand.core.settings import Settings
from tests.support.rig import Command

LOGIN = """<h1>Desk</h1><form method=post action=/login>
<label>Email <input name=email></label><label>Password <input type=password name=password></label>
<button>Enter</button></form>"""
MENU = """<nav><a href=/tickets>Tickets</a> <a href=/logout>Sign out</a></nav>
<label for=find><a href=/tickets>Find</a>:</label><input id=find>"""
TICKET = """<h1>Ticket {id}</h1>
<button onclick="menu.hidden = false">More</button>
<div id=menu hidden><button>Delete</button><button>Copy</button></div> <button>Copy</button>
<form method=post><label>Note <input name=note></label>
<label>Status <select name=status><option>Open<option>Closed</select></label>
<button name=action value=save>Save</button></form>
<button onclick="fetch('/tickets/{id}/star', {{method: 'POST'}}).then(() => said.append('Starred '))"
>Star</button><p id=said></p>
<script>fetch('/presence', {{method: 'POST'}}).catch(() => {{}})</script>"""
SITE = """# The help desk.
url: {url}
login:
  steps:
    - open: /login
    - {{fill: Email, with: "${{secret.username}}"}}
    - {{fill: Password, with: "${{secret.password}}"}}
    - click: Enter
  signed_in_when: Sign out
"""


class Desk:
    def __init__(self, pages, folder):
        self.url, self.statuses, self.posts = pages.url, {"71": "Open", "72": "Open", "73": "Open"}, []
        self.folder = folder / "playbooks/shop"
        self.folder.mkdir(parents=True)
        (self.folder / "site.yaml").write_text(SITE.format(url=pages.url))
        self.settings = Settings(home=folder / "home", playbooks=self.folder.parent, store=None)
        self.command = Command.at(folder / "home", self.folder.parent, pages.url)
        paths = ["/", "/login", "/presence", "/tickets"]
        paths += [f"/tickets/{id}{more}" for id in self.statuses for more in ("", "/star")]
        pages.routes.update(dict.fromkeys(paths, self._answer))

    async def _answer(self, request):
        path, form = request.path, await request.post()
        if path == "/login" and form.get("password") == "correct-horse-7":
            return web.Response(status=303, headers={"Location": "/", "Set-Cookie": "in=1"})
        if path == "/login" or "in" not in request.cookies:
            return web.Response(text=LOGIN, content_type="text/html")
        id = path.removeprefix("/tickets/")
        if request.method == "POST":
            self.posts.append(path)
            if id not in self.statuses:
                return web.json_response({})
            self.statuses[id] = form["status"]
            return web.Response(status=303, headers={"Location": "/tickets?saved=1"})
        rows = "".join(
            f"<tr><td>{id}<td>{status}<td><a href=/tickets/{id}>Edit</a>"
            for id, status in self.statuses.items()
            if request.query.get("q", id) == id
        )
        page = f"<h1>Tickets</h1><table><tr><th>Number<th>Status<th>{rows}</table>"
        page += "<p role=alert>The ticket was saved successfully.</p>" * ("saved" in request.query)
        return web.Response(
            text=MENU + (TICKET.format(id=id) if id in self.statuses else page), content_type="text/html"
        )


@pytest.fixture
def desk(pages, tmp_path, monkeypatch):
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_USERNAME", "ada@example.com")
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_PASSWORD", "correct-horse-7")
    return Desk(pages, tmp_path)
