"""Parses numbers as people and dashboards write them: `$1,234.50`, `1.234,50 €`, `(12.00)`, in any digits."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from deskhand.playbooks.error_phrases import quoted

# A dot after a letter ends an abbreviation, as in `Rs.12`.
_DIGITS = re.compile(
    r"(?P<before>[^0-9]*?)(?P<digits>(?:(?<![^\W\d])[.,])?[0-9](?:[0-9.,' ]*[0-9])?)(?P<after>[^0-9]*)"
)
_SCIENTIFIC = re.compile(r"[-+]?[0-9](?:[.,][0-9]+)?[Ee][-+][0-9]{1,2}")
_ARABIC_POINT = "\u066b"
_UNIT_WORDS = frozenset({"", "%", "kr", "kr.", "zł", "Kč", "Ft", "Fr.", "Rs", "Rs.", "lei", "円", "元"})
_LOOK_ALIKES = str.maketrans({"−": "-", "–": "-", "’": "'", _ARABIC_POINT: ".", "\u066c": "'", "\u066a": "%"})


@dataclass(frozen=True)
class Number:
    readings: tuple[str, ...]
    """The possible values, as plain decimals such as `-1234.50`. There are two if the text is ambiguous."""
    unit: str


def latin_digits(text: str) -> str:
    """Returns the text with the digits of any script, and their signs, in ASCII, and no direction marks."""
    return text if text.isascii() else "".join(map(_latin, text)).translate(_LOOK_ALIKES)


def _latin(char: str) -> str:
    if char.isdecimal():
        return str(int(char))
    if unicodedata.decomposition(char).startswith("<wide>"):
        return unicodedata.normalize("NFKC", char)
    return "" if unicodedata.category(char) == "Cf" else char


def parse_number(text: str, locale: str | None) -> Number | None:
    if len(text) > 100:
        return None
    marks, text = "." if _ARABIC_POINT in text else ".,", " ".join(latin_digits(text).split())
    if _SCIENTIFIC.fullmatch(text):
        return Number((format(Decimal(text.replace(",", ".")), "f"),), "")
    found = _DIGITS.fullmatch(text)
    if not found:
        return None
    before, after = found["before"].replace(" ", ""), found["after"].replace(" ", "")
    signs = re.sub(r"[^-+()]", "", before) + "0" + re.sub(r"[^-+()]", "", after)
    unit = re.sub(r"[-+()]", "", before + after)
    if signs not in ("0", "+0", "-0", "0-", "(0)") or not (_is_unit(unit) or _is_local_unit(unit, locale)):
        return None
    readings = {mark: plain for mark in marks if (plain := _plain(found["digits"], mark))}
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


def _is_local_unit(unit: str, locale: str | None) -> bool:
    return locale is not None and unit.rstrip(".").casefold() in _currency_words(locale)


@cache
def _currency_words(locale: str) -> frozenset[str]:
    """The locale's symbols for currencies, and its names for the currency of its own country."""
    from babel import Locale
    from babel.numbers import get_currency_name, get_territory_currencies

    known = Locale.parse(locale.replace("-", "_"))
    own = get_territory_currencies(known.territory or "")
    names = [get_currency_name(code, count, known) for code in own for count in (None, 1, 2, 5)]
    # A lone letter could be a multiplier or the start of an id, unless it is the country's own symbol.
    symbols = [each for code, each in known.currency_symbols.items() if len(each) > 1 or code in own]
    return frozenset("".join(latin_digits(word).split()).rstrip(".").casefold() for word in names + symbols)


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
