"""The options for starting a run from Python, and the reply to a start."""

from collections.abc import Mapping
from typing import Literal, TypedDict
from urllib.parse import quote

from deskhand.core.base_model import Model

KEY_FILE, URL_FILE = "api.key", "api.url"
"""The files that `deskhand serve` writes in its home folder, for clients on the same machine."""


class Options(TypedDict, total=False):
    """The fields of `POST /runs`, except the directive and the credentials."""

    playbook: str
    params: Mapping[str, object]
    site: str
    start_url: str
    dry_run: bool
    webhook: str
    recording: bool | Mapping[str, bool]
    model: str
    mode: Literal["dom", "code", "vision"]
    scope: Literal["read", "navigate", "fill_form", "interact"]
    thinking: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
    validator: str
    instructions: str
    output_schema: Mapping[str, object]
    profile: str
    guardrails: Mapping[str, object]
    max_steps: int
    max_cost: float
    max_tokens: int
    timeout_seconds: float


def run_url(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


class Started(Model):
    run_id: str
    stream_url: str
