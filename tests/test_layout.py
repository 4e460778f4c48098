"""The layout stays small enough for a newcomer to read."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = {".py", ".js", ".css", ".html", ".md", ".yaml"}


def test_no_module_lies_loose_and_the_packages_are_few():
    assert {path.name for path in ROOT.glob("deskhand/*.py")} == {"__init__.py", "__main__.py"}
    assert len(list(ROOT.glob("deskhand/*/__init__.py"))) <= 16


def test_no_folder_has_more_than_25_files():
    folders = [
        folder for top in ("deskhand", "tests", "benchmarks", "docs") for folder in (ROOT / top).glob("**/")
    ]
    counts = {folder: sum(path.suffix in SOURCE for path in folder.iterdir()) for folder in folders}
    assert [str(folder.relative_to(ROOT)) for folder, count in counts.items() if count > 25] == []
