"""Validates the params given to a playbook, and converts each to its canonical text form."""

import csv
import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.dates import exact_date
from deskhand.playbooks.error_phrases import normalised, quoted, suggest
from deskhand.playbooks.numbers import exact_number, unmistakable
from deskhand.playbooks.playbook import Param, Playbook
from deskhand.playbooks.regexes import PatternTooSlow, fits_pattern, shared_time_limit

MAX_TEXT = 100_000
MAX_ITEMS = 10_000
MAX_DEPTH = 10
MAX_BYTES = 500_000
BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff]")


@shared_time_limit()
def check_params(
    playbook: Playbook, given: Mapping[str, JsonValue], locale: str | None
) -> dict[str, JsonValue]:
    """Returns all the playbook's params, validated and with defaults. A blank value counts as not given."""
    for name in given:
        if name not in playbook.params:
            hint = suggest(name, playbook.params) or " It takes none."
            raise _invalid(name, f"{playbook.name} has no param {quoted(name)}.{hint}")
    checked: dict[str, JsonValue] = {}
    faults: dict[str, str] = {}
    for name, param in playbook.params.items():
        value = param.default if is_blank(given.get(name)) else given[name]
        if value is None:
            faults[name] = (
                f'{playbook.name} needs the param "{name}" ({param.type}). Add --param {name}=VALUE.'
            )
            continue
        try:
            checked[name] = canonical(param, value, locale)
        except PatternTooSlow as slow:
            raise PatternTooSlow(
                slow.code, f'Param "{name}" of {playbook.name}: {slow}', param=name
            ) from None
        except ValueError as cause:
            message = f'Param "{name}" of {playbook.name}: {cause}'
            faults[name] = message if message.endswith((".", "?")) else f"{message}."
        if len(json.dumps(checked, ensure_ascii=False).encode()) > MAX_BYTES:
            raise _invalid(name, f'Param "{name}" takes the params past {MAX_BYTES:,} bytes. Split the job.')
    if faults:
        name, message = next(iter(faults.items()))
        raise DeskhandError(Code.INVALID_PARAM, message, param=name, params={**faults})
    return checked


def is_blank(value: JsonValue) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def canonical(param: Param, value: JsonValue, locale: str | None) -> JsonValue:
    """Returns the value in its canonical form. Raises ValueError if the value does not fit the param."""
    if param.type == "list":
        return [_item(param, each) for each in _items(value)]
    text = _text(value)
    if not text:
        return text
    match param.type:
        case "number" if isinstance(value, int | float) and not isinstance(value, bool):
            text = unmistakable(text, locale)
        case "number":
            text = exact_number(text, locale)
        case "date":
            text = exact_date(text, locale)
        case "boolean":
            if normalised(text) not in BOOLEANS:
                raise ValueError(f"{quoted(text)} is neither true nor false")
            text = json.dumps(BOOLEANS[normalised(text)])
    return _restricted(param, text)


def _restricted(param: Param, text: str) -> str:
    if param.choices and text not in param.choices:
        fitting = [choice for choice in param.choices if normalised(choice) == normalised(text)]
        meant = {choice for name, choice in param.aliases.items() if normalised(name) == normalised(text)}
        fitting = fitting or [*meant]
        if len(fitting) != 1:
            raise ValueError(f"{quoted(text)} is not one of its choices.{suggest(text, param.choices)}")
        text = fitting[0]
    if param.pattern and not fits_pattern(param.pattern, text):
        example = f", as {quoted(param.example)} does" if param.example else ""
        raise ValueError(f"{quoted(text)} does not fit the pattern {param.pattern}{example}")
    if param.min is not None and Decimal(text) < Decimal(param.min):
        raise ValueError(f"{quoted(text)} is less than {param.min}, the least that it may be")
    if param.max is not None and Decimal(text) > Decimal(param.max):
        raise ValueError(f"{quoted(text)} is more than {param.max}, the most that it may be")
    return text


def _text(value: JsonValue) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"it takes one value, not {'a list' if isinstance(value, list) else 'an object'}")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a number")
        return format(Decimal(repr(value)).normalize(), "f")
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    if len(text) > MAX_TEXT:
        raise ValueError(f"it is longer than {MAX_TEXT:,} characters")
    if _UNPRINTABLE.search(text):
        raise ValueError("it has a control character, or bytes that are not UTF-8")
    return text


def _items(value: JsonValue) -> list[JsonValue]:
    if isinstance(value, dict):
        raise ValueError("it takes a list, not an object")
    items: list[JsonValue]
    if isinstance(value, list):
        items = value
    elif (text := _text(value).strip()).startswith("["):
        try:
            items = json.loads(text, parse_float=str, parse_int=str)
        except (ValueError, RecursionError):
            raise ValueError(f'{quoted(text)} is not a JSON list. Write ["a", "b"] or a, b') from None
    else:
        rows = csv.reader(text.splitlines(), skipinitialspace=True)
        items = [cell.strip() for row in rows for cell in row if cell.strip()]
    if len(items) > MAX_ITEMS:
        raise ValueError(f"it has more than {MAX_ITEMS:,} items")
    return items


def _item(param: Param, value: JsonValue) -> JsonValue:
    return _restricted(param, _text(value)) if param.pattern or param.choices else _texts(value, MAX_DEPTH)


def _texts(value: JsonValue, depth: int) -> JsonValue:
    if depth == 0:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return [_texts(each, depth - 1) for each in value]
    if isinstance(value, dict):
        return {_text(key): _texts(each, depth - 1) for key, each in value.items()}
    return _text(value)


def _invalid(name: str, message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_PARAM, message, param=name)
