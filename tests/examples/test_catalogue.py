"""What holds for the example jobs as a whole."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.loading.schema import schemas
from deskhand.playbooks.steps import PageStep
from deskhand.playbooks.values import walk

ROOT = Path(__file__).parents[2]
LIBRARIES = [Library(ROOT / folder, {}) for folder in ("playbooks", "examples/playbooks")]
JOBS = [library.playbook(name) for library in LIBRARIES for name in library.playbooks()]
TESTS = {"shop": "django_admin", "sqladmin": "sqladmin", "wagtail": "wagtail"}


def test_nine_steps_in_ten_need_no_css():
    steps = [
        step for job in JOBS for step in walk((*job.steps, *job.done_when)) if isinstance(step, PageStep)
    ]
    with_css = [step for step in steps if re.search(r'"css":"', step.model_dump_json())]
    assert len(JOBS) >= 15
    assert 0 < len(with_css) <= len(steps) / 10


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_each_job_limits_its_writes_and_has_a_test_and_a_line_in_the_manual(job):
    site, name = job.name.split("/")
    assert job.directives
    assert job.may_write is not None
    assert f"def test_{name}" in Path(__file__).with_name(f"test_{TESTS[site]}.py").read_text()
    assert f"/{job.name}.yaml)" in (ROOT / "docs/examples.md").read_text()


def test_the_files_pass_check_and_fit_the_schemas():
    assert [error for library in LIBRARIES for error in library.check()] == []
    for path in ROOT.glob("examples/playbooks/*/*.yaml"):
        schema = schemas()["site.json" if path.stem == "site" else "playbook.json"]
        Draft7Validator(json.loads(schema)).validate(yaml.safe_load(path.read_text()))
