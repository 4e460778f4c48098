"""Answers a request with a CSV file or a workbook, and turns a run's data into rows for one."""

import asyncio
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from fastapi import Response
from pydantic import JsonValue

from deskhand.api.errors import error_responses
from deskhand.storage.store import safe_name

Ending = Literal["csv", "xlsx"]
_TYPES = {
    ".csv": "text/csv; charset=utf-8",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
SPREADSHEET: dict[int | str, dict[str, Any]] = {
    200: {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in _TYPES.values()}},
    **error_responses(404),
}
"""The `responses` of a route that answers with `spreadsheet`."""


async def spreadsheet(name: str, write: Callable[[Path], None]) -> Response:
    """`write` makes the file at the path that it is given, which ends as `name` does."""
    ending = Path(name).suffix

    def content() -> bytes:
        with tempfile.TemporaryDirectory(prefix="deskhand-sheet-") as folder:
            write(path := Path(folder) / f"sheet{ending}")
            return path.read_bytes()

    saved_as = safe_name(name.removesuffix(ending))[:100] + ending
    headers = {"Content-Disposition": f'attachment; filename="{saved_as}"'}
    return Response(await asyncio.to_thread(content), media_type=_TYPES[ending], headers=headers)


def rows_of(name: str, items: list[JsonValue]) -> list[list[str]]:
    """A header, and a row for each item. The lists that a loop has gathered are joined into one."""
    records = [each if isinstance(each, dict) else {name: each} for each in _flattened(items)]
    columns = list(dict.fromkeys(column for record in records for column in record))
    return [columns, *([_text(record.get(column)) for column in columns] for record in records)]


def _flattened(items: list[JsonValue]) -> Iterator[JsonValue]:
    for item in items:
        yield from _flattened(item) if isinstance(item, list) else [item]


def _text(value: JsonValue) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
