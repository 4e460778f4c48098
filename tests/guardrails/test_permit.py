import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.guardrails.writes.ledger import Actor, Approved, Ledger
from deskhand.guardrails.writes.rulings import Allow, NeedsApproval, Permit, Refuse, judge
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.playbook import WriteRule
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Approval, Condition

SITE = Site(name="shop", url="https://shop.test")
ANYTHING = Permit(SITE, None, {})
STEP = Actor(step="5", key="5", attempt="1")


def write(path="/refund", **fields):
    lists = {name: [value] for name, value in fields.items()}
    return Write(
        id="w", kind="fetch", method="POST", url=SITE.url + path, fields=lists, digest=f"{path}{fields}"
    )


def only(**rule):
    return Permit(SITE, (WriteRule(request=RequestPattern(method="POST", url="/refund"), **rule),), {})


def sent(state, actor=STEP, rule=None):
    ledger = Ledger()
    ledger.accept(write(at="1"), actor, rule)
    ledger.record_answers([Answer(write_id="w", state=state)])
    return ledger


@pytest.mark.parametrize("later", [{"attempt": "2"}, {"handoff": True}, {"key": "6", "handoff": True}])
def test_a_retry_or_the_agent_cannot_resend_with_a_fresh_timestamp(later):
    actor = STEP.model_copy(update=later)
    assert isinstance(judge(write(at="2"), actor, sent("answered"), ANYTHING), Refuse)
    assert judge(write(at="2"), actor, sent("rejected"), ANYTHING) == Allow(None)


def test_no_write_goes_out_while_one_is_unknown():
    assert isinstance(judge(write("/other"), Actor(step="6", key="6"), sent("unknown"), ANYTHING), Refuse)


def test_form_only_drops_an_autosave_and_the_refusal_without_it_names_that_line():
    form = write(at="2").model_copy(update={"kind": "page"})
    assert judge(form, STEP, sent("answered", rule=0), only()).why.endswith("\n    form_only: true")
    ledger = sent("answered", rule=0)
    ledger.entries[0].write = form
    assert judge(write(), STEP, ledger, only()).why.endswith("\n    form_only: true")
    assert not judge(write(), STEP, ledger, only(form_only=True)).fails_step
    assert judge(form, STEP, Ledger(), only(form_only=True)) == Allow(0)


def test_times_counts_in_each_loop_pass():
    ledger = sent("answered", rule=0)
    assert isinstance(judge(write(), Actor(step="6", key="6"), ledger, only()), Refuse)
    assert judge(write(), Actor(step="6", key="6"), ledger, only(times=2)) == Allow(0)
    assert judge(write(), Actor(step="5", key="2[2]/5", round="2[2]/"), ledger, only()) == Allow(0)


@pytest.mark.parametrize(
    ("fields", "asks"),
    [({"amount": "100"}, False), ({"amount": "100.01"}, True), ({"amount": "lots"}, True), ({}, True)],
)
def test_an_amount_that_cannot_be_compared_needs_approval(fields, asks):
    permit = only(approve=Approval(when=Condition(field="amount", test="above", operand="100")))
    assert isinstance(judge(write(**fields), STEP, Ledger(), permit), NeedsApproval) == asks


def test_only_the_approved_write_goes_out():
    approved = Approved(key="5", write=write(amount="250", nonce="a"), ignoring=("nonce",))
    ledger, permit = Ledger(approved=[approved]), only(approve=Approval())
    assert judge(write(amount="250", nonce="b"), STEP, ledger, permit) == Allow(0, approved)
    assert "amount is 5, not 250" in judge(write(amount="5", nonce="b"), STEP, ledger, permit).why


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.booleans(), st.sampled_from(["answered", "rejected", "unknown"]))
    )
)
def test_whatever_is_retried_one_step_lands_one_refund_at_most(tries):
    ledger = Ledger()
    for number, (attempt, handoff, answer) in enumerate(tries):
        actor = STEP.model_copy(update={"attempt": str(attempt), "handoff": handoff})
        refund = write(at=f"{attempt}{handoff}" if handoff else str(attempt)).model_copy(
            update={"id": str(number)}
        )
        actor = actor.model_copy(update={"attempt": f"agent {attempt}"}) if handoff else actor
        if isinstance(judge(refund, actor, ledger, ANYTHING), Allow):
            ledger.accept(refund, actor, None)
            ledger.record_answers([Answer(write_id=refund.id, state=answer)])
    assert len(ledger.binding()) <= 1


@pytest.mark.parametrize(("value", "goes"), [("180000000000", False), ("123456789012", True)])
def test_a_records_number_is_not_taken_for_a_timestamp(value, goes):
    first, second = (write(n=value + digit).model_copy(update={"at": 1_800_000_000}) for digit in "12")
    ledger = Ledger()
    ledger.accept(first, STEP, None).state = "answered"
    assert isinstance(judge(second, STEP, ledger, ANYTHING), Allow) == goes
