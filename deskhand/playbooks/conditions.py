"""Evaluates the comparisons (is, is_not, above, below) of `when` steps and approval rules."""

import re
from datetime import date
from decimal import Decimal

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.dates import date_readings, exact_date
from deskhand.playbooks.error_phrases import normalised
from deskhand.playbooks.numbers import exact_number, latin_digits, parse_number
from deskhand.playbooks.steps import Condition

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LEADING_ZERO = re.compile(r"0\d+")


def compare(actual: str, condition: Condition, locale: str | None) -> bool:
    """Whether `actual` meets the condition, whose templates must be filled in already."""
    left, right = actual.strip(), condition.operand.strip()
    try:
        if condition.test in ("is", "is_not"):
            return _same(left, right, locale) == (condition.test == "is")
        first, second = _ranks(left, right, locale)
    except ValueError as cause:
        test = condition.test.replace("_", " ")
        raise DeskhandError(Code.BAD_VALUE, f'Cannot test "{test} {right}": {cause}.') from None
    return first > second if condition.test == "above" else first < second


def _same(left: str, right: str, locale: str | None) -> bool:
    plain = [normalised(latin_digits(text)) for text in (left, right)]
    if plain[0] == plain[1]:
        return True
    if any(map(_ISO_DATE.fullmatch, plain)):
        shared = date_readings(left, locale) & date_readings(right, locale)
        return bool(shared) and exact_date(left, locale) == exact_date(right, locale)
    if any(map(_LEADING_ZERO.fullmatch, plain)):
        return False  # 007 is an identifier, not a quantity.
    first, second = parse_number(left, locale), parse_number(right, locale)
    if not first or not second or (first.unit and second.unit and first.unit != second.unit):
        return False
    if set(map(Decimal, first.readings)).isdisjoint(map(Decimal, second.readings)):
        return False
    return Decimal(exact_number(left, locale)) == Decimal(exact_number(right, locale))


def _ranks(left: str, right: str, locale: str | None) -> list[Decimal]:
    if date_readings(left, locale) and date_readings(right, locale):
        return [Decimal(date.fromisoformat(exact_date(text, locale)).toordinal()) for text in (left, right)]
    return [Decimal(exact_number(text, locale)) for text in (left, right)]
