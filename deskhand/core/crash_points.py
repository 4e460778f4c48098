"""Named places where a test can kill or freeze a worker.

`DESKHAND_CRASH_AT=marked:SIGKILL` sends that signal to the process the first time it passes `marked`.
"""

import os
import signal
from typing import Literal

Point = Literal["leased", "held", "accepted", "marked", "answered", "acted", "proving", "finishing"]

_armed = dict(entry.partition(":")[::2] for entry in os.environ.get("DESKHAND_CRASH_AT", "").split())


def crash_point(name: Point) -> None:
    if name in _armed:
        os.kill(os.getpid(), signal.Signals[_armed.pop(name) or "SIGKILL"])
