"""What must be there before a job that sent no write counts as done."""

import pytest

from deskhand.agent.moves import only_drew
from deskhand.core.results import ActionResult
from deskhand.guardrails.intent.scope import lacks, scope_of
from deskhand.guardrails.writes.ledger import Ledger


@pytest.mark.parametrize(
    ("directive", "scope"),
    [
        ("Total the open orders across all pages and save a CSV", "read"),
        ("List the open orders, and write them to orders.csv", "read"),
        ("Count the orders and create a JSON file", "read"),
        ("Count the orders and store the result in out/totals.txt", "read"),
        ('List the orders and save them to "open orders.csv"', "interact"),
        ("Scrape the products and save the results", "interact"),
        ("Write hello to a file", "interact"),
    ],
)
def test_a_job_that_keeps_a_file_needs_the_file_and_no_write(directive, scope):
    assert [lacks(directive, made_a_file=made, drew=False) for made in (True, False)] == [None, "file"]
    assert scope_of(directive) == scope


@pytest.mark.parametrize(
    "directive", ["Drag the square into the box", "Draw a line from A to B", "Move the dot"]
)
def test_work_on_a_drawing_needs_no_write(directive):
    assert [lacks(directive, made_a_file=True, drew=drew) for drew in (True, False)] == [None, "write"]


@pytest.mark.parametrize(
    "directive",
    [
        "Cancel order 7 and save a CSV",
        "Drag the marker onto Oslo and save",
        "Save the note",
        "Make the file public",
    ],
)
def test_neither_stands_for_a_change_on_the_site(directive):
    assert lacks(directive, made_a_file=True, drew=True) == "write"


@pytest.mark.parametrize("directive", ["Make a list of the files", "Make sure the CSV has a header"])
def test_a_look_at_files_needs_none(directive):
    assert lacks(directive, made_a_file=False, drew=False) is None


@pytest.mark.parametrize(
    ("words", "outcome", "counts"),
    [
        ('click (1, 2) on drawing "Oslo"', "ok", True),
        ("click (1, 2) on canvas", "bad_value", False),
        ("move (1, 2) on canvas", "ok", False),
        ('click (1, 2) on text "Oil on canvas"', "ok", False),
    ],
)
def test_only_input_to_a_drawing_counts(words, outcome, counts):
    action = ActionResult(step="agent.1", action=words, outcome=outcome, duration_ms=0)
    assert only_drew([action], Ledger()) == counts
