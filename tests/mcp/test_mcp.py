"""The official MCP client against Deskhand, with the shop's database as the witness."""

import asyncio
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters

from deskhand.core.errors import DeskhandError
from deskhand.mcp import repeats
from deskhand.mcp.permissions import AssistantPermissions
from deskhand.mcp.server import Assistant
from deskhand.mcp.tools import by_tool_name
from deskhand.playbooks.playbook import Playbook
from deskhand.workers.hosting import Host
from tests.support.rig import CREDENTIALS, write_site
from tests.support.till import open_till

EVERY_TYPE = """
params:
  order: {type: text, pattern: '\\d+'}
  amount: number
  due: date
  urgent: {type: boolean, default: "no"}
  status: {type: choice, choices: [open, shipped]}
  tags: list
  scan: file
  dry_run: {type: text, default: x}
steps:
  - open: /admin/
  - upload: Scan
    file: ${scan}
"""
EVERY_VALUE = {"order": "1", "amount": 2.5, "due": "2030-01-31", "status": "open", "tags": ["a"]}


@pytest.fixture
def assistant(rig, playbooks, pages, monkeypatch):
    """Connects to a server in this process, whose runs go to the shared worker."""
    monkeypatch.setenv("SHOP_URL", pages.url)
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(f"DESKHAND_SECRET_SHOP_{name.upper()}", value)

    async def shared_queue(self, run_id):
        return rig.queue

    monkeypatch.setattr(Host, "queue_for", shared_queue)

    @asynccontextmanager
    async def connected(model=None, **terms):
        here = {"playbooks": playbooks, "profiles": playbooks.parent / "profiles", "model": model}
        terms = AssistantPermissions(rig.settings.model_copy(update=here), **terms)
        async with (
            AsyncExitStack() as stack,
            Client(Assistant(terms, lambda *_: None, stack).server) as client,
        ):
            yield client

    return connected


async def call(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    while answer.structured_content.get("status") in ("queued", "running"):
        again = {"run_id": answer.structured_content["run_id"], "wait_seconds": 30}
        answer = await client.call_tool("get_run", again)
    return answer.structured_content | {"said": answer.content[-1].text, "is_error": answer.is_error}


@pytest.mark.integration
async def test_the_command_cancels_a_real_order_with_no_server_up(deskhand, shop, order):
    server = StdioServerParameters(command=sys.executable, args=["-m", "deskhand", "mcp"], env=deskhand.env)
    async with Client(server) as client:
        assert "shop_cancel_order" in [tool.name for tool in (await client.list_tools()).tools]
        result = await call(client, "shop_cancel_order", order=order)
    assert (result["status"], result["verified"], result["is_error"]) == ("succeeded", True, False)
    assert shop.query("select status from shop_order where number = ?", order) == [("cancelled",)]


@pytest.mark.integration
async def test_a_retry_refunds_once_and_again_after_once_more(assistant, rig, playbooks, pages, monkeypatch):
    refunded, order = open_till(playbooks, pages), "1"
    job = {"order": order, "amount": 5}
    async with assistant() as client, assistant() as restarted:
        first, *racing = await asyncio.gather(
            call(client, "shop_refund_order", **job),
            call(client, "shop_refund_order", **job),
            call(restarted, "run_directive", directive=f"Refund 5 on order {order}"),
        )
        retried = await call(restarted, "shop_refund_order", order=order, amount="5.00")
        assert {each["run_id"] for each in (*racing, retried)} == {first["run_id"]}
        assert "Nothing was done now" in retried["said"]
        assert refunded == [5]

        for _ in range(2):
            second = await call(client, "shop_refund_order", **job, again_after=first["run_id"])
        assert second["status"] == "succeeded"
        assert refunded == [5, 5]
        made_up = await call(client, "shop_refund_order", **job, again_after="retry-2")
        assert made_up["error"]["code"] == "invalid_input"

        monkeypatch.setattr(repeats, "REMEMBERED", timedelta(0))
        request = (await rig.runs.store.record(first["run_id"])).job.request
        assert (await repeats.key_for(rig.runs, request, None)).endswith("-3")


@pytest.mark.integration
async def test_an_assistant_can_only_wait_for_an_approval_or_stop(assistant, playbooks, pages):
    refunded = open_till(playbooks, pages, approve="{expires: 1h}")
    async with assistant() as client:
        waiting = await call(client, "shop_refund_order", order="2", amount=7)
        assert (waiting["status"], waiting["is_error"]) == ("waiting", False)
        assert "You cannot decide" in waiting["said"]
        for tool in ("approve", "answer", "resolve"):
            assert (await call(client, tool, run_id=waiting["run_id"]))["is_error"]
        assert (await call(client, "stop_run", run_id="a-persons-run"))["is_error"]
        assert (await call(client, "stop_run", run_id=waiting["run_id"]))["status"] == "stopped"
    assert refunded == []


@pytest.mark.integration
async def test_tools_are_typed_and_the_operators_terms_hold(assistant, playbooks, tmp_path):
    write_site(playbooks, every=EVERY_TYPE, broken="steps: [{clik: Save}]")
    (inbox := tmp_path / "inbox").mkdir()
    (tmp_path / "private.txt").write_text("private")
    (inbox / "link.txt").symlink_to(tmp_path / "private.txt")

    async def refusal(client, tool, **arguments):
        answer = await call(client, tool, **arguments)
        assert answer["is_error"] and "run_id" not in answer
        return answer["said"]

    async with assistant(model="openai:unused") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        schema = tools["shop_every"].input_schema
        assert "shop_broken" not in tools and tools["shop_list_open_orders"].annotations.read_only_hint
        assert schema["required"] == ["order", "amount", "due", "status", "tags", "scan"]
        assert [schema["properties"][name]["type"] for name in ("urgent", "dry_run", "deskhand_dry_run")] == [
            "boolean",
            "string",
            "boolean",
        ]
        fits = Draft202012Validator(schema).is_valid
        assert fits(EVERY_VALUE | {"scan": "a"})
        assert not any(
            fits(EVERY_VALUE | {"scan": "a"} | bad) for bad in ({"order": "1x"}, {"status": "lost"})
        )

        assert "Uploads are off" in await refusal(client, "shop_every", **EVERY_VALUE, scan="a.txt")
        assert "pattern" in await refusal(client, "shop_refund_order", order="x", amount=1)
        assert "boolean" in await refusal(client, "shop_refund_order", order="1", amount=1, dry_run="yes")
        assert "scope" in await refusal(client, "run_directive", directive="Look around", scope="interact")
        assert "none of the operator's sites" in await refusal(
            client, "run_directive", directive="Read https://elsewhere.example/"
        )
        assert "no run" in await refusal(client, "get_run", run_id="nothing")

    async with assistant(model="openai:unused", allow=("every", "shop/list_*"), files=inbox) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"shop_every", "shop_list_open_orders", "run_directive", "get_run", "stop_run"}
        for directive in ("Cancel order 1", "Do as you please"):
            assert "none of the playbooks" in await refusal(client, "run_directive", directive=directive)
        for name in ("../private.txt", str(tmp_path / "private.txt"), "link.txt"):
            assert "is outside" in await refusal(client, "shop_every", **EVERY_VALUE, scan=name)


async def test_a_profile_and_a_dry_run_bind_every_request(assistant, rig, playbooks, tmp_path):
    (tmp_path / "careful.yaml").write_text("scope: read\nmax_steps: 3\n")
    settings = rig.settings.model_copy(update={"playbooks": playbooks, "profiles": tmp_path})
    request = await AssistantPermissions(settings, profile="careful", dry_run=True).request(
        directive="Cancel order 1", dry_run=False
    )
    assert (request.scope, request.max_steps, request.dry_run) == ("read", 3, True)
    with pytest.raises(DeskhandError, match="fits no playbook"):
        AssistantPermissions(settings, allow=("cancle_*",)).check()


def test_tool_names_are_short_and_distinct():
    names = ["a/b_c", "a_b/c", "get/run", "shop/" + "x" * 90, "shop/änderung"]
    named = by_tool_name([Playbook(name=name, steps=()) for name in names])
    assert len(named) == 5 and "get_run" not in named
    assert all(len(name) <= 64 and name.isascii() for name in named)
