"""Lists a page's controls and tables for an author, and follows the requests that pass the gate freely."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from playwright.async_api import Frame, Request

from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.recording.snapshots import scrubbed
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.base_model import Model
from deskhand.guardrails.requests.classification import without_tokens
from deskhand.runs.learning.trail import CheckedTarget

_LISTING_SECONDS = 30
_MOST_READS = 100


class ShownControl(Model):
    """A control, with a target that finds it and nothing else."""

    verb: str
    name: str
    way: CheckedTarget
    value: str = ""
    options: tuple[str, ...] = ()
    type: str = ""
    disabled: bool = False
    form: int | None = None
    """The position of the control's form in its document."""


class ShownTable(Model):
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    count: int
    controls: tuple[ShownControl, ...]
    """The controls of the first of `rows`."""


class OnShow(Model):
    controls: tuple[ShownControl, ...] = ()
    tables: tuple[ShownTable, ...] = ()
    more: int = 0
    """How many controls are left out, because there are too many or no target finds them alone."""


async def usable_controls(session: Session, frame: Frame, found: list[dict[str, Any]]) -> list[ShownControl]:
    """Gives each of a frame's controls its first target that fits nothing in another frame, if it has one."""
    view, kept = session.driver, []
    for control in found:
        ways = control["ways"]
        if ways and len(view.frames) > 1:
            answers = await view.call_all("trailRivals", ways, control["kind"])
            rivals = [each for other, each in answers if other is not frame]
            ways = [way for at, way in enumerate(ways) if not any(each[at] for each in rivals)]
        kept += [ShownControl(**scrubbed(control | {"way": way}, session.scrubber)) for way in ways[:1]]
    return kept


async def targets_on_show(session: Session, words: Sequence[str]) -> OnShow:
    """Lists the controls and tables of the tab and its frames. Rows that have one of `words` come first."""
    view = session.driver
    controls: list[ShownControl] = []
    tables: list[ShownTable] = []
    more = 0

    async def usable(frame: Frame, found: list[dict[str, Any]]) -> list[ShownControl]:
        nonlocal more
        kept = await usable_controls(session, frame, found)
        more += len(found) - len(kept)
        return kept

    with translated(), suppress(DocumentGone):
        listing = await view.until(
            lambda: view.call_all("targetsOnShow", words), _LISTING_SECONDS, dialogs=False
        )
        for frame, seen in listing:
            controls += await usable(frame, seen["controls"])
            for table in seen["tables"]:
                own = await usable(frame, table.pop("controls"))
                tables.append(ShownTable(**scrubbed(table, session.scrubber), controls=tuple(own)))
            more += seen["more"]
    return OnShow(controls=tuple(controls), tables=tuple(tables), more=more)


class ReadLog:
    """The pages and the data that a session has fetched by GET. Some sites write that way."""

    def __init__(self, session: Session) -> None:
        self._scrub = session.scrubber.text
        self._urls: dict[str, None] = {}
        session.context.on("request", self._on_request)

    def take(self) -> list[str]:
        urls, self._urls = self._urls, {}
        return [*urls]

    def _on_request(self, request: Request) -> None:
        is_data = request.resource_type in ("document", "xhr", "fetch")
        if is_data and request.method == "GET" and len(self._urls) < _MOST_READS:
            self._urls[self._scrub(without_tokens(request.url, {}))] = None
