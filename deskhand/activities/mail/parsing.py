"""Decides whether an email is the one that an `ask` waits for, and finds its code or its link."""

import re
from collections.abc import Iterable
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import Message
from email.utils import getaddresses
from html.parser import HTMLParser

import regex

from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.playbooks.addresses import resolve
from deskhand.playbooks.regexes import wildcard
from deskhand.playbooks.steps import Email

USUAL_CODE = r"\d{6}"
_MATCH_SECONDS = 2
_URL = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
_UNSEEN = ("style", "script", "title")
_INLINE = ("a", "b", "i", "u", "em", "strong", "span", "font", "code", "wbr")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def mismatch(headers: bytes, wanted: Email) -> str | None:
    """Says why a message with these headers is not the wanted one, or returns None if it is."""
    message = message_from_bytes(headers)
    senders = _addresses(message, "From")
    if len(senders) != 1 or not senders <= {each.strip().casefold() for each in wanted.senders}:
        return "from another sender"
    if wanted.to is not None and wanted.to.strip().casefold() not in _addresses(message, "To"):
        return "to another address"
    subject = _folded(str(message_from_bytes(headers, policy=policy.default)["Subject"] or ""))
    if wanted.subject is not None and _folded(wanted.subject) not in subject:
        return "with another subject"
    return None


def _addresses(message: Message, header: str) -> set[str]:
    """Display names are ignored, since anyone may put an address in one."""
    return {address.casefold() for _, address in getaddresses([*map(str, message.get_all(header, []))])}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def codes_in(raw: bytes, pattern: str) -> set[str]:
    """The matches in the subject and the text that are no part of a longer word or of a URL.

    If the pattern has a group, the first group is the code.
    """
    compiled, codes = regex.compile(pattern), set()
    text = _URL.sub(" ", _Content(raw).text)
    try:
        for found in compiled.finditer(text, timeout=_MATCH_SECONDS):
            start, end = found.span(1 if compiled.groups else 0)
            if start < end and not re.search("[A-Za-z0-9]", text[start - 1 : start] + text[end : end + 1]):
                codes.add(text[start:end])
    except TimeoutError:
        message = 'The "pattern" takes too long on the email. Make it simpler.'
        raise DeskhandError(Code.MAILBOX_ERROR, message) from None
    return codes


def links_in(raw: bytes, site_url: str, start: str) -> set[str]:
    """The links that begin with `start`, which is a path on the site or a URL. A `*` matches any text."""
    wanted = resolve(site_url, start)
    fits, content = re.compile(wildcard(_after_origin(wanted).split("*"))).match, _Content(raw)

    def fitting(links: Iterable[str]) -> set[str]:
        ours = (each for each in links if origin_of(each) == origin_of(wanted) != "")
        return {each for each in ours if fits(_after_origin(each))}

    # A link in text has no sure end, so it counts only if the HTML has none.
    return fitting(content.links) or fitting(url.rstrip(".,;:!?)]'") for url in _URL.findall(content.text))


def _after_origin(url: str) -> str:
    return re.sub(r"^[^/]*//[^/?#]*", "", url)


class _Content(HTMLParser):
    """The subject and the bodies of a message as one text, and the links of its HTML."""

    def __init__(self, raw: bytes) -> None:
        super().__init__()
        message = message_from_bytes(raw, policy=policy.default)
        self.links: list[str] = []
        self._pieces, self._is_shown = [f"{message['Subject'] or ''}\n"], True
        if plain := message.get_body(("plain",)):
            self._pieces.append(f"{_decoded(plain)}\n")
        if html := message.get_body(("html",)):
            with suppress(AssertionError):  # The parser raises this for a malformed declaration.
                self.feed(_decoded(html))
                self.close()
        self.text = _INVISIBLE.sub("", "".join(self._pieces)).replace("\xa0", " ")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_shown = tag not in _UNSEEN
        self._pieces.append("" if tag in _INLINE else "\n")
        self.links += [value.strip() for name, value in attrs if (tag, name) == ("a", "href") and value]

    def handle_endtag(self, tag: str) -> None:
        self._is_shown = True
        self._pieces.append("" if tag in _INLINE else "\n")

    def handle_data(self, data: str) -> None:
        if self._is_shown:
            self._pieces.append(re.sub(r"\s+", " ", data))


def _decoded(part: Message) -> str:
    content = part.get_payload(decode=True)
    content = content if isinstance(content, bytes) else b""
    try:
        return content.decode(part.get_content_charset() or "utf-8", errors="replace")
    except LookupError:
        return content.decode(errors="replace")
