"""Cleans a trail by removing looks, dead ends and repeated attempts."""

import re
from collections.abc import Sequence

from deskhand.playbooks.steps import (
    Click,
    Download,
    Expect,
    Fill,
    Hover,
    Open,
    Press,
    Scroll,
    Select,
    Tick,
    Upload,
)
from deskhand.runs.learning.trail import Control, RecordedAction, Sent, opening
from deskhand.runs.learning.writes import has_effect, was_refused, writes_of

_GIVES_UP = re.compile(r"cancel|no|no, .*|never ?mind|go back|discard", re.IGNORECASE)
_CLOSES = re.compile(r"close|dismiss|[×x✕]|", re.IGNORECASE)
_TYPED_INTO = ("textbox", "searchbox", "spinbutton")


def actions_in(trail: Sequence[RecordedAction]) -> list[RecordedAction]:
    """The actions that gave input or returned data. What a look saw is merged into the action before it."""
    own = {_shape(sent) for each in trail for sent in each.sent if _came_by_itself(each, sent)}
    kept: list[RecordedAction] = []
    for each in trail:
        sent = tuple(one.model_copy(update={"unprompted": _shape(one) in own}) for one in each.sent)
        each = each.model_copy(update={"sent": sent})
        waits = each.kind == "look" or isinstance(each.action, Expect | Scroll)
        came_to_nothing = each.failed and not (each.moved and isinstance(each.action, Open | Click))
        if kept and kept[-1].after.document == each.before.document:  # A message may come late.
            late = tuple(dict.fromkeys((*kept[-1].after.messages, *each.before.messages)))
            kept[-1] = kept[-1].model_copy(
                update={"after": kept[-1].after.model_copy(update={"messages": late})}
            )
        if was_refused(each) or writes_of(each) or not (waits or came_to_nothing):
            kept.append(each)
        elif kept:
            last = kept[-1]
            messages = tuple(dict.fromkeys((*last.after.messages, *each.after.messages)))
            after = each.after.model_copy(update={"messages": messages}) if waits else last.after
            kept[-1] = last.model_copy(update={"after": after, "sent": last.sent + sent})
    return _with_lists_joined([_reclassified(each, kept[at:]) for at, each in enumerate(kept)])


def _reclassified(recorded: RecordedAction, from_here: Sequence[RecordedAction]) -> RecordedAction:
    """Marks a script's early copy of a form as an autosave, and turns a downloading click into a download."""
    on_page = (each for each in from_here if each.before.document == recorded.before.document)
    forms = [sent.write for each in on_page for sent in each.sent if sent.write.kind == "page"]

    def is_draft(sent: Sent) -> bool:
        fields = sent.write.fields.keys()
        alike = (
            form.route == sent.write.route or len(fields & form.fields) > max(len(form.fields) / 2, 2)
            for form in forms
        )
        return sent.write.kind == "fetch" and any(alike)

    sent = tuple(
        one.model_copy(update={"unprompted": True}) if is_draft(one) else one for one in recorded.sent
    )
    action = recorded.action
    if isinstance(action, Click) and recorded.value:
        action = Download(target=(), confirm=action.confirm)
    return recorded.model_copy(update={"sent": sent, "action": action})


def _came_by_itself(recorded: RecordedAction, sent: Sent) -> bool:
    gives_no_input = recorded.kind in ("look", "back", "tab") or isinstance(
        recorded.action, Open | Expect | Scroll | Hover
    )
    return sent.unprompted or (gives_no_input and sent.write.kind != "page" and sent.write.method != "GET")


def _shape(sent: Sent) -> object:
    return sent.write.route, sent.write.kind, frozenset(sent.write.fields)


def _with_lists_joined(actions: Sequence[RecordedAction]) -> list[RecordedAction]:
    """Joins the opening of a custom list, the typing into it and the choice into one `select`."""
    kept: list[RecordedAction] = []
    for each in actions:
        chooses = isinstance(each.action, Click) or each.action == Press(key="Enter")
        option = each.control.option if each.control and chooses else None
        start = _where_list_opened(kept) if option else None
        if option and start is not None:
            first = kept[start]
            assert first.control
            sent = tuple(one for part in (*kept[start:], each) for one in part.sent)
            select = Select(target=(), option=option)
            kept[start:] = [each.doing(select, control=first.control.list, before=first.before, sent=sent)]
        else:
            kept.append(each)
    return kept


def _where_list_opened(kept: Sequence[RecordedAction]) -> int | None:
    found: int | None = None
    box: Control | None = None
    for at in reversed(range(len(kept))):
        action, control = kept[at].action, kept[at].control
        if kept[at].moved or not isinstance(action, Click | Fill | Press):
            break
        own = control and control.list
        # The search box of a list's popup may be another element, with the list's name.
        if own and own.ways and (not box or box.key == own.key or (box.name and box.name == own.name)):
            found, box = at, own
        elif box or (isinstance(action, Click) and not (control and control.role in _TYPED_INTO)):
            break
    return found


def without_dead_ends(actions: Sequence[RecordedAction], *, cautious: bool = False) -> list[RecordedAction]:
    """Removes the actions that were undone or led nowhere.

    With `cautious`, actions before an `open` are kept if the site may have remembered them.
    """
    path: list[RecordedAction] = []
    for each in actions:
        if each.kind == "tab" or was_refused(each):
            continue
        if not isinstance(each.action, Open):
            _return_to_tab(path, each)
        floor = _floor(path)
        if each.kind == "back":
            left = [at for at in range(floor, len(path)) if path[at].before.url == each.after.url]
            path[left[-1] if left else len(path) :] = [] if left else [opening(each.after)]
            continue
        path.append(each)
        if isinstance(each.action, Open) and not (cautious and any(map(_may_be_remembered, path[floor:]))):
            del path[floor:-1]
        elif not has_effect(each):
            del path[_loop_start(path, floor, cautious) :]
    return _without_second_tries(path)


def _may_be_remembered(recorded: RecordedAction) -> bool:
    control = recorded.control
    return bool(control and not control.href and not recorded.searches)


def _floor(path: Sequence[RecordedAction]) -> int:
    """The index after the last action with an effect. Actions before that index are never dropped."""
    return max((at + 1 for at, each in enumerate(path) if has_effect(each)), default=0)


def _return_to_tab(path: list[RecordedAction], coming: RecordedAction) -> None:
    """Handles a change of tab, for which playbooks have no step.

    Either the actions in the other tab are dropped, or the page is opened again.
    """
    tab = coming.before.tab
    if not path or path[-1].after.tab == tab:
        return
    left = max((at for at, each in enumerate(path) if each.before.tab == tab), default=None)
    if left is not None and left >= _floor(path):
        del path[left:]
    elif left is not None and not has_effect(path[left]):
        opened = max((at for at in range(left) if isinstance(path[at].action, Open)), default=None)
        again = path[opened:left] if opened is not None and opened >= _floor(path[:left]) else []
        path += again or [opening(coming.before)]
    else:
        path.append(opening(coming.before))


def _loop_start(path: Sequence[RecordedAction], floor: int, cautious: bool) -> int:
    """The index from which to drop actions, if the last one only returned to an earlier state."""
    last, end = path[-1], len(path)
    # A page's state leaves out what its fields hold, so an entry would seem to have changed nothing.
    if last.closed_its_tab or (isinstance(last.action, Fill | Select | Tick | Upload) and not last.moved):
        return end
    if last.moved:
        link = bool(last.control and last.control.href)
        for at in range(max(floor - 1, 0), end - 1):
            page = path[at].after
            if page.url == last.after.url and (link or page.state == last.after.state) and not cautious:
                return at + 1
        return end
    clicks, escapes = isinstance(last.action, Click), last.action == Press(key="Escape")
    for at in reversed(range(floor, end)):
        each = path[at]
        if each.moved:
            break
        if not isinstance(each.action, Click | Hover) and each is not last:
            continue
        if clicks and last.before.dialog and not each.before.dialog and _GIVES_UP.fullmatch(last.name):
            return at
        if each.before.state != last.after.state:
            continue
        undoes = escapes or (clicks and (_CLOSES.fullmatch(last.name) or _GIVES_UP.fullmatch(last.name)))
        if each is last and (escapes or (clicks and not cautious and _is_no_control(last))):
            return at
        if each is not last and (undoes or _same_control(each, last)):
            return at
    return end


def _is_no_control(recorded: RecordedAction) -> bool:
    control = recorded.control
    if not control:
        return True
    is_text = control.role in ("text", "heading") and not control.invites
    return (is_text or control.role in _TYPED_INTO) and not control.row


def _same_control(one: RecordedAction, other: RecordedAction) -> bool:
    a, b = one.control, other.control
    if not (a and b):
        return False
    # A form that the site sent back is another document with the same fields.
    return a.key == b.key or (a.role, a.field, a.ways, a.row) == (b.role, b.field, b.ways, b.row)


def _without_second_tries(path: Sequence[RecordedAction]) -> list[RecordedAction]:
    kept: list[RecordedAction] = []
    for each in path:
        if isinstance(each.action, Fill):
            while kept and isinstance(kept[-1].action, Click) and _same_control(kept[-1], each):
                kept.pop()
        if each.searches and len(kept) > 1 and kept[-2].searches and _same_control(kept[-2], each):
            submit = kept[-1]
            if not has_effect(submit) and not (
                submit.control and (submit.control.href or submit.control.row)
            ):
                del kept[-2:]
        searched = bool(kept) and kept[-1].searches and kept[-1].before.url != kept[-1].after.url
        if searched and each.action == Press(key="Enter") and each.after.url == kept[-1].after.url:
            continue  # The box searches as it is typed into.
        earlier = _earlier_try(kept, each) if isinstance(each.action, Fill | Select | Tick) else None
        if earlier is None:
            kept.append(each)
            continue
        first = kept.pop(earlier)
        assert each.control and first.control
        control = each.control.model_copy(update={"value": first.control.value})
        undone = isinstance(each.action, Tick) and control.value == str(each.action.verb == "check").lower()
        if not undone or first.action == each.action:
            # A choice or a tick in between may have emptied the field.
            in_place = all(isinstance(one.action, Fill) for one in (*kept[earlier:], each))
            merged = each.model_copy(update={"control": control, "sent": first.sent + each.sent})
            kept.insert(earlier if in_place else len(kept), merged)
    return kept


def _earlier_try(kept: Sequence[RecordedAction], entry: RecordedAction) -> int | None:
    if entry.control and entry.control.role == "listbox":  # It takes several choices.
        return None
    for at in reversed(range(len(kept))):
        each = kept[at]
        if not isinstance(each.action, Fill | Select | Tick) or each.moved:
            break
        if _same_control(each, entry):
            return at
    return None
