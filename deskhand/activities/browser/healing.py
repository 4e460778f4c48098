"""The browser side of healing: captures the signals of a step's control, and searches for a lost one."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from pydantic import JsonValue

from deskhand.activities.browser.leases import Lease
from deskhand.activities.messages import StepCall
from deskhand.activities.playbook_memory import memory_of, signals_of
from deskhand.browser.healing import search
from deskhand.browser.page.view import NotYet
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Action, Aimed, Click
from deskhand.runs.healing.repairs import ControlSearch, SearchResult
from deskhand.runs.healing.scoring import may_heal
from deskhand.runs.healing.signals import Signals
from deskhand.runs.reports import StepReport
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.store import Store

_LOOK_EVERY = 1.0


class SignalCapture:
    """Captures the signals of a step's control, in the same page call that finds the control."""

    def __init__(self, call: StepCall, store: Store) -> None:
        self._call, self._store, self._looked_at = call, store, 0.0
        self._search: search.HealingSearch | None = None
        self._signals: Signals | None = None

    @contextmanager
    def during(self, lease: Lease, bound: Action) -> Iterator[None]:
        """Watches the step's target while the block performs the step."""
        step, session, driver = self._call.step, lease.session, lease.session.driver
        if not (self._call.mode != "proof" and isinstance(step, Aimed) and may_heal(step)):
            yield
            return
        assert isinstance(bound, Aimed)
        driver.watched, driver.watched_signals = bound.target, None
        driver.is_replaced, self._looked_at = partial(self._is_replaced, lease, step), time.monotonic()
        try:
            yield
        finally:
            driver.watched = driver.is_replaced = None
            if driver.watched_signals:
                seen = search.scrubbed(driver.watched_signals, session.scrubber.text)
                self._signals = Signals.of(seen, search.identity_of(step, self._call.values))

    async def _is_replaced(self, lease: Lease, step: Aimed) -> bool:
        """Whether the page has a changed version of the control, so that the step can stop waiting.

        Waiting for the page to be idle would not do: a page with an open socket is never idle.
        """
        session = lease.session
        if time.monotonic() - self._looked_at < _LOOK_EVERY or not await search.is_loaded(session.driver):
            return False
        if not self._search:
            signals = None
            with suppress(*STORE_TROUBLE):  # This includes a timeout. The step then waits its full time.
                signals = await asyncio.wait_for(signals_of(self._store, lease.run_id, step), _LOOK_EVERY)
            if not signals:
                session.driver.is_replaced = None
                return False
            scrub, press = session.scrubber.text, partial(_press, session)
            self._search = search.HealingSearch(
                session.driver, step, self._call.values, signals, scrub, press
            )
        self._looked_at = time.monotonic()
        return await self._search.finds_renamed()

    def added_to(self, report: StepReport) -> StepReport:
        return report.model_copy(update={"signals": self._signals}) if self._signals else report


async def search_for_control(store: Store, session: Session, call: ControlSearch) -> JsonValue:
    """Searches the page for a step's lost control, and returns a SearchResult as JSON."""
    step, driver, result = call.step, session.driver, SearchResult(found="nothing")
    assert isinstance(step, Aimed)
    await session.gate.settled()
    with translated():
        if isinstance(call.spare, Aimed):
            own, spare = (search.bind_target(each, call.values) for each in (step, call.spare))
            result = await search.own_or_spare(driver, own, spare)
        elif signals := (await memory_of(store, session.site, call.playbook)).signals.get(call.print):
            control_search = search.HealingSearch(
                driver, step, call.values, signals, session.scrubber.text, partial(_press, session)
            )
            result = await control_search.heal(last=call.last)
    return result.model_dump(mode="json")


async def _press(session: Session, click: Click) -> None:
    """Clicks during a search, such as to open a menu. A failed click ends only the search."""
    try:
        await session.perform(click)
    except DeskhandError as error:
        if error.code in (Code.ACTION_FAILED, Code.TARGET_NOT_FOUND, Code.UNEXPECTED_DIALOG):
            raise NotYet(error.code, str(error)) from None  # The step's original failure is the one reported.
        raise
