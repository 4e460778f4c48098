"""Receives the input events that input_events.js reports: a person's, or the agent's in vision mode."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.recording.snapshots import scrubbed, tab_number
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.runs.learning.recorded_trail import PageEvent

_LARGEST_MESSAGE = 1_000_000

log = logging.getLogger(__name__)


class InputListener:
    """Passes each event from the site's own pages to `on_event`, with secrets removed."""

    def __init__(self, site: Site, scrubber: Scrubber) -> None:
        self._origins, self._scrubber, self._bound = site_origins(site), scrubber, False
        self.on_event: Callable[[PageEvent], None] | None = None

    async def follow_every_page(self, session: Session, words: Sequence[str]) -> None:
        """Records a person's input in every page that the context opens from now on."""
        call = json.dumps([None, "startRecording", [words, True]])
        with translated():
            await self._bind(session)
            await session.context.add_init_script(f"window.__deskhand({json.dumps(call)})")

    async def follow_this_page(self, session: Session, words: Sequence[str]) -> None:
        """Records the agent's input in the current page only, because the context will serve other runs."""
        with suppress(DocumentGone, DeskhandError), translated():
            await self._bind(session)
            await session.driver.call_all("startRecording", words, False)

    async def _bind(self, session: Session) -> None:
        if not self._bound:
            self._bound = True
            await session.context.expose_binding("__deskhandEmit", self._on_message)

    def _on_message(self, source: dict[str, Any], message: object) -> None:
        frame = source["frame"]
        owner = frame.parent_frame if frame.url.startswith("about:") and frame.parent_frame else frame
        fits = isinstance(message, str) and len(message) < _LARGEST_MESSAGE
        if not (self.on_event and fits and origin_of(owner.url) in self._origins):
            return
        try:
            fields = scrubbed(json.loads(str(message)), self._scrubber)
            place = {"tab": tab_number(source["page"]), "inner": bool(frame.parent_frame)}
            self.on_event(PageEvent.model_validate(fields | place))
        except (ValueError, TypeError, RecursionError):
            log.debug("A page sent the recorder an event that could not be parsed.")
