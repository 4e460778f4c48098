"""`deskhand batch`: runs a playbook for each row of a spreadsheet."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deskhand.cli.options import AsJson, pairs


def batch(
    playbook: Annotated[
        str, Argument(metavar="PLAYBOOK", help="The playbook to run for each row.", show_default=False)
    ],
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A CSV file or a workbook, with a column per param.", show_default=False
        ),
    ],
    key: Annotated[
        str | None,
        Option("--id", metavar="KEY", help="The batch's idempotency key. By default, the file's name."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The result file: .csv or .xlsx.")] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="Run only the next N rows that have not run.")
    ] = None,
    param: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A param for every row.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    parallel: Annotated[int, Option(metavar="N", min=1, max=8, help="How many rows run at once.")] = 1,
    send_identical: Annotated[
        bool, Option("--send-identical", help="Run every copy of a repeated row, not only the first.")
    ] = False,
    yes: Annotated[
        bool, Option("--yes", help="Go on although rows that were sent seem to have been edited.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop each row at its first write.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a playbook for each row of a spreadsheet. The same batch again skips the rows that are done."""
    import asyncio
    import os
    import sys

    from deskhand.cli.commands.run import prepared
    from deskhand.core.settings import Settings
    from deskhand.planning.batches.keys import assign_run_ids
    from deskhand.planning.batches.pending import identify_batch
    from deskhand.planning.batches.report import result_path
    from deskhand.planning.batches.sheet import Sheet
    from deskhand.playbooks.library.lookup import Library
    from deskhand.playbooks.sheets.limits import within_limits
    from deskhand.playbooks.sheets.rows import checked_rows
    from deskhand.playbooks.sheets.tables import read_table
    from deskhand.runs.jobs import RunRequest
    from deskhand.storage.store import Store

    settings, constants = Settings(), pairs(param or [])
    library = Library(settings.playbooks, os.environ)
    loaded = library.playbook(playbook)
    site = library.site(loaded.name.partition("/")[0])
    read = partial(read_table, file, loaded, constants, sheet)
    is_workbook = file.suffix.lower().startswith((".xls", ".ods"))
    table = within_limits(read, file, file.stat().st_size) if is_workbook else read()
    params = checked_rows(table, loaded, constants, site.locale)
    out = result_path(table, out, dry_run=dry_run)
    first = next(iter(params.values()))
    request = RunRequest(playbook=loaded.name, params=first, model=settings.model, dry_run=dry_run)
    request = prepared(request, settings, {})
    batch_id = asyncio.run(identify_batch(Store(settings), table, key, loaded, site))
    rows = assign_run_ids(batch_id, params, loaded, site.locale, send_identical=send_identical)

    from deskhand.cli.batch_progress import BatchOptions, run_batch
    from deskhand.cli.logs import set_up_logging

    set_up_logging(quiet=True)
    whole = Sheet.of(table, loaded, params, {}, send_identical=send_identical)
    options = BatchOptions(
        batch_id, table.path, rows, request, limit, parallel, whole, table, out, yes, as_json
    )
    sys.exit(asyncio.run(run_batch(settings, options)))
