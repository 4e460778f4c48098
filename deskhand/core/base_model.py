"""`Model`, the frozen base of every stored or sent value, with `digest` (a stable hash) and `nesting`."""

import hashlib

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

DEEPEST = 50
"""JSON that is nested deeper than this could not be read back from a Temporal payload."""


class Model(BaseModel):
    # Unknown fields are ignored, so that an older worker can read what a newer one wrote.
    model_config = ConfigDict(frozen=True, defer_build=True)


def nesting(value: object) -> int:
    """Return how many levels of lists and objects a JSON value has."""
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, list | dict)]:
        level = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def digest(*parts: object) -> str:
    """Return a short, stable hash of the values. The order of a mapping's keys affects it."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]
