"""Builds the patch that applies repairs to a playbook's file, and checks that it loads as intended."""

import difflib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Action, PageStep
from deskhand.playbooks.values import walk
from deskhand.runs.healing.patches import Fields, patched
from deskhand.runs.healing.repairs import Repair, Swap, gist, login_of
from deskhand.runs.learning.yaml_writer import step_lines


@dataclass(frozen=True)
class Patch:
    playbook: Playbook
    repairs: tuple[Repair, ...]
    path: Path
    before: bytes
    after: bytes

    @property
    def swaps(self) -> list[Swap]:
        return _swaps(self.repairs)

    @property
    def file(self) -> str:
        """The file's path within the playbooks folder."""
        return f"{self.playbook.name}{self.path.suffix}"

    @property
    def diff(self) -> str:
        old, new = (
            data.decode(json.detect_encoding(data)).splitlines() for data in (self.before, self.after)
        )
        return "".join(
            f"{line}\n" for line in difflib.unified_diff(old, new, self.file, self.file, lineterm="")
        )

    def apply(self) -> None:
        """Replaces the file atomically, so that a starting run reads either the old text or the new."""
        path = self.path.resolve()
        if path.read_bytes() != self.before:
            raise DeskhandError(Code.INVALID_INPUT, f"{self.path} was edited during the test. Try again.")
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_bytes(self.after)
        shutil.copymode(path, draft)
        draft.replace(path)


def patches_for(folder: Path, repairs: Mapping[str, Sequence[Repair]]) -> list[Patch]:
    """One patch for each playbook whose repaired steps have not been edited since."""
    library, patches = Library(folder, os.environ), []
    for name, each in repairs.items():
        playbook, path = _playbook(library, name), library.path(name)
        if placed := tuple(filter(None, (repair.placed_in(playbook) for repair in each))):
            before = path.read_bytes()
            encoding = json.detect_encoding(before)
            after = patched(before.decode(encoding), _swaps(placed), _fields).encode(encoding)
            patches.append(Patch(playbook, placed, path, before, after))
    return patches


@contextmanager
def patched_library(folder: Path, patches: Sequence[Patch]) -> Iterator[Library]:
    """A patched copy of the playbooks. Raises unless each patch loads as its replacement steps."""
    library, changed = Library(folder, os.environ), {patch.playbook.name: patch.after for patch in patches}
    with tempfile.TemporaryDirectory(prefix="deskhand-") as scratch:
        for name in (*library.playbooks(), *(f"{site}/site" for site in library.sites())):
            copy = Path(scratch, f"{name}.yaml")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(changed.get(name) or library.path(name).read_bytes())
        copies = Library(Path(scratch), os.environ)
        for patch in patches:
            stand_ins = {swap.was.id: swap.stand_ins for swap in patch.swaps}
            wanted = [
                each for step in _page_steps(patch.playbook) for each in stand_ins.get(step.id, (step,))
            ]
            if [*map(gist, _page_steps(_playbook(copies, patch.playbook.name)))] != [*map(gist, wanted)]:
                message = f"The layout of {patch.path} defeats the patch. Make it by hand:\n{patch.diff}"
                raise DeskhandError(Code.INVALID_PLAYBOOK, message)
        yield copies


def _playbook(library: Library, name: str) -> Playbook:
    site, _, file = name.partition("/")
    return login_of(library.site(site)) if file == "site" else library.playbook(name)


def _swaps(repairs: Iterable[Repair]) -> list[Swap]:
    """The swaps that change a step. If two repairs change the same step, the later one wins."""
    return list({swap.was.id: swap for repair in repairs for swap in repair.swaps if swap.changes}.values())


def _page_steps(playbook: Playbook) -> list[Action]:
    return [step for step in walk(playbook.steps) if isinstance(step, PageStep)]


def _fields(step: Action) -> Fields:
    pairs = (line.removeprefix("-").strip().partition(": ") for line in step_lines(step, ""))
    return {key: value for key, _, value in pairs}
