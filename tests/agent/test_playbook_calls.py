"""The agent runs playbooks, and playbooks run the agent. The server is the witness."""

from textwrap import dedent

import pytest
from aiohttp import web

from deskhand.runs.decisions import Reply, Review
from tests.support.rig import until
from tests.support.scripted_model import call, done, in_turn

pytestmark = pytest.mark.integration

FORMS = """<form method=post action=/credit><label>Account <input name=account></label>
    <button>Save</button></form><form method=post action=/other><button>Other</button></form>"""
CREDIT = """
    description: Credit an account
    params: {account: text, note: {default: none}}
    steps:
      - open: /
      - fill: Account
        with: ${account}
      - click: Save
        expect: Credited
    may_write:
      - request: POST /credit
        carrying: {account: "${account}"}
"""
BY_AGENT = """
    params: {account: text}
    steps:
      - open: /
      - agent: Credit account ${account}
        as: receipt
        expect: Credited
        timeout: 500ms
    may_write:
      - request: POST /credit
        carrying: {account: "${account}"}
"""


@pytest.fixture
def start(rig, tmp_path, pages, model):
    pages.routes |= {"/": FORMS, "/credit": f"Credited. {FORMS}"}

    async def start(playbook_text, directive, *answers, **fields):
        site = tmp_path / "books" / "bank"
        site.mkdir(parents=True, exist_ok=True)
        (site / "site.yaml").write_text(f"url: {pages.url}")
        (site / "credit.yaml").write_text(dedent(playbook_text))
        model.script = in_turn(*answers)
        return await rig.start(site.parent, pages.url, directive, model=model.name, credentials={}, **fields)

    return start


def credit(**params):
    return call("run_playbook", name="credit", params=params)


def by_hand(account):
    return lambda r: [call("fill", ref=r.ref("Account"), text=account), call("click", ref=r.ref("Save"))]


@pytest.mark.recorded
async def test_a_chosen_playbook_writes_once_whatever_the_model_tries_afterwards(run, pages, model):
    answers = credit(account=7), credit(account="7", note="again"), by_hand("7"), credit(account=8), done()
    result = await run(CREDIT, "Add a credit for 7 and 8", *answers)

    assert pages.posts == [{"account": "7"}, {"account": "8"}]
    assert (result.status, result.path, result.verified) == ("succeeded", "agent", True), result.summary
    first, ran, again, blocked, _ = model.requests
    assert "- credit(account, note?) Credit an account" in first.text
    assert "is done, and checked" in ran.news and "done this already" in again.news
    assert "step agent.1/3 has sent such a request already" in blocked.news


async def test_a_chosen_playbook_keeps_its_approval_and_its_lock(rig, start, pages):
    guarded = CREDIT + "        approve: true\n"
    guessed = await start(guarded, "Add a credit for 7", credit(account=7), done())
    await rig.waiting(guessed)
    direct = await start(guarded, None, done(), playbook="credit", params={"account": "7"})

    async def behind():
        return guessed.id in (await rig.runs.get(direct.id)).summary

    await until(behind)
    await direct.cancel()
    await rig.runs.reply(guessed.id, Reply(by="lead", approved=True))
    result = await rig.runs.result(guessed)
    assert (result.status, result.verified, pages.posts) == ("succeeded", True, [{"account": "7"}])


async def test_a_chosen_playbook_goes_on_after_a_review_and_is_not_run_again(rig, run, pages, model):
    async def broken(_):
        return web.Response(status=500)

    pages.routes["/credit"] = broken
    doubted = await run(CREDIT, "Add a credit for 7", credit(account=7), credit(account=7), done())
    assert doubted.status == "needs_review"
    handle = await rig.runs.resolve(doubted.run_id, Review(landed=True, by="lead", number=0), rig.queue)
    result = await rig.runs.result(handle)
    assert (result.status, pages.posts) == ("succeeded", [{"account": "7"}]), result.summary
    assert "never repeat it" in model.requests[1].text and "done this already" in model.requests[2].news


async def test_a_guess_never_turns_a_question_into_a_write(run, pages):
    result = await run(CREDIT.partition("    may_write")[0], "Is 7 in credit?", credit(account=7), done())
    assert (result.status, result.error.code, pages.posts) == ("failed", "write_blocked", [])


async def test_a_guessed_playbook_that_deletes_unasked_waits_for_a_person(rig, start, pages):
    pages.routes["/"] = FORMS.replace("/credit", "/delete")
    handle = await start(CREDIT.replace("/credit", "/delete"), "Set up account 7", credit(account=7), done())
    assert (await rig.waiting(handle)).write.url.endswith("/delete")
    await rig.runs.reply(handle.id, Reply(by="lead", approved=False))
    assert ((await rig.runs.result(handle)).error.code, pages.posts) == ("approval_denied", [])


@pytest.mark.recorded
async def test_an_agent_step_is_bound_by_may_write_and_stores_its_value(run, pages, model):
    answers = by_hand("8"), call("open", url="/"), by_hand("7"), done(), done(receipt="R1")
    result = await run(BY_AGENT, None, *answers, playbook="credit", params={"account": "7"})

    assert (result.status, result.path, result.verified) == ("succeeded", "handoff", True), result.summary
    assert (pages.posts, result.data) == ([{"account": "7"}], {"receipt": "R1"})
    assert "Job: Credit account 7" in model.requests[0].text and "Blocked POST" in model.requests[1].news


async def test_the_check_beside_an_agent_step_overrules_its_claim(run):
    result = await run(BY_AGENT, None, done(receipt="R1"), playbook="credit", params={"account": "7"})
    assert (result.status, result.error.code) == ("failed", "check_failed")


async def test_a_playbook_whose_data_misses_the_schema_gives_no_success(run):
    result = await run("steps: [{open: /}]", None, playbook="credit", output_schema={"required": ["total"]})
    assert (result.status, result.error.code) == ("failed", "output_invalid")


def test_the_command_takes_a_profile_and_a_schema(deskhand, tmp_path, shop, order, model):
    (tmp_path / "terse.yaml").write_text(f"model: {model.name}\ninstructions: Be terse.")
    model.script = in_turn(call("run_playbook", name="cancel_order", params={"order": order}), done(count=1))
    schema = '{"properties": {"count": {"minimum": 1}}}'
    arguments = f"Set order {order} to Cancelled", "--profile", "terse", "--output-schema", schema, "--json"
    result = deskhand("run", *arguments, DESKHAND_PROFILES=tmp_path, **model.env).json

    assert (result["status"], result["verified"], result["data"]) == ("succeeded", True, {"count": 1}), result
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]
    assert "Be terse." in model.requests[0].text
