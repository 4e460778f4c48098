"""Encodes the values in an address or a form as the site's own pages would."""

import re
from contextlib import suppress
from urllib.parse import quote, urlencode

from playwright.async_api import Frame, Response

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.view import View
from deskhand.core.encodings import UTF8, can_hold, codec_of, form_encoding, stated_encoding
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of
from deskhand.guardrails.requests.inputs import unencodable

_QUERY = re.compile(r"([^?#]*)([^#]*)(.*)", re.DOTALL)
_META = re.compile(r"<meta\b[^<>]*>", re.IGNORECASE)


def needs_encoding(url: str) -> bool:
    """Whether the address depends on the site's encoding. Browsers send a path in UTF-8 on any page."""
    return not _QUERY.split(url)[2].isascii()


def encoded_url(url: str, encoding: str) -> str:
    """Escapes what is not ASCII in the query. Escapes that are there already stay as they are."""
    _, start, query, fragment, *_ = _QUERY.split(url)
    if not can_hold(encoding, query):
        raise unencodable("A value in the address", encoding)
    escaped = re.sub(r"[^\x00-\x7f]+", lambda found: quote(found[0], "", codec_of(encoding)), query)
    return start + escaped + fragment


def encoded_form(form: dict[str, str], encoding: str) -> str:
    for name, value in form.items():
        if not can_hold(encoding, name + value):
            raise unencodable(f'The value of "{name}"', encoding)
    return urlencode(form, encoding=codec_of(encoding))


async def encoding_of_answer(view: View, response: Response | None) -> str:
    """The encoding of the page that has just been opened."""
    with suppress(DocumentGone):
        if evident := await view.call("evidentEncoding"):
            return form_encoding(evident) or UTF8
    content_type = response.headers.get("content-type", "") if response else ""
    return (stated_encoding(content_type) if "html" in content_type else None) or UTF8


async def encoding_of_site(view: View, frame: Frame, url: str) -> str:
    """The encoding for a request to `url`. `frame` shows a page on its origin, which may be blank."""
    origin = origin_of(url)
    if view.site.encoding:
        return view.site.encoding
    if evident := await in_page.call(frame, "evidentEncoding"):
        return form_encoding(evident) or UTF8
    if origin not in view.encodings:
        home = view.site.url if origin == origin_of(view.site.url) else f"{origin}/"
        if not (start := await in_page.call(frame, "startOfPage", home)):
            raise DeskhandError(
                Code.SITE_ERROR,
                f"Nothing was sent, since {home} did not show which encoding the site uses. "
                "Add encoding: utf-8, or the site's own, to site.yaml.",
                url=home,
            )
        stated = map(stated_encoding, [start[0], *_META.findall(start[1])])
        view.encodings[origin] = next(filter(None, stated), UTF8)
    return view.encodings[origin]
