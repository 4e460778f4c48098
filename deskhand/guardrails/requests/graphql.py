"""Parses GraphQL: the operations in a request, and the errors in a response."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pydantic import JsonValue

from deskhand.guardrails.requests.bodies import Pair, read_json

if TYPE_CHECKING:
    from graphql import OperationDefinitionNode

MAX_TOKENS = 50_000

_STORED_IDS = ("documentId", "doc_id", "queryId", "id")
_KEYS = frozenset({"query", "variables", "operationName", "extensions", *_STORED_IDS})


class Operation(NamedTuple):
    name: str
    mutates: bool | None
    """Whether the operation is a mutation. None if its text cannot be parsed or is stored on the server."""


def operations_in(pairs: Sequence[Pair]) -> list[Operation]:
    """Returns the operations in a query string or a body: several for a batch, none if not GraphQL."""
    form = dict(pairs)
    if len(form) < len(pairs):
        return []  # Servers disagree on which of two `query` fields counts.
    upload = form.get("operations")
    document = read_json(upload) if isinstance(upload, str) else form.get("", form)
    found = [operation_in(each) for each in (document if isinstance(document, list) else [document])]
    return [each or Operation("unnamed", None) for each in found] if any(found) else []


def operation_in(request: JsonValue) -> Operation | None:
    """Returns the operation of one GraphQL request object, or None if the value is not such an object."""
    if not isinstance(request, dict):
        return None
    text, given = request.get("query"), request.get("operationName")
    name = given if isinstance(given, str) else ""
    if isinstance(text, str) and (operation := _parsed(text, name)):
        # If there are other fields too, this may be a form that saves a query and does not run it.
        plain = request.keys() <= _KEYS and ("id" not in request or "variables" in request)
        return operation if operation.mutates or plain else Operation(operation.name, None)
    if name:
        return Operation(name, None)
    extensions = request.get("extensions")
    stored = extensions.get("persistedQuery") if isinstance(extensions, dict) else None
    if isinstance(stored, dict):
        return Operation(str(stored.get("sha256Hash")), None)
    ids = [request[key] for key in _STORED_IDS if key in request]
    return (
        Operation(str(ids[0]), None) if ids and "variables" in request and request.keys() <= _KEYS else None
    )


@lru_cache(maxsize=128)
def _parsed(text: str, name: str) -> Operation | None:
    from graphql import (
        GraphQLError,
        OperationDefinitionNode,
        OperationType,
        parse,
    )  # This import is slow and seldom needed.

    try:
        document = parse(text, no_location=True, max_tokens=MAX_TOKENS)
    except (GraphQLError, RecursionError):
        return None
    defined = [each for each in document.definitions if isinstance(each, OperationDefinitionNode)]
    chosen = [each for each in defined if each.name and each.name.value == name] or defined
    if not chosen:
        return None
    mutations = [each for each in chosen if each.operation is OperationType.MUTATION]
    return Operation(",".join(map(_name, mutations or chosen)), bool(mutations))


def _name(operation: "OperationDefinitionNode") -> str:
    """Returns the operation's name, or the names of its top-level fields if it has none."""
    if operation.name:
        return operation.name.value
    from graphql import FieldNode

    fields = [each.name.value for each in operation.selection_set.selections if isinstance(each, FieldNode)]
    return ",".join(fields) or "unnamed"


def error_codes_in(body: bytes) -> set[str]:
    """Returns the codes of the errors in a GraphQL response, in upper case."""
    document, codes = read_json(body), set()
    for result in document if isinstance(document, list) else [document]:
        errors = result.get("errors") if isinstance(result, dict) else None
        for error in errors if isinstance(errors, list) else ():
            match error:
                case {"extensions": {"code": str(code)}} | {"extensions": {"classification": str(code)}}:
                    codes.add(code.upper())
    return codes


def refusal_in(body: bytes) -> str | None:
    """Returns the server's error messages if every result in the response has errors and no data."""
    document = read_json(body)
    messages = []
    for result in document if isinstance(document, list) else [document]:
        errors = result.get("errors") if isinstance(result, dict) else None
        if not isinstance(result, dict) or not isinstance(errors, list) or not errors:
            return None
        data = result.get("data")
        if any(each is not None for each in (data.values() if isinstance(data, dict) else [data])):
            return None
        for error in errors:
            path = error.get("path") if isinstance(error, dict) else None
            if isinstance(path, list) and len(path) > 1:
                return None  # The mutation ran, and only a field of its result failed.
            messages.append(str(error.get("message", error) if isinstance(error, dict) else error))
    return "; ".join(messages) or None
