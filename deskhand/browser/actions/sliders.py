"""Bringing a slider to a value as a person does, so that the page hears of one change."""

import dataclasses
import math
import re

from deskhand.browser.actions.pointer import on_page
from deskhand.browser.page.targets import Found
from deskhand.browser.page.view import View
from deskhand.core.errors import Code, DeskhandError

_MOST_MOVES = 6
_MOST_KEYS = 300


def value_for(field: Found, text: str) -> float:
    """Refuses before any input, since a slider would go to the nearest value and the page might save that."""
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
    grip = Found(field.frame, field.result["ref"], field.text, field.result)
    hand = _Hand(view, grip, wanted, grip.result["scale"]["value"], view.writes.released)
    if hand.is_there:
        return
    mouse, start = view.page.mouse, await on_page(grip, grip.result["point"])
    view.begin_input()
    await mouse.move(*start)
    await mouse.down()
    try:
        await hand.drag(start)
        await hand.nudge()
    finally:
        wrote = hand.wrote
        if not (hand.is_there or wrote):
            await mouse.move(*start)
        # Many sliders save when they are let go, so the button and keys stay down until the value is right.
        await mouse.up()
        for key in hand.held:
            await view.page.keyboard.up(key)
    await hand.look()
    if not hand.is_there:
        why = "The page sent a write on the way" if wrote else "It may lack that step"
        message = f"The {grip.text} is at {hand.value}, and did not go to {wanted:.15g}. {why}."
        raise DeskhandError(Code.ACTION_FAILED, message)


@dataclasses.dataclass
class _Hand:
    view: View
    grip: Found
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
        """How far the value has moved towards the wanted one, as a share of the way that was left."""
        before, now = self.value, await self.grip.call("slideValue")
        self.value = before if now is None else now
        return (self.value - before) / (self.wanted - before) if before != self.wanted else 0

    async def drag(self, start: tuple[float, float]) -> None:
        """The track's length is a guess, so each move is corrected by what the value then is."""
        scale, upright = self.grip.result["scale"], self.grip.result["upright"]
        pixels, offset = self.grip.result["length"] / ((scale["most"] - scale["least"]) or 1), 0.0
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
        """Arrow keys, for a step finer than a pixel, or a slider that takes no mouse."""
        keys = ["ArrowDown", "ArrowUp"] if self.grip.result["upright"] else ["ArrowLeft", "ArrowRight"]
        await self.look()
        for press in range(_MOST_KEYS):
            if self.is_there or self.wrote:
                break
            self.held.add(key := keys[self.wanted > self.value])
            await self.view.page.keyboard.down(key)
            gained = await self.look()
            if gained < 0 and not press:  # It runs from right to left.
                keys.reverse()
            elif not 0 < gained <= 1 + 1e-9:
                break
