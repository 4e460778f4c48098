"""The routes that show a browser as it works, and give a person's mouse and keys to it."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from deskhand.api.auth.access import Approver, Reader
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, RunId
from deskhand.core.base_model import Model
from deskhand.core.screens import Input, Picture

router = APIRouter(tags=["screens"], responses=error_responses(404, 409))
After = Annotated[
    str, Query(max_length=100, description="The `tag` of the last picture. Wait up to 10 s for another.")
]


class InputBody(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    events: tuple[Input, ...] = Field(max_length=200)


@router.get("/runs/{run_id}/screen")
async def run_screen(api: Api, _: Reader, run_id: RunId, after: After = "") -> Picture:
    """Return a picture of the run's browser as it is now. A run that has no browser gets 404."""
    picture = await api.screens.ask_run(run_id, after)
    assert picture
    return picture


@router.post("/runs/{run_id}/screen/input", status_code=204)
async def run_input(api: Api, caller: Approver, run_id: RunId, body: InputBody) -> None:
    """Give mouse and key events to a run that you have taken over. The event `hand_back` ends your turn."""
    await api.screens.ask_run(run_id, person=caller.name, events=body.events)
