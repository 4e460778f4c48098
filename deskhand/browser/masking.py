"""A screenshot that shows no secret, even one that the page itself prints."""

from contextlib import suppress

from deskhand.browser import inpage
from deskhand.browser.driver import Driver
from deskhand.browser.failures import translated
from deskhand.browser.inpage import DocumentGone
from deskhand.guardrails.scrub import Scrubber


async def masked_screenshot(view: Driver, scrubber: Scrubber) -> bytes:
    masked = []

    async def mask() -> None:
        for frame, texts in await view.call_all("shownTexts"):
            if secret := [at for at, text in enumerate(texts) if scrubber.text(text) != text]:
                masked.append(frame)
                await inpage.call(frame, "maskShown", secret)

    with translated():
        if scrubber.patterns():
            await view.until(mask, None, dialogs=False)
        picture = await view.screenshot()
        with suppress(DocumentGone):
            await inpage.call_each(masked, "maskShown", [])
    return picture
