"""`save` and `learn` prove a job by the JSON of its list, where that says what the page says."""

from functools import partial
from urllib.parse import quote

import pytest
from aiohttp import web

from deskhand.playbooks import steps as s
from deskhand.runs.learning.json_proofs import Trial, json_form
from tests.authoring.workbench.test_sessions import session
from tests.runs.learning.jobs import Job, click, done_by_model, learn, visit
from tests.support.rig import write_site
from tests.support.scripted_model import plan

APP = """<h1>Boards</h1><form><input type=search name=q aria-label=Search></form>
<table><thead><tr><th>Name<th>Status<th>Actions<tbody id=rows></table><p id=said role=status></p>
<script>
const draw = async () => {
  const q = new URLSearchParams(location.search).get('q') ?? '';
  const {result} = await (await fetch('/api/boards?title=' + encodeURIComponent(q))).json();
  rows.innerHTML = result.map(({id, title, published}) => `<tr><td>${title}
    <td>${published ? 'Published' : 'Draft'}
    <td><button onclick="publish(${id})">Publish</button>`).join('');
};
const publish = (id) => fetch('/api/boards/' + id, {method: 'PUT', body: '{"published": true}'})
  .then(draw).then(() => said.textContent = 'Saved successfully');
draw();
</script>"""
PROOF = """done_when:
  - request: GET /api/boards?title=${NAME}
    in: result
    expect_row: {title: "${NAME}"}
    having: {published: "true"}
skip_if_done: true
"""


@pytest.fixture
def boards(pages, tmp_path, monkeypatch):
    boards = [
        {"id": at, "title": name, "published": False} for at, name in enumerate(["Alpha", "Bravo", "Coco"])
    ]

    async def listing(request):
        found = [each for each in boards if request.query["title"] in each["title"]]
        return web.json_response({"count": len(found), "result": found})

    async def publish(request):
        boards[int(request.path[-1])]["published"] = True
        return web.json_response({})

    pages.routes |= {"/": APP, "/api/boards": listing, **{f"/api/boards/{at}": publish for at in range(3)}}
    monkeypatch.setenv("SHOP_URL", pages.url)
    write_site(tmp_path, "url: ${env.SHOP_URL}\n")
    return boards


@pytest.mark.integration
async def test_save_writes_the_json_form_and_it_proves_another_record(boards, pages, rig, tmp_path):
    class Desk:
        settings = rig.settings.model_copy(update={"playbooks": tmp_path})

    async with session(Desk) as do:
        for line in ("param board=Alpha", "open: /?q=Alpha", "click: Publish, in_row: {Name: Alpha}", "send"):
            await do(line)
        await do("save publish Publish board Alpha")
    [saved] = tmp_path.glob("*/publish.yaml")
    assert PROOF.replace("NAME", "board") in saved.read_text()
    result = await rig.run(tmp_path, pages.url, "Publish board Coco")
    assert (result.verified, [each["published"] for each in boards]) == (True, [True, False, True])


@pytest.mark.integration
async def test_learn_writes_the_json_form(boards, pages, rig, model, tmp_path):
    moves = [visit("/?q=Alpha"), click("Publish")]
    job = Job(
        "shop",
        f"Publish board Alpha at {pages.url}",
        moves,
        "",
        plan=plan(True, ["Alpha"], labels=["Publish"], derives=True),
    )
    first = await done_by_model(partial(rig.run, tmp_path, pages.url, model=model.name), model, job)
    text = (await learn(rig, tmp_path, first.run_id)).text
    assert PROOF.replace("NAME", "board") in text


def page_form(kind, text, **row):
    check = s.Check(kind=kind, text=text, within=s.Within(row={"Name": "${name}", **row}))
    return s.Open(url="/?q=${name}"), s.Expect(checks=(check,))


ROWS = [{"name": "Ada", "slug": "Ada", "state": "paid"}, {"name": "Bob", "slug": "Bob", "state": "open"}]
PAID, THERE, GONE = (
    page_form("expect", "Paid"),
    page_form("expect", "${name}"),
    page_form("expect_no", "${name}"),
)


async def proposed(page, *fetched, name="Ada", page_otherwise="fails", json_otherwise="fails"):
    async def prove(steps, values):
        otherwise = page_otherwise if steps == page else json_otherwise
        rows = [ROWS[0] | {"name": name}, ROWS[1]][page == GONE :]
        verdict = "holds" if values == {"name": name} else otherwise
        return Trial(verdict, {"answer": {"rows": rows}}, [f"http://site{each}" for each in fetched])

    [step] = await json_form(page, {"name": name}, "http://site", prove) or [None]
    return step


@pytest.mark.parametrize(
    ("page", "kind", "having"),
    [(PAID, "expect_row", {"state": "paid"}), (THERE, "expect_row", {}), (GONE, "expect_no_row", {})],
)
async def test_the_cells_become_fields(page, kind, having):
    step = await proposed(page, "/me", "/api?q=", "/api?q=Ada")
    assert step.row_check == s.RowCheck(kind=kind, row={"name": "${name}"}, having=having, place="rows")


@pytest.mark.parametrize(
    ("name", "fetched", "template"),
    [
        ("Ada", "/api?q=(f:!((value:Ada)),page:0)", "/api?q=(f:!((value:'${name}')),page:0)"),
        ("O'N b", "/api?q=(value:%27O!%27N%20b%27)", "/api?q=(value:'${name}')"),
        ('A "b"', "/api?f=" + quote('{"q":"A \\"b\\""}'), "/api?f=%7B%22q%22:%22${name}%22%7D"),
        ("A b", "/api?q=A+b&n=5", "/api?q=${name}&n=5"),
        ("Ada", "/api?q=Adam", None),
        ("Ada", "/api?q=Ada&_=1700000000000", None),
        ("Ada", "/api/teams/7?q=Ada", None),
    ],
)
async def test_the_address_must_carry_the_record_and_fit_any_other(name, fetched, template):
    step = await proposed(THERE, fetched, name=name)
    assert (step and step.url) == template


async def test_the_page_form_stays_unless_one_request_says_what_it_says():
    assert not await proposed(PAID, "/api?q=Ada", "/other?q=Ada")
    assert not await proposed(page_form("expect", "Settled"), "/api?q=Ada")
    for verdict in ("holds", "cannot_tell"):
        assert not await proposed(PAID, "/api?q=Ada", page_otherwise=verdict)
        assert not await proposed(PAID, "/api?q=Ada", json_otherwise=verdict)
