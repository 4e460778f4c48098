"""`deskhand doctor`: checks whether this machine can run a job."""

import json
from typing import Annotated

import typer


def doctor(
    install: Annotated[
        bool, typer.Option("--install", help="Install Chromium and the Temporal CLI if they are missing.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Check the browser, Temporal, the playbooks and their secrets, and say how to fix what is missing."""
    from deskhand.cli.doctor_checks import examine
    from deskhand.core.settings import Settings

    findings = []
    for finding in examine(Settings(), install=install):
        findings.append(finding)
        if not as_json:
            state = typer.style(
                f"{finding.state:<5}", fg={"ok": "green", "note": "yellow", "fail": "red"}[finding.state]
            )
            typer.echo(f"{state} {finding.check:<10} {finding.message}")
    healthy = all(finding.state != "fail" for finding in findings)
    if as_json:
        typer.echo(json.dumps({"ok": healthy, "checks": [each.model_dump() for each in findings]}, indent=2))
    if not healthy:
        raise typer.Exit(1)
