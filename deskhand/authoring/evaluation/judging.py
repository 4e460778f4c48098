"""Checks a run's result, last page and command output against its case's expectations. It does no I/O."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from pydantic import JsonValue

from deskhand.authoring.evaluation.commands import CommandOutput
from deskhand.authoring.evaluation.report import Failure
from deskhand.authoring.evaluation.suite import Case, Command, Expectations
from deskhand.core.page_probes import LastPage
from deskhand.core.results import Result
from deskhand.playbooks.steps import Check
from deskhand.playbooks.values import Values, bind, evaluate, render

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")

_UNITS = {
    "max_steps": "{:g} step(s)",
    "max_model_calls": "{:g} call(s)",
    "max_time": "{:g} s",
    "max_cost": "${:g}",
}


def steps_of(result: Result) -> int:
    """The number of actions, not counting the login, which only a cold browser performs."""
    return sum(not action.step.startswith("login") for action in result.actions)


def judge_result(case: Case, result: Result, values: Values) -> Iterator[Failure]:
    expect = case.expect
    if expect.status and result.status not in expect.status:
        message = f"It is {result.status}, not {' or '.join(expect.status)}. {result.summary}"
        yield Failure(check="status", message=message.strip())
    found: dict[str, JsonValue] = {
        "outcome": result.outcome,
        "error": result.error.code.value if result.error else None,
        "verified": result.verified,
        "path": result.path,
    }
    for name, wanted in expect.fields.items():
        for message in differences(name, render(wanted, values), found[name]):
            yield Failure(check=name, message=message)
    for message in differences("data", evaluate(expect.data, values), result.data):
        yield Failure(check="data", message=message, kind="witness")
    if case.handoff == "require" and result.path != "handoff":
        yield Failure(check="handoff", message=f"A handoff is required, and the path was {result.path}.")
    helped = result.path == "handoff" or (result.path == "agent" and case.mode != "agent_only")
    if case.handoff == "forbid" and helped:
        yield Failure(check="handoff", message="A handoff is forbidden, and the model took over.")
    used = {
        "max_steps": steps_of(result),
        "max_model_calls": result.usage.model_calls,
        "max_time": result.duration_ms / 1000,
        "max_cost": result.usage.cost,
    }
    for name, limit in expect.limits.items():
        if used[name] > limit:
            took, most = (_UNITS[name].format(each) for each in (used[name], limit))
            yield Failure(check=name, message=f"It took {took}, and the limit is {most}.")
    if "max_cost" in expect.limits and result.usage.model_calls and not result.usage.cost:
        yield Failure(check="max_cost", message="The model has no known price.", kind="error")


def judge_page(expect: Expectations, page: LastPage | None, values: Values) -> Iterator[Failure]:
    from deskhand.browser.checks.expect import url_fits

    if not page:
        if expect.needs_page:
            yield Failure(check="page", message="The run left no page to look at.", kind="error")
        return
    pattern = expect.url and bind(Check(kind="expect_url", text=expect.url), values).text
    if pattern and not url_fits(pattern, page.url):
        yield Failure(check="url", message=f"It is {page.url[:300]}, not {pattern}.", kind="witness")
    for at, (text, shown) in enumerate(zip((*expect.text, *expect.no_text), page.shown, strict=True)):
        if shown != (at < len(expect.text)):
            message = f"The last page {'shows' if shown else 'does not show'} {_shown(render(text, values))}."
            yield Failure(check="no_text" if shown else "text", message=message, kind="witness")
    for script, said in zip(expect.scripts, page.said, strict=True):
        if said.error:
            yield Failure(check="script", message=said.error, kind="error")
            continue
        for message in differences("Its answer", evaluate(script.returns, values), said.value):
            yield Failure(check="script", message=message, kind="witness")


def judge_command(command: Command, printed: CommandOutput, values: Values) -> Iterator[Failure]:
    name, wanted = command.words[0], None if command.prints is None else render(command.prints, values)
    if printed.code:
        # A command that is judged by its output gave no answer if it failed.
        kind = "witness" if wanted is None and printed.code > 0 else "error"
        yield Failure.model_validate(
            {"check": "command", "message": f"{name} {printed.complaint}", "kind": kind}
        )
    elif wanted is not None and printed.out.splitlines() != wanted.strip().splitlines():
        message = f"{name} printed {_shown(printed.out)}, not {_shown(wanted.strip())}."
        yield Failure(check="command", message=message, kind="witness")


def differences(name: str, wanted: JsonValue, found: JsonValue) -> Iterator[str]:
    """Yields each difference. A mapping may have extra keys, but a list must match exactly, in order."""
    if isinstance(wanted, dict) and isinstance(found, list) and wanted:
        found = {"length": len(found)} | {str(at): each for at, each in enumerate(found)}
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, each in wanted.items():
            if key in found:
                yield from differences(f"{name}.{key}", each, found[key])
            else:
                yield f"{name}.{key} is missing."
    elif isinstance(wanted, list) and isinstance(found, list):
        if len(wanted) != len(found):
            yield f"{name} has {len(found)} item(s), not {len(wanted)}."
            return
        for at, (each, other) in enumerate(zip(wanted, found, strict=True)):
            yield from differences(f"{name}.{at}", each, other)
    elif not _is_same(wanted, found):
        yield f"{name} is {_shown(found)}, not {_shown(wanted)}."


def _is_same(wanted: JsonValue, found: JsonValue) -> bool:
    """Compares a suite's text by the type of the found value: `007` equals 7, but not the text "7"."""
    if isinstance(found, str | list | dict) or not isinstance(wanted, str):
        return wanted == found
    if found is None or isinstance(found, bool):
        return wanted.lower() == json.dumps(found)
    return bool(_NUMBER.fullmatch(wanted)) and Decimal(wanted) == Decimal(str(found))


def _shown(value: JsonValue) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"
