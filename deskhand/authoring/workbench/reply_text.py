"""Writes a workbench reply as text, for a terminal or an assistant."""

import json
from collections.abc import Iterator, Sequence

from deskhand.authoring.workbench.replies import ControlReport, PageReport, Reply, RequestReport, StepOutcome
from deskhand.guardrails.writes.listing import request_lines

_WIDTH = 110
_GETS_SHOWN = 4
_LONGEST = 160
_LONGEST_CELL = 40
_STATES = {
    "kept": "not sent, kept for may_write",
    "reads": "listed under reads",
    "noise": "listed under noise",
}
_VERDICTS = {"holds": "holds", "fails": "does not hold", "broken": "cannot work"}


def reply_text(reply: Reply, *, in_full: bool = False) -> str:
    """With `in_full`, no request's fields are cut short."""
    lines = [*_page(reply.page)] if reply.page else []
    lines += [reply.text.rstrip("\n")] * bool(reply.text)
    # What happened comes last, next to the prompt.
    lines += [line for outcome in reply.steps for line in _outcome(outcome)]
    lines += [f"  GET {_cut(url, _LONGEST)}" for url in reply.gets[:_GETS_SHOWN]]
    lines += [f"  and {len(reply.gets) - _GETS_SHOWN} more GETs"] * (len(reply.gets) > _GETS_SHOWN)
    lines += [line for request in reply.requests for line in _request(request, in_full=in_full)]
    lines += _request(reply.held, in_full=True) if reply.held else []
    if reply.done_when:
        lines.append(f"done_when {_VERDICTS.get(reply.done_when, 'cannot tell')}.")
    if reply.error and all(outcome.error != reply.error for outcome in reply.steps):
        lines.append(f"✗ {reply.error.message}")
    return "\n".join([*lines, *reply.notes])


def _outcome(outcome: StepOutcome) -> Iterator[str]:
    value = "" if outcome.value is None else f" = {_cut(json.dumps(outcome.value, ensure_ascii=False), 300)}"
    yield f"{'✗' if outcome.error else '✓'} {outcome.step}. {outcome.action}{value}"
    yield from (f"  {line}" for line in (outcome.error.message.splitlines() if outcome.error else ()))


def _request(request: RequestReport, *, in_full: bool) -> list[str]:
    state = "HELD" if request.state == "held" else _STATES.get(request.state, request.state)
    state += f", HTTP {request.http_status}" if request.http_status else ""
    lines = request_lines(request, state, in_full=in_full)
    needs_a_word = request.state == "held" or (request.state == "blocked" and not request.note)
    rule = [f"    rule: {request.rule}"] * (request.state not in ("sent", "kept"))
    if in_full or needs_a_word:
        return [*lines, *rule]
    return [lines[0], *rule * (request.state != "blocked")]


def _page(page: PageReport) -> Iterator[str]:
    yield f"page {page.url}"
    yield from [f"  # {' / '.join(page.headings)}"] * bool(page.headings)
    yield from (f"  ! {message}" for message in page.messages)
    yield from ["  A dialog covers the page."] * page.dialog
    yield from _controls([each for each in page.controls if each.new], "  ")
    for table in page.tables:
        if table.new:
            yield f"  {table.step}  # {table.count} row{'s' * (table.count != 1)}"
            for row in (table.columns, *table.rows):
                yield "    " + " | ".join(_cut(cell, _LONGEST_CELL) for cell in row)
            yield from _controls(table.controls, "    ")
    if same := sum(not each.new for each in page.controls) + sum(not each.new for each in page.tables):
        yield f"  and {same} controls and tables as before (show lists them)"
    if page.more:
        yield f"  and {page.more} controls that are not listed (show TEXT looks for one)"


def _controls(controls: Sequence[ControlReport], indent: str) -> Iterator[str]:
    """Steps with no remark share a line, since a page may have hundreds."""
    line = ""
    for control in controls:
        text = f"{control.step}  # {control.detail}" if control.detail else control.step
        alone = bool(control.detail) or not control.step.startswith("click")
        if line and (alone or len(line) + len(text) > _WIDTH):
            yield indent + line
            line = ""
        if alone:
            yield indent + text
        else:
            line = f"{line}  |  {text}" if line else text
    if line:
        yield indent + line


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
