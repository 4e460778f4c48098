"""Hears what js/recorder.js tells of a page's input: a person's, or the agent's by coordinates."""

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
from deskhand.learning.recorded_trail import PageEvent
from deskhand.playbooks.site import Site

_LARGEST_MESSAGE = 1_000_000

log = logging.getLogger(__name__)


class InputListener:
    def __init__(self, site: Site, scrubber: Scrubber) -> None:
        self._origins, self._scrubber, self._bound = site_origins(site), scrubber, False
        self.on_told: Callable[[PageEvent], None] | None = None

    async def follow_every_page(self, session: Session, words: Sequence[str]) -> None:
        call = json.dumps([None, "startRecording", [words, True]])
        with translated():
            await self._bind(session)
            await session.context.add_init_script(f"window.__deskhand({json.dumps(call)})")

    async def follow_this_page(self, session: Session, words: Sequence[str]) -> None:
        """The context will serve other runs, so nothing is left in its later pages."""
        with suppress(DocumentGone, DeskhandError), translated():
            await self._bind(session)
            await session.driver.call_all("startRecording", words, False)

    async def _bind(self, session: Session) -> None:
        if not self._bound:
            self._bound = True
            await session.context.expose_binding("__deskhandTell", self._hear)

    def _hear(self, source: dict[str, Any], message: object) -> None:
        frame = source["frame"]
        owner = frame.parent_frame if frame.url.startswith("about:") and frame.parent_frame else frame
        fits = isinstance(message, str) and len(message) < _LARGEST_MESSAGE
        if not (self.on_told and fits and origin_of(owner.url) in self._origins):
            return
        try:
            fields = scrubbed(json.loads(str(message)), self._scrubber)
            place = {"tab": tab_number(source["page"]), "inner": bool(frame.parent_frame)}
            self.on_told(PageEvent.model_validate(fields | place))
        except (ValueError, TypeError, RecursionError):
            log.debug("A page told the recorder something that it does not understand.")
