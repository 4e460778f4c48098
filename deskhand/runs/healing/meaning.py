"""Whether a control's new name says what its old one did."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum

from deskhand.core.base_model import digest
from deskhand.playbooks.templates import Name, join, split
from deskhand.runs.healing import lexicon as lex

Words = tuple[str, ...]
"""A name's words. One that the lexicon lacks is a digest, so that no record's text is ever stored."""

_KNOWN = {*lex.FILLER, *lex.MILD, *lex.GRAVE, *lex.SCOPES, *lex.QUALIFIERS, *lex.NOUNS}
_PLURAL = "+s"
_LONGEST = 200


class Likeness(IntEnum):
    OTHER = 0
    """It means something else, whatever else is the same."""
    UNKNOWN = 1
    REWORDED = 2
    """It says more or less."""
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
    found: list[str] = []
    for part in split(template):
        if isinstance(part, Name):
            found.append(f"${part.path}")
            continue
        text = " ".join(re.findall(r"[^\W_]+", part[:_LONGEST].casefold().replace("&", " and ")))
        for phrase, word in lex.PHRASES.items():
            text = re.sub(rf"\b(?:{phrase})\b", word, text)
        for word in text.split():
            stem = word if word in _KNOWN else re.sub(r"(?<=\w{2}[^su])s$", "", word)
            sign = "#" if any(map(str.isdigit, stem)) else "~"
            found += [stem if stem in _KNOWN else sign + digest(stem)[:5], *[_PLURAL] * (stem != word)]
    return tuple(word for word in found if word not in lex.FILLER)


def values_in(words: Words) -> set[str]:
    return {word for word in words if word[0] == "$"}


def verbs_in(words: Words) -> set[str]:
    verbs = _meanings(words, lex.MILD) | _meanings(words, lex.GRAVE)
    verbs = verbs - {"confirm"} or verbs  # "Yes, delete it" deletes.
    return verbs - {"view"} if {"details", "detail", "toggle"} & {*words} and len(verbs) > 1 else verbs


def only_opens_a_menu(words: Words) -> bool:
    """Such as "More", "Actions" or "More options for ${title}"."""
    rest = (
        word
        for word in _bare(words)
        if lex.MILD.get(word) not in ("more", "view") and word not in lex.QUALIFIERS
    )
    return "more" in verbs_in(words) and not any(rest)


def only_points(words: Words) -> bool:
    return {*words} <= {*words_in(lex.POINTERS)}


def particulars(words: Words) -> set[str]:
    """The words that may say which record, or how much of it, is meant."""
    return {word for word in _bare(words) if word not in lex.MILD and word not in (_PLURAL, "to")}


def is_grave(words: Words) -> bool:
    return bool(_meanings(words, lex.GRAVE))


def of_actions(old: Words, new: Words, subject: Collection[str]) -> Likeness:
    """For a button, a link or a box to tick. `subject` has the words for what the page is about."""
    if _bare(old) == _bare(new):
        return Likeness.SAME
    if _numbers(old) != _numbers(new) or _meanings(old, lex.SCOPES) != _meanings(new, lex.SCOPES):
        return Likeness.OTHER
    before, now = verbs_in(old), verbs_in(new)
    if before == now or (not (before and now) and (before | now) <= lex.UNSPOKEN_VERBS):
        likeness = Likeness.SYNONYM
    elif len(before) == len(now) == 1 and frozenset(before | now) in lex.NEAR_VERBS:
        likeness = Likeness.NEAR
    else:
        return Likeness.OTHER
    # A name with no known verb may be as grave as any.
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
    if _bare(old) == _bare(new):
        return Likeness.SAME
    if _numbers(old) != _numbers(new) or _meanings(old, lex.NEGATIONS) != _meanings(new, lex.NEGATIONS):
        return Likeness.OTHER
    for table, near in ((lex.QUALIFIERS, ()), (lex.GRAVE, ()), (lex.NOUNS, lex.NEAR_NOUNS)):
        before, now = _meanings(old, table), _meanings(new, table)
        lost, gained = before - now, now - before
        if lost and gained and frozenset(lost | gained) not in near:
            return Likeness.OTHER
    before, now = ({lex.NOUNS.get(word, word) for word in _bare(words)} - {_PLURAL} for words in (old, new))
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
    said = (word for word in _bare(words) if word not in lex.MILD and word not in lex.GRAVE)
    return {lex.NOUNS.get(word, word) for word in said if word not in lex.SCOPES} - {_PLURAL}
