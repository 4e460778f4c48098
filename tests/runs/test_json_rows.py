"""What an answer in JSON proves, and what it does not."""

from urllib.parse import unquote

import pytest

from deskhand.authoring.draft_tests import as_read, as_written
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.loading.playbook import load_playbook
from deskhand.playbooks.steps import Open, Request, RowCheck
from deskhand.playbooks.values import bind
from deskhand.runs.proof.json_rows import JsonAnswer, judge_rows

ADA = {
    "id": 7,
    "name": "Ada",
    "paid": True,
    "sum": 12.5,
    "code": "007",
    "note": None,
    "city": {"name": "Rome"},
}
BOB = ADA | {"id": 8, "name": "Bob"}
OWNED = ADA | {"owners": [{"first": "Cy", "last": "Fox"}, {"first": "Di", "last": "Ng"}], "tags": ["a", "b"]}


def look(body, *, kind="expect_row", row=None, having=None, place="", query="", headers=None):
    check = RowCheck(kind=kind, row=row or {"name": "Ada"}, having=having or {}, place=place)
    return judge_rows(check, JsonAnswer(f"http://site/api?{query}", body, headers or {})).look


@pytest.mark.parametrize(
    ("having", "verdict"),
    [
        ({}, "holds"),
        ({"paid": "true", "sum": "12.50", "id": "7", "note": "", "city.name": "Rome"}, "holds"),
        ({"owners.first": "Di", "owners.last": "Ng", "tags": "b"}, "holds"),
        ({"owners.first": "Di", "owners.last": "Fox"}, "fails"),
        ({"paid": "false"}, "fails"),
        ({"paid": "1"}, "fails"),
        ({"sum": "12"}, "fails"),
        ({"code": "7"}, "fails"),
        ({"note": "null"}, "fails"),
        ({"city.name": "rome"}, "fails"),
        ({"city.name": "Rom"}, "fails"),
        ({"payed": "true"}, "broken"),
        ({"city": "Rome"}, "broken"),
    ],
)
def test_the_rows_fields_are_compared_exactly(having, verdict):
    assert look([BOB, OWNED], having=having) == verdict
    assert look(OWNED, having=having) == verdict
    assert look({"data": {"rows": [OWNED]}}, having=having, place="data.rows") == verdict


@pytest.mark.parametrize(
    ("body", "place", "present", "absent"),
    [
        ([ADA], "", "holds", "fails"),
        ([ADA, ADA], "", "ambiguous", "fails"),
        ([BOB], "", "fails", "holds"),
        ([], "", "fails", "holds"),
        ([ADA | {"name": "ada "}], "", "fails", "cannot_tell"),
        ([BOB, {"id": 9}], "", "cannot_tell", "cannot_tell"),
        (BOB, "", "cannot_tell", "cannot_tell"),
        ({"count": 90, "rows": [ADA]}, "rows", "holds", "fails"),
        ({"name": "Ada", "rows": []}, "rows", "fails", "holds"),
        ({"filters": {"name": "Ada"}, "rows": []}, "rows", "fails", "holds"),
        ({"filters": {"name": "Ada"}, "rows": []}, "", "broken", "broken"),
        ({"filters": {"name": "Ada"}}, "filters", "broken", "broken"),
        ({"filters": [{"name": "Ada"}]}, "filters", "broken", "broken"),
        ({"name": "Ada", "rows": []}, "", "broken", "broken"),
        ({"name": "Ada"}, "", "broken", "broken"),
        ([{"title": "Ada"}], "", "broken", "broken"),
        (["Ada"], "", "broken", "broken"),
        ({"items": []}, "rows", "broken", "broken"),
        ({"rows": None}, "rows", "cannot_tell", "cannot_tell"),
        ({}, "", "cannot_tell", "cannot_tell"),
        (None, "", "cannot_tell", "cannot_tell"),
        ({"message": "Please log in"}, "rows", "cannot_tell", "cannot_tell"),
        ({"error": "No", "name": "Ada"}, "", "cannot_tell", "cannot_tell"),
        ({"ok": False, "rows": [ADA]}, "rows", "cannot_tell", "cannot_tell"),
        ({"errors": [{"message": "x"}], "rows": []}, "rows", "cannot_tell", "cannot_tell"),
    ],
)
def test_only_the_named_list_has_rows(body, place, present, absent):
    looks = [look(body, kind=kind, place=place, query="name=Ada") for kind in ("expect_row", "expect_no_row")]
    assert looks == [present, absent]


def test_a_lone_record_must_show_more_than_the_query():
    assert look(ADA, query="name=Ada", having={"paid": "true"}) == "holds"
    assert look(ADA, query="name=Ada&paid=true", having={"paid": "true"}) == "broken"


def test_an_empty_value_finds_no_row():
    assert look([], kind="expect_no_row", row={"name": " "}) == "broken"


def absence(beside=None, **more):
    answer = {"rows": [BOB, BOB], **(beside or {})}
    looks = [look(answer, kind=kind, place="rows", **more) for kind in ("expect_row", "expect_no_row")]
    return {("fails", "holds"): True, ("cannot_tell", "cannot_tell"): False}[*looks]


@pytest.mark.parametrize(
    ("beside", "whole"),
    [
        ({"count": 2, "next": None, "previous": None, "ids": [8, 8]}, True),
        ({"meta": {"total": 2, "page": 1, "per_page": 2, "total_pages": 1}}, True),
        ({"code": 200, "message": "OK", "limit": 25, "offset": 0, "has_more": False, "took": 31}, True),
        ({"count": 3}, False),
        ({"count": 2, "totalElements": "40"}, False),
        ({"anzahl": 40}, False),
        ({"meta": {"total_pages": 2}}, False),
        ({"page": 2}, False),
        ({"limit": 2}, False),
        ({"offset": 20}, False),
        ({"count": 2, "links": {"next": "/api?page=2"}}, False),
        ({"links": [{"rel": "next", "href": "/2"}]}, False),
        ({"nextPageToken": "abc"}, False),
        ({"@odata.nextLink": "/2"}, False),
        ({"pageInfo": {"hasNextPage": True}}, False),
        ({"last": False}, False),
        ({"code": 401}, False),
        ({"authenticated": False}, False),
        ({"message": "Session expired"}, False),
        ({"message": "The search failed"}, False),
    ],
)
def test_a_row_is_absent_only_from_a_whole_list(beside, whole):
    assert absence(beside) is whole


@pytest.mark.parametrize(
    ("query", "headers", "whole"),
    [
        ("page=1&limit=25", {"content-length": "900", "x-ratelimit-remaining": "59"}, True),
        ("limit=2", {"x-total-count": "2", "content-range": "items 0-1/2"}, True),
        ("", {"x-total-count": "3"}, False),
        ("", {"x-next-page": "2"}, False),
        ("", {"link": '</api?page=2>; rel="next"'}, False),
        ("", {"content-range": "0-1/*"}, False),
        ("limit=2", {}, False),
        ("page[size]=2", {}, False),
        ("q=(page:3,page_size:25)", {}, False),
        ("cursor=abc", {}, False),
    ],
)
def test_the_address_and_the_headers_can_show_that_a_list_is_partial(query, headers, whole):
    assert absence(query=query, headers=headers) is whole


def bound(url, value):
    step = Request(method="GET", url=url, row_check=RowCheck(kind="expect_row", row={"a": "b"}))
    return unquote(bind(step, {"v": value}).url)


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("/a?q=${v}", "/a?q=O'N\"!)"),
        ("/a?x=1&q=(f:!((k:'a!'b',v:'${v}')))", "/a?x=1&q=(f:!((k:'a!'b',v:'O!'N\"!!)')))"),
        ("/a?q=%7B%22v%22:%22${v}%22}", '/a?q={"v":"O\'N\\"!)"}'),
        ("/a?$filter=(name eq '${v}')", "/a?$filter=(name eq 'O''N\"!)')"),
        ("/a?q=(v:${v})", None),
        ('/a?q=name:"${v}"', None),
    ],
)
def test_a_value_in_the_address_stays_text(url, sent):
    opened = unquote(bind(Open(url=url), {"v": "O'N\"!)"}).url)
    if sent:
        assert bound(url, "O'N\"!)") == opened == sent
    else:
        assert opened == url.replace("${v}", "O'N\"!)")
        assert "12" in bound(url, "12")
        with pytest.raises(DeskhandError, match="could"):
            bound(url, "O'N\"!)")


def test_a_value_is_escaped_under_a_quoted_rison_key():
    assert bound("/a?q=('full name':'${v}')", "Hi!") == "/a?q=('full name':'Hi!!')"


def load(step):
    return load_playbook(as_read(f"steps: [{step}]"), "a/b", None)


def test_a_row_check_is_written_as_it_was_loaded_and_other_checks_stay_with_the_page():
    playbook = load("{request: /a, in: data.rows, expect_row: {a.b: 1}, having: {c: true}}")
    check = RowCheck(kind="expect_row", row={"a.b": "1"}, having={"c": "true"}, place="data.rows")
    assert playbook.steps[0].row_check == as_written(playbook).steps[0].row_check == check
    assert "row_check" not in load("{request: /a, in_row: {a: 1}, expect: b}").steps[0].model_dump()


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("{request: POST /a, expect_row: {a: 1}}", "needs a GET"),
        ("{request: /a, expect_no_row: {a: 1}, having: {b: 1}}", 'needs "expect_row"'),
        ("{request: /a, expect_row: {a: 1}, expect: b}", "cannot also have"),
        ("{request: /a, expect_row: {}}", "needs a field"),
    ],
)
def test_a_row_check_that_cannot_work_is_refused(step, fault):
    with pytest.raises(DeskhandError, match=fault):
        load(step)


def test_a_secret_that_is_cut_short_in_a_doubt_is_still_scrubbed():
    token = "".join(f"{number:02x}Zq" for number in range(40))
    check = RowCheck(kind="expect_no_row", row={"name": "a"}, place="rows")
    why = judge_rows(check, JsonAnswer("https://shop.test/rows", {"rows": [], "next": token})).why
    assert "may be partial" in why and token[:8] not in Scrubber({"token": token}).text(why)
