"""Files as people save them give the same rows as clean ones, or an error that names the cause."""

import csv
from datetime import datetime
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from deskhand.core.errors import DeskhandError
from deskhand.planning.batches.keys import assign_run_ids
from deskhand.planning.batches.report import ReportRow, result_path, write_result
from deskhand.playbooks.playbook import Param, Playbook
from deskhand.playbooks.sheets.rows import checked_rows
from deskhand.playbooks.sheets.tables import read_table
from deskhand.playbooks.sheets.totals import total_rows

PARAMS = {
    "order_id": Param(),
    "amount": Param(type="number"),
    "reason": Param(default="none"),
    "due": Param(type="date", default=""),
}
BOOK = Playbook(name="shop/refund", params=PARAMS, steps=())
CLEAN = "order_id,amount,reason,due\n007,12.50,Zoë,2027-03-24\n12001,1234.5,,\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "rows"
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def params(path, book=BOOK, locale="en-US", sheet=None, **constants):
    return checked_rows(read_table(path, book, constants, sheet), book, constants, locale)


def ids(path, book=BOOK, send_identical=False):
    return [
        row.run_id
        for row in assign_run_ids("b", params(path, book), book, "en-US", send_identical=send_identical)
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "A, title\n\n Order ID ;AMOUNT;Note;Reason;Due\n007;12,5;x;Zoë;3/24/2027\n;;;;\n12001;1.234,50\n",
        'amount, order_id, due, reason\n$12.50, 007, 24 March 2027, Zoë\n"1,234.50", 12001, , none\n',
        workbook(["Title"], [], [*PARAMS], ["007", 12.5, "Zoë", datetime(2027, 3, 24)], [12001, 1234.5]),
    ],
)
def test_a_file_as_people_save_it_has_the_keys_of_the_clean_one(saved, content):
    clean = ids(saved(CLEAN))
    assert ids(saved(content)) == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("order_id;amount\n1;1,234\n", 'row 2: "amount": "1,234" could be 1234 or 1.2340'),
        ('order_id,amount\n1,"1,234"\n2,"3,50"\n', "row 2: .* could be"),
        ("order_id,amount,due\n1,1,03.04.2027\n", "could be 2027-03-04 or 2027-04-03"),
        ("order_id,amount,due\n1,1,03/04/2027\n2,1,24/04/2027\n", "row 2: .* could be"),
        ("order_id,amount,reason\n1,1,#REF!\n", "shows the error #REF!"),
        ("order_id,amount\n1,12,50\n", "row 2: it has more cells"),
        ("order_id,amount\n1,2\nTotal,2\n", "row 3: it looks like a row of totals"),
        ("order_id,amount,Reasons\n1,2,x\n", 'is the column "Reasons" the param "reason"'),
        ("order_id,amount,Amount\n1,2,3\n", '2 columns are named "amount"'),
        ("order_id\n1\n", 'needs a column "amount"'),
        ("order_id,amount\n", "no rows"),
        ("", "needs a column"),
        ("order_id,amount\n1.23457E+15,2\n", "rounded"),
        ('order_id,amount\n1,"2\n2,3\n', "row 2 is not CSV"),
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        ('sep=,\nTitle\norder_id,amount,reason\n1,1,"a\nb"\n\n2,x\n3,\n', "(?s)row 5: .*row 6: .*empty"),
        ("order_id,amount\n" + "1,x\n" * 30, "(?s)30 rows are bad.*and 10 more"),
        (workbook([*PARAMS], [1, 2, "#N/A"]), "row 2: .* #N/A"),
        (workbook([*PARAMS], [1, 2, "=A2"]), "formula has no value"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_cause(saved, content, words):
    with pytest.raises(DeskhandError, match=words):
        params(saved(content))


def test_the_locale_settles_a_file_that_agrees_with_it(saved):
    german = params(saved("order_id;amount;due\n1;1.234;03.04.2027\n"), locale="de-DE")[2]
    american = params(saved('order_id,amount,due\n1,"1,234",03/04/2027\n'))[2]
    assert [(row["amount"], row["due"]) for row in (german, american)] == [
        ("1234", "2027-04-03"),
        ("1234", "2027-03-04"),
    ]
    assert float(params(saved(workbook([*PARAMS], [1, 1.234])), locale="de-DE")[2]["amount"]) == 1.234


def test_a_workbook_is_read_as_it_is_shown(saved):
    book = workbook([*PARAMS], [7, 0.15, "late"], [8, 0.1 + 0.2])
    book.active["A2"].number_format, book.active["B2"].number_format = "00000", "0%"
    shown = [(row["order_id"], row["amount"]) for row in params(saved(book)).values()]
    assert shown == [("00007", "15"), ("8", "0.3")]
    book.active.merge_cells("C2:C3")
    book.active.row_dimensions[2].hidden = True
    with pytest.raises(DeskhandError, match=r"(?s)row 2: it is hidden.*row 3: .*merged"):
        params(saved(book))


def styled(column, value, code):
    book = workbook([*PARAMS], ["A-1", 1])
    book.active[f"{column}2"] = value
    book.active[f"{column}2"].number_format = code
    return book


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (1234, '"INV-"000000', "INV-001234"),
        (1234567, "000\\-00000", "012-34567"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (1234567, '"#"000', "#1234567"),
        (12, '"A"General', "A12"),
        (12.5, "0.00", "12.50"),
        (-12, "0;[Red](0)", "(12)"),
        ("77", '"K-"@', "K-77"),
        (datetime(2027, 3, 4, 9, 5), "dd.mm.yyyy h:mm", "04.03.2027 9:05"),
    ],
)
def test_text_goes_out_as_its_cell_shows_it(saved, tmp_path, value, code, text):
    path = saved(styled("A", value, code))
    assert params(path)[2]["order_id"] == text
    out = tmp_path / "out.csv"
    write_result(out, read_table(path, BOOK, ()), BOOK, [ReportRow(row=2, run_id="r", status="failed")])
    assert params(out) == params(path)


@pytest.mark.parametrize(
    ("column", "value", "code", "words"),
    [
        ("A", 1234, "#,##0", "cannot be sure"),
        ("A", 1.5, "# ?/?", "cannot be sure"),
        ("A", 5551234, "[<=9999999]###-####;(###) ###-####", "cannot be sure"),
        ("A", datetime(2027, 3, 1), "mmm-d", "holds the date 2027-03-01"),
        ("B", 12.345, "0.00", 'shows "12.35" but holds 12.345'),
        ("B", 12000, '0,"k"', 'shows "12k" but holds 12000'),
    ],
)
def test_a_cell_whose_text_is_in_doubt_is_refused(saved, column, value, code, words):
    with pytest.raises(DeskhandError, match=words):
        params(saved(styled(column, value, code)))


@pytest.mark.parametrize(
    "code", ["#,##0.00 [$€-407]", '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "0.0000E+00"]
)
def test_an_amount_keeps_its_value_in_any_format(saved, code):
    assert params(saved(styled("B", -1234.5, code)))[2]["amount"] == "-1234.5"


def test_what_a_spreadsheet_exports_to_csv_is_read_as_it_shows_it(saved):
    rows = params(saved('order_id,amount\n="00123",7.05E+00\n"=""007""",1.5E-02\n')).values()
    assert [(row["order_id"], row["amount"]) for row in rows] == [("00123", "7.05"), ("007", "0.015")]


@pytest.mark.parametrize("ending", ["xls", "ods"])
def test_other_workbooks_are_read_as_they_are_shown(ending):
    table = read_table(Path(__file__).with_name(f"formatted.{ending}"), BOOK, ())
    assert (table.rows[2][:2], table.hidden) == (["INV-001234", 12.5], {3})


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("A-1;10,00|A-2;20,00|Gesamtergebnis;30,00", [4]),
        ("A-1;10|A-2;20|Samtals;30", [4]),
        ("1001;10|Iomlán;10", [3]),
        ("A-1;10|A-2;20|Kokku 2027;30", [4]),
        ("A-1;10|A-2;20|;30", [4]),
        ("Ukupno;30|A-1;10|A-2;20", [2]),
        ("A-1;10|A-2;20|Nord;30|B-1;5|B-2;6|Süd;11|Alle;41", [4, 7, 8]),
        ("A-1;3,33|A-2;3,33|A-3;3,33|Viso;10,00|A-4;1", [5]),
        ("A-1;10|A-2;20|A-3;60|Mittelwert;30", [5]),
        ("Ada;10;late|Bo;20;lost|Jami;30", [4]),
        ("Ada;10|Bo;20|Барлығы;30", [4]),
        ("Ada;1|Bo;2|Cy;3|Di;4|Ed;5|Guztira;15", [7]),
        ("A-1;10|A-2;20|A-3;30", []),
        ("A-1;10;late|A-2;20;lost|RMA7;30", []),
        ("1;1|2;2|3;3", []),
        ("Ada;1;late|Bo;2;lost|Cy;3;late|Di;4;late|Ed;5;lost|Fay;15;late", []),
        ("A-1;1;late|A-2;2;lost|A-3;4;late|PROMO;9;late", []),
        ("Ada;10|Bo;10|Mary Ann;20", []),
        ("A-1;1|A-2;2|A-3;3|A-4;4|A-5;5|A-6;15", []),
    ],
)
def test_totals_are_told_from_real_rows_in_any_language(saved, rows, totals):
    table = read_table(saved("order_id;amount;reason\n" + rows.replace("|", "\n")), BOOK, ())
    assert sorted(total_rows(table, BOOK, "de-DE")) == totals


@pytest.mark.parametrize(
    ("formula", "totals"),
    [
        ("=SUM(B2:B3)", {4}),
        ("=SUBTOTAL(109,T[amount])", {4}),
        ("=B2+B3", {4}),
        ("=B3+1", set()),
        ("=SUM(E4:F4)", set()),
    ],
)
def test_a_formula_that_adds_up_its_column_is_a_total(saved, formula, totals):
    book = workbook([*PARAMS], ["A-1", 1], ["A-2", 2], ["A-3", formula])
    assert total_rows(read_table(saved(book), BOOK, ()), BOOK, None).keys() == totals


def test_of_two_sheets_with_the_columns_a_person_chooses(saved):
    book = workbook([*PARAMS], [1, 1])
    book.create_sheet("Notes", 0).append(["amount"])
    assert len(params(saved(book))) == 1
    book.copy_worksheet(book["Sheet"]).append([2, 2])
    with pytest.raises(DeskhandError, match="--sheet"):
        params(saved(book))
    assert len(params(saved(book), sheet="Sheet Copy")) == 2


def test_a_new_optional_param_makes_no_row_new(saved):
    grown = BOOK.model_copy(update={"params": {"fee": Param(type="number", default="1.0"), **PARAMS}})
    assert ids(saved(CLEAN), grown) == ids(saved(CLEAN))


def test_identical_rows_share_a_run_unless_each_is_wanted(saved):
    path = saved("order_id,amount\n1,100\n1,100.00\n")
    shared, each = ids(path), ids(path, send_identical=True)
    assert shared[0] == shared[1] == each[0] != each[1]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_text_stays_text_in_a_result_file_which_reads_as_its_input(saved, tmp_path, ending):
    path = saved("order_id,amount,reason,status\n007,-1,=1+1,a\n008,2,'@x,b\n009,3,'quoted,c\n")
    table, out = read_table(path, BOOK, ()), tmp_path / f"out.{ending}"
    write_result(
        out, table, BOOK, [ReportRow(row=n, run_id="r", status="failed", error="=2") for n in table.rows]
    )
    if ending == "csv":
        header, first, *_ = csv.reader(out.read_text("utf-8-sig").splitlines())
        assert first == ["007", "-1", "'=1+1", "a", "failed", "", "r", "'=2", "", "Failed", "", ""]
        assert header[3:5] == ["status", "run status"]
    else:
        cells = load_workbook(out).active[2]
        assert [(cells[at].value, cells[at].data_type) for at in (0, 2)] == [("007", "s"), ("=1+1", "s")]
        assert cells[0].parent.column_dimensions["A"].width == len("order_id") + 3
    assert read_table(out, BOOK, ()).header == table.header
    assert params(out) == params(path)
    with pytest.raises(DeskhandError, match="overwrite the input"):
        result_path(read_table(out, BOOK, ()), out, dry_run=False)
