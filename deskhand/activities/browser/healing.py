"""Healing, in the worker that holds the browser: the signals of a step's control, and the look for it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from pydantic import JsonValue

from deskhand.activities.browser.leases import Lease
from deskhand.activities.messages import StepCall
from deskhand.activities.playbook_memory import memory_of, signals_of
from deskhand.browser.healing import search as seeking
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
    """The signals of the control that one step finds. They come with the call that finds it."""

    def __init__(self, call: StepCall, store: Store) -> None:
        self._call, self._store, self._looked_at = call, store, 0.0
        self._search: seeking.HealingSearch | None = None
        self._signals: Signals | None = None

    @contextmanager
    def during(self, lease: Lease, bound: Action) -> Iterator[None]:
        step, session, driver = self._call.step, lease.session, lease.session.driver
        if not (self._call.mode != "proof" and isinstance(step, Aimed) and may_heal(step)):
            yield
            return
        assert isinstance(bound, Aimed)
        driver.watched, driver.sighted = bound.target, None
        driver.is_replaced, self._looked_at = partial(self._is_replaced, lease, step), time.monotonic()
        try:
            yield
        finally:
            driver.watched = driver.is_replaced = None
            if driver.sighted:
                seen = seeking.scrubbed(driver.sighted, session.scrubber.text)
                self._signals = Signals.of(seen, seeking.identity_of(step, self._call.values))

    async def _is_replaced(self, lease: Lease, step: Aimed) -> bool:
        """A page that keeps a socket open is never idle, so only the control itself can end the wait."""
        session = lease.session
        if time.monotonic() - self._looked_at < _LOOK_EVERY or not await seeking.is_loaded(session.driver):
            return False
        if not self._search:
            signals = None
            with suppress(*STORE_TROUBLE):  # A timeout too. The step then waits its full time.
                signals = await asyncio.wait_for(signals_of(self._store, lease.run_id, step), _LOOK_EVERY)
            if not signals:
                session.driver.is_replaced = None
                return False
            scrub, press = session.scrubber.text, partial(_press, session)
            self._search = seeking.HealingSearch(
                session.driver, step, self._call.values, signals, scrub, press
            )
        self._looked_at = time.monotonic()
        return await self._search.finds_renamed()

    def added_to(self, report: StepReport) -> StepReport:
        return report.model_copy(update={"signals": self._signals}) if self._signals else report


async def seek(store: Store, session: Session, call: ControlSearch) -> JsonValue:
    step, driver, sought = call.step, session.driver, SearchResult(found="nothing")
    assert isinstance(step, Aimed)
    await session.gate.settled()
    with translated():
        if isinstance(call.spare, Aimed):
            own, spare = (seeking.bind_target(each, call.values) for each in (step, call.spare))
            sought = await seeking.own_or_spare(driver, own, spare)
        elif signals := (await memory_of(store, session.site, call.playbook)).signals.get(call.print):
            search = seeking.HealingSearch(
                driver, step, call.values, signals, session.scrubber.text, partial(_press, session)
            )
            sought = await search.heal(last=call.last)
    return sought.model_dump(mode="json")


async def _press(session: Session, click: Click) -> None:
    try:
        await session.perform(click)
    except DeskhandError as error:
        if error.code in (Code.ACTION_FAILED, Code.TARGET_NOT_FOUND, Code.UNEXPECTED_DIALOG):
            raise NotYet(
                error.code, str(error)
            ) from None  # The search ends, and the step's own failure stands.
        raise
