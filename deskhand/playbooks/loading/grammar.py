"""Tables of every verb and key of the playbook language, with the kind of value that each takes.

The loader accepts exactly these keys, and `schema.py` turns them into JSON Schemas.
"""

from typing import NamedTuple

Keys = dict[str, str]
"""Maps each key to the name of its kind of value in `schema.py`."""


class Verb(NamedTuple):
    """The syntax of one kind of step: the kind of its value, its options, and which options are required."""

    kind: str
    summary: str
    options: Keys
    needs: tuple[str, ...] = ()


CHECKS: Keys = {"expect": "expectations", "expect_no": "texts", "expect_url": "texts"}
PART: Keys = {"contains": "text"}
WITHIN: Keys = {"in_row": "pairs", "in_dialog": "flag", "in": "text"}
FAILURE: Keys = {"timeout": "duration", "on_failure": "on_failure"}
APPROVAL: Keys = {"when": "comparison", "by": "texts", "expires": "duration", "ignoring": "texts"}
_PAGE = CHECKS | WITHIN | FAILURE | {"repeatable": "flag", "done_when": "steps"}
_LIST_END: Keys = {"limit": "count", "pages": "count", "until": "target"}
ROW_CHECK: Keys = {"expect_row": "pairs", "having": "pairs", "expect_no_row": "pairs"}
_TABLE: Keys = {"css": "text", "nth": "count", "cells": "pairs"}

VERBS = {
    "open": Verb("text", "Go to a path on the site, or to an allowed URL.", _PAGE),
    "click": Verb("target", "Click a control.", {"confirm": "text"} | _PAGE),
    "double_click": Verb("target", "Double-click a control, a text or a cell.", {"confirm": "text"} | _PAGE),
    "right_click": Verb("target", "Open the context menu of a control, a text or a cell.", _PAGE),
    "fill": Verb("target", "Type into a field.", {"with": "text", "format": "text", "totp": "text"} | _PAGE),
    "type": Verb("text", "Type this text as keys, wherever the focus is.", _PAGE),
    "select": Verb("target", "Choose from a list.", {"option": "text", "as": "text"} | _PAGE, ("option",)),
    "check": Verb("target", "Tick a box, a radio button or a switch.", _PAGE),
    "uncheck": Verb("target", "Clear a box or a switch.", _PAGE),
    "press": Verb("text", "Press a key, such as Enter or Control+A.", {"confirm": "flag"} | _PAGE),
    "hover": Verb("target", "Move the pointer over a control.", _PAGE),
    "scroll": Verb("target", "Scroll up, down, to the top, to the bottom or to a control.", _PAGE),
    "drag": Verb("target", "Drag one control to another.", {"to": "target"} | _PAGE, ("to",)),
    "upload": Verb("target", "Give a file to a file field.", {"file": "text"} | _PAGE, ("file",)),
    "download": Verb("target", "Click, and keep the file.", {"file": "text", "confirm": "flag"} | _PAGE),
    "expect": Verb("expectations", "Wait until this text is visible.", CHECKS | WITHIN | FAILURE),
    "expect_no": Verb("texts", "Wait until this text is not visible.", CHECKS | WITHIN | FAILURE),
    "expect_url": Verb("texts", "Wait until the address fits this pattern.", CHECKS | WITHIN | FAILURE),
    "read": Verb("target", "Store a field's value, a text or a cell.", {"as": "text"} | _PAGE, ("as",)),
    "read_table": Verb(
        "texts",
        "Store these columns of every row.",
        {"as": "text", "next": "target"} | _LIST_END | _TABLE | _PAGE,
        ("as",),
    ),
    "request": Verb(
        "text",
        "Send a request with the session.",
        {"json": "any", "form": "pairs", "as": "text"} | ROW_CHECK | _PAGE,
    ),
    "when": Verb(
        "condition", "Run steps if a condition holds.", {"steps": "steps", "else": "steps"} | WITHIN | FAILURE
    ),
    "for_each": Verb(
        "text", "Run steps for each item of a list.", {"item": "text", "steps": "steps"} | FAILURE, ("steps",)
    ),
    "use": Verb("text", "Run another playbook of the site.", {"params": "object"}),
    "agent": Verb(
        "text", "Leave this instruction to a model.", {"as": "text", "timeout": "duration"} | CHECKS
    ),
    "finish": Verb("text", "End the run as succeeded, with this word as its outcome.", {}),
    "ask": Verb(
        "text",
        "Wait for a person's answer, or for a code or a link by email.",
        {
            "as": "text",
            "secret": "flag",
            "expires": "duration",
            "pattern": "text",
            "choices": "texts",
            "email": "email",
        },
        ("as",),
    ),
    "approve": Verb("text", "Wait for a person's yes.", {k: APPROVAL[k] for k in ("when", "by", "expires")}),
}

EMAIL: Keys = {"from": "texts", "to": "text", "subject": "text", "link": "text"}
LOCATOR: Keys = {"name": "text", "role": "text", "css": "text", "test_id": "text", "nth": "count"}
TESTS: Keys = dict.fromkeys(("is", "is_not", "above", "below"), "text")
CONDITION: Keys = {"value": "text", "visible": "text"} | TESTS
COMPARISON: Keys = {"value": "text", "field": "text"} | TESTS
METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
PATTERN: Keys = {"request": "text", "operation": "text", "body": "object"}
REQUEST_RULE: Keys = PATTERN | {"only": "texts", "exactly": "texts", "script_only": "flag"}
WRITE_RULE: Keys = {
    "request": "text",
    "operation": "text",
    "carrying": "object",
    "times": "count",
    "form_only": "flag",
    "approve": "approval",
}
PARAM_TYPES = ("text", "number", "date", "boolean", "choice", "list", "file")
PARAM: Keys = {
    "type": "param_type",
    "default": "any",
    "pattern": "text",
    "choices": "texts",
    "options": "texts",
    "aliases": "object",
    "min": "text",
    "max": "text",
    "description": "text",
    "label": "text",
    "example": "text",
}
RECIPIENT: Keys = {"to": "text", "when": "texts"}
PLAYBOOK: Keys = {
    "description": "text",
    "directives": "texts",
    "params": "params",
    "steps": "steps",
    "may_write": "write_rules",
    "drop": "patterns",
    "done_when": "steps",
    "skip_if_done": "flag",
    "lock": "text",
    "notify": "recipients",
} | FAILURE

HTTP_LOGIN: Keys = {"username": "text", "password": "text"}
LOGIN: Keys = {"steps": "steps", "signed_in_when": "text", "http": "http_login"}
TLS: Keys = dict.fromkeys(("ca", "certificate", "key"), "text")
PROXY: Keys = {"server": "text"} | HTTP_LOGIN
MAILBOX: Keys = {"server": "text", "folder": "text"} | HTTP_LOGIN
REQUESTS: Keys = dict.fromkeys(("reads", "noise", "writes"), "patterns")
APPROVAL_RULE: Keys = PATTERN | APPROVAL
ELEMENT: Keys = {"css": "text"}
DISMISSAL: Keys = {"when": "text", "click": "target"}
GUARDRAILS: Keys = {"allowed_domains": "texts", "blocked_domains": "texts", "max_urls": "count"}
SITE: Keys = {
    "url": "text",
    "origins": "texts",
    "login": "login",
    "rejected_when": "rejections",
    "requests": "requests",
    "approve": "approval_rules",
    "dismiss": "dismissals",
    "locale": "text",
    "encoding": "text",
    "timezone": "text",
    "sessions": "count",
    "pool": "text",
    "rate": "text",
    "tls": "tls",
    "proxy": "proxy",
    "guardrails": "guardrails",
    "mailbox": "mailbox",
    "notify": "recipients",
}
