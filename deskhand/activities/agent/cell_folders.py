"""The working folder of a code cell, which is copied from the store before the cell and back afterwards."""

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
class CellFolder:
    store: Store
    run_id: str
    scratch: Path
    names: dict[str, str] = field(default_factory=dict)
    """The name in the store of each path that a cell wrote. Stored names have no subfolders."""

    @property
    def path(self) -> Path:
        return self.scratch / "folder"

    async def fill(self, first: Mapping[str, str]) -> None:
        """Creates the folder with the caller's files and the run's own. `first` maps names to store keys."""
        self.path.mkdir()
        for name, key in first.items():
            await self._write(self.path, name, await self.store.get(key))
        await self.fetch(name for name in await self._stored_names() if not _SCREENSHOT.fullmatch(name))

    async def fetch(self, names: Iterable[str]) -> None:
        """Copies the named files of the run from the store into the folder."""
        paths = {name: path for path, name in self.names.items()}
        for name in names:
            await self._write(self.path, paths.get(name, name), await self.store.file(self.run_id, name))

    async def copy_caller_files(self, files: Mapping[str, str]) -> dict[str, Path]:
        """Copies the caller's upload files to paths outside the folder, and returns those paths."""
        paths = {name: f"{digest(name)}/{safe_name(PurePosixPath(name).name)}" for name in files}
        for name, key in files.items():
            content = await self.store.get(key) if key.startswith("uploads/") else None
            await self._write(self.scratch, paths[name], content)
        return {name: self.scratch / path for name, path in paths.items() if (self.scratch / path).is_file()}

    def has_file(self, path: str) -> bool:
        return is_inside(path) and (self.path / path).is_file()

    async def keep(self, path: str) -> File:
        """Saves a file that the cell wrote to the store, under a name that no other file has."""
        if path not in self.names:
            wanted, taken = PurePosixPath(safe_name(path)), {*self.names.values()}
            # A path that equals a stored name is that same file, such as a download, and replaces it.
            taken |= set() if wanted.name == path else {*await self._stored_names()}
            numbered = (safe_name(f"{wanted.stem}-{number}{wanted.suffix}") for number in count(2))
            self.names[path] = (
                next(n for n in numbered if n not in taken) if wanted.name in taken else wanted.name
            )
        return await self.store.add_file(self.run_id, self.names[path], self.path / path)

    async def _stored_names(self) -> list[str]:
        return await self.store.names(f"{run_folder(self.run_id)}/files")

    @staticmethod
    async def _write(folder: Path, name: str, content: bytes | None) -> None:
        if content is not None and is_inside(name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread((folder / name).write_bytes, content)


def is_inside(path: str) -> bool:
    """Whether the path is relative and cannot leave the folder."""
    relative = PurePosixPath(path)
    return bool(relative.parts) and not relative.is_absolute() and ".." not in relative.parts
