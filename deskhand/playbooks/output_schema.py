"""Validates a caller's `output_schema`, and a result's `data` against that schema.

Importing this module is slow, so only a run that has a schema imports it.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import JsonValue
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deskhand.core.errors import Code, DeskhandError

LARGEST = 20_000
_MOST_FAULTS = 5
_LONGEST_FAULT = 200


def check_schema(schema: dict[str, Any]) -> None:
    """Raises unless this is a self-contained JSON Schema for an object."""
    if len(json.dumps(schema)) > LARGEST:
        raise _invalid(f"is longer than the limit of {LARGEST:,} characters")
    if schema.get("type", "object") != "object":
        raise _invalid('must have the type "object", as data has. Put a list under a property')
    if not isinstance(schema.get("$schema", ""), str):
        raise _invalid("has a $schema that is not a text")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
        _validator(schema).is_valid({})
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


def _brief(message: str) -> str:
    """Keeps the end of a long message, since the value comes first and the cause last."""
    return message if len(message) <= _LONGEST_FAULT else f"…{message[-_LONGEST_FAULT:]}"


def _validator(schema: dict[str, Any]) -> Validator:
    # With no registry of its own, it would fetch a `$ref` from the network.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry[Any]())


def _references(part: JsonValue) -> Iterator[str]:
    if isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
        yield reference
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _references(each)


def _invalid(cause: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, f"The output schema {cause}.")
