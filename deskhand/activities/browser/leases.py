"""The lease activity, which reserves one of this worker's browsers for one run for as long as it runs."""

import asyncio
import os
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from temporalio import activity
from temporalio.client import Client, WorkflowHandle, WorkflowHistoryEventFilterType
from temporalio.service import RPCError

from deskhand.activities.browser.keeping import PerformedSteps, until_lease_ends
from deskhand.activities.failures import StoreOutage, final_errors, heartbeating
from deskhand.activities.live.host import ScreenHost
from deskhand.activities.logins.accounts import Account
from deskhand.activities.logins.sign_in import SignIn
from deskhand.activities.messages import LeaseCall, LeaseGrant
from deskhand.activities.scheduling.outages import outage_name
from deskhand.activities.scheduling.site_limits import AwaitedTurn, Pace, SiteLimits, must_wait, this_activity
from deskhand.browser.runtime.slots import Slots
from deskhand.browser.session import Session
from deskhand.core.base_model import digest
from deskhand.core.crash_points import crash_point
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.rulings import Rulings
from deskhand.guardrails.writes.types import Answer
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import names
from deskhand.runs.reports import StepReport
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.secrets import Vault, missing_secrets, names_another_account
from deskhand.storage.store import Store

_LAST_ACTION_SECONDS = 10
_REPORT_SECONDS = 1
_FINISH_SECONDS = 3


@dataclass
class Lease:
    """The worker's state for one run that holds one of its browsers."""

    run_id: str
    run: WorkflowHandle[object, object]
    session: Session
    secrets: dict[str, str]
    sign_in: SignIn
    ended_event: asyncio.Event
    """Set when the lease is to end."""
    superseded: bool = False
    """Another execution of this run has already claimed a marker that this one tried to claim."""
    closing: bool = False
    """The worker's drain period has run out, so no new action may begin."""
    is_looking: bool = False
    """The agent is looking at the page after a failed action, which a further refusal must not cut off."""
    refusals: list[str] = field(default_factory=list)
    """The writes that were refused without failing their action. The agent reports them to its model."""
    rulings: dict[str, Rulings] = field(default_factory=dict)
    """The rulings of the latest attempt that may write, by the attempt's id."""
    last_page: tuple[str, int] | None = None
    """The URL after the job's last step, and how many documents its tab had loaded by then."""
    steps: PerformedSteps = field(default_factory=PerformedSteps)
    in_use: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by the one action that is using the browser."""
    turn_is_over: bool = False
    """The run is ending, so a person who has the browser must give it back."""
    last_answers: tuple[Answer, ...] = ()
    """The answers in the latest report that had any. A run that was stopped may have missed that report."""


class Leases:
    """All the leases that this worker holds, by id."""

    def __init__(self, settings: Settings, client: Client, store: Store, slots: Slots, queue: str) -> None:
        self._settings, self._client, self._slots, self._queue = settings, client, slots, queue
        self._store, self.vault, self.limits = store, Vault(settings), SiteLimits(client, store)
        self.screens = ScreenHost(settings)
        self._held: dict[str, Lease] = {}
        self._holding: set[asyncio.Task[object]] = set()
        self._draining = False
        self.used = asyncio.Event()
        """Set once a run has had a browser here."""

    def __getitem__(self, lease_id: str) -> Lease:
        if lease_id not in self._held or self._held[lease_id].closing:
            raise DeskhandError(Code.BROWSER_LOST, "The browser is gone.")
        return self._held[lease_id]

    def idle(self) -> dict[str, Lease]:
        """The leases in which no action is under way, the oldest first."""
        return {name: lease for name, lease in self._held.items() if not lease.in_use.locked()}

    def runs(self) -> set[tuple[str, str | None]]:
        return {(lease.run_id, lease.run.run_id) for lease in self._held.values()}

    @activity.defn(name="lease")
    @final_errors
    async def hold(self, call: LeaseCall) -> None:
        """Takes a slot, signals `granted` to the run, and heartbeats until the lease ends."""
        if self._draining:
            raise DeskhandError(Code.BROWSER_LOST, "The worker is ending.")
        task = asyncio.current_task()
        assert task
        self._holding.add(task)
        try:
            async with heartbeating():
                if self._store.has_failed:  # The run may have lost its last browser for that reason.
                    await self.limits.reach_store()
                await self._hold(call)
        except (StoreFailure, StoreOutage):
            raise must_wait("Waiting for the store.", AwaitedTurn()) from None
        finally:
            self._holding.discard(task)

    async def _hold(self, call: LeaseCall) -> None:
        secrets = self._secrets(call)
        account, ended_event = Account(self._store, self.vault, call.site, secrets), asyncio.Event()
        outage = await self._take_turn_in_outage(call)
        await self._take_turn(call, account)
        # Keys and certificates are for the connection alone: no step and no model may type them.
        secrets = {
            name: value for name, value in secrets.items() if f"secret.{name}" not in names(call.site.tls)
        }
        run = self._client.get_workflow_handle(call.run_id, run_id=activity.info().workflow_run_id)
        slot = self._slots.take(
            account.session_key, account.site_for_browser(), ended_event.set, account.save_again
        )
        async with slot as session, self.screens.showing(call.id, session) as screen:
            self.used.set()
            for name, value in secrets.items():
                session.scrubber.add(name, value)
            session.gate.begin_run(call.guardrails)
            sign_in = SignIn(
                account, session, self.limits, this_activity(), ended_event, call.asks_to_sign_in
            )
            await sign_in.prepare()
            self._held[call.id] = Lease(call.run_id, run, session, secrets, sign_in, ended_event)
            try:
                home = session.home and session.scrubber.text(session.home)
                grant = LeaseGrant(
                    lease=call.id,
                    queue=self._queue,
                    signed_in=session.signed_in,
                    home=home,
                    outage=outage,
                    activity=activity.info().activity_id,
                    screen=screen,
                )
                await run.signal("granted", grant)
                crash_point("leased")
                await until_lease_ends(run, ended_event, call.worker_wait_seconds)
            finally:
                lease = self._held.pop(call.id)
                ended_event.set()
                session.gate.shut()
                session.interrupt(DeskhandError(Code.BROWSER_LOST, "The browser is gone."))
                await lease.in_use.acquire()  # No action of this run may touch the slot's next run.
                lease.steps.end()
                await sign_in.end()

    @activity.defn(name="keep_lease")
    @final_errors
    async def keep(self, lease_id: str) -> None:
        """Takes the place of a lease's activity that has timed out or was cancelled, until the lease ends."""
        async with heartbeating() if activity.info().heartbeat_timeout else nullcontext():
            await self[lease_id].ended_event.wait()

    @activity.defn
    async def release(self, lease_id: str) -> StepReport:
        """Shuts the gate, waits for any write in flight, and ends the lease."""
        if not (lease := self._held.get(lease_id)):
            return StepReport()
        session = lease.session
        session.gate.shut()
        async with heartbeating():
            await session.gate.settled()
        lease.ended_event.set()
        return StepReport(answers=(*lease.last_answers, *session.answers), superseded=lease.superseded)

    async def drain(self, seconds: float) -> None:
        """Refuses new leases, gives current runs `seconds` to finish or move, then ends their leases."""
        self._draining = True
        if not self._holding:
            return
        held = dict(self._held)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                signals = (lease.run.signal("worker_drains", name) for name, lease in held.items())
                await asyncio.gather(*signals, return_exceptions=True)
                await self.ended()
        await asyncio.gather(*map(_close, list(self._held.values())))
        for task in self._holding:
            task.cancel()
        # A run stores its result after its lease has ended, and this may be its only worker.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                for lease in held.values():
                    with suppress(RPCError):
                        closing = WorkflowHistoryEventFilterType.CLOSE_EVENT
                        await anext(
                            lease.run.fetch_history_events(wait_new_event=True, event_filter_type=closing)
                        )

    async def ended(self) -> None:
        """Waits until this worker holds no lease."""
        while self._holding:
            await asyncio.wait(self._holding)

    def _secrets(self, call: LeaseCall) -> dict[str, str]:
        """Returns the run's secrets: those sealed by the caller, and otherwise this worker's own."""
        found = self.vault.open_all(call.site, call.sealed)
        wanted = set(call.secrets) - found.keys()
        if wanted and self._is_our_site(call.site):
            found |= self.vault.find_all(call.site.name, wanted)
        if names_another_account(call.sealed, found):
            raise DeskhandError(
                Code.MISSING_SECRET,
                "The run's credentials are sealed with another DESKHAND_SEAL_KEY, and this worker's own are "
                "for another account. Give callers and workers the same key.",
            )
        if missing := wanted - found.keys():
            error = missing_secrets(call.site.name, missing)
            advice = (
                f"The worker needs them with its own site.yaml for {call.site.url}, "
                "or the caller's DESKHAND_SEAL_KEY."
            )
            raise DeskhandError(error.code, f"{error} {advice}")
        return found

    def _is_our_site(self, site: Site) -> bool:
        """Whether this worker's own site.yaml covers the site's origins. Only then are its secrets used."""
        try:
            ours = Library(self._settings.playbooks, os.environ).site(site.name)
        except DeskhandError:
            return False
        return site_origins(site) <= site_origins(ours)

    async def _take_turn_in_outage(self, call: LeaseCall) -> str | None:
        """While the site is down, only one run at a time may try it. Returns the cause of the outage."""
        name = outage_name(call.site)
        if not (call.waits_for_site and (down := await self.limits.outages.current(name))):
            return None
        if not await self.limits.may_try(name, down):
            raise must_wait(down.cause, AwaitedTurn(outage=name))
        return down.cause

    async def _take_turn(self, call: LeaseCall, account: Account) -> None:
        """Applies the site's `sessions` and `rate`.

        A run that must wait gets an error, and so holds no slot.
        """
        site = call.site
        if call.again:  # If a store outage ended the last lease, it would end this one too.
            await self.limits.reach_store()
        sessions = tuple(f"session-{account.name}-{number}" for number in range(site.sessions or 0))
        if sessions and not await self.limits.take(sessions, this_activity()):
            raise must_wait("Waiting for one of the account's sessions.", AwaitedTurn(sessions=sessions))
        if site.rate and not call.again:
            pace = Pace(name=f"rate-{digest(site.name, origin_of(site.url))}", gap=1 / site.rate)
            if not await self.limits.keep_pace(pace):
                why = f'Waiting for its turn: the rate of "{site.name}" is one run in {pace.gap:g} s.'
                raise must_wait(why, AwaitedTurn(pace=pace))


async def _close(lease: Lease) -> None:
    """Refuses new actions, and lets the current one end and report, since it may have sent a write."""
    lease.closing = True
    with suppress(TimeoutError):
        async with asyncio.timeout(_LAST_ACTION_SECONDS), lease.in_use:
            pass
        await asyncio.wait_for(lease.ended_event.wait(), _REPORT_SECONDS)
