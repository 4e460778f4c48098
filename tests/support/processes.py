"""The processes that a test's own worker has started."""

from contextlib import suppress

import psutil


def browsers_of(pid):
    """Each Chromium's main process."""
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            words = child.cmdline()
            is_main = "--remote-debugging-pipe" in words and not any(w.startswith("--type=") for w in words)
            if is_main and "chrom" in child.exe():
                found.append(child)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def is_frozen(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED
