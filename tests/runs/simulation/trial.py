"""One simulated job, from its first step to its last verdict, held to Deskhand's promises."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

from deskhand.core.errors import Code, DeskhandError
from deskhand.runs.decisions import Review
from deskhand.runs.executor import follow
from deskhand.runs.jobs import Job, RunRequest
from deskhand.runs.outcomes import ContinueAsNew, Failed, InDoubt
from deskhand.runs.state import LOSSES, RunState
from deskhand.runs.status import result_of
from tests.runs.simulation.jobs import chance, draw_plan, pick
from tests.runs.simulation.world import OUTAGE_MINUTES, START, Terminated, Truth, World

_MOST_EXECUTIONS = 60
_ALL_THE_LUCK = 10**9


def trial(rng, *, bad_days=True, only_pauses=False):
    """Gives the result, and raises AssertionError where a promise is broken."""
    plan, forms = draw_plan(rng)
    names = [(form, name) for form in forms.values() for name in form.instances()]
    truth = Truth(
        forms,
        luck=rng.choice((200, 60, 25)),
        old_rows={name + "+" * form.double for form, name in names if chance(rng, 6)},
        holds={name for form, name in names if form.guard == "hold" and chance(rng, 15)},
        record=RunState().model_dump_json(),
        bad_day=bad_days and chance(rng, 30),
        pauses=5 * (bad_days and chance(rng, 30)),
    )
    if only_pauses:
        truth = replace(truth, luck=_ALL_THE_LUCK, bad_day=False, pauses=5, old_rows=set(), holds=set())
    request = RunRequest(plan=plan, outage_minutes=OUTAGE_MINUTES)
    job = Job(run_id="r", request=request, scope="interact", started_at=START, task_queue="q")
    try:
        result = _until_it_ends(job, truth, rng)
        _hold_to_promises(result, truth)
        if only_pauses and truth.replaced < LOSSES:
            assert not any(each.ends_a_review for each in result.decisions), "A pause needed a person."
            assert not result.error or result.error.code != Code.BROWSER_LOST, "A pause lost the page."
    except AssertionError as broken:
        broken.add_note("\n".join([*map(repr, forms.values()), f"old rows: {truth.old_rows}", *truth.story]))
        raise
    return result


def _until_it_ends(job, truth, rng):
    """Each execution starts from stored JSON, as after a review, a long loop or a terminated workflow."""
    review = None
    for _ in range(_MOST_EXECUTIONS):
        world = World(job, RunState.model_validate_json(truth.record), truth, rng)
        try:
            ended, review = _complete(_execution(world, review)), None
        except Terminated:
            review = None
            continue
        if isinstance(ended, ContinueAsNew):
            world.save()
            continue
        result = result_of(job, world.state, world.state.end(ended), truth.now)
        truth.story.append(f"{result.status}: {result.error.message if result.error else result.summary}")
        _hold_to_waiting(result, truth)
        if result.status != "needs_review":
            return result
        world.save()
        truth.now += timedelta(minutes=5)
        review = _truthful_review(result, truth, rng)
    raise AssertionError("Truthful verdicts did not end the run.")


async def _execution(world, review):
    """What `Run` and its `begin` activity do around the core."""
    state, truth, plan = world.state, world.truth, world.job.plan
    known = {entry.write.id for entry in state.ledger.entries}
    unreported = [m.entry(n) for n, m in enumerate(truth.markers) if m and m.write.id not in known]
    state.record_markers(unreported, len(truth.markers))
    if truth.stopped and truth.terminated:
        state.stop("ops", truth.now)  # The stop is in the store as well as in the lost execution.
    if unreported:
        return InDoubt(tuple(unreported), "It was cut off.")
    try:
        if review and (ended := state.take_review(review, truth.now)):
            return ended
        world.save()
        if question := state.question_to_resume():
            await world.wait_for_reply(question, keep_page=False)
    except DeskhandError as error:
        assert error.code != Code.INVALID_INPUT, error
        return Failed(error.error)
    return await follow(world, plan.playbook, plan.params)


def _complete(coroutine):
    """No effect of the model ever waits, so no event loop is needed."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("The core waited for something that is not an effect.")


def _truthful_review(result, truth, rng):
    doubted = {each["number"]: each["fields"]["id"][0] for each in result.error.details["writes"]}
    assert doubted, "A review lists no write."
    if pick(rng, verdicts=12, abandon=1) == "abandon":
        return Review(by="dana", abandon=True)
    return Review(by="dana", writes={number: name in truth.landed() for number, name in doubted.items()})


def _hold_to_waiting(result, truth):
    """No execution ends because of an outage before the run has waited its time."""
    if result.error and result.error.outage and not truth.stopped:
        assert truth.seconds_down > 50 * OUTAGE_MINUTES, "It gave up on a short outage."
    assert truth.waits <= 10 + truth.seconds_down, "It tried the site more than once a second."


def _hold_to_promises(result, truth):
    landed = truth.landed()
    assert not result.error or result.error.code != Code.INTERNAL, result.summary
    assert max(Counter(landed).values(), default=0) <= 1, "A write landed twice."
    assert max(truth.asked.values(), default=0) <= 1 or truth.terminated, "A question was asked twice."
    reported = {write.fields["id"][0]: write for write in result.writes if write.state != "blocked"}
    for name in landed:
        assert name in reported and reported[name].state != "rejected", (
            f"The result hides that {name} landed."
        )
        abandoned = result.error and result.error.code == Code.ABANDONED
        assert reported[name].state != "unknown" or abandoned, f"The run ended with {name} in doubt."
    assert not (landed and "Nothing was written" in result.summary), "The summary hides a write."
    if result.verified:
        assert result.status == "succeeded"
        for name, write in reported.items():
            sent = write.state != "rejected"
            assert not sent or (name in truth.checked and write.evidence != "person"), f"{name} had no check."
    if result.status == "succeeded":
        for name in _missing(result, truth):
            assert _could_not_be_known(name, truth), f"It succeeded without {name}."


def _missing(result, truth):
    """The writes that the job called for, and that the site does not have."""
    finished_early = result.outcome or any("ended as" in each.why for each in result.skipped)
    # A guard may have found an old row in an execution whose journal was lost.
    finished_early = finished_early or (truth.terminated and truth.old_rows)
    for form in truth.forms.values():
        for name in form.instances():
            for part in (name, f"{name}+")[: 1 + form.double]:
                never_begun = name not in truth.fates
                if part not in truth.landed() and not (finished_early and never_begun):
                    yield part


def _could_not_be_known(name, truth):
    """Whether nothing in the playbook covers this write in the way that it went missing."""
    form, base = truth.form_of(name), name.rstrip("+")
    last, item = base + "+" * form.double, base[2:]
    proofs = [[write.replace("${item}", item) for write in proof] for proof in form.proofs]
    proofs += [[last]] * (form.check == "done_when")
    # One that holds already proves nothing, and is not asked again.
    held = name in truth.old_rows or any(truth.old_rows.issuperset(proof) for proof in proofs if proof)
    if any(name in proof for proof in proofs) and not held:
        return False
    fate = truth.fates.get(name)
    if fate is None and name != base:
        # The page never sent its second write. Only may_write or a check of the page can tell.
        if truth.fates[base] == "ignored":
            return form.check not in ("own", "alone")
        return not form.listed and truth.fates[base] != "objected"
    return fate == "ignored_behind_a_banner" or (fate == "ignored" and form.check not in ("own", "alone"))
