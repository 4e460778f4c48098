"""The routes that stop, approve, deny, answer, take over and resolve a run, in the name of the caller."""

import asyncio
from datetime import datetime

from fastapi import APIRouter
from pydantic import AliasChoices, ConfigDict, Field, StrictBool

from deskhand.api.auth.access import Approver, Runner
from deskhand.api.errors import error_responses
from deskhand.api.routes.runs import wait_for_run
from deskhand.api.service import CALL_SECONDS, Api, RunId, Service, Wait
from deskhand.core.base_model import Model
from deskhand.core.results import Result
from deskhand.runs.decisions import Reply, Review

router = APIRouter(prefix="/runs/{run_id}", tags=["decisions"], responses=error_responses(404, 409))


class ReplyBody(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    asked: datetime | None = Field(
        default=None,
        description="The `waiting.expires_at` of the question. If the run has moved on, the reply gets 409.",
    )


class AnswerBody(ReplyBody):
    value: str = Field(max_length=20_000, validation_alias=AliasChoices("value", "answer"), repr=False)


class ResolveBody(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    landed: StrictBool | None = Field(
        default=None, description="Whether the write took effect, if only one write is in doubt."
    )
    writes: dict[int, StrictBool] = Field(
        default={},
        description="Whether each write in doubt landed, by its `number` in `error.details.writes`.",
    )
    abandon: StrictBool = Field(default=False, description="End the run as failed, and send nothing more.")
    number: int | None = Field(
        default=None,
        ge=0,
        description="How many `decisions` the run had when you read it. No later review gets this verdict.",
    )


@router.post("/stop")
async def stop_run(api: Api, caller: Runner, run_id: RunId, wait: Wait = 0) -> Result:
    """Stop a run.

    A write that is under way is allowed to finish. A run that needs review sends nothing more after its
    verdict.
    """
    async with asyncio.timeout(CALL_SECONDS):
        await api.runs.stop(run_id, caller.name)
    return await wait_for_run(api, run_id, wait)


@router.post("/approve")
async def approve(
    api: Api, caller: Approver, run_id: RunId, body: ReplyBody | None = None, wait: Wait = 0
) -> Result:
    """Approve the write or the step that the run is waiting on."""
    return await _reply(api, run_id, Reply(by=caller.name, approved=True, asked=body and body.asked), wait)


@router.post("/deny")
async def deny(
    api: Api, caller: Approver, run_id: RunId, body: ReplyBody | None = None, wait: Wait = 0
) -> Result:
    """Deny the write or the step that the run is waiting on, or decline its question. The run fails."""
    return await _reply(api, run_id, Reply(by=caller.name, approved=False, asked=body and body.asked), wait)


@router.post("/answer")
async def answer(api: Api, caller: Approver, run_id: RunId, body: AnswerBody, wait: Wait = 0) -> Result:
    """Answer the run's question, such as a request for an emailed code."""
    return await _reply(api, run_id, Reply(by=caller.name, answer=body.value, asked=body.asked), wait)


@router.post("/take_over")
async def take_over(api: Api, caller: Approver, run_id: RunId, body: ReplyBody | None = None) -> Result:
    """Take the mouse and keys of a run that waits for a person. Give input at `/screen/input`."""
    return await _reply(api, run_id, Reply(by=caller.name, takes_over=True, asked=body and body.asked), 0)


async def _reply(api: Service, run_id: str, reply: Reply, wait: float) -> Result:
    async with asyncio.timeout(CALL_SECONDS):
        await api.runs.reply_to(run_id, reply, api.settings)
    return await wait_for_run(api, run_id, wait)


@router.post("/resolve")
async def resolve(api: Api, caller: Approver, run_id: RunId, body: ResolveBody, wait: Wait = 0) -> Result:
    """Give the verdict on a run that needs review.

    The run then goes on, sends the write again, or is abandoned. If two people give a verdict, the first one
    wins.
    """

    async def send(review: Review) -> Result:
        await api.runs.resolve(run_id, review, api.task_queue)
        return await api.runs.reviewed(run_id, review)

    given = Review(by=caller.name, landed=body.landed, writes=body.writes, abandon=body.abandon)
    async with asyncio.timeout(CALL_SECONDS):
        await api.runs.submit_review(run_id, given, send, seen=body.number)
    return await wait_for_run(api, run_id, wait)
