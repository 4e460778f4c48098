"""The id of a batch, and of each row's run."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from deskhand.core.base_model import digest
from deskhand.playbooks.params import canonical
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.sheets.rows import Params
from deskhand.playbooks.site import Site

PREVIEW = "-preview"
_ROW_ID = re.compile(rf"([a-z0-9-]+-[0-9a-f]{{6}})-[0-9a-f]{{12}}(?:{PREVIEW})?")


@dataclass(frozen=True, slots=True)
class SheetRow:
    number: int
    run_id: str
    params: Params
    repeats: int | None = None
    """The number of an identical row above, whose run this one shares."""


def batch_id_for(key: str, playbook: Playbook, site: Site) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", key.lower())[:16].strip("-") or "batch"
    return f"{slug}-{digest(playbook.name, site.url.rstrip('/'), key)[:6]}"


def batches_named(run_ids: Iterable[str]) -> set[str]:
    return {found[1] for run_id in run_ids if (found := _ROW_ID.fullmatch(run_id))}


def keyed(
    batch_id: str, rows: Mapping[int, Params], playbook: Playbook, locale: str | None, *, send_identical: bool
) -> list[SheetRow]:
    """A key leaves out what is at its default, so that a new optional param makes no row new."""

    def meaning(name: str, value: object) -> object:
        if not (value and isinstance(value, str)):
            return value
        if playbook.params[name].type == "number":
            return format(Decimal(value).normalize() + 0, "f")
        return " ".join(unicodedata.normalize("NFC", value).split())  # What looks the same is the same.

    defaults = {
        name: meaning(name, canonical(param, param.default, locale))
        for name, param in playbook.params.items()
        if param.default is not None
    }
    seen, first, found = Counter[str](), dict[str, int](), list[SheetRow]()
    for number, params in rows.items():
        meant = ((name, meaning(name, params[name])) for name in sorted(params))
        job = digest([(name, value) for name, value in meant if value != defaults.get(name)])
        run_id = f"{batch_id}-{digest(job, seen[job] if send_identical else 0)[:12]}"
        found.append(SheetRow(number, run_id, params, first.get(run_id)))
        first.setdefault(run_id, number)
        seen[job] += 1
    return found
