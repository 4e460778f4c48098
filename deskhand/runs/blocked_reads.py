"""Requests that were blocked in a job that only reads: asking a person to allow one, and the rule for it."""

from datetime import timedelta
from urllib.parse import urlsplit

from deskhand.core.results import Waiting
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.deeds import deeds_of
from deskhand.guardrails.writes.ledger import AGENT_KEY, Entry
from deskhand.guardrails.writes.patterns import fits, fits_in_full, pattern_for, rule_line
from deskhand.guardrails.writes.selectors import selector_of
from deskhand.playbooks.site import Site
from deskhand.runs.context import RunContext
from deskhand.runs.decisions import AllowedRead, Question
from deskhand.runs.status import spell_out

_WAIT = timedelta(minutes=15)
_MOST_RULES = 5


async def ask_to_allow(run: RunContext, address: str) -> str | None:
    """Waits for a person to allow a blocked request as a read. Returns why no one is asked, or None."""
    try:
        path = urlsplit([*address.split(), ""][-2].rstrip(":")).path
    except (ValueError, IndexError):
        path = ""
    named = [entry for entry in _blocked(run) if urlsplit(entry.write.url).path == path]
    if not named:
        return "No request to that URL was blocked, of those that a person could allow as a read."
    read, write = _rule_for(named[-1], run), named[-1].result()
    question = (
        f"Does this request only read? {spell_out(write)[:1000]}. If you approve, all that fit "
        f"`{read.line}` pass unchecked until the run ends. "
        "For later runs, add that to requests.reads in site.yaml."
    )
    # With a `write`, people would be asked only whether to send this one request.
    waiting = Waiting(kind="approval", step=AGENT_KEY, question=question, expires_at=run.now() + _WAIT)
    await run.wait_for_reply(Question(waiting=waiting, read=read), keep_page=True)
    return None


def advice_on_blocked(run: RunContext) -> str:
    """Returns what to add to the error of a job that failed while requests of its pages were blocked."""
    scripts = [entry for entry in _blocked(run) if entry.write.kind != "page"]
    latest = list({entry.write.route: entry for entry in scripts}.values())[-_MOST_RULES:]
    lines = "".join(dict.fromkeys(f"\n      - {_rule_for(entry, run).line}" for entry in latest))
    advice = "\nRequests of the page were blocked. Add those that change nothing to site.yaml:"
    return f"{advice}\n  requests:\n    reads:{lines}" if lines and run.scope in ("read", "navigate") else ""


def _blocked(run: RunContext) -> list[Entry]:
    origins, allowed = site_origins(run.site), [each.pattern for each in run.state.allowed_reads]
    return [
        entry
        for entry in run.state.ledger.in_state("blocked")
        if _may_be_a_read(entry, run.site)
        and not any(fits_in_full(each, entry.write, origins) for each in allowed)
    ]


def _may_be_a_read(entry: Entry, site: Site) -> bool:
    """The site's own rules, and any sign of a change, outrank a person's quick yes."""
    write, origins = entry.write, site_origins(site)
    listed = (*site.requests.writes, *(rule.request for rule in site.approve))
    return (
        origin_of(write.url) in origins
        and write.kind != "beacon"
        and write.method in ("POST", "WS")
        and not (write.cause and write.cause.leaks)
        and not deeds_of(write)
        and not any(fits(pattern, write, origins) for pattern in listed)
    )


def _rule_for(entry: Entry, run: RunContext) -> AllowedRead:
    pattern = pattern_for(entry.write, site_origins(run.site), selector_of(entry.write))
    return AllowedRead(pattern=pattern, line=rule_line(pattern))
