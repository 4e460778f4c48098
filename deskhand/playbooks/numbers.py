"""Parses numbers as people and dashboards write them: `$1,234.50`, `1.234,50 €`, `(12.00)`."""

import re
import unicodedata
from dataclasses import dataclass

from deskhand.playbooks.error_phrases import quoted

_DIGITS = re.compile(r"(?P<before>[^0-9]*?)(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<after>[^0-9]*)")
_UNIT_WORDS = frozenset({"", "%", "kr", "kr.", "zł", "Kč", "Ft", "Fr.", "Rs", "Rs.", "lei", "円", "元"})
_LOOK_ALIKES = str.maketrans({"−": "-", "–": "-", "’": "'", "\u200e": "", "\u200f": ""})


@dataclass(frozen=True)
class Number:
    readings: tuple[str, ...]
    """The possible values, as plain decimals such as `-1234.50`. There are two if the text is ambiguous."""
    unit: str


def parse_number(text: str, locale: str | None) -> Number | None:
    found = len(text) <= 100 and _DIGITS.fullmatch(" ".join(text.translate(_LOOK_ALIKES).split()))
    if not found:
        return None
    before, after = found["before"].replace(" ", ""), found["after"].replace(" ", "")
    signs = re.sub(r"[^-+()]", "", before) + "0" + re.sub(r"[^-+()]", "", after)
    unit = re.sub(r"[-+()]", "", before + after)
    if signs not in ("0", "+0", "-0", "0-", "(0)") or not _is_unit(unit):
        return None
    readings = {mark: plain for mark in ".," if (plain := _plain(found["digits"], mark))}
    if len(set(readings.values())) > 1 and locale:
        from babel.numbers import get_decimal_symbol

        mark = get_decimal_symbol(locale.replace("-", "_"))
        readings = {mark: readings[mark]}
    sign = "" if signs in ("0", "+0") else "-"
    return Number(tuple(sign + each for each in dict.fromkeys(readings.values())), unit) if readings else None


def exact_number(text: str, locale: str | None) -> str:
    """Returns the text as a plain decimal. Raises ValueError if the text is no number, or is ambiguous."""
    number = parse_number(text, locale)
    if not number:
        raise ValueError(f"{quoted(text)} is not a number")
    if len(number.readings) > 1:
        raise ValueError(
            f"{quoted(text)} could be {' or '.join(number.readings)}. "
            "Set locale in site.yaml, such as en-US or de-DE"
        )
    return unmistakable(number.readings[0], locale)


def unmistakable(plain: str, locale: str | None) -> str:
    """Writes 1.234 as 1.2340 if parsing it again could take it for 1234."""
    again = parse_number(plain, locale)
    return plain + "0" if again and again.readings != (plain,) else plain


def _plain(digits: str, mark: str) -> str | None:
    whole, _, fraction = digits.partition(mark)
    # Groups of three, or India's groups of two before the last.
    grouped = re.fullmatch(r"\d*|[1-9]\d{0,2}(\D)(?:\d{3}\1)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3}", whole)
    if not grouped or not re.fullmatch(r"\d*", fraction):
        return None
    return (re.sub(r"\D", "", whole).lstrip("0") or "0") + (f".{fraction}" if fraction else "")


def _is_unit(unit: str) -> bool:
    if unit in _UNIT_WORDS:
        return True
    letters = "".join(char for char in unit if unicodedata.category(char) != "Sc")
    if len(unit) - len(letters) == 1 and re.fullmatch(r"[A-Z]{0,2}", letters) and unit.startswith(letters):
        return True
    if len(unit) - len(letters) > 1 or not re.fullmatch(r"[A-Z]{3}", letters):
        return False
    from babel.numbers import is_currency

    return is_currency(letters)
