"""The command loop of `deskhand try`: reads from a prompt or a pipe, runs each command, prints its reply."""

import asyncio
import getpass
import re
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from deskhand.authoring.workbench.commands import BY_NAME, ListRequests
from deskhand.authoring.workbench.lines import ARGUMENTS, parse_line
from deskhand.authoring.workbench.replies import Reply
from deskhand.authoring.workbench.reply_text import reply_text
from deskhand.authoring.workbench.session import Workbench
from deskhand.cli.output import err, out, plain
from deskhand.core.errors import DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.loading import grammar

T = TypeVar("T")
_HISTORY_LINES = 1000
_STYLES = {"✓": "green", "✗": "red", "[": "yellow", "page ": "bold", "  ! ": "cyan", "  GET ": "dim"}
_INTRODUCTION = "Type a step, such as open: /orders, or paste one from the list. help lists the commands."
_WHILE_HELD = (
    "Nothing has been sent. If this is the job's write: send, or keep to list it without sending it. "
    "If it changes nothing: reads or noise. Otherwise: drop."
)
_WHEN_BLOCKED = "For each blocked request: reads N if it changes nothing, or noise N to drop it in every run."


async def ask_in_terminal(question: str, secret: bool) -> str:
    """Asks the author. From a pipe, the answer is the next line."""

    def read() -> str:
        if secret and sys.stdin.isatty():
            return getpass.getpass(f"{question} ")
        print(question, end=" ", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip()

    return await asyncio.to_thread(read)


def print_reply(reply: Reply, *, in_full: bool = False) -> None:
    for line in reply_text(reply, in_full=in_full).splitlines():
        out.print(plain(line, next((style for sign, style in _STYLES.items() if line.startswith(sign)), "")))


class Terminal:
    """Reads in the main thread, where readline gets the signals. The session runs in another thread."""

    def __init__(self, settings: Settings, *, as_json: bool) -> None:
        self._history, self._as_json = settings.home / "try_history", as_json
        self._interactive = sys.stdin.isatty()
        self._loop = asyncio.new_event_loop()
        self._steps: list[str] = []
        self._next_line: str | None = None
        self._has_advised = False

    def run(self, bench: Workbench, params: Mapping[str, str]) -> int:
        """Runs the session until its input ends, and returns the exit code."""
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        for each in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(each, lambda number, _: sys.exit(128 + number))
        try:
            self._print(self._wait(bench.start(params)))
            with self._line_editing():
                failed = self._converse(bench)
        finally:
            self._wait(bench.close())
        return int(failed and not self._interactive)

    def _converse(self, bench: Workbench) -> bool:
        failed = warned = False
        while True:
            try:
                line = self._read(f"{bench.site.name}> ")
                if line is None or line in ("quit", "exit"):
                    if warned or not (self._interactive and bench.has_unsaved_steps):
                        return failed
                    err.print("The steps are not saved. Type save NAME, or quit again.")
                elif line == "help":
                    (err if self._as_json else out).print(plain(help_text()))
                else:
                    failed |= not self._execute(bench, line)
                warned = line in (None, "quit", "exit")
            except KeyboardInterrupt:
                if not self._interactive:
                    raise
                err.print()

    def _execute(self, bench: Workbench, line: str) -> bool:
        if not (self._interactive or self._as_json):
            out.print(plain(f"\n> {line}", "bold"))
        try:
            command = parse_line(line)
        except DeskhandError as error:
            self._print(self._wait(bench.refuse(error)))
            return False
        reply = self._wait(bench.execute(command))
        self._print(reply, in_full=isinstance(command, ListRequests))
        return not reply.error

    def _read(self, prompt: str) -> str | None:
        """Reads one command. A step that starts with a dash goes on over the indented lines after it."""
        text = ""
        while True:
            line, self._next_line = self._next_line, None
            try:
                shown = ("... " if text else prompt) if self._interactive and not self._as_json else ""
                line = input(shown) if line is None else line
            except EOFError:
                return text or None
            if text and line.startswith(" " * (len(text) - len(text.lstrip()) + 1)) and line.strip():
                text += f"\n{line}"
            elif text:
                self._next_line = line
                return "\n".join(each[len(text) - len(text.lstrip()) :] for each in text.splitlines())
            elif line.lstrip().startswith("- "):
                text = line
            elif line.strip() and not line.lstrip().startswith("#"):
                return line.strip()

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def _print(self, reply: Reply, *, in_full: bool = False) -> None:
        if page := reply.page:
            controls = (*page.controls, *(each for table in page.tables for each in table.controls))
            self._steps = [*(each.step for each in controls), *(each.step for each in page.tables)]
        if self._as_json:
            print(reply.model_dump_json(), flush=True)
            return
        print_reply(reply, in_full=in_full)
        if reply.held:
            out.print(plain(_WHILE_HELD, "bold"))
        elif not self._has_advised and reply.has_unsorted_requests:
            self._has_advised = True
            out.print(plain(_WHEN_BLOCKED))
        sys.stdout.flush()

    def completions(self, typed: str) -> list[str]:
        """The commands, the verbs and the page's steps that begin with what has been typed."""
        prefix = found[0] if (found := re.match(r"done_when:? ", typed)) else ""
        words = [] if prefix else [*BY_NAME.keys() - {"step"}, "help", "quit"]
        offered = self._steps if ":" in typed[len(prefix) :] else [*words, *(f"{v}: " for v in grammar.VERBS)]
        return sorted(prefix + each for each in offered if (prefix + each).lower().startswith(typed.lower()))

    @contextmanager
    def _line_editing(self) -> Iterator[None]:
        if not self._interactive:
            yield
            return
        import readline

        err.print(_INTRODUCTION)
        readline.set_completer_delims("")
        readline.set_completer(lambda typed, at: [*self.completions(typed), None][at])
        is_libedit = "libedit" in (readline.__doc__ or "")
        readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
        readline.set_history_length(_HISTORY_LINES)
        with suppress(OSError):
            readline.read_history_file(self._history)
        try:
            yield
        finally:
            with suppress(OSError):
                self._history.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._history.touch(0o600)
                readline.write_history_file(self._history)


def help_text() -> str:
    rows = [("VERB: TARGET[, OPTION: VALUE...]", BY_NAME["step"].__doc__)]
    rows += [
        (f"{name} {ARGUMENTS.get(name, '')}", kind.__doc__)
        for name, kind in BY_NAME.items()
        if name != "step"
    ]
    lines = [f"{usage:36} {summary}" for usage, summary in (*rows, ("quit", "End the session."))]
    return "\n".join([*lines, f"The verbs: {', '.join(grammar.VERBS)}."])
