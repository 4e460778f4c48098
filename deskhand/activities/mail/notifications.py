"""The activity that sends a message about a run, by email or chat, through Apprise."""

import asyncio
import logging
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from deskhand.activities.mail.secrets import worker_secret
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan
from deskhand.runs.jobs import Audience, RunRequest
from deskhand.runs.notifications import Notice, notices
from deskhand.storage.store import Store, run_folder

if TYPE_CHECKING:
    from apprise import Apprise

SEND_SECONDS = 60
log = logging.getLogger(__name__)


class Notifications:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    @activity.defn
    async def send_notice(self, notice: Notice) -> bool:
        """Returns False if the message is no longer needed.

        Temporal retries every failure, since an operator may yet correct a wrong secret.
        """
        if activity.info().attempt > 1 and await self._is_outdated(notice):
            return False
        try:
            await asyncio.to_thread(self._send, notice)
        except DeskhandError as error:
            log.warning("The message about the run %s was not sent. %s", notice.run_id, error)
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError(str(error), type="not_delivered", category=benign) from None
        return True

    async def _is_outdated(self, notice: Notice) -> bool:
        row = await self._store.row_in(run_folder(notice.run_id)) if notice.expires_at else None
        return bool(row and not (row.waiting and row.waiting.expires_at == notice.expires_at))

    def _send(self, notice: Notice) -> None:
        sender = sender_for(self._settings, notice.site, notice.secret)
        body = notice.body(self._settings.console_url)
        if not (sent := sender.notify(title=notice.title, body=body, body_format="text")):
            url = worker_secret(self._settings, notice.site, notice.secret, "notify")
            why = Scrubber({notice.secret: url}).text(" ".join(each.message for each in sent.logs()))
            raise DeskhandError(Code.UNAVAILABLE, f"The service in the secret {notice.secret} failed: {why}")


def sender_for(settings: Settings, site: str, secret: str) -> "Apprise":
    """Raises unless the secret is set, and is a URL that Apprise knows."""
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False  # Its lines may quote parts of the URL.
    sender = Apprise(asset=AppriseAsset(app_id="Deskhand", app_desc="Deskhand", async_mode=False))
    if not sender.add(worker_secret(settings, site, secret, "notify")):
        raise DeskhandError(
            Code.INVALID_INPUT,
            f'The secret {secret} of the site "{site}" is not an Apprise URL, '
            "such as mailtos://USER:PASSWORD@example.com?to=ops@example.com.",
        )
    return sender


def notices_of_failed_start(request: RunRequest, result: Result, settings: Settings) -> list[Notice]:
    """The messages about a scheduled run that could not begin, and so has no plan.

    Today's files say who is told. If they do not load, it is whoever they named when the schedule was added.
    """
    library, earlier = Library(settings.playbooks, os.environ), request.schedule and request.schedule.audience
    name = earlier.site if earlier else request.site or (request.playbook or "").partition("/")[0]
    audience = earlier
    with suppress(DeskhandError):
        site = library.site(name)
        if not (earlier and earlier.recipients):
            audience = Audience.of(Plan(site=site))
        playbook = library.playbook(request.playbook, name) if request.playbook else None
        audience = Audience.of(Plan(site=site, playbook=playbook))
    return notices(audience, request, result) if audience else []
