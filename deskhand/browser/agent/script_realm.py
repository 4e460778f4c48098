"""The isolated JavaScript world in which a model's script runs. Its code is in realm/, as one closure.

A Chromium isolated world shares the DOM with the page, but no variable or prototype. So the page cannot read
the secrets that are sent to the world, and a script cannot touch Deskhand's in-page code.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import CDPSession
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.view import View
from deskhand.browser.runtime.errors import is_replaced
from deskhand.core.errors import Code, DeskhandError

_CLOSURE = """function () {
"use strict";
if (Object.hasOwn(globalThis, "__realm")) return __realm.origin();
%s
Object.defineProperty(globalThis, "__realm", { value: realm });
return realm.origin();
}"""
_STOP_SECONDS = 1.5
_STOP_TRIES = 3


@cache
def _closure() -> str:
    sources = sorted(files(__package__).joinpath("realm").iterdir(), key=lambda source: source.name)
    return _CLOSURE % "\n".join(
        source.read_text("utf-8") for source in sources if source.name.endswith(".js")
    )


@dataclass
class Realm:
    """A handle on the isolated world of the main frame. The world lasts as long as that frame's document."""

    cdp: CDPSession
    context: int
    origin: str = ""

    @classmethod
    async def of(cls, view: View) -> Self:
        cdp = await view.tab.watch()
        frame = (await cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        world = await cdp.send(
            "Page.createIsolatedWorld", {"frameId": frame, "worldName": "deskhand-scripts"}
        )
        realm = cls(cdp, world["executionContextId"])
        realm.origin = await realm._apply(_closure())
        return realm

    async def call(self, function: str, *args: object) -> Any:
        return await self._apply(f"(...args) => __realm.{function}(...args)", *args)

    async def stop(self) -> None:
        """Cuts the script off from the page, and ends it by force if it never yields."""
        for _ in range(_STOP_TRIES):
            try:
                with suppress(PlaywrightError, DeskhandError):  # The script ended with its page.
                    await asyncio.wait_for(self.call("stop"), _STOP_SECONDS)
                return
            except TimeoutError:
                with suppress(PlaywrightError, TimeoutError):
                    await asyncio.wait_for(self.cdp.send("Runtime.terminateExecution"), _STOP_SECONDS)
        raise DeskhandError(Code.BROWSER_LOST, "The page has stopped responding to a script.")

    async def _apply(self, function: str, *args: object) -> Any:
        options = {"executionContextId": self.context, "awaitPromise": True, "returnByValue": True}
        arguments = [{"value": each} for each in args]
        try:
            answer = await self.cdp.send(
                "Runtime.callFunctionOn", {"functionDeclaration": function, "arguments": arguments, **options}
            )
        except PlaywrightError as error:
            if not is_replaced(error):
                raise
            message = "The page was replaced before the script ended. Look at the new page."
            raise DeskhandError(Code.ACTION_FAILED, message) from None
        if details := answer.get("exceptionDetails"):
            why = details.get("exception", {}).get("description", details["text"]).partition("\n")[0]
            raise DeskhandError(Code.ACTION_FAILED, f"The script could not be run: {why[:200]}")
        return answer["result"].get("value")
