"""The activities that take a code or a link from a site's mailbox. See docs/reference/logins.md."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from temporalio import activity
from temporalio.client import Client

from deskhand.activities.failures import final_errors
from deskhand.activities.mail.secrets import mailbox_credentials
from deskhand.activities.scheduling.waiting import Round, is_wanted
from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Email
from deskhand.storage.secrets import Vault
from deskhand.storage.store import Store

if TYPE_CHECKING:
    from deskhand.activities.mail.imap import Arrival, Folder

_POLL_SECONDS = 0.5
_RECONNECT_SECONDS = 3
_TRIES_TO_CONNECT = 4
_POLLS_PER_CHECK = 20
_CLOCK_SKEW = timedelta(minutes=2)
_CLAIMS_LAST = timedelta(days=31)


class MailboxMark(Model):
    """The end of a folder at some moment. UIDs only grow, so it does not depend on the server's clock."""

    validity: int
    next_uid: int
    at: datetime


class AwaitedEmail(Round):
    site: Site
    wanted: Email
    pattern: str | None
    after: MailboxMark
    until: datetime
    step: str
    asker: str
    """Names this one question in the claim on a message, so that a retry may take that message again."""


class Mailboxes:
    def __init__(self, settings: Settings, client: Client, store: Store) -> None:
        self._settings, self._client, self._store = settings, client, store

    @activity.defn
    @final_errors
    async def mark_mailbox(self, site: Site) -> MailboxMark:
        try:
            async with self._opened(site) as folder:
                return MailboxMark(validity=folder.validity, next_uid=folder.next_uid, at=datetime.now(UTC))
        except ConnectionError as error:
            if activity.info().attempt < _TRIES_TO_CONNECT:
                raise
            raise DeskhandError(Code.MAILBOX_ERROR, str(error)) from None

    @activity.defn
    @final_errors
    async def wait_for_email(self, call: AwaitedEmail) -> str | None:
        """Returns the code or the link, sealed, or None at the end of the round."""
        end, passed = time.monotonic() + call.seconds, dict[int, str]()
        while True:
            try:
                async with self._opened(call.site) as folder:
                    found, trouble = await self._poll(folder, call, end, passed), ""
                if found:
                    return Vault(self._settings).seal(call.site, found)
            except ConnectionError as error:
                trouble = str(error)
            if datetime.now(UTC) >= call.until:
                raise _expired(call, Counter(passed.values()), trouble)
            if not trouble or time.monotonic() >= end:
                return None
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _poll(
        self, folder: "Folder", call: AwaitedEmail, end: float, passed: dict[int, str]
    ) -> str | None:
        """`passed` gets the reason for each message that is passed over, by its UID."""
        if folder.validity != call.after.validity:
            message = "The mailbox has renumbered its messages, so a new one cannot be told from an old one."
            raise DeskhandError(Code.MAILBOX_ERROR, message)
        first, polls = call.after.next_uid, 0
        while True:
            arrivals = await asyncio.to_thread(folder.arrivals, first)
            for arrival in arrivals:
                found, passed[arrival.uid] = await asyncio.to_thread(_answer_in, folder, arrival, call)
                if found and not await is_wanted(self._client):
                    return None  # A run that was stopped must leave the message to the next.
                if found and await self._claim(call, arrival):
                    return found
            first, polls = arrivals[0].uid + 1 if arrivals else first, polls + 1
            if time.monotonic() >= end or datetime.now(UTC) >= call.until:
                return None
            if not polls % _POLLS_PER_CHECK and not await is_wanted(self._client):
                return None
            await asyncio.sleep(_POLL_SECONDS)

    async def _claim(self, call: AwaitedEmail, arrival: "Arrival") -> bool:
        """Of all the runs that share the store, only one gets True for a message."""
        store, oldest = self._store, f"{datetime.now(UTC) - _CLAIMS_LAST:%Y%m%d}"
        name = digest(call.after.validity, arrival.uid, arrival.headers.hex())
        key, asker = f"emails/{arrival.received_at:%Y%m%d}/{name}", call.asker.encode()
        for day in (each for each in await store.children("emails") if each < oldest):
            for old in await store.names(f"emails/{day}"):
                await store.delete(f"emails/{day}/{old}")
            await store.prune(f"emails/{day}")
        return await store.create(key, asker) or await store.get(key) == asker

    @asynccontextmanager
    async def _opened(self, site: Site) -> AsyncIterator["Folder"]:
        """Raises ConnectionError for a failure that another try may mend."""
        from deskhand.activities.mail.imap import CONNECTION_ERRORS, Folder

        assert site.mailbox
        await asyncio.to_thread(self._require_our_mailbox, site)
        try:
            folder = await asyncio.to_thread(Folder, site.mailbox, *mailbox_credentials(self._settings, site))
            try:
                yield folder
            finally:
                folder.close()
        except CONNECTION_ERRORS as error:
            why = (error.strerror or str(error)) if isinstance(error, OSError) else "the connection broke"
            place = f"{site.mailbox.host}:{site.mailbox.port}"
            raise ConnectionError(f"The mailbox at {place} cannot be read: {why}.") from None

    def _require_our_mailbox(self, site: Site) -> None:
        """A caller's plan must not send the password to another server, or a code to another site."""
        with suppress(DeskhandError):
            ours = Library(self._settings.playbooks, os.environ).site(site.name)
            if ours.mailbox == site.mailbox and site_origins(site) <= site_origins(ours):
                return
        message = (
            f'The worker reads this mailbox only if its own site.yaml for "{site.name}" has the same one.'
        )
        raise DeskhandError(Code.MAILBOX_ERROR, message)


def _answer_in(folder: "Folder", arrival: "Arrival", call: AwaitedEmail) -> tuple[str | None, str]:
    """Returns the message's code or link if it has one, and the reason to give if that is not taken."""
    from deskhand.activities.mail.parsing import USUAL_CODE, codes_in, links_in, mismatch

    if arrival.received_at < call.after.at - _CLOCK_SKEW:
        return None, "received earlier"  # An old message gets a new UID when it is moved to the folder.
    if why := mismatch(arrival.headers, call.wanted):
        return None, why
    raw, link = folder.content(arrival.uid), call.wanted.link
    found = links_in(raw, call.site.url, link) if link else codes_in(raw, call.pattern or USUAL_CODE)
    kind, key = ("link", "link") if link else ("code", "pattern")
    if len(found) > 1:
        raise DeskhandError(
            Code.MAILBOX_ERROR,
            f"The email for step {call.step} has {len(found)} different {kind}s that fit, so none was used. "
            f'Narrow the step\'s "{key}", or give a "subject" if this is another kind of message.',
        )
    return (
        (found.pop(), "used by another step or run") if found else (None, f'with no {kind} that fits "{key}"')
    )


def _expired(call: AwaitedEmail, passed: Counter[str], trouble: str) -> DeskhandError:
    others = ", ".join(f"{count} {why}" for why, count in passed.items())
    seen = trouble or (f"New messages that were passed over: {others}." if others else "No new message came.")
    senders = " or ".join(call.wanted.senders)
    message = f"No email from {senders} came in time for step {call.step}. {seen}"
    return DeskhandError(Code.NO_EMAIL, message)
