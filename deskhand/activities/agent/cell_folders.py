"""A run's folder as a cell sees it: copied from the store before the cell, and back after it."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

from deskhand.core.base_model import digest
from deskhand.core.results import File
from deskhand.storage.store import Store, run_folder, safe_name

_SCREENSHOT = re.compile(r"(?:agent|step|recording)-.*\.png")


@dataclass
class Folder:
    store: Store
    run_id: str
    scratch: Path
    names: dict[str, str] = field(default_factory=dict)
    """The store's name for each path that a cell wrote. Those names are flat and plain."""

    @property
    def path(self) -> Path:
        return self.scratch / "folder"

    async def fill(self, first: Mapping[str, str]) -> None:
        """`first` has the keys of the files that the caller's folder held."""
        self.path.mkdir()
        for name, key in first.items():
            await self._place(self.path, name, await self.store.get(key))
        await self.fetch(name for name in await self._kept() if not _SCREENSHOT.fullmatch(name))

    async def fetch(self, names: Iterable[str]) -> None:
        paths = {name: path for path, name in self.names.items()}
        for name in names:
            await self._place(self.path, paths.get(name, name), await self.store.file(self.run_id, name))

    async def lend(self, files: Mapping[str, str]) -> dict[str, Path]:
        """Copies of the caller's files, outside the folder."""
        lent = {name: f"{digest(name)}/{safe_name(PurePosixPath(name).name)}" for name in files}
        for name, key in files.items():
            content = await self.store.get(key) if key.startswith("uploads/") else None
            await self._place(self.scratch, lent[name], content)
        return {name: self.scratch / path for name, path in lent.items() if (self.scratch / path).is_file()}

    def holds(self, path: str) -> bool:
        return is_inside(path) and (self.path / path).is_file()

    async def keep(self, path: str) -> File:
        if path not in self.names:
            wanted, taken = PurePosixPath(safe_name(path)), {*self.names.values()}
            # A file that has the store's name already is that file, such as a download.
            taken |= set() if wanted.name == path else {*await self._kept()}
            numbered = (safe_name(f"{wanted.stem}-{number}{wanted.suffix}") for number in count(2))
            self.names[path] = (
                next(n for n in numbered if n not in taken) if wanted.name in taken else wanted.name
            )
        return await self.store.add_file(self.run_id, self.names[path], self.path / path)

    async def _kept(self) -> list[str]:
        return await self.store.names(f"{run_folder(self.run_id)}/files")

    @staticmethod
    async def _place(folder: Path, name: str, content: bytes | None) -> None:
        if content is not None and is_inside(name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread((folder / name).write_bytes, content)


def is_inside(path: str) -> bool:
    relative = PurePosixPath(path)
    return bool(relative.parts) and not relative.is_absolute() and ".." not in relative.parts
