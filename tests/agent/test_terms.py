"""What is settled before any page opens, and the rules that need no browser."""

import pytest

from deskhand.agent import playbook_offers
from deskhand.agent.calls import Mistake, RunPlaybook
from deskhand.core.errors import Code
from deskhand.core.settings import Settings
from deskhand.guardrails.writes.ledger import Actor, Ledger, intended_writes
from deskhand.guardrails.writes.rulings import repeated
from deskhand.guardrails.writes.types import Write
from deskhand.planning.plans import planned, require_model, with_secrets
from deskhand.planning.profiles import with_profile
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.output_schema import check_schema, misfit
from deskhand.runs.jobs import RunRequest
from tests.support.pages import fails
from tests.support.rig import CREDENTIALS, write_site

ENV = {"SHOP_URL": "https://shop.example.com"}


@pytest.fixture
def settings(tmp_path, playbooks):
    return Settings(home=tmp_path / "home", playbooks=playbooks, profiles=tmp_path, secrets_dir=None)


def plan_for(settings, directive, **fields):
    return planned(RunRequest(directive=directive, **fields), settings, ENV).plan


def test_the_nearest_few_of_many_playbooks_are_offered(settings):
    others = {f"report_{n}": f"description: Open order report {n}\nsteps: [{{open: /}}]" for n in range(1000)}
    write_site(settings.playbooks, broken="description: Cancel the order\nsteps: [{clik: x}]", **others)
    plan = plan_for(settings, "The customer wants order 12001 cancelled")
    assert "shop/cancel_order" in plan.offered and "shop/broken" not in plan.offered
    assert len(plan.offered) == 5 and len(plan.model_dump_json(exclude_defaults=True)) < 20_000


def test_a_read_scope_is_offered_no_playbook_that_writes_even_through_another(settings):
    write_site(settings.playbooks, wrapped="steps: [{use: cancel_order, params: {order: 1}}]")
    plan = plan_for(settings, "Was order 12001 cancelled or wrapped?", scope="read")
    assert not {"shop/cancel_order", "shop/wrapped"} & {*plan.offered, *plan.used}


def test_a_playbook_is_offered_only_with_its_secrets_which_the_agent_is_not_given(settings, monkeypatch):
    write_site(settings.playbooks, unlock="steps: [{fill: PIN, with: '${secret.pin}'}]")
    assert "shop/unlock" not in plan_for(settings, "Unlock it").offered
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_PIN", "4711")
    request = planned(RunRequest(directive="Unlock it"), settings, ENV)
    request = with_secrets(request, settings, CREDENTIALS, complete=True)
    assert request.plan.offered[0] == "shop/unlock"
    assert "pin" in request.sealed and request.plan.withheld == ("pin",)


def test_a_refund_is_the_same_one_however_its_amount_and_reason_are_written(playbooks):
    refund = Library(playbooks, ENV).playbook("refund_order")

    def admit(name="refund_order", written=(), **params):
        return playbook_offers.admit(RunPlaybook(name=name, params=params), [refund], written, None)

    first = admit(order=12001, amount=5)
    written = [playbook_offers.subject(refund, first.params)]
    assert (first.name, first.params["amount"]) == ("shop/refund_order", "5")
    assert "already" in admit(written=written, order="12001", amount="5.00", reason="Again").why
    assert isinstance(admit(written=written, order="12002", amount="5"), RunPlaybook)
    assert 'needs the param "amount"' in admit(order="1").why
    assert isinstance(admit("cancel_order", order="1"), Mistake)


def write(path, kind="fetch", **fields):
    name = f"{path} {kind} {fields}"
    listed = {key: [value] for key, value in fields.items()}
    return Write(
        id=name, kind=kind, method="POST", url=f"https://a.example{path}", fields=listed, digest=name
    )


def actor(key):
    return Actor(step=key, key=key)


def test_only_a_write_that_an_input_set_off_is_meant():
    ledger = Ledger()
    ledger.accept(write("/ping", at="1"), actor("agent"), None).unprompted = True
    ledger.accept(write("/ping", at="2"), actor("agent"), None)
    ledger.accept(write("/edit"), actor("agent"), None).unprompted = True
    assert intended_writes(ledger) == []
    saved = ledger.accept(write("/edit", "page"), actor("agent"), None)
    assert intended_writes(ledger) == [saved]


@pytest.mark.parametrize(
    ("first", "second", "order", "refused"),
    [
        ("agent.1/5", "agent", "2", True),
        ("agent", "agent.2/5", "2", True),
        ("agent.1/5", "agent.2/1[1]/1.1/5", "1", True),
        ("agent.1/5", "agent.2/5", "2", False),
        ("1/5", "2/5", "1", False),
    ],
)
def test_the_agent_and_its_playbooks_never_repeat_each_other(first, second, order, refused):
    ledger = Ledger()
    ledger.accept(write("/refund", order="1"), actor(first), None)
    assert bool(repeated(write("/refund", order=order), actor(second), ledger)) == refused


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "array"}, '"object"'),
        ({"properties": {"a": {"type": "text"}}}, "$.properties.a.type"),
        ({"properties": 3}, "not a JSON Schema"),
        ({"$id": 3}, "not a JSON Schema"),
        ({"properties": {"a": {"pattern": "("}}}, "not a JSON Schema"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "Nothing is fetched"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "not in it"),
        ({"$ref": "#"}, "circle"),
        ({"description": "x" * 20_000}, "limit"),
    ],
)
def test_a_bad_output_schema_is_refused_up_front(settings, schema, words):
    with fails(Code.INVALID_INPUT, words):
        plan_for(settings, "What is new?", output_schema=schema)


def test_a_misfit_is_named_by_its_place():
    schema = {"properties": {"rows": {"items": {"$ref": "#/$defs/n"}}}, "$defs": {"n": {"type": "number"}}}
    check_schema(schema)
    assert misfit(schema, {"rows": [1, 2.5]}) is None
    assert misfit(schema, {"rows": [1, "2"]}) == "data.rows[1]: '2' is not of type 'number'"


def test_a_profile_fills_in_what_the_request_leaves_open(settings):
    (settings.profiles / "careful.yaml").write_text(
        "instructions: Be brief\nmax_steps: 5\nmax_cost: 0.5\ntimeout: 2m\nthinking: off\n"
        "guardrails: {max_urls: 3}"
    )
    request = with_profile(RunRequest(profile="careful", max_cost=2), settings)
    assert (request.instructions, request.max_steps, request.max_cost) == ("Be brief", 5, 2)
    assert (request.timeout_seconds, request.thinking, request.guardrails.max_urls) == (120, "off", 3)
    assert with_profile(RunRequest(profile="careful"), settings, {"max_steps"}).max_steps == 40


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("carefull", "max_steps: 5", 'Did you mean "careful"'),
        ("../careful", "max_steps: 5", "There is no profile"),
        ("careful", "max_step: 5", "careful.yaml:1: unknown option"),
        ("careful", "scope: read\nmax_cost: free", "careful.yaml:2: max_cost"),
    ],
)
def test_a_bad_profile_is_refused_with_its_place(settings, name, text, words):
    (settings.profiles / "careful.yaml").write_text(text)
    with fails(Code.INVALID_PLAYBOOK if ".yaml" in words else Code.INVALID_INPUT, words):
        with_profile(RunRequest(profile=name), settings)


def test_an_agent_step_needs_a_model_and_cannot_be_a_proof(settings):
    write_site(
        settings.playbooks,
        tidy="steps: [{agent: Tidy up}]",
        proved="steps: [{open: /}]\ndone_when: [{agent: Look, expect: Done}]",
    )
    with fails(Code.INVALID_INPUT, "has an agent step"):
        require_model(planned(RunRequest(playbook="tidy"), settings, ENV), settings)
    with fails(Code.INVALID_PLAYBOOK, "done_when cannot have an agent step"):
        planned(RunRequest(playbook="proved"), settings, ENV)
