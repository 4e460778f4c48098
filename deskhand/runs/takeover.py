"""Handing a run's browser to a person: at a CAPTCHA, a sign-in, or a step with `on_failure: person`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.results import ActionResult, Waiting
from deskhand.guardrails.writes.rulings import Permission
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import Values, stored_names
from deskhand.runs.attempts import Attempts
from deskhand.runs.context import RunContext
from deskhand.runs.decisions import Question
from deskhand.runs.handoff import through_next_check
from deskhand.runs.journal import Mark
from deskhand.runs.reports import Mode, StepReport
from deskhand.runs.state import kind_of
from deskhand.runs.steps import gives_input
from deskhand.runs.walk import Frame, worded

TURNS = 3
"""How often one step asks for a person before the run gives up."""
_SOLVE = "The site shows a CAPTCHA. Solve it, and hand back."
_A_PERSON_CAN_HELP = (
    Code.TARGET_NOT_FOUND,
    Code.AMBIGUOUS_TARGET,
    Code.ROW_NOT_FOUND,
    Code.ACTION_FAILED,
    Code.UNEXPECTED_DIALOG,
    Code.SITE_ERROR,
    Code.CHECK_FAILED,
    Code.WRITE_REJECTED,
)


def needs_a_person(step: s.Action, error: Error) -> bool:
    if error.code == Code.CAPTCHA:
        return True
    hopeless = error.outage or error.details.get("look") == "broken"
    return step.on_failure == "person" and error.code in _A_PERSON_CAN_HELP and not hopeless


def may_ask(run: RunContext, key: str) -> bool:
    """Whether the run may wait for a person at this step. A yes uses up one of the step's turns."""
    return run.can_be_taken_over() and run.state.count_failure(f"{key} person", TURNS + 1)


def why_nobody(run: RunContext) -> str:
    """The advice for a step that needs a person, and will not get one."""
    if run.can_be_taken_over():
        return f"A person has had {TURNS} turns at this step."
    return "A person can take over in the console of `deskhand serve`, unless DESKHAND_TAKEOVER_MINUTES is 0."


def request_for(step: s.Action, values: Values, error: Error) -> str:
    """What the inbox asks the person to do."""
    if error.code == Code.CAPTCHA:
        return _SOLVE
    failure = f"Step {step.id} ({worded(step, values)}) failed: {error.message.partition(chr(10))[0]}"
    task = "Do this step" if _can_be_done_by_hand(step) else "Bring the page to where this step works"
    return f"{failure}\n{task}, and hand back."


async def hand_to_person(
    run: RunContext, key: str, request: str, failed: StepReport, permission: Permission | None
) -> StepReport:
    """Waits for a person, and then for them to hand back. With no permission, they may only sign in."""
    state, minutes = run.state, run.job.request.takeover_minutes or 0
    state.files += filter(None, [failed.screenshot])
    waiting = Waiting(
        kind="intervention",
        step=key,
        question=request,
        screenshot=failed.screenshot.location if failed.screenshot else None,
        expires_at=run.now() + timedelta(minutes=minutes),
    )
    await run.wait_for_reply(Question(waiting=waiting), keep_page=True)
    if not run.has_browser():
        return StepReport(failure=Error(code=Code.BROWSER_LOST, message="The browser is gone."))
    person = next(each.by for each in reversed(state.decisions) if each.verdict == "took_over")
    if permission:
        actor = permission.actor.model_copy(update={"by": person, "attempt": str(state.attempts)})
        permission = permission.model_copy(update={"actor": actor})
    mode: Mode = "job" if permission else "login"
    report = await run.perform(s.Expect(id=key.rpartition("/")[2]), {}, permission, person=person, mode=mode)
    outcome = f"failed: {report.failure.message}".partition("\n")[0] if report.failure else "ok"
    action = f"{person} had the mouse and keys"
    state.actions.append(
        ActionResult(step=key, action=action, outcome=outcome, duration_ms=report.duration_ms)
    )
    return report


async def clear_captcha_for_agent(run: RunContext, failed: StepReport, permission: Permission) -> StepReport:
    """The person may write nothing, since the agent could not know what they have done."""
    assert failed.failure
    if not may_ask(run, permission.actor.key):
        raise DeskhandError(Code.CAPTCHA, f"{failed.failure.message}\n{why_nobody(run)}")
    permit = replace(permission.permit, rules=(), source="what may be written at the agent's CAPTCHA")
    nothing = permission.model_copy(update={"permit": permit})
    return await hand_to_person(run, permission.actor.step, _SOLVE, failed, nothing)


def permission_for(attempts: Attempts, step: s.Action, frame: Frame, error: Error) -> Permission:
    """A person has the step's own rules. Like an agent, they may not repeat a write of another step."""
    permit = attempts.permit(frame)
    if permit.rules is None and error.code == Code.CAPTCHA:
        # A challenge's own request would otherwise be taken for the step's write.
        permit = replace(permit, rules=())
    return Permission(actor=attempts.actor(step, frame).model_copy(update={"handoff": True}), permit=permit)


def take_back(
    run: RunContext, attempts: Attempts, step: s.Action, frame: Frame, error: Error
) -> s.Expect | None:
    """Notes the steps that the person has done, if any, and gives the check that decides about them."""
    state, key = run.state, frame.key(step)
    wrote = bool(state.ledger.binding([key]))
    state.forget_failures(key)
    if not wrote and (error.code == Code.CAPTCHA or not _can_be_done_by_hand(step)):
        return None
    done: Sequence[s.Action] = [step] if _can_be_done_by_hand(step) else []
    check = s.Expect(id=step.id, checks=step.checks, timeout=step.timeout) if done and step.checks else None
    if done and wrote and not attempts.may_still_write(step, frame):
        # They have gone on to the job's last write, so the steps that lead to it must not run.
        done, check = through_next_check(step, frame.rest, lambda each: not _can_be_done_by_hand(each))
    for each in done:
        state.mark(frame.key(each), Mark(kind=kind_of(each) if each is step else "act", loaded=wrote))
    return check


async def has_gone_through(
    run: RunContext, attempts: Attempts, step: s.Action, frame: Frame, failed: StepReport
) -> bool:
    """A CAPTCHA may have stood only between an action and its check. If that holds now, the step is done."""
    if not (failed.checking and step.checks and (gives_input(step) or isinstance(step, s.Open))):
        return False
    if stored_names([step]) or isinstance(step, s.Download):
        return False
    report = await attempts.make(s.Expect(id=step.id, checks=step.checks), frame, patient=False)
    if not report.failure:
        run.state.complete(step, frame.key(step), report)
    return not report.failure


def _can_be_done_by_hand(step: s.PageStep) -> bool:
    """A person can neither give the run a value, nor reach its files."""
    return gives_input(step) and not (
        getattr(step, "store_as", None) or isinstance(step, s.Request | s.Download | s.Upload)
    )
