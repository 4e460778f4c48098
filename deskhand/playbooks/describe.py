"""Describes a step in a few words, for progress lines, results and errors."""

from typing import assert_never

from deskhand.playbooks import steps as s


def describe(step: s.Step) -> str:
    """Returns a phrase such as `click Save`. The phrase never has the text that the step types or sends."""
    if isinstance(step, s.Expect):
        return ", ".join(map(_check, step.checks))
    place = _place(step.within) if isinstance(step, s.PageStep) else ""
    return f"{step.verb} {_subject(step)}{place}"


def describe_target(target: s.Target) -> str:
    return " or ".join(map(_locator, target))


def _check(check: s.Check) -> str:
    text = f"{{contains: {check.text}}}" if check.contains else check.text
    return f"{check.kind} {text}{_place(check.within)}"


def _subject(step: s.Step) -> str:
    match step:
        case s.Click() | s.Fill() | s.Tick() | s.Hover() | s.Upload() | s.Download() | s.Read():
            return describe_target(step.target)
        case s.Select():
            return f"{step.option} in {describe_target(step.target)}"
        case s.Drag():
            return f"{describe_target(step.target)} to {describe_target(step.to)}"
        case s.Scroll() if step.pane:
            return f"{step.to} in {describe_target(step.pane)}"
        case s.Scroll():
            return step.to if isinstance(step.to, str) else f"to {describe_target(step.to)}"
        case s.Open():
            return step.url
        case s.Request(row_check=s.RowCheck() as check):
            having = f" having {_pairs(check.having)}" if check.having else ""
            return f"{step.method} {step.url.partition('?')[0]}, {check.kind} {_pairs(check.row)}{having}"
        case s.Request():
            return f"{step.method} {step.url}"
        case s.Press():
            return step.key
        case s.TypeKeys():
            return "at the focus"
        case s.ReadTable():
            return ", ".join(step.columns)
        case s.Sees():
            return step.text
        case s.When():
            test = step.condition
            if isinstance(test, s.Sees):
                return f"{test.text} is visible{_place(test.within)}"
            return f"{test.value} {test.test.replace('_', ' ')} {test.operand}"
        case s.ForEach():
            return f"{step.item} in {step.items}"
        case s.Use():
            return step.playbook
        case s.Finish():
            return step.outcome
        case s.Ask() | s.Approve():
            return step.question
        case s.Instruct():
            return step.instruction
        case s.Expect():
            return ""
        case _:
            assert_never(step)


def _locator(locator: s.Locator) -> str:
    words = [locator.role, locator.name]
    words += [f"{key}={value}" for key, value in locator if value and key not in ("role", "name")]
    return " ".join(filter(None, words))


def _pairs(fields: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in fields.items())


def _place(within: s.Within) -> str:
    row = _pairs(within.row)
    places = (row and f"row {row}", within.region, within.dialog and "the dialog")
    return "".join(f" in {place}" for place in places if place)
