"""The index of runs: empty objects whose keys sort newest first and hold the fields to filter by.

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


class _ResultSummary(Model):
    """The fields of a `Result` that a list of runs shows."""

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


class RunRow(_ResultSummary):
    """A run in a list."""

    site: str | None = None
    params: dict[str, str] = {}
    """The params whose values are text, each cut to 80 characters."""
    started_at: datetime
    batch: bool = False
    """True for a batch, whose rows are runs of their own."""
    dry_run: bool = False
    started_by: str | None = None
    """The name of the API key with which the run was started."""


def row_of(
    result: Result | _ResultSummary,
    started_at: datetime,
    site: str | None,
    params: Mapping[str, object] | None = None,
) -> RunRow:
    texts = {name: value[:_LONGEST_PARAM] for name, value in (params or {}).items() if isinstance(value, str)}
    summary = {name: getattr(result, name) for name in _ResultSummary.model_fields}
    if not site and "/" in (result.playbook or ""):  # The run failed before it had a plan.
        site = str(result.playbook).partition("/")[0]
    return RunRow(site=site, params=texts, started_at=started_at, **summary)


class RowInRecord(Model):
    """Parses only those fields of a stored record that a `RunRow` needs."""

    result: _ResultSummary
    started_at: datetime = Field(validation_alias=AliasPath("job", "started_at"))
    site: str | None = Field(default=None, validation_alias=AliasPath(*_PLAN, "site", "name"))
    params: dict[str, object] = Field(default={}, validation_alias=AliasPath(*_PLAN, "params"))
    dry_run: bool = Field(default=False, validation_alias=AliasPath("job", "request", "dry_run"))
    started_by: str | None = Field(default=None, validation_alias=AliasPath("job", "request", "started_by"))

    def row(self) -> RunRow:
        row = row_of(self.result, self.started_at, self.site, self.params)
        return row.model_copy(update={"dry_run": self.dry_run, "started_by": self.started_by})


class RunPage(Model):
    """One page of a list of runs."""

    runs: list[RunRow]
    next: str | None = None
    """The `cursor` of the next page, if there is one."""


class IndexEntry(NamedTuple):
    """One key of the index, split into its parts."""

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
    """Encode a time so that later times sort first.

    The part before the slash changes about daily, which keeps each folder small.
    """
    since = (time if time.tzinfo else time.replace(tzinfo=UTC)) - datetime.fromtimestamp(0, UTC)
    left = min(max(_END_OF_TIME_MS - int(since.total_seconds() * 1000), 0), _END_OF_TIME_MS - 1)
    return f"{left // 10**8:06}/{left % 10**8:08}"


def time_of(countdown: str) -> float:
    """Decode a `countdown` to seconds since the epoch."""
    return (_END_OF_TIME_MS - int(countdown.replace("/", ""))) / 1000


def catalog_key(part: str) -> str:
    """Where the catalog keeps its facts about the runs whose `countdown` begins with this part."""
    return f"index/catalog/{part}.json"


def _name_hash(name: str | None) -> str:
    return digest(name)[:10]


def _keys(row: RunRow, folder: str, lists: list[str], status: str = "", path: str = "") -> list[str]:
    parts = countdown(row.started_at), folder.removeprefix("runs/"), status, path
    return [
        f"index/{each}/{'!'.join((*parts, _name_hash(row.site), _name_hash(row.playbook)))}" for each in lists
    ]


def live_keys(row: RunRow, folder: str) -> list[str]:
    """Return the index keys that a run may have while it has not ended."""
    return _keys(row, folder, ["live", "waiting"])


def keys_of(row: RunRow, folder: str) -> list[str]:
    """Return the index keys that a run should have in its current status."""
    if row.status in LIVE:
        return live_keys(row, folder)[: 2 if row.status == "waiting" else 1]
    lists = ["all", f"status-{row.status}", f"path-{row.path}", f"site-{_name_hash(row.site)}"]
    lists += [f"playbook-{_name_hash(row.playbook)}"] if row.playbook else []
    return _keys(row, folder, lists, row.status, row.path)


@dataclass(frozen=True)
class Filter:
    """The conditions that a list of runs is filtered by."""

    status: frozenset[str] = frozenset()
    """The wanted statuses. An empty set matches every status."""
    site: str | None = None
    playbook: str | None = None
    path: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    cursor: str | None = None

    def lists(self) -> Iterator[str]:
        """Yield index lists that together hold every matching run, and usually few other runs."""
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
            yield (
                f"playbook-{_name_hash(self.playbook)}" if self.playbook else f"site-{_name_hash(self.site)}"
            )
        else:
            yield from ended or [f"path-{self.path}" if self.path else "all"]

    @cached_property
    def after(self) -> str:
        """The name after which all wanted entries sort. A `-` sorts after the `!` that ends a part."""
        return max(
            f"{self.cursor}-" if self.cursor else "", f"{countdown(self.until)}-" if self.until else ""
        )

    @cached_property
    def last(self) -> str:
        """The `countdown` of the earliest start time that is wanted."""
        return countdown(self.since or datetime.fromtimestamp(0, UTC))

    @cached_property
    def _name_hashes(self) -> tuple[str | None, str | None]:
        return self.site and _name_hash(self.site), self.playbook and _name_hash(self.playbook)

    def may_fit(self, entry: IndexEntry) -> bool:
        """Whether the entry's run may match. Only `fits`, which sees the record, can be sure."""
        site, playbook = self._name_hashes
        named = (not site or site == entry.site) and (not playbook or playbook == entry.playbook)
        return named and (not entry.status or self._is_wanted(entry.status, entry.path))

    def fits(self, row: RunRow) -> bool:
        named = (self.site or row.site, self.playbook or row.playbook) == (row.site, row.playbook)
        return named and self._is_wanted(row.status, row.path)

    def _is_wanted(self, status: str, path: str) -> bool:
        return (not self.status or status in self.status) and self.path in (None, path)
