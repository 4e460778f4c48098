"""Validates the body of `POST /runs`, and turns it into a `RunRequest` that may be started."""

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, create_model, model_validator

from deskhand.activities.webhooks import allowed_addresses, is_listed
from deskhand.api.limits import with_operator_limits
from deskhand.api.service import Service
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.planning.plans import planned, require_model, with_files, with_secrets
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.steps import Upload
from deskhand.playbooks.values import walk
from deskhand.runs.jobs import RunRequest

# Callers can send only these fields, so a new field of RunRequest is private until it is listed here.
PUBLIC = (
    *("directive", "playbook", "params", "site", "start_url", "dry_run", "webhook", "recording"),
    *("model", "mode", "scope", "thinking", "validator", "instructions", "output_schema", "profile"),
    *("guardrails", "max_steps", "max_cost", "max_tokens", "timeout_seconds"),
)
UPLOAD = re.compile(r"(uploads/[0-9a-f]{64})/(?!\.\.?$)([^/\\\x00-\x1f\x7f]+)")
LONGEST_FILE_NAME = 200
_LONGEST_NAME = {
    "playbook": 300,
    "site": 300,
    "profile": 300,
    "model": 200,
    "validator": 200,
    "start_url": 8000,
}

MOST_SECRET_CHARACTERS = 20_000


def _within_limit(credentials: dict[str, str]) -> dict[str, str]:
    """A worker prepares the scrubbing of each secret, in a time that grows with its length."""
    if sum(map(len, credentials.values())) > MOST_SECRET_CHARACTERS:
        raise ValueError(f"they may have {MOST_SECRET_CHARACTERS:,} characters in all")
    return credentials


Credentials = Annotated[
    dict[Annotated[str, Field(max_length=100)], Annotated[str, Field(min_length=1)]],
    AfterValidator(_within_limit),
    Field(
        max_length=50, repr=False, description="Secrets by name. They are sealed before they enter Temporal."
    ),
]


class _BodyWithCredentials(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    credentials: Credentials = {}

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: object) -> object:
        """Treat null as unset, since typed languages send it so.

        A null `dry_run` is refused, because the caller may have meant true.
        """
        if not isinstance(fields, dict):
            return fields
        optional = cls.model_fields.keys() - {"dry_run"}
        return {name: value for name, value in fields.items() if value is not None or name not in optional}


if TYPE_CHECKING:

    class NewRun(_BodyWithCredentials, RunRequest): ...

else:
    _fields = {
        name: (field.annotation, field) for name, field in RunRequest.model_fields.items() if name in PUBLIC
    }
    NewRun = create_model("NewRun", __base__=_BodyWithCredentials, **_fields)


async def admit(api: Service, body: NewRun) -> RunRequest:
    """Return the planned request with its secrets and uploads, or raise so that bad input starts no run."""
    request = await with_plan(api, body)
    return await with_uploads(api, request)


async def with_plan(api: Service, body: NewRun) -> RunRequest:
    """Apply the operator's limits, plan the job, check its addresses, and seal its secrets."""
    settings = api.settings
    fields: dict[str, Any] = {name: getattr(body, name) for name in body.model_fields_set if name in PUBLIC}
    for name, longest in _LONGEST_NAME.items():
        if len(fields.get(name) or "") > longest:
            raise DeskhandError(Code.INVALID_INPUT, f"{name} is longer than {longest:,} characters.")
    request = with_operator_limits(RunRequest.parse(fields), settings)
    if request.output_schema is not None:
        async with api.schema_check:
            await asyncio.to_thread(_check_schema, request.output_schema)
    library = await api.library()
    request = planned(
        request.model_copy(update={"model": request.model or settings.model}), settings, api.env, library
    )
    assert request.plan
    site = request.plan.site
    origins = site_origins(site)
    if not library.has(site):
        for origin in origins:
            await _require_allowed(api, origin)
        unlisted = tuple(sorted(origin for origin in origins if not is_listed(origin, settings)))
        plan = request.plan.model_copy(update={"site": site.model_copy(update={"unlisted": unlisted})})
        request = request.model_copy(update={"plan": plan})
    if request.start_url and origin_of(request.start_url) not in origins:
        message = f'start_url is outside the site "{site.name}". Leave out one of the two.'
        raise DeskhandError(Code.ORIGIN_BLOCKED, message)
    if request.webhook:
        await _require_allowed(api, request.webhook)
    if api.is_worker:
        require_model(request, settings)
    return with_secrets(request, settings, body.credentials, complete=api.is_worker)


def _check_schema(schema: dict[str, Any]) -> None:
    """This is too slow for the event loop. The verdict is cached, so planning does not repeat it."""
    from deskhand.playbooks.output_schema import check_schema

    check_schema(schema)


async def _require_allowed(api: Service, url: str) -> None:
    """Refuse a private IP address. A host name is checked when it is used, as its DNS may change."""
    if not origin_of(url):
        raise DeskhandError(Code.INVALID_INPUT, f"{quoted(url)} is not a web address.")
    with suppress(OSError):
        await allowed_addresses(url, api.settings, ask_dns=False)


def upload_in(value: object) -> tuple[str, str] | None:
    """Return the store key and the file's name, if the value is one that `POST /uploads` returned."""
    found = UPLOAD.fullmatch(value) if isinstance(value, str) else None
    return (found[1], found[2]) if found and len(found[2].encode()) <= LONGEST_FILE_NAME else None


async def with_uploads(api: Service, request: RunRequest) -> RunRequest:
    """Add the uploads that the params name. A param can never name a file on this machine."""
    plan, files = request.plan, dict[str, str]()
    if not (plan and plan.playbook):
        return request
    for name, value in plan.params.items():
        for each in value if isinstance(value, list) else [value]:
            if (upload := upload_in(each)) and await api.store.has(upload[0]):
                files[str(each)] = upload[0]
            elif each and (upload or plan.playbook.params[name].type == "file"):
                message = (
                    f'Param "{name}": {quoted(str(each))} is no upload. Send the file to POST /uploads first.'
                )
                raise DeskhandError(Code.INVALID_PARAM, message, param=name)
    request = request.model_copy(update={"files": files})
    if any(
        isinstance(step, Upload) for part in (plan.playbook, *plan.used.values()) for step in walk(part.steps)
    ):
        return await with_files(request, api.settings, folder=None)
    return request
