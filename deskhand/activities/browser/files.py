"""Files between the store and a leased browser."""

import asyncio
import shutil
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path, PurePosixPath
from weakref import finalize

from deskhand.activities.browser.leases import Lease
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import File
from deskhand.storage.store import Store, run_folder, safe_name


async def local_copy(store: Store, lease: Lease, name: str, given: Mapping[str, str]) -> str:
    """A path to upload from. `name` is a file that the caller gave or the run kept, never a path here."""
    key = given.get(name, "")
    content = await (store.get(key) if key.startswith("uploads/") else store.file(lease.run_id, name))
    if content is None:
        message = f'This run has no file "{name}". Give it as a param of type file, or download it first.'
        raise DeskhandError(Code.BAD_VALUE, message)
    folder = Path(tempfile.mkdtemp(prefix="deskhand-upload-"))
    finalize(lease, shutil.rmtree, folder, ignore_errors=True)  # The browser reads it when the form is sent.
    path = folder / (Path(name).name if key else safe_name(name))
    await asyncio.to_thread(path.write_bytes, content)
    return str(path)


async def keep_downloads(store: Store, lease: Lease) -> tuple[File, ...]:
    """Moves what the browser has downloaded to the store. A name that is taken gets a number."""
    downloads, kept = lease.session.driver.downloads, []
    while downloads:
        name, path = downloads.pop(0)
        taken, wanted = await store.names(f"{run_folder(lease.run_id)}/files"), PurePosixPath(safe_name(name))
        numbered = (safe_name(f"{wanted.stem}-{number}{wanted.suffix}") for number in count(2))
        free = next(each for each in numbered if each not in taken) if wanted.name in taken else wanted.name
        kept.append(await store.add_file(lease.run_id, free, path))
        path.unlink()
    return tuple(kept)
