"""Builds the argument of the activity that performs a step."""

from deskhand.activities.messages import (
    Attempt,
    PagePreparation,
    StepCall,
    StepCompletion,
)
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.writes.types import Route
from deskhand.playbooks.steps import Action, Upload
from deskhand.playbooks.values import Values, roots
from deskhand.runs.context import RunContext, StepOptions


def step_call(
    run: RunContext,
    attempt: Attempt,
    step: Action,
    values: Values,
    options: StepOptions,
    restrictions: AgentRestrictions,
    *,
    close_page: bool,
) -> StepCall:
    step = step.model_copy(update={"done_when": ()}) if step.done_when else step
    wanted, mode = roots(step), options.get("mode", "job")
    return StepCall(
        attempt=attempt,
        step=step,
        values={name: value for name, value in values.items() if name in wanted},
        sealed=run.state.sealed,
        files=run.job.request.files if isinstance(step, Upload) else {},
        mode=mode,
        preparation=PagePreparation(
            close_page=close_page,
            scratch_tab=options.get("aside", False),
            reload=options.get("reload", False),
            as_loaded=options.get("as_loaded", False),
            drain=options.get("drain", False),
            by_agent=restrictions if options.get("by_agent") else None,
            written_routes=_written_routes(run) if mode == "login" else (),
        ),
        patient=options.get("patient", True),
        completion=StepCompletion(
            screenshot=options.get("picture", False),
            # An evaluation's probe needs the browser after the last step.
            ends_lease=options.get("last", False) and not run.job.request.probe,
            holds_next_page=options.get("holds_next_page", False)
            and not (run.job.request.probe or attempt.recording),
        ),
        seek=options.get("seek"),
        person=options.get("person"),
    )


def _written_routes(run: RunContext) -> tuple[Route, ...]:
    return tuple(dict.fromkeys(entry.write.route for entry in run.state.ledger.released()))
