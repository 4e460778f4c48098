"""Adds rules to `requests` in a site.yaml, unless one of them would hide a write of the site's playbooks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from deskhand.authoring.drafts import write_whole
from deskhand.authoring.yaml_edits import Item, indented, items_in, list_lines, pairs_in
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.requests.classification import covering_read_rule
from deskhand.guardrails.writes.patterns import fits_in_full, fits_url
from deskhand.guardrails.writes.rulings import HELD_BY_DRY_RUN
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.loading.site import load_site
from deskhand.playbooks.loading.yaml_nodes import parse_yaml, read_text
from deskhand.playbooks.site import RequestPattern, RequestRules, Site
from deskhand.runs.jobs import Record

RuleKind = Literal["reads", "noise"]


def add_rules(
    settings: Settings, name: str, rules: Mapping[RuleKind, Sequence[str]], writes: Sequence[Write] = ()
) -> Site:
    """Adds all the rules or none, and returns the changed site. No rule may match one of `writes`."""
    library = Library(settings.playbooks, os.environ)
    before, path = library.site(name), library.path(f"{name}/site")
    lines = read_text(path).splitlines()
    root = parse_yaml("\n".join(lines), path)
    sections = pairs_in(root, lines, len(lines))
    listed: dict[str, list[Item]] = {}
    if node := root.mapping().get("requests"):
        end = sections["requests"][1]
        ends = pairs_in(node, lines, end)
        listed = {key: items_in(each, lines, end and ends[key][1]) for key, each in node.mapping().items()}
    for kind, added in rules.items():
        for item in (Item.parse([f"- {rule}"]) for rule in added):
            if Item.of(item.node).lines not in [Item.of(each.node).lines for each in listed.get(kind, ())]:
                listed.setdefault(kind, []).append(item)
    comments = [line for line in sections.get("requests", ([], 0))[0] if line[:1] in ("#", "")]
    body = indented([line for kind, items in listed.items() for line in list_lines(kind, items)])
    parts = {key: text for key, (text, _) in sections.items()} | {"requests": [*comments, "requests:", *body]}
    text = "\n".join(line for part in parts.values() for line in part) + "\n"
    site = load_site(parse_yaml(text, path), name, os.environ)
    known = (*before.requests.reads, *before.requests.noise)
    for rule in (*site.requests.reads, *site.requests.noise):
        if rule not in known:
            _require_harmless(rule, site, library, writes)
    write_whole(path, text)
    return site


def add_rules_from_run(
    settings: Settings, record: Record, chosen: Mapping[RuleKind, Sequence[int]]
) -> dict[RuleKind, list[str]]:
    """Adds the rules of the dry run's requests that have these numbers, and returns those rules."""
    listed, site = {each.number: each for each in record.result.requests}, record.job.plan.site
    numbers = [number for each in chosen.values() for number in set(each)]
    for number in numbers:
        if number not in listed:
            raise DeskhandError(
                Code.INVALID_INPUT, f"There is no request {number}. The run has {len(listed)}."
            )
        if numbers.count(number) > 1:
            raise DeskhandError(Code.INVALID_INPUT, f"Request {number} cannot be both a read and noise.")
        if any(
            fits_url(r, listed[number].method, listed[number].url, site_origins(site))
            for r in site.requests.writes
        ):
            raise DeskhandError(
                Code.INVALID_INPUT, f"Request {number} is under requests.writes in site.yaml."
            )
    held = [
        Write(
            id="",
            kind="fetch",
            digest="",
            **each.model_dump(include={"method", "url", "operation", "fields"}),
        )
        for each in record.result.writes
        if each.note == HELD_BY_DRY_RUN
    ]
    rules = {kind: [listed[number].rule for number in each] for kind, each in chosen.items() if each}
    add_rules(settings, site.name, rules, held)
    return rules


def _require_harmless(rule: RequestPattern, site: Site, library: Library, writes: Sequence[Write]) -> None:
    def refusal(covered: str) -> DeskhandError:
        return DeskhandError(
            Code.INVALID_INPUT,
            f"No rule was added, since the one for {rule.method} {rule.url} would also match {covered}. "
            "If the requests differ, write a narrower rule in site.yaml, with body or only.",
        )

    for write in writes:
        if fits_in_full(rule, write, site_origins(site)):
            raise refusal(f"the job's write to {write.url}")
    alone = site.model_copy(update={"requests": RequestRules(reads=(rule,))})
    for name in library.playbooks():
        covered = False
        with suppress(DeskhandError):  # A playbook that does not load cannot run.
            listed = library.playbook(name).may_write if name.startswith(f"{site.name}/") else None
            covered = any(covering_read_rule(each.request, alone) for each in listed or ())
        if covered:
            raise refusal(f"an entry of may_write in {name}")
