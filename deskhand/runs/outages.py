"""What a run knows of an outage of its site, and how long it pauses before each new try."""

from datetime import datetime, timedelta

from deskhand.core.base_model import Model
from deskhand.core.errors import Error

_USUAL_LONGEST_PAUSE = 30
_FORGOTTEN_AFTER = timedelta(minutes=5)


class Outage(Model):
    since: datetime
    cause: str
    step: str | None = None
    """The step that failed first, whose success ends the outage. None if only other runs have met it."""
    tries: int = 0
    waited_until: datetime
    """The end of the run's last wait."""

    def is_current(self, now: datetime) -> bool:
        """False once the run has long been doing other things, such as waiting for a person."""
        return now - self.waited_until < _FORGOTTEN_AFTER

    def pause(self, error: Error, now: datetime) -> float:
        """It doubles up to 30 s. In an outage of hours it grows further, which keeps the history short."""
        longest = max(_USUAL_LONGEST_PAUSE, (now - self.since).total_seconds() / 20)
        return max(min(2.0 ** min(self.tries - 1, 20), longest), retry_after(error))


def retry_after(error: Error) -> float:
    """The seconds that the site has asked for, or 0."""
    asked = error.details.get("retry_after")
    return asked if isinstance(asked, int | float) else 0
