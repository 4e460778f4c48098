"""Applies Excel's number formats, such as `"INV-"000000`. A format that is not understood gives no text."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext

from deskhand.playbooks.sheets.cells import Cell, Formatted, shown

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[-+]|y+|m+|d+|h+|s+|.', re.IGNORECASE)
_CODES = re.compile(r"[0#?.,%@]|general|am/pm|a/p|e[-+]|[ymdhs]+|\[(?:[<>=]|[hms]+\]|dbnum|natnum).*")
# Excel shows these built-in formats in the order of the computer's own language.
_SYSTEM_DATES = ("mm-dd-yy", "m/d/yy", "m/d/yy h:mm")


def formatted(cell: Cell, code: str, *, is_date: bool = False) -> Cell:
    """Returns the cell as the format `code` shows it. With `is_date`, the cell is an ISO date or time."""
    if code.lower() in ("", "general", "@") or len(code) > 255 or cell == "":
        return cell
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if isinstance(cell, Decimal):
        return _number(cell, sections)
    if not isinstance(cell, str):
        return cell
    if is_date:
        return Formatted(cell, None if code in _SYSTEM_DATES else _moment(cell, sections[0]))
    if "@" in sections[-1]:
        return "".join(cell if token == "@" else _literal(token) for token in sections[-1]).strip()
    return cell


def _literal(token: str) -> str:
    """The text of a token. A colour and padding have none, and `[$€-407]` is a currency's symbol."""
    if len(token) == 1:
        return token
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": "", "[": ""}.get(token[0], token)


def _number(value: Decimal, sections: list[list[str]]) -> Cell:
    at = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens, sign = sections[at], "-" * (value < 0 and at == 0)
    places = [index for index, token in enumerate(tokens) if _CODES.fullmatch(token.lower())]
    shape = "".join(tokens[index].lower() for index in places)
    parts = re.fullmatch(r"([0#?]+(?:,[0#?]+)*)?(?:\.([0#?]*))?(,*)(%?)", shape)
    has_condition = any(re.match(r"\[[<>=]", token) for section in sections for token in section)
    texts = ["" if index in places else _literal(token) for index, token in enumerate(tokens)]
    if shape in ("general", "@") and not has_condition:
        texts[places[0]] = shown(abs(value))
        return Formatted(value, sign + "".join(texts).strip())
    if scientific := re.fullmatch(r"0\.(0+)e\+00", shape):
        mantissa, _, exponent = f"{float(value):.{len(scientific[1])}E}".partition("E")
        return Formatted(value, f"{mantissa}E{exponent}", is_portable=False)
    if not parts or has_condition or ("/" in tokens and "?" in shape):
        return Formatted(value, None)
    before, after = parts[1] or "", parts[2] or ""
    with localcontext(prec=700, rounding=ROUND_HALF_UP):
        scaled = abs(value).scaleb(2 * len(parts[4]) - 3 * len(parts[3]))
        whole, _, fraction = f"{scaled:.{len(after)}f}".partition(".")
    slots = [index for index in places if tokens[index] in "0#?"]
    left, right = slots[: len(slots) - len(after)], slots[len(slots) - len(after) :]
    if not left:
        return Formatted(value, None)
    digits = whole.lstrip("0").zfill(len(before.replace(",", "").lstrip("#?")))
    is_grouped = "," in before and len(digits) > 3
    if is_grouped:
        texts[left[0]] = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    else:
        # The digits fill the places from the right, and the first place takes all that are left over.
        for index in reversed(left[1:]):
            digits, texts[index] = digits[:-1], digits[-1:]
        texts[left[0]] = digits
    for index, digit in zip(right, fraction.rstrip("0").ljust(len(after.rstrip("#?")), "0"), strict=False):
        texts[index] = digit
    for index in places:
        if tokens[index] in ".%":
            texts[index] = tokens[index]
    return Formatted(value, sign + "".join(texts).strip(), is_portable=not is_grouped)


def _moment(iso: str, tokens: list[str]) -> str | None:
    """Writes a date or a time whose format has only digits. Names of months depend on the computer."""
    try:
        is_time = iso[2:3] == ":"
        at = datetime.combine(date.min, time.fromisoformat(iso)) if is_time else datetime.fromisoformat(iso)
    except ValueError:
        return None
    codes = "".join(token[0].lower() if token[0].lower() in "ymdhs" else "" for token in tokens)
    text, seen = "", 0
    for token in tokens:
        code = token.lower()
        if code[0] in "ymdhs" and (len(code) <= 2 or code == "yyyy"):
            is_minute = code[0] == "m" and (codes[:seen].endswith("h") or codes[seen + 1 :].startswith("s"))
            year = at.year if code == "yyyy" else at.year % 100
            fields = {"y": year, "m": at.month, "d": at.day, "h": at.hour, "s": at.second}
            text += str(at.minute if is_minute else fields[code[0]]).zfill(len(code))
            seen += 1
        elif code not in ".," and (_CODES.fullmatch(code) or code.startswith("[$-f") or code in "bge"):
            return None
        else:
            text += _literal(token)
    return text.strip()
