"""Caches the playbook library in a long-running server, and reloads it when its files change."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from deskhand.core.errors import DeskhandError
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Site

_Stamps = dict[str, tuple[int, int, int, int]]
_SETTLED_NS = 2 * 10**9
"""A file that changed this recently is not cached.

File times are coarse, so the file could change again and keep its time.
"""


class CachedLibrary(Library):
    """A `Library` that is used for many lookups, and so caches its sites too."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        super().__init__(folder, env)
        self._sites: dict[str, Site] = {}
        self.is_read = False

    def site(self, name: str) -> Site:
        if name not in self._sites:
            self._sites[name] = super().site(name)
        return self._sites[name]

    def has(self, site: Site) -> bool:
        """Whether the site comes from this folder, and was not made from a URL."""
        with suppress(DeskhandError):
            return self.site(site.name) == site
        return False

    def read_headings(self) -> None:
        """Loads every heading before the first lookup. With many playbooks, call this in a thread."""
        self._valid_headings(self.playbooks())
        self.is_read = True

    def inherit(self, older: "CachedLibrary", unchanged: set[str]) -> None:
        """Copies from an older library the headings of the files that have not changed."""
        for name, heading in [*older._headings.items()]:
            paths = older._files[name]
            if self._files.get(name) == paths and str(paths[0]) in unchanged:
                self._headings[name] = heading


class LibraryCache:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder, self._env = folder, env
        self._library = CachedLibrary(folder, env)
        self._trusted: _Stamps | None = None
        self._count = 0

    def library(self) -> CachedLibrary:
        """Returns a library of the files as they are now. This costs one `stat` for each file."""
        settled, stamps = time.time_ns() - _SETTLED_NS, dict(_stamps(str(self._folder)))
        if stamps != self._trusted or len(stamps) != self._count:
            trusted, older = self._trusted or {}, self._library
            self._library = CachedLibrary(self._folder, self._env)
            self._library.inherit(
                older, {path for path, stamp in stamps.items() if trusted.get(path) == stamp}
            )
            self._trusted = {path: stamp for path, stamp in stamps.items() if stamp[0] < settled}
            self._count = len(stamps)
        return self._library


def _stamps(folder: str, depth: int = 0) -> Iterator[tuple[str, tuple[int, int, int, int]]]:
    with suppress(OSError), os.scandir(folder) as found:
        for each in found:
            if each.name[0] == ".":
                continue
            if each.is_dir(follow_symlinks=depth == 0):
                yield from _stamps(each.path, depth + 1)
            elif each.name.lower().endswith((".yaml", ".yml")):
                with suppress(OSError):
                    stat = each.stat()
                    yield each.path, (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino)
