"""Replaces secrets with `${secret.NAME}` placeholders in all text that leaves the worker."""

import json
import re
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from deskhand.core.encodings import legacy_codecs
from deskhand.guardrails.secret_pieces import PIECE, PieceFinder, Span, base64_forms

_ACCOUNT_NAMES = frozenset({"username", "email"})
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\xa0": "&nbsp;"}
# A shorter run of base64 would turn up in unrelated text.
_MIN_BASE64 = 6
# The pattern for all the old encodings takes about 10 ms to compile for each character.
_LONGEST_RECODED = 100


class Scrubber:
    """Replaces each secret and each piece of one, however it is encoded, with `${secret.NAME}`."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        self._whole_patterns: list[tuple[str, re.Pattern[str]]] = []
        self._pieces = PieceFinder()
        self._placeholders: re.Pattern[str] | None = None
        for name, value in secrets.items():
            self.add(name, value)

    def add(self, name: str, value: str) -> None:
        """Scrubs this value from now on. An earlier value of the same name stays scrubbed."""
        if not value.strip() or name.lower() in _ACCOUNT_NAMES or value in self._names:
            return
        self._names[value] = name
        self._whole_patterns.append((name, re.compile(_forms(value))))
        self._pieces.add(name, value)
        self._placeholders = re.compile(
            f"({'|'.join(re.escape(_placeholder(each)) for each in self._names.values())})"
        )

    def add_spelling(self, secret: str, spelling: str) -> None:
        """Scrubs `spelling` as that secret too. A field may have put dashes or dots into the secret."""
        if secret in self._names and self.text(spelling) != self.text(secret):
            self.add(self._names[secret], spelling)

    def patterns(self) -> list[tuple[str, str]]:
        """Returns each secret's placeholder with a pattern for the whole secret, valid in JavaScript too."""
        return [(_placeholder(name), whole.pattern) for name, whole in self._whole_patterns]

    def text(self, text: str) -> str:
        """Returns the text with its secrets replaced."""
        if self._placeholders is None:
            return text
        # Existing placeholders are skipped, so that scrubbing twice changes nothing.
        parts = self._placeholders.split(text)
        parts[::2] = map(self._scrubbed, parts[::2])
        return "".join(parts)

    def _scrubbed(self, text: str) -> str:
        spans = [
            Span(*hit.span(), name) for name, whole in self._whole_patterns for hit in whole.finditer(text)
        ]
        spans += self._pieces.spans(text)
        kept, at = [], 0
        # Overlapping spans get one placeholder: that of the earliest span, and of the longest if they tie.
        for start, end, name in sorted(spans, key=lambda span: (span.start, -span.end)):
            if start >= at:
                kept += [text[at:start], _placeholder(name)]
            at = max(at, end)
        return "".join([*kept, text[at:]])

    def value(self, value: JsonValue) -> JsonValue:
        """Returns the JSON value with the secrets replaced in all its keys and values."""
        match value:
            case str():
                return self.text(value)
            case list():
                return [self.value(each) for each in value]
            case dict():
                return {self.text(key): self.value(each) for key, each in value.items()}
            case int() | float() if str(value) in self._names:
                return self.text(str(value))
        return value


def _placeholder(name: str) -> str:
    return f"${{secret.{name}}}"


def _forms(secret: str) -> str:
    """Returns a regular expression for the whole secret in any URL, JSON, HTML or base64 encoding."""
    texts, raws = [secret], [secret.encode(errors="replace")]
    for codec in () if secret.isascii() or len(secret) > _LONGEST_RECODED else legacy_codecs():
        raw = secret.encode(codec, "xmlcharrefreplace")
        raws.append(raw)
        # These are the bytes in a URL, the bytes misread as UTF-8, and UTF-8 misread by an old page.
        texts += [raw.decode("ascii", "surrogateescape"), raw.decode(errors="backslashreplace")]
        texts += [raw.decode(errors="replace"), raws[0].decode(codec, "replace")]
    # A form that is mostly replacement characters would match other text.
    kept = (text for text in dict.fromkeys(texts) if text == secret or 2 * text.count("\ufffd") < len(text))
    in_base64 = (pattern for raw in dict.fromkeys(raws) for pattern in _base64_patterns(raw))
    return "|".join([*map(_spelled, kept), *in_base64])


def _spelled(secret: str) -> str:
    # Encoders disagree on which characters to escape, so each character may take any of its spellings.
    words = ("".join(f"(?:{'|'.join(_spellings(char))})" for char in word) for word in secret.split())
    # Fields and pages drop, fold and replace white space.
    spaces = sorted({*" \r\n", *filter(str.isspace, secret)})
    spelled = f"(?:{'|'.join(each for char in spaces for each in _spellings(char))})*".join(words)
    is_short_word = secret.isalpha() and len(secret) < PIECE
    return spelled if is_short_word else f"(?i:{spelled})"


def _spellings(char: str) -> Iterator[str]:
    if "\udc80" <= char <= "\udcff":  # One byte of an encoding other than UTF-8.
        yield f"(?i:%(?:25)?{ord(char) & 0xFF:02x})"
        return
    if not (char.isascii() and char.isalnum()):
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))
        units = char.encode("utf-16-be", errors="replace").hex(" ", 2).split()
        escaped = "".join(rf"\\u{unit}" for unit in units)
        yield f"(?i:{percent}|{escaped}|&#x0*{ord(char):x};|&#0*{ord(char)};)"
        others = {"/": r"\/", "'": r"\'", " ": "+"}.get(char), json.dumps(char)[1:-1], _ENTITIES.get(char)
        yield from (re.escape(other) for other in others if other and other != char)
    yield re.escape(char)


def _base64_patterns(secret: bytes) -> Iterator[str]:
    spellings = {"+": "(?:[+-]|%2[Bb])", "/": "(?:[/_]|%2[Ff])", "=": "(?:=|%3[Dd])?"}
    for form in base64_forms(secret):
        if len(form) >= _MIN_BASE64:
            yield "".join(spellings.get(char, char) for char in form)
