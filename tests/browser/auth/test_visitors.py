"""A site that shows its pages to visitors too, in Japanese, with every page at one path."""

import pytest
from aiohttp import web

from deskhand.authoring.new_site import make_site
from tests.browser.auth.portal import PASSWORD, STEPS, USERNAME, form, html, redirect, site_yaml
from tests.support.rig import CREDENTIALS

pytestmark = pytest.mark.integration

PAY = "<form method=post action=/pay><button>Pay</button></form>"
VISITOR = (
    "<nav><a href='/?title=登録'>登録</a><p id=pt-login><a href='/?title=入口&back=1'>入る</a></p></nav>"
)
MEMBER = "<nav><a href='/?title=me'>Admin</a><p id=pt-logout><a href='/?title=出口'>出る</a></p></nav>"


@pytest.fixture
def wiki(desk, portal):
    """Returns the titles that were loaded. `portal.payers` says whether each payment was signed in."""
    loaded, portal.payers = [], []

    def page(request, fields):
        loaded.append(title := request.query.get("title"))
        menu = MEMBER if portal.knows(request) else VISITOR
        if title == "入口":
            return form(USERNAME + PASSWORD)
        return html(
            {
                "bare": f"<a href='/?title=入口'>別の利用者</a>{PAY}",
                "start": f"{menu}<a href='/?title=expire'>Next</a>",
                "文書": f"{menu}<div class=error>「文書」はありません。</div>",
                "花子": f"{menu}<p>ようこそ。</p><p>「花子」は存在しません。</p>",
            }.get(title, menu + PAY)
        )

    def home(request, fields):
        if request.query.get("title") == "expire" and len(portal.passwords) == 1:
            portal.sessions.clear()
            return redirect("/")
        return page(request, fields)

    def pay(request, fields):
        portal.payers.append(portal.knows(request))
        return html("Paid")

    portal.routes |= {"GET /": home, "POST /pay": pay}
    opens, pays = "params: {n: text}\nsteps:\n  - open: /?title=", "\n  - click: Pay\n    expect: Paid\n"
    desk.write(
        site_yaml(f"    - open: /?title=入口\n{STEPS}", signed_in_when="出る"),
        pay=f"{opens}pay{pays}",
        gone="params: {n: text}\nsteps: [{request: /rows, expect_no_row: {id: 1}}]",
        bare=f"{opens}bare{pays}",
        midway=f"{opens}start\n  - click: Next{pays}",
        error=f"{opens}文書{pays}",
        remark=f"{opens}花子{pays}",
    )
    return loaded


async def test_a_run_signs_in_again_and_does_not_write_as_a_visitor(desk, portal, wiki):
    await desk.succeeds("midway")
    portal.sessions.clear()
    desk.go_cold()
    await desk.succeeds("pay")
    assert (len(portal.passwords), portal.payers) == (3, [True, True])


async def test_a_visitors_empty_list_in_json_proves_no_absence(desk, portal, wiki):
    portal.routes["GET /rows"] = lambda request, _: web.json_response([{"id": 1}] * portal.knows(request))
    await desk.succeeds("pay")
    portal.sessions.clear()
    assert "the answer has one" in (await desk.run("gone")).error.message
    assert len(portal.passwords) == 2


async def test_a_page_without_the_text_costs_one_look_and_no_sign_in(desk, portal, wiki):
    await desk.succeeds("bare")
    wiki.clear()
    await desk.succeeds("bare")
    await desk.succeeds("pay")
    assert (wiki, len(portal.passwords), portal.payers) == (["bare", "pay"], 1, [True] * 3)


@pytest.mark.parametrize(
    ("playbook", "said"), [("error", "「文書」はありません。"), ("remark", "「花子」は存在しません。")]
)
async def test_a_missing_control_quotes_the_page(desk, wiki, playbook, said):
    assert f'The page says: "{said}"' in (await desk.run(playbook)).error.message


async def test_init_finds_the_ways_in_and_out_by_their_markup(desk, portal, wiki, tmp_path):
    settings = desk.rig.settings.model_copy(update={"playbooks": tmp_path})
    made = await make_site(settings, f"{portal.url}/", "wiki", [], CREDENTIALS, None)
    assert made.login == "works" and "click: 入る" in made.text
    assert made.text.endswith("signed_in_when: 出る\n")
