"""What an evaluation does in a run's page before the job, and learns from it afterwards."""

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model

LAST_PAGE = "(last page)"
"""The name in the result's data under which a probed run hands back its `LastPage`."""
LONGEST_SCRIPT = 50_000


class Script(Model):
    """The body of an async function. It runs as the page's own code, and may send no write."""

    source: str = Field(max_length=LONGEST_SCRIPT)
    values: dict[str, JsonValue] = {}
    """Its one argument, so that no value becomes a part of its source."""


class Probe(Model):
    before: Script | None = None
    """For the first page."""
    directs: bool = False
    """What `before` returns is the directive."""
    looks: bool = False
    """The last page is wanted."""
    texts: tuple[str, ...] = ()
    after: tuple[Script, ...] = ()


class ScriptResult(Model):
    value: JsonValue = None
    error: str | None = None


class LastPage(Model):
    url: str
    shown: tuple[bool, ...] = ()
    """For each of the probe's texts."""
    said: tuple[ScriptResult, ...] = ()
    """For each of its scripts."""
