"""Records an attempt's screenshot and trace, and has the activity that takes a failed run's screenshot."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio import activity

from deskhand.activities.browser.leases import Lease, Leases
from deskhand.activities.failures import heartbeating
from deskhand.activities.messages import Attempt
from deskhand.core.errors import DeskhandError
from deskhand.runs.reports import Mode, StepReport
from deskhand.storage.buckets import STORE_TROUBLE
from deskhand.storage.recordings import RecordingEntry, RecordingOptions, read_entries
from deskhand.storage.store import Store

log = logging.getLogger(__name__)


class AttemptRecorder:
    """Records one attempt, if the run asked for a recording. Sign-in steps are never recorded."""

    def __init__(self, store: Store, lease: Lease, attempt: Attempt, mode: Mode) -> None:
        self._store, self._lease, self._attempt = store, lease, attempt
        self._options = attempt.recording if mode != "login" else None
        self._last: RecordingEntry | None = None
        self._begun = False

    async def begin(self) -> None:
        tracer, options = self._lease.session.tracer, self._options
        try:
            if options:
                entries = await read_entries(self._store, options.folder(self._lease.run_id), only_last=True)
                self._last = entries[0] if entries else None
                self._begun = not (self._last and self._last.is_last)
        except STORE_TROUBLE as error:
            log.warning("Step %s is not recorded: %s", self._attempt.step, type(error).__name__)
        await (
            tracer.begin(self._attempt.summary)
            if self._begun and options and options.wanted.trace
            else tracer.drop()
        )

    async def end(self, report: StepReport) -> None:
        """Stores the recording. `report` must already be scrubbed of secrets."""
        try:
            if self._options and self._begun:
                await self._store_entry(self._options, report)
        except STORE_TROUBLE as error:
            log.warning("Step %s is not recorded: %s", self._attempt.step, type(error).__name__)

    async def _store_entry(self, options: RecordingOptions, report: StepReport) -> None:
        store, attempt, session, run_id = self._store, self._attempt, self._lease.session, self._lease.run_id
        at = datetime.now(UTC) - timedelta(milliseconds=report.duration_ms)
        # The screenshot comes first: it waits for a paint, so the trace's last snapshot has its styles.
        image = await session.screenshot() if options.wanted.screenshots and not report.screenshot else None
        piece = await session.tracer.cut() or b""
        number, before = (self._last.number + 1, self._last.total_bytes) if self._last else (1, 0)
        name = f"recording-{options.id}-{number:04}-{attempt.lease[:4]}.png"
        shot = await store.add_file(run_id, name, image) if image else report.screenshot
        entry = RecordingEntry(
            number=number,
            step=attempt.step,
            action=session.scrubber.text(attempt.action),
            outcome="held" if report.halted else report.failure.code.value if report.failure else "ok",
            url=report.url,
            at=at,
            duration_ms=report.duration_ms,
            screenshot=shot.name if shot else None,
            traced=bool(piece),
            lease=attempt.lease,
            trace_bytes=len(piece),
            total_bytes=before + len(piece) + len(image or b""),
        )
        if piece:
            await store.put(f"{options.folder(run_id)}/{entry.name}.zip", piece)
        await store.put(f"{options.folder(run_id)}/{entry.name}.json", entry.model_dump_json().encode())


class LastScreenshot:
    def __init__(self, leases: Leases, store: Store) -> None:
        self._leases, self._store = leases, store

    @activity.defn
    async def last_screenshot(self, attempt: Attempt) -> StepReport:
        """Takes a failed run's screenshot, without `Lease.in_use`, which a timed-out step may still hold."""
        with suppress(DeskhandError, *STORE_TROUBLE):
            lease = self._leases[attempt.lease]
            async with heartbeating():
                if image := await lease.session.screenshot():
                    name = f"{attempt.label}.png"
                    return StepReport(screenshot=await self._store.add_file(lease.run_id, name, image))
        return StepReport()
