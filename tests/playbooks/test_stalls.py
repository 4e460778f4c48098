"""An input that could stall a server is refused with its cause. Times are processor times."""

import re
import time
from contextlib import contextmanager
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.core.errors import DeskhandError
from deskhand.core.isolation import OverLimit, isolated
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.output_schema import check_schema, misfit_within_limits
from deskhand.playbooks.regexes import fits_pattern, wildcard
from deskhand.playbooks.sheets.limits import within_limits
from deskhand.playbooks.sheets.rows import read_params
from tests.support import stalls
from tests.support.rig import write_site


@contextmanager
def refused_quickly(words):
    began = time.thread_time()
    with pytest.raises(DeskhandError, match=words):
        yield
    assert time.thread_time() - began < 1


def library(folder, playbook=stalls.PLAYBOOK):
    return Library(write_site(folder, look_up=playbook), {"SHOP_URL": "https://shop.test"})


@pytest.mark.parametrize("name", stalls.yaml_files())
def test_a_yaml_file_is_refused_quickly(tmp_path, name):
    text, words = stalls.yaml_files()[name]
    books = library(tmp_path, text)
    with refused_quickly(words):
        books.playbook("look_up")


def test_a_slow_pattern_is_an_error_and_never_a_mismatch(tmp_path):
    plan = library(tmp_path).plan
    with refused_quickly("does not fit"):
        plan(playbook="look_up", params={"company": stalls.NAME})
    with refused_quickly('Param "company".*takes too long'):
        plan(playbook="look_up", params={"company": stalls.LONG_NAME})
    with refused_quickly("takes too long"):
        plan(directive=f"Look up {stalls.LONG_NAME}")
    params = {"company": "Müller und Söhne", "codes": ["aa"] * 10_000}
    assert plan(playbook="look_up", params=params).params == params | {"note": ""}


def test_the_items_of_a_list_share_one_time_limit(tmp_path):
    books = library(tmp_path, stalls.PLAYBOOK.replace("(a|aa)+", "(a|aa)+c|a+b"))
    with refused_quickly("takes too long"):
        books.plan(playbook="look_up", params={"company": "a", "codes": ["a" * 18 + "b"] * 10_000})


def test_a_pattern_keeps_pythons_syntax():
    assert fits_pattern(r"(?i)(?!0)(?P<n>\d+)-(?P=n)x", "12-12X")
    assert not fits_pattern(r"\d+$", "12\n")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("ab/*", max_size=7), st.text("ab/", max_size=8), st.sampled_from([".", "[^/]"]))
def test_a_wildcard_matches_as_a_backtracking_one_does(pattern, text, gap):
    plain = pattern.replace("*", f"{gap}*")
    assert bool(re.fullmatch(wildcard(pattern.split("*"), gap), text)) == bool(re.fullmatch(plain, text))


def test_many_wildcards_cost_no_more_than_one():
    assert not re.fullmatch(wildcard(("*a" * 30 + "*b").split("*")), "a" * 4000)


def test_a_schema_is_refused_quickly():
    for schema, words in stalls.schemas().values():
        with refused_quickly(words):
            check_schema(schema)


def test_data_is_checked_against_a_slow_schema_under_a_limit():
    schema = {"properties": {"name": {"pattern": r"^(\w+ ?)+$"}}}
    assert misfit_within_limits(schema, {"name": "Acme"}) is None
    assert "processor time" in misfit_within_limits(schema, {"name": stalls.NAME})


def test_a_sheet_is_refused_with_its_cause(tmp_path):
    playbook = library(tmp_path).playbook("look_up")
    for name, (content, words) in stalls.sheets().items():
        (path := tmp_path / name).write_bytes(content)
        with refused_quickly(words):
            within_limits(partial(read_params, path, playbook, {}, None, None), path, len(content))


def test_a_function_is_stopped_at_its_limit_of_memory():
    with pytest.raises(OverLimit, match="200 MB of memory"):
        isolated(partial(bytearray, 300_000_000), seconds=10, megabytes=200)
