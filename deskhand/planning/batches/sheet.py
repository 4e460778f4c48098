"""The copy of its input that each pass of a batch stores, so that its rows can be shown and run again."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Self

from deskhand.core.base_model import Model
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.cells import Cell, shown
from deskhand.playbooks.sheets.rows import Params
from deskhand.playbooks.sheets.tables import Table
from deskhand.storage.store import Store, run_folder


class Line(Model):
    """A row of the input."""

    number: int
    cells: list[str]
    numeric: list[int] = []
    """The places of the cells that a workbook holds as numbers."""
    params: Params | None = None
    fault: str | None = None
    """Why the row has no params."""
    run_id: str | None = None
    """None if the row was left out."""
    repeats: int | None = None
    ran_before: bool = False
    turn: int | None = None
    """The row's place among those that this pass starts, from 0."""


class Sheet(Model):
    name: str
    playbook: Playbook
    header: list[str]
    columns: dict[str, int]
    delimiter: str | None
    send_identical: bool
    lines: list[Line]

    @classmethod
    def of(
        cls,
        table: Table,
        playbook: Playbook,
        params: Mapping[int, Params],
        faults: Mapping[int, str],
        *,
        send_identical: bool,
    ) -> Self:
        lines = [
            Line(
                number=number,
                cells=[shown(cell) for cell in cells],
                numeric=[at for at, cell in enumerate(cells) if isinstance(cell, Decimal)],
                params=params.get(number),
                fault=faults.get(number),
            )
            for number, cells in table.rows.items()
        ]
        return cls(
            name=table.path.name,
            playbook=playbook,
            header=table.header,
            columns=table.columns,
            delimiter=table.delimiter,
            send_identical=send_identical,
            lines=lines,
        )

    def table(self) -> Table:
        def cells_of(line: Line) -> list[Cell]:
            return [Decimal(cell) if at in line.numeric else cell for at, cell in enumerate(line.cells)]

        rows = {line.number: cells_of(line) for line in self.lines}
        return Table(Path(self.name), self.header, self.columns, rows, set(), self.delimiter, [], set())

    def values_of(self, line: Line) -> Params:
        """The row's params, or the text of its cells if it has a fault."""
        return line.params or {name: line.cells[at] for name, at in self.columns.items()}


def sheet_key(workflow_id: str, started_at: datetime) -> str:
    """The name has the pass's start time, so that a pass that failed to start replaces no other's sheet."""
    return f"{run_folder(workflow_id)}/sheets/{started_at:%Y%m%dT%H%M%S%f}.json"


async def current_sheet_key(store: Store, workflow_id: str) -> str | None:
    """The key of the sheet of the batch's latest pass."""
    record = await store.intact_record(workflow_id)
    if record and record.result.status != "queued":
        return sheet_key(workflow_id, record.job.started_at)
    folder = f"{run_folder(workflow_id)}/sheets"
    return next((f"{folder}/{name}" for name in reversed(await store.names(folder))), None)
