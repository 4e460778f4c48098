"""The routes that list the playbooks and the params that each takes."""

import asyncio

from fastapi import APIRouter

from deskhand.api.auth.access import Reader
from deskhand.api.errors import error_responses
from deskhand.api.service import Api, RunId
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.steps import Approve, Use
from deskhand.playbooks.values import walk

router = APIRouter(tags=["playbooks"])


class ParamInfo(Param):
    required: bool


class PlaybookInfo(Model):
    name: str
    site: str
    description: str
    directives: tuple[str, ...]
    params: dict[str, ParamInfo]
    writes: bool
    """False only where `may_write` is empty, here and in the playbooks that it uses."""
    may_need_approval: bool
    """Whether it, a playbook that it uses or its site has a rule or a step that asks for approval."""


class PlaybookList(Model):
    playbooks: list[PlaybookInfo]
    errors: list[Error]
    """One error for each file that cannot be loaded."""


def _describe(library: Library, name: str) -> PlaybookInfo:
    playbook = library.playbook(name)
    steps = [*walk(playbook.steps)]
    used = [_describe(library, step.playbook) for step in steps if isinstance(step, Use)]
    writes = playbook.may_write != () or any(each.writes for each in used)
    return PlaybookInfo(
        name=playbook.name,
        site=playbook.name.partition("/")[0],
        description=playbook.description,
        directives=playbook.directives,
        params={
            key: ParamInfo(**dict(each), required=each.default is None)
            for key, each in playbook.params.items()
        },
        writes=writes,
        may_need_approval=any(rule.approve for rule in playbook.may_write or ())
        or any(isinstance(step, Approve) for step in steps)
        or any(each.may_need_approval for each in used)
        or (writes and _site_asks(library, playbook.name.partition("/")[0])),
    )


def _site_asks(library: Library, site: str) -> bool:
    try:
        return bool(library.site(site).approve)
    except DeskhandError:  # A playbook is listed even if its site cannot be loaded here.
        return True


@router.get("/playbooks")
async def list_playbooks(api: Api, _: Reader, site: str | None = None) -> PlaybookList:
    """List the playbooks, and the errors of those that cannot be loaded."""
    library, folder = await api.library(), api.settings.playbooks

    def describe_all() -> PlaybookList:
        found = PlaybookList(playbooks=[], errors=[])
        for name in library.playbooks():
            try:
                if site in (None, name.partition("/")[0]):
                    found.playbooks.append(_describe(library, name))
            except DeskhandError as fault:
                message = str(fault).replace(str(folder), folder.name)
                found.errors.append(Error(code=fault.code, message=message, details={"playbook": name}))
        return found

    return await asyncio.to_thread(describe_all)


@router.get("/playbooks/{name:path}", responses=error_responses(404))
async def read_playbook(api: Api, _: Reader, name: RunId) -> PlaybookInfo:
    """Return one playbook, by its full name (`shop/refund`) or by a short name that is unique."""
    library = await api.library()
    if not any(name in (each, each.partition("/")[2]) for each in library.playbooks()):
        raise DeskhandError(Code.NOT_FOUND, f"There is no playbook {quoted(name)}.")
    return _describe(library, name)
