"""Runs a batch for `deskhand batch`: confirms its rows, shows progress, and writes the report."""

import json
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.prompt import Confirm

from deskhand.cli.following import follow
from deskhand.cli.output import err, out, plain
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.planning.batches import starting
from deskhand.planning.batches.pending import RowComparison, compare_rows, gather_in_chunks, load_memory
from deskhand.planning.batches.report import ReportRow, report_row, write_result
from deskhand.planning.batches.state import BatchMemory
from deskhand.planning.plans import with_files
from deskhand.playbooks.sheets.rows import MOST_LISTED, listed
from deskhand.playbooks.sheets.tables import Table
from deskhand.storage.store import Store
from deskhand.workers.hosting import hosting


@dataclass(frozen=True)
class BatchOptions(starting.BatchRequest):
    """A batch request, with the options that only the command line has."""

    table: Table
    out: Path
    yes: bool
    as_json: bool


async def run_batch(settings: Settings, batch: BatchOptions) -> int:
    """Start or resume the batch, follow it to its end, and return the exit code."""
    plan = batch.request.plan
    assert plan and plan.playbook
    async with hosting(settings) as host:
        store, runs = host.runs.store, host.runs
        resumed = await batch.is_running(await runs.describe(batch.workflow_id))
        memory = await load_memory(store, batch.batch_id) or BatchMemory(
            playbook=plan.playbook.name, url=plan.site.url
        )
        comparison = await compare_rows(store, memory, batch.rows)
        _announce(batch, comparison, resumed=resumed)
        queue = await host.queue_for(batch.workflow_id)
        if not resumed:
            _confirm(batch, comparison)
        result = None
        if comparison.pending or resumed:
            await host.work_on(queue, slots=batch.parallel)
            # A row that `resolve` resumed is on its own task queue, which may have lost its worker.
            for other in {await runs.queue_of(run_id) for run_id in comparison.unfinished} - {queue, None}:
                await host.work_on(str(other))
            if not resumed:
                attach = partial(with_files, settings=settings, folder=batch.source.parent)
                await batch.start(runs.temporal, store, queue, memory, comparison, attach)
            with _progress() as on_progress:
                result = await follow(host, runs.handle(batch.workflow_id), stops=True, tell=on_progress)
        return await _report(store, batch, comparison, result)


def _announce(batch: BatchOptions, comparison: RowComparison, *, resumed: bool) -> None:
    count = len(comparison.pending[: batch.limit])
    doing = "resumed as it began" if resumed else f"{count:,} of {len(batch.rows):,} rows to run"
    err.print(plain(f"Batch {batch.workflow_id}: {doing}.", "dim"))
    if comparison.skipped:
        numbers = _spans([row.number for row in comparison.skipped])
        advice = "To send them anew, pass a new --id."
        err.print(plain(f"Skipped {len(comparison.skipped):,} that ran before: rows {numbers}. {advice}"))
    if duplicates := [
        f"row {row.number} is the same as row {row.repeats}" for row in batch.rows if row.repeats
    ]:
        heading = "Identical rows are sent once. To send each, pass --send-identical."
        err.print(plain(heading + listed(duplicates), "yellow"))


def _spans(numbers: Sequence[int]) -> str:
    """Format row numbers as ranges, such as `2-5, 9`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ", ".join(spans[:MOST_LISTED]) + ", ..." * (len(spans) > MOST_LISTED)


def _confirm(batch: BatchOptions, comparison: RowComparison) -> None:
    if not comparison.gone:
        return
    edits = batch.describe_edits(comparison)
    if batch.yes or batch.request.dry_run:
        err.print(plain(edits, "yellow"))
        return
    advice = "Nothing was sent. Pass --yes to send the new rows, or a new --id to send every row."
    if not (sys.stdin.isatty() and err.is_terminal):
        raise DeskhandError(Code.INVALID_INPUT, f"{edits}\n{advice}")
    err.print(plain(edits, "yellow"))
    # The handler of asyncio cannot interrupt a prompt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not Confirm.ask("Send the new rows?", default=False, console=err):
        raise DeskhandError(Code.INVALID_INPUT, advice)


@contextmanager
def _progress() -> Iterator[Callable[[Result], None]]:
    """Yield a callback that shows a progress bar on a terminal, and otherwise prints a line every 10%."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task, waiting, tenth = bar.add_task("", total=None), list[object](), 0

        def on_progress(update: Result) -> None:
            nonlocal waiting, tenth
            done, total, now = (update.data.get(name) for name in ("done", "total", "waiting"))
            if not (isinstance(done, int) and isinstance(total, int) and isinstance(now, list)):
                return
            for action in update.actions:
                err.print(plain(f"{action.step} {action.outcome}", "red"))
            for note in (note for note in now if note not in waiting):
                err.print(plain(str(note), "yellow"))
            bar.update(task, completed=done, total=total)
            if not err.is_terminal and done * 10 // total > tenth:
                err.print(plain(f"{done:,} of {total:,} rows"))
            waiting, tenth = [*now], done * 10 // total

        yield on_progress


async def _report(store: Store, batch: BatchOptions, comparison: RowComparison, result: Result | None) -> int:
    plan, skipped = batch.request.plan, {row.number for row in comparison.skipped}
    assert plan and plan.playbook
    counts, problems = Counter[str](), dict[str, list[str]](needs_review=[], failed=[])
    halted = result and (result.error.message if result.error else result.data.get("halted"))
    # The rows' data may not fit in memory, so it is spooled to a file.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        async for line in gather_in_chunks(
            report_row(store, row, skipped=row.number in skipped, dry_run=batch.request.dry_run)
            for row in batch.rows
        ):
            counts[line.status] += 1
            if line.status in problems:
                problems[line.status].append(f"row {line.row} {line.status}: {line.error}")
            print(line.model_dump_json(), file=spool)
        spool.seek(0)
        write_result(batch.out, batch.table, plan.playbook, map(ReportRow.model_validate_json, spool))
        failed = counts["failed"] or counts["stopped"] or (result and result.status in ("failed", "stopped"))
        code = 3 if counts["needs_review"] else int(bool(failed or halted))
        status = {3: "needs_review", 1: "failed"}.get(
            code, "previewed" if batch.request.dry_run else "succeeded"
        )
        status = "stopped" if code == 1 and result and result.status == "stopped" else status
        if batch.as_json:
            head = {"batch_id": batch.workflow_id, "status": status, "halted": halted, "counts": counts}
            head |= {"skipped": len(skipped), "result_file": str(batch.out)}
            spool.seek(0)
            sys.stdout.write(json.dumps(head).removesuffix("}") + ', "rows": [\n')
            sys.stdout.writelines("," * bool(index) + text for index, text in enumerate(spool))
            print("]}", flush=True)
            return code
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    before = f" ({len(skipped):,} ran before)" if skipped else ""
    out.print(plain(f"{tally}{before}{''.join(map(listed, problems.values()))}"))
    if halted:
        out.print(plain(f"{halted} The same command goes on with the rest.", "yellow"))
    out.print(plain(f"Result: {batch.out}"))
    return code
