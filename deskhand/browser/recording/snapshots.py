"""Describes the page and the acted-on control for the trail, using snapshots.js and trail_controls.js."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from playwright.async_api import Page

from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found
from deskhand.browser.runtime.errors import translated
from deskhand.browser.session import Session
from deskhand.core.errors import DeskhandError
from deskhand.guardrails.scrubber import Scrubber
from deskhand.runs.learning.trail import Control, PageSnapshot

_MOST_WORDS = 30
_OURS = frozenset({"key", "role", "type", "document", "state", "kind", "verb"})
_numbers: WeakKeyDictionary[Page, int] = WeakKeyDictionary()
_next_number = count(1)


def tab_number(tab: Page) -> int:
    """Returns a number that identifies the tab for as long as it is open."""
    return _numbers.get(tab) or _numbers.setdefault(tab, next(_next_number))


def words_in(text: str) -> list[str]:
    """Returns the words of a directive by which a snapshot chooses the table rows to keep."""
    words = dict.fromkeys(re.findall(r"\w[\w@.-]*\w", text.lower()))
    telling = sorted((word for word in words if len(word) > 2 or not word.isalpha()), key=str.isalpha)
    return telling[:_MOST_WORDS]


def scrubbed(seen: Any, scrubber: Scrubber) -> Any:
    """Removes secrets from the page's texts. Structural fields are skipped, as a secret may equal one."""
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


async def take_snapshot(session: Session, words: Sequence[str] | None) -> PageSnapshot | None:
    """Returns a snapshot of the tab and its frames, or None while the page is being replaced.

    Without `words`, the snapshot is brief: it has only the page's identity and messages.
    """
    view = session.driver
    with suppress(DocumentGone, DeskhandError), translated():
        page, *inner = [seen for _, seen in await view.call_all("pageSnapshot", words)]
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
    """Describes the element, or else the focused control, and the page just before an action on it."""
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
            await take_snapshot(session, None)
            if others
            else PageSnapshot(**seen["page"], tab=tab_number(view.page))
        )
        return (Control(**seen["control"]) if control else None), page
    return None, None
