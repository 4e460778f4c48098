"""Compares the meaning of a control's new name with that of its old name."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum

from deskhand.core.base_model import digest
from deskhand.playbooks.templates import Name, join, split
from deskhand.runs.healing import lexicon

Words = tuple[str, ...]
"""A name's words. A word that the lexicon lacks is hashed, so that no record's text is stored."""

_KNOWN = {
    *lexicon.FILLER,
    *lexicon.MILD,
    *lexicon.GRAVE,
    *lexicon.SCOPES,
    *lexicon.QUALIFIERS,
    *lexicon.NOUNS,
}
_PLURAL = "+s"
_LONGEST = 200


class Likeness(IntEnum):
    """How close two names are in meaning. A higher value is closer."""

    OTHER = 0
    """The new name means something else, whatever other evidence there is."""
    UNKNOWN = 1
    REWORDED = 2
    """The new name has gained or lost words."""
    NEAR = 3
    SYNONYM = 4
    SAME = 5


def templated(text: str, values: Mapping[str, str]) -> str:
    """The template that gives this text with these values, each as whole words."""
    names = {value.casefold(): name for name, value in values.items() if value.strip()}
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    parts = re.split(rf"(?i)(?<!\w)({either})(?!\w)", text)
    return join(
        Name(names[part.casefold()]) if at % 2 and part.casefold() in names else part
        for at, part in enumerate(parts)
    )


def words_in(template: str) -> Words:
    """Normalizes a name: `$name` for a value, `#hash` for a number and `~hash` for an unknown word."""
    found: list[str] = []
    for part in split(template):
        if isinstance(part, Name):
            found.append(f"${part.path}")
            continue
        text = " ".join(re.findall(r"[^\W_]+", part[:_LONGEST].casefold().replace("&", " and ")))
        for phrase, word in lexicon.PHRASES.items():
            text = re.sub(rf"\b(?:{phrase})\b", word, text)
        for word in text.split():
            stem = word if word in _KNOWN else re.sub(r"(?<=\w{2}[^su])s$", "", word)
            sign = "#" if any(map(str.isdigit, stem)) else "~"
            found += [stem if stem in _KNOWN else sign + digest(stem)[:5], *[_PLURAL] * (stem != word)]
    return tuple(word for word in found if word not in lexicon.FILLER)


def values_in(words: Words) -> set[str]:
    return {word for word in words if word[0] == "$"}


def verbs_in(words: Words) -> set[str]:
    verbs = _meanings(words, lexicon.MILD) | _meanings(words, lexicon.GRAVE)
    verbs = verbs - {"confirm"} or verbs  # "Yes, delete it" deletes.
    return verbs - {"view"} if {"details", "detail", "toggle"} & {*words} and len(verbs) > 1 else verbs


def only_opens_a_menu(words: Words) -> bool:
    """Whether the name is that of a menu button, such as "More" or "More options for ${title}"."""
    rest = (
        word
        for word in _bare(words)
        if lexicon.MILD.get(word) not in ("more", "view") and word not in lexicon.QUALIFIERS
    )
    return "more" in verbs_in(words) and not any(rest)


def only_points(words: Words) -> bool:
    """Whether the name is like "this link", which does not say what the control does."""
    return {*words} <= {*words_in(lexicon.POINTERS)}


def particulars(words: Words) -> set[str]:
    """The words that may say which record, or how much of it, is meant."""
    return {word for word in _bare(words) if word not in lexicon.MILD and word not in (_PLURAL, "to")}


def is_grave(words: Words) -> bool:
    return bool(_meanings(words, lexicon.GRAVE))


def of_actions(old: Words, new: Words, subject: Collection[str]) -> Likeness:
    """Compares two names of a button, link or checkbox. `subject` has the words for the page's topic."""
    if _bare(old) == _bare(new):
        return Likeness.SAME
    if _numbers(old) != _numbers(new) or _meanings(old, lexicon.SCOPES) != _meanings(new, lexicon.SCOPES):
        return Likeness.OTHER
    before, now = verbs_in(old), verbs_in(new)
    if before == now or (not (before and now) and (before | now) <= lexicon.UNSPOKEN_VERBS):
        likeness = Likeness.SYNONYM
    elif len(before) == len(now) == 1 and frozenset(before | now) in lexicon.NEAR_VERBS:
        likeness = Likeness.NEAR
    else:
        return Likeness.OTHER
    # A name with no known verb is treated as if it had a specific effect.
    mild = bool(before and now) and not is_grave(old)
    things, others = _things(old), _things(new)
    if things == others:
        return likeness if mild or (_PLURAL in old) == (_PLURAL in new) else min(likeness, Likeness.UNKNOWN)
    if not (things < others or others < things) or not (before or (things and others)):
        return Likeness.UNKNOWN
    if (things ^ others) <= _things(tuple(subject)) and (mild or _PLURAL not in new):
        return likeness if mild else Likeness.REWORDED
    return Likeness.REWORDED if mild else Likeness.UNKNOWN


def of_fields(old: Words, new: Words) -> Likeness:
    """Compares two labels of a field."""
    if _bare(old) == _bare(new):
        return Likeness.SAME
    if _numbers(old) != _numbers(new) or _meanings(old, lexicon.NEGATIONS) != _meanings(
        new, lexicon.NEGATIONS
    ):
        return Likeness.OTHER
    for table, near in ((lexicon.QUALIFIERS, ()), (lexicon.GRAVE, ()), (lexicon.NOUNS, lexicon.NEAR_NOUNS)):
        before, now = _meanings(old, table), _meanings(new, table)
        lost, gained = before - now, now - before
        if lost and gained and frozenset(lost | gained) not in near:
            return Likeness.OTHER
    before, now = (
        {lexicon.NOUNS.get(word, word) for word in _bare(words)} - {_PLURAL} for words in (old, new)
    )
    if before == now:
        return Likeness.SYNONYM
    return Likeness.REWORDED if before & now else Likeness.UNKNOWN


def _bare(words: Words) -> list[str]:
    return [word for word in words if word[0] != "$"]


def _numbers(words: Words) -> list[str]:
    return [word for word in words if word[0] == "#"]


def _meanings(words: Words, table: Mapping[str, str]) -> set[str]:
    return {table[word] for word in words if word in table}


def _things(words: Words) -> set[str]:
    said = (word for word in _bare(words) if word not in lexicon.MILD and word not in lexicon.GRAVE)
    return {lexicon.NOUNS.get(word, word) for word in said if word not in lexicon.SCOPES} - {_PLURAL}
