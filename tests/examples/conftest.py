import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.rig import ROOT, Rig
from tests.support.shop import Shop


@dataclass
class Example:
    """A copy of one site's example playbooks, which a test may edit, and the app that they run on."""

    rig: Rig
    app: Shop
    folder: Path

    async def run(self, directive, **fields):
        return await self.rig.run(self.folder, self.app.url, directive, **fields)

    async def do(self, directive, **fields):
        result = await self.run(directive, **fields)
        assert result.status == "succeeded", result.error.message
        return result

    def edit(self, name, pattern, replacement):
        path = self.folder / f"{name}.yaml"
        text, count = re.subn(pattern, lambda _: replacement, path.read_text())
        assert count == 1
        path.write_text(text)


@pytest.fixture
def example(rig, tmp_path):
    def example(source, app):
        copy = Example(rig, app, shutil.copytree(ROOT / source, tmp_path / Path(source).name))
        copy.edit("site", r"env\.\w+_URL", "env.SHOP_URL")  # The variable that the rig sets.
        return copy

    return example
