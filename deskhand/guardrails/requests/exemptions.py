"""Decides between a `reads` or `noise` rule and an entry of `may_write`, where a request fits both."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from deskhand.core.base_model import Model
from deskhand.guardrails.writes.patterns import dotted, fits, fits_route, fits_url, values_of
from deskhand.guardrails.writes.selectors import names_its_control
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.playbook import WriteRule
from deskhand.playbooks.site import RequestPattern

Claim = Literal["none", "address", "unclear", "write"]
"""How far `may_write` is for a request: not at all, only for its address, perhaps, or certainly."""
_STRENGTH: tuple[Claim, ...] = ("none", "address", "unclear", "write")


class JobWrites(NamedTuple):
    """The entries of `may_write` that apply now, with their values filled in."""

    rules: Sequence[WriteRule] = ()
    dry_run: bool = False


class Exemption(Model):
    """A request that a `reads` or `noise` rule fitted, although it is a form or may be the job's write."""

    write: Write
    section: Literal["reads", "noise"]
    rule: str
    """The rule, as it would be written in site.yaml."""
    claim: Claim
    withheld: bool = False
    """A dry run did not send it, although the rule is under `reads`."""
    step: str = ""

    @property
    def may_have_written(self) -> bool:
        """Whether the request went out unrecorded to an address of `may_write`."""
        return self.section == "reads" and not self.withheld and self.claim != "none"

    def __str__(self) -> str:
        what = "The form" if self.write.kind == "page" else "The request"
        request = f"{what} {self.write.method} {self.write.route[1]}" + f" of step {self.step}" * bool(
            self.step
        )
        rule = f"`{self.rule}` under requests.{self.section} in site.yaml"
        if self.withheld:
            return (
                f"{request} was not sent: it fits both may_write and {rule}, by which a run sends it "
                "unrecorded. Narrow that rule with exactly or script_only."
            )
        fate = "was sent unrecorded" if self.section == "reads" else "was dropped"
        return f"{request} {fate}, since it fits {rule}. If it is the job's write, narrow that rule."


def claim_on(write: Write, rule: RequestPattern, job: Sequence[WriteRule], origins: Collection[str]) -> Claim:
    """Returns the strongest claim that an entry of `may_write` has on a request that fits `rule`."""
    return max((_claim(write, rule, each, origins) for each in job), key=_STRENGTH.index, default="none")


def _claim(write: Write, rule: RequestPattern, entry: WriteRule, origins: Collection[str]) -> Claim:
    wanted, is_form = entry.request, write.kind == "page"
    if not fits_route(wanted, write, origins):
        return "none"
    if not fits(wanted, write, origins) or (entry.form_only and not is_form):
        return "address"
    if _tests_button(wanted, write) and not _tests_button(rule, write):
        return "write"
    if _singles_out(rule, wanted, write, origins):
        return "address"
    identifies = bool(wanted.body or wanted.operation or entry.form_only)
    if identifies and rule.only is None and rule.body.items() <= wanted.body.items():
        return "write"  # The rule tests nothing that the entry does not.
    if not is_form:
        # An autosave has the values of the save, so a field that the rule tests may be all that differs.
        return "unclear" if identifies or not (rule.body or rule.only is not None) else "address"
    # Unless the pressed button is known, the field that the rule tests may be that button.
    return "write" if identifies and write.button is not None else "unclear"


def _tests_button(pattern: RequestPattern, write: Write) -> bool:
    button = {write.button: [""]} if write.button else {}
    return any(values_of(name, button) for name in pattern.body)


def _singles_out(
    rule: RequestPattern, wanted: RequestPattern, write: Write, origins: Collection[str]
) -> bool:
    """Whether the rule describes this very kind of request, and not just something that a save has too."""
    if rule.script_only or rule.exactly is not None or (rule.operation and not wanted.operation):
        return True
    if _has_narrower_address(rule, wanted, write, origins) or _tests_button(rule, write):
        return True
    if names_its_control(rule.body.keys() - wanted.body.keys(), write):
        return True
    if rule.only is None:
        return False
    # `only` also fits a form that lacks some of its fields, such as the one that marked a preview.
    listed, sent = {dotted(name) for name in rule.only if "*" not in name}, set(map(dotted, write.fields))
    return write.kind != "page" or dotted(write.button or "") in listed or (bool(listed) and listed <= sent)


def _has_narrower_address(
    rule: RequestPattern, wanted: RequestPattern, write: Write, origins: Collection[str]
) -> bool:
    """Whether the rule's address leaves out part of the entry's, and has no part that the entry's lacks."""

    def covers(outer: RequestPattern, inner: RequestPattern) -> bool:
        site = re.match(r"[^/]*//[^/]*|", write.url)
        url = f"{site[0] if site else ''}{inner.url}" if inner.url.startswith("/") else inner.url
        return fits_url(outer, write.method, url, origins)

    return not covers(rule, wanted) and (covers(wanted, rule) or "?" in rule.url)
