"""Values that a page takes from its clock, and so makes anew for each request."""

import re
from datetime import UTC, datetime

_EPOCH = re.compile(r"([12]\d{9})(?:\d{3}|\.\d+)")
_ISO = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+\S*")
# A page's clock may be in any time zone.
_MOST_SECONDS_OFF = 15 * 3600


def is_clock(value: str, now: float | None) -> bool:
    """Whether this is the time, to a fraction of a second. A record's number can have the same shape."""
    try:
        if epoch := _EPOCH.fullmatch(value):
            seconds = float(epoch[1])
        elif iso := _ISO.fullmatch(value):
            seconds = datetime.fromisoformat(iso[1]).replace(tzinfo=UTC).timestamp()
        else:
            return False
    except ValueError:
        return False
    return now is None or abs(seconds - now) <= _MOST_SECONDS_OFF
