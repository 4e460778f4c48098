"""Apps that send reads and writes to one address or socket. The bodies have the frameworks' own shapes."""

import json

import pytest

from deskhand.core.errors import DeskhandError
from deskhand.guardrails.requests.classification import BrowserRequest, classify, describe, require_held
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.ledger import Actor, Ledger
from deskhand.guardrails.writes.patterns import line_for
from deskhand.guardrails.writes.rulings import Allow, Permit, judge
from deskhand.playbooks.library.lookup import Library

SHOP = "https://shop.test"
ACTOR = Actor(step="1", key="1")


def post(body):
    text = body if isinstance(body, str) else json.dumps(body)
    return BrowserRequest("POST", f"{SHOP}/app", body=text.encode())


def frame(body):
    text = body if isinstance(body, str) else json.dumps(body)
    return BrowserRequest("WS", "wss://shop.test/app?client=7f3a", "socket", body=text.encode())


def dash(output, *state):
    return post({"output": output, "inputs": [{"id": "x"}], "state": [{"value": each} for each in state]})


def shiny(**data):
    return frame({"method": "update", "data": data})


def livewire(method):
    snapshot = json.dumps({"data": {"order": "A-1"}})
    return post({"components": [{"snapshot": snapshot, "calls": [{"method": method}]}]})


def live_view(event):
    return frame(["4", "9", "lv:phx-F1", "event", {"type": "form", "event": event, "value": "o%5Bsum%5D=5"}])


READ_AND_WRITE = {
    "Dash": (dash("list.children"), dash("message.children")),
    "Shiny": (shiny(search="A"), shiny(**{"search": "A", "refund:shiny.action": 1})),
    "NiceGUI": (frame('42["event",{"listener_id":2}]'), frame('42["event",{"listener_id":8}]')),
    "Livewire": (livewire("gotoPage"), livewire("refund")),
    "LiveView": (live_view("validate"), live_view("save")),
    "JSF": (post("javax.faces.source=f%3Afind&f=f"), post("javax.faces.source=f%3Asave&f=f")),
    "WebForms link": (post("__EVENTTARGET=c%24pager&q="), post("__EVENTTARGET=c%24delete&q=")),
    "WebForms button": (
        post("__EVENTTARGET=&__VIEWSTATE=x&Button1=Find"),
        post("__EVENTTARGET=&__VIEWSTATE=x&Button2=Save"),
    ),
    "JSON-RPC": (post({"method": "list", "params": [1]}), post({"method": "refund", "params": [1]})),
}


def write_of(request, id="1"):
    return describe(request, id, Scrubber({}))


@pytest.fixture
def load(tmp_path):
    def load(reads="", may_write=""):
        (tmp_path / "shop").mkdir(exist_ok=True)
        rules = f"requests:\n  reads:\n    - {reads}" if reads else ""
        (tmp_path / "shop/site.yaml").write_text(f"url: {SHOP}\n{rules}")
        (tmp_path / "shop/job.yaml").write_text(f"steps: [{{open: /}}]\nmay_write: [{may_write}]")
        library = Library(tmp_path, {})
        return library.site("shop"), library.playbook("shop/job")

    return load


def ruling(request, site, playbook, ledger=None):
    return judge(write_of(request), ACTOR, ledger or Ledger(), Permit(site, playbook.may_write, {}))


@pytest.mark.parametrize("framework", READ_AND_WRITE)
def test_the_rules_in_the_error_let_the_read_pass_and_hold_the_write(load, framework):
    read, write = READ_AND_WRITE[framework]
    why = ruling(read, *load(may_write="POST /other")).why
    assert "What tells it from other requests" in why
    reads = why.partition("reads:\n      - ")[2].splitlines()[0]
    site, playbook = load(reads, "POST /other")
    assert [classify(each, site.requests, {SHOP}) for each in (read, write)] == ["read", "write"]
    site, playbook = load(reads, ruling(write, site, playbook).why.rpartition("- ")[2])
    require_held(playbook, site)
    assert ruling(write, site, playbook) == Allow(0)


def test_an_unknown_protocol_is_told_apart_by_comparing_its_requests(load):
    ledger = Ledger()
    ledger.accept(write_of(post({"fn": "list", "n": 1}), "0"), ACTOR, 0).state = "answered"
    why = ruling(post({"fn": "refund", "n": 2}), *load(may_write="POST /app"), ledger).why
    assert "sent:    {request: POST /app, body: {fn: list}, only: [n]}" in why
    assert "blocked: {request: POST /app, body: {fn: refund}, only: [n]}" in why


def test_only_sees_a_field_that_is_too_large_for_the_ledger(load):
    site, _ = load("{request: WS /app, only: [method, data.search, data.size_*]}")
    assert classify(shiny(search="A", size_x=1), site.requests, {SHOP}) == "read"
    assert classify(shiny(search="A", rows=["x" * 200] * 200), site.requests, {SHOP}) == "write"


def test_carrying_names_nested_fields_and_the_items_of_a_list(load):
    job = load(may_write="{request: POST /app, carrying: {output: done, state.value: [A-1, 12.5]}}")
    assert ruling(dash("done", "A-1", "12.50"), *job) == Allow(0)
    for state in (("12.50", "A-1"), ("A-1",), ("A-1", "12.50", "x")):
        why = ruling(dash("done", *state), *job).why
        assert 'not ["A-1", "12.5"]' in why and "reads" not in why
    assert "body: {output: list}" in ruling(dash("list"), *job).why
    job = load(may_write="{request: POST /app, carrying: {snapshot.data.order: A-1}}")
    assert ruling(livewire("refund"), *job) == Allow(0)
    job = load(may_write="{request: WS /app, carrying: {event: save, value.o.sum: 5}}")
    assert ruling(live_view("save"), *job) == Allow(0)


def test_a_read_rule_that_covers_the_jobs_write_is_refused(load):
    site, playbook = load("POST /app", "{request: POST /app, carrying: {output: done}}")
    with pytest.raises(DeskhandError, match="would let it pass unrecorded"):
        require_held(playbook, site)


def test_a_shiny_button_is_named_by_its_field_and_is_no_handler():
    start = write_of(frame({"method": "init", "data": {"go:shiny.action": 0}}))
    assert line_for(start, {SHOP}).endswith('body: {method: init}, only: ["data.go:shiny.action"]}')
    click = line_for(write_of(shiny(**{"go:shiny.action": 1})), {SHOP}, key="carrying")
    assert click.endswith('carrying: {method: update, "data.go:shiny.action": 1}}')


def test_an_ordinary_form_is_named_by_its_address_alone():
    assert line_for(write_of(post("amount=5&type=full")), {SHOP}) == "POST /app"
