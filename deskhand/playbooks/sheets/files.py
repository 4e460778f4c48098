"""Reads a CSV file or a workbook into grids of cells, numbered as a spreadsheet shows them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import suggest
from deskhand.playbooks.sheets import styles
from deskhand.playbooks.sheets.cells import Cell, Grid, Unusable

MAX_ROWS = 100_000
MAX_FILE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384
MAX_PACKING = 100
"""A workbook that unpacks to over 10 MB may grow by this factor. Ordinary ones grow by about 10."""
HEADER_WITHIN = 50
DELIMITERS = ",;\t|"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Exports write `="00123"`, so that a spreadsheet keeps the zeros.
_TEXT_FORMULA = re.compile(r'="((?:[^"]|"")*)"')


def refused(path: Path, why: str) -> DeskhandError:
    """Builds the error for a file that cannot be used."""
    return DeskhandError(Code.INVALID_INPUT, f"{path}: {why}")


def content_of(path: Path) -> bytes | str:
    """The bytes of a workbook, or else the file's text."""
    with path.open("rb") as file:
        raw = file.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        raise refused(path, "it is larger than the limit of 100 MB. Split it.")
    if raw.startswith((_ZIP, _OLD_EXCEL)):
        return raw
    advice = 'Save it as "CSV UTF-8" or as xlsx.'
    try:
        text = raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise refused(path, f"line {line} is not {error.encoding.upper()} text. {advice}") from None
    if "\0" in text:
        raise refused(path, f"it is not UTF-8 text. {advice}")
    return text


def declared_delimiter(text: str) -> tuple[str | None, str]:
    """Splits off a first line such as `sep=;`, which Excel takes as the delimiter and not as a row."""
    found = re.match(r'"?sep=(.)"?[,;\t]*(?:\r\n|\n|\r)', text, re.IGNORECASE)
    return (found[1], text[found.end() :]) if found else (None, text)


def csv_top(text: str, delimiter: str) -> list[list[Cell]]:
    """The first rows, read leniently, to learn whether this delimiter gives a header."""
    reader = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=delimiter, skipinitialspace=True)
    return [[*map(_csv_cell, row)] for row in islice(reader, HEADER_WITHIN)]


def csv_grid(path: Path, text: str, delimiter: str) -> Grid:
    if max(text.count("\n"), text.count("\r")) > 10 * MAX_ROWS:
        raise too_many_rows(path)
    if text.count(delimiter) > MAX_CELLS:
        raise too_many_cells(path)
    rows: list[list[Cell]] = []
    source = io.StringIO(text, newline="")
    try:
        for row in csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True):
            if len(row) > MAX_COLUMNS:
                raise refused(
                    path, f"row {len(rows) + 1} has more than the limit of {MAX_COLUMNS:,} columns."
                )
            rows.append([_csv_cell(cell) for cell in row])
    except csv.Error as error:
        raise refused(path, f"row {len(rows) + 1} is not CSV ({error}). Check its quotes.") from None
    return Grid(rows, delimiter=delimiter)


def too_many_rows(path: Path) -> DeskhandError:
    return refused(path, f"it has more than the limit of {MAX_ROWS:,} rows. Split it.")


def too_many_cells(path: Path) -> DeskhandError:
    return refused(path, f"it has more than {MAX_CELLS:,} cells. Delete empty columns, or split it.")


def workbook_grids(path: Path, raw: bytes, wanted: str | None) -> Iterator[Grid]:
    """Yields the sheet named `wanted`, or else each visible sheet."""
    try:
        parts = ZipFile(io.BytesIO(raw)).infolist() if raw.startswith(_ZIP) else []
        if (unpacked := sum(part.file_size for part in parts)) > MAX_UNPACKED_BYTES:
            raise refused(path, "unpacked, it is larger than the limit of 500 MB. Split it.")
        if unpacked > max(10**7, MAX_PACKING * len(raw)):
            raise refused(path, f"it unpacks to more than {MAX_PACKING} times its size. Save it as CSV.")
        is_xlsx = any(part.filename == "xl/workbook.xml" for part in parts)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if wanted and wanted not in (names := [each.name for each in sheets]):
            raise refused(path, f'it has no sheet "{wanted}".{suggest(wanted, names)}')
        for each in sheets:
            if each.name == wanted or (not wanted and each.visible == SheetVisibleEnum.Visible):
                sheet = book.get_sheet_by_name(each.name, load_merged_cells=is_xlsx)
                if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
                    raise refused(path, f'the sheet "{each.name}" has more than {MAX_CELLS:,} cells.')
                if sheet.end and sheet.end[0] >= 10 * MAX_ROWS:
                    raise too_many_rows(path)
                values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                grid = Grid([[_cell(value) for value in row] for row in values], each.name)
                if is_xlsx:
                    styles.apply_xlsx(grid, raw)
                    _mark_merged(grid, sheet.merged_cell_ranges)
                elif raw.startswith(_OLD_EXCEL):
                    styles.apply_xls(grid, raw)
                elif any(part.filename == "content.xml" for part in parts):
                    styles.apply_ods(grid, raw)
                else:
                    styles.apply_unknown(grid)
                yield grid
    except (CalamineError, BadZipFile, ParseError) as error:
        raise refused(path, f"it cannot be read as a workbook ({error}). Save it again as xlsx.") from None


def _csv_cell(text: str) -> str:
    found = _TEXT_FORMULA.fullmatch(text := _trimmed(text))
    return _trimmed(found[1].replace('""', '"')) if found else text


def _trimmed(text: str) -> str:
    return text.replace("\r\n", "\n").strip().strip("\ufeff\u200b")


def _cell(value: object) -> Cell:
    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            return Decimal(f"{value:.15g}")  # The digits that a spreadsheet keeps: 0.1 + 0.2 is 0.3.
        case CellError():
            return Unusable(value.value, f"the cell shows the error {value.value}")
        case datetime() if value.time() == time():
            return str(value.date())
    return _trimmed(str(value))


def _mark_merged(grid: Grid, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Marks the lower cells of a merged range as unusable, since they look filled but are empty."""
    for (top, left), (bottom, _) in ranges:
        for row in grid.rows[top + 1 : bottom + 1]:
            if left < len(row) and grid.rows[top][left] != "":
                row[left] = Unusable("", "the cell is merged with the one above. Give each row its own value")
