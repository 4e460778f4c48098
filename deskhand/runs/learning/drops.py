"""Derives a learned playbook's `drop`: the requests of its pages that the job can do without."""

from collections.abc import Iterable, Sequence

from deskhand.core.results import SeenRequest, WriteResult
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.patterns import fits_route
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.templates import literal
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import Directive
from deskhand.runs.learning.may_write import OFTEN


def with_unneeded_dropped(
    playbook: Playbook,
    unlisted: Sequence[SeenRequest],
    blocked: Sequence[WriteResult],
    writes: Sequence[Write],
    site: Site,
) -> Playbook:
    """Drops the scripts' requests that a dry run found `unlisted`, if the job does not need them.

    That holds for one that the page sent by itself, and for one that was `blocked` in the agent's run.
    """
    addresses = Addresses(site.url, Directive())

    def pattern(request: SeenRequest | WriteResult) -> RequestPattern:
        operation = request.operation and literal(request.operation)
        return RequestPattern(method=request.method, url=addresses.pattern(request.url), operation=operation)

    harmless = [pattern(each) for each in blocked]
    scripts = (each for each in unlisted if each.kind != "page")
    found = [pattern(each) for each in scripts if not each.by_action or pattern(each) in harmless]
    if _with_drops(playbook, found, writes, site) == playbook:
        return playbook
    # A final `*` matches all the rest, so such a page's later requests could use up the job's own entry.
    below = [
        RequestPattern(method=rule.request.method, url=f"{rule.request.url}/*")
        for rule in playbook.may_write or ()
        if rule.request.url.endswith("/*") and "${" not in rule.request.url
    ]
    return _with_drops(playbook, [*found, *harmless, *below], writes, site)


def with_own_writes_dropped(playbook: Playbook, writes: Sequence[Write], site: Site) -> Playbook:
    """Moves the pages' own writes, such as the refresh of a form, from `may_write` to `drop`."""
    own = [rule.request for rule in playbook.may_write or () if rule.times == OFTEN]
    dropped = _with_drops(playbook, [each for each in own if not each.body], writes, site)
    rules = tuple(rule for rule in playbook.may_write or () if rule.request not in dropped.drop)
    return dropped.model_copy(update={"may_write": rules})


def _with_drops(
    playbook: Playbook, patterns: Iterable[RequestPattern], writes: Sequence[Write], site: Site
) -> Playbook:
    """Adds the patterns, except those that would also drop one of the job's `writes`."""
    drop, origins = list(playbook.drop), site_origins(site)
    for each in patterns:
        if each not in drop and not any(fits_route(each, write, origins) for write in writes):
            drop.append(each)
    return playbook.model_copy(update={"drop": tuple(drop)})
