"""Recording an attempt, for a run that asks for it. No trouble here may fail the attempt."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio import activity

from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import Seat
from deskhand.core.errors import DeskhandError
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.recordings import RecordingEntry, RecordingOptions, read_entries
from deskhand.storage.store import Store

log = logging.getLogger(__name__)


class AttemptRecorder:
    """For one attempt."""

    def __init__(self, store: Store, lease: Lease, seat: Seat, mode: Mode) -> None:
        self._store, self._lease, self._seat = store, lease, seat
        self._take = seat.take if mode != "login" else None
        self._last: RecordingEntry | None = None
        self._begun = False

    async def begin(self) -> None:
        tracer, take = self._lease.session.tracer, self._take
        try:
            if take:
                entries = await read_entries(self._store, take.folder(self._lease.run_id), only_last=True)
                self._last = entries[0] if entries else None
                self._begun = not (self._last and self._last.is_last)
        except STORE_TROUBLE as error:
            log.warning("Step %s is not recorded: %s", self._seat.step, type(error).__name__)
        await (
            tracer.begin(self._seat.summary) if self._begun and take and take.wanted.trace else tracer.drop()
        )

    async def end(self, report: StepReport) -> None:
        """The report is scrubbed already."""
        try:
            if self._take and self._begun:
                await self._keep(self._take, report)
        except STORE_TROUBLE as error:
            log.warning("Step %s is not recorded: %s", self._seat.step, type(error).__name__)

    async def _keep(self, take: RecordingOptions, report: StepReport) -> None:
        store, seat, session, run_id = self._store, self._seat, self._lease.session, self._lease.run_id
        at = datetime.now(UTC) - timedelta(milliseconds=report.duration_ms)
        # The screenshot waits for a painted page, so the trace's last view of it has its styles.
        image = await session.screenshot() if take.wanted.screenshots and not report.screenshot else None
        piece = await session.tracer.cut() or b""
        number, before = (self._last.number + 1, self._last.total_bytes) if self._last else (1, 0)
        name = f"recording-{take.id}-{number:04}-{seat.lease[:4]}.png"
        shot = await store.add_file(run_id, name, image) if image else report.screenshot
        entry = RecordingEntry(
            number=number,
            step=seat.step,
            action=session.scrubber.text(seat.action),
            outcome="held" if report.halted else report.failure.code.value if report.failure else "ok",
            url=report.url,
            at=at,
            duration_ms=report.duration_ms,
            screenshot=shot.name if shot else None,
            traced=bool(piece),
            lease=seat.lease,
            trace_bytes=len(piece),
            total_bytes=before + len(piece) + len(image or b""),
        )
        if piece:
            await store.put(f"{take.folder(run_id)}/{entry.name}.zip", piece)
        await store.put(f"{take.folder(run_id)}/{entry.name}.json", entry.model_dump_json().encode())


class LastScreenshot:
    def __init__(self, leases: Leases, store: Store) -> None:
        self._leases, self._store = leases, store

    @activity.defn
    async def last_screenshot(self, seat: Seat) -> StepReport:
        """It does not wait its turn, since the step that a timeout cut off may still have the page."""
        with suppress(DeskhandError, *STORE_TROUBLE):
            lease = self._leases[seat.lease]
            async with heartbeating():
                if image := await lease.session.screenshot():
                    name = f"{seat.label}.png"
                    return StepReport(screenshot=await self._store.add_file(lease.run_id, name, image))
        return StepReport()
