"""From what the agent did to the lines of a patch, with no page."""

import pytest

from deskhand.authoring.patching import patched_library, patches_for
from deskhand.core.errors import Code
from deskhand.core.results import WriteResult
from deskhand.playbooks.library.lookup import Library
from deskhand.runs.healing.aligning import repair_from
from deskhand.runs.healing.matching import mismatch
from deskhand.runs.healing.repairs import PendingHandoff, fingerprints
from tests.support.pages import click, fails, fill

JOB = """\
# Why this exists.
params: {note: text}
steps:
  - open: /orders/

  # Staff read this.
  - fill: "Note"   # not the gift note
    with: ${note}
  - click: Save  # the blue one
    timeout: 5s
    expect: Saved

# The end.
"""


@pytest.fixture
def patch(tmp_path):
    def patch(text, first, *did, goes_on=False):
        """The text once the agent has done `did` for the steps from the one with the id `first` on."""
        (tmp_path / "shop").mkdir(exist_ok=True)
        (tmp_path / "shop/site.yaml").write_text("url: https://shop.example.com")
        (tmp_path / "shop/job.yaml").write_bytes(text.encode())
        playbook = Library(tmp_path, {}).playbook("job")
        block = playbook.steps[-1].otherwise if "else" in first else playbook.steps
        steps = block[[step.id for step in block].index(first) :]
        handover = PendingHandoff(
            key=first,
            steps=steps,
            done=steps[:goes_on],
            cause=Code.TARGET_NOT_FOUND,
            symptom="",
            goes_on=goes_on,
            values={"note": "Hello"},
        )
        patch.repair = repair_from(handover, did, fingerprints(playbook), "run")
        patches = patches_for(tmp_path, {"shop/job": [patch.repair]})
        with patched_library(tmp_path, patches):
            patches[0].apply()
        assert not patches_for(tmp_path, {"shop/job": [patch.repair]}) or len(did) > len(steps)
        return (tmp_path / "shop/job.yaml").read_bytes().decode()

    return patch


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_broken_value_changes(patch, newline):
    text = JOB.replace("\n", newline)
    after = patch(text, "2", fill("Remark: #1", "${note}"), click("save"))
    assert after == text.replace('"Note"', '"Remark: #1"') and patch.repair.automatic


def test_a_new_step_goes_above_the_comments_of_the_one_that_it_leads_to(patch):
    after = patch(JOB, "2", click("Details"), fill("Note", "${note}"), click("Save"))
    assert after == JOB.replace("  # Staff", "  - click: Details\n  # Staff")


def test_the_check_moves_to_a_new_last_step(patch):
    after = patch(JOB, "3", click("Yes", dialog=True), goes_on=True)
    assert after == JOB.replace("    expect", '  - click: "Yes"\n    in_dialog: true\n    expect')
    assert patch.repair.goes_on


def test_a_value_that_the_agent_left_out_or_made_up_is_only_proposed(patch):
    after = patch(JOB, "2", click("Save"))
    assert (
        "fill" not in after and "# Staff read this.\n  - click: Save" in after and not patch.repair.automatic
    )
    patch(JOB, "3", fill("Code", "other"), click("Save"))
    assert not patch.repair.automatic


def test_a_later_field_that_the_agent_skipped_stays(patch):
    text = JOB.replace("  - open: /orders/", "  - click: Edit")
    assert patch(text, "1", click("Change"), fill("Note", "Hello"), click("Save")) == text.replace(
        "Edit", "Change"
    )
    assert patch(text, "1", click("Change"), click("Save")) == text.replace("Edit", "Change")


def test_a_text_of_the_playbooks_own_comes_back_as_its_template(patch):
    text = JOB.replace("${note}", "Code 77 for ${note}")
    after = patch(text, "2", fill("Remark", "${typed by the playbook.0}"), click("Save"))
    assert after == text.replace('"Note"', "Remark") and patch.repair.automatic


def test_steps_in_brackets_and_branches(patch):
    text = "steps:\n  - when: {visible: A}\n    else: [{click: Edit, timeout: 2s}, {click: Save}]  # short\n"
    after = patch(text, "1.else.1", click("More"), click("Edit, then"), click("Save"))
    assert after == text.replace("{click: Edit,", '{click: More}, {click: "Edit, then",')
    block = "steps:\n  - click:\n      css: .old\n      role: button\n    expect: Saved\n"
    assert patch(block, "1", click("Save")) == "steps:\n  - click: Save\n    expect: Saved\n"


def test_text_that_an_anchor_shares_is_left_to_a_person(patch):
    with fails(Code.INVALID_PLAYBOOK, "anchor"):
        patch("steps:\n  - &same {click: Save}\n  - open: /\n  - *same\n", "3", click("Submit"))


def test_a_dry_runs_write_must_be_the_one_that_succeeded():
    def write(url="/orders/1/", **fields):
        listed = {name: [value] for name, value in ({"note": "by real", "version": "1"} | fields).items()}
        return WriteResult(
            step="3", method="POST", url=f"https://a.example{url}", state="blocked", fields=listed
        )

    assert not mismatch(write(), write(note="by dry", version="2"), {"dry": "real"})
    assert mismatch(write(), write(note="other"), {}) == 'note is "other", not "by real"'
    assert "_draft" in mismatch(write(), write(_draft="1"), {}) and mismatch(write(), write("/orders/2/"), {})
    assert not mismatch(write(), write("/orders/2/", note="other"), {}, other_values=True)
    assert mismatch(write(), write("/orders/2/delete/"), {}, other_values=True)
