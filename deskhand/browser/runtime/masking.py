"""A screenshot that shows no secret, even one that the page itself prints."""

from contextlib import suppress

from deskhand.browser.page import in_page
from deskhand.browser.page.driver import Driver
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.guardrails.scrubber import Scrubber


async def masked_screenshot(view: Driver, scrubber: Scrubber) -> bytes:
    masked = []

    async def mask() -> None:
        for frame, texts in await view.call_all("shownTexts"):
            if secret := [at for at, text in enumerate(texts) if scrubber.text(text) != text]:
                masked.append(frame)
                await in_page.call(frame, "maskShown", secret)

    with translated():
        if scrubber.patterns():
            await view.until(mask, None, dialogs=False)
        picture = await view.screenshot()
        with suppress(DocumentGone):
            await in_page.call_each(masked, "maskShown", [])
    return picture
