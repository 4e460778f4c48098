"""The YAML in the README, the tutorial and the how-to pages loads as a reader would enter it."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"```yaml\n(.*?)```", re.DOTALL)
FILE_LINE = re.compile(r"# (Add to the end of )?playbooks/(\S+)\n")
PAGES = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/how-to/*.md"))]
# The other how-to pages build on the playbooks of this one.
FIRST_HOW_TO = ROOT / "docs/how-to/change-a-record.md"


def blocks(page):
    return [dedent(block) for block in BLOCK.findall(page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_playbooks_load_after_each_example(library, page):
    files = {"shop/site.yaml": "url: https://shop.example.com\n"}
    earlier = blocks(FIRST_HOW_TO) if page.parent == FIRST_HOW_TO.parent else []
    for block in (*earlier, *blocks(page)):
        named = FILE_LINE.match(block)
        assert named, f"Begin the example with a comment that names its file:\n{block}"
        appends, name = named.groups()
        files[name] = files[name] + block if appends else block
        assert library(files, {"SHOP_URL": "https://shop.example.com"}).check() == []
