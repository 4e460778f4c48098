"""A lease ties one run to one browser of this worker, for as long as the activity lives."""

import asyncio
import os
from dataclasses import dataclass, field

from temporalio import activity
from temporalio.client import Client, WorkflowHandle

from deskhand.activities.accounts import Account
from deskhand.activities.failures import final_errors, heartbeating
from deskhand.activities.messages import Grant, LeaseCall, Report
from deskhand.activities.sign_ins import SignIn
from deskhand.activities.turns import Turns, this_activity
from deskhand.browser.session import Session
from deskhand.browser.slots import Slots
from deskhand.crashpoints import crash_point
from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.origins import site_origins
from deskhand.playbooks.library import Library
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import names
from deskhand.settings import Settings
from deskhand.store import Store
from deskhand.vault import Vault, missing_secrets


@dataclass
class Lease:
    run_id: str
    run: WorkflowHandle[object, object]
    session: Session
    secrets: dict[str, str]
    sign_in: SignIn
    over: asyncio.Event
    superseded: bool = False
    refusals: list[str] = field(default_factory=list)
    """The writes that were refused without failing their action. The agent tells its model."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by the one action that is using the browser."""


class Leases:
    def __init__(self, settings: Settings, client: Client, store: Store, slots: Slots, queue: str) -> None:
        self._settings, self._client, self._slots, self._queue = settings, client, slots, queue
        self._store, self.vault, self.turns = store, Vault(settings), Turns(client, store)
        self._held: dict[str, Lease] = {}

    def __getitem__(self, lease_id: str) -> Lease:
        if lease_id not in self._held:
            raise DeskhandError(Code.BROWSER_LOST, "The browser is gone.")
        return self._held[lease_id]

    @activity.defn(name="lease")
    @final_errors
    async def hold(self, call: LeaseCall) -> None:
        secrets = self._secrets(call)
        account, over = Account(self._store, self.vault, call.site, secrets), asyncio.Event()
        await self._take_session(call.site, account)
        # Keys and certificates are for the connection alone: no step and no model may type them.
        secrets = {
            name: value for name, value in secrets.items() if f"secret.{name}" not in names(call.site.tls)
        }
        run = self._client.get_workflow_handle(call.run_id, run_id=activity.info().workflow_run_id)
        slot = self._slots.take(account.session_key, account.site_for_browser(), over.set, account.save_again)
        async with heartbeating(), slot as session:
            for name, value in secrets.items():
                session.scrubber.add(name, value)
            session.gate.begin_run(call.guardrails)
            sign_in = SignIn(account, session, self.turns, this_activity(), over)
            await sign_in.prepare()
            self._held[call.id] = Lease(call.run_id, run, session, secrets, sign_in, over)
            try:
                home = session.home and session.scrubber.text(session.home)
                grant = Grant(lease=call.id, queue=self._queue, signed_in=session.signed_in, home=home)
                await run.signal("granted", grant)
                crash_point("leased")
                await over.wait()
            finally:
                lease = self._held.pop(call.id)
                session.gate.shut()
                session.interrupt(DeskhandError(Code.BROWSER_LOST, "The browser is gone."))
                await lease.turn.acquire()  # No action of this run may touch the slot's next.
                await sign_in.end()

    @activity.defn
    async def release(self, lease_id: str) -> Report:
        """Shuts the gate, waits for the write under way, and ends the lease."""
        if not (lease := self._held.get(lease_id)):
            return Report()
        session = lease.session
        session.gate.shut()
        async with heartbeating():
            await session.gate.settled()
        lease.over.set()
        return Report(answers=tuple(session.answers), superseded=lease.superseded)

    def _secrets(self, call: LeaseCall) -> dict[str, str]:
        found = self.vault.open_all(call.site, call.sealed)
        wanted = set(call.secrets) - found.keys()
        if wanted and self._is_our_site(call.site):
            found |= self.vault.find_all(call.site.name, wanted)
        if missing := wanted - found.keys():
            error = missing_secrets(call.site.name, missing)
            advice = (
                f"The worker needs them with its own site.yaml for {call.site.url}, "
                "or the caller's DESKHAND_SEAL_KEY."
            )
            raise DeskhandError(error.code, f"{error} {advice}")
        return found

    def _is_our_site(self, site: Site) -> bool:
        """This worker's secrets go only where its own site.yaml says, whatever a caller's says."""
        try:
            ours = Library(self._settings.playbooks, os.environ).site(site.name)
        except DeskhandError:
            return False
        return site_origins(site) <= site_origins(ours)

    async def _take_session(self, site: Site, account: Account) -> None:
        """A run that must wait does so outside its lease, so that it holds no slot."""
        turns = [f"session-{account.name}-{number}" for number in range(site.sessions or 0)]
        if turns and not await self.turns.take(turns, this_activity()):
            raise DeskhandError(Code.LOCKED, "All of the account's sessions are in use.", turns=list(turns))
