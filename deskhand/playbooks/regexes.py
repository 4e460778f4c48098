"""Matches users' regular expressions and `*` wildcards in a bounded time."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Any

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.error_phrases import quoted

if TYPE_CHECKING:
    import regex

MATCH_SECONDS = 0.05
MOST_PARTS = 20_000
_SECONDS_PER_VALUE = 20e-6
"""Each value adds this to the limit, so that a long list of ordinary values never reaches it."""
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)


class PatternTooSlow(DeskhandError):
    """It is not known whether the value fits, so this must not be taken for a mismatch."""


@dataclass
class _Budget:
    seconds: float


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def shared_time_limit(seconds: float = MATCH_SECONDS) -> Iterator[None]:
    """Gives all the matches in the block one limit, unless an outer block has done so."""
    token = _budget.set(_budget.get() or _Budget(seconds))
    try:
        yield
    finally:
        _budget.reset(token)


def check_pattern(pattern: str) -> None:
    """Raises ValueError unless this is a regular expression that is quick to compile."""
    try:
        parts = _parts(_parser.parse(pattern)) if len(pattern) <= MOST_PARTS else len(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the pattern is not a regular expression: {error}") from None
    if parts > MOST_PARTS:
        raise ValueError(f"the pattern has more than {MOST_PARTS:,} parts, counting a{{9}} as nine")


def _parts(tree: Any) -> int:
    """The size of a parsed pattern once it is compiled, which copies a repeat's body for each needed time."""
    if isinstance(tree, tuple) and any(tree[0] is repeat for repeat in _REPEATS):
        least, _, body = tree[1]
        return int(least + 1) * _parts(body)
    return max(sum(map(_parts, tree)), 1) if isinstance(tree, tuple | list | _parser.SubPattern) else 0


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    check_pattern(pattern)
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"the pattern is not a regular expression: {error}") from None


def fits_pattern(pattern: str, text: str) -> bool:
    """Whether the whole text matches. The limit is on processor time, which load does not change."""
    compiled, budget = _compiled(pattern), _budget.get() or _Budget(MATCH_SECONDS)
    budget.seconds += _SECONDS_PER_VALUE
    # The library's timeout goes by the clock. On a busy machine it comes early, and the match starts again.
    timeout = budget.seconds
    while budget.seconds > 0:
        began = time.thread_time()
        try:
            with suppress(TimeoutError):
                return bool(compiled.fullmatch(text, timeout=timeout, concurrent=False))
        finally:
            used = time.thread_time() - began
            budget.seconds -= used
        if budget.seconds < used / 4:
            break
        timeout *= min(budget.seconds / max(used, 1e-3), 4)
    raise PatternTooSlow(
        Code.INVALID_PARAM,
        f"The pattern {quoted(pattern)} takes too long on {quoted(text)}. "
        r"Rewrite it so that a text can match in only one way, such as [\w ]+ for (\w+ ?)+.",
    )


def wildcard(pieces: Iterable[str], gap: str = ".") -> str:
    """A regular expression for these literal texts, with any run of `gap` between them.

    Each inner text is taken at its first place, and never tried elsewhere, so many `*` cost no more than one.
    """
    first, *others = map(re.escape, pieces)
    inner = "".join(f"(?>{gap}*?{piece})" for piece in others[:-1])
    return f"{first}{inner}{gap}*{others[-1]}" if others else first
