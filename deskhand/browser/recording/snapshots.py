"""Looking at a page for a trail. js/trail.js names the control, and js/glance.js describes the page."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from playwright.async_api import Page as Tab

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.learning.trail import Control, PageSnapshot

_MOST_WORDS = 30
_OURS = frozenset({"key", "role", "type", "document", "state", "kind", "verb"})
_numbers: WeakKeyDictionary[Tab, int] = WeakKeyDictionary()
_next_number = count(1)


def tab_number(tab: Tab) -> int:
    return _numbers.get(tab) or _numbers.setdefault(tab, next(_next_number))


def words_in(text: str) -> list[str]:
    """What the rows worth keeping have in them."""
    words = dict.fromkeys(re.findall(r"\w[\w@.-]*\w", text.lower()))
    telling = sorted((word for word in words if len(word) > 2 or not word.isalpha()), key=str.isalpha)
    return telling[:_MOST_WORDS]


def scrubbed(seen: Any, scrubber: Scrubber) -> Any:
    """Only the page's texts: a secret may happen to equal a word of the trail's own."""
    match seen:
        case str():
            return scrubber.text(seen.encode(errors="replace").decode())
        case list() | tuple():
            return [scrubbed(each, scrubber) for each in seen]
        case dict():
            return {
                key: each if key in _OURS else scrubbed(each, scrubber)
                if key not in ("values", "cells", "links")
                else {scrubbed(name, scrubber): scrubbed(text, scrubber) for name, text in each.items()}
                for key, each in seen.items()
            }  # fmt: skip
    return seen


async def glance(session: Session, words: Sequence[str] | None) -> PageSnapshot | None:
    """The tab with its frames, in brief where there are no `words`. None while it is being replaced."""
    view = session.driver
    with suppress(DocumentGone, DeskhandError), translated():
        page, *inner = [seen for _, seen in await view.call_all("glance", words)]
        for seen in inner:
            for part in ("messages", "tables", "headings"):
                page[part] = page.get(part, []) + seen.get(part, [])
            page["values"] = seen.get("values", {}) | page.get("values", {})
            page["state"] += seen["state"]
        return PageSnapshot(**scrubbed(page, session.scrubber), tab=tab_number(view.page))
    return None


async def control_and_page(
    session: Session, element: Found | None, kind: str, words: Sequence[str]
) -> tuple[Control | None, PageSnapshot | None]:
    """With no element, the control is the one that has the focus."""
    view = session.driver
    frame = element.frame if element else view.page.main_frame
    with suppress(DocumentGone, DeskhandError), translated():
        seen = await in_page.call(frame, "trailBefore", element and element.ref, kind, words)
        control, others = seen["control"], [each for each in view.frames if each is not frame]
        if control and control.get("ways") and others:
            for other, rivals in await view.call_all("trailRivals", ways := control["ways"], kind):
                lost = [way for way, rival in zip(ways, rivals, strict=True) if rival and other in others]
                control["ways"] = [way for way in control["ways"] if way not in lost]
        seen = scrubbed(seen, session.scrubber)
        page = (
            await glance(session, None) if others else PageSnapshot(**seen["page"], tab=tab_number(view.page))
        )
        return (Control(**seen["control"]) if control else None), page
    return None, None
