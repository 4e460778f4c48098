"""Adds the page's own message to the error for a control or a row that was not found."""

from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import translated
from deskhand.core.errors import Code, DeskhandError


async def with_page_error(view: View, error: DeskhandError) -> DeskhandError:
    """The quotation is for the reader. It changes neither the error's code nor its verdict."""
    if error.code not in (Code.TARGET_NOT_FOUND, Code.ROW_NOT_FOUND):
        return error
    asked = [value for _, value in parse_qsl(urlsplit(view.url).query)]
    values = [*asked, *filter(None, view.history.entries.values())]
    with suppress(DocumentGone, DeskhandError), translated():
        answers = [answer for _, answer in await view.call_all("pageErrors", values)]
        for kind in ("error", "remark"):
            said = next(filter(None, (answer.get(kind) for answer in answers)), None)
            if said and said not in str(error):
                details = {**error.error.details, f"page_{kind}": said}
                return DeskhandError(error.code, f'{error} The page says: "{said}"', **details)
    return error
