"""Finds fragments of secrets in text that was truncated, wrapped, changed in case or encoded.

Secrets and texts are both folded to one spelling, and compared 8 characters at a time. The time is linear
in the length of the text.
"""

import base64
import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

PIECE = 8
_SHORTEST_AT_A_CUT = 4
# Every piece contains a short probe that starts at a multiple of the stride. Only those positions are looked
# up, so most of a text is skipped.
_PROBE = 4
_STRIDE = PIECE - _PROBE + 1
# A piece that has fewer characters than this besides one word or address could be in any text.
_LEAST_UNCOMMON = 3

_BYTE = "%(?:25){0,3}"
_ESCAPE = re.compile(
    rf"{_BYTE}[c-f][0-9a-f](?:{_BYTE}[89ab][0-9a-f]){{1,3}}|{_BYTE}[0-7][0-9a-f]"
    r"|\\{1,4}(?:ud[89ab][0-9a-f]{2}\\{1,4}u[0-9a-f]{4}|u[0-9a-f]{4}|[nrt])"
    r"|&(?:amp;)?#?[0-9a-z]{1,8};",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(rf"(?P<plain>[0-9a-z]+)|{_ESCAPE.pattern}|.", re.IGNORECASE | re.ASCII | re.DOTALL)
# A form spells a space as a plus, and JSON puts a backslash before some characters.
_IGNORED = re.compile(r"[\s+\\\u00ad\u200b-\u200f\ufeff]+")
_CUT = re.compile(r"…|\.\.\.")

_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(r"[A-Z][a-z]+|[A-Z]+|[^A-Z]+")
_NOT_A_WORD = re.compile(r"[b-df-hj-np-tv-xz]{5}|.{16}", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:\b[a-z]{2,12}://(?![^/\s]*@)[\w.-]+|@(?:[a-z0-9-]+\.)+(?:[a-z]{2,12}|\d{1,3})(?=[:/?\s]|$))(?::\d+)?"
    r"(?:/(?:[a-z_.-]{1,15}|v?\d{1,6})(?=[/?]))*/?(?:[a-z_.-]{0,15}\?[a-z_]{1,15}=)?"
    r"|\b[a-z]{2,12}://"
)


class Span(NamedTuple):
    start: int
    end: int
    name: str
    """The name of the secret that was found there."""


class PieceFinder:
    """An index of every run of PIECE characters in the secrets, which can be searched for in a text."""

    def __init__(self) -> None:
        self._pieces: dict[str, str] = {}
        """The name of the secret that each piece is from."""
        self._distinctive: set[str] = set()
        """The pieces that ordinary text would not contain."""
        self._probes: set[str] = set()
        self._beginnings: dict[str, str] = {}

    def add(self, name: str, secret: str) -> None:
        folded = fold(secret)
        starts, _ = _offsets(secret)
        common = [
            set(range(bisect_left(starts, a), bisect_left(starts, b))) for a, b in _common_parts(secret)
        ]
        self._index(name, folded, common)
        for length in range(_SHORTEST_AT_A_CUT, min(PIECE, len(folded)) + 1):
            self._beginnings.setdefault(folded[:length], name)
        for encoded in base64_forms(secret.encode(errors="replace")) if len(folded) >= PIECE else ():
            for spelling in {encoded, encoded.replace("+", "-").replace("/", "_")}:
                self._index(name, fold(spelling), [])

    def _index(self, name: str, folded: str, common: list[set[int]]) -> None:
        part_at = {at: part for part in sorted(common, key=len) for at in part}
        self._probes.update(folded[at : at + _PROBE] for at in range(len(folded) - _PROBE + 1))
        for at in range(len(folded) - PIECE + 1):
            piece, places, shared = folded[at : at + PIECE], range(at, at + PIECE), 0
            self._pieces.setdefault(piece, name)
            if part_at:
                shared = max(
                    (len(part_at[p].intersection(places)) for p in places if p in part_at), default=0
                )
            if min(PIECE - shared, len(set(piece))) >= _LEAST_UNCOMMON:
                self._distinctive.add(piece)

    def spans(self, text: str) -> list[Span]:
        """Returns the places in the text that hold pieces of secrets. The spans may overlap."""
        folded = fold(text)
        found = [*self._runs(folded), *self._before_cuts(folded)]
        if not found:
            return []
        starts, ends = _offsets(text)
        return [Span(starts[start], ends[end - 1], name) for start, end, name in found]

    def _runs(self, folded: str) -> Iterator[Span]:
        """Yields each run of overlapping pieces that has a distinctive piece or ends at an ellipsis."""
        start = end = 0
        name = None
        for at in self._matches(folded):
            piece = folded[at : at + PIECE]
            if at >= end:
                if name:
                    yield Span(start, end, name)
                start, name = at, None
            end = at + PIECE
            if piece in self._distinctive or _CUT.match(folded, end):
                name = self._pieces[piece]
        if name:
            yield Span(start, end, name)

    def _matches(self, folded: str) -> Iterator[int]:
        for probe in range(0, len(folded), _STRIDE):
            if folded[probe : probe + _PROBE] in self._probes:
                for at in range(max(probe - _STRIDE + 1, 0), probe + 1):
                    if folded[at : at + PIECE] in self._pieces:
                        yield at

    def _before_cuts(self, folded: str) -> Iterator[Span]:
        """Yields the beginnings of secrets that stand just before an ellipsis, even short ones."""
        for cut in _CUT.finditer(folded):
            end = cut.start()
            for start in range(max(end - PIECE, 0), end - _SHORTEST_AT_A_CUT + 1):
                if name := self._beginnings.get(folded[start:end]):
                    yield Span(start, end, name)


def fold(text: str) -> str:
    """Returns the text with URL, JSON and HTML escapes decoded, in one case, and without white space."""
    return _IGNORED.sub("", _ESCAPE.sub(_decoded, text)).casefold()


def _decoded(escape: re.Match[str]) -> str:
    text = escape[0]
    if text[0] == "%":
        return unquote(re.sub("%(?:25)+(?=[0-9a-fA-F]{2})", "%", text))
    if text[0] == "&":
        return html.unescape(html.unescape(text.lower()))
    units = "".join(re.findall("[0-9a-fA-F]{4}", text))
    return bytes.fromhex(units).decode("utf-16-be", errors="replace")


def _offsets(text: str) -> tuple[list[int], list[int]]:
    """Where in the text each character of its folded form starts and ends."""
    starts: list[int] = []
    ends: list[int] = []
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        if token["plain"]:
            starts += range(start, end)
            ends += range(start + 1, end + 1)
        else:
            length = len(fold(token[0]))
            starts += [start] * length
            ends += [end] * length
    return starts, ends


def _common_parts(secret: str) -> Iterator[tuple[int, int]]:
    """Yields the spans of a secret that a page may show anyway: words, and the public part of a URL."""
    yield from (address.span() for address in _ADDRESS.finditer(secret))
    for letters in _LETTERS.finditer(secret):
        words = list(_WORD.finditer(secret, *letters.span()))
        if all(len(word[0]) > 1 and word[0] != secret and not _NOT_A_WORD.search(word[0]) for word in words):
            yield from (word.span() for word in words)


def base64_forms(secret: bytes) -> Iterator[str]:
    """Yields the secret in base64: alone, then at each alignment it can have in a longer text."""
    yield base64.b64encode(secret).decode()
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + secret).decode()
        yield encoded[(offset * 8 + 5) // 6 : (offset + len(secret)) * 8 // 6]
