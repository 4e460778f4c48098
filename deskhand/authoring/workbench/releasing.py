"""Checks an author's word on a request before it is let out, or before it gets a rule in site.yaml."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from deskhand.authoring.site_rules import RuleKind, add_rules
from deskhand.authoring.workbench.player import Player
from deskhand.authoring.workbench.requests import Request
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.ledger import Actor, Ledger
from deskhand.guardrails.writes.patterns import fits, fits_route
from deskhand.guardrails.writes.rulings import NeedsApproval, Permit, Refuse, judge
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import WriteRule


def refusal_in_a_run(player: Player, request: Request) -> str | None:
    """Why the playbook's `may_write` would refuse this write, or None."""
    ruling = _ruling(player, request, player.playbook().may_write)
    return f"a run would refuse it: {ruling.why.splitlines()[0]}" if isinstance(ruling, Refuse) else None


def require_sendable(player: Player, held: Request, shown: Request | None, *, again: bool = False) -> None:
    """`shown` is the write that the author has just seen. With `again`, it may repeat an earlier write."""
    if held is not shown:
        raise _invalid("The last command failed, or did not show this write. Type show, and then decide.")
    _require_no_approvers(player, held)
    earlier = [each for each in player.book.all if each.may_have_landed]
    if not again and (same := [each.number for each in earlier if each.write.digest == held.write.digest]):
        raise _invalid(f"The same write went out as request {same[0]}. To send it twice: send again")


def list_in_site(player: Player, requests: Sequence[Request], kind: RuleKind) -> None:
    """Adds the requests' rules to site.yaml."""
    book = player.book
    for request in requests:
        _require_no_approvers(player, request)
        if any(fits(rule, request.write, book.origins) for rule in player.site.requests.writes):
            raise _invalid(f"Request {request.number} is under requests.writes in site.yaml.")
    rules = [book.rule_for(each.write) for each in requests]
    writes = [each.write for each in book.all if each.is_the_jobs]
    player.site = add_rules(player.settings, player.site.name, {kind: rules}, writes)


def _require_no_approvers(player: Player, request: Request) -> None:
    """The author's word stands for an approval that anyone may give, and for no other."""
    for rules in (None, player.playbook().may_write):
        if isinstance(ruling := _ruling(player, request, rules), NeedsApproval) and ruling.approval.by:
            raise _needs_approval(ruling.approval.by)


def require_operators_consent(player: Player, request: Request, scope: Scope) -> None:
    """Applies the rules that the files have now, which an author in the console cannot edit away."""
    library, write = Library(player.settings.playbooks, os.environ), request.write
    site = library.site(player.site.name)
    # With no values, a condition on one cannot be evaluated, and so counts as true.
    ruling = judge(write, Actor(step=request.step, key=request.step), Ledger(), Permit(site, None, {}, scope))
    if isinstance(ruling, Refuse):
        raise _invalid(f"Request {request.number} cannot be sent: {ruling.why.splitlines()[0]}")
    if isinstance(ruling, NeedsApproval) and ruling.approval.by:
        raise _needs_approval(ruling.approval.by)
    rules: list[WriteRule] = []
    for name in library.playbooks():
        with suppress(DeskhandError):  # A playbook that does not load cannot run.
            rules += (library.playbook(name).may_write or ()) if name.startswith(f"{site.name}/") else ()
    for rule in rules:
        route = rule.request.model_copy(update={"url": re.sub(r"\$\{[^}]*\}", "*", rule.request.url)})
        if rule.approve and rule.approve.by and fits_route(route, write, site_origins(site)):
            raise _needs_approval(rule.approve.by)


def _needs_approval(by: Sequence[str]) -> DeskhandError:
    return _invalid(
        f"This write needs the approval of {' or '.join(by)}, which only a run asks for. Use keep."
    )


def _ruling(player: Player, request: Request, rules: tuple[WriteRule, ...] | None) -> object:
    actor = Actor(step=request.step, key=request.step)
    permit = Permit(player.site, rules, player.frame().values, drop=player.playbook().drop)
    return judge(request.write, actor, Ledger(), permit)


def _invalid(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message)
