"""The scripts and text checks that an evaluation runs in the page, before and after a job."""

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model

LAST_PAGE = "(last page)"
"""The key in a result's `data` under which a probed run returns its `LastPage`."""
LONGEST_SCRIPT = 50_000


class Script(Model):
    """The body of an async JavaScript function, which runs in the page and may send no write."""

    source: str = Field(max_length=LONGEST_SCRIPT)
    values: dict[str, JsonValue] = {}
    """The function's one argument. Values are passed here so that none becomes source code."""


class Probe(Model):
    """What an evaluation wants to run and read in a run's page."""

    before: Script | None = None
    """A script to run on the first page, before the job."""
    directs: bool = False
    """True if the value that `before` returns is used as the directive."""
    looks: bool = False
    """True if the run must return a `LastPage`."""
    fetches: bool = False
    """True if the `LastPage` must list what its scripts asked for."""
    texts: tuple[str, ...] = ()
    after: tuple[Script, ...] = ()


class ScriptResult(Model):
    value: JsonValue = None
    error: str | None = None


class LastPage(Model):
    """What a probe found on the page where the run ended."""

    url: str
    shown: tuple[bool, ...] = ()
    """For each of the probe's `texts`, whether the page shows it."""
    said: tuple[ScriptResult, ...] = ()
    """The result of each of the probe's `after` scripts."""
    fetched: tuple[str, ...] = ()
    """The latest addresses that the page's scripts asked for with GET, the oldest first."""
