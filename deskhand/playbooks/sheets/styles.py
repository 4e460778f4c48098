"""Reads what calamine leaves out of a workbook: number formats, hidden rows, and formulas."""

import io
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, repeat
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from deskhand.playbooks.sheets.cells import Formatted, Grid, Unusable, shown
from deskhand.playbooks.sheets.number_formats import formatted

_HIDDEN_ROW = re.compile(rb"<(?:\w+:)?row\b(?=[^>]*\bhidden=[\"'](?:1|true))[^>]*\br=[\"'](\d+)")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_PARAGRAPH = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}p"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def apply_xlsx(grid: Grid, raw: bytes) -> None:
    from openpyxl import load_workbook
    from openpyxl.styles.numbers import is_date_format

    sheet = load_workbook(io.BytesIO(raw), read_only=True)[grid.name]
    sheet.reset_dimensions()
    source = ZipFile(io.BytesIO(raw)).read(sheet._worksheet_path)  # type: ignore[attr-defined]
    grid.hidden.update(int(number) for number in _HIDDEN_ROW.findall(source))
    uncalculated = re.search(rb"<c(?![^>]* t=\"str\")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>", source)
    for number, (row, styled_row) in enumerate(zip(grid.rows, sheet.iter_rows(), strict=False), 1):
        for index, (cell, styled) in enumerate(zip(row, styled_row, strict=False)):
            code, is_formula = styled.number_format or "", styled.data_type == "f"
            if is_formula and _adds_up_column(str(styled.value), index):
                grid.sums.add(number)
            if uncalculated and cell == "" and is_formula:
                row[index] = Unusable("", "its formula has no value yet. Open the file and save it again")
            else:
                is_date = styled.data_type == "d" or (is_formula and is_date_format(code))
                row[index] = formatted(cell, code, is_date=is_date)


def apply_xls(grid: Grid, raw: bytes) -> None:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=raw, formatting_info=True, logfile=io.StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError):
        apply_unknown(grid)
        return
    sheet = book.sheet_by_name(grid.name)
    grid.hidden.update(index + 1 for index, row in sheet.rowinfo_map.items() if row.hidden)
    for row, styled_row in zip(grid.rows, sheet.get_rows(), strict=False):
        for index, (cell, styled) in enumerate(zip(row, styled_row, strict=False)):
            code = book.format_map[book.xf_list[styled.xf_index].format_key].format_str
            if code is not None:
                row[index] = formatted(cell, code, is_date=styled.ctype == xlrd.XL_CELL_DATE)
            elif isinstance(cell, Decimal):
                row[index] = Formatted(cell, None)


def apply_ods(grid: Grid, raw: bytes) -> None:
    """An OpenDocument file stores each cell's text as it was shown."""
    for number, (row, element) in enumerate(zip(grid.rows, _ods_rows(raw, grid.name), strict=False), 1):
        if element.get(f"{_TABLE}visibility", "visible") != "visible":
            grid.hidden.add(number)
        styled_row = (each for cell in element for each in _repeated(cell, "columns"))
        for index, styled in enumerate(islice(styled_row, len(row))):
            cell, paragraph = row[index], styled.find(_PARAGRAPH)
            if _adds_up_column(re.sub(r"\[\.|(?<=:)\.|\]", "", styled.get(f"{_TABLE}formula", "")), index):
                grid.sums.add(number)
            is_typed = styled.get(_VALUE_TYPE) in ("float", "percentage", "currency", "date", "time")
            if is_typed and paragraph is not None and isinstance(cell, Decimal | str):
                text = "".join(paragraph.itertext()).strip()
                row[index] = cell if text == shown(cell) else Formatted(cell, text)


def apply_unknown(grid: Grid) -> None:
    """Marks each number of a workbook whose formats cannot be read."""
    for row in grid.rows:
        row[:] = [Formatted(cell, None) if isinstance(cell, Decimal) else cell for cell in row]


def _ods_rows(raw: bytes, name: str) -> Iterator[Element]:
    sheet, content = None, io.BytesIO(ZipFile(io.BytesIO(raw)).read("content.xml"))
    for event, element in iterparse(content, ("start", "end")):
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            sheet = element.get(f"{_TABLE}name")
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            if sheet == name:
                yield from _repeated(element, "rows")
            element.clear()


def _repeated(element: Element, what: str) -> Iterator[Element]:
    return repeat(element, int(element.get(f"{_TABLE}number-{what}-repeated", "1")))


def _adds_up_column(formula: str, index: int) -> bool:
    """Whether the formula adds up other cells of its own column. Files name functions in English."""
    if not formula:
        return False
    from openpyxl.utils import get_column_letter

    own, formula = rf"(?<![\w!]){get_column_letter(index + 1)}\d+", formula.replace("$", "").upper()
    return bool(
        re.search(rf"\b(?:SUM|SUBTOTAL|AGGREGATE|AVERAGE|COUNTA?)\((?:\d+[,;] ?)*{own}[:,;]{own}", formula)
        or re.search(r"\bSUBTOTAL\(\d+,\w*\[", formula)
        or re.search(rf"={own}(?:\+{own})+$", formula)
    )
