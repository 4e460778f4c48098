"""Merges a profile, a YAML file of instructions and limits for the agent, into a run's request."""

from collections.abc import Collection

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.loading.yaml_nodes import Node, read_yaml
from deskhand.runs.jobs import RunRequest

_KEYS = (
    "instructions",
    "model",
    "mode",
    "validator",
    "thinking",
    "scope",
    "max_steps",
    "max_cost",
    "max_tokens",
    "timeout",
    "guardrails",
)


def with_profile(request: RunRequest, settings: Settings, given: Collection[str] = ()) -> RunRequest:
    """Apply the profile that the request names.

    The request keeps the fields that are `given` and those that are not at their default. Guardrails are
    combined, and the stricter ones apply.
    """
    if request.profile is None:
        return request
    files = {path.stem: path for path in sorted(settings.profiles.glob("*.y*ml"))}
    if request.profile not in files:
        hint = suggest(request.profile, files)
        message = f"There is no profile {quoted(request.profile)} in {settings.profiles}.{hint}"
        raise DeskhandError(Code.INVALID_INPUT, message)
    updates: dict[str, object] = {"profile": None}
    for key, node in read_yaml(files[request.profile]).fields(_KEYS, "in a profile").items():
        name, value = ("timeout_seconds", node.seconds()) if key == "timeout" else (key, _as_json(node))
        try:
            checked = getattr(RunRequest.parse({name: value}), name)
        except DeskhandError as error:
            raise node.fault(str(error).removeprefix("Bad input. ")) from None
        if name == "guardrails":
            updates[name] = checked.narrowed(request.guardrails)
        elif name not in given and getattr(request, name) == RunRequest.model_fields[name].default:
            updates[name] = checked
    return request.model_copy(update=updates)


def _as_json(node: Node) -> JsonValue:
    if isinstance(node.value, dict):
        return {key: _as_json(each) for key, each in node.value.items()}
    return [_as_json(each) for each in node.value] if isinstance(node.value, list) else node.text()
