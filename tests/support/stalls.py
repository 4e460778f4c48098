"""Inputs that would take much time or memory if nothing limited them, each with words of its refusal."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

PLAYBOOK = r"""
directives: ["Look up ${company}"]
params:
  company: {pattern: '(\w+ ?)+'}
  codes: {type: list, pattern: '(a|aa)+', default: []}
  note: {default: ""}
steps:
  - open: /?q=${company}&n=${note}
  - expect: Orders
"""
NAME = "Acme Holdings International Trading Company GmbH & Co"
LONG_NAME = "a" * 15_000 + "&"


def yaml_files():
    doubling = "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(30))
    return {
        "100,000 [": ("steps: " + "[" * 100_000, "nested"),
        "100,000 {": ("steps:\n  " + "{" * 100_000, "nested"),
        "100,000 nested lists": ("steps:\n" + "- " * 100_000, "nested"),
        "aliases that double": (f"k0: &k0 [a]\n{doubling}", "counting each alias"),
        "aliases of a long text": (f"steps: [&a {'x' * 400_000}{', *a' * 19_000}]", "counting each alias"),
        "one long line": (f"steps: [{'a, ' * 30_000}{'b' * 400_000}]", "20,000 values"),
        "80,000 documents": ("--- a\n" * 80_000, "second document"),
        "a pattern of a billion parts": (
            "params: {a: {pattern: '((a{999}){999}){999}'}}\nsteps: [open: /]",
            "20,000 parts",
        ),
        "a default that its pattern is slow on": (
            f"params: {{a: {{pattern: '(a|aa)+', default: {'a' * 80}b}}}}\nsteps: [open: /]",
            "takes too long",
        ),
    }


def schemas():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    return {
        "$refs that double": ({"$ref": "#/$defs/d0", "$defs": doubling | {"d40": {}}}, "each .ref in full"),
        "4,900 schemas": ({"anyOf": [{}] * 4900}, "limit of 500"),
        "a pattern of a billion parts": ({"propertyNames": {"pattern": "((a{999}){999}){999}"}}, "regex"),
    }


def _workbook(old, new):
    book, plain, packed = Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["company"])
    book.active.append(["Acme"])
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(packed, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return packed.getvalue()


def sheets():
    def with_cell(column, row):
        cell = f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row></sheetData>'
        return _workbook(b"</sheetData>", cell.encode())

    return {
        "far-corner.xlsx": (with_cell("XFD", 1_048_576), "memory|cells"),
        "last-row.xlsx": (with_cell("B", 1_048_576), "100,000 rows"),
        "packed.xlsx": (_workbook(b"</sheetData>", b"<row/>" * 3_000_000 + b"</sheetData>"), "100 times"),
        "commas.csv": (b"company,note\n" + b"," * 21_000_000, "cells"),
        "wide.csv": (b"company" + b"," * 16_000 + b"\nAcme" * 50_000, "cells"),
        "lines.csv": (b"company" + b"\n" * 5_000_000, "100,000 rows"),
        "slow-names.csv": (("company" + f"\n{LONG_NAME}" * 200).encode(), "takes too long"),
    }
