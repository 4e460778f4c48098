"""Builds a trail from the page events that input_events.js reports."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue, TypeAdapter

from deskhand.core.base_model import Model
from deskhand.guardrails.writes.deeds import is_id, segments_of
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks.steps import Action, Click, Download, Fill, Press
from deskhand.runs.learning.trail import LONGEST_TRAIL, Control, PageSnapshot, RecordedAction, Sent, opening

_CHANGES = re.compile(
    r"\b(actions?|cancel|delete|remove|approve|reject|archive|(un)?publish|mark|toggle|refund|(de)?activate"
    r"|(en|dis)able|resend|close|reopen|restore)\b"
)


class PageEvent(Model):
    """An event from the recorder script. A page can send anything, so every field is validated."""

    type: Literal["action", "page", "dialog", "undo", "closing", "leaving", "back"]
    action: dict[str, JsonValue] = {}
    control: Control | None = None
    to: Control | None = None
    page: PageSnapshot = PageSnapshot()
    replaces: int = 0
    """How many of the preceding clicks this action replaces."""
    value: str | None = None
    arrival: str | None = None
    text: str = ""
    accepted: bool = True
    stays: bool = False
    secret: bool = False
    """Whether the text was typed into a password field."""
    tab: int = 0
    inner: bool = False
    """Whether the event comes from a frame inside the page."""


def may_write_by_get(url: str, clicked: Control | None) -> bool:
    """Whether a GET looks like a write, by its URL or by the name of a link to one record.

    A link named only "Cancel" or "Close" does not count, because it usually just leaves a form.
    """
    segments = segments_of(url)
    name = clicked.name.lower() if clicked and clicked.href == url else ""
    named = _CHANGES.match(name) and name not in ("cancel", "close") and any(map(is_id, segments))
    return bool(named) or any(_CHANGES.search(segment) for segment in segments[-2:])


@dataclass
class TrailBuilder:
    """Collects page events, writes and downloads into a trail."""

    trail: list[RecordedAction] = field(default_factory=list)
    pages: dict[int, PageSnapshot] = field(default_factory=dict)
    _leaving: set[int] = field(default_factory=set)
    _opener: int = 0
    """The tab that becomes current if the last action's tab closes."""

    @property
    def is_full(self) -> bool:
        return len(self.trail) > LONGEST_TRAIL

    def add_event(self, event: PageEvent, *, opened_by_page: bool = False) -> None:
        tab, inner = event.tab, event.inner
        page = event.page.model_copy(update={"tab": tab})
        match event.type:
            case "action":
                self._acted(event, self.pages.get(tab, page) if inner else page)
            case "page" if inner:
                self._saw_frame(page)
            case "page":
                self._saw(page, event.arrival, opened_by_page)
            case "leaving" if not (inner or event.stays):
                self._leaving.add(tab)
            case "back" if tab in self.pages:
                self.trail.append(RecordedAction(kind="back", before=self.pages[tab], after=self.pages[tab]))
            case "undo" if (
                self.trail and isinstance(self.trail[-1].action, Click) and not self.trail[-1].sent
            ):
                self.trail.pop()
            case "dialog" if self.trail:
                self._answered_dialog(event)
            case "closing" if self.trail and self._opener in self.pages and self.trail[-1].after.tab == tab:
                self.amend(after=self.pages[self._opener], closed_its_tab=True)

    def wrote(
        self, write: Write, state: Literal["unknown", "answered"] = "unknown", **answer: object
    ) -> None:
        """Attributes a write to the last action."""
        if self.trail:
            last = self.trail[-1]
            # After a navigation, only the form's own request can belong to the last action.
            stray = (
                write.kind != "page"
                and last.before.document != last.after.document
                and not last.closed_its_tab
            )
            sent = Sent.model_validate({"write": write, "state": state, "unprompted": stray, **answer})
            self.amend(sent=(*last.sent, sent))

    def answered(self, answer: Answer) -> None:
        """Records the answer to a write. A blocked write is removed from the trail."""
        changes = answer.model_dump(include={"state", "http_status", "location"})
        for at, each in enumerate(self.trail):
            if any(sent.write.id == answer.write_id for sent in each.sent):
                sent = (
                    s.model_copy(update=changes) if s.write.id == answer.write_id else s for s in each.sent
                )
                self.trail[at] = each.model_copy(
                    update={"sent": tuple(s for s in sent if s.state != "blocked")}
                )

    def downloaded(self, name: str) -> None:
        if self.trail and isinstance(click := self.trail[-1].action, Click):
            self.amend(action=Download(target=(), confirm=click.confirm), value=name)
            self._leaving.discard(self.trail[-1].before.tab)

    def amend(self, **changes: object) -> None:
        """Changes fields of the last action."""
        self.trail[-1] = self.trail[-1].model_copy(update=changes)

    def _acted(self, event: PageEvent, before: PageSnapshot) -> None:
        action: Action = TypeAdapter(Action).validate_python({"target": (), "to": (), **event.action})
        while event.replaces > 0 and self.trail and isinstance(self.trail[-1].action, Click):
            if self.trail[-1].sent or self.trail[-1].moved:
                break
            self.trail.pop()
            event = event.model_copy(update={"replaces": event.replaces - 1})
        last = self.trail[-1] if self.trail else RecordedAction()
        same = last.control and event.control and last.control.key == event.control.key
        if same and isinstance(action, Fill) and isinstance(last.action, Fill):
            self.amend(action=action)
            return
        after = self.pages.get(before.tab, before)
        self._leaving.discard(before.tab)
        self.trail.append(
            RecordedAction(
                action=action,
                control=event.control,
                to=event.to,
                before=before,
                after=after,
                value=event.value,
            )
        )

    def _saw(self, page: PageSnapshot, arrival: str | None, opened_by_page: bool) -> None:
        old, self.pages[page.tab] = self.pages.get(page.tab), page
        last = self.trail[-1] if self.trail else None
        by_page = page.tab in self._leaving if old else opened_by_page or self._links_to(page)
        if arrival:
            self._leaving.discard(page.tab)
        if not last:
            self.trail.append(RecordedAction(kind="look", before=page, after=page))
        elif arrival == "back_forward" and old:
            self.trail.append(RecordedAction(kind="back", before=old, after=page))
        elif arrival and not by_page and not (old and old.document == page.document):
            self.trail.append(opening(page))
        elif not old:
            self._opener = last.after.tab
            self.amend(after=page)
        elif page.tab == last.after.tab:
            kept = last.after.messages if last.after.document == page.document else ()
            self.amend(after=page.model_copy(update={"messages": tuple(dict.fromkeys(kept + page.messages))}))

    def _links_to(self, page: PageSnapshot) -> bool:
        """Whether the last action clicked a link. A link opened in a new tab on purpose has no opener."""
        last = self.trail[-1] if self.trail else RecordedAction()
        return bool(last.control and last.control.href and not last.moved)

    def _saw_frame(self, frame: PageSnapshot) -> None:
        if self.trail and (after := self.trail[-1].after).tab == frame.tab:
            messages = tuple(dict.fromkeys(after.messages + frame.messages))
            self.amend(
                after=after.model_copy(update={"messages": messages, "values": frame.values | after.values})
            )

    def _answered_dialog(self, event: PageEvent) -> None:
        last = self.trail[-1]
        if not event.accepted and not last.sent:
            self.amend(failed=True)
        elif event.accepted and isinstance(last.action, Click | Press | Download):
            asked = isinstance(last.action, Click) and event.value is not None
            action = last.action.model_copy(update={"answer": event.value}) if asked else last.action
            self.amend(action=action, dialogs=(*last.dialogs, event.text))
