"""Chooses the name and file for a learned playbook, and saves it in its site's folder."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from deskhand.authoring.draft_tests import DraftTestResult
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Site
from deskhand.runs.learning.yaml_writer import playbook_text

_NAME = re.compile(r"\w[\w.-]{0,79}")


class Learned(Model):
    """A learned playbook as it is offered to the user, with the result of its test."""

    playbook: str
    file: str
    text: str
    site_file: str | None = None
    site_text: str | None = None
    """The text of a new `site.yaml`, if the site had none."""
    tested: str
    passed: bool
    applied: bool = False
    notes: tuple[str, ...] = ()


def require_name(option: str, name: str | None) -> None:
    if name is not None and (not _NAME.fullmatch(name) or name == "site" or name.endswith((".yaml", ".yml"))):
        message = f'{option} takes a name such as cancel_order: letters, digits, _ and -, and not "site".'
        raise DeskhandError(Code.INVALID_INPUT, message)


def known_site(settings: Settings, name: str) -> Site | None:
    library = Library(settings.playbooks, os.environ)
    return library.site(name) if name in library.sites() else None


def folder_of(settings: Settings, site: str) -> Path:
    """The site's folder, which may be the playbooks folder itself."""
    root = settings.playbooks
    if not any((root / name).is_file() for name in ("site.yaml", "site.yml")):
        return root / site
    if root.resolve().name != site:
        message = (
            f"{root} is the folder of one site, which is not {site}. Set DESKHAND_PLAYBOOKS to its parent."
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    return root


def require_free(settings: Settings, site: str, name: str | None, *, replace: bool) -> None:
    path = folder_of(settings, site) / f"{name}.yaml"
    if name and (path.with_suffix(".yml").exists() or (path.exists() and not replace)):
        raise DeskhandError(
            Code.INVALID_INPUT, f"{path} is there already. Choose another name, or add --replace."
        )


def offer(
    settings: Settings,
    verdict: DraftTestResult,
    name: str | None,
    site_text: str | None,
    notes: Sequence[str] = (),
) -> Learned:
    """Prepares the playbook for saving. With no `name`, it gets one that no other playbook has."""
    site, _, stem = verdict.playbook.name.partition("/")
    folder, text = folder_of(settings, site), playbook_text(verdict.playbook)

    def is_free(each: str) -> bool:
        path = folder / f"{each}.yaml"
        ours = not path.exists() or path.read_bytes() == text.encode()
        return ours and not (folder / f"{each}.yml").exists()

    name = name or next(filter(is_free, (f"{stem}_{n}" if n > 1 else stem for n in count(1))))
    rival = rival_of(settings, site, f"{site}/{name}", verdict.playbook.directives)
    if rival:  # Two playbooks with one pattern would both stop matching.
        text = playbook_text(verdict.playbook.model_copy(update={"directives": ()}))
        notes = [*notes, f"{rival} has the same directive, so this one has none. Run it with --playbook."]
    return Learned(
        playbook=f"{site}/{name}",
        file=str(folder / f"{name}.yaml"),
        text=text,
        site_file=site_text and str(folder / "site.yaml"),
        site_text=site_text,
        tested=verdict.tested,
        passed=verdict.passed,
        notes=(*verdict.notes, *notes),
    )


def rival_of(settings: Settings, site: str, name: str, directives: Sequence[str]) -> str | None:
    """The name of another playbook of the site that has the same directive pattern."""

    def shapes(patterns: Sequence[str]) -> set[str]:
        return {re.sub(r"#?\$\{[^}]*\}", "*", each).casefold().rstrip(".?!") for each in patterns}

    library = Library(settings.playbooks, os.environ)
    for other in library.playbooks():
        with suppress(DeskhandError):
            ours = other.partition("/")[0] == site and other != name
            if ours and shapes(library.playbook(other).directives) & shapes(directives):
                return other
    return None


def save(learned: Learned) -> Learned:
    """Writes the files. A playbook that failed its test gets the suffix `.draft`, which lookups ignore."""
    file = learned.file if learned.passed else f"{learned.file}.draft"
    for name, text in ((learned.site_file, learned.site_text), (file, learned.text)):
        if name and text:
            write_whole(Path(name), text)
    return learned.model_copy(update={"file": file, "applied": learned.passed})


def write_whole(path: Path, text: str) -> None:
    """Writes a file atomically. A worker may be reading the folder, and half a file would stop it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = path.with_name(f".{path.name}.{os.getpid()}")
    whole.write_text(text, encoding="utf-8")
    whole.replace(path)
