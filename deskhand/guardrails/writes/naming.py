"""Compares a plan's records, values and labels with the texts of a page or a request, in any language."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from urllib.parse import unquote, urlsplit

from deskhand.playbooks.dates import exact_date
from deskhand.playbooks.numbers import parse_number

# These scripts put no space between words, so a text may begin or end beside any of their letters.
_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
LETTER = rf"[^\W{_UNSPACED}]"
_LABELLED = re.compile(rf"(?:[^\W\d]+ (?:\w{{1,2}}[.°] ?)?|[{_UNSPACED}]+)?#?(\S*[\d@]\S*)")
_NUMBER = re.compile(r"\d+(?:[.,' ]\d{3})*(?:[.,]\d+)?|\d+")
_VERSION = re.compile(r"v\d{1,2}(?:\.\d+)?")
_SHORT = 3
_STEM = 5


def plain(text: str) -> str:
    """Returns the text without case, accents and extra white space."""
    letters = unicodedata.normalize("NFKD", text.replace("’", "'").casefold())
    return " ".join("".join(each for each in letters if not unicodedata.combining(each)).split())


def says(text: str, part: str) -> bool:
    """Whether the text has the part as whole words: `12` is not in `12.50`, `A-12` or `120`."""
    edges = rf"(?<!{LETTER})(?<!{LETTER}[.,@-])%s(?!{LETTER})(?![.,@-]{LETTER})"
    return bool(plain(part) and re.search(edges % re.escape(plain(part)), plain(text)))


def key_of(record: str) -> str:
    """Returns what identifies a record: `12001` for `order #12001`, and otherwise the whole text."""
    labelled = _LABELLED.fullmatch(plain(record))
    return labelled[1] if labelled else plain(record)


def is_quoted_from(record: str, text: str) -> bool:
    """Whether the text has the record's number or address. A name may be inflected, so any name passes."""
    key = key_of(record)
    is_code = " " not in key and re.search(r"[\d@]", key)
    return not is_code or bool(re.search(rf"(?<!\d){re.escape(key)}(?!\d)", plain(text)))


def is_short(text: str) -> bool:
    """Whether a field or a cell could equal this text by chance."""
    return len(text) <= _SHORT


def is_record(text: str, record: str) -> bool:
    """Whether the whole text is the record's key, with at most a label such as `Order` before it."""
    return key_of(text) == key_of(record) != ""


def amounts_of(text: str) -> set[Decimal]:
    """Returns each number that the whole text may be. `1,234` has two readings."""
    number = parse_number(text, None)
    return {Decimal(each) for each in number.readings} if number else set()


def amounts_in(text: str) -> set[Decimal]:
    found = [*_NUMBER.findall(text), *re.findall(r"\d+(?:[.,]\d+)?", text)]
    return {amount for each in found for amount in amounts_of(each)}


def hours_in(text: str) -> set[Decimal]:
    """Returns each duration such as `2:30` as a number of hours."""
    found = re.findall(r"(?<![\d:])(\d+):([0-5]\d)(?![\d:])", text)
    return {int(hours) + Decimal(minutes) / 60 for hours, minutes in found}


def spellings_of(text: str, *, as_hours: bool) -> tuple[str, ...]:
    """Returns the other common ways to show the amount, or none if the text has several readings."""
    if len(amounts := amounts_of(text)) != 1 or (amount := min(amounts)) < 0:
        return ()
    found = []
    for places in range(3):
        if amount == round(amount, places):
            for group, point in (("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")):
                found.append(f"{amount:,.{places}f}".translate({ord(","): group, ord("."): point}))
    if as_hours and amount * 60 % 1 == 0:
        found.append(f"{amount // 1:.0f}:{amount % 1 * 60:02.0f}")
    return tuple(each for each in dict.fromkeys(found) if each != text and len(amounts_of(each)) <= 1)


def has_value(text: str, value: str, locale: str | None) -> bool:
    """Whether the text is the value. A number or a date may be in another format, and words among others."""
    if wanted := amounts_of(value):
        return bool(wanted & amounts_of(text))
    with suppress(ValueError):
        return exact_date(text, locale) == exact_date(value, locale)
    return plain(text) == plain(value) or (not is_short(value) and says(text, value))


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))


def has_words(text: str, phrase: str) -> bool:
    """Whether the text has each word of the phrase, in any inflection: `Stornieren` has `storniere`."""
    have, wanted = words_in(text), words_in(phrase)
    return bool(wanted) and all(any(_is_same_word(word, each) for each in have) for word in wanted)


def _is_same_word(word: str, other: str) -> bool:
    if re.match(f"[{_UNSPACED}]", word):
        return word in other
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) >= _STEM:
        return longer.startswith(shorter[: max(_STEM, len(shorter) - 2)])
    is_stem = len(shorter) > _SHORT and longer.startswith(shorter) and len(longer) - len(shorter) <= _SHORT
    return word == other or is_stem


def segments_in(url: str) -> list[str]:
    """Returns the parts of the address's path, and of a path in its fragment."""
    parts = urlsplit(url)
    path = f"{parts.path}/{parts.fragment.partition('?')[0]}"
    return [re.sub(r"\.[a-z]{2,4}$", "", plain(unquote(each))) for each in path.split("/") if each]


def is_in_path(record: str, url: str) -> bool:
    """Whether the record's key is a part of the address's path, or several, as `acme/shop` is."""
    key = key_of(record)
    return bool(key) and f"/{key}/" in f"/{'/'.join(segments_in(url))}/"


def ids_in(url: str) -> dict[str, str]:
    """Returns the parts of the address's path that have a digit, each with the part before it."""
    parts = segments_in(url)
    pairs = zip(parts, ["", *parts], strict=False)
    return {part: before for part, before in pairs if re.search(r"\d", part) and not _VERSION.fullmatch(part)}


def has_shape_of(text: str, records: Iterable[str]) -> bool:
    """Whether the text differs from a record's key only in its digits, as `12002` does from `12001`."""
    return re.sub(r"\d", "0", text) in {re.sub(r"\d", "0", key_of(each)) for each in records}
