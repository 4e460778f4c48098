"""Reads a sheet in a process of its own, since a small file can unpack to any size."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from deskhand.core.isolation import OverLimit, isolated
from deskhand.playbooks.sheets.files import refused

T = TypeVar("T")


def within_limits(read: Callable[[], T], path: Path, size: int) -> T:
    """Calls `read` with as much time and memory as an ordinary file of `size` bytes can need."""
    try:
        return isolated(read, seconds=min(10 + size // 10_000, 300), megabytes=min(500 + size // 2000, 3000))
    except OverLimit as limit:
        advice = "Delete any cells far outside the table, or split it."
        raise refused(path, f"reading it takes more than the limit of {limit}. {advice}") from None
    except ChildProcessError as error:
        raise refused(path, f"it cannot be read ({error}). Save it again as xlsx.") from None
