"""The index of runs: empty objects whose names sort newest first and carry what a list filters on.

A run that has not ended is in the list `live`, and in `waiting` once it has waited. One that has ended is in
`all`, and in the lists of its site, playbook, status and path. An entry is only a hint: the record decides.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, Self

from pydantic import AliasPath, Field

from deskhand.core.base_model import Model, digest
from deskhand.core.errors import Error
from deskhand.core.results import LIVE, Result, RunPath, Status, Usage, Waiting

CURSOR = r"^\d{6}/\d{8}![A-Za-z0-9_.-]{1,100}$"
_END_OF_TIME_MS = 10**14
_LONGEST_PARAM = 80
_PLAN = "job", "request", "plan"


class _Brief(Model):
    run_id: str
    status: Status
    playbook: str | None = None
    directive: str | None = None
    path: RunPath = "playbook"
    outcome: str | None = None
    verified: bool = False
    summary: str = ""
    duration_ms: int = 0
    usage: Usage = Usage()
    waiting: Waiting | None = None
    error: Error | None = None


class RunRow(_Brief):
    """A run in a list."""

    site: str | None = None
    params: dict[str, str] = {}
    """Those that are texts, cut short."""
    started_at: datetime
    batch: bool = False
    """Whether it is a batch, whose rows are runs of their own."""


def row_of(
    result: Result | _Brief,
    started_at: datetime,
    site: str | None,
    params: Mapping[str, object] | None = None,
) -> RunRow:
    texts = {name: value[:_LONGEST_PARAM] for name, value in (params or {}).items() if isinstance(value, str)}
    brief = {name: getattr(result, name) for name in _Brief.model_fields}
    if not site and "/" in (result.playbook or ""):  # It failed before it had a plan.
        site = str(result.playbook).partition("/")[0]
    return RunRow(site=site, params=texts, started_at=started_at, **brief)


class RowInRecord(Model):
    result: _Brief
    started_at: datetime = Field(validation_alias=AliasPath("job", "started_at"))
    site: str | None = Field(default=None, validation_alias=AliasPath(*_PLAN, "site", "name"))
    params: dict[str, object] = Field(default={}, validation_alias=AliasPath(*_PLAN, "params"))

    def row(self) -> RunRow:
        return row_of(self.result, self.started_at, self.site, self.params)


class RunPage(Model):
    runs: list[RunRow]
    next: str | None = None
    """The `cursor` of the next page, if there is one."""


class IndexEntry(NamedTuple):
    key: str
    countdown: str
    name: str
    status: str
    path: str
    site: str
    playbook: str

    @classmethod
    def of(cls, listed: str, rest: str) -> Self:
        return cls(f"index/{listed}/{rest}", *rest.split("!"))

    @property
    def folder(self) -> str:
        return f"runs/{self.name}"

    @property
    def position(self) -> str:
        return f"{self.countdown}!{self.name}"


def countdown(time: datetime) -> str:
    """The first part changes about daily, and so keeps a folder small."""
    since = (time if time.tzinfo else time.replace(tzinfo=UTC)) - datetime.fromtimestamp(0, UTC)
    left = min(max(_END_OF_TIME_MS - int(since.total_seconds() * 1000), 0), _END_OF_TIME_MS - 1)
    return f"{left // 10**8:06}/{left % 10**8:08}"


def _tag(name: str | None) -> str:
    return digest(name)[:10]


def _keys(row: RunRow, folder: str, lists: list[str], status: str = "", path: str = "") -> list[str]:
    parts = countdown(row.started_at), folder.removeprefix("runs/"), status, path
    return [f"index/{each}/{'!'.join((*parts, _tag(row.site), _tag(row.playbook)))}" for each in lists]


def live_keys(row: RunRow, folder: str) -> list[str]:
    return _keys(row, folder, ["live", "waiting"])


def keys_of(row: RunRow, folder: str) -> list[str]:
    if row.status in LIVE:
        return live_keys(row, folder)[: 2 if row.status == "waiting" else 1]
    lists = ["all", f"status-{row.status}", f"path-{row.path}", f"site-{_tag(row.site)}"]
    lists += [f"playbook-{_tag(row.playbook)}"] if row.playbook else []
    return _keys(row, folder, lists, row.status, row.path)


@dataclass(frozen=True)
class Filter:
    status: frozenset[str] = frozenset()
    """Empty for any."""
    site: str | None = None
    playbook: str | None = None
    path: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    cursor: str | None = None

    def lists(self) -> Iterator[str]:
        """The lists that hold every run that fits, and by the usual odds the fewest that do not."""
        if not self.status or self.status & {"queued", "running"}:
            yield "live"
        elif "waiting" in self.status:
            yield "waiting"
        ended = [f"status-{status}" for status in sorted(self.status.difference(LIVE))]
        if self.status and "succeeded" not in self.status:
            yield from ended
        elif self.path not in (None, "playbook"):
            yield f"path-{self.path}"
        elif self.playbook or self.site:
            yield f"playbook-{_tag(self.playbook)}" if self.playbook else f"site-{_tag(self.site)}"
        else:
            yield from ended or [f"path-{self.path}" if self.path else "all"]

    @cached_property
    def after(self) -> str:
        """Every name that is wanted sorts after this. A `-` sorts after the `!` that ends a part."""
        return max(
            f"{self.cursor}-" if self.cursor else "", f"{countdown(self.until)}-" if self.until else ""
        )

    @cached_property
    def last(self) -> str:
        return countdown(self.since or datetime.fromtimestamp(0, UTC))

    @cached_property
    def _tags(self) -> tuple[str | None, str | None]:
        return self.site and _tag(self.site), self.playbook and _tag(self.playbook)

    def may_fit(self, entry: IndexEntry) -> bool:
        site, playbook = self._tags
        named = (not site or site == entry.site) and (not playbook or playbook == entry.playbook)
        return named and (not entry.status or self._is_wanted(entry.status, entry.path))

    def fits(self, row: RunRow) -> bool:
        named = (self.site or row.site, self.playbook or row.playbook) == (row.site, row.playbook)
        return named and self._is_wanted(row.status, row.path)

    def _is_wanted(self, status: str, path: str) -> bool:
        return (not self.status or status in self.status) and self.path in (None, path)
