"""The character encodings of web pages, under the names that browsers give them."""

import codecs
import re
from functools import cache
from urllib.parse import unquote_to_bytes

UTF8 = "utf-8"
_CHARSET = re.compile(r"charset ?= ?[\"']?([\w-]{1,40})", re.IGNORECASE)


@cache
def form_encoding(label: str) -> str | None:
    """Returns the encoding in which a page with this label sends its forms, or None for an unknown label."""
    if label.lower() == UTF8:
        return UTF8
    import webencodings

    known = webencodings.lookup(label)
    if not known:
        return None
    return UTF8 if known.name.startswith(("utf-", "replacement", "x-user")) else str(known.name)


@cache
def codec_of(encoding: str) -> str:
    """Returns Python's name for an encoding. A browser's Shift_JIS, for one, is Python's cp932."""
    if encoding == UTF8:
        return UTF8
    import webencodings

    return codecs.lookup(webencodings.lookup(encoding).codec_info.name).name


@cache
def legacy_codecs() -> tuple[str, ...]:
    """Python's names for all the other encodings than UTF-8 in which a browser can send a form."""
    import webencodings

    names = {form_encoding(name) or UTF8 for name in webencodings.LABELS.values()} - {UTF8}
    return tuple(sorted({codec_of(name) for name in names}))


def stated_encoding(content_type: str) -> str | None:
    """The encoding that a Content-Type header or a `meta` tag states, if any."""
    found = _CHARSET.search(content_type)
    return form_encoding(found[1]) if found else None


def encoding_of(sent: str | bytes, page_encoding: str) -> str:
    """The encoding of a query or a body that a script may have made. Scripts use UTF-8 on any page."""
    if page_encoding == UTF8:
        return UTF8
    try:
        # ISO-2022-JP is ASCII with escape characters, which is valid UTF-8 too.
        return page_encoding if "\x1b" in unquote_to_bytes(sent).decode() else UTF8
    except UnicodeError:
        return page_encoding


def can_hold(encoding: str, text: str) -> bool:
    """Whether the text is the same after it has been encoded and decoded."""
    return text.isascii() or text.encode(codec_of(encoding), "replace").decode(codec_of(encoding)) == text
