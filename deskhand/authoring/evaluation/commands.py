"""Runs a suite's external commands (setup, teardown and checks) without a shell."""

import asyncio
import os
import re
import signal
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from deskhand.authoring.evaluation.suite import Command
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.templates import Name, join, split
from deskhand.playbooks.values import Values, render

LARGEST_OUTPUT = 1_000_000
_PLAIN = re.compile(r"(?!.*(?:\.\.|--))[\w@.+-]+")
_OPTION = re.compile(r"--?[\w-]+=")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


@dataclass(frozen=True)
class CommandOutput:
    """A command's exit code and output."""

    code: int
    out: str
    err: str

    @property
    def complaint(self) -> str:
        said = (self.err or self.out)[-300:]
        return f"exited with {self.code}" + f": {said}" * bool(said)


def arguments(command: Command, values: Values) -> list[str]:
    """Renders the command's arguments, and refuses a value that could be read as code or as an option.

    An argument with text around the value may be a script or query whose quoting rules are unknown.
    """
    words: list[str] = []
    for word in command.words:
        parts = split(word)
        for at, part in enumerate(parts):
            if not isinstance(part, Name) or part.path.startswith("env."):
                continue
            value = render(join([part]), values)
            alone = len(parts) == 1 or (len(parts) == 2 == at + 1 and _OPTION.fullmatch(str(parts[0])))
            if not (alone or _PLAIN.fullmatch(value)):
                raise _refused(part, value, "it could be read as code. Make it an argument of its own")
            if at == 0 and value.startswith("-") and "--" not in words and not _NEGATIVE.fullmatch(value):
                raise _refused(part, value, "it could be read as an option. Put -- before it")
        words.append(render(word, values))
    return words


def _refused(name: Name, value: str, why: str) -> DeskhandError:
    return DeskhandError(Code.BAD_VALUE, f"${{{name.path}}} is {quoted(value)}, and there {why}.")


async def run_command(command: Command, values: Values, folder: Path, given: str = "") -> CommandOutput:
    """Runs the command with `given` as input. Raises if it does not finish, since it gave no answer."""
    words = arguments(command, values)
    # Files and not pipes, so that a server which the command leaves running holds nothing up.
    with ExitStack() as stack:
        stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        stdin.write(given.encode())
        stdin.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                *words, cwd=folder, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise DeskhandError(Code.INVALID_INPUT, f"{quoted(words[0])} cannot be run: {why}.") from None

        def too_much() -> bool:
            return max(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > LARGEST_OUTPUT

        try:
            async with asyncio.timeout(command.timeout):
                while process.returncode is None and not too_much():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), 0.1)
        except TimeoutError:
            message = f"{quoted(words[0])} did not end within its timeout of {command.timeout:g} s."
            raise DeskhandError(Code.TIMED_OUT, message) from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if too_much():
            raise DeskhandError(Code.LIMIT_EXCEEDED, f"{quoted(words[0])} printed more than 1 MB.")
        out, err = (
            os.pread(f.fileno(), LARGEST_OUTPUT, 0).decode(errors="replace") for f in (stdout, stderr)
        )
        return CommandOutput(await process.wait(), out.strip(), err.strip())
