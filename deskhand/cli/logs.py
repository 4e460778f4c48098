"""Logging for the commands that hold a worker."""

import logging
import os
import sys
import warnings
from asyncio import CancelledError


def set_up_logging(*, quiet: bool) -> None:
    """A `quiet` command has a person reading its progress, so it logs only trouble."""
    from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

    from deskhand.core.settings import Settings
    from deskhand.core.telemetry.logs import JsonLines, TextLines

    if os.environ.get("DESKHAND_DEBUG"):
        logging.basicConfig(level=logging.INFO)
        return
    style = Settings().log_format or ("text" if quiet or sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if style == "json" else TextLines())
    # A lease or a step that its run has given up on is no news.
    handler.addFilter(lambda record: not (record.exc_info and record.exc_info[0] is CancelledError))
    if quiet:  # It prints its run's result, and an exporter's retries would bury that.
        handler.setLevel(logging.WARNING)
        handler.addFilter(
            lambda record: not record.name.startswith(("deskhand.runs", "opentelemetry.exporter"))
        )
    warnings.filterwarnings("ignore", module="temporalio")
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("deskhand").setLevel(logging.INFO)
    # Temporal's core logs each retry and each lapsed lease, which are routine here, and it logs to stdout.
    Runtime.set_default(
        Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off" if quiet else "error")))
    )
