"""Going back. A replay is the same walk over the steps, with the end of the journal torn off."""

from itertools import takewhile

from deskhand.guardrails.ledger import Entry
from deskhand.jobs import Mark, Progress


class Replay(Exception):
    """Walk the steps again from the top. Those still in the journal are passed."""


def rewind(progress: Progress, key: str, *, far: bool = False) -> bool:
    """Goes back to the last `open`, unless that would cross a write. `key` is the step that is next.

    `far` goes to the first `open` after the last write, so that every guard since is judged again.
    """
    starts = [0] if far and not progress.ledger.binding() else _opens_since_last_write(progress, key)
    if starts:
        _tear_off(progress, starts[0 if far else -1])
    return bool(starts)


def rewind_to_redirect(progress: Progress) -> str | None:
    """Goes back to just after the last write and its check, where it redirected to a page."""
    if not (write := _redirected(progress)):
        return None
    marks = list(progress.journal.values())
    after = list(progress.journal).index(write.actor.key) + 1
    _tear_off(progress, after + len(list(takewhile(lambda mark: mark.confirms, marks[after:]))))
    return write.location


def can_go_back(progress: Progress, key: str) -> bool:
    """Whether the page before this step could be built up again with no write."""
    wrote = progress.ledger.binding()
    return not wrote or bool(_opens_since_last_write(progress, key) or _redirected(progress))


def _opens_since_last_write(progress: Progress, key: str) -> list[int]:
    wrote = {entry.actor.key for entry in progress.ledger.binding()}
    opens: list[int] = []
    for index, (done, mark) in enumerate(progress.journal.items()):
        if done in wrote:
            opens.clear()
        elif mark.opens:
            opens.append(index)
    return [] if key in wrote else opens


def _redirected(progress: Progress) -> Entry | None:
    last = progress.ledger.binding()[-1:]
    return next((entry for entry in last if entry.location and entry.actor.key in progress.journal), None)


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
    progress.proved = False
    progress.skip_checks = progress.vouched = progress.verified = landed
    progress.after_person = True
    progress.failures.clear()
    return doubted[-1].actor.step if doubted else ""
