"""Logging for the commands that hold a worker."""

import logging
import os
import warnings
from asyncio import CancelledError


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # An error's own text is left out: Playwright's may quote what was typed.
        cause = f" ({record.exc_info[0].__name__})" if record.exc_info and record.exc_info[0] else ""
        message = record.getMessage().partition(" ({")[0].partition("\n")[0]
        return f"{self.formatTime(record)} {record.levelname.lower()} {message}{cause}"


def set_up_logging(*, quiet: bool) -> None:
    from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

    if os.environ.get("DESKHAND_DEBUG"):
        logging.basicConfig(level=logging.INFO)
        return
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    # A lease or a step that its run has given up on is no news.
    handler.addFilter(lambda record: not (record.exc_info and record.exc_info[0] is CancelledError))
    warnings.filterwarnings("ignore", module="temporalio")
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("deskhand").setLevel(logging.WARNING if quiet else logging.INFO)
    # Temporal's core logs each retry and each lapsed lease, which are routine here, and it logs to stdout.
    Runtime.set_default(
        Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off" if quiet else "error")))
    )
