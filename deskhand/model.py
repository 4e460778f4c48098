"""The base of every value that crosses Temporal or enters the store."""

import hashlib

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json


class Model(BaseModel):
    # Unknown fields are ignored, so that an older worker can read what a newer one wrote.
    model_config = ConfigDict(frozen=True, defer_build=True)


def digest(*parts: object) -> str:
    """A short, stable name for these values. The order of a mapping's keys counts."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]
