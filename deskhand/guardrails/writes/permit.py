"""Whether a write may go out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from deskhand.core.errors import DeskhandError
from deskhand.guardrails.intent.deeds import Deed, deeds_of, words_of
from deskhand.guardrails.intent.scope import Scope
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.writes.ledger import Actor, Approved, Entry, Ledger
from deskhand.guardrails.writes.patterns import (
    advice_to_list,
    differences,
    fits,
    fits_route,
    line_for,
    values_of,
)
from deskhand.guardrails.writes.timestamps import is_clock
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.playbook import WriteRule
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Approval
from deskhand.playbooks.values import Values, bind

_FRESH_NAME = re.compile(r"\b(?:nonce|timestamp|ts|idempotency|(?:request|mutation|trace|correlation) id)\b")
NO_FORM = "a script sent it, and may_write has form_only"

Remaining = Literal["reads", "input", "checks"]
"""Steps that rely on all that a page shows; or else steps that give it input; or else only checks."""


@dataclass(frozen=True)
class Permit:
    site: Site
    rules: tuple[WriteRule, ...] | None
    """None where any write to the site may go out, once."""
    values: Values
    scope: Scope = "interact"
    dry_run: bool = False
    source: str = "may_write"
    """Where the rules come from, for the message."""
    ordered: tuple[Deed, ...] | None = None
    """Set for the agent. With no rules, any other risky write of its waits for approval."""
    guessed: bool = False
    """A model chose the playbook, so its rules are no sign that a risky write was asked for."""
    remaining: Remaining = "reads"
    """What the playbook has left to do after this step."""


@dataclass(frozen=True)
class Allow:
    rule: int | None
    approved: Approved | None = None


@dataclass(frozen=True)
class NeedsApproval:
    approval: Approval


@dataclass(frozen=True)
class Preview:
    pass


@dataclass(frozen=True)
class Refuse:
    why: str
    fails_step: bool = True
    after_the_job: bool = False
    """The page sent it by itself after the job's last write, so the checks decide the status."""


def judge(
    write: Write, actor: Actor, ledger: Ledger, permit: Permit
) -> Allow | NeedsApproval | Preview | Refuse:
    landed = ledger.landed_beside(actor)
    if refusal := _repeat(write, actor, landed, permit):
        return refusal
    rule = _rule(write, actor, landed, permit)
    if isinstance(rule, Refuse):
        stray = rule.fails_step and _follows_the_job(write, actor, landed, permit)
        return Refuse(rule.why, fails_step=False, after_the_job=True) if stray else rule
    incidental = write.kind == "beacon" and rule is None
    if doubted := ledger.in_doubt():
        earlier = doubted[0].write
        return Refuse(f"it is not known yet whether {earlier.method} {earlier.url} landed", not incidental)
    if permit.dry_run:
        return Refuse("this is a dry run", fails_step=False) if incidental else Preview()
    for approved in ledger.approved:
        if approved.key == actor.key and approved.write.route == write.route:
            return _held_to(approved, write) or Allow(rule, approved)
    approval = _approval(write, rule, permit) or _second_payment(write, ledger, permit)
    return NeedsApproval(approval) if approval else Allow(rule)


def _follows_the_job(write: Write, actor: Actor, landed: list[Entry], permit: Permit) -> bool:
    """Whether a script sent it, with none of the run's input, once the job had sent its last write."""
    if write.kind == "page" or write.carries_input or permit.remaining == "reads" or not permit.rules:
        return False
    sent = [entry for entry in landed if entry.rule is not None and entry.actor.round == actor.round]
    # A second request to a listed address is the page doing the job's write again, or another part of it.
    origins = site_origins(permit.site)
    if any(fits_route(request, write, origins) for _, _, request in _bound(permit)):
        return False
    return bool(sent) and (permit.remaining == "checks" or is_used_up(permit.rules, actor, landed))


def is_used_up(rules: Sequence[WriteRule], actor: Actor, landed: list[Entry]) -> bool:
    """Whether these rules allow no further write in the actor's round."""
    return all(_times_used(index, actor, landed) >= rule.times for index, rule in enumerate(rules))


def _bound(permit: Permit) -> Iterator[tuple[int, WriteRule, RequestPattern]]:
    for index, rule in enumerate(permit.rules or ()):
        try:
            request = bind(rule.request, permit.values)
        except DeskhandError:
            continue  # It names a value that no step has stored yet.
        yield index, rule, request


def _repeat(write: Write, actor: Actor, landed: list[Entry], permit: Permit) -> Refuse | None:
    for entry in landed:
        earlier = entry.actor
        if entry.write.route != write.route:
            continue
        same_step = earlier.key == actor.key
        same_attempt = same_step and earlier.attempt == actor.attempt
        if earlier.repeatable and not same_attempt:
            continue
        if same_attempt and entry.write.digest == write.digest:
            return Refuse("it was sent already", fails_step=False)
        if same_attempt and permit.rules is None and _is_restamped(entry.write, write):
            return Refuse("it was sent already, with another timestamp or nonce", fails_step=False)
        # The answer to a form is its page, so a reload of that page sends the form again.
        reloaded = write.kind == "page" and not entry.location and entry.write.digest == write.digest
        if reloaded and permit.rules is None and earlier.round == actor.round:
            return Refuse(
                f"step {earlier.step} sent the same. To allow that, list it in may_write with times"
            )
        # A body carries timestamps and fresh ids, so a second try is known by its route alone.
        retried = same_step and (actor.handoff or not same_attempt)
        # The agent may redo an earlier step's work or do a later one's, and no `times` counts it.
        uncounted = permit.rules is None or entry.rule is None
        overlaps = (actor.handoff or earlier.handoff) and earlier.round == actor.round and uncounted
        if retried or overlaps:
            why = f"step {earlier.step} has sent such a request already"
            return Refuse(why, fails_step=write.kind != "beacon")
    return None


def _is_restamped(earlier: Write, write: Write) -> bool:
    """Whether a form or a risky request differs only in what a page makes anew each time."""
    before, now = earlier.fields, write.fields
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    fresh = all(
        _FRESH_NAME.search(words_of(name)) or all(is_clock(each, write.at) for each in now.get(name) or [""])
        for name in changed
    )
    return bool(changed) and fresh and (write.kind == "page" or bool(deeds_of(write)))


def _rule(write: Write, actor: Actor, landed: list[Entry], permit: Permit) -> int | Refuse | None:
    """The index of the rule that lets this write through, or None where there are no rules."""
    origins = site_origins(permit.site)
    if origin_of(write.url) not in origins:
        return Refuse(f"its origin is not the site's. To allow it, add {origin_of(write.url)} to origins")
    if permit.scope in ("read", "navigate"):
        return _unlisted(write, f'the scope "{permit.scope}" allows no write', permit)
    if write.cause and write.cause.leaks:
        return Refuse("it carries a password in a field that is not for one")
    if permit.scope == "fill_form" and not (write.cause.filled if write.cause else write.kind == "page"):
        return _unlisted(write, 'the scope "fill_form" allows only the submitting of a filled form', permit)
    if permit.rules is None:
        unwanted = write.kind == "beacon" and _is_unasked(write, permit)
        return Refuse("the job does not ask for it", fails_step=False) if unwanted else None
    near: Refuse | None = None
    for index, rule, request in _bound(permit):
        if not fits_route(request, write, origins):
            continue
        if rule.form_only and write.kind != "page":
            near = Refuse(NO_FORM, fails_step=False)
        elif not fits(request, write, origins):
            # A form sends the name of the button that was pressed, and its autosave has none.
            lacks = write.kind == "fetch" and not all(values_of(name, write.fields) for name in request.body)
            advice = _autosave_advice("If it is a form's autosave", rule) * lacks
            near = near or Refuse(
                f"it is not what may_write allows: {'; '.join(differences(request, write))}{advice}"
            )
        elif _times_used(index, actor, landed) < rule.times:
            return index
        else:
            near = Refuse(f"{permit.source} allows it {rule.times} time(s), and that is used up")
    refusal = near or _unlisted(write, f"it is not in {permit.source}", permit)
    last = landed[-1] if landed and permit.source == "may_write" and refusal.fails_step else None
    if not (last and last.state == "answered" and last.actor.round == actor.round and last.rule is not None):
        return refusal
    if (last.write.kind, write.kind) == ("fetch", "page"):
        doubt = f"A script sent {last.write.url} before this form. If that was an autosave"
    elif (last.write.kind, write.kind, last.write.route) == ("page", "fetch", write.route):
        doubt = "A script sent it after the form. If it is an autosave"
    else:
        return refusal
    advice = _autosave_advice(doubt, permit.rules[last.rule])
    return refusal if refusal.why.endswith("form_only: true") else Refuse(refusal.why + advice)


def _autosave_advice(doubt: str, rule: WriteRule) -> str:
    line = f"{rule.request.method} {rule.request.url}"
    return f"\n{doubt}, drop such requests with this line:\n  - request: {line}\n    form_only: true"


def _is_unasked(write: Write, permit: Permit) -> bool:
    return permit.ordered is not None and bool(deeds_of(write) - set(permit.ordered))


def _times_used(rule: int, actor: Actor, landed: list[Entry]) -> int:
    return sum(
        entry.rule == rule and entry.actor.round == actor.round
        for entry in landed
        # A repeatable step that is run again takes the place of its earlier attempt.
        if not (
            entry.actor.repeatable and entry.actor.key == actor.key and entry.actor.attempt != actor.attempt
        )
    )


def _unlisted(write: Write, why: str, permit: Permit) -> Refuse:
    origins = site_origins(permit.site)
    advice = f"{why}.\n{advice_to_list(write, origins)}"
    if permit.rules is not None:
        line = line_for(write, origins)
        advice += f"\nIf it is part of the job, add to the playbook:\n  may_write:\n    - {line}"
    return Refuse(why, fails_step=False) if write.kind == "beacon" else Refuse(advice)


def _approval(write: Write, rule: int | None, permit: Permit) -> Approval | None:
    origins = site_origins(permit.site)
    wanted = [listed.approval for listed in permit.site.approve if fits(listed.request, write, origins)]
    if permit.rules and rule is not None and (own := permit.rules[rule].approve):
        wanted.append(own)
    if (permit.rules is None or permit.guessed) and _is_unasked(write, permit):
        wanted.append(Approval())
    # The site's rules come first, since they bind every run. One that names its approvers wins.
    needed = [approval for approval in wanted if needs_approval(approval, permit, write)]
    return next((approval for approval in needed if approval.by), needed[0] if needed else None)


def _second_payment(write: Write, ledger: Ledger, permit: Permit) -> Approval | None:
    """The agent moves money on one route again. With no rules, only a person can tell it from a repeat."""
    if (
        permit.ordered is None
        or permit.rules is not None
        or not deeds_of(write) & {"pay", "refund", "transfer"}
    ):
        return None
    return Approval() if any(entry.write.route == write.route for entry in ledger.binding()) else None


def needs_approval(approval: Approval, permit: Permit, write: Write | None = None) -> bool:
    """True also where the condition cannot be worked out: then a person decides."""
    if approval.when is None:
        return True
    try:
        when = bind(approval.when, permit.values)
        found = values_of(when.field, write.fields) if write and when.field else [when.value]
        return not found or any(value is None or compare(value, when, permit.site.locale) for value in found)
    except DeskhandError:
        return True


def _held_to(approved: Approved, write: Write) -> Refuse | None:
    if write.digest == approved.write.digest:
        return None
    before, now = approved.write.fields, write.fields
    changed = [name for name in sorted(before | now) if before.get(name) != now.get(name)]
    if changed and set(changed) <= set(approved.ignoring):
        return None
    told = [
        f"{name} is {', '.join(now.get(name, ['missing']))}, not {', '.join(before.get(name, ['missing']))}"
        for name in changed
        if name not in approved.ignoring
    ]
    return Refuse(f"it differs from the write that was approved: {'; '.join(told) or 'its body has changed'}")
