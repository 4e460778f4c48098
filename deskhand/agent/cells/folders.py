"""The files that a cell can open: the run's own folder, and the caller's files, which are read-only."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic_monty import MontyFileHandle, MountDir, StatResult

from deskhand.agent.cells.limits import MIB, CellLimits

HOME = "/files"
"""The path of the run's folder inside the sandbox."""
Listing = dict[str, tuple[int, int]]


def listing(folder: Path) -> Listing:
    """Returns each file's size and modification time. Links are left out, since they may lead elsewhere."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    stats = {path: path.lstat() for path in paths if path.is_file() and not path.is_symlink()}
    return {path.relative_to(folder).as_posix(): (it.st_size, it.st_mtime_ns) for path, it in stats.items()}


def mounted(folder: Path, existing: Listing, limits: CellLimits) -> MountDir:
    """Mounts the run's folder for writing, with the space that its existing files leave under the limit."""
    room = max(limits.file_bytes - sum(size for size, _ in existing.values()), 0)
    return MountDir(host_path=folder, virtual_path=HOME, mode="read-write", write_bytes_limit=room)


def path_of(argument: object) -> str | None:
    """Returns the absolute sandbox path in an argument of a system call, or None if it is no path."""
    path = argument.path if isinstance(argument, MontyFileHandle) else argument
    return _absolute(str(path)) if isinstance(path, str | PurePosixPath) else None


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join(HOME, path))


class GivenFiles:
    """The caller's files, which a cell may read but not change."""

    def __init__(self, readable: Mapping[str, Path], limits: CellLimits) -> None:
        self._files = {_absolute(name): path for name, path in readable.items()}
        self._max_bytes = limits.file_bytes

    def __contains__(self, path: str | None) -> bool:
        return path in self._files

    def answer(self, call: str, path: str, args: tuple[Any, ...]) -> object:
        """Performs a cell's system call on a given file. This blocks, and its errors go to the cell."""
        file = self._files[path]
        if not file.is_file():
            raise FileNotFoundError(f"The given file {path} is missing.")
        size = file.stat().st_size
        match call:
            case "Path.exists" | "Path.is_file" | "Path.is_dir" | "Path.is_symlink":
                return call in ("Path.exists", "Path.is_file")
            case "Path.resolve" | "Path.absolute":
                return path
            case "Path.stat":
                return StatResult.file_stat(size, 0o444, file.stat().st_mtime)
            case "open" if not set(args[1]) & set("wax+"):
                return MontyFileHandle(path, args[1])
            case "Path.read_text" | "Path.read_bytes":
                if size > self._max_bytes:
                    raise OSError(f"{path} is larger than {self._max_bytes / MIB:g} MiB.")
                return file.read_bytes().decode() if call == "Path.read_text" else file.read_bytes()
        raise PermissionError(f"{path} can only be read. Write to a file of another name.")
