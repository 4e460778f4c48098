"""The routes that show a browser as it works, and give a person's mouse and keys to it."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from deskhand.api.auth.access import Approver, Reader
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, RunId, Service
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import Input, Picture
from deskhand.storage.offered_screens import OfferedScreen, offered_screen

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


class ScreenInfo(Model):
    title: str
    instruction: str


@router.get("/screens/{name}/about")
async def about_screen(api: Api, _: Reader, name: str) -> ScreenInfo:
    """Say what the browser that `deskhand login` or `deskhand record` offers is for."""
    screen = await _offered(api, name)
    return ScreenInfo(title=screen.title, instruction=screen.instruction)


@router.get("/screens/{name}")
async def command_screen(api: Api, _: Reader, name: str, after: After = "") -> Picture:
    """Return a picture of the browser that a command offers."""
    picture = await api.screens.ask((await _offered(api, name)).address, after)
    assert picture
    return picture


@router.post("/screens/{name}/input", status_code=204)
async def command_input(api: Api, caller: Approver, name: str, body: InputBody) -> None:
    """Give mouse and key events to a command's browser. It stays with the first key that gives any."""
    await api.screens.ask((await _offered(api, name)).address, person=caller.name, events=body.events)


async def _offered(api: Service, name: str) -> OfferedScreen:
    if not (screen := await offered_screen(api.store, name)):
        raise DeskhandError(Code.NOT_FOUND, "No command offers this browser. It may have ended.")
    return screen
