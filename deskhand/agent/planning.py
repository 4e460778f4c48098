"""The `plan` tool, with which a model reads a directive before it sees any page."""

from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import from_json

from deskhand.core.job_plans import Deed, JobPlan

TOOL = "plan"
SYSTEM = """\
Read a browser job, in any language. Answer only by calling plan. Copy texts as the job has them.
changes: it changes data on the site; false to look up, list or download.
records: the bare number or name of each record to change or add to; not of a new one.
values: each text, amount, date or option to enter.
deeds: those that it asks for, or []; billing and account also to see such pages.
labels: the verb on the button or option that does it, in the job's language and English; never a plain Save.
address: the URL or host to work on. count: the most records that may change.
True if so: creates a record; described: records are only described ("the newest"); derives: a value must be \
looked up, computed or composed; file: it must leave a file; in_page: it works the page and saves nothing; \
web: it asks to search the public web; conditional: it has an if."""

_TEXTS = {"type": "array", "items": {"type": "string"}}
_REQUIRED = ("changes", "records", "values")
_FLAGS = ("creates", "described", "derives", "file", "in_page", "web", "conditional")
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "changes": {"type": "boolean"},
        "records": _TEXTS,
        "values": _TEXTS,
        "deeds": {"type": "array", "items": {"type": "string", "enum": [*get_args(Deed)]}},
        "labels": _TEXTS,
        "address": {"type": "string"},
        "count": {"type": "integer"},
        **{name: {"type": "boolean"} for name in _FLAGS},
    },
    "required": [*_REQUIRED],
}


def parse_plan(arguments: str) -> JobPlan | str:
    """Returns the plan, or why it is invalid. An optional field that is invalid counts as not given.

    `arguments` may be the text of a model that calls no tools, with the JSON somewhere in it.
    """
    try:
        given = from_json(arguments[arguments.find("{") : arguments.rfind("}") + 1])
    except ValueError:
        given = None
    if not isinstance(given, dict):
        return "call plan, or else answer with only its arguments as a JSON object"
    for name in ("records", "values", "labels"):
        if isinstance(texts := given.get(name), list):
            given[name] = [
                str(t).strip() if isinstance(t, str | int | float) else t for t in texts if t != ""
            ]
    if isinstance(deeds := given.get("deeds"), list):
        given["deeds"] = [each for each in deeds if each in get_args(Deed)]
    fields = {name: given.get(name) for name in _REQUIRED}
    try:
        plan = JobPlan.model_validate(fields)
    except ValidationError:
        return "changes must be true or false, and records and values must be lists of at most 500 texts"
    for name in given.keys() & JobPlan.model_fields.keys() - fields.keys():
        with suppress(ValidationError):
            plan = JobPlan.model_validate(dict(plan) | {name: given[name]})
    return plan
