"""Validates a caller's `output_schema`, and a result's `data` against that schema.

Importing this module is slow, so only a run that has a schema imports it.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import JsonValue
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.isolation import OverLimit, isolated
from deskhand.playbooks.regexes import check_pattern

LARGEST = 20_000
MOST_PARTS = 500
_UNBOUNDED = re.compile(r'"(?:pattern\w*|\$\w*[Rr]ef|uniqueItems|unevaluated\w+)":')
_FORMATS = FormatChecker(())
_MOST_FAULTS = 5
_LONGEST_FAULT = 200


def check_schema(schema: dict[str, Any]) -> None:
    """Raises unless this is a self-contained JSON Schema for an object."""
    if len(text := json.dumps(schema)) > LARGEST:
        raise _invalid(f"is longer than the limit of {LARGEST:,} characters")
    _check_schema(text)


@lru_cache(maxsize=256)
def _check_schema(text: str) -> None:
    schema = json.loads(text)
    if _size(schema) > MOST_PARTS:
        raise _invalid(f"has more than the limit of {MOST_PARTS} schemas, lists and other objects")
    if schema.get("type", "object") != "object":
        raise _invalid('must have the type "object", as data has. Put a list under a property')
    if not isinstance(schema.get("$schema", ""), str):
        raise _invalid("has a $schema that is not a text")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema, format_checker=_FORMATS)  # type: ignore[call-arg]
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
        applied = _applied_in_place(schema, lambda reference: resolver.lookup(reference).contents)
        if next(islice(applied, 2 * MOST_PARTS, None), None) is not None:
            raise _invalid(f"applies more than {2 * MOST_PARTS:,} schemas, counting each $ref in full")
    except SchemaError as error:
        raise _invalid(f"is not a JSON Schema: {error.json_path}: {error.message[:_LONGEST_FAULT]}") from None
    except Unresolvable as error:
        raise _invalid(f'has a $ref to "{error.ref}", which is not in it. Nothing is fetched') from None
    except RecursionError:
        raise _invalid("is nested too deeply, or refers to itself in a circle") from None


def misfit(schema: dict[str, Any], data: dict[str, JsonValue]) -> str | None:
    """Returns how the data violates the schema, or None if the data is valid."""
    try:
        faults = list(islice(_validator(schema).iter_errors(data), _MOST_FAULTS))
    except (RecursionError, Unresolvable):
        return "the schema's $ref cannot be followed to an end"
    return "; ".join(f"data{each.json_path[1:]}: {_brief(each.message)}" for each in faults) or None


def misfit_within_limits(schema: dict[str, Any], data: dict[str, JsonValue]) -> str | None:
    """Does as `misfit`, in a process of its own if the schema has a keyword that can take any time."""
    if not _UNBOUNDED.search(json.dumps(schema)):
        return misfit(schema, data)
    seconds = min(0.3 + len(json.dumps(data)) / 50_000, 10)
    try:
        return isolated(partial(misfit, schema, data), seconds=seconds, megabytes=500)
    except OverLimit as limit:
        return f"checking it against the schema takes more than {limit}. A pattern or a $ref may be the cause"


def _brief(message: str) -> str:
    """Keeps the end of a long message, since the value comes first and the cause last."""
    return message if len(message) <= _LONGEST_FAULT else f"…{message[-_LONGEST_FAULT:]}"


def _validator(schema: dict[str, Any]) -> Validator:
    # With no registry of its own, it would fetch a `$ref` from the network.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry[Any]())


@_FORMATS.checks("regex", raises=ValueError)
def _is_pattern(value: object) -> bool:
    if isinstance(value, str):
        check_pattern(value)
    return True


def _size(part: JsonValue) -> int:
    """Counts the values that cost as much to check as a schema does. `true` is a schema too."""
    if isinstance(part, dict):
        return 1 + sum(map(_size, part.values()))
    if isinstance(part, list):
        # Older drafts look for duplicates in an `enum`, pair by pair if its items cannot be sorted.
        is_mixed = len(set(map(type, part))) > 1
        return 1 + sum(max(_size(each), is_mixed) for each in part)
    return int(isinstance(part, bool))


def _applied_in_place(schema: JsonValue, lookup: Callable[[str], JsonValue]) -> Iterator[JsonValue]:
    """Yields each schema that applies to the same value as this one. A circle raises RecursionError."""
    if isinstance(schema, list):
        for each in schema:
            yield from _applied_in_place(each, lookup)
    elif isinstance(schema, dict):
        yield schema
        if isinstance(reference := schema.get("$ref"), str):
            yield from _applied_in_place(lookup(reference), lookup)
        for keyword in ("allOf", "anyOf", "oneOf", "not", "if", "then", "else"):
            yield from _applied_in_place(schema.get(keyword), lookup)


def _references(part: JsonValue) -> Iterator[str]:
    if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
        yield reference
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _references(each)


def _invalid(cause: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, f"The output schema {cause}.")
