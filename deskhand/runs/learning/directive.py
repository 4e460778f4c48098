"""Finds a job's values in the text of its directive, and turns them into params."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from deskhand.core.job_plans import JobPlan
from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.naming import LETTER, is_record, plain
from deskhand.playbooks.dates import DATE_SHAPE, exact_date
from deskhand.playbooks.numbers import parse_number
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.templates import Name, join

Span = tuple[int, int]

SECRET = re.compile(r"\$\{(secret\.[^}]*)\}")
EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_ADDRESS = re.compile(r"https?://\S+")
_DATE = re.compile(rf"(?<!{LETTER}){DATE_SHAPE.pattern}(?!{LETTER})")
_AMOUNT = re.compile(rf"(?<!{LETTER})(?<![.,-])[$€£]?-?\d+(?:[.,]\d+)*(?: ?[€£])?(?!{LETTER}|-)")
_QUOTED = re.compile(r"""(?<!\w)["“'‘]([^"“”]+?)["”'’](?!\w)""")
_CODE = re.compile(r"[\w-]*\d[\w-]*(?:[.,]\d+)*")
_MEASURE = re.compile(r"amount|total|price|cost|sum|fee|balance|limit|quantity", re.IGNORECASE)
_REMARK = re.compile(
    r".*?(?:\b(?:because|reason|note|saying|comment|message)\b:?|:) (?:that |of |is )?(.{4,}?)[.!]?"
)
_TAKEN = ("secret", "run", "date", "env", "item")
SMALL_WORDS = frozenset(
    {"a", "an", "the", "of", "to", "on", "for", "with", "as", "by", "in", "from", "and", "is", "it", "its"}
    | {"because", "saying", "named", "called"}
)
_FILLERS = SMALL_WORDS.union(
    ("at", "or", "be", "number", "no", "new", "this", "that", "me", "my", "all", "about", "into")
)
_DATE_FORMATS = {
    "%m/%d/%Y": "MM/DD/YYYY",
    "%d/%m/%Y": "DD/MM/YYYY",
    "%d.%m.%Y": "DD.MM.YYYY",
    "%d-%m-%Y": "DD-MM-YYYY",
    "%m-%d-%Y": "MM-DD-YYYY",
    "%Y/%m/%d": "YYYY/MM/DD",
    "%d %b %Y": "DD MMM YYYY",
    "%b %d, %Y": "MMM DD, YYYY",
    "%B %d, %Y": "MMMM DD, YYYY",
}


def whole_words(text: str) -> re.Pattern[str]:
    """A pattern for the text as whole words: `12` is not in `12.50`, nor `Ada` in `ada@example.com`."""
    body = r"\s+".join(re.escape(word).replace("'", "['’]") for word in text.replace("’", "'").split())
    edges = rf"(?<!{LETTER})(?<!@)(?<!{LETTER}[.,-])", rf"(?!{LETTER}|@|[.,-]{LETTER})"
    return re.compile((body or "(?!)").join(edges), re.IGNORECASE)


def same_text(one: str, other: str) -> bool:
    return bool(whole_words(one).fullmatch(other.strip()))


def completes(letters: str, name: str) -> bool:
    """Whether the typed letters are a proper part of the name, as with an autocomplete suggestion."""
    return len(name) > len(letters) > 1 and letters.casefold() in name.casefold()


def looks_like_data(text: str) -> bool:
    return bool(re.search(r"\d|\w@\w", text))


def amount_of(text: str) -> Decimal | None:
    number = parse_number(text, "en")
    return Decimal(number.readings[0]) if number and not re.match(r"0\d", text) else None


def slug(text: str) -> str:
    return re.sub(r"^\d+_?", "", "_".join(words_of(text).split()[:4]))[:40]


def name_from(label: str) -> str:
    """A name for a param or a playbook. It has only ASCII letters and digits, so it may be empty."""
    return slug(re.sub(r"[^ -~]", "", plain(words_of(label))))


@dataclass(eq=False)
class Value:
    """A named value of the job: a param, a value that a step reads, or a date."""

    name: str
    text: str
    """The value in the form that steps receive."""
    param: Param | None = None
    """None if the value is not a param, because a step reads it or it is one of `date.*`."""
    span: Span | None = None
    """The value's position in the directive."""
    given: str = ""
    """The value as a caller would give it, if that differs from `text`, such as a file's path."""
    entered: bool = False
    """Whether the value is entered into a form, rather than used to find the record."""

    @property
    def kind(self) -> str:
        return self.param.type if self.param else "date" if self.name.startswith("date.") else "text"

    @property
    def is_distinctive(self) -> bool:
        """Whether the text is distinctive enough not to appear inside another text by chance."""
        return len(self.text) > 3 and (looks_like_data(self.text) or " " in self.text or not self.entered)

    def format_of(self, typed: str) -> str | None:
        """The name of the date format in which `typed` spells this value, if there is one."""
        with suppress(ValueError):
            day = date.fromisoformat(self.text)
            return next((name for code, name in _DATE_FORMATS.items() if day.strftime(code) == typed), None)
        return None

    def equals(self, text: str) -> bool:
        amount = amount_of(text) if self.kind == "number" else None
        return same_text(self.text, text) or (amount is not None and amount == amount_of(self.text))


@dataclass
class Directive:
    """A directive's text, with the values and the faults that compiling has found so far."""

    text: str = ""
    locale: str | None = None
    values: list[Value] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    plan: JobPlan | None = None
    """What the agent's model read from the text. A person's recording has none."""

    def is_planned_value(self, text: str) -> bool:
        """Whether the plan has the text as a value to enter, and not as a record to find."""
        return bool(self.plan and any(same_text(each, text) for each in self.plan.values))

    def is_planned_record(self, text: str) -> bool:
        """Whether the plan has the text as a record to find, and not as a value to enter."""
        records = self.plan.records if self.plan else ()
        return any(is_record(text, each) for each in records) and not self.is_planned_value(text)

    def may_identify(self, text: str) -> bool:
        """Whether the directive gives this text to find a record by. A number in it may be only a value."""
        if self.plan and self.plan.records and looks_like_data(text):
            return any(is_record(text, each) for each in self.plan.records)
        return self.says(text)

    def says(self, text: str) -> bool:
        """Whether the text appears in the directive or equals a known value."""
        return bool(self._places(text)) or any(each.equals(text) for each in self.values)

    def is_part_of_a_name(self, text: str) -> bool:
        """Whether the text is only inside longer quoted texts. The 7 of "Board 7" is not that board's id."""
        quotes = [found.span(1) for found in _QUOTED.finditer(self.text)]
        places = self._places(text)
        return bool(places) and all(
            any(a <= start and end <= b and (a, b) != (start, end) for a, b in quotes)
            for start, end in places
        )

    def gives_id(self, text: str) -> bool:
        return self.says(text) and not self.is_part_of_a_name(text)

    def known(self, text: str) -> Value | None:
        return next((each for each in self.values if each.equals(text) or each.format_of(text)), None)

    def atoms(self) -> list[str]:
        """The unclaimed parts that are clearly values: quoted texts, email addresses, codes and numbers."""
        found = [*_QUOTED.findall(self.text), *EMAIL.findall(self.text), *_CODE.findall(self.text)]
        return [each for each in dict.fromkeys(found) if self._free(self._places(each))]

    def remark(self) -> str:
        """The free text at the end of the directive, such as a reason or a note."""
        found = _REMARK.fullmatch(self.text)
        return found[1].strip("\"'“”‘’") if found else ""

    def add(self, label: str, text: str, param: Param | None, **fields: object) -> Value:
        stem = name_from(label) or "value"
        names = (f"the_{stem}" if stem in _TAKEN else stem, *(f"{stem}_{n}" for n in range(2, 500)))
        name = next(each for each in names if all(each != value.name for value in self.values))
        self.values.append(Value(name, text, param, **fields))  # type: ignore[arg-type]
        return self.values[-1]

    def claim(self, text: str, label: str, *, entered: bool, param: Param | None = None) -> Value | None:
        """Makes a param of the text, if the directive has it at a position that no other param has."""
        if known := self.known(text):
            return known
        for spans, value, kind in self._spellings(text, label if entered else None, param):
            if not (free := self._free(spans)):
                continue
            if len(free) > 1 and looks_like_data(text):
                self.faults.append(
                    f'The directive says "{text}" twice, so there is no telling which one a step used. '
                    "Do the job once with values that differ."
                )
            start, end = free[-1]
            # A long label that the directive does not use is a placeholder, such as "Type a value".
            is_entry = entered or self.is_planned_value(text)
            is_name = is_entry and label and (len(label.split()) < 3 or self._places(label))
            noun = "" if is_name else name_from(self._noun_before(start, nearest=entered))
            spelt = self.text[start:end]
            return self.add(
                noun or label, value or text.strip(), kind, span=free[-1], given=spelt, entered=entered
            )
        return None

    def place(self, value: Value) -> None:
        """Finds where the directive says a value that was given by name."""
        value.span = next(iter(self._free(self._places(value.given or value.text))), None)

    def template(self, text: str, *, finds: bool = False) -> str:
        """Replaces the known values in the text with their names.

        With `finds`, the text identifies a record, so short values are replaced too, unless they were
        entered.
        """
        whole = next((each for each in self.values if each.equals(text)), None)
        if whole and (not finds or whole.is_distinctive or not whole.entered):
            return join([Name(whole.name)])
        hits = [(found.span(), found[1]) for found in SECRET.finditer(text)]
        for value in sorted(self.values, key=lambda each: -len(each.text)):
            if value.is_distinctive or (finds and not value.entered) or (not finds and len(value.text) > 3):
                for found in whole_words(value.text).finditer(text):
                    if not any(_overlap(found.span(), span) for span, _ in hits):
                        hits.append((found.span(), value.name))
        return _spliced(text, hits)

    def pattern(self, used: set[str]) -> str:
        """The directive with the `used` values replaced by their names.

        Other values stay literal, so that the playbook does not match a different job.
        """
        return _spliced(self.text, [(v.span, v.name) for v in self.values if v.span and v.name in used])

    def _spellings(
        self, text: str, label: str | None, param: Param | None
    ) -> Iterator[tuple[list[Span], str | None, Param]]:
        if param and param.type == "file":
            paths = re.finditer(rf"""[^\s"'“]*{re.escape(posixpath.basename(text))}""", self.text)
            yield [found.span() for found in paths], text, param
            return
        for span, day in self._dates():
            if text == day or Value("", day).format_of(text):
                yield [span], day, Param(type="date")
        if label is not None and not param and (amount := amount_of(text)) is not None:
            said = [found for found in _AMOUNT.finditer(self.text) if amount_of(found[0]) == amount]
            is_code = text.isdecimal() and len(text) > 3 and all(found[0] == text for found in said)
            if _MEASURE.search(label) or not is_code:
                yield [found.span() for found in said], text, Param(type="number")
        yield self._places(text), None, param or param_for(text)

    def _dates(self) -> Iterator[tuple[Span, str]]:
        starts = (word.start() for word in re.finditer(r"\b\w", self.text))
        for found in filter(None, (_DATE.match(self.text, start) for start in starts)):
            with suppress(ValueError):
                yield found.span(), exact_date(found[0], self.locale)

    def _places(self, text: str) -> list[Span]:
        return [found.span() for found in whole_words(text).finditer(self.text)]

    def _free(self, spans: list[Span]) -> list[Span]:
        """The spans that can become a value.

        This excludes claimed spans, the directive's first word (its verb), and parts of a date or a URL.
        """
        verb = re.match(r"\W*(?:please )?\w+", self.text, re.IGNORECASE)
        planned = (*self.plan.records, *self.plan.values) if self.plan else ()
        if verb and any(_overlap(verb.span(), span) for each in planned for span in self._places(each)):
            verb = None
        taken = [verb.span() if verb else (0, 0), *filter(None, (each.span for each in self.values))]
        wholes = [*(found.span() for found in _ADDRESS.finditer(self.text)), *dict(self._dates())]
        return [
            span
            for span in spans
            if not any(_overlap(span, other) for other in taken)
            and not any(_overlap(span, (a, b)) and not span[0] <= a < b <= span[1] + 1 for a, b in wholes)
        ]

    def _noun_before(self, start: int, *, nearest: bool) -> str:
        """With `nearest`, small words are passed over, as in `the limit to 5`."""
        words = re.findall(r"[^\W\d]+", self.text[:start].lower())[1:]
        words = words[:-1] if words[-1:] in (["number"], ["no"], ["named"], ["called"]) else words
        words = [each for each in words if each not in _FILLERS] if nearest else words
        return words[-1] if words and words[-1] not in _FILLERS else ""


def param_for(text: str) -> Param:
    if text.isdecimal():
        return Param(pattern=r"\d+")
    if EMAIL.fullmatch(text):
        return Param(pattern=r"\S+@\S+")
    return Param(pattern=r"\S+") if _CODE.fullmatch(text) else Param()


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _spliced(text: str, hits: list[tuple[Span, str]]) -> str:
    parts: list[str | Name] = []
    at = 0
    for (start, end), name in sorted(hits):
        parts += [text[at:start], Name(name)]
        at = end
    return join([*parts, text[at:]])
