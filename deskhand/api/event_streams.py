"""Streams runs' events to HTTP clients, with one follower for each run that has listeners."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence

from temporalio.service import RPCError

from deskhand.core.errors import DeskhandError
from deskhand.core.events import EVENTS_AT_ONCE, Event, last_event
from deskhand.core.results import Result
from deskhand.storage.buckets import StoreFailure
from deskhand.workflows.client.progress import Progress, progress_of
from deskhand.workflows.client.runs import POLL_SECONDS, Runs

_log = logging.getLogger(__name__)


def _frame(event: Event) -> bytes:
    return f"id: {event.id}\nevent: {event.type}\ndata: {event.as_json()}\n\n".encode()


class Feed:
    """The events of one run, fetched once and shared by all of the run's listeners."""

    def __init__(self, runs: Runs, run_id: str) -> None:
        self._runs, self._run_id = runs, run_id
        self._events: list[Event] = []
        self.frames: list[bytes] = []
        """The event with the id N is at N - 1."""
        self.changed = asyncio.Event()
        self.is_over = False
        self.listeners = 0
        self.poller: asyncio.Task[None] | None = None

    def _append(self, events: Sequence[Event]) -> bool:
        """Append the events that the feed does not have yet, and return whether there were any."""
        new = [event for event in events if event.id > len(self._events)]
        self._events += new
        self.frames += map(_frame, new)
        if new:
            self._wake()
        return bool(new)

    def _wake(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()

    async def end_with(self, result: Result) -> bool:
        """Append the remaining events and the result. Return False if a verdict has resumed the run."""
        record = await self._runs.store.intact_record(self._run_id)
        if record and result.started_at in (None, record.result.started_at):
            if result.started_at and len(record.result.decisions) > len(result.decisions):
                return False
            self._append(record.timeline)
            # A workflow that was ended from outside has stored only its first events.
            while not record.result.ended and self._append(await self._new_events() or ()):
                pass
        self._append([last_event(self._events, result)])
        self.is_over = True
        return True

    async def poll(self) -> None:
        try:
            while not await self.end_with(await self._follow()):
                await asyncio.sleep(POLL_SECONDS)
        # The listeners reconnect with the id of their last event.
        except (RPCError, StoreFailure, DeskhandError) as error:
            _log.warning("The stream of %s broke off: %s", self._run_id, error)
        finally:
            self.is_over = True
            self._wake()

    async def _follow(self) -> Result:
        end = asyncio.create_task(self._runs.result(self._runs.handle(self._run_id)))
        try:
            with progress_of(self._runs.handle(self._run_id)) as progress:
                while not end.done():
                    new_events = await self._look(progress) if progress.take() else []
                    if end.done():  # The new events may be those of a later run with the same key.
                        break
                    self._append(new_events)
                    await asyncio.wait([end], timeout=POLL_SECONDS)
            return end.result()
        finally:
            end.cancel()

    async def _look(self, progress: Progress) -> Sequence[Event]:
        """Return the workflow's new events, or the stored ones if no worker answers."""
        if (new_events := await self._new_events()) is None:
            progress.note_no_answer()
            record = await self._runs.store.intact_record(self._run_id)
            return record.timeline if record and not record.result.ended else []
        if len(new_events) == EVENTS_AT_ONCE:
            progress.note_change()
        return new_events

    async def _new_events(self) -> list[Event] | None:
        return await self._runs.events(self._run_id, len(self._events))


class Feeds:
    """The feeds of all the runs that have listeners."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self.live: dict[str, Feed] = {}

    async def ended(self, run_id: str) -> Feed | None:
        """Return a complete feed if the run has ended, or None while the run goes on."""
        if (feed := self.live.get(run_id)) and not feed.is_over:
            return None
        result, feed = await self._runs.ended(run_id), Feed(self._runs, run_id)
        return feed if result and await feed.end_with(result) else None

    async def follow(self, run_id: str, after: int) -> AsyncIterator[bytes]:
        """Yield the run's events after the id `after`. The poller stops when its last listener leaves."""
        if not (feed := self.live.get(run_id)) or feed.is_over:
            feed = self.live[run_id] = Feed(self._runs, run_id)
            feed.poller = asyncio.create_task(feed.poll())
        feed.listeners += 1
        try:
            while after < len(feed.frames) or not feed.is_over:
                if frames := feed.frames[after:]:
                    after += len(frames)
                    yield b"".join(frames)
                else:
                    await feed.changed.wait()
        finally:
            feed.listeners -= 1
            if not feed.listeners and feed.poller:
                feed.poller.cancel()
                if self.live.get(run_id) is feed:
                    del self.live[run_id]

    def close(self) -> None:
        for feed in self.live.values():
            if feed.poller:
                feed.poller.cancel()
