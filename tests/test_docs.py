"""The manual's links lead somewhere, and its reference pages agree with the code."""

import re
from pathlib import Path

from deskhand.cli.main import app
from deskhand.core.errors import Code
from deskhand.core.settings import Settings
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = {
    path: re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md"))
}


def anchors(path):
    headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, file, anchor)


def test_every_command_setting_and_error_code_is_in_the_manual():
    commands = [each.name for each in app.registered_commands]
    names = [*commands, *Code, *(f"DESKHAND_{name.upper()}" for name in Settings.model_fields)]
    manual = "".join(PAGES.values())
    assert [name for name in names if not re.search(rf"`(deskhand )?{name}\b", manual)] == []


def test_the_generated_tables_are_current_and_every_row_is_described():
    pages = {path: path.read_text(encoding="utf-8") for path in reference.FOLDER.rglob("*.md")}
    stale = [name for name, text in pages.items() if reference.regenerate(text) != text]
    assert stale == [], "Run: python -m scripts.reference"
    assert [name for name, text in pages.items() if reference.MISSING in text] == []
    regions = {found[2] for text in pages.values() for found in reference.REGION.finditer(text)}
    assert regions == set(reference.GENERATORS)


def test_a_generated_table_keeps_its_descriptions_and_follows_the_keys():
    before = "| `url` | number | The address. |\n| `gone` | text | Removed. |\n"
    assert reference.key_table({"url": "text", "sessions": "count"}, before).splitlines()[2:] == [
        "| `url` | text | The address. |",
        f"| `sessions` | number | {reference.MISSING} |",
    ]
