"""Installs Deskhand's JavaScript in a page, and calls its functions from Python.

The `.js` files in the folders of `browser/` are joined into one closure, which is installed once in every
document. They share their top-level names, so those must be unique. A file offers functions with
`expose({name})`, and Python calls them with `call(frame, "name", ...)`. Arguments and results are JSON.

Each call offers the document a name, and a new document keeps the first one. That name is the prefix of
the references to its elements (`refOf` in dom.js).
"""

import asyncio
import itertools
import json
import random
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from playwright.async_api import ElementHandle, Frame
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.page.unshadowing import unshadow
from deskhand.browser.runtime.errors import is_lost, is_replaced

_CLOSURE = """(() => {
if (Object.hasOwn(window, "__deskhand")) return;
const exposed = {};
const expose = (functions) => Object.assign(exposed, functions);
const { parse, stringify } = JSON;
let documentName = null;
%s
Object.defineProperty(window, "__deskhand", { value: async (message, ...elements) => {
  const [offer, name, args] = parse(message);
  documentName ??= offer;
  return stringify([documentName, (await exposed[name](...elements, ...args)) ?? null]);
} });
})()"""

_CALL_TIMEOUT = 20.0
_INNER_TIMEOUT = 5.0

# Each process starts at a random name, so that a reference from a lost browser is unlikely to match an
# element in the next one.
_numbers = itertools.count(random.randrange(26**2))
_unused_names: list[str] = []
_frame_elements: dict[Frame, ElementHandle] = {}


class DocumentGone(Exception):
    """The frame navigated, closed or did not answer during a call.

    A frame does not answer while it waits for a new page.
    """


@cache
def script() -> str:
    """All `.js` files of the subpackages, as one closure. A `.standalone.js` is loaded by itself."""
    sources = sorted(Path(__file__).parents[1].glob("*/*.js"), key=lambda source: source.name)
    joined = "\n".join(s.read_text("utf-8") for s in sources if ".standalone" not in s.suffixes)
    return _CLOSURE % unshadow(joined)


async def call(frame: Frame, function: str, *args: object, element: ElementHandle | None = None) -> Any:
    """Calls an exposed function in the frame, and returns its result. `element` is its first argument."""
    offer = _unused_names.pop() if _unused_names else _letters(next(_numbers))
    message = [json.dumps([offer, function, args]), *([element] if element else [])]
    try:
        async with asyncio.timeout(_INNER_TIMEOUT if frame.parent_frame else _CALL_TIMEOUT):
            while (reply := await frame.evaluate("m => window.__deskhand?.(...m)", message)) is None:
                await frame.evaluate(script())
    except TimeoutError:
        raise DocumentGone from None
    except PlaywrightError as error:
        closed_alone = is_lost(error) and frame.page.is_closed() and frame.page.context.pages
        if is_replaced(error) or closed_alone or (frame.parent_frame and frame.is_detached()):
            raise DocumentGone from None
        raise
    name, result = json.loads(reply)
    if name != offer:
        _unused_names.append(offer)
    return result


async def call_each(frames: list[Frame], function: str, *args: object) -> list[tuple[Frame, Any]]:
    """Calls the function in each frame. An inner frame that has gone or does not answer is left out."""

    async def ask(frame: Frame) -> list[tuple[Frame, Any]]:
        try:
            return [(frame, await call(frame, function, *args))]
        except DocumentGone:
            if frame.parent_frame is None:
                raise
            return []

    return [answer for answers in await asyncio.gather(*map(ask, frames)) for answer in answers]


async def element_of(frame: Frame) -> ElementHandle:
    """The `iframe` or `frame` element that holds an inner frame."""
    if frame not in _frame_elements:
        try:
            _frame_elements[frame] = await frame.frame_element()
        except PlaywrightError as error:
            if is_replaced(error) or frame.is_detached():
                raise DocumentGone from None
            raise
        for gone in [known for known in _frame_elements if known.is_detached() or known.page.is_closed()]:
            del _frame_elements[gone]
    if frame not in _frame_elements:
        raise DocumentGone
    return _frame_elements[frame]


def _letters(number: int) -> str:
    """Writes a number as letters: a to z, then aa, ab and so on."""
    rest, last = divmod(number, 26)
    return (_letters(rest - 1) if rest else "") + ascii_lowercase[last]
