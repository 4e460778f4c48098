"""Prints results, progress and errors in the terminal, and chooses a command's exit code."""

import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NoReturn

from pydantic import ValidationError
from rich.console import Console
from rich.text import Text

from deskhand.core.errors import BAD_INPUT, Code, DeskhandError, Error
from deskhand.core.results import ActionResult, Decision, Result, Waiting, WriteResult
from deskhand.runs.status import spell_out
from deskhand.runs.unlisted import requests_text
from deskhand.storage.buckets import StoreFailure, store_advice

STYLES = {
    "succeeded": "green",
    "previewed": "cyan",
    "failed": "red",
    "stopped": "yellow",
    "needs_review": "magenta",
}
_LONGEST_VALUE = 300
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

out = Console(soft_wrap=True, highlight=False)
err = Console(soft_wrap=True, highlight=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """Wrap untrusted text so that it is read neither as Rich markup nor as an escape sequence."""
    return Text(_CONTROL.sub("\ufffd", text), style=style)


class ProgressPrinter:
    """Prints each step as it ends, and each wait as it begins."""

    def __init__(self) -> None:
        self._state: object = None
        self._lines = _ActionLines()

    def __call__(self, update: Result) -> None:
        for line in self._lines.lines_for(update.actions):
            err.print(line)
        state = update.waiting or (
            update.summary if update.status == "queued" and "free browser" not in update.summary else None
        )
        if state and state != self._state:
            err.print(
                _waiting(update.run_id, state) if isinstance(state, Waiting) else plain(state, "yellow")
            )
        if state or update.actions:
            self._state = state


class _ActionLines:
    """Writes a run's actions in their order, and marks each one that repeats a failed one."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, str], str] = {}
        self._repeating = False

    def lines_for(self, actions: Sequence[ActionResult]) -> Iterator[Text]:
        """Once `done_when` has failed twice in the same way, its further identical looks are left out."""
        for action in actions:
            key = action.step, action.action
            last, self._outcomes[key] = self._outcomes.get(key, ""), action.outcome
            earlier = last if last.startswith("failed") else None
            same = last == action.outcome and "done_when" in action.step
            if not (same and self._repeating):
                self._repeating = same and bool(earlier)
                yield self._line_for(action, earlier)

    def _line_for(self, action: ActionResult, earlier: str | None) -> Text:
        failed = action.outcome.startswith("failed")
        mark = plain("✓", "green") if action.outcome == "ok" else plain("✗", "red") if failed else plain("·")
        said = action.note if action.outcome == "ok" else action.outcome.removeprefix("failed: ")
        said = "It failed in the same way." if earlier == action.outcome else said
        line = plain(f" {action.step}. {action.action}{' (tried again)' * bool(earlier)}")
        took = plain(f"  {action.duration_ms} ms", "dim")
        return Text.assemble("  ", mark, line, took, plain(f"  {said}" if said else ""))


def _waiting(run_id: str, waiting: Waiting) -> Text:
    run = shlex.quote(run_id)
    question = f"Send {spell_out(waiting.write, limit=1000)}?" if waiting.write else waiting.question
    lines = [f"Step {waiting.step} waits for an {waiting.kind}: {question}"]
    if waiting.screenshot:
        lines.append(f"Screenshot: {waiting.screenshot}")
    if waiting.by:
        lines.append(f"Who may decide: {', '.join(waiting.by)} (add --by NAME if that is not your user name)")
    lines.append(f"Expires: {waiting.expires_at.astimezone():%Y-%m-%d %H:%M:%S %Z}")
    ways = {
        "answer": f"deskhand answer {run} VALUE",
        "approval": f"deskhand approve {run}    or    deskhand deny {run}",
        "intervention": f"Take over in the console's inbox    or    deskhand deny {run}",
    }
    lines.append(ways[waiting.kind])
    return plain("\n  ".join(lines), "yellow")


def print_result(result: Result, *, as_json: bool, actions: bool = False) -> None:
    if as_json:
        print(result.model_dump_json(indent=2))
        return
    for line in _ActionLines().lines_for(result.actions if actions else ()):
        out.print(line)
    status = result.status + (f" ({result.outcome})" if result.outcome else "")
    status += (", verified" if result.verified else ", not verified") if result.status == "succeeded" else ""
    title = plain(f"  {result.directive or result.playbook or ''}")
    out.print(Text.assemble(plain(status, f"bold {STYLES.get(result.status, '')}"), title))
    if result.waiting:
        out.print(_waiting(result.run_id, result.waiting))
    elif explanation := _explanation(result):
        out.print(plain(explanation))
    if result.requests and not result.error:
        out.print(plain(requests_text(result.run_id, result.requests)))
    for label, value in _facts(result):
        out.print(Text.assemble(plain(f"  {label:8} ", "dim"), plain(value)))


def _explanation(result: Result) -> str:
    """Return the summary, or for a failure the whole error and then how far the run came."""
    if not result.error:
        return result.summary
    cause = result.error.message.partition("\n")[0]
    progress = result.summary.removeprefix(cause).lstrip(". ") if result.summary.startswith(cause) else ""
    return "\n".join(filter(None, [result.error.message, progress]))


def _facts(result: Result) -> list[tuple[str, str]]:
    facts = [("error", str(result.error.code))] if result.error else []
    facts += [("data", f"{name} = {_short(value)}") for name, value in result.data.items()]
    facts += [*_sent_writes(result), *_blocked_writes(result.writes)]
    facts += [
        ("healed", f"step {each.step}: {each.was} → {each.now} ({each.why})") for each in result.repairs
    ]
    facts += [("file", file.location) for file in result.files]
    facts += [("skipped", f"step {each.step} {each.why}") for each in result.skipped]
    facts += [("decision", _decided(each)) for each in result.decisions]
    usage = result.usage
    model = f"{usage.model_calls} model calls"
    model += f", {usage.total_tokens:,} tokens, ${usage.cost:.4f}" if usage.model_calls else ""
    path = " ".join(filter(None, (result.path, result.playbook)))
    return [*facts, ("run", f"{result.run_id} ({path}, {model}, {result.duration_ms / 1000:.1f} s)")]


def _sent_writes(result: Result) -> Iterator[tuple[str, str]]:
    """The writes that went out. A write's number is its place among all writes, as `resolve` takes it."""
    sent = {number: write for number, write in enumerate(result.writes, 1) if write.state != "blocked"}
    is_referred_to = result.status == "needs_review" or any(each.write for each in result.decisions)
    numbered = len(sent) > 1 or (is_referred_to and len(result.writes) > 1)
    for number, write in sent.items():
        status = f", HTTP {write.http_status}" if write.http_status else ""
        status += " after a 401" if write.retried_after_401 else ""
        note = f" ({write.note})" if write.note else ""
        label = f"write {number}" if numbered else "write"
        yield label, f"{write.method} {write.url}: {write.state}{status}{note}"


def _blocked_writes(writes: Sequence[WriteResult]) -> Iterator[tuple[str, str]]:
    """Each write that is held back, without the page's copies of it, and then one line for each address."""
    blocked = [write for write in writes if write.state == "blocked"]
    held = [write for write in blocked if (write.note or "").startswith("held back")]
    for write in held:
        yield "write", f"{write.method} {write.url}: {write.note}"
    shown = [(write.method, write.url, write.operation, write.fields) for write in held]
    by_address: dict[str, list[WriteResult]] = {}
    for write in blocked:
        if (write.method, write.url, write.operation, write.fields) not in shown:
            address = " ".join(filter(None, (write.method, write.url.partition("?")[0], write.operation)))
            by_address.setdefault(address, []).append(write)
    for address, alike in by_address.items():
        times = f", {len(alike):,} times" * (len(alike) > 1)
        notes = "; ".join(dict.fromkeys(write.note for write in alike if write.note))
        yield "blocked", address + times + f" ({notes})" * bool(notes)


def _decided(decision: Decision) -> str:
    place = f"step {decision.step}: " if decision.step else ""
    write = f"write {decision.write} " if decision.write else ""
    return f"{place}{write}{decision.verdict.replace('took_over', 'taken over')} by {decision.by}"


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    more = f"… ({len(value):,} items; --json has all)" if isinstance(value, list) else "… (--json has all)"
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + more


def exit_code(result: Result) -> int:
    """Return 3 for a run that needs review, 2 for bad input, 1 for another failure or a stop, else 0."""
    if result.status == "needs_review":
        return 3
    if result.status == "failed" and result.error and result.error.code in BAD_INPUT:
        return 1 if any(write.state != "blocked" for write in result.writes) else 2
    return int(result.status in ("failed", "stopped"))


def exit_with(cause: Exception, *, as_json: bool) -> NoReturn:
    """Print an error and exit, for a command that failed with no run to report."""
    error = _error_for(cause)
    result = Result(run_id="", status="failed", summary=error.message, error=error)
    err.print(plain(error.message, "red"))
    if as_json:
        with suppress(BrokenPipeError):  # As under `| head`.
            print_result(result, as_json=True)
    sys.exit(exit_code(result))


def _error_for(cause: Exception) -> Error:
    if isinstance(cause, DeskhandError):
        return cause.error
    if isinstance(cause, ValidationError) and cause.title == "Settings":
        faults = (f"DESKHAND_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in cause.errors())
        return Error(code=Code.INVALID_INPUT, message=" ".join(faults))
    if isinstance(cause, StoreFailure):
        return Error(code=Code.INVALID_INPUT, message=store_advice(cause))
    if isinstance(cause, OSError) and cause.filename:
        return Error(code=Code.INVALID_INPUT, message=f"Cannot use {cause.filename}: {cause.strerror}.")
    message = (
        f"{type(cause).__name__}: {cause}\nA run that had started may go on: see `deskhand runs`. "
        "Set DESKHAND_DEBUG=1 for a traceback."
    )
    return Error(code=Code.INTERNAL, message=message)
