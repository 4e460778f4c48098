"""Waits for a CAPTCHA to clear by itself or to be solved by a person. Deskhand solves none."""

from deskhand.browser.page.view import NotYet, View
from deskhand.browser.runtime.errors import translated
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import origin_of

ALONE_SECONDS = 30.0
PERSON_SECONDS = 300.0


async def wait_out(view: View, *, headed: bool) -> bool:
    """Waits until no CAPTCHA shows, and returns whether one did. Raises CAPTCHA if it does not clear."""
    seen, patience = False, PERSON_SECONDS if headed else ALONE_SECONDS

    async def look() -> None:
        nonlocal seen
        if await view.call("captchaShown"):
            seen = True
            message = f"{origin_of(view.url)} shows a CAPTCHA, which did not clear in {patience:g} s."
            raise NotYet(Code.CAPTCHA, message, url=view.url)

    try:
        with translated():
            await view.until(look, 0, dialogs=False)
    except DeskhandError as error:
        if error.code == Code.TIMED_OUT:  # The page is too busy to answer.
            return False
        if error.code != Code.CAPTCHA:
            raise
        with translated():
            await view.until(look, patience, dialogs=False)
    return seen
