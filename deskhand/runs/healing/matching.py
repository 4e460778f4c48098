"""Compares the write that a dry run held back with the write that a real run sent."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from deskhand.core.results import WriteResult
from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.patterns import suggest
from deskhand.guardrails.writes.types import Write

# The first write has changed the record, and with it what a form says of the record's earlier state.
_VOLATILE_FIELD = re.compile(
    r"\b(?:nonce|timestamp|ts|token|idempotency|uuid|version|revision|etag|updated|modified|initial"
    r"|(?:request|mutation|trace|correlation|session) id)\b"
)
_MOST_DIFFERENCES = 5


def mismatch(
    sent: WriteResult, held: WriteResult, swaps: Mapping[str, str], *, other_values: bool = False
) -> str | None:
    """Describes how the held write differs, or returns None if it matches.

    `swaps` maps new to old for texts that must differ, such as run ids. With `other_values`, the held write
    is for another record, so only the route and the field names are compared.
    """
    before, now = (_route(write, generally=other_values) for write in (sent, held))
    if before != _swapped(now, swaps):
        return f"it is {now}, not {before}"
    differences = []
    for name in sorted(sent.fields | held.fields):
        was, found = sent.fields.get(name), held.fields.get(name)
        if _VOLATILE_FIELD.search(words_of(name)) or (other_values and (was is None) == (found is None)):
            continue
        if was is None or found is None or _steady(was, {}) != _steady(found, swaps):
            differences.append(f"{name} is {_said(found)}, not {_said(was)}")
    return "; ".join(differences[:_MOST_DIFFERENCES]) or None


def _route(write: WriteResult, *, generally: bool) -> str:
    route = f"{write.method} {urlsplit(write.url).path}"
    if generally:
        shape = Write(id="", kind="fetch", method=write.method, url=write.url, digest="")
        route = f"{write.method} {urlsplit(suggest(shape, ()).partition(' ')[2]).path}"
    return f"{route} {write.operation}" if write.operation else route


def _steady(values: list[str], swaps: Mapping[str, str]) -> list[str]:
    """The values without the parts that a page generates each time: ids, times and editor block keys."""
    fresh = (
        r'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+|"key": ?"\w+"|…[0-9a-f]{32}$'
    )
    return [re.sub(fresh, "*", _swapped(value, swaps)) for value in values]


def _swapped(text: str, swaps: Mapping[str, str]) -> str:
    for new, old in swaps.items():
        text = text.replace(new, old)
    return text


def _said(values: list[str] | None) -> str:
    return "missing" if values is None else " and ".join(f'"{value[:80]}"' for value in values)
