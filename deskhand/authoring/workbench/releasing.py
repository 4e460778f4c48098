"""Checks an author's word on a request before it is let out, or before it gets a rule in site.yaml."""

from collections.abc import Sequence

from deskhand.authoring.site_rules import RuleKind, add_rules
from deskhand.authoring.workbench.player import Player
from deskhand.authoring.workbench.requests import Request
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.writes.ledger import Actor, Ledger
from deskhand.guardrails.writes.patterns import fits
from deskhand.guardrails.writes.rulings import NeedsApproval, Permit, Refuse, judge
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
            approvers = " or ".join(ruling.approval.by)
            raise _invalid(
                f"This write needs the approval of {approvers}, which only a run asks for. Use keep."
            )


def _ruling(player: Player, request: Request, rules: tuple[WriteRule, ...] | None) -> object:
    actor = Actor(step=request.step, key=request.step)
    return judge(request.write, actor, Ledger(), Permit(player.site, rules, player.frame().values))


def _invalid(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message)
