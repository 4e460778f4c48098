"""One dry run lists every request that needs a rule, and `deskhand rules` adds the chosen ones."""

import asyncio

from tests.support.rig import write_site

PAGE = """<script>const post = (to, body) => fetch(to, {method: 'POST', body: new URLSearchParams(body)})
post('/rpc', {action: 'chart'}).catch(() => {}); post('/seen/12345', {at: 'top'}).catch(() => {})</script>
<button onclick="post('/rpc', {action: 'menu'}).catch(() => {})">More</button>
<form method=post action=/rpc><button name=action value=publish>Publish</button></form>"""
STEPS = "steps: [{open: /}, {click: More}, {click: Publish}]\n"


async def test_one_dry_run_lists_them_all_and_one_command_adds_their_rules(rig, pages, playbooks, housemate):
    pages.routes["/"] = PAGE
    job = STEPS + "may_write: [{request: POST /rpc, carrying: {action: publish}}]"
    write_site(playbooks, f"url: {pages.url}\n", publish=job, open="steps: [{open: /}, {expect: More}]")

    async def dry_run(playbook):
        return await rig.run(playbooks, pages.url, playbook=playbook, dry_run=True)

    async def rules(*options):
        return await asyncio.to_thread(housemate, "rules", result.run_id, *options)

    result = await dry_run("publish")
    assert (result.status, result.error.code, pages.posts) == ("failed", "write_blocked", [])
    assert "went on to step 3, which would send POST" in result.error.message
    listed = {each.rule: each for each in result.requests}
    assert listed.keys() == {
        "{request: POST /rpc, body: {action: chart}, exactly: [], script_only: true}",
        "{request: POST /seen/*, exactly: [at], script_only: true}",
        "{request: POST /rpc, body: {action: menu}, exactly: [], script_only: true}",
    }
    assert listed["{request: POST /rpc, body: {action: menu}, exactly: [], script_only: true}"].by_action
    unruled = await dry_run("open")
    assert (unruled.status, [each.by_action for each in unruled.requests]) == ("previewed", [False, False])

    assert (await rules("--reads", "1,4")).code == 2
    assert (await rules("--reads", "1,2", "--noise", "3")).code == 0
    result = await dry_run("publish")
    assert (result.status, result.requests) == ("previewed", ())
    assert {"action": "publish"} not in pages.posts
