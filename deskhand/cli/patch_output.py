"""Prints a proposed repair of a playbook: its changes, its diff, and the result of its test."""

from deskhand.authoring.repairs import Proposal
from deskhand.cli.output import out, plain

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_proposal(proposal: Proposal, as_json: bool) -> None:
    if as_json:
        print(proposal.model_dump_json(indent=2))
        return
    for change in proposal.changes:
        out.print(
            plain(f"Step {change.step} of {change.playbook}: {change.was} → {change.now} ({change.why})")
        )
    out.print()
    for line in proposal.diff.splitlines():
        out.print(plain(line, _DIFF_STYLES.get(line[:1], "")))
    out.print()
    out.print(
        plain(
            f"{'Passed' if proposal.passed else 'Failed'}. {proposal.tested}",
            "" if proposal.passed else "red",
        )
    )
    if proposal.applied:
        out.print(plain(f"Wrote {', '.join(proposal.files)}.", "green"))
    else:
        out.print(plain(f"Apply it with: {proposal.command}" if proposal.passed else "No file was changed."))
