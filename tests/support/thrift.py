"""The suite's own Temporal server, set to spend as little processor time as it can."""

import shlex

from deskhand.core.programs import find_temporal
from deskhand.core.settings import Settings

# Both prepare only for a restart.
_OPTIONS = ["--sqlite-pragma=synchronous=OFF"] + [
    f'--dynamic-config-value=history.{queue}ProcessorUpdateAckInterval="30s"'
    for queue in ("transfer", "timer", "visibility")
]


def thrifty_temporal(folder):
    """A program for a server that is never restarted. The tests of restarts use the product's own."""
    path, program = folder / "temporal", shlex.quote(str(find_temporal(Settings())))
    path.write_text(f'#!/bin/sh\nGOGC=800 GOMAXPROCS=1 exec {program} "$@" {shlex.join(_OPTIONS)}\n')
    path.chmod(0o755)
    return path
