"""Sums up each playbook's recent runs by day, from the catalog, and says which playbooks are failing."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from statistics import median
from typing import NamedTuple

from deskhand.core.base_model import Model
from deskhand.core.errors import Code
from deskhand.storage.catalog import Catalog, Facts, entry_in
from deskhand.storage.index import Filter, time_of

LATEST = 5
"""How many of a playbook's newest runs are compared with those before them."""
_A_PERSONS_DOING = (Code.APPROVAL_DENIED, Code.WAIT_EXPIRED, Code.STOPPED)


class Figures(Model):
    runs: int = 0
    succeeded: int = 0
    failed: int = 0
    """Includes `needs_review`. A run that a person stopped, denied or left unanswered counts as neither."""
    healed: int = 0
    handoffs: int = 0
    median_ms: int | None = None
    """Of the runs that succeeded."""
    cost: float = 0


class Failing(Model):
    """`failed` of the `latest` runs failed, against `failed_before` of the `before` that came earlier."""

    failed: int
    latest: int
    failed_before: int
    before: int
    code: str | None
    """The most frequent error among the latest."""


class PlaybookTrend(Model):
    playbook: str | None
    """None for the jobs that the agent did."""
    total: Figures
    days: list[Figures]
    failing: Failing | None


class Overview(Model):
    days: list[date]
    playbooks: list[PlaybookTrend]
    """Those that have begun to fail come first, then the other failing ones, then the busiest."""


class _Run(NamedTuple):
    day: date
    path: str
    succeeded: bool | None
    facts: Facts


async def overview(catalog: Catalog, now: datetime, days: int) -> Overview:
    """`now` has the time zone in which days are counted."""
    dates = [now.date() - timedelta(days=back) for back in reversed(range(days))]
    wanted = Filter(since=datetime.combine(dates[0], time.min, now.tzinfo))
    parts = [each async for each in catalog.parts(wanted)]

    def summed_up() -> Overview:
        by_playbook: dict[str | None, list[_Run]] = {}
        for run in _ended_runs(parts, now.tzinfo):
            if dates[0] <= run.day <= dates[-1]:
                by_playbook.setdefault(run.facts.playbook, []).append(run)
        trends = [_trend(playbook, runs, dates) for playbook, runs in by_playbook.items()]
        return Overview(days=dates, playbooks=sorted(trends, key=_urgency, reverse=True))

    return await asyncio.to_thread(summed_up)


def _ended_runs(parts: Sequence[tuple[str, dict[str, Facts]]], zone: tzinfo | None) -> Iterator[_Run]:
    """Newest first, each once, and without dry runs and batches."""
    seen = set[str]()
    for part, facts in parts:
        entries = [(entry_in(part, name), each) for name, each in facts.items() if each.job]
        # A run that was reviewed may still have its entry from before the verdict.
        entries.sort(key=lambda pair: (pair[0].position, pair[0].status == "needs_review"))
        for entry, each in entries:
            if entry.status and entry.name not in seen:
                seen.add(entry.name)
                day = datetime.fromtimestamp(time_of(entry.countdown), zone).date()
                succeeded = None if each.code in _A_PERSONS_DOING else entry.status == "succeeded"
                yield _Run(day, entry.path, None if entry.status == "stopped" else succeeded, each)


def _trend(playbook: str | None, runs: list[_Run], dates: list[date]) -> PlaybookTrend:
    by_day: dict[date, list[_Run]] = {day: [] for day in dates}
    for run in runs:
        by_day[run.day].append(run)
    days = [*map(_figures, by_day.values())]
    return PlaybookTrend(playbook=playbook, total=_figures(runs), days=days, failing=_failing(runs))


def _figures(runs: list[_Run]) -> Figures:
    times = [run.facts.duration_ms for run in runs if run.succeeded]
    return Figures(
        runs=len(runs),
        succeeded=len(times),
        failed=sum(run.succeeded is False for run in runs),
        healed=sum(run.path == "healed" for run in runs),
        handoffs=sum(run.path == "handoff" for run in runs),
        median_ms=round(median(times)) if times else None,
        cost=sum(run.facts.cost for run in runs),
    )


def _failing(runs: list[_Run]) -> Failing | None:
    """A playbook is failing if two of its latest runs failed, or its newest did and it has only a few."""
    judged = [run for run in runs if run.succeeded is not None]
    latest, before = judged[:LATEST], judged[LATEST:]
    codes = [run.facts.code for run in latest if not run.succeeded]
    if not codes or (len(codes) < 2 and (before or latest[0].succeeded)):
        return None
    if all(run.succeeded for run in latest[:3]):
        return None
    return Failing(
        failed=len(codes),
        latest=len(latest),
        failed_before=sum(not run.succeeded for run in before),
        before=len(before),
        code=Counter(codes).most_common(1)[0][0],
    )


def _urgency(trend: PlaybookTrend) -> tuple[bool, float, int]:
    found = trend.failing
    rise = found.failed / found.latest - found.failed_before / max(found.before, 1) if found else 0
    return bool(found), rise, trend.total.runs
