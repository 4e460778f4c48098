"""Copies a CodeAgent's `file_system` folder to the store before a run, and the run's files back after it."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from itertools import chain, count, islice
from pathlib import Path

from deskhand.agent.cells.limits import MIB, CellLimits
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.planning.plans import stored_upload
from deskhand.storage.store import Store

MOST_FILES = 500
_SHOT = re.compile(r"(?:step|agent)-.*\.png")


async def stored_folder(store: Store, folder: Path) -> dict[str, str]:
    """Uploads the folder's files, and returns their keys by name. Hidden files and links are left out."""
    if folder.exists() and not folder.is_dir():
        raise DeskhandError(Code.INVALID_INPUT, f"file_system must be a folder, and {folder} is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    named = ((path.relative_to(folder).as_posix(), path) for path in folder.rglob("*"))
    plain = (
        (n, path) for n, path in named if "/." not in f"/{n}" and path.is_file() and not path.is_symlink()
    )
    files, most = dict(islice(plain, MOST_FILES + 1)), CellLimits().file_bytes
    if len(files) > MOST_FILES or sum(path.stat().st_size for path in files.values()) > most:
        message = (
            f"{folder} holds over {MOST_FILES} files or {most // MIB} MiB. Give file_system a smaller folder."
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    return {name: await stored_upload(store, name, path) for name, path in sorted(files.items())}


async def download_files(store: Store, result: Result, written: Mapping[str, str], folder: Path) -> None:
    """Copies the run's files into the folder. `written` maps each path of a cell to its stored name."""
    async for path, content in _files(store, result, written, folder):
        await asyncio.to_thread(path.write_bytes, content)


async def add_files(store: Store, result: Result, written: Mapping[str, str], folder: Path) -> None:
    """Like `download_files`, but leaves out screenshots, and numbers a file whose name is taken."""
    own = [file for file in result.files if file.name in written.values() or not _SHOT.fullmatch(file.name)]
    async for path, content in _files(store, result.model_copy(update={"files": own}), written, folder):
        await asyncio.to_thread(_create, path, content)


def _create(path: Path, content: bytes) -> None:
    """A file that has this content already is left as it is, so that a repeated key adds no copies."""
    for each in chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2))):
        try:
            with each.open("xb") as file:
                file.write(content)
            return
        except FileExistsError:
            if each.is_file() and each.stat().st_size == len(content) and each.read_bytes() == content:
                return


async def _files(
    store: Store, result: Result, written: Mapping[str, str], folder: Path
) -> AsyncIterator[tuple[Path, bytes]]:
    paths = {name: path for path, name in written.items()}
    for file in result.files:
        name = paths.get(file.name, file.name)
        # The model was not shown hidden files or links, so it must not overwrite or follow one.
        path = folder / (file.name if "/." in f"/{name}" else name)
        content = await store.file(result.run_id, file.name)
        if content is not None and path.resolve() == folder.resolve() / path.relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield path, content
