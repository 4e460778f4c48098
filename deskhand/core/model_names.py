"""Reads a model's name: a bare name, `provider/name`, and two models joined by `+`."""

import re

OMNI = "omni"
"""The grounder that is no model: the page's controls are numbered on the screenshot."""
_SLASHED = re.compile(r"^(?!gateway/)([\w-]+)/")
_FAMILIES = {
    "anthropic": r"claude-",
    "openai": r"gpt-|chatgpt-|o\d|computer-use-preview",
    "google": r"gemini-",
}


def grounder_of(name: str) -> str | None:
    """Returns the first part of `GROUNDER+PLANNER`, or None for the name of one model."""
    grounder, _, planner = name.partition("+")
    return grounder if grounder and planner else None


def planner_of(name: str) -> str:
    """Returns the model that takes the turns, as `PROVIDER:NAME` where the provider can be told."""
    name = name.partition("+")[2] if grounder_of(name) else name
    name = _SLASHED.sub(lambda slashed: f"{'google' if slashed[1] == 'gemini' else slashed[1]}:", name)
    providers = (provider for provider, family in _FAMILIES.items() if re.match(family, name))
    return name if ":" in name else next((f"{provider}:{name}" for provider in providers), name)
