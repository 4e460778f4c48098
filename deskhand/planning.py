"""From a request to a plan, with the playbooks, variables and secrets of this process."""

from collections.abc import Mapping

from deskhand.errors import Code, DeskhandError
from deskhand.jobs import RunRequest
from deskhand.playbooks.library import Library
from deskhand.playbooks.values import secret_names
from deskhand.settings import Settings
from deskhand.vault import Vault, missing_secrets


def planned(request: RunRequest, settings: Settings, env: Mapping[str, str]) -> RunRequest:
    if not (request.playbook or (request.directive or "").strip()):
        raise DeskhandError(Code.INVALID_INPUT, "Say what to do: give a directive, or name a playbook.")
    plan = Library(settings.playbooks, env).plan(
        directive=request.directive,
        playbook=request.playbook,
        params=request.params,
        site=request.site,
        start_url=request.start_url,
    )
    return request.model_copy(update={"plan": plan})


def with_secrets(
    request: RunRequest, settings: Settings, credentials: Mapping[str, str], *, complete: bool
) -> RunRequest:
    """Seals the caller's secrets. Unless they must be `complete`, the worker's own may fill the gaps."""
    assert request.plan
    site, needed, vault = request.plan.site, secret_names(request.plan), Vault(settings)
    found = vault.find_all(site.name, needed) | dict(credentials)
    if complete and (missing := needed - found.keys()):
        raise missing_secrets(site.name, missing)
    return request.model_copy(update={"sealed": {name: vault.seal(site, v) for name, v in found.items()}})


def require_model(request: RunRequest, settings: Settings) -> None:
    if request.plan and not request.plan.playbook and not request.model:
        near = Library(settings.playbooks, {}).near_misses(request.directive or "")
        hint = f" The nearest: {'; '.join(near)}." if near else ""
        raise DeskhandError(
            Code.NO_PLAYBOOK,
            f'No playbook fits "{request.directive}".{hint} '
            "A model could take over: set DESKHAND_MODEL or pass --model.",
        )
