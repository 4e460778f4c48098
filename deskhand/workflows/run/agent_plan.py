"""Has the model read a job into a plan, before it sees any page."""

import asyncio
from contextlib import suppress

from temporalio import workflow

from deskhand.activities.agent.messages import Turn, TurnCall
from deskhand.agent.calls import Capabilities
from deskhand.agent.limits import require_budget, require_metered
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import JobPlan
from deskhand.runs.context import RunContext
from deskhand.runs.planned_job import why_plan_is_invalid
from deskhand.workflows.agent.conversation import call_model

_TRIES = 2


async def make_plan(run: RunContext, job: str) -> JobPlan | None:
    """Returns None if the model gives no valid plan. A plan with a fault is sent back once."""
    request, asked = run.job.request, f"Job: {job}"
    for _ in range(_TRIES):
        require_budget(run.state.usage, request.max_cost, request.max_tokens)
        turn = await _ask(run, asked)
        run.state.usage += turn.usage
        require_metered(turn.usage, request.max_cost, request.max_tokens)
        if not (fault := why_plan_is_invalid(turn.plan, job) if turn.plan else turn.refusal):
            return turn.plan
        asked = f"Job: {job}\nYour last plan was refused: {fault}."
    return None


async def _ask(run: RunContext, asked: str) -> Turn:
    request, state = run.job.request, run.state
    assert request.model
    call = TurnCall(
        run_id=run.job.run_id,
        number=0,
        side_call=state.usage.model_calls + 1,
        planning=True,
        model=request.model,
        job=asked,
        may=Capabilities(write=False),
        history="",
        results=(),
        priced=request.max_cost is not None,
        mode=request.mode,
        options=request.mode_options,
    )
    caller = request.mode_options.caller
    asking = asyncio.create_task(call_model(call, "plan", own=bool(caller and caller.takes_turns)))
    with suppress(TimeoutError):
        await workflow.wait_condition(
            lambda: asking.done() or bool(state.ending), timeout=request.timeout_seconds
        )
    if not asking.done():
        asking.cancel()
        asking.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
    state.raise_if_ending()
    if not asking.done():
        raise DeskhandError(Code.TIMED_OUT, f"The run passed its timeout of {request.timeout_seconds:g} s.")
    return asking.result()
