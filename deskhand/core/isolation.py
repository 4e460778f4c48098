"""Runs a function in a child process, under limits on its memory and its processor time.

Libraries that read workbooks or apply a JSON Schema have no such limits, and a thread cannot be stopped.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from deskhand.core.errors import DeskhandError

T = TypeVar("T")
_OUT_OF_MEMORY = 3


class OverLimit(Exception):
    """The function needed more than it was given. The message names the limit, as in `500 MB of memory`."""


def isolated(work: Callable[[], T], *, seconds: float, megabytes: int) -> T:
    """Returns what `work` returns, or raises its DeskhandError. `work` and its result must be picklable."""
    command = [sys.executable, "-P", "-m", __name__, str(seconds), str(megabytes)]
    # openpyxl imports NumPy if it is installed, and NumPy reserves memory for a thread on each core.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    # Loading from a file lets other threads run between its frames.
    with tempfile.TemporaryFile() as answer:
        child = subprocess.run(
            command, input=pickle.dumps(work), stdout=answer, stderr=subprocess.PIPE, env=env
        )
        if child.returncode == -signal.SIGPROF:
            raise OverLimit(f"{seconds:.3g} s of processor time")
        # Rust aborts when it gets no memory, and the kernel kills a process when the machine has none.
        if child.returncode in (_OUT_OF_MEMORY, -signal.SIGABRT, -signal.SIGKILL):
            raise OverLimit(f"{megabytes:,} MB of memory")
        if child.returncode:
            last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ChildProcessError(last_line[:200] or f"exit status {child.returncode}")
        answer.seek(0)
        result: T
        result, error = pickle.load(answer)
    if error:
        raise DeskhandError.of(error)
    return result


def _main() -> None:
    work = pickle.load(sys.stdin.buffer)  # This imports the function's module, which does not count.
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses this limit, and a lower one may be in force.
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]) * 10**6,) * 2)
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
    try:
        pickle.dump((work(), None), answer)
    except DeskhandError as failure:
        pickle.dump((None, failure.error), answer)
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    answer.flush()
    os._exit(0)


if __name__ == "__main__":
    _main()
