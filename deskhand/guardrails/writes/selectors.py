"""Finds the fields that tell a request from the others to the same address or socket.

A selector is only advice, which a person may copy into a rule. It never decides what a request is.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from deskhand.guardrails.writes.types import Write

_CONTROL = re.compile(
    r"__EVENTTARGET|__CALLBACKID"  # WebForms
    r"|(javax|jakarta)\.faces\.(source|behavior\.event)"
    r"|.*\b(calls|payload|params)\.method|actionQueue\.payload\.name"  # Livewire, Odoo and Unicorn
    r"|output|fn_index|arguments\.listener_id"  # Dash, Gradio and NiceGUI
    r"|next-action|soapaction|x-amz-target",
    re.IGNORECASE,
)
"""The fields in which frameworks name the control or the function that a request is for."""
_HANDLER = re.compile(
    rf"((payload|params)\.)?(action|cmd|command|op|operation)|{_CONTROL.pattern}", re.IGNORECASE
)
"""Also the fields that name an action. Such a field may be the form's own, which its preview sends too."""
_MESSAGE_TYPE = re.compile(r"method|event", re.IGNORECASE)
"""The fields that name a kind of message, which a read and a write may share."""
_FRAME_TYPE = re.compile(r"type|target|msg|arguments\.name", re.IGNORECASE)
_VIEW_STATE = re.compile(r"__VIEWSTATE|.*\.faces\.ViewState")
_WORD = re.compile(r"[A-Za-z][A-Za-z_.:/$-]{1,59}")
_IDENTIFIER = re.compile(r"[A-Za-z]+([A-Z_.:/$][A-Za-z]+)+")


class Selector(NamedTuple):
    """The `body` and the `only` of a rule. Both are empty if the address is enough, or if nothing tells."""

    body: dict[str, str]
    only: tuple[str, ...] = ()
    exact: bool = False
    """The request must have all the fields of `only`, so the rule lists them under `exactly`."""
    script_only: bool = False


def selector_of(write: Write, others: Iterable[Write] = (), named: Collection[str] = ()) -> Selector:
    """Returns the narrowest selector for requests like this one.

    `others` are further requests of the run, and `named` are the fields that rules for this address test.
    """
    if write.operation:
        return Selector({})
    peers = [each for each in others if each.route == write.route and each.id != write.id]
    names = own_names(write.method, write.url, write.fields)
    values = {name: value for name in names if (value := constant_in(write.fields[name]))}
    if handlers := {name: value for name, value in values.items() if _HANDLER.fullmatch(name)}:
        # NiceGUI numbers its listeners as it draws, so the number alone may later mean another control.
        element = values.get("arguments.id") if "arguments.listener_id" in handlers else None
        return Selector(handlers | ({"arguments.id": element} if element else {}))
    is_frame = write.kind == "socket"
    body = {
        name: value
        for name, value in values.items()
        if _MESSAGE_TYPE.fullmatch(name)
        or (is_frame and _FRAME_TYPE.fullmatch(name))
        or name in named
        or _differs_as_a_name(write, name, peers)
    }
    has_other_fields = any(each.fields.keys() != write.fields.keys() for each in peers)
    if not (body or is_frame or has_other_fields or any(map(_VIEW_STATE.fullmatch, names))):
        return Selector({})
    rest = tuple(name for name in names if name not in body)
    return Selector(body, () if rest == ("body",) and not body else rest)


def narrowed(write: Write, selector: Selector) -> Selector:
    """Narrows the selector of a `reads` or `noise` rule, so that it cannot fit a save that was never seen.

    A preview, an autosave or a redraw has the address and the values of its form. The save can differ from
    it only in who sends it, in the pressed button, in a flag, or in having or lacking a field.
    """
    is_form = write.kind == "page"
    may_mirror_a_form = is_form or (write.kind == "fetch" and (write.like_a_form or write.carries_input))
    if write.operation or not may_mirror_a_form or names_its_control(selector.body, write):
        return selector
    names = own_names(write.method, write.url, write.fields)
    values = {name: value for name in names if (value := constant_in(write.fields[name]))}
    body = selector.body | {
        name: value
        for name, value in values.items()
        if name == write.button or (value in ("true", "false") and "." not in name and "[" not in name)
    }
    return Selector(body, tuple(name for name in names if name not in body), True, not is_form)


def names_its_control(fields: Iterable[str], write: Write) -> bool:
    """Whether one of these fields is where the request's framework names the control that sent it."""
    is_dash = write.kind != "page" and any(name.startswith("inputs") for name in write.fields)
    return any(_CONTROL.fullmatch(name) and (is_dash or name.lower() != "output") for name in fields)


def names_a_handler(field: str) -> bool:
    """Whether a field with this name says what a request is for, as opposed to holding its values."""
    return bool(_HANDLER.fullmatch(field) or _MESSAGE_TYPE.fullmatch(field))


def own_names(method: str, url: str, names: Iterable[str]) -> list[str]:
    """Returns the names of a request's fields. A socket's query belongs to the socket, and not to a frame."""
    of_socket = parse_qs(urlsplit(url).query, keep_blank_values=True) if method == "WS" else {}
    return [name for name in dict.fromkeys(names) if name not in of_socket]


def constant_in(values: list[str]) -> str | None:
    """Returns the field's one value, if a rule could state it."""
    value = values[0] if len(set(values)) == 1 else ""
    return value if value and "${" not in value and "…" not in value else None


def _differs_as_a_name(write: Write, name: str, peers: list[Write]) -> bool:
    """Whether the field holds a word, and another word in another request. Entered text is no such word."""
    shape, value = _IDENTIFIER if write.carries_input else _WORD, write.fields[name][0]
    theirs = (each for peer in peers for each in peer.fields.get(name, ()))
    return bool(shape.fullmatch(value)) and any(each != value and _WORD.fullmatch(each) for each in theirs)
