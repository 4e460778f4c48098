"""Tests whether a request carries a value or a file that the run entered on the page."""

import base64
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from deskhand.core.encodings import UTF8, can_hold
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.patterns import dotted

FILE_SAMPLE = 48
"""How many of a file's first bytes are looked for in a request."""
_SHORTEST_SAMPLE = 8
_SHORTEST_IN_TEXT = 6
_TRIVIAL = re.compile(r".{0,2}|-?\d{3}|true|false|off|yes|null|none")
_PASSWORD = re.compile(r"\b(pass(word|wd|phrase)?|pwd) ?\d?( confirm\w*)?$")
_FILE_TYPE = re.compile(r"image/|audio/|video/|application/(pdf|zip|(offset\+)?octet-stream)")


@dataclass(eq=False)
class Input:
    """A value that was entered in a field, or a file that was given to one."""

    values: tuple[str, ...]
    """The spellings in which the page may send the value. For a file, the file's name."""
    is_on_page: Callable[[], bool]
    """Returns False once the page on which the value was entered has gone."""
    field: str = ""
    """The name under which a form sends the field."""
    names: tuple[str, ...] = ()
    """The field's id and label, which a script may use as its name."""
    file: bytes | None = None
    """The first bytes of a file."""
    refusal: DeskhandError | None = None
    """The error to raise if the page replaced an entered value with this one, which must not be sent."""
    sent: bool = False
    """A released write has carried this value."""
    encoding: str | None = None
    """The encoding in which the field's form is sent."""

    @property
    def is_distinctive(self) -> bool:
        """Whether the value is unusual enough to be recognised without its field's name."""
        return any(not _TRIVIAL.fullmatch(_plain(value)) for value in self.values)

    def is_in(self, request: BrowserRequest) -> bool:
        if self.file is not None and _has_file(request, self.file):
            return True
        names = {_key(name) for name in (self.field, *self.names)} - {""}
        values = [_plain(value) for value in self.values]
        return any(
            _matches(_plain(text), value, same_name=_key(name) in names)
            for name, text in request.leaves
            for value in values
        )


def carried_by(request: BrowserRequest, inputs: Iterable[Input]) -> list[Input]:
    """Returns the inputs of the current page that the request carries."""
    return [each for each in inputs if each.is_on_page() and each.is_in(request)]


def pages_own_passwords(request: BrowserRequest, inputs: Iterable[Input], scrubber: Scrubber) -> list[str]:
    """Returns the fields with a password that the run did not enter, such as one that the page made up."""
    entered = {value for each in inputs for value in each.values}
    return [
        name
        for name, text in request.leaves
        if len(text) >= _SHORTEST_SAMPLE and text not in entered and _PASSWORD.search(words_of(name))
        if scrubber.text(text) == text
    ]


def garbled_in(request: BrowserRequest, inputs: Iterable[Input]) -> DeskhandError | None:
    """Returns an error if a form has `&#322;` for a character of an input that its encoding lacks."""
    encoding = request.page_encoding
    if request.kind != "page" or encoding == UTF8:
        return None
    for given in (each for each in inputs if each.is_on_page()):
        for char in {char for value in given.values for char in value if not can_hold(encoding, char)}:
            if any(f"&#{ord(char)};" in text for _, text in request.leaves):
                return unencodable(
                    f'The value of "{next(filter(None, given.names[::-1]), given.field)}"', encoding
                )
    return None


def unencodable(what: str, encoding: str) -> DeskhandError:
    """The error for a value that a site cannot take. It does not quote the value, which may be a secret."""
    return DeskhandError(
        Code.BAD_VALUE,
        f"{what} has a character that the site's encoding, {encoding}, cannot hold, so it was not sent. "
        "Spell the value as the site does.",
    )


def _matches(text: str, value: str, *, same_name: bool) -> bool:
    """Whether a field's text has the value. A short value may occur by chance, so it must match exactly."""
    if _TRIVIAL.fullmatch(value):
        return same_name and text == value
    # Analytics report the page's address, which may have a search term in it.
    if len(value) < _SHORTEST_IN_TEXT or re.fullmatch(r"(https?://|/)\S*", text):
        return text == value
    return value in text and bool(re.search(rf"(?<![a-z\d]){re.escape(value)}(?![a-z\d])", text))


def _has_file(request: BrowserRequest, sample: bytes) -> bool:
    if request.has_file or _FILE_TYPE.match(request.content_type.lower()):
        return True
    encoded = base64.b64encode(sample[: len(sample) // 3 * 3])
    in_body = len(sample) >= _SHORTEST_SAMPLE and (sample in request.body or encoded in request.body)
    is_whole_body = bool(sample) and request.body == sample
    return in_body or is_whole_body or bool(re.search(rb'[; ]filename="[^"]', request.body))


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold()


def _key(name: str) -> str:
    """Normalises a field's name, so that `order[unit_price]`, `unitPrice` and `Unit price` are equal."""
    return re.sub(r"[\W_]", "", dotted(name).rpartition(".")[2]).casefold()
