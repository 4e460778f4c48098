"""`deskhand show` and `deskhand runs`: print one run, and list the newest runs."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from deskhand.cli.options import AsJson, RunId

if TYPE_CHECKING:
    from deskhand.core.results import Result
    from deskhand.core.settings import Settings
    from deskhand.workflows.client.runs import Runs

_REFRESH_SECONDS = 3


def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Print a run: its steps, writes and result."""
    import asyncio
    import sys

    from deskhand.cli.output import exit_code, print_result
    from deskhand.core.settings import Settings

    result = asyncio.run(_get(Settings(), run_id))
    print_result(result, as_json=as_json, actions=True)
    sys.exit(exit_code(result))


async def _get(settings: "Settings", run_id: str) -> "Result":
    from deskhand.runs.jobs import not_found
    from deskhand.storage.faults import DamagedObject
    from deskhand.storage.store import Store

    try:
        record = await Store(settings).record(run_id)
    except DamagedObject:
        if live := await _connect_if_up(settings):
            return await live.get(run_id)
        raise
    if record and record.result.ended:
        return record.result
    if live := await _connect_if_up(settings):
        return await live.get(run_id)
    if not record:
        raise not_found(run_id)
    summary = f"No worker has it. Let it go on with: deskhand watch {run_id}"
    return record.result if record.result.waiting else record.result.model_copy(update={"summary": summary})


async def _connect_if_up(settings: "Settings") -> "Runs | None":
    """Connect to Temporal, or return None if the home's embedded server is not running."""
    from deskhand.workers.embedded import running_server

    server = None if settings.uses_service else running_server(settings)
    if not (server or settings.uses_service):
        return None
    from deskhand.cli.logs import set_up_logging
    from deskhand.storage.store import Store
    from deskhand.workflows.client.connection import connect
    from deskhand.workflows.client.runs import Runs

    set_up_logging(quiet=True)
    return Runs(await connect(settings, server.address if server else None), Store(settings))


async def _refreshed(settings: "Settings", results: list["Result"]) -> list["Result"]:
    """Bring the live runs up to date from Temporal, if it is up and answers in time."""
    import asyncio

    if all(result.ended for result in results):
        return results
    from contextlib import suppress

    from temporalio.service import RPCError

    from deskhand.core.errors import DeskhandError

    with suppress(DeskhandError, RPCError, TimeoutError):  # The store's list is still worth having.
        async with asyncio.timeout(_REFRESH_SECONDS):
            if live := await _connect_if_up(settings):
                return await asyncio.gather(*(live.refreshed(result) for result in results))
    return results


def runs(
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="How many runs. By default 20, or 1000 with --shares.")
    ] = None,
    shares: Annotated[
        bool,
        Option(
            "--shares",
            help="Show how often each playbook ran as written, was healed, needed the agent or failed.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the newest runs."""
    import asyncio

    from pydantic_core import to_json
    from rich.table import Table

    from deskhand.cli.output import STYLES, out, plain
    from deskhand.core.settings import Settings
    from deskhand.storage.listing import newest
    from deskhand.storage.store import Store

    records = asyncio.run(newest(Store(Settings()), limit or (1000 if shares else 20)))
    if shares:
        _print_shares([each.result for each in records if not each.job.request.dry_run], as_json)
        return
    results = asyncio.run(_refreshed(Settings(), [record.result for record in records]))
    if as_json:
        print(to_json(results, indent=2).decode())
        return
    if not results:
        out.print("No runs yet.")
        return
    table = Table("Run", "Status", "Started", "Took", "Path", "Job", box=None, pad_edge=False)
    for column in table.columns[:-1]:
        column.no_wrap = True
    for result in results:
        table.add_row(
            plain(result.run_id),
            plain(result.status, STYLES.get(result.status, "")),
            f"{result.started_at.astimezone():%Y-%m-%d %H:%M:%S}" if result.started_at else "",
            f"{result.duration_ms / 1000:.1f} s" if result.ended else "",
            result.path,
            plain((result.directive or result.playbook or "")[:60]),
        )
    out.width = max(out.width, 400)  # A narrow terminal wraps the lines, and never cuts an id short.
    out.print(table)


def _print_shares(results: list["Result"], as_json: bool) -> None:
    import json
    from collections import Counter, defaultdict

    from rich.table import Table

    from deskhand.cli.output import out, plain

    paths = {"playbook": "plain", "healed": "healed", "handoff": "handed_off"}
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        if result.playbook and result.ended and result.path in paths:
            failed = result.status in ("failed", "needs_review")
            counts[result.playbook].update(["runs", paths[result.path], *["failed"] * failed])
    columns = (*paths.values(), "failed")
    if as_json:
        rows = [
            {"playbook": name, **{key: counts[name][key] for key in ("runs", *columns)}}
            for name in sorted(counts)
        ]
        print(json.dumps(rows, indent=2))
    elif not counts:
        out.print("No playbook has run yet.")
    else:
        table = Table("Playbook", "Runs", "Plain", "Healed", "Handed off", "Failed", box=None, pad_edge=False)
        for name, count in sorted(counts.items()):
            table.add_row(
                plain(name), str(count["runs"]), *(f"{count[key] / count['runs']:.0%}" for key in columns)
            )
        out.print(table)
