"""The in-page files share one closure."""

import re
from collections import Counter

import pytest

from deskhand.browser.page.in_page import script
from deskhand.browser.page.unshadowing import unshadow


def test_no_two_functions_have_one_name():
    """JavaScript gives no error for that, and the later function silently replaces the earlier."""
    names = Counter(re.findall(r"^(?:async )?function\*? +(\w+)", script(), re.MULTILINE))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("a.b(c.d)[0].e = 1.5;", "U(U(a).b(U(c).d)[0]).e = 1.5;"),
        ("a?.b.c?.(d).e;", "U(U(U(a)?.b)?.c?.(d))?.e;"),
        ("return (a ?? b).c;", "return U((a ?? b)).c;"),
        ("if (a) b.in(...c.d);", "if (a) U(b).in(...U(c).d);"),
        ("if (a) [b].c();", "if (a) U([b]).c();"),
        ("A.b.c(style.d, e.style.f);", "U(A.b).c(style.d, U(U(e).style).f);"),
        ("new A.B(c).d;", "U(new A.B(c)).d;"),
        ("`a.b ${{ c: d.e }} f.g`.h;", "U(`a.b ${{ c: U(d).e }} f.g`).h;"),
        ("/[/'].a/g.test(b / c.d / 2); // e.f", "U(/[/'].a/g).test(b / U(c).d / 2); // e.f"),
        ("""a("b.c", 'd.e' /* f.g */);""", """a("b.c", 'd.e' /* f.g */);"""),
    ],
)
def test_properties_are_unshadowed_in_code_and_nowhere_else(source, wanted):
    assert unshadow(source).splitlines()[-1] == wanted.replace("U(", "unshadowed(")
