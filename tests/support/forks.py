"""Starts `python -m MODULE` as a fork of a process that has done the imports, which cost more than a test.

A fork has its own id, variables, folder and streams, takes signals, and ends through the interpreter's exit.
Only the suite uses them. A benchmark, which times the imports too, gets ordinary processes.
"""

import gc
import importlib
import itertools
import json
import os
import random
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
INSTALLED = Path(sys.executable).with_name("deskhand")
# Not cli.output, whose consoles read their variables when they are made.
_IMPORTS = (
    *("deskhand.cli.main", "deskhand.workers.hosting", "deskhand.workers.worker", "deskhand.planning.plans"),
    *(
        "deskhand.storage.listing",
        "deskhand.browser.runtime.slots",
        "rich.console",
        "rich.table",
        "deskhand.agent.vision_provider",
    ),
    *("pydantic_ai.models.openai", "pydantic_ai.providers.openai", "openai.resources.chat"),
)
_parents = []


def start_module(module, *arguments, env, cwd=None, stderr=None, cold=False):
    """A process with no input, whose output is a pipe of text. So are its errors, with `stderr=PIPE`."""
    arguments = [module, *map(str, arguments)]
    if _parents and not cold and _options(env) == _options(os.environ):
        return Fork(_parents[-1](), arguments, env, cwd or Path.cwd(), stderr)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
    command = [INSTALLED, *arguments[1:]] if module == "deskhand" else [sys.executable, "-m", *arguments]
    return subprocess.Popen(command, env=env, cwd=cwd, text=True, **streams)


def _options(env):
    """The interpreter reads these only as it starts."""
    return {name: value for name, value in env.items() if name.startswith("PYTHON")}


@contextmanager
def forking(env):
    """The parent of the forks starts when the first is asked for."""
    with ExitStack() as stack:

        @cache
        def parent():
            ours, theirs = socket.socketpair()
            with theirs:
                command = [sys.executable, "-m", __name__, str(theirs.fileno())]
                streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
                process = subprocess.Popen(command, env=env, cwd=ROOT, pass_fds=[theirs.fileno()], **streams)
            stack.enter_context(process)
            return stack.enter_context(ours)

        _parents.append(parent)
        stack.callback(_parents.pop)
        yield


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, parent, arguments, env, cwd, stderr):
        line, theirs = socket.socketpair()
        with line, theirs, ExitStack() as ends:
            self.stdout, out = _pipe(ends)
            self.stderr, err = _pipe(ends) if stderr else (None, 2)
            socket.send_fds(parent, [b"\n"], [theirs.fileno(), out, err])
            line.sendall(json.dumps([arguments, env, str(cwd)]).encode() + b"\n")
            news = line.makefile()
        self._pid = _aside(news.readline)
        self._code = _aside(lambda: self._pid.result() and _rest_of(news))

    @property
    def pid(self):
        return int(self._pid.result())

    def poll(self):
        return self.wait() if self._code.done() else None

    returncode = property(poll)

    def wait(self, timeout=None):
        return int(self._code.result(timeout))

    def communicate(self, timeout=None):
        reading = [each and _aside(_rest_of, each) for each in (self.stdout, self.stderr)]
        texts = tuple(each and each.result(timeout) for each in reading)
        self.wait(timeout)
        return texts

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _pipe(ends):
    reader, writer = os.pipe()
    ends.callback(os.close, writer)
    return os.fdopen(reader), writer


def _aside(read, *arguments):
    text = Future()
    threading.Thread(target=lambda: text.set_result(read(*arguments)), daemon=True).start()
    return text


def _rest_of(stream):
    with stream:
        return stream.read()


def _import_everything():
    gc.disable()
    for name in _IMPORTS:
        importlib.import_module(name)
    models = [sys.modules["deskhand.core.base_model"].Model]
    while models:
        models[0].model_rebuild(raise_errors=False)
        models[:1] = models[0].__subclasses__()
    gc.freeze()
    gc.enable()


def _reap(*_):
    """Ignoring the signal would do too, but `time` would then leave the forks out."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_for_each(requests):
    """Returns only in a fork, with its line to the test and its two streams."""
    signal.signal(signal.SIGCHLD, _reap)
    while (descriptors := socket.recv_fds(requests, 1, 3)[1]) and os.fork():
        for each in descriptors:
            os.close(each)
    if not descriptors:
        os._exit(0)
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    return socket.socket(fileno=descriptors[0]), descriptors[1:]


def _mind(pid, line):
    """Tells the test how its process ended, and ends that process if the test's own goes first."""

    def end_with_the_test():
        with suppress(OSError):
            line.recv(1)
        os.kill(pid, signal.SIGKILL)

    threading.Thread(target=end_with_the_test, daemon=True).start()
    with suppress(OSError):
        line.sendall(b"%d\n" % pid)
        line.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become(line, streams):
    with line, line.makefile() as request:
        sys.argv, env, cwd = json.loads(request.readline())
        pid = os.fork()
        for number, stream in enumerate(streams, 1):
            if not pid:
                os.dup2(stream, number)
            os.close(stream)
        if pid:
            _mind(pid, line)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    # Each process works these two out for itself, on import.
    importlib.reload(importlib.import_module("deskhand.core.crash_points"))
    importlib.import_module("deskhand.browser.page.in_page")._numbers = itertools.count(
        random.randrange(26**2)
    )
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _import_everything()
    _become(*_fork_for_each(socket.socket(fileno=int(sys.argv[1]))))
