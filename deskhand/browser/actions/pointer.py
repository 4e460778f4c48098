"""The verbs that click, `check`, `uncheck`, `press`, `hover`, `scroll` and `drag`, and dismissing popups."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal, TypeVar

from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions import entered_values
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import KINDS, Found, find, usable
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Click, Drag, Hover, Press, Scroll, Tick, Within

T = TypeVar("T")
Point = tuple[float, float]
Button = Literal["left", "right"]

_KEY_NAMES = {"Ctrl": "Control", "Cmd": "Meta", "Esc": "Escape", "Return": "Enter", "Del": "Delete"} | {
    way: f"Arrow{way}" for way in ("Up", "Down", "Left", "Right")
}


async def retry_look(view: View, look: Callable[[], Awaitable[T]], timeout: float | None) -> T:
    """Retries `look` as `view.until` does, and applies the site's `dismiss` rules before each try."""

    async def undisturbed() -> T:
        await dismiss(view)
        return await look()

    return await view.until(undisturbed, timeout)


async def dismiss(view: View) -> None:
    """Clicks the control of each `dismiss` rule in site.yaml whose text is showing."""
    if not (rules := view.site.dismiss):
        return
    answers = await view.call_all("showing", [rule.when for rule in rules])
    for rule in rules:
        if any(rule.when in texts for _, texts in answers):
            # The text may be there with no control to click, as while its dialog fades out.
            with suppress(NotYet):
                found = await find(view, rule.click, "click", Within(), "aimToClick", False, near=rule.when)
                await click_at(view, found, found.result, own=False)
                await view.end_input()


async def click_at(
    view: View,
    found: Found,
    aimed: dict[str, float],
    *,
    own: bool = True,
    sends: bool = False,
    button: Button = "left",
) -> None:
    """Clicks at the point from `aimToClick`. Raises NotYet only if the click is known to have done nothing.

    `own` is false for a click that is not the step's action, such as dismissing a banner. `sends` marks a
    click that may send entered values, and stops the click if the page has changed one of them.
    """
    page, frames, released = view.page, view.frames, view.writes.released
    point = await point_in_tab(found, aimed)
    if own and not view.acted:
        await view.call_others(found.frame, "mark")
    await view.call_others(found.frame, "armGuard")
    view.writes.pressed = str(aimed.get("submits", ""))
    if own and not sends:
        view.begin_input()
    outcome = {}
    try:
        await (
            entered_values.click(view, point, button) if sends else page.mouse.click(*point, button=button)
        )
        outcome = dict(await in_page.call_each(frames, "afterInput")).get(found.frame, {})
    except DocumentGone:
        pass
    except PlaywrightError:
        # A popup's button may close the popup before the click returns.
        if not page.is_closed() or view.page is page:
            raise
    # If the guard stopped the click, any write came from the page itself, such as a WebSocket message.
    if outcome.get("stopped") or (outcome.get("missed") and view.writes.released == released):
        raise NotYet(Code.ACTION_FAILED, f"The {found.text} kept moving away from the pointer.")
    require_valid(outcome.get("invalid"))


async def click_on(view: View, found: Found) -> None:
    """Tries once to click an element that has been found. Call this inside `view.until`."""
    await click_at(view, found, await found.call("aimToClick", not view.acted))


async def _aim(view: View, step: Click) -> Found:
    return await find(
        view, step.target, KINDS.get(step.verb, "any"), step.within, "aimToClick", not view.acted
    )


async def click(view: View, step: Click) -> None:
    await click_when_ready(view, lambda: _aim(view, step), step.timeout)


async def right_click(view: View, step: Click) -> None:
    await click_when_ready(view, lambda: _aim(view, step), step.timeout, button="right")
    with suppress(DocumentGone):
        await view.call_all("contextMenuLoaded")


async def double_click(view: View, step: Click) -> None:
    """Clicks twice, and aims anew for the second click, since the first may move or redraw the element."""
    tab, is_same_document = view.tab, view.tab.same_document()
    first = await click_when_ready(view, lambda: _aim(view, step), step.timeout)
    if view.tab is not tab or not is_same_document():
        message = f"The {first.text} led to another page at the first click. Use click for it."
        raise DeskhandError(Code.ACTION_FAILED, message)

    async def aim() -> tuple[Found, Point]:
        stays = await first.call("isOnPage")
        found = first if stays else await find(view, step.target, "any", step.within)
        aimed = await found.call("aimSecondClick", view.writes.released > view.history.released)
        return found, await point_in_tab(found, aimed)

    found, point = await view.until(aim, step.timeout)
    mouse = view.page.mouse
    await view.call_others(found.frame, "armGuard")
    view.begin_input()
    await mouse.move(*point)
    await mouse.down(click_count=2)
    await mouse.up(click_count=2)
    with suppress(DocumentGone):
        if any(outcome["stopped"] for _, outcome in await view.call_all("afterInput")):
            raise DeskhandError(Code.ACTION_FAILED, f"The {found.text} moved away between the two clicks.")
    await view.end_input(step.timeout)


async def click_when_ready(
    view: View,
    aim: Callable[[], Awaitable[Found]],
    timeout: float | None,
    *,
    sends: bool = True,
    button: Button = "left",
) -> Found:
    """Clicks the element that `aim` finds with `aimToClick`, and waits for the page to react."""
    # The click is outside `retry_look`, so that its timeout does not cover the site's response.
    for tries_left in reversed(range(8)):
        try:
            found = await retry_look(view, lambda: _reachable(aim), timeout)
            await click_at(view, found, found.result, sends=sends, button=button)
            break
        except (NotYet, DocumentGone):
            if not tries_left:
                raise
    await view.end_input(timeout)
    return found


async def tick(view: View, step: Tick) -> None:
    """Performs `check` or `uncheck`. The box is clicked only if it is not already in the wanted state."""
    wanted = step.verb == "check"

    async def locate(*, scrolls: bool = True) -> Found:
        found = await find(view, step.target, "toggle", step.within, "tickState", wanted, scrolls=scrolls)
        return Found(found.frame, found.result["ref"], found.text, found.result)

    await entered_values.read_again(view)
    box = await retry_look(view, locate, step.timeout)
    if not wanted and (doubt := box.result["doubt"]):
        raise DeskhandError(Code.ACTION_FAILED, f"The {box.text} {doubt}")
    note_tick(view, box, box.result, wanted)
    if box.result["ticked"] == wanted:
        return
    if box.result["radio"] and not wanted:
        raise DeskhandError(Code.ACTION_FAILED, f"The {box.text} cannot be unchecked. Check another one.")

    async def aim() -> Found:
        nonlocal box
        box = await locate()
        return Found(box.frame, box.ref, box.text, await box.call("aimToClick", not view.acted))

    first, is_same_document = box, view.tab.same_document()
    await click_when_ready(view, aim, step.timeout, sends=False)
    if box.ref != first.ref:  # The page rendered the box again before the click.
        note_tick(view, box, box.result, wanted)
    await confirm_ticked(view, box, wanted, step.timeout)

    async def confirm_redrawn() -> None:
        try:
            again = None if await box.call("isOnPage") else await locate(scrolls=False)
        except (NotYet, DocumentGone):
            return
        if again and again.text == box.text and again.result["ticked"] != wanted:
            raise _unchanged(again, wanted)

    # A position or a selector may fit the next row's box once this one has gone.
    if all(locator.name and not locator.nth for locator in step.target) and is_same_document():
        await view.until(confirm_redrawn, step.timeout)


def note_tick(view: View, box: Found, state: dict[str, Any], wanted: bool) -> None:
    """Records a box's wanted state as an entered value."""
    values = [state.get("value") or "on", "true"] if wanted else ["false"]
    entered_values.note(view, box.frame, state["field"], "checked" if wanted else "unchecked", values=values)


async def confirm_ticked(view: View, box: Found, wanted: bool, timeout: float | None) -> None:
    """Waits until the box is in the wanted state or has left the page."""

    async def look() -> None:
        # A box that has left the page counts as changed, since ticking a task may remove its row.
        with suppress(DocumentGone):
            state = await in_page.call(box.frame, "tickState", box.ref, wanted)
            if state.get("ticked", wanted) != wanted:
                raise _unchanged(box, wanted)

    await view.until(look, timeout)


def _unchanged(box: Found, wanted: bool) -> NotYet:
    return NotYet(Code.ACTION_FAILED, f"The {box.text} is still {'un' * wanted}checked after a click.")


async def press(view: View, step: Press) -> None:
    await retry_look(view, lambda: view.call_all("beforePress"), step.timeout)
    names = [name[0].upper() + name[1:] if len(name) > 1 else name for name in step.key.split("+")]
    await entered_values.require_unchanged(view)
    if names[-1] == "Enter":
        buttons = [name for _, name in await view.call_all("buttonForEnter") if name is not None]
        view.writes.pressed = buttons[0] if len(buttons) == 1 else None
    view.begin_input()
    await view.page.keyboard.press("+".join(_KEY_NAMES.get(name, name) for name in names))
    await _finish(view, step.timeout, submits=names[-1] == "Enter")


async def hover(view: View, step: Hover) -> None:
    async def look() -> Point:
        found = await find(view, step.target, "any", step.within, "aim", True)
        await view.call_all("mark")
        return await point_in_tab(found, found.result)

    point = await retry_look(view, look, step.timeout)
    view.begin_input()
    await view.page.mouse.move(*point)
    await _finish(view, step.timeout)


async def scroll(view: View, step: Scroll) -> None:
    async def look() -> None:
        if step.pane:
            found = await find(view, step.pane, "any", step.within)
            view.begin_input()
            await found.call("scrollPane", step.to)
        elif isinstance(step.to, str):
            view.begin_input()
            await view.call("scrollPage", step.to)
        else:
            found = await find(view, step.to, "any", step.within)
            view.begin_input()
            await found.call("scrollToElement")

    await retry_look(view, look, step.timeout)
    await view.end_input(step.timeout)


async def drag(view: View, step: Drag) -> None:
    async def look() -> tuple[Point, Found]:
        goal = await find(view, step.to, "any", Within(dialog=step.within.dialog), "aim", True)
        source = await find(view, step.target, "any", step.within, "aim")
        await view.call_all("mark")
        return await point_in_tab(source, source.result), goal

    async def over() -> Point:
        return await point_in_tab(goal, await goal.call("dropPoint"))

    (x, y), goal = await retry_look(view, look, step.timeout)
    mouse = view.page.mouse
    await entered_values.require_unchanged(view)
    view.begin_input()
    await mouse.move(x, y)
    await mouse.down()
    try:
        # Libraries start a drag only after the pointer has gone a few pixels.
        await mouse.move(x + 6, y + 6, steps=2)
        to_x, to_y = await view.until(over, step.timeout)
        await mouse.move(to_x, to_y, steps=5)
        # A sortable list makes room only once the pointer has passed the middle of an item.
        await mouse.move(to_x + _onwards(to_x - x), to_y + _onwards(to_y - y))
        await view.call("nextFrame")
    except BaseException:
        await view.page.keyboard.press("Escape")
        await mouse.move(x, y)
        raise
    finally:
        await mouse.up()
    await _finish(view, step.timeout)


def _onwards(distance: float) -> float:
    return max(-1, min(1, round(distance)))


async def _reachable(aim: Callable[[], Awaitable[Found]]) -> Found:
    found = await aim()
    await point_in_tab(found, found.result)
    return found


async def point_in_tab(found: Found, point: dict[str, float]) -> Point:
    """Converts a point in the element's frame to the tab's coordinates."""
    frame = found.frame
    while parent := frame.parent_frame:
        element = await in_page.element_of(frame)
        point = usable(
            found, await in_page.call(parent, "throughFrame", point["x"], point["y"], element=element)
        )
        frame = parent
    return point["x"], point["y"]


async def _finish(view: View, timeout: float | None, *, submits: bool = False) -> None:
    with suppress(DocumentGone):
        for _, outcome in await view.call_all("afterInput"):
            require_valid(outcome["invalid"] if submits else None)
    await view.end_input(timeout)


def require_valid(complaint: str | None) -> None:
    """Raises if the browser's own validation stopped a form with this message."""
    if complaint:
        raise DeskhandError(
            Code.ACTION_FAILED, f"The browser would not send the form. It says of {complaint}"
        )
