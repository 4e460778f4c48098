"""Formats dates for typing, generates TOTP codes, and compares a typed value with what a field shows."""

import re
from datetime import datetime
from decimal import Decimal

import pyotp

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.numbers import latin_digits

_DATE_PARTS = {
    "YYYY": "{0.year:04}",
    "YY": "{0:%y}",
    "MMMM": "{0:%B}",
    "MMM": "{0:%b}",
    "MM": "{0:%m}",
    "M": "{0.month}",
    "DD": "{0:%d}",
    "D": "{0.day}",
    "HH": "{0:%H}",
    "mm": "{0:%M}",
    "ss": "{0:%S}",
}
_AMOUNT = re.compile(
    r"(?P<sign>-?)[^\w.,-]*(?P<late_sign>-?)(?P<digits>\d[\d.,' \xa0\u202f]*?)\s*([^\w.,]*|[A-Z]{3})"
)


def format_date(text: str, pattern: str, locale: str | None = None) -> str:
    """Formats an ISO date by a pattern such as `DD/MM/YYYY`, with the locale's names for months."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        message = f"format: {pattern} needs a date such as 2027-03-31, and the value is not one."
        raise DeskhandError(Code.BAD_VALUE, message) from None

    def written(part: re.Match[str]) -> str:
        # English sites write "Sep", where the data of some English locales has "Sept".
        if part[0].startswith("MMM") and locale and locale.partition("-")[0] != "en":
            from babel.dates import format_date as in_locale

            # Some languages inflect a month's name after a day.
            field = part[0] if "D" in pattern else part[0].replace("M", "L")
            return in_locale(moment, field, locale.replace("-", "_"))
        return _DATE_PARTS[part[0]].format(moment)

    return re.sub("|".join(_DATE_PARTS), written, pattern)


def one_time_code(seed: str) -> str:
    """Returns the current TOTP code for a base32 seed or an `otpauth:` address."""
    try:
        otp = pyotp.parse_uri(seed) if seed.startswith("otpauth:") else pyotp.TOTP(re.sub(r"[\s-]", "", seed))
        if isinstance(otp, pyotp.TOTP):
            return otp.now()
    except ValueError:
        pass
    message = "The seed of the one-time code is neither base32 text nor an otpauth://totp address."
    raise DeskhandError(Code.BAD_VALUE, message)


def same_value(sent: str, shown: str) -> bool:
    """Whether `shown` is `sent`, apart from formatting. `1,250.00` matches `1250`, and `12.50` does not."""
    sent, shown = (" ".join(latin_digits(text).split()) for text in (sent, shown))
    if sent.casefold() == shown.casefold():
        return True
    amounts, shown_amounts = _amounts(sent), _amounts(shown)
    if amounts and shown_amounts and not re.match(r"0\d", sent):
        # A plain 1.250 that we typed has a decimal point, and must not pass as 1,250.
        plain = re.fullmatch(r"-?\d+(\.\d+)?", sent)
        return bool(({Decimal(sent)} if plain else amounts) & shown_amounts)
    if re.fullmatch(r"-\d+|-?\d+[.,]\d+", sent) or re.fullmatch(r"\D*\d+[.,]\d\d?\D*", shown):
        return False
    sent, shown = sent.casefold(), shown.casefold()
    if re.fullmatch(r"\d{4}-\d\d-\d\d", sent) and re.fullmatch(rf"{sent}[ t]00:00(:00)?", shown):
        return True
    core, shown_core = (re.sub(r"[\W_]", "", text) for text in (sent, shown))
    dialled = shown.startswith("+") and len(core) >= 7 and re.fullmatch(rf"\d{{1,3}}{core}", shown_core)
    if (core != shown_core and not dialled) or "_" in shown.replace("_", "", sent.count("_")):
        return False
    rest = iter(shown)
    return core.isdigit() or (bool(core) and all(character in rest for character in sent.replace(" ", "")))


def _amounts(text: str) -> set[Decimal]:
    """Returns the numbers that the text can mean, read with a decimal point and with a decimal comma."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        return set()
    sign = "-" if match["sign"] or match["late_sign"] else ""
    amounts = set()
    for point, group in (".,", ",."):
        grouped = rf"(\d+|\d{{1,3}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})(?:[{point}](\d*))?"
        if number := re.fullmatch(grouped, match["digits"]):
            whole = re.sub(r"\D", "", number[1])
            amounts.add(Decimal(f"{sign}{whole}.{number[2] or 0}"))
    return amounts
