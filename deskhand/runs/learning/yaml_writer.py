"""Writes steps, playbooks and sites as YAML, laid out as a person would write them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Param, Playbook, WriteRule
from deskhand.playbooks.site import RequestPattern, Site

_UNSAFE = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`\s]|:(\s|$)|\s#|\s$|^<<$""")
_UNSAFE_IN_BRACKETS = re.compile(r"[,\[\]{}:?#]")
# Deskhand reads these as text, but an editor's YAML would not.
_KEYWORD = re.compile(r"yes|no|on|off|true|false|null|~", re.IGNORECASE)


def scalar(text: str, *, bracketed: bool = False) -> str:
    unsafe = _UNSAFE.search(text) or (bracketed and _UNSAFE_IN_BRACKETS.search(text))
    if "\\" in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    if text and text.isprintable() and not unsafe and not _KEYWORD.fullmatch(text):
        return text
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(char: str) -> str:
    if char.isascii():
        return json.dumps(char)[1:-1].replace("\x7f", "\\x7f")
    return char if char.isprintable() else f"\\U{ord(char):08x}"


def mapping(fields: Mapping[str, str | tuple[str, ...]]) -> str:
    def written(value: str | tuple[str, ...]) -> str:
        return scalar(value, bracketed=True) if isinstance(value, str) else _sequence(value)

    pairs = (f"{written(key)}: {written(value)}" for key, value in fields.items())
    return "{" + ", ".join(pairs) + "}"


def _sequence(texts: Iterable[str]) -> str:
    return "[" + ", ".join(scalar(text, bracketed=True) for text in texts) + "]"


def target_text(target: s.Target) -> str:
    def one(locator: s.Locator) -> str:
        given = {key: str(value) for key, value in locator if value is not None}
        return scalar(given["name"], bracketed=len(target) > 1) if [*given] == ["name"] else mapping(given)

    return one(target[0]) if len(target) == 1 else "[" + ", ".join(map(one, target)) + "]"


def step_lines(step: s.Step, indent: str = "  ") -> list[str]:
    """The YAML lines of a page step or an `ask` step. `indent` goes before the dash."""
    assert isinstance(step, s.PageStep | s.Ask)
    if isinstance(step, s.Ask):
        fields = {"ask": scalar(step.question), "as": step.store_as, "secret": str(step.secret).lower()}
    elif isinstance(step, s.Expect):
        fields = _checks(step.checks) | _within(step.checks[0].within)
    else:
        fields = _action(step) | _within(step.within) | _checks(step.checks)
    if getattr(step, "repeatable", False):
        fields["repeatable"] = "true"
    return _entry(fields, indent)


def _entry(fields: Mapping[str, str], indent: str) -> list[str]:
    return [f"{indent}{' ' if at else '-'} {key}: {text}" for at, (key, text) in enumerate(fields.items())]


def _action(step: s.PageStep) -> dict[str, str]:
    verb: str = getattr(step, "verb")  # noqa: B009
    match step:
        case s.Open():
            fields = {verb: scalar(step.url)}
        case s.Press():
            fields = {verb: scalar(step.key)}
        case s.TypeKeys():
            fields = {verb: scalar(step.text)}
        case s.Scroll():
            return {verb: step.to if isinstance(step.to, str) else target_text(step.to)}
        case s.ReadTable():
            fields = {verb: _sequence(step.columns)} | ({"next": target_text(step.next)} if step.next else {})
            fields |= {key: str(count) for key in ("limit", "pages") if (count := getattr(step, key))}
        case s.Request():
            fields = {verb: scalar(f"{step.method} {step.url}")}
            if step.json_body is not None:
                fields["json"] = json.dumps(step.json_body, ensure_ascii=False)
            if step.form is not None:
                fields["form"] = mapping(step.form)
            if check := step.row_check:
                fields |= {"in": scalar(check.place)} if check.place else {}
                fields[check.kind] = mapping(check.row)
                fields |= {"having": mapping(check.having)} if check.having else {}
        case _:
            fields = {verb: target_text(getattr(step, "target"))}  # noqa: B009
    if isinstance(step, s.Fill):
        fields["totp" if step.totp else "with"] = scalar(step.text)
    if isinstance(step, s.Drag):
        fields["to"] = target_text(step.to)
    for key, name in (("format", "format"), ("option", "option"), ("file", "file"), ("as", "store_as")):
        if text := getattr(step, name, None):
            fields[key] = scalar(text)
    if isinstance(step, s.Click) and step.answer is not None:
        fields["confirm"] = scalar(step.answer)
    elif getattr(step, "confirm", False):
        fields["confirm"] = "true"
    return fields


def _within(within: s.Within) -> dict[str, str]:
    fields = {
        "in_row": within.row and mapping(within.row),
        "in": within.region and scalar(within.region),
        "in_dialog": within.dialog and "true",
    }
    return {key: text for key, text in fields.items() if isinstance(text, str) and text}


def _checks(checks: Sequence[s.Check]) -> dict[str, str]:
    kinds = {check.kind: [each for each in checks if each.kind == check.kind] for check in checks}
    return {kind: _check_texts(alike) for kind, alike in kinds.items()}


def _check_texts(checks: Sequence[s.Check]) -> str:
    several = len(checks) > 1
    texts = [
        mapping({"contains": check.text}) if check.contains else scalar(check.text, bracketed=several)
        for check in checks
    ]
    return f"[{', '.join(texts)}]" if several else texts[0]


def _steps(steps: Iterable[s.Step], indent: str = "  ") -> list[str]:
    return [line for step in steps for line in step_lines(step, indent)]


def param_text(param: Param) -> str:
    fields = [f"type: {param.type}"]
    fields += [f"choices: {_sequence(param.choices)}"] if param.choices else []
    fields += [f"aliases: {mapping(param.aliases)}"] if param.aliases else []
    for key, text in (("pattern", param.pattern), ("default", param.default)):
        fields += [f"{key}: {scalar(str(text), bracketed=True)}"] if text is not None else []
    return "{" + ", ".join(fields) + "}" if fields[1:] else param.type


def rule_lines(rule: WriteRule, indent: str = "  ") -> list[str]:
    return _request_lines(rule.request, "carrying", indent, rule.times)


def _request_lines(request: RequestPattern, body: str, indent: str, times: int = 1) -> list[str]:
    fields = {"request": scalar(f"{request.method} {request.url}")}
    fields |= {"operation": scalar(request.operation)} if request.operation else {}
    fields |= {body: mapping(request.body)} if request.body else {}
    fields |= {} if request.only is None else {"only": _sequence(request.only)}
    fields |= {} if request.exactly is None else {"exactly": _sequence(request.exactly)}
    fields |= {"script_only": "true"} if request.script_only else {}
    fields |= {"times": str(times)} if times > 1 else {}
    return _entry(fields, indent) if len(fields) > 1 else [f"{indent}- {fields['request']}"]


def _section(name: str, lines: Sequence[str]) -> list[str]:
    return [f"{name}:", *lines] if lines else []


def playbook_text(playbook: Playbook) -> str:
    lines = [
        *([f"description: {scalar(playbook.description)}"] if playbook.description else []),
        *_section("directives", [f"  - {scalar(each)}" for each in playbook.directives]),
        *_section(
            "params", [f"  {scalar(name)}: {param_text(each)}" for name, each in playbook.params.items()]
        ),
        *_section("steps", _steps(playbook.steps)),
        *_section("may_write", [line for rule in playbook.may_write or () for line in rule_lines(rule)]),
        *(["may_write: []"] if playbook.may_write == () else []),
        *_section("drop", [line for each in playbook.drop for line in _request_lines(each, "body", "  ")]),
        *_section("done_when", _steps(playbook.done_when)),
        *(["skip_if_done: true"] if playbook.skip_if_done else []),
    ]
    return "\n".join(lines) + "\n"


def requests_lines(site: Site) -> list[str]:
    lines: list[str] = []
    for kind, patterns in site.requests:
        listed = [line for pattern in patterns for line in _request_lines(pattern, "body", "    ")]
        lines += _section(f"  {kind}", listed)
    return _section("requests", lines)


def site_text(site: Site) -> str:
    """The YAML for the parts of a site that can be learned."""
    lines = [f"url: {scalar(site.url)}", *([f"origins: {_sequence(site.origins)}"] if site.origins else [])]
    if login := site.login:
        sign = [f"  signed_in_when: {scalar(login.signed_in_when)}"] if login.signed_in_when else []
        lines += _section("login", [*_section("  steps", _steps(login.steps, "    ")), *sign])
    if site.rejected_when:
        first, *others = site.rejected_when
        lines.append(f"rejected_when: {_sequence(site.rejected_when) if others else scalar(first)}")
    return "\n".join([*lines, *requests_lines(site)]) + "\n"
