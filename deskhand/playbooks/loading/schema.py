"""Generates the JSON Schemas of playbooks and `site.yaml` for editors, from the tables in `grammar.py`.

`python -m deskhand.playbooks.loading.schema docs/schema` writes them.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.yaml_nodes import DURATION

Schema = dict[str, Any]


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    roots = {
        "playbook.json": {"title": "Deskhand playbook"} | _mapping(grammar.PLAYBOOK, ["steps"]),
        "site.json": {"title": "Deskhand site"} | _mapping(grammar.SITE, ["url"]),
    }
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return {name: _one_kind_a_line(draft | root, _kinds()) for name, root in roots.items()}


def _one_kind_a_line(root: Schema, kinds: Schema) -> str:
    head = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in root.items())
    body = ",\n".join(f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in kinds.items())
    return f'{{\n{head}  "definitions": {{\n{body}\n  }}\n}}\n'


def _kind(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _mapping(keys: grammar.Keys, needs: Iterable[str] = ()) -> Schema:
    return {
        "type": "object",
        "properties": {key: _kind(kind) for key, kind in keys.items()},
        "required": [*needs],
        "additionalProperties": False,
    }


def _either(*choices: Schema) -> Schema:
    return {"anyOf": [*choices]}


def _one_or_more(*choices: Schema) -> Schema:
    return _either(*choices, {"type": "array", "items": _either(*choices)})


def _step(name: str, verb: grammar.Verb) -> Schema:
    schema = _mapping({name: verb.kind} | verb.options, [name, *verb.needs])
    schema["properties"][name] = {"description": verb.summary, "allOf": [_kind(verb.kind)]}
    return schema


def _kinds() -> Schema:
    text = _kind("text")
    return {
        # An editor reads `12001` and `yes` as other types. The loader keeps them as text.
        "text": {"type": ["string", "number", "boolean"]},
        "texts": _one_or_more(text),
        "expectations": _one_or_more(text, _mapping(grammar.PART, grammar.PART)),
        "flag": _either({"type": "boolean"}, {"enum": ["yes", "no", "on", "off"]}),
        "count": {"type": ["integer", "string"], "minimum": 1},
        "duration": {"type": ["string", "number"], "pattern": DURATION},
        "any": {},
        "object": {"type": "object"},
        "pairs": {"type": "object", "additionalProperties": text},
        "on_failure": {"enum": ["agent", "person", "abort"]},
        "locator": _mapping(grammar.LOCATOR),
        "target": _one_or_more(text, _kind("locator")),
        "condition": _mapping(grammar.CONDITION),
        "comparison": _mapping(grammar.COMPARISON),
        "approval": _either(_kind("flag"), _mapping(grammar.APPROVAL)),
        "steps": {
            "type": "array",
            "minItems": 1,
            "items": _either(*(_kind(f"{name}_step") for name in grammar.VERBS)),
        },
        **{f"{name}_step": _step(name, verb) for name, verb in grammar.VERBS.items()},
        "param_type": {"enum": [*grammar.PARAM_TYPES]},
        "params": {
            "type": ["object", "null"],
            "additionalProperties": _either(_kind("param_type"), _mapping(grammar.PARAM), {"type": "null"}),
        },
        "write_rules": _one_or_more(text, _mapping(grammar.WRITE_RULE, ["request"])),
        "patterns": _one_or_more(text, _mapping(grammar.REQUEST_RULE, ["request"])),
        "requests": _mapping(grammar.REQUESTS),
        "approval_rules": _one_or_more(text, _mapping(grammar.APPROVAL_RULE, ["request"])),
        "rejections": _one_or_more(text, _mapping(grammar.ELEMENT, grammar.ELEMENT)),
        "dismissals": _one_or_more(_mapping(grammar.DISMISSAL, grammar.DISMISSAL)),
        "recipients": _one_or_more(text, _mapping(grammar.RECIPIENT, ["to"])),
        "email": _mapping(grammar.EMAIL, ["from"]),
        "mailbox": _mapping(grammar.MAILBOX, ["server", *grammar.HTTP_LOGIN]),
        "http_login": _mapping(grammar.HTTP_LOGIN, grammar.HTTP_LOGIN),
        "tls": _mapping(grammar.TLS),
        "proxy": _mapping(grammar.PROXY, ["server"]),
        "guardrails": _mapping(grammar.GUARDRAILS),
        "login": _mapping(grammar.LOGIN),
    }


if __name__ == "__main__":
    for file_name, content in schemas().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
