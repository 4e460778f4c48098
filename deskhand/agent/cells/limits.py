"""The limits on a cell's time, memory, output and files, and the note on what its Python lacks."""

from deskhand.core.base_model import Model

MIB = 2**20
LONGEST_SOURCE = 100_000
MOST_PRINTED = 4 * MIB
MOST_FILES = 1_000

LACKS = (
    "The sandbox runs a subset of Python. It has json, csv, re, math, datetime, decimal, collections, "
    "itertools, functools, statistics, random, base64, pathlib, asyncio, io.StringIO, and the basics of "
    "urllib.parse, html and string. It has no other packages (no pandas, requests or bs4), no yield, no "
    "network, no environment and no subprocesses."
)


class CellLimits(Model):
    seconds: float = 30
    """The limit on the cell's own computing. Time in a host function or asleep does not count."""
    call_seconds: float = 330
    """The limit on one call of a host function."""
    total_seconds: float = 1800
    memory_bytes: int = 256 * MIB
    output_chars: int = 20_000
    """Longer output is cut in the middle. A cell that prints MOST_PRINTED characters is stopped."""
    calls: int = 10_000
    file_bytes: int = 100 * MIB
    """The limit on the total size of the run's folder."""
    state_bytes: int = 32 * MIB
    """The limit on the variables that are kept from one cell to the next."""


def shortened(text: str, most: int) -> str:
    """Cuts the middle out of a text that is longer than `most` characters."""
    if len(text) <= most:
        return text
    head, tail = most * 3 // 4, most // 4
    return f"{text[:head]}\n… {len(text) - head - tail:,} characters left out …\n{text[len(text) - tail :]}"
