"""Removes secrets, cookies and tokens from a Playwright trace, and any content that cannot be inspected."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from deskhand.guardrails.scrubber import Scrubber

HIDDEN = "[hidden]"
LARGEST_BODY = 5 * 2**20
LARGEST_LOG = 50 * 2**20
_LOGS = ("trace.trace", "trace.network")
_PICTURES_AND_FONTS = re.compile(r"\.(png|jpe?g|gif|webp|avif|ico|bmp|woff2?|ttf|otf|eot)$")
_PRIVATE_HEADER = re.compile(r"cookie|auth|token|secret|session|[cx]srf|api-?key|signature", re.IGNORECASE)
_PRIVATE_FIELD = re.compile(
    r"""(?:token|secret|passw(?:or)?d|api_?key|jwt)\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?([\w.~+/%-]{8,}=*)""",
    re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"[\w.~+/%:|-]{8,}=*", re.ASCII)
_CLOCKS = ("startTime", "endTime", "time", "timestamp", "monotonicTime", "_monotonicTime")

Event = dict[str, Any]


class TraceScrubber:
    """Scrubs the pieces of one trace.

    It remembers each token that it finds, because a later piece may contain the token with no sign of what it
    is.
    """

    def __init__(self, secrets: Scrubber) -> None:
        self._secrets = secrets
        self._tokens: set[str] = set()
        self._longest_first: list[str] = []

    def clean(self, raw: Path, browser_state: object) -> bytes | None:
        """Returns the scrubbed archive, or None if `raw` is unreadable or too large.

        `browser_state` is the context's cookies and storage, in Playwright's format.
        """
        try:
            logs, bodies = _read(raw)
        except (zipfile.BadZipFile, KeyError, OverflowError):
            return None
        texts = {name: text for name, body in bodies.items() if (text := _as_text(body)) is not None}
        self._remember_tokens(_stored_values(browser_state))
        self._remember_tokens(
            value for event in logs["trace.network"] for value in _hide_headers(event["snapshot"])
        )
        urls = [event["snapshot"]["request"]["url"] for event in logs["trace.network"]]
        named = [*urls, *(text for name, text in texts.items() if not name.endswith(".css"))]
        self._remember_tokens(value for text in named for value in _PRIVATE_FIELD.findall(text))
        # Only tokens that occur in this piece are searched for, since a site may store thousands.
        logged, sent = json.dumps(logs), b"\n".join(bodies.values()).decode(errors="replace")
        present = (token for token in self._tokens if token in sent or json.dumps(token)[1:-1] in logged)
        self._longest_first = sorted(present, key=len, reverse=True)

        packed, renamed = io.BytesIO(), dict[str, str]()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name, body in bodies.items():
                content = self._text(texts[name]).encode() if name in texts else self._binary(name, body)
                # A changed body is renamed, because its original hash could be used to test guesses at a
                # secret.
                digest = hashlib.sha1(content, usedforsecurity=False).hexdigest()
                safe = name if content == body else f"resources/{digest}{PurePosixPath(name).suffix}"
                if safe not in renamed.values():
                    archive.writestr(safe, content)
                renamed[name] = safe
            first = logs["trace.trace"][0]
            for name, events in logs.items():
                shift = first["wallTime"] - first["monotonicTime"]
                lines = (json.dumps(self._value(_shifted(event, shift), renamed)) for event in events)
                archive.writestr(name, "\n".join(lines))
        return packed.getvalue()

    def _remember_tokens(self, values: Iterator[str]) -> None:
        for value in values:
            for word in _WORD.findall(value):
                # `Europe/Berlin` in a cookie is no credential, and hiding it would deface the page.
                if len(word) >= 24 or (re.search(r"\d", word) and re.search(r"[A-Za-z]", word)):
                    self._tokens |= {word, unquote(word), quote(word, safe=""), word.replace("/", r"\/")}

    def _text(self, text: str) -> str:
        text = self._secrets.text(text)
        for token in self._longest_first:
            text = text.replace(token, HIDDEN)
        return text

    def _binary(self, name: str, body: bytes) -> bytes:
        seen = body.decode(errors="replace")
        return body if _PICTURES_AND_FONTS.search(name) and self._text(seen) == seen else b""

    def _value(self, value: Any, renamed: dict[str, str]) -> Any:
        match value:
            case str():
                return renamed.get(value) or self._text(value)
            case ["INPUT", {"type": "password" | "hidden"} as attributes, *_] if _is_private(attributes):
                hidden = {name: HIDDEN for name in ("value", "__playwright_value_") if attributes.get(name)}
                return ["INPUT", self._value(attributes | hidden, renamed)]
            case list():
                return [self._value(each, renamed) for each in value]
            case dict():
                return {self._secrets.text(key): self._value(each, renamed) for key, each in value.items()}
        return value


def _is_private(field: dict[str, str]) -> bool:
    return field["type"] == "password" or bool(_PRIVATE_HEADER.search(field.get("name", "")))


def _read(raw: Path) -> tuple[dict[str, list[Event]], dict[str, bytes]]:
    with zipfile.ZipFile(raw) as archive:
        if any(archive.getinfo(name).file_size > LARGEST_LOG for name in _LOGS):
            raise OverflowError
        logs = {name: list(_events(archive.read(name))) for name in _LOGS}
        return logs, {
            member.filename: archive.read(member) if member.file_size <= LARGEST_BODY else b"\0"
            for member in archive.infolist()
            if member.filename.startswith("resources/")
        }


def _events(log: bytes) -> Iterator[Event]:
    for line in log.splitlines():
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
            event.pop("stack", None)  # The worker's source paths.
            yield event


def _as_text(body: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if b"\0" in body else body.decode()
    return None


def _stored_values(state: object) -> Iterator[str]:
    """The values of cookies and of stored items, wherever they lie in `state`."""
    match state:
        case {"value": value} | {"valueEncoded": value} | (str(), str() as value):
            yield value if isinstance(value, str) else json.dumps(value)
        case dict():
            yield from _stored_values([each for each in state.values() if not isinstance(each, str)])
        case list():
            for each in state:
                yield from () if isinstance(each, str) else _stored_values(each)


def _hide_headers(entry: Event) -> Iterator[str]:
    """Hides the private headers and cookies of a request and its response, and yields their values."""
    for side in (entry["request"], entry["response"]):
        yield from (cookie["value"] for cookie in side.get("cookies", ()))
        side["cookies"] = []
        for header in side.get("headers", ()):
            name = header["name"].lower()
            if _PRIVATE_HEADER.search(name) and name != ":authority":
                yield "" if "cookie" in name else header["value"]
                header["value"] = HIDDEN


def _shifted(event: Event, shift: float) -> Event:
    """Moves the event's times to the wall clock, since each worker's monotonic clock starts at zero."""

    def moved(part: Event) -> Event:
        return part | {name: part[name] + shift for name in _CLOCKS if name in part}

    if snapshot := event.get("snapshot"):
        lasts = {"time": snapshot["time"]} if "time" in snapshot else {}  # A request's duration.
        return event | {"snapshot": moved(snapshot) | lasts}
    return moved(event)
