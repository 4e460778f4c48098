from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.describe import describe
from deskhand.playbooks.site import RequestPattern
from deskhand.playbooks.steps import Check, Click, Fill, Locator, Open, Read, Request, Within
from deskhand.playbooks.templates import Name, join
from deskhand.playbooks.values import bind, evaluate, literal, names, render

awkward = st.text("${}./?#&*%\\ :@ab'\"é", max_size=12)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@seeded
@given(awkward, awkward)
def test_text_and_values_are_never_expanded(text, value):
    assert render(literal(text), {}) == text
    assert render(join([text, Name("x"), text]), {"x": value}) == text + value + text


@seeded
@given(awkward.filter(lambda value: value not in ("", ".", "..")))
def test_value_stays_in_its_part_of_an_address(value):
    url = urlsplit(bind(Open(url="/${x}/edit?q=${x}"), {"x": value}).url)
    assert (url.netloc, url.fragment) == ("", "")
    assert [unquote(segment) for segment in url.path.split("/")] == ["", value, "edit"]
    assert parse_qs(url.query) == {"q": [value]}


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("/a/${x}/b", ".."),
        ("/a/${x}", "."),
        ("/${x}/b", ""),
        ("/${x}${x}", "."),
        ("https://a.test${x}", ".b"),
    ],
)
def test_value_cannot_climb_the_path_or_change_the_host(url, value):
    with pytest.raises(DeskhandError) as caught:
        bind(Open(url=url), {"x": value})
    assert caught.value.code == Code.BAD_VALUE


def test_sole_value_is_the_whole_address():
    assert bind(Open(url="${x}"), {"x": "https://a.test/b?c=1"}).url == "https://a.test/b?c=1"


def test_value_is_never_a_wildcard():
    values = {"x": "*"}
    assert bind(RequestPattern(method="POST", url="/*/${x}"), values).url == "/*/%2A"
    assert bind(RequestPattern(method="POST", url="${x}"), values).url == "%2A"
    assert bind(Check(kind="expect_url", text="/*/${x}"), values).text == "/*/%2A"


def test_value_is_escaped_in_a_selector():
    step = Click(target=(Locator(css='#${n} [title="${x}"]:nth-child(${n})'),))
    css = bind(step, {"n": "12", "x": 'a"]'}).target[0].css
    assert css == r'#\31 2 [title="a\22 \5d "]:nth-child(12)'


def test_check_for_an_empty_value_cannot_pass():
    with pytest.raises(DeskhandError, match="is empty"):
        bind(Check(kind="expect", text="${x}"), {"x": " "})


def test_paths_reach_columns_and_items():
    values = {"rows": [{"Due date": "soon", "No.": "7"}]}
    assert render("${rows.0.Due date} ${rows.0.No.}", values) == "soon 7"
    with pytest.raises(DeskhandError, match="The list has 1 items"):
        render("${rows.1.No.}", values)


def test_json_keeps_its_types():
    step = Request(method="POST", url="/x", json_body={"ids": "${ids}", "n": 1, "note": "ids: ${ids}"})
    assert bind(step, {"ids": ["a", "b"]}).json_body == {"ids": ["a", "b"], "n": 1, "note": "ids: a, b"}
    assert evaluate("${x}", {"x": ["${y}"]}) == ["${y}"]
    assert names(step) == {"ids"}


def test_description_never_has_what_is_typed():
    assert describe(Fill(target=(Locator(name="Password"),), text="hunter2", secret=True)) == "fill Password"
    read = Read(target=(Locator(name="Status"),), store_as="s", within=Within(row={"Number": "12001"}))
    assert describe(read) == "read Status in row Number=12001"
