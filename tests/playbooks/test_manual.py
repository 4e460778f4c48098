import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.schema import schemas

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/reference/playbooks.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```yaml\n# playbooks/(\S+)\n(.*?)```", MANUAL, re.DOTALL))
BUNDLED = {str(path): path.read_text(encoding="utf-8") for path in ROOT.glob("playbooks/*/*.yaml")}


def validator(name):
    return Draft7Validator(
        json.loads(schemas()["site.json" if name.endswith("site.yaml") else "playbook.json"])
    )


def test_examples_load(library):
    assert len(EXAMPLES) == MANUAL.count("```yaml")
    assert library(EXAMPLES, {"SHOP_URL": "https://shop.example.com"}).check() == []
    assert Library(ROOT / "playbooks", {}).check() == []


def test_manual_has_every_key():
    tables = [table for name, table in vars(grammar).items() if name.isupper() and isinstance(table, dict)]
    keys = {key for table in [*tables, *(verb.options for verb in grammar.VERBS.values())] for key in table}
    assert [key for key in keys if not re.search(rf"`{key}`|\b{key}:", MANUAL)] == []


@pytest.mark.parametrize("name", schemas())
def test_published_schema_is_current(name):
    published = (ROOT / "docs/schema" / name).read_text(encoding="utf-8")
    assert published == schemas()[name], "Run: python -m deskhand.playbooks.loading.schema docs/schema"
    Draft7Validator.check_schema(json.loads(published))


def test_schemas_accept_the_examples_and_refuse_a_typo():
    for name, text in (EXAMPLES | BUNDLED).items():
        validator(name).validate(yaml.safe_load(text))
    assert not validator("job.yaml").is_valid({"steps": [{"fill": "Note", "wiht": "x"}]})
