"""Moves a slider to a value for `fill`, by mouse and arrow keys, so that the page sees a single change."""

import dataclasses
import math
import re

from deskhand.browser.actions.pointer import point_in_tab
from deskhand.browser.page.targets import Found
from deskhand.browser.page.view import View
from deskhand.core.errors import Code, DeskhandError

_MOST_MOVES = 6
_MOST_KEYS = 300


def value_for(field: Found, text: str) -> float:
    """Parses the text as a value of the slider, and raises if the slider cannot take that value.

    This comes before any input, since a slider would snap to the nearest value and the page might save it.
    """
    scale = field.result["scale"]
    least, most, step = scale["least"], scale["most"], scale["step"]
    value = float(text) if re.fullmatch(r"\s*[-+]?\d{0,15}\.?\d{1,15}\s*", text) else math.nan
    # A native slider with no `min` counts its steps from its first value.
    misses = (abs(math.remainder(value - base, step)) / step for base in (least, scale["value"]))
    if not least <= value <= most or (step and min(misses) > 1e-6):
        takes = f"a number from {least} to {most}{f' in steps of {step}' if step else ''}"
        raise DeskhandError(Code.BAD_VALUE, f"The {field.text} takes {takes}.")
    return value


async def slide(view: View, field: Found, wanted: float) -> None:
    """Moves the slider to `wanted`, and raises if the slider ends at another value."""
    handle = Found(field.frame, field.result["ref"], field.text, field.result)
    mover = _SliderMover(view, handle, wanted, handle.result["scale"]["value"], view.writes.released)
    if mover.is_there:
        return
    mouse, start = view.page.mouse, await point_in_tab(handle, handle.result["point"])
    view.begin_input()
    await mouse.move(*start)
    await mouse.down()
    try:
        await mover.drag(start)
        await mover.nudge()
    finally:
        wrote = mover.wrote
        if not (mover.is_there or wrote):
            await mouse.move(*start)
        # Many sliders save on release, so the button and keys stay down until the value is right.
        await mouse.up()
        for key in mover.held:
            await view.page.keyboard.up(key)
    await mover.look()
    if not mover.is_there:
        why = "The page sent a write on the way" if wrote else "It may lack that step"
        message = f"The {handle.text} is at {mover.value}, and did not go to {wanted:.15g}. {why}."
        raise DeskhandError(Code.ACTION_FAILED, message)


@dataclasses.dataclass
class _SliderMover:
    """Moves one slider's handle towards the wanted value, and stops as soon as the page sends a write."""

    view: View
    handle: Found
    wanted: float
    value: float
    released: int
    held: set[str] = dataclasses.field(default_factory=set)

    @property
    def is_there(self) -> bool:
        return math.isclose(self.value, self.wanted, rel_tol=1e-12, abs_tol=1e-9)

    @property
    def wrote(self) -> bool:
        return self.view.writes.released > self.released

    async def look(self) -> float:
        """Reads the value again. Returns its movement as a fraction of the distance that was left."""
        before, now = self.value, await self.handle.call("slideValue")
        self.value = before if now is None else now
        return (self.value - before) / (self.wanted - before) if before != self.wanted else 0

    async def drag(self, start: tuple[float, float]) -> None:
        """Drags the handle. The track's length is an estimate, so each move is corrected by the new value."""
        scale, upright = self.handle.result["scale"], self.handle.result["upright"]
        pixels, offset = self.handle.result["length"] / ((scale["most"] - scale["least"]) or 1), 0.0
        for _ in range(_MOST_MOVES):
            move = (self.wanted - self.value) * pixels
            if self.is_there or self.wrote or abs(move) < 1:
                return
            offset += move
            await self.view.page.mouse.move(start[0] + offset * (not upright), start[1] + offset * upright)
            if not (gained := await self.look()):
                return
            pixels /= gained

    async def nudge(self) -> None:
        """Presses arrow keys, for a step smaller than a pixel or a slider that ignores the mouse."""
        keys = ["ArrowDown", "ArrowUp"] if self.handle.result["upright"] else ["ArrowLeft", "ArrowRight"]
        await self.look()
        for press in range(_MOST_KEYS):
            if self.is_there or self.wrote:
                break
            self.held.add(key := keys[self.wanted > self.value])
            await self.view.page.keyboard.down(key)
            gained = await self.look()
            if gained < 0 and not press:  # The slider runs from right to left.
                keys.reverse()
            elif not 0 < gained <= 1 + 1e-9:
                break
