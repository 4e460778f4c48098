"""The routes of a workbench session. Each needs the role `author`, and reaches only the caller's session."""

import logging
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import ConfigDict, Field

from deskhand.api.auth.access import Author
from deskhand.api.errors import error_responses
from deskhand.api.limits import with_operator_limits
from deskhand.api.routes.screens import After
from deskhand.api.service import Api, Service
from deskhand.api.workbench.permissions import (
    LETS_OUT,
    WRITES_A_FILE,
    require_permitted,
    why_not_save,
    why_not_send,
)
from deskhand.api.workbench.sessions import OpenSession
from deskhand.authoring.workbench import commands as c
from deskhand.authoring.workbench.replies import CheckedText, ControlReport, Reply, RequestReport
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.screens import Picture, Pixels, Wheel
from deskhand.runs.jobs import RunRequest

router = APIRouter(prefix="/workbench", tags=["workbench"], responses=error_responses(404, 409))
_log = logging.getLogger(__name__)
Name = Annotated[str, Field(max_length=300)]


class _Body(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)


class NewWorkbench(_Body):
    site: Name
    playbook: Name | None = Field(
        default=None, description="Its name within the site, or none for a new one."
    )


class TextBody(_Body):
    text: str = Field(max_length=100_000)


class CommandBody(_Body):
    line: str = Field(max_length=20_000, description="A step or a command, as `deskhand try` takes it.")
    held: int | None = Field(
        default=None, description="The number of the held request that you saw. A decision on it needs this."
    )


class Heading(_Body):
    name: Name
    directive: str = Field(default="", max_length=2000)


class Point(_Body):
    x: Pixels
    y: Pixels


class ScrollBody(Wheel):
    model_config = ConfigDict(defer_build=False)


class WorkbenchState(Model):
    id: str
    site: str
    name: str
    yaml: CheckedText
    params: dict[str, str]
    busy: bool
    has_browser: bool
    held: RequestReport | None
    requests: list[RequestReport]
    reply: Reply
    replies: int
    """Rises with each new `reply`."""


class WorkbenchInfo(Model):
    sites: dict[str, list[str]]
    """The names of each site's playbooks."""
    session: WorkbenchState | None
    why_not_send: str | None
    why_not_save: str | None


async def _session(api: Api, caller: Author, session_id: str) -> OpenSession:
    return api.workbenches.find(caller.name, session_id)


Own = Annotated[OpenSession, Depends(_session)]


def _state(api: Service, session: OpenSession) -> WorkbenchState:
    editor, reply, folder = session.editor, session.reply, api.settings.playbooks

    def shortened(text: str) -> str:
        return text.replace(str(folder), folder.name)

    error = reply.error and reply.error.model_copy(update={"message": shortened(reply.error.message)})
    paths = {"notes": (*map(shortened, reply.notes),), "file": reply.file and shortened(reply.file)}
    return WorkbenchState(
        id=session.id,
        site=editor.site.name,
        name=editor.name,
        yaml=editor.text(),
        params=editor.params,
        busy=session.is_busy,
        has_browser=editor.has_browser,
        held=editor.held,
        requests=editor.requests,
        reply=reply.model_copy(update={"error": error, **paths}),
        replies=session.replies,
    )


@router.get("")
async def read_workbench(api: Api, caller: Author) -> WorkbenchInfo:
    """Return the sites, your open session if you have one, and what you may not do in it."""
    library, session = await api.library(), api.workbenches.of(caller.name)
    names = [name.partition("/") for name in library.playbooks()]
    return WorkbenchInfo(
        sites={site: [name for its, _, name in names if its == site] for site in library.sites()},
        session=session and _state(api, session),
        why_not_send=why_not_send(caller),
        why_not_save=why_not_save(caller, api.settings),
    )


@router.post("", status_code=201)
async def open_workbench(api: Api, caller: Author, body: NewWorkbench) -> WorkbenchState:
    """Open a session: a browser on this server, which is signed in with the site's secrets."""
    from deskhand.authoring.workbench.editor import Editor  # It imports Playwright, which is slow.

    limits = with_operator_limits(RunRequest(), api.settings)
    editor = Editor.of(api.settings, body.site, body.playbook, limits.guardrails)
    session = await api.workbenches.open(caller.name, editor)
    _log.info("%s opened a workbench session on %s.", caller.name, body.site)
    return _state(api, session)


@router.get("/{session_id}")
async def read_workbench_session(api: Api, _: Author, session: Own) -> WorkbenchState:
    """Return the session as it is now. With no request for 150 s, its browser is closed."""
    return _state(api, session)


@router.delete("/{session_id}", status_code=204)
async def end_workbench(api: Api, _: Author, session: Own) -> None:
    """End the session. A held write is never sent."""
    await api.workbenches.end(session)


@router.post("/{session_id}/text")
async def edit_text(_: Author, session: Own, body: TextBody) -> CheckedText:
    """Replace the playbook's YAML, and return its error if it has one. The next command uses it."""
    session.require_resting()
    session.editor.edit(body.text)
    return session.editor.text()


@router.post("/{session_id}/commands")
async def give_command(api: Api, caller: Author, session: Own, body: CommandBody) -> WorkbenchState:
    """Do a step or a command. One that lets a request out or writes a file needs further roles."""
    from deskhand.authoring.workbench.lines import parse_line

    command, editor = parse_line(body.line), session.editor
    require_permitted(command, caller, api.settings)

    async def carried_out() -> Reply:
        held, numbers = editor.held, getattr(command, "numbers", ())
        if isinstance(command, (*LETS_OUT, c.Keep, c.Drop, c.Noise)) and body.held != (held and held.number):
            raise DeskhandError(Code.CONFLICT, "The request that you saw is not the one that is held now.")
        if isinstance(command, LETS_OUT):
            scope = with_operator_limits(RunRequest(), api.settings).scope
            editor.require_releasable(numbers, scope or "interact")
        reply = await editor.execute(command)
        if isinstance(command, WRITES_A_FILE) and not reply.error:
            _log.info("%s changed %s with %s.", caller.name, reply.file or editor.site.name, command.command)
        return reply

    held = editor.held
    try:
        await api.workbenches.do(session, carried_out)
    finally:
        if held and any(r.number == held.number and r.state in ("sent", "reads") for r in editor.requests):
            _log.info("%s sent %s %s from a workbench session.", caller.name, held.method, held.url)
    return _state(api, session)


@router.post("/{session_id}/stop")
async def stop_command(api: Api, _: Author, session: Own) -> WorkbenchState:
    """Stop the command that is under way."""
    await session.stop()
    return _state(api, session)


@router.post("/{session_id}/complete")
async def complete_playbook(api: Api, _: Author, session: Own, body: Heading) -> WorkbenchState:
    """Return as `reply.text` the file that `save` would write. Nothing is written."""
    command = c.Save(name=body.name, directive=body.directive)
    await api.workbenches.do(session, lambda: session.editor.complete(command))
    return _state(api, session)


@router.get("/{session_id}/screen")
async def workbench_screen(_: Author, session: Own, after: After = "") -> Picture:
    """Return a picture of the session's browser, with secrets painted over."""
    return await session.editor.picture(after)


@router.post("/{session_id}/pick")
async def pick_step(_: Author, session: Own, body: Point) -> ControlReport:
    """Return the step for what is at a point of the picture. The page is not touched."""
    session.require_resting()
    return await session.editor.pick(body.x, body.y)


@router.post("/{session_id}/scroll", status_code=204)
async def scroll_page(_: Author, session: Own, body: ScrollBody) -> None:
    """Scroll the page, or the box that is at a point of the picture."""
    session.require_resting()
    await session.editor.scroll(body)
