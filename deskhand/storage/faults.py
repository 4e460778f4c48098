"""Names what is wrong with the store: one damaged object, or a store that takes no writes."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from deskhand.core.errors import Code, DeskhandError

_log = logging.getLogger(__name__)
_LOG_EVERY_SECONDS = 60
_MOST_LOGGED = 1000
_logged_at: dict[str, float] = {}
# obstore gives the cause only as text: the system's words for a disk, and the server's for a bucket.
_CAUSES = (
    (r"No space left|quota ?exceeded|StorageFull|Insufficient Storage", "is full"),
    (r"Read-only file system", "is read-only"),
    (r"Permission denied|not permitted|AccessDenied|403 Forbidden|401 Unauthorized", "denies access"),
)


class DamagedObject(DeskhandError):
    """A stored object cannot be parsed. That is never the same as its being absent."""

    def __init__(self, location: str) -> None:
        super().__init__(
            Code.STORE_DAMAGED,
            f"{location} is damaged, so what its run wrote is not known, and the run's key stays taken. "
            "Restore the file from a backup. Or look at the site, and use a new key if the job is not done.",
        )
        self.location = location


@contextmanager
def parsing(location: str) -> Iterator[None]:
    """Turns a failure to parse the object at `location` into `DamagedObject`, and logs it."""
    try:
        yield
    except (ValueError, TypeError, KeyError):
        damaged = DamagedObject(location)
        log_seldom(location, str(damaged))
        raise damaged from None


def fault_in(failure: BaseException) -> str:
    """Says in one sentence why a call to the store failed. It quotes nothing, so anyone may see it."""
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, str(failure), re.IGNORECASE))
    return f"The store {next(causes, 'does not answer')}."


def log_seldom(subject: str, message: str) -> None:
    """Logs a warning at most once a minute for each subject, since failed calls are retried."""
    now = time.monotonic()
    if subject not in _logged_at or now - _logged_at[subject] > _LOG_EVERY_SECONDS:
        if len(_logged_at) >= _MOST_LOGGED:
            _logged_at.clear()
        _logged_at[subject] = now
        _log.warning("%s", message)
