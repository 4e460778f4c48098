"""The steps have ended without a failure. These are the cases in which that is still no success."""

from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Entry
from deskhand.guardrails.permit import NO_FORM
from deskhand.guardrails.scope import asks_for_change
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.steps import Download, ForEach, Use, When
from deskhand.playbooks.values import stored_names, walk
from deskhand.workflows.running import Running
from deskhand.workflows.walk import Frame


def unsent_rules(playbook: Playbook, wrote: list[Entry]) -> list[str]:
    """The entries of `may_write` under which nothing has landed."""
    used = {entry.rule for entry in wrote}
    rules = enumerate(playbook.may_write or ())
    return [f"{rule.request.method} {rule.request.url}" for index, rule in rules if index not in used]


def refuse_false_success(
    run: Running, playbook: Playbook, top: Frame, wrote: list[Entry], unsent: list[str]
) -> None:
    progress = run.progress
    branches = any(isinstance(step, When | ForEach | Use) for step in playbook.steps)
    if unsent and (skipped := [key for key in progress.skipped if key.startswith(top.round)]):
        message = (
            f"The page was lost at step {skipped[0]}, so {unsent[0]} was never sent. Do the rest by hand."
        )
        raise DeskhandError(Code.BROWSER_LOST, message)
    if progress.proved:
        return
    if unsent and wrote and progress.vouched and not branches:
        message = f"The reviewed write landed, but {unsent[0]} was never sent. Do the rest by hand."
        raise DeskhandError(Code.NOT_PROVEN, message)
    if wrote:
        return
    if any(entry.note == NO_FORM and entry.actor.key.startswith(top.round) for entry in run.ledger.entries):
        message = "No form was sent, and form_only dropped a script's request. If that is the job, remove it."
        raise DeskhandError(Code.NOT_PROVEN, message)
    helped = f"{top.round}helped" in progress.journal
    if playbook.may_write and not branches and (helped or not progress.verified):
        raise DeskhandError(Code.NOT_PROVEN, "The steps ended, but no write of may_write was sent.")
    fetches = stored_names(playbook.steps) or any(isinstance(s, Download) for s in walk(playbook.steps))
    changes = playbook.may_write or asks_for_change(run.job.request.directive or playbook.description)
    if helped and not progress.verified and (changes or not fetches):
        raise DeskhandError(
            Code.NOT_PROVEN, "A step needed help, and no write or check shows that the job is done."
        )
