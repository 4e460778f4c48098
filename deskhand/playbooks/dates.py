"""Computes the values of `${date.*}`, and parses dates as people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import product
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.numbers import latin_digits

DATE_SHAPE = re.compile(
    r"(\d{1,4}|[^\W\d]{3,})(?:st|nd|rd|th)?[-/., ]+(\d{1,2}|[^\W\d]{3,})(?:st|nd|rd|th)?[-/., ]+(\d{1,4})"
    r"(?:[ T]00:00(?::00)?)?"
)
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# The present years of the Persian, Islamic and Buddhist calendars.
_OTHER_CALENDARS = re.compile(r"1[34]|2[56]")
_WIDTHS: tuple[Literal["wide", "abbreviated"], ...] = ("wide", "abbreviated")
_CONTEXTS: tuple[Literal["format", "stand-alone"], ...] = ("format", "stand-alone")
_DAY = timedelta(days=1)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def date_values(now: datetime, timezone: str | None) -> JsonValue:
    """Returns the values of `${date.*}` in this time zone, or in UTC. A week runs from Monday to Sunday."""
    today = now.replace(tzinfo=now.tzinfo or UTC).astimezone(ZoneInfo(timezone) if timezone else UTC).date()
    values: dict[str, JsonValue] = {
        "today": str(today),
        "yesterday": str(today - _DAY),
        "tomorrow": str(today + _DAY),
    }
    for unit in ("week", *_MONTHS):
        current = _period(today, unit)
        for which, (start, end) in (("this", current), ("last", _period(current[0] - _DAY, unit))):
            values[f"{which}_{unit}"] = {"start": str(start), "end": str(end)}
    return values


@lru_cache(maxsize=4096)
def date_readings(text: str, locale: str | None) -> frozenset[str]:
    """Returns each ISO date that the text can mean."""
    text = " ".join(latin_digits(text).split())
    found = DATE_SHAPE.fullmatch(text)
    days: set[str] = set()
    for year, month, day in _orders(found[1], found[2], found[3], locale) if found else ():
        with suppress(ValueError):
            if len(year) == 4:
                days.add(str(date(int(year), _month(month, locale), int(day))))
    if not days and locale and len(text) <= 100:
        days = _written_as(text, locale)
    return frozenset(day for day in days if _ISO.match(text) or not _OTHER_CALENDARS.match(day))


def _written_as(text: str, locale: str) -> set[str]:
    """Returns the dates that one of the locale's own formats writes as this text."""
    from babel.dates import format_date

    numbers, wanted, days = set(re.findall(r"[0-9]+", text)), _words(text), set[str]()
    years, small = ([int(each) for each in numbers if len(each) in sizes] for sizes in ((4,), (1, 2)))
    for year, month, day in product(years, range(1, 13), small) if len(numbers) <= 3 else ():
        with suppress(ValueError):
            each = date(year, month, day)
            styles = ("short", "medium", "long", "full")
            if any(_words(format_date(each, style, locale.replace("-", "_"))) == wanted for style in styles):
                days.add(str(each))
    return days


def date_spellings(text: str, locale: str | None) -> tuple[str, ...]:
    """Returns the other ways in which a site may show this date, or none if the text is not one date."""
    if len(days := date_readings(text, locale)) != 1:
        return ()
    from babel.dates import format_date, get_date_format

    day, language = date.fromisoformat(min(days)), (locale or "en").replace("-", "_")
    # Without a locale, the order of day and month in 02/08/2027 is not known.
    short = re.sub("y+", "yyyy", get_date_format("short", language).pattern) if locale else "yyyy-MM-dd"
    padded = re.sub("d+", "dd", re.sub("M+", "MM", short))
    forms = ("yyyy-MM-dd", short, padded, "medium", "long", "d MMM yyyy", "d MMMM yyyy", "MMM. d, yyyy")
    found = dict.fromkeys(format_date(day, each, language) for each in forms)
    return tuple(each for each in found if each != text)


def _words(text: str) -> list[str]:
    return [word.lstrip("0") for word in re.findall(r"[0-9]+|[^-0-9\s.,/،]+", latin_digits(text).casefold())]


def exact_date(text: str, locale: str | None) -> str:
    """Returns the text as an ISO date. Raises ValueError if the text is no date, or is ambiguous."""
    days = date_readings(text, locale)
    if len(days) > 1:
        raise ValueError(
            f"{quoted(text)} could be {' or '.join(sorted(days))}. "
            "Write it that way, or set locale in site.yaml, such as en-US or en-GB"
        )
    if not days:
        where = f" in {locale}" if locale else ""
        raise ValueError(f"{quoted(text)} is not a date{where}. Write it as year-month-day: 2030-01-31")
    return min(days)


def _period(day: date, unit: str) -> tuple[date, date]:
    if unit == "week":
        monday = day - day.weekday() * _DAY
        return monday, monday + 6 * _DAY
    first = day.month - 1 - (day.month - 1) % _MONTHS[unit]
    years, following = divmod(first + _MONTHS[unit], 12)
    return date(day.year, first + 1, 1), date(day.year + years, following + 1, 1) - _DAY


def _orders(first: str, second: str, third: str, locale: str | None) -> list[tuple[str, str, str]]:
    """Each (year, month, day) that the three parts may be."""
    if len(first) == 4 and first.isdecimal():
        return [(first, second, third)]
    month_first, day_first = (third, first, second), (third, second, first)
    if not locale or not (first + second).isdecimal():
        return [month_first, day_first]
    from babel.dates import get_date_format

    pattern = get_date_format("short", locale.replace("-", "_")).pattern
    if pattern.startswith("y"):
        return [month_first, day_first]
    return [month_first if pattern.index("M") < pattern.index("d") else day_first]


def _month(word: str, locale: str | None) -> int:
    if word.isdecimal():
        return int(word)
    from babel.dates import get_month_names

    for language in filter(None, (locale, "en")):
        for width, context in product(_WIDTHS, _CONTEXTS):
            for number, name in get_month_names(width, context, language.replace("-", "_")).items():
                if name.rstrip(".").casefold() == word.casefold():
                    return int(number)
    raise ValueError(word)
