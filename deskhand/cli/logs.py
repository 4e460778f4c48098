"""Sets up logging for the commands that run a worker."""

import logging
import os
import sys
import warnings
from asyncio import CancelledError


def set_up_logging(*, quiet: bool) -> None:
    """Configure logging. A `quiet` command prints its own progress, so it logs only warnings and errors."""
    from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

    from deskhand.core.settings import Settings
    from deskhand.core.telemetry.logs import JsonLines, TextLines

    if os.environ.get("DESKHAND_DEBUG"):
        logging.basicConfig(level=logging.INFO)
        return
    style = Settings().log_format or ("text" if quiet or sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if style == "json" else TextLines())
    # It is routine for a run to cancel a lease or a step, so that is not logged.
    handler.addFilter(lambda record: not (record.exc_info and record.exc_info[0] is CancelledError))
    if quiet:  # The command prints its run's result, which an exporter's retries would hide.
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
