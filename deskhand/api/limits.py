"""Applies the operator's profiles and allowed models to an API request, which may only narrow them."""

import re
from fnmatch import fnmatchcase

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.core.settings import Settings
from deskhand.planning.profiles import with_profile
from deskhand.playbooks.error_phrases import quoted
from deskhand.runs.jobs import RunRequest

_CEILINGS = ("max_steps", "max_cost", "max_tokens", "timeout_seconds")
_FIXED = ("model", "validator", "mode")
_WITHIN: dict[Scope, tuple[Scope, ...]] = {
    "read": ("read",),
    "navigate": ("read", "navigate"),
    "fill_form": ("read", "fill_form"),
    "interact": ("read", "navigate", "fill_form", "interact"),
}
# Each of these providers sends only its own key, and only to its default address or the operator's.
_PROVIDERS = ("openai", "openai-chat", "openai-responses", "anthropic", "google")
_MODEL = re.compile(r"[\w/-]+:[\w-]+(?:[.:/@][\w-]+)*", re.ASCII)


def with_operator_limits(request: RunRequest, settings: Settings) -> RunRequest:
    """Apply the request's own profile, then DESKHAND_API_PROFILE. Raise if the request exceeds either."""
    asked = request
    names = [name for name in (request.profile, settings.api_profile) if name is not None]
    profiles = {name: with_profile(RunRequest(profile=name), settings) for name in names}
    for name, profile in profiles.items():
        request = _within(request, profile, name, asked.model_fields_set)
    operator_models = {settings.model, *(each for p in profiles.values() for each in (p.model, p.validator))}
    for model in (asked.model, asked.validator):
        if model is not None and model not in operator_models:
            _require_allowed_model(model, settings)
    return request.model_copy(update={"profile": None})


def _within(request: RunRequest, profile: RunRequest, name: str, asked: set[str]) -> RunRequest:
    updates: dict[str, object] = {}
    for field in profile.model_fields_set - {"profile"}:
        limit, wanted = getattr(profile, field), getattr(request, field)
        if field == "guardrails":
            updates[field] = limit.narrowed(wanted)
        elif field not in request.model_fields_set or wanted is None:
            updates[field] = limit
        elif field == "instructions":
            updates[field] = f"{limit}\n\n{wanted}"
        elif _widens(field, wanted, profile):
            if field in asked:
                message = f'The profile "{name}" sets {field} to {limit}. A caller may only narrow that.'
                raise DeskhandError(Code.INVALID_INPUT, message)
            updates[field] = "read" if field == "scope" and wanted != "interact" else limit
    return request.model_copy(update=updates)


def _widens(field: str, wanted: object, profile: RunRequest) -> bool:
    limit = getattr(profile, field)
    if field == "scope":
        return wanted not in _WITHIN[limit]
    return bool(wanted > limit if field in _CEILINGS else field in _FIXED and wanted != limit)


def _require_allowed_model(model: str, settings: Settings) -> None:
    providers = (*_PROVIDERS, *filter(None, [(settings.model or "").rpartition(":")[0].partition(":")[0]]))
    allowed = [f"{provider}:*" for provider in dict.fromkeys(providers)]
    if settings.api_models is not None:
        allowed = [each.strip() for each in settings.api_models.split(",")]
    if not (_MODEL.fullmatch(model) and any(fnmatchcase(model, pattern) for pattern in allowed)):
        raise DeskhandError(
            Code.INVALID_INPUT,
            f"A caller may not use the model {quoted(model)}. "
            f"DESKHAND_API_MODELS allows: {', '.join(allowed)}.",
        )
