"""A few facts about every run, kept in memory for searching, finding repeats and the overview.

The catalog is derived from the index and the records, so a run spends no time on it. It has one part for each
part of the index, which is about a day. A part is read when it is first needed. Its facts are also kept in
the store, so that each record is read only once, whichever process asks.
"""

import asyncio
import re
import time
import unicodedata
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from pydantic_core import from_json, to_json

from deskhand.core.base_model import digest
from deskhand.storage.buckets import StoreFailure
from deskhand.storage.faults import DamagedObject
from deskhand.storage.index import Filter, IndexEntry, catalog_key, countdown
from deskhand.storage.store import Store

LONGEST_TEXT = 2000
"""How many characters of each param, and of the directive, can be searched."""
_READS_AT_ONCE = 32
_TRUSTED_SECONDS = 3600
"""A part with no open run is listed again after this long, to notice the runs that have expired."""
_CLOCK_SKEW = timedelta(minutes=10)
_DECIMAL = re.compile(r"-?\d+\.\d+")
_GROUPED = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
Marks = frozenset[str]


class Facts(NamedTuple):
    text: str
    """The run's id, playbook, directive and params, folded for searching."""
    job: str
    """The run's `job_digest`. It is empty for a dry run and for a batch, which write nothing themselves."""
    is_batch: bool
    playbook: str | None
    duration_ms: int
    cost: float
    code: str | None
    marks: str
    """The `marks_of` the run's params, with spaces between them."""


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def plain(value: object) -> object:
    """A form that is equal for two values that a person would call the same: `12.5` and `12.50` are."""
    if isinstance(value, Mapping):
        return [(name, plain(value[name])) for name in sorted(value)]
    if isinstance(value, list):
        return [plain(each) for each in value]
    text = folded(str(value))
    return text.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(text) else text


def job_digest(site: str | None, playbook: str | None, directive: str | None) -> str:
    """A digest that is equal for the runs of one playbook, or else of one directive."""
    return digest(site, playbook or plain(directive))[:16]


def marks_of(params: Mapping[str, object]) -> Marks:
    """A digest of each param with its value, so that runs can be compared by some of their params."""
    return frozenset(digest(name, plain(value))[:12] for name, value in params.items())


def finder(word: str) -> Callable[[str], bool]:
    """Tests whether a text has the word, or has the same number written in another way."""
    readings = {word.replace(",", ".")} | ({word.replace(",", "")} if _GROUPED.fullmatch(word) else set())
    numbers = {str(plain(each)) for each in readings if _DECIMAL.fullmatch(each) or _GROUPED.fullmatch(word)}
    if not numbers:
        return lambda text: word in text
    padded = (re.escape(each) + ("0*" if "." in each else r"(?:\.0+)?") for each in numbers)
    same = re.compile(rf"(?<![\w.])(?:{'|'.join(padded)})(?!\w|\.\d)")
    return lambda text: word in text or (any(each in text for each in numbers) and bool(same.search(text)))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
    elif value:
        yield str(value)[:LONGEST_TEXT]


@dataclass
class _Part:
    facts: dict[str, Facts] = field(default_factory=dict)
    """By the name of the run's entry in the list `all`, or in `live` while the run has not ended."""
    trusted_until: float = float("-inf")
    is_loaded: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._parts: dict[str, _Part] = {}

    async def parts(self, wanted: Filter) -> AsyncGenerator[tuple[str, dict[str, Facts]]]:
        """Yield the up-to-date facts of each part within the filter's times, newest part first."""
        # A run gets its entry in `all` before it loses that in `live`, so this order misses none.
        live, doubted = await asyncio.gather(self._by_part("live"), self._by_part("status-needs_review"))
        present = countdown(datetime.now(UTC) - _CLOCK_SKEW).partition("/")[0]
        first, last = wanted.after.partition("/")[0], wanted.last.partition("/")[0]
        for name in sorted({*await self._store.children("index/all"), *live}):
            if first <= name <= last:
                part = self._parts.setdefault(name, _Part())
                is_open = name <= present or name in live or name in doubted
                async with part.lock:
                    if is_open or time.monotonic() > part.trusted_until:
                        await self._refresh(name, part, live.get(name, []))
                        part.trusted_until = time.monotonic() + (0 if is_open else _TRUSTED_SECONDS)
                yield name, part.facts

    async def search(self, wanted: Filter, query: str) -> AsyncGenerator[list[IndexEntry]]:
        """Yield the index entries of each run that has every word of the query, newest run first."""
        words = sorted(folded(query).split(), key=len, reverse=True) or [""]
        longest, *others = map(finder, words)
        async for part, facts in self.parts(wanted):
            names = [
                name
                for name, each in facts.items()
                if longest(each.text) and all(has(each.text) for has in others)
            ]
            for found in _by_run(part, names, wanted):
                yield found

    async def with_marks(
        self, wanted: Filter, job: str, sought: Collection[Marks]
    ) -> AsyncGenerator[tuple[Marks, list[IndexEntry]]]:
        """Yield each run of the job that has one of these sets of marks, with that set, newest run first.

        Every set must be of the same params.
        """
        known = Marks().union(*sought)
        async for part, facts in self.parts(wanted):
            fitting = {
                name: marks
                for name, each in facts.items()
                if each.job == job and (marks := known.intersection(each.marks.split())) in sought
            }
            for found in _by_run(part, [*fitting], wanted):
                yield fitting[found[0].key.rpartition("/")[2]], found

    async def batches(self, wanted: Filter) -> AsyncGenerator[list[IndexEntry]]:
        """Yield the index entries of each batch, newest first."""
        async for part, facts in self.parts(wanted):
            for found in _by_run(part, [name for name, each in facts.items() if each.is_batch], wanted):
                yield found

    async def _by_part(self, listed: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        async for names in self._store.in_order(f"index/{listed}", ""):
            for part, _, name in (each.partition("/") for each in names):
                found.setdefault(part, []).append(name)
        return found

    async def _refresh(self, name: str, part: _Part, live: list[str]) -> None:
        if not part.is_loaded:
            with suppress(ValueError, TypeError):  # A part that cannot be read is made anew.
                stored = from_json(await self._store.get(catalog_key(name)) or b"{}")
                part.facts = {entry: Facts(*facts) for entry, facts in stored.items()}
            part.is_loaded = True
        names = {*live, *await self._store.children(f"index/all/{name}")}
        missing = [each for each in names - part.facts.keys() if each.count("!") == 5]
        if not missing and part.facts.keys() <= names:
            return
        # A caller may still be going through the old facts, so they are replaced and not changed.
        facts = {entry: each for entry, each in part.facts.items() if entry in names}
        for start in range(0, len(missing), _READS_AT_ONCE):
            some = missing[start : start + _READS_AT_ONCE]
            read = await asyncio.gather(*(self._read(entry_in(name, each)) for each in some))
            facts |= {entry: each for entry, each in zip(some, read, strict=True) if each}
        added, part.facts = len(facts.keys() - part.facts.keys()), facts
        if added * 20 > len(facts):  # Reading a few records again costs less than storing the whole part.
            with suppress(StoreFailure, OSError):
                await self._store.put(catalog_key(name), to_json(facts))

    async def _read(self, entry: IndexEntry) -> Facts | None:
        """None unless the run's record is the one that the entry was made for."""
        try:
            stored = await self._store.listed_in(entry.folder)
        except DamagedObject:
            return None
        if not stored or countdown(stored.started_at) != entry.countdown:
            return None
        result = stored.result
        if entry.status not in ("", result.status):
            return None
        is_batch = await self._store.is_batch(result.run_id)
        params = {} if is_batch else stored.params
        job = job_digest(stored.site, result.playbook, result.directive)
        return Facts(
            text=folded(" ".join(_texts([result.run_id, result.playbook, result.directive, params]))),
            job="" if is_batch or stored.dry_run else job,
            is_batch=is_batch,
            playbook=result.playbook,
            duration_ms=result.duration_ms,
            cost=result.usage.cost,
            code=result.error.code if result.error else None,
            marks=" ".join(marks_of(params)),
        )


def entry_in(part: str, name: str) -> IndexEntry:
    """The index entry for a name in a part's facts. Only an entry of `all` has a status."""
    return IndexEntry.of("all" if name.split("!")[2] else "live", f"{part}/{name}")


def _by_run(part: str, names: list[str], wanted: Filter) -> Iterator[list[IndexEntry]]:
    entries = (entry_in(part, name) for name in sorted(names) if f"{part}/{name}" > wanted.after)
    fitting = (entry for entry in entries if entry.countdown <= wanted.last and wanted.may_fit(entry))
    return ([*found] for _, found in groupby(fitting, lambda entry: entry.position))
