"""What a result says of the requests that a `reads` or `noise` rule kept out of the ledger."""

from deskhand.core.errors import Code, Error
from deskhand.runs.outcomes import Ending, Failed, Finished, Previewed
from deskhand.runs.state import PASSED_AS_A_READ, RunState

_MOST_NAMED = 3


def with_exemptions(state: RunState, ending: Ending, *, dry_run: bool) -> Ending:
    """Names the rules in a failed run's error, and fails a dry run that has written because of one."""
    if isinstance(ending, Finished) and dry_run and (named := exemptions_to_report(state, ending)):
        message = f"The dry run seems to have done the job, since done_when has come to hold.\n{named}"
        return Failed(Error(code=Code.INVALID_PLAYBOOK, message=message))
    if not isinstance(ending, Failed) or ending.error.code == Code.STOPPED:
        return ending
    suspects = [each for each in state.exemptions if each.write.kind == "page" or each.claim == "unclear"]
    lines = [ending.error.message, *map(str, suspects[-_MOST_NAMED:])]
    return Failed(ending.error.model_copy(update={"message": "\n".join(lines)})) if suspects else ending


def exemptions_to_report(state: RunState, ending: Ending) -> str:
    """The sentences for the summary of a run that has no error in which to name the rules."""
    if isinstance(ending, Previewed):
        held = ending.entry.write.digest
        named = [each for each in state.exemptions if each.withheld and each.write.digest == held]
    else:
        written = {entry.write.id for entry in state.ledger.entries if entry.note == PASSED_AS_A_READ}
        named = [each for each in state.exemptions if each.write.id in written]
    return " ".join(map(str, named))
