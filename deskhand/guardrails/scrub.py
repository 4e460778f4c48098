"""Takes secrets out of whatever leaves the worker."""

import base64
import json
import re
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

_ACCOUNT_NAMES = frozenset({"username", "email"})
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\xa0": "&nbsp;"}
# A shorter run of base64 would turn up in unrelated text.
_MIN_BASE64 = 6


class Scrubber:
    """Replaces each secret, however it is encoded, with `${secret.NAME}`."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        self._marks: list[str] = []
        self._finder: re.Pattern[str] | None = None
        for name, value in secrets.items():
            self.add(name, value)

    def add(self, name: str, value: str) -> None:
        """Scrub this value too. An earlier value of the same name stays scrubbed."""
        if not value.strip() or name.lower() in _ACCOUNT_NAMES or value in self._names:
            return
        self._names[value] = name
        longest_first = sorted(self._names, key=len, reverse=True)
        self._marks = [f"${{secret.{self._names[each]}}}" for each in longest_first]
        # Each mark matches itself, so that scrubbing twice changes nothing.
        marks = "|".join(map(re.escape, self._marks))
        self._finder = re.compile("|".join([marks, *(f"({_forms(each)})" for each in longest_first)]))

    def patterns(self) -> list[tuple[str, str]]:
        """Each secret's mark and its pattern, which JavaScript can read too. The longest comes first."""
        return list(zip(self._marks, map(_forms, sorted(self._names, key=len, reverse=True)), strict=True))

    def text(self, text: str) -> str:
        if self._finder is None:
            return text
        return self._finder.sub(lambda hit: self._marks[hit.lastindex - 1] if hit.lastindex else hit[0], text)

    def value(self, value: JsonValue) -> JsonValue:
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


def _forms(secret: str) -> str:
    # Encoders disagree on which characters to escape, so each character may take any of its spellings.
    spelled = "".join(f"(?:{'|'.join(_spellings(char))})" for char in secret)
    return "|".join([spelled, *_base64_forms(secret.encode(errors="replace"))])


def _spellings(char: str) -> Iterator[str]:
    if not (char.isascii() and char.isalnum()):
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))
        units = char.encode("utf-16-be", errors="replace").hex(" ", 2).split()
        escaped = "".join(rf"\\u{unit}" for unit in units)
        yield f"(?i:{percent}|{escaped}|&#x0*{ord(char):x};|&#0*{ord(char)};)"
        others = {"/": r"\/", "'": r"\'", " ": "+"}.get(char), json.dumps(char)[1:-1], _ENTITIES.get(char)
        yield from (re.escape(other) for other in others if other and other != char)
    yield re.escape(char)


def _base64_forms(secret: bytes) -> Iterator[str]:
    """The secret encoded alone, then at each alignment that it can have in longer text (`user:secret`)."""
    forms = [base64.b64encode(secret).decode()]
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + secret).decode()
        forms.append(encoded[(offset * 8 + 5) // 6 : (offset + len(secret)) * 8 // 6])
    spellings = {"+": "(?:[+-]|%2[Bb])", "/": "(?:[/_]|%2[Ff])", "=": "(?:=|%3[Dd])?"}
    for form in forms:
        if len(form) >= _MIN_BASE64:
            yield "".join(spellings.get(char, char) for char in form)
