"""The base of every value that crosses Temporal or enters the store."""

import hashlib

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

DEEPEST = 50


class Model(BaseModel):
    # Unknown fields are ignored, so that an older worker can read what a newer one wrote.
    model_config = ConfigDict(frozen=True, defer_build=True)


def nesting(value: object) -> int:
    """How deep JSON goes. Past DEEPEST it could not be read back from a payload."""
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, list | dict)]:
        level = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def digest(*parts: object) -> str:
    """A short, stable name for these values. The order of a mapping's keys counts."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]
