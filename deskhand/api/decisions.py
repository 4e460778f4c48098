"""Stopping a run, and a person's replies and verdicts. The key's name is who decided."""

import asyncio
from datetime import datetime

from fastapi import APIRouter
from pydantic import AliasChoices, ConfigDict, Field, StrictBool

from deskhand.api.access import Approver, Runner
from deskhand.api.problems import refusals
from deskhand.api.runs import standing
from deskhand.api.state import CALL_SECONDS, Api, RunId, Service, Wait
from deskhand.jobs import Reply
from deskhand.model import Model
from deskhand.results import Result
from deskhand.vault import Vault
from deskhand.verdicts import require_upheld, review_of

router = APIRouter(prefix="/runs/{run_id}", tags=["decisions"], responses=refusals(404, 409))


class Seen(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    asked: datetime | None = Field(
        default=None,
        description="The `waiting.expires_at` that the person saw. A later question is left open.",
    )


class Answer(Seen):
    value: str = Field(max_length=20_000, validation_alias=AliasChoices("value", "answer"), repr=False)


class Verdict(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    landed: StrictBool
    number: int | None = Field(
        default=None, ge=0, description="How many `decisions` the person saw. A later doubt is left open."
    )


@router.post("/stop")
async def stop_run(api: Api, _: Runner, run_id: RunId, wait: Wait = 0) -> Result:
    """A write that is under way is seen through. A run that has ended stays as it is."""
    async with asyncio.timeout(CALL_SECONDS):
        if await api.runs.queue_of(run_id):
            await api.runs.stop(run_id)
    return await standing(api, run_id, wait)


@router.post("/approve")
async def approve(
    api: Api, caller: Approver, run_id: RunId, body: Seen | None = None, wait: Wait = 0
) -> Result:
    return await _reply(api, run_id, Reply(by=caller.name, approved=True, asked=body and body.asked), wait)


@router.post("/deny")
async def deny(api: Api, caller: Approver, run_id: RunId, body: Seen | None = None, wait: Wait = 0) -> Result:
    return await _reply(api, run_id, Reply(by=caller.name, approved=False, asked=body and body.asked), wait)


@router.post("/answer")
async def answer(api: Api, caller: Approver, run_id: RunId, body: Answer, wait: Wait = 0) -> Result:
    return await _reply(api, run_id, Reply(by=caller.name, answer=body.value, asked=body.asked), wait)


async def _reply(api: Service, run_id: str, reply: Reply, wait: float) -> Result:
    async with asyncio.timeout(CALL_SECONDS):
        await api.runs.reply_to(await api.runs.get(run_id), reply, Vault(api.settings))
    return await standing(api, run_id, wait)


@router.post("/resolve")
async def resolve(api: Api, caller: Approver, run_id: RunId, body: Verdict, wait: Wait = 0) -> Result:
    """Goes on after `needs_review`: from the next step, or by writing again. The first verdict wins."""
    async with asyncio.timeout(CALL_SECONDS):
        result = await api.runs.get(run_id)
        if review := review_of(result, landed=body.landed, by=caller.name, number=body.number):
            await api.runs.resolve(run_id, review, api.task_queue)
            require_upheld(await api.runs.reviewed(run_id, review), review)
    return await standing(api, run_id, wait)
