"""Prepares a run request: finds its playbook and site, seals its secrets, and stores its uploads."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.requests.classification import require_held
from deskhand.playbooks.dates import date_values
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.steps import Instruct, Upload
from deskhand.playbooks.values import evaluate, names, render, secret_names, walk
from deskhand.runs.jobs import RunRequest
from deskhand.storage.secrets import Vault, missing_secrets
from deskhand.storage.store import Store

LARGEST_UPLOAD = 250_000_000
MOST_OFFERED = 5


def planned(
    request: RunRequest,
    settings: Settings,
    env: Mapping[str, str],
    library: Library | None = None,
    *,
    on_sites_only: bool = False,
) -> RunRequest:
    """Return the request with its `plan`: the site, the matching playbook if any, and the checked params."""
    if not (request.playbook or (request.directive or "").strip()):
        raise DeskhandError(Code.INVALID_INPUT, "Say what to do: give a directive, or name a playbook.")
    if request.outage_minutes is None and not request.look:
        request = request.model_copy(update={"outage_minutes": settings.outage_minutes})
    if request.takeover_minutes is None and not (request.look or request.probe):
        request = request.model_copy(update={"takeover_minutes": settings.takeover_minutes})
    if request.worker_wait_seconds is None:
        request = request.model_copy(update={"worker_wait_seconds": settings.worker_wait_seconds})
    if request.output_schema is not None:
        from deskhand.playbooks.output_schema import check_schema

        check_schema(request.output_schema)
    if (schedule := request.schedule) and request.scheduled_for:
        request = with_dates(request, request.scheduled_for, schedule.timezone)
    library = library or Library(settings.playbooks, env)
    plan = library.plan(
        directive=request.directive,
        playbook=request.playbook,
        params=request.params,
        site=request.site,
        start_url=request.start_url,
        may_browse=may_browse(request, settings) and not on_sites_only,
    )
    if schedule and schedule.site_url not in (None, plan.site.url):
        raise DeskhandError(
            Code.INVALID_INPUT,
            f'The schedule "{schedule.name}" was added for {schedule.site_url}, and this worker has the site '
            f"at {plan.site.url}. If the site has moved, remove the schedule and add it again.",
        )
    _require_held(plan)
    if not plan.playbook:
        plan = _with_offers(plan, request, library, Vault(settings))
    return request.model_copy(update={"plan": plan})


def may_browse(request: RunRequest, settings: Settings) -> bool:
    """Whether the request allows a question that names no site to be answered from public pages."""
    return bool(request.model or settings.model) and request.scope in (None, "navigate", "interact")


def with_dates(request: RunRequest, time: datetime, timezone: str) -> RunRequest:
    """Fills in `${date.*}` in the directive and the params of a scheduled job."""
    values = {"date": date_values(time, timezone)}
    try:
        directive = request.directive and render(request.directive, values)
        params = {name: evaluate(value, values) for name, value in request.params.items()}
    except DeskhandError as error:
        raise DeskhandError(Code.INVALID_INPUT, f"A schedule fills in only ${{date.*}}: {error}") from None
    return request.model_copy(update={"directive": directive, "params": params})


def _with_offers(plan: Plan, request: RunRequest, library: Library, vault: Vault) -> Plan:
    """Adds the nearest playbooks that can run here, for the agent to choose from."""
    directive, shared = request.directive or "", secret_names(plan)
    reads = request.scope in ("read", "navigate")

    def can_run(offer: Plan) -> bool:
        parts = [each for each in (offer.playbook, *offer.used.values()) if each]
        try:
            _require_held(offer)
        except DeskhandError:
            return False
        return not (
            (reads and any(part.may_write for part in parts))
            or any(isinstance(step, Upload) for part in parts for step in walk(part.steps))
            or any(not vault.find(plan.site.name, name) for name in secret_names(offer) - shared)
        )

    offers = list(islice(filter(can_run, library.nearest(directive, plan.site)), MOST_OFFERED))
    offered = {offer.playbook.name: offer.playbook for offer in offers if offer.playbook}
    used = offered | {name: each for offer in offers for name, each in offer.used.items()}
    plan = plan.model_copy(update={"used": used, "offered": tuple(offered)})
    return plan.model_copy(update={"withheld": tuple(sorted(secret_names(plan) - shared))})


def _require_held(plan: Plan) -> None:
    """Raise unless the gate would hold every request that the playbooks list in `may_write`."""
    for playbook in filter(None, (plan.playbook, *plan.used.values())):
        require_held(playbook, plan.site)


def with_secrets(
    request: RunRequest, settings: Settings, credentials: Mapping[str, str], *, complete: bool
) -> RunRequest:
    """Add the sealed secrets to the request.

    With `complete`, a missing secret is an error. Otherwise the worker may supply it.
    """
    assert request.plan
    site, needed, vault = request.plan.site, secret_names(request.plan), Vault(settings)
    found = vault.find_all(site.name, needed) | dict(credentials)
    if complete and (missing := needed - found.keys()):
        raise missing_secrets(site.name, missing)
    withheld = tuple(name for name in request.plan.withheld if name not in credentials)
    return request.model_copy(
        update={
            "plan": request.plan.model_copy(update={"withheld": withheld}),
            "sealed": vault.seal_all(site, found),
        }
    )


async def with_files(
    request: RunRequest, settings: Settings, *, folder: Path | None, confined: bool = False
) -> RunRequest:
    """Puts the files to upload in the store.

    A file that a playbook names is read from its site's folder. A file that a param names is read from
    `folder`. A worker passes None, since a caller must never be able to name a file on the worker.
    With `confined`, neither a path nor a link may lead out of `folder`.
    """
    plan, paths = request.plan, dict[str, Path]()
    if not (plan and plan.playbook):
        return request
    for playbook in (plan.playbook, *plan.used.values()):
        for step in walk(playbook.steps):
            if isinstance(step, Upload) and not (used := names(step.file)):
                name = render(step.file, {})
                if (path := settings.playbooks / plan.site.name / name).is_file():
                    paths[name] = path
            elif (
                isinstance(step, Upload)
                and folder
                and playbook is plan.playbook
                and used <= plan.params.keys()
            ):
                name = render(step.file, plan.params)
                paths |= {name: path_in(folder, name, confined)} if name else {}
    for param, kind in plan.playbook.params.items():
        if kind.type == "file" and folder and (name := str(plan.params[param])):
            paths[name] = path_in(folder, name, confined)
    store = Store(settings)
    files = {name: await stored_upload(store, name, path) for name, path in paths.items()}
    return request.model_copy(update={"files": request.files | files})


def path_in(folder: Path, name: str, confined: bool) -> Path:
    if not confined:
        return folder / Path(name).expanduser()
    if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
        raise DeskhandError(Code.INVALID_PARAM, f'"{name}" is outside {folder}, the folder for uploads.')
    return path


async def stored_upload(store: Store, name: str, path: Path) -> str:
    """Put a file in the store under the hash of its content, and return its key."""
    if not path.is_file():
        raise DeskhandError(Code.INVALID_PARAM, f'There is no file "{name}" to upload: {path.absolute()}.')
    if path.stat().st_size > LARGEST_UPLOAD:
        raise DeskhandError(Code.INVALID_PARAM, f'"{name}" is larger than the limit of 250 MB for an upload.')
    with path.open("rb") as file:
        key = f"uploads/{hashlib.file_digest(file, 'sha256').hexdigest()}"
    await store.put(key, path)
    return key


def require_model(request: RunRequest, settings: Settings) -> None:
    """Raise if the job needs the agent and no model is set."""
    if request.plan and not (request.plan.playbook or request.model or request.look):
        near = Library(settings.playbooks, {}).near_misses(request.directive or "")
        hint = f" The nearest: {'; '.join(near)}." if near else ""
        raise DeskhandError(
            Code.NO_PLAYBOOK,
            f'No playbook fits "{request.directive}".{hint} '
            "A model could take over: set DESKHAND_MODEL or pass --model.",
        )
    for playbook in (request.plan.playbook, *request.plan.used.values()) if request.plan else ():
        if playbook and not request.model and any(isinstance(s, Instruct) for s in walk(playbook.steps)):
            message = f"{playbook.name} has an agent step. Set DESKHAND_MODEL or pass --model."
            raise DeskhandError(Code.INVALID_INPUT, message)
