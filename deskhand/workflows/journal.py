"""Going back. A replay is the same walk over the steps, with the end of the journal torn off."""

from deskhand.jobs import Mark, Progress


class Replay(Exception):
    """Walk the steps again from the top. Those still in the journal are passed."""


def rewind(progress: Progress, key: str, *, far: bool = False) -> bool:
    """Goes back to the last `open`, unless that would cross a write. `key` is the step that is next.

    `far` goes to the first `open` after the last write, so that every guard since is judged again.
    """
    wrote = {entry.actor.key for entry in progress.ledger.binding()}
    if key in wrote:
        return False
    if far and not wrote:
        progress.journal.clear()
        return True
    keys, start = list(progress.journal), None
    for index in reversed(range(len(keys))):
        if keys[index] in wrote:
            break
        if progress.journal[keys[index]].opens:
            start = index
            if not far:
                break
    if start is not None:
        _tear_off(progress, start)
    return start is not None


def rewind_to_redirect(progress: Progress) -> str | None:
    """Goes back to just after the last write, where that redirected to a page that can be opened again."""
    writes = progress.ledger.binding()
    if not writes or not writes[-1].location or writes[-1].actor.key not in progress.journal:
        return None
    _tear_off(progress, list(progress.journal).index(writes[-1].actor.key) + 1)
    return writes[-1].location


def _tear_off(progress: Progress, start: int) -> None:
    for key in list(progress.journal)[start:]:
        del progress.journal[key]


def accept_review(progress: Progress, landed: bool, by: str) -> str:
    """Applies a person's verdict to the writes in doubt, and gives the step that sent them."""
    doubted = progress.ledger.in_doubt()
    for entry in doubted:
        entry.state = "confirmed" if landed else "rejected"
        entry.note = f"{by} found that it {'landed' if landed else 'did not land'}"
    key = doubted[-1].actor.key if doubted else ""
    if landed:
        progress.journal.setdefault(key, Mark())
    elif key in progress.journal:
        _tear_off(progress, list(progress.journal).index(key))
    progress.skip_checks = progress.proved = progress.verified = landed
    progress.after_person = True
    progress.failures.clear()
    return doubted[-1].actor.step if doubted else ""
