"""Text helpers for error messages and comparisons: quoting, "Did you mean" hints and normalising."""

from collections.abc import Iterable
from difflib import get_close_matches


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns a sentence, with a leading space, that names the closest known word or lists them all."""
    by_lower = {each.lower(): each for each in known}
    if close := get_close_matches(word[:100].lower(), by_lower, n=1):
        return f' Did you mean "{by_lower[close[0]]}"?'
    listed = [*by_lower.values()]
    return f" Known: {', '.join(listed[:30])}{', ...' * (len(listed) > 30)}." if listed else ""


def normalised(text: str) -> str:
    return " ".join(text.split()).casefold()
