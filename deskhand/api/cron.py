"""Works out when a cron expression would next run, so that a person sees it before adding a schedule.

Temporal tells this only of a schedule that exists. As there, a day must fit both the day and the weekday.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import islice, product
from zoneinfo import ZoneInfo

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = ((0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, _MONTHS), (0, 6, _WEEKDAYS))
_DAYS_SEARCHED = 4 * 366


def next_times(cron: str, zone: str, now: datetime, count: int = 3) -> list[datetime]:
    """The next times after `now`. There are none for a form that is not known here, such as `@every 15m`."""
    fields = _SHORTHANDS.get(cron, cron).lower().split()
    try:
        minutes, hours, days, months, weekdays = (
            _values(field, *kind) for field, kind in zip(fields, _FIELDS, strict=True)
        )
    except ValueError:
        return []
    local = ZoneInfo(zone)

    def times() -> Iterator[datetime]:
        for ahead in range(_DAYS_SEARCHED):
            day = now.astimezone(local).date() + timedelta(days=ahead)
            is_its_weekday = day.isoweekday() in weekdays or day.isoweekday() % 7 in weekdays
            if is_its_weekday and day.day in days and day.month in months:
                for hour, minute in product(sorted(hours), sorted(minutes)):
                    at = datetime.combine(day, time(hour, minute), local).astimezone(UTC)
                    # A change of the clocks skips an hour.
                    if at > now and at.astimezone(local).hour == hour:
                        yield at

    return [*islice(times(), count)]


def _values(field: str, lowest: int, highest: int, names: tuple[str, ...]) -> set[int]:
    def number(word: str) -> int:
        return names.index(word) + lowest if word in names else int(word)

    found = set[int]()
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = (f"{lowest}-{highest}" if span == "*" else span).partition("-")
        end = number(last) if last else highest if step else number(first)
        found.update(range(number(first), end + 1, int(step or 1)))
    return found
