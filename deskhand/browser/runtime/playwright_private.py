"""Every use of Playwright's private parts, each for something that its public API does not offer.

Any minor release of Playwright may change these parts, so pyproject.toml caps its version, and
tests/browser/runtime/test_playwright_private.py fails on an upgrade. The format of a trace is private too:
`tracing_scrub.py` reads it.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.async_api import Download, Playwright

CHECKED_VERSION = "1.66"
"""The minor version of Playwright that these functions were checked against."""


def on_driver_exit(playwright: Playwright, callback: Callable[[], None]) -> Callable[[], None]:
    """Calls `callback` when Playwright's Node process ends. No public event reports that.

    Returns a function that takes the callback off again.
    """
    connection = playwright._impl_obj._connection
    connection.on("close", callback)

    def take_off() -> None:
        connection.remove_listener("close", callback)

    return take_off


def partial_download_path(download: Download) -> Path:
    """The file that grows during a download. Playwright reports no progress, and no path until the end."""
    return Path(f"{download._impl_obj._artifact._initializer['absolutePath']}.crdownload")


def raw_trace_files(name: str) -> Iterator[Path]:
    """The temporary files in which Playwright records the trace that was started with this name."""
    return Path(tempfile.gettempdir()).glob(f"playwright-artifacts-*/**/{name}*")
