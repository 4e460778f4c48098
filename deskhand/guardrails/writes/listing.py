"""Lists requests for a person who must sort them: each kind once, with the narrowest rule that matches it."""

from collections.abc import Collection, Iterable

from deskhand.core.results import SeenRequest
from deskhand.guardrails.writes.patterns import line_for, suggest
from deskhand.guardrails.writes.selectors import Selector, own_names, selector_of
from deskhand.guardrails.writes.types import Write

_FIELDS_SHOWN = 12
_LONGEST_VALUE = 60


def narrowest_rule(write: Write, origins: Collection[str], others: Iterable[Write] = ()) -> str:
    """Returns the entry of `requests` for requests like this one. `others` are the page's other requests."""
    # Each beacon reports another event, and a rule for one event would be of no use.
    selector = selector_of(write, () if write.kind == "beacon" else others)
    # Other forms may go to a form's address, and a `*` at the end matches every address below it.
    is_wide = write.kind == "page" or suggest(write, origins).endswith("*")
    if is_wide and not (selector.body or selector.only or write.operation):
        selector = Selector({}, tuple(own_names(write.method, write.url, write.fields)))
    return line_for(write, origins, selector)


def seen_request(write: Write, number: int, step: str, rule: str, *, by_action: bool) -> SeenRequest:
    described = write.model_dump(include={"kind", "method", "url", "operation", "fields"})
    return SeenRequest(number=number, step=step, rule=rule, by_action=by_action, **described)


def request_lines(request: SeenRequest, state: str = "", *, in_full: bool = False) -> list[str]:
    """Describes a request in a heading and a line of fields. Unless `in_full`, those are cut short."""
    cause = f"set off by step {request.step}" if request.by_action else "sent by the page itself"
    facts = [state, cause, f"{request.times} times" * (request.times > 1), request.note]
    url = request.url if in_full else request.url.partition("?")[0]
    address = " ".join(filter(None, (request.method, url, request.operation)))
    fields = [
        f"{name}={value if in_full or len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + '…'!r}"
        for name, values in request.fields.items()
        for value in values
    ]
    if len(fields) > _FIELDS_SHOWN and not in_full:
        fields[_FIELDS_SHOWN:] = [f"and {len(fields) - _FIELDS_SHOWN} more"]
    heading = f"[{request.number}] {address}: {', '.join(filter(None, facts))}"
    return [heading, *[f"    fields: {', '.join(fields)}"] * bool(fields)]
