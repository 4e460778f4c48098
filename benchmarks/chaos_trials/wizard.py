"""A wizard of three pages, each of which saves one part of an application in the shop's database.

Only the answer to one page's form leads to the next page. Nothing makes a part unique or requires the one
before it, so the table shows any form that was sent twice or lost.
"""

from html import escape
from urllib.parse import parse_qsl

from tests.support import kiosk

PARTS = ("customer", "address", "payment")
_STEP = """\
  - fill: {label}
    with: {part} of ${{ref}}
  - click: Save
    expect: was added successfully
"""
_RULE = """\
  - request: POST /wizard/*/{part}/add/
    carrying: {{{part}: "{part} of ${{ref}}"}}
"""
_CHECK = """\
  - expect: Saved
    in_row: {{Value: "{part} of ${{ref}}"}}
"""


def _for_each_part(template):
    return "".join(template.format(part=part, label=part.title()) for part in PARTS)


PLAYBOOK = (
    f"params: {{ref: text}}\nsteps:\n  - open: /wizard/${{ref}}/start/\n{_for_each_part(_STEP)}"
    f"may_write:\n{_for_each_part(_RULE)}"
    f"done_when:\n  - open: /wizard/${{ref}}/{PARTS[-1]}/\n{_for_each_part(_CHECK)}"
)


class Wizard(kiosk.Kiosk):
    """It signs in as the shop does."""

    def __enter__(self):
        self.query("create table wizard_part (ref text, value text)")
        super().__enter__()
        self._server.RequestHandlerClass = _Handler
        self.unredirected = self._server.unredirected = set()
        """The references for which a form's answer is the next page itself."""
        return self


class _Handler(kiosk._Handler):
    def route(self):
        if not self.path.startswith("/wizard/"):
            return super().route()
        fields = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        self.cookies = self.headers.get("Cookie", "").split("; ")
        ref, part = self.path.split("/")[2:4]
        if kiosk._SESSION not in self.cookies:
            return self.redirect("/admin/login/")
        if self.command == "POST":
            self.server.query("insert into wizard_part values (?, ?)", ref, fields[part])
            if ref not in self.server.unredirected:
                return self.redirect(f"/wizard/{ref}/{part}/", "was=added")
            self.cookies.append("was=added")
        if part == PARTS[-1]:
            saved = self.server.query("select value from wizard_part where ref = ?", ref)
            return self.page(
                kiosk._table(("Value", "State"), [(escape(value), "Saved") for (value,) in saved])
            )
        following = PARTS[("start", *PARTS).index(part)]
        form = f"<form method=post action=/wizard/{ref}/{following}/add/>"
        return self.page(f"{form}{kiosk._input(following)}<button>Save</button></form>")

    do_GET = do_POST = route
