"""Decides whether a write may go out: it is allowed, refused, or held for an approval or a dry run.

The run gives each attempt an `Authority`. The worker passes each write that the gate holds to `Rulings.rule`,
which asks `judge` and records the ruling in the ledger. Nothing here does I/O.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from deskhand.core.base_model import Model
from deskhand.core.errors import DeskhandError
from deskhand.core.job_plans import Bound, Deed, Scope
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.guardrails.requests.bodies import is_timestamp
from deskhand.guardrails.requests.exemptions import JobWrites
from deskhand.guardrails.writes.binding import Binding, Unasked, Unbound, bind_to_plan
from deskhand.guardrails.writes.deeds import MOVES_MONEY, deeds_of, words_of
from deskhand.guardrails.writes.ledger import (
    AGENT_KEY,
    Actor,
    Approved,
    Entry,
    Ledger,
    intended_writes,
    is_ping,
)
from deskhand.guardrails.writes.patterns import (
    advice_to_list,
    differences,
    fits,
    fits_route,
    line_for,
    values_of,
)
from deskhand.guardrails.writes.selectors import names_a_handler, selector_of
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.conditions import compare
from deskhand.playbooks.playbook import WriteRule
from deskhand.playbooks.site import RequestPattern, Site
from deskhand.playbooks.steps import Approval
from deskhand.playbooks.values import Values, bind

ENDING = "the run is ending"
HELD_BY_DRY_RUN = "held back by the dry run"
_FRESH_NAME = re.compile(r"\b(?:nonce|timestamp|ts|idempotency|(?:request|mutation|trace|correlation) id)\b")
_ASK = "If the job does need it, a person can be asked with ask_person"
NO_FORM = "a script sent it, and may_write has form_only"
COPY = "it was sent already"
DROPPED = "the playbook has it under drop"

Remaining = Literal["reads", "input", "checks"]
"""What a playbook has left to do: steps that read the page, or else steps that give input, or only checks."""


@dataclass(frozen=True)
class Permit:
    """The rules under which a step may write."""

    site: Site
    rules: tuple[WriteRule, ...] | None
    """The rules of `may_write`. None allows any write to the site, once."""
    values: Values
    scope: Scope = "interact"
    dry_run: bool = False
    source: str = "may_write"
    """What a refusal calls the rules."""
    ordered: tuple[Deed, ...] | None = None
    """For the agent, the risky actions that its job asks for. With no rules, any other needs approval."""
    guessed: bool = False
    """A model chose the playbook, so the playbook's rules do not show that a risky write was asked for."""
    remaining: Remaining = "reads"
    """What the playbook has left to do after this step."""
    binding: Binding | None = None
    """For an agent with no playbook, the plan that each write must be tied to."""
    drop: tuple[RequestPattern, ...] = ()
    """The requests of a page's scripts that the playbook does without."""


class Permission(Model):
    """The step that a write is attributed to, and the rules that authorize it."""

    actor: Actor
    permit: Permit


class Authority(Model):
    """Everything that a worker needs to rule on the writes of one attempt."""

    current: Permission
    previous: Permission | None = None
    """The permission of the page's last action. It applies to a write that comes before this attempt acts."""
    ledger: Ledger
    """An excerpt of the run's ledger, with only the entries that can affect a ruling."""
    ending: bool = False
    """The run was stopped, and is only checking what it has written. No write may go out."""

    @classmethod
    def of(
        cls, current: Permission, previous: Permission | None, ledger: Ledger, *, ending: bool
    ) -> "Authority":
        actors = [each.actor for each in (current, previous) if each]
        # An agent's writes are compared with all others of the run.
        everything = any(actor.handoff or actor.key.startswith(AGENT_KEY) for actor in actors)
        entries = ledger.entries if everything else ledger.beside(*actors, with_doubts=True)
        relevant = [entry.model_copy() for entry in entries if entry.may_have_landed]
        excerpt = Ledger(entries=relevant, approved=[*ledger.approved], next_marker=ledger.next_marker)
        return cls(current=current, previous=previous, ledger=excerpt, ending=ending)


@dataclass(frozen=True)
class Allow:
    """The write may go out, under the `may_write` rule with this index if there are rules."""

    rule: int | None
    approved: Approved | None = None
    bound: Bound | None = None


@dataclass(frozen=True)
class NeedsApproval:
    """The write must wait for a person's approval."""

    approval: Approval


@dataclass(frozen=True)
class Preview:
    """The write would be allowed, but this is a dry run."""


@dataclass(frozen=True)
class Refuse:
    """The write may not go out."""

    why: str
    fails_step: bool = True
    after_the_job: bool = False
    """The page sent the write by itself after the job's last write, so the checks decide the status."""
    unlisted: bool = False
    """The only fault is that no rule of `may_write` is for this request."""


class HeldWrite(Model):
    """A write that was held back for an approval, or for a dry run if `approval` is None."""

    entry: Entry
    approval: Approval | None


@dataclass(frozen=True)
class Refusal:
    """What the gate is told about a write that does not go out, whether it is refused or held."""

    why: str
    fails_step: bool
    halts: bool = False
    """The attempt ends here and the run takes over, for an approval, a dry run or a stop."""


class Rulings:
    """The rulings of one attempt. The run records them as they are, and never works them out again."""

    def __init__(self, authority: Authority) -> None:
        self._current, self._previous = authority.current, authority.previous
        self._permitted = authority.current
        self._unreported: list[Entry] = []
        self.ledger = authority.ledger
        self._ending = authority.ending
        self.held: HeldWrite | None = None

    def begin_action(self, action: str, *, opens: bool) -> None:
        """Attributes the following writes to this action. The agent does many actions in one attempt."""
        actor = self._permitted.actor.model_copy(update={"action": action, "opens": opens})
        self._current = self._permitted.model_copy(update={"actor": actor})

    def end_action(self, answers: Iterable[Answer], *, acted: bool) -> None:
        """Records the answers to the action's writes."""
        self.ledger.record_answers(answers)
        if acted:
            self._previous = self._current

    def rule(self, write: Write, *, late: bool, by_action: bool = False) -> Entry | Refusal:
        """Rules on a write.

        If an entry is returned, the write may go out once its marker is in the store. A `late` write came
        while no action was under way, and is attributed to the previous action. `by_action` is a guess
        that a step's input set the write off, which is only reported.
        """
        permission = (late and self._previous) or self._current
        actor, ledger = permission.actor, self.ledger
        if not self._ending and (noted := self._note_unlisted(write, permission, by_action=by_action)):
            return noted
        if self._ending or self.held:
            why = ENDING if self._ending else "an earlier write is held back"
            self._to_report(ledger.block(write, actor, why))
            return Refusal(why, fails_step=write.kind != "beacon", halts=True)
        match judge(write, actor, ledger, permission.permit, late=late):
            case Allow(rule, approved, bound):
                entry = self._to_report(ledger.accept(write, actor, rule, approved=bool(approved)))
                entry.unprompted, entry.bound = late or entry.on_load, bound
                return entry
            case Refuse(why, fails_step, after_the_job):
                entry = self._to_report(ledger.block(write, actor, why.partition("\n")[0]))
                entry.advice = why if after_the_job else None
                return Refusal(why, fails_step)
            case NeedsApproval(approval):
                return self._hold(write, actor, "held back for approval", approval)
            case Preview():
                return self._hold(write, actor, HELD_BY_DRY_RUN, None)

    def _note_unlisted(self, write: Write, permission: Permission, *, by_action: bool) -> Refusal | None:
        """In a playbook's dry run, blocks a request that needs a rule. The step goes on where it can."""
        actor, permit = permission.actor, permission.permit
        is_the_agents = actor.handoff or actor.sender or permit.ordered is not None
        if not permit.dry_run or is_the_agents or write.kind == "beacon":
            return None
        is_the_pages = write.kind != "page" and not write.carries_input
        kind: Literal["failed", "passed", "allowed", "late"]
        match judge(write, actor, self.ledger, permit):
            case Refuse(why, unlisted=True):
                kind = "late" if self.held else "passed" if is_the_pages else "failed"
            case Preview() if permit.rules is None and is_the_pages and actor.opens:
                why, kind = "the page sent it by itself, and this is a dry run", "allowed"
            case _:
                return None
        entry = self._to_report(self.ledger.block(write, actor, why.partition("\n")[0]))
        if not entry.unlisted:  # The page may be trying a request again.
            entry.unlisted, entry.by_action = kind, by_action or not is_the_pages
        # The list at the end of the run has the advice.
        return Refusal(entry.note or why, fails_step=kind == "failed", halts=kind == "late")

    @property
    def has_previewed(self) -> bool:
        """Whether a playbook's dry run has come to its write."""
        return bool(self.held and not self.held.approval and self._current.permit.rules is not None)

    def withdraw(self, entry: Entry, why: str) -> Refusal:
        """Blocks an accepted write whose marker could not be stored. No later write is sent either."""
        entry.state, entry.marker, entry.note, entry.approved = "blocked", None, why, False
        self._ending = True
        return Refusal(why, fails_step=True, halts=True)

    def report(self) -> tuple[Entry, ...]:
        """Returns the entries that were made since the last report."""
        entries, self._unreported = self._unreported, []
        return tuple(entry.model_copy() for entry in entries)

    def _hold(self, write: Write, actor: Actor, why: str, approval: Approval | None) -> Refusal:
        self.held = HeldWrite(entry=self._to_report(self.ledger.block(write, actor, why)), approval=approval)
        return Refusal(why, fails_step=True, halts=True)

    def _to_report(self, entry: Entry) -> Entry:
        if not any(entry is each for each in self._unreported):
            self._unreported.append(entry)
        return entry


def judge(
    write: Write, actor: Actor, ledger: Ledger, permit: Permit, *, late: bool = False
) -> Allow | NeedsApproval | Preview | Refuse:
    """Rules on a write, without changing the ledger.

    The tests are made in this order: `drop`, a repeat, the origin and scope, `may_write`, the plan, an
    earlier write in doubt, a dry run, and approval. A `late` write came while no action was under way.
    """
    if _is_dropped(write, permit):
        return Refuse(DROPPED, fails_step=False)
    if refusal := repeated(write, actor, ledger, permit.rules):
        return refusal
    landed = ledger.landed_beside(actor)
    rule = _matching_rule(write, actor, landed, permit)
    if isinstance(rule, Refuse):
        stray = rule.fails_step and _follows_the_job(write, actor, landed, permit)
        return Refuse(rule.why, fails_step=False, after_the_job=True) if stray else rule
    tie = _tie_to_plan(write, ledger, permit, unprompted=late or actor.opens)
    if isinstance(tie, Refuse):
        return tie
    bound = tie.bound if isinstance(tie, Unasked) else tie
    incidental = (write.kind == "beacon" and rule is None) or bool(bound and bound.own and not _gives(write))
    if in_doubt := ledger.in_doubt():
        earlier = in_doubt[0].write
        return Refuse(f"it is not known yet whether {earlier.method} {earlier.url} landed", not incidental)
    if permit.dry_run:
        return Refuse("this is a dry run", fails_step=False) if incidental else Preview()
    for approved in ledger.approved:
        if approved.key == actor.key and approved.write.route == write.route:
            return _differs_from_approved(approved, write) or Allow(rule, approved, bound)
    approval = _approval(write, rule, permit) or _second_payment(write, ledger, permit)
    approval = approval or (Approval() if isinstance(tie, Unasked) else None)
    return NeedsApproval(approval) if approval else Allow(rule, bound=bound)


def _is_dropped(write: Write, permit: Permit) -> bool:
    """An entry of `may_write` outranks `drop`, unless only its final `*` reaches down to the request."""
    origins = site_origins(permit.site)
    if write.kind == "page" or not any(fits(each, write, origins) for each in permit.drop):
        return False
    listed = (request for _, _, request in _bound_rules(permit) if fits(request, write, origins))
    return all(_is_below(write, request) for request in listed)


def _is_below(write: Write, request: RequestPattern) -> bool:
    return urlsplit(write.url).path.rstrip("/").count("/") > urlsplit(request.url).path.count("/")


def _gives(write: Write) -> bool:
    return write.kind == "page" or write.carries_input


def _tie_to_plan(
    write: Write, ledger: Ledger, permit: Permit, *, unprompted: bool
) -> Bound | Unasked | Refuse | None:
    """Returns None if no plan binds the write. An `Unasked` write needs a person's approval."""
    if not (binding := permit.binding):
        return None
    unprompted = unprompted or is_ping(write, ledger)
    match tie := bind_to_plan(write, binding, ledger.binding(), permit.site.locale, unprompted=unprompted):
        case Unbound(own=False) if binding.asks_person:
            return Unasked(binding.on_a_persons_word(), risky=True)
        case Unbound(why, own=False):
            return Refuse(f"{why}. {_ASK}")
        case Unbound(why):
            return Refuse(why, fails_step=write.kind == "page")
        case Unasked(risky=False) if not binding.asks_person:
            return Refuse(f"the job does not ask for it. {_ASK}", fails_step=write.carries_input)
    return tie


def repeated(
    write: Write, actor: Actor, ledger: Ledger, rules: Sequence[WriteRule] | None = None
) -> Refuse | None:
    """Refuses a write that repeats one which may have landed. `rules` are those of `may_write`, if any."""

    def sent_already(entry: Entry, *, fails_step: bool = True) -> Refuse:
        why = f"step {entry.actor.step} has sent such a request already"
        return Refuse(why, fails_step=fails_step and write.kind != "beacon")

    # The agent and each playbook that it runs count their writes separately, so no `times` would stop one
    # of them from repeating another's write.
    if sender := actor.sender:
        intended = intended_writes(ledger)
        # A playbook's late save looks like a ping, so the agent may not repeat an apparent ping either. That
        # refusal does not fail the agent's action.
        for entry in (*intended, *(ledger.binding() if sender == AGENT_KEY else ())):
            other = entry.actor.sender
            if other == sender or entry.write.route != write.route:
                continue
            # Two playbooks may use one route for different records. The agent's own record is not known.
            if AGENT_KEY in (sender, other) or entry.write.digest == write.digest:
                return sent_already(entry, fails_step=entry in intended)

    for entry in ledger.landed_beside(actor):
        earlier, identical = entry.actor, entry.write.digest == write.digest
        same_step, same_round = earlier.key == actor.key, earlier.round == actor.round
        same_attempt = same_step and earlier.attempt == actor.attempt
        if entry.write.route != write.route or (earlier.repeatable and not same_attempt):
            continue
        if same_attempt and identical:
            return Refuse(COPY, fails_step=False)
        if same_attempt and rules is None and _is_restamped(entry.write, write):
            return Refuse(f"{COPY}, with another timestamp or nonce", fails_step=False)
        # If a form was answered with a page and no redirect, reloading that page sends the form again.
        reloaded = write.kind == "page" and not entry.location and identical
        if reloaded and rules is None and same_round:
            return Refuse(
                f"step {earlier.step} sent the same. To allow that, list it in may_write with times"
            )
        # A body may carry new timestamps and ids, so a retry is recognised by its route alone.
        retried = same_step and (actor.handoff or not same_attempt)
        # In a handoff, the agent may redo an earlier step or do a later one. Without a rule, no `times`
        # counts that write.
        uncounted = rules is None or entry.rule is None
        if retried or ((actor.handoff or earlier.handoff) and same_round and uncounted):
            return sent_already(entry)
    return None


def _is_restamped(earlier: Write, write: Write) -> bool:
    """Whether a form or a risky request differs from the earlier one only in a timestamp or a nonce."""
    before, now = earlier.fields, write.fields
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    fresh = all(
        _FRESH_NAME.search(words_of(name))
        or all(is_timestamp(each, write.at) for each in now.get(name) or [""])
        for name in changed
    )
    return bool(changed) and fresh and (write.kind == "page" or bool(deeds_of(write)))


def _matching_rule(write: Write, actor: Actor, landed: list[Entry], permit: Permit) -> int | Refuse | None:
    """Returns the index of the rule that allows the write, a refusal, or None if there are no rules."""
    origins = site_origins(permit.site)
    if origin_of(write.url) not in origins:
        return Refuse(f"its origin is not the site's. To allow it, add {origin_of(write.url)} to origins")
    if permit.scope in ("read", "navigate"):
        refusal = _unlisted(write, f'the scope "{permit.scope}" allows no write', permit, landed)
        # Many pages fetch their data by POST. The agent's click has worked all the same, and it is told.
        by_page = write.kind != "page" and not (write.cause and write.cause.by == "script")
        return Refuse(refusal.why, fails_step=False) if by_page and actor.key == AGENT_KEY else refusal
    if write.cause and write.cause.leaks:
        return Refuse("it carries a password in a field that is not for one")
    if permit.scope == "fill_form" and not (write.cause.filled if write.cause else write.kind == "page"):
        why = 'the scope "fill_form" allows only the submitting of a filled form'
        return _unlisted(write, why, permit, landed)
    if permit.rules is None:
        unwanted = write.kind == "beacon" and _is_unasked(write, permit)
        return Refuse("the job does not ask for it", fails_step=False) if unwanted else None
    near: Refuse | None = None
    for index, rule, request in _bound_rules(permit):
        if not fits_route(request, write, origins) or _is_another_action(write, request):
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
            why = f"{permit.source} allows it {rule.times} time(s), and that is used up"
            near = Refuse(why + _shared_address_advice(write, index, landed, origins))
    refusal = near or _unlisted(write, f"it is not in {permit.source}", permit, landed)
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


def _is_another_action(write: Write, request: RequestPattern) -> bool:
    """Whether the write is another kind of request to the address, and does not just carry other values."""
    lacking = [name for name in request.body if not values_of(name, write.fields)]
    if lacking and (write.kind == "socket" or _is_below(write, request) or selector_of(write).only):
        return True
    stated = {name: value for name, value in request.body.items() if names_a_handler(name)}
    handlers = {name: value for name, value in stated.items() if name not in lacking}
    return bool(differences(request.model_copy(update={"body": handlers}), write))


def _shared_address_advice(write: Write, rule: int, landed: list[Entry], origins: Collection[str]) -> str:
    """Returns advice for a rule that was used up by another kind of request to the same address."""
    used = [entry.write for entry in landed if entry.rule == rule]
    theirs, ours = selector_of(used[-1], [write]) if used else None, selector_of(write, used)
    if theirs is None or theirs == ours:
        return ""
    return (
        ".\nThe page sends different requests to this address. List the one that changes nothing under "
        f"requests.reads in site.yaml:\n  sent:    {line_for(used[-1], origins, theirs)}"
        f"\n  blocked: {line_for(write, origins, ours)}"
    )


def _follows_the_job(write: Write, actor: Actor, landed: list[Entry], permit: Permit) -> bool:
    """Whether a script sent the write, with none of the run's input, after the job's last write."""
    if write.kind == "page" or write.carries_input or permit.remaining == "reads" or not permit.rules:
        return False
    sent = [entry for entry in landed if entry.rule is not None and entry.actor.round == actor.round]
    # A second request to a listed address is the page doing the job's write again, or another part of it.
    origins = site_origins(permit.site)
    if any(fits_route(request, write, origins) for _, _, request in _bound_rules(permit)):
        return False
    return bool(sent) and (permit.remaining == "checks" or not writes_left(permit.rules, actor, landed))


def writes_left(rules: Sequence[WriteRule], actor: Actor, landed: list[Entry]) -> int:
    """How many further writes these rules allow in the actor's round."""
    return sum(max(0, rule.times - _times_used(index, actor, landed)) for index, rule in enumerate(rules))


def _bound_rules(permit: Permit) -> Iterator[tuple[int, WriteRule, RequestPattern]]:
    """Yields each rule with its index, and its request pattern with the values filled in."""
    for index, rule in enumerate(permit.rules or ()):
        try:
            request = bind(rule.request, permit.values)
        except DeskhandError:
            continue  # The rule names a value that no step has stored yet.
        yield index, rule, request


def job_writes(authority: Authority) -> JobWrites:
    """Returns the `may_write` rules that apply to an attempt."""
    permits = (each.permit for each in (authority.current, authority.previous) if each)
    rules = [
        rule.model_copy(update={"request": request})
        for permit in permits
        for _, rule, request in _bound_rules(permit)
    ]
    return JobWrites(rules, authority.current.permit.dry_run)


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


def _unlisted(write: Write, why: str, permit: Permit, landed: list[Entry]) -> Refuse:
    origins = site_origins(permit.site)
    reads = (rule for rule in permit.site.requests.reads if fits_route(rule, write, origins))
    named = {name for rule in reads for name in rule.body}
    selector = selector_of(write, [entry.write for entry in landed], named)
    advice = f"{why}.\n{advice_to_list(write, origins, selector)}"
    if permit.rules is not None:
        line = line_for(write, origins, selector, "carrying")
        advice += f"\nIf it is part of the job, add to the playbook:\n  may_write:\n    - {line}"
    return (
        Refuse(why, fails_step=False)
        if write.kind == "beacon"
        else Refuse(advice, unlisted=why == "it is not in may_write")
    )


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
    """Asks for approval if the agent moves money on one route again, which may be a repeat."""
    if permit.ordered is None or permit.rules is not None or not deeds_of(write) & MOVES_MONEY:
        return None
    return Approval() if any(entry.write.route == write.route for entry in ledger.binding()) else None


def needs_approval(approval: Approval, permit: Permit, write: Write | None = None) -> bool:
    """Whether the approval's condition holds. If it cannot be evaluated, a person must decide too."""
    if approval.when is None:
        return True
    try:
        when = bind(approval.when, permit.values)
        found = values_of(when.field, write.fields) if write and when.field else [when.value]
        return not found or any(value is None or compare(value, when, permit.site.locale) for value in found)
    except DeskhandError:
        return True


def _differs_from_approved(approved: Approved, write: Write) -> Refuse | None:
    if write.digest == approved.write.digest:
        return None
    before, now = approved.write.fields, write.fields
    changed = [name for name in sorted(before | now) if before.get(name) != now.get(name)]
    if changed and set(changed) <= set(approved.ignoring):
        return None
    changes = [
        f"{name} is {', '.join(now.get(name, ['missing']))}, not {', '.join(before.get(name, ['missing']))}"
        for name in changed
        if name not in approved.ignoring
    ]
    return Refuse(
        f"it differs from the write that was approved: {'; '.join(changes) or 'its body has changed'}"
    )
