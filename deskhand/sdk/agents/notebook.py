"""`NotebookSession`: the cells and outputs of a CodeAgent's run, which can be exported to Jupyter."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from deskhand.activities.agent.messages import Note
from deskhand.agent.calls import RunCell
from deskhand.agent.cells.answers import parse_answer
from deskhand.core.results import Result, Usage


class CellType(StrEnum):
    CODE = "CODE"
    MARKDOWN = "MARKDOWN"


class ExecutionStatus(StrEnum):
    SUCCESS = "SUCCESS"
    ERROR = "ERROR"
    RUNNING = "RUNNING"


@dataclass
class Cell:
    source: str
    cell_type: CellType = CellType.CODE
    status: ExecutionStatus = ExecutionStatus.SUCCESS
    output: str | None = None
    error: str | None = None
    execution_count: int | None = None
    browser_state: str | None = None
    """The page map after the cell. Its first line has the URL and the title."""
    variables: dict[str, str] = field(default_factory=dict)
    """The `js` and `bash` blocks that were set as variables before the cell."""


@dataclass
class SessionUsage:
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    total_cost: float = 0
    """In US dollars. It is 0 without `calculate_cost`, or if the model's price is not known."""


@dataclass
class Step:
    """One turn of the model, with the cells that it wrote."""

    model_output: str
    usage: SessionUsage
    cells: list[Cell] = field(default_factory=list)


@dataclass
class NotebookSession:
    run_id: str = ""
    cells: list[Cell] = field(default_factory=list)
    execution_count: int = 0
    history: list[Step] = field(default_factory=list)
    usage: SessionUsage = field(default_factory=SessionUsage)
    result: Result | None = None
    """Set when the run has ended. Its `status` says whether the job was done."""

    def to_ipynb(self, path: str | Path | None = None) -> dict[str, Any]:
        """The notebook in Jupyter's format. With a path, it is written there too."""
        notebook = {
            "nbformat": 4,
            "nbformat_minor": 5,
            "metadata": {"language_info": {"name": "python"}, "deskhand": {"run_id": self.run_id}},
            "cells": [
                {"id": f"cell-{n}", "metadata": {}, **_jupyter(cell)} for n, cell in enumerate(self.cells, 1)
            ],
        }
        if path is not None:
            Path(path).write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        return notebook


def _jupyter(cell: Cell) -> dict[str, Any]:
    if cell.cell_type == CellType.MARKDOWN:
        return {"cell_type": "markdown", "source": cell.source}
    outputs: list[dict[str, Any]] = []
    if cell.output:
        outputs.append({"output_type": "stream", "name": "stdout", "text": cell.output})
    if cell.error:
        lines = cell.error.splitlines()
        outputs.append({"output_type": "error", "ename": "Error", "evalue": cell.error, "traceback": lines})
    source = "".join(f"{name} = {text!r}\n" for name, text in cell.variables.items()) + cell.source
    return {
        "cell_type": "code",
        "source": source,
        "execution_count": cell.execution_count,
        "outputs": outputs,
    }


@dataclass
class NotebookWriter:
    """Builds a `NotebookSession` from the agent's progress notes."""

    session: NotebookSession
    with_cost: bool
    files: dict[str, str] = field(default_factory=dict)
    _spent: Usage = field(default_factory=Usage)
    _last: Cell | None = None

    def write(self, note: Note) -> None:
        session, last = self.session, self._last
        if turn := note.turn:
            self._spent += turn.usage
            session.usage, self._last = self._usage(self._spent), None
            session.history.append(Step(turn.said, self._usage(turn.usage)))
            if prose := [block.text for block in parse_answer(turn.said) if block.kind == "prose"]:
                self._add(Cell("\n\n".join(prose), CellType.MARKDOWN))
        elif note.kind == "call" and note.call and isinstance(request := note.call.wish, RunCell):
            session.execution_count += 1
            self._last = Cell(
                request.source, CellType.CODE, ExecutionStatus.RUNNING, variables=request.variables
            )
            self._last.execution_count = session.execution_count
            self._add(self._last)
        elif last and (end := note.cell):
            last.output, last.error = end.output or None, end.error
            last.status = ExecutionStatus.ERROR if end.error else ExecutionStatus.SUCCESS
            self.files |= end.files
        elif last and note.told and note.told.page:
            last.browser_state = note.told.page

    def end(self, result: Result) -> None:
        self.session.result, self.session.usage = result, self._usage(result.usage)
        if self._last and self._last.status == ExecutionStatus.RUNNING:
            self._last.status, self._last.error = ExecutionStatus.ERROR, f"It was cut off. {result.summary}"

    def _add(self, cell: Cell) -> None:
        self.session.cells.append(cell)
        self.session.history[-1].cells.append(cell)

    def _usage(self, used: Usage) -> SessionUsage:
        cost = used.cost if self.with_cost else 0
        return SessionUsage(used.prompt_tokens, used.completion_tokens, used.total_tokens, cost)
