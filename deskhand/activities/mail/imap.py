"""Reads a mailbox over IMAP. It opens the folder read-only, so no message is marked, moved or deleted."""

import logging
import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import ip_address

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.site import Mailbox

_ANSWER_SECONDS = 8
_LARGEST_MESSAGE = 2_000_000
CONNECTION_ERRORS = (OSError, IMAPClientError)
logging.getLogger("imapclient").setLevel(logging.WARNING)  # Its debug lines quote whole messages.


@dataclass(frozen=True)
class Arrival:
    uid: int
    received_at: datetime
    headers: bytes


class Folder:
    """One connection. Every method blocks, and raises one of CONNECTION_ERRORS if another try may work."""

    def __init__(self, mailbox: Mailbox, username: str, password: str) -> None:
        self._mailbox, tls = mailbox, ssl.create_default_context()
        self._imap = IMAPClient(
            mailbox.host, mailbox.port, ssl=mailbox.implicit_tls, ssl_context=tls, timeout=_ANSWER_SECONDS
        )
        self._imap.normalise_times = False
        try:
            if not (mailbox.implicit_tls or _is_loopback(mailbox.host)):
                if not self._imap.has_capability("STARTTLS"):
                    raise self._fault("offers no STARTTLS, so the password was not sent. Use imaps://")
                self._imap.starttls(tls)
            self._sign_in(username, password)
            self.validity, self.next_uid = self._select()
        except BaseException:
            self.close()
            raise

    def _sign_in(self, username: str, password: str) -> None:
        try:
            (self._imap.login if f"{username}{password}".isascii() else self._imap.plain_login)(
                username, password
            )
        except LoginError as error:
            # The library also wraps a dropped connection in this error.
            if isinstance(error.__context__, IMAPClientAbortError) or "[UNAVAILABLE]" in str(error):
                raise ConnectionError("the server could not check the password") from None
            secret = self._mailbox.password_secret
            raise self._fault(f"refused the username, or the password in the secret {secret}") from None

    def _select(self) -> tuple[int, int]:
        try:
            told = self._imap.select_folder(self._mailbox.folder, readonly=True)
        except IMAPClientAbortError:
            raise
        except IMAPClientError:
            raise self._fault(f'has no folder "{self._mailbox.folder}" that can be opened') from None
        next_uid = told.get(b"UIDNEXT") or max(self._imap.search(["ALL"]), default=0) + 1
        return int(told[b"UIDVALIDITY"]), int(next_uid)

    def arrivals(self, first_uid: int) -> list[Arrival]:
        """The messages from this UID on, the newest first."""
        self._imap.noop()  # Some servers show new messages only after another command.
        # The range `N:*` includes the last message even if its UID is below N.
        uids = [uid for uid in self._imap.search(["UID", f"{first_uid}:*"]) if uid >= first_uid]
        fetched = self._imap.fetch(uids, ["INTERNALDATE", "BODY.PEEK[HEADER]"])
        return [
            Arrival(uid, each[b"INTERNALDATE"].astimezone(UTC), each[b"BODY[HEADER]"] or b"")
            for uid, each in sorted(fetched.items(), reverse=True)
            if uid in uids and b"INTERNALDATE" in each
        ]

    def content(self, uid: int) -> bytes:
        fetched = self._imap.fetch([uid], [f"BODY.PEEK[]<0.{_LARGEST_MESSAGE}>"]).get(uid, {})
        return next((value or b"" for name, value in fetched.items() if name.startswith(b"BODY[]")), b"")

    def close(self) -> None:
        with suppress(*CONNECTION_ERRORS):
            self._imap.shutdown()

    def _fault(self, cause: str) -> DeskhandError:
        return DeskhandError(Code.MAILBOX_ERROR, f"The mailbox at {self._mailbox.host} {cause}.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
