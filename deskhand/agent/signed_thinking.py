"""Keeps a model's signed thinking valid, where a provider accepts it only after the prompt that led to it.

Each response is stored with a digest of that prompt. Once pruning or a callback has changed an earlier
message, the response is sent without its thinking.
"""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import messages as m
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.tools import ToolDefinition

from deskhand.core.base_model import digest

_KEY = "deskhand_prompt"


def is_bound(profile: ModelProfile) -> bool:
    """Whether the model's provider refuses thinking whose earlier messages have changed."""
    return bool(profile.get("anthropic_binds_thinking_blocks"))


def without_stale(
    prompt: Sequence[m.ModelMessage], tools: Sequence[ToolDefinition]
) -> tuple[list[m.ModelMessage], str]:
    """Returns the prompt without the thinking that is no longer valid, and the digest of the result."""
    kept: list[m.ModelMessage] = []
    so_far = digest([(tool.name, tool.description, tool.parameters_json_schema) for tool in tools])
    for message in prompt:
        if isinstance(message, m.ModelResponse) and (message.metadata or {}).get(_KEY) != so_far:
            parts = [part for part in message.parts if not isinstance(part, m.ThinkingPart)]
            message = replace(message, parts=parts)
        kept.append(message)
        said = [
            _said(getattr(part, "content", None) or getattr(part, "args", None)) for part in message.parts
        ]
        so_far = digest(so_far, getattr(message, "instructions", None), [each for each in said if each])
    return kept, so_far


def marked(response: m.ModelResponse, prompt_digest: str) -> m.ModelResponse:
    return replace(response, metadata={**(response.metadata or {}), _KEY: prompt_digest})


def _said(content: object) -> object:
    """Returns a part's content as JSON. A cache point may move without changing the conversation."""
    if isinstance(content, list | tuple):
        return [_said(each) for each in content if not isinstance(each, m.CachePoint)]
    return content.identifier if isinstance(content, m.BinaryContent) else content
