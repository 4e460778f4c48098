"""What the agent asks of a person, and what it may only point at."""

import re

import pytest
from aiohttp import web

from deskhand.runs.decisions import Reply
from deskhand.storage.secrets import Vault
from tests.agent.test_loop import start  # noqa: F401
from tests.support.rig import write_site
from tests.support.scripted_model import call, click, done, in_turn, sequence

pytestmark = pytest.mark.integration

REPORT = """<p id=out></p><script>for (const url of ['/api/data', '/api/7/delete'])
    fetch(url, {method: 'POST', body: new URLSearchParams({q: 'sum'})})
    .then(() => out.append('Total 42'), () => out.append('Network error '))</script>"""


async def test_request_passes_as_a_read_only_after_a_yes_and_only_in_that_run(rig, start, pages, model):  # noqa: F811
    pages.routes["/api/data"] = "{}"
    asks = [call("allow_read", url=url) for url in ("/api/7/delete", f"POST {pages.url}/api/data")]
    handle = await start(REPORT, "What is the total?", *asks, call("refresh"), done("42"))
    waiting = await rig.waiting(handle)
    assert "POST /api/data" in waiting.question and "q='sum'" in waiting.question and not pages.posts
    await rig.runs.reply(handle.id, Reply(by="lead", approved=True))
    result = await rig.runs.result(handle)

    first, refused, _, last = (request.news for request in model.requests)
    assert "/api/data" in first and "allow_read" in first and "No request" in refused and "Total 42" in last
    rule = "{request: POST /api/data, exactly: [q], script_only: true}"
    assert (result.status, result.allowed_reads) == ("succeeded", (rule,))
    assert "requests.reads" in result.summary and len(pages.posts) == 1

    later = await rig.runs.result(await start(REPORT, "What is the total?", done("Error.", success=False)))
    assert later.error.message.endswith(f"reads:\n      - {rule}") and len(pages.posts) == 1


async def test_code_from_a_person_ends_a_login_and_the_model_never_sees_it(rig, start, pages, model):  # noqa: F811
    form = (
        "<form method=post action={}><input aria-label={} type={} name={}><button>Go</button></form>".format
    )
    pages.routes |= {"/login": form("/step", "Code", "text", "c"), "/step": "<p>Welcome", "/help": "<p>Help"}

    def send(field, secret):
        return lambda r: [
            call("fill", ref=r.ref(field), text=f"${{secret.{secret}}}"),
            call("sign_in", ref=r.ref("Go")),
        ]

    answers = send("Password", "password"), call("ask_code", text="The SMS code"), send("Code", "asked_code")
    handle = await start(
        form("/login", "Password", "password", "password"), "What does the help say?", *answers,
        call("new_tab", url="/help"), done(), credentials={"password": "tr0ub4dor & three"},
    )  # fmt: skip
    waiting = await rig.waiting(handle)
    assert waiting.secret and "The SMS code" in waiting.question
    site = (await rig.runs.store.intact_record(handle.id)).job.plan.site
    await rig.runs.reply(handle.id, Reply(by="ada", answer=Vault(rig.settings).seal(site, "731905")))
    result = await rig.runs.result(handle)

    assert (result.status, pages.posts[1:], result.writes) == ("succeeded", [{"c": "731905"}], ())
    assert "2 (this one)" in model.requests[-1].news and "Help" in model.requests[-1].news
    assert not any("731905" in request.raw for request in model.requests)


async def test_model_points_at_a_changed_table_and_the_rows_come_from_the_page(rig, tmp_path, pages, model):
    async def listing(request):
        page = int(request.query.get("p", 1))
        rows = "".join(f"<tr><td>{n * 5}<td>{n}" for n in (2 * page - 1, 2 * page))
        pager = f"<a href=/?p={page + 1}>Weiter</a>" * (page < 3)
        other = "<table><tr><th>Summe<th>Nr<tr><td>0<td>0</table>"
        table = f"<table><caption>Alle</caption><tr><th>Summe<th>Nr{rows}</table>"
        html = f"<aside>{other}</aside><main>{table}{pager}</main>"
        return web.Response(text=html, content_type="text/html")

    def point(request):
        table = re.findall(r"table \[(\w+)", request.text)[-1]
        return sequence(call("read_table", ref=table, text="Nr|Summe", next=request.ref("Weiter"), pages=1))

    playbook = """
        may_write: []
        steps:
          - open: /
          - {read_table: [Number, Total], next: Next, limit: 5, as: rows, timeout: 1s}
        """
    again = call("read_table", text="Nr|Summe")
    pages.routes["/"] = listing
    model.script = in_turn(click("Weiter"), done(rows=[]), point, again, done(rows=[]))
    folder = write_site(tmp_path, "url: ${env.SHOP_URL}", totals=playbook)
    result = await rig.run(folder, pages.url, playbook="shop/totals", model=model.name)

    assert (result.status, result.path) == ("succeeded", "handoff"), result.error
    assert result.data["rows"] == [{"Number": f"{n}", "Total": f"{n * 5}"} for n in range(1, 6)]
    _, clicked, early, _, refused = (request.news for request in model.requests)
    assert "Leave the page" in clicked and "Number|Total" in early and "cannot be read again" in refused
