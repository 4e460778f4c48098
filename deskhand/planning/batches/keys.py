"""Derives the id of a batch, and the idempotency key (run id) of each of its rows."""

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
"""The suffix of a dry run's id, which keeps a dry run from using up the real key."""
_ROW_ID = re.compile(rf"([a-z0-9-]+-[0-9a-f]{{6}})-[0-9a-f]{{12}}(?:{PREVIEW})?")


@dataclass(frozen=True, slots=True)
class SheetRow:
    """A row of the sheet, with the id of its run."""

    number: int
    run_id: str
    params: Params
    repeats: int | None = None
    """The number of an identical row above, whose run this one shares."""


def batch_id_for(key: str, playbook: Playbook, site: Site) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", key.lower())[:16].strip("-") or "batch"
    return f"{slug}-{digest(playbook.name, site.url.rstrip('/'), key)[:6]}"


def batches_named(run_ids: Iterable[str]) -> set[str]:
    """Return the ids of the batches that these rows' runs belong to."""
    return {found[1] for run_id in run_ids if (found := _ROW_ID.fullmatch(run_id))}


def assign_run_ids(
    batch_id: str, rows: Mapping[int, Params], playbook: Playbook, locale: str | None, *, send_identical: bool
) -> list[SheetRow]:
    """Give each row a run id that is derived from its params.

    Params at their default are left out, so that adding an optional param to the playbook does not change any
    id.
    """

    def normalized(name: str, value: object) -> object:
        if not (value and isinstance(value, str)):
            return value
        if playbook.params[name].type == "number":
            return format(Decimal(value).normalize() + 0, "f")
        # Texts that look the same must give the same id.
        return " ".join(unicodedata.normalize("NFC", value).split())

    defaults = {
        name: normalized(name, canonical(param, param.default, locale))
        for name, param in playbook.params.items()
        if param.default is not None
    }
    seen, first, found = Counter[str](), dict[str, int](), list[SheetRow]()
    for number, params in rows.items():
        values = ((name, normalized(name, params[name])) for name in sorted(params))
        job = digest([(name, value) for name, value in values if value != defaults.get(name)])
        run_id = f"{batch_id}-{digest(job, seen[job] if send_identical else 0)[:12]}"
        found.append(SheetRow(number, run_id, params, first.get(run_id)))
        first.setdefault(run_id, number)
        seen[job] += 1
    return found
