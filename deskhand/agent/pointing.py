"""Parses the `dom` mode tools that use the mouse by coordinates, for canvases, sliders and pictures."""

import re
from typing import Literal

from pydantic import JsonValue

from deskhand.agent.calls import Gesture
from deskhand.playbooks.gestures import DragGesture

_NUMBER = re.compile(r"-?\d{1,5}(?:\.\d+)?")


def at_points(kind: Literal["click", "move", "drag"], text: str) -> Gesture:
    """Builds a gesture from text such as `10,20`, or `10,20 80,20` for a drag."""
    numbers = [float(each) for each in _NUMBER.findall(text)]
    if len(numbers) % 2 or (len(numbers) < 4 if kind == "drag" else len(numbers) != 2):
        raise ValueError(f'text must be like "{"10,20 80,20" if kind == "drag" else "10,20"}"')
    path: list[dict[str, JsonValue]] = [
        {"x": x, "y": y} for x, y in zip(numbers[::2], numbers[1::2], strict=True)
    ]
    if kind == "drag":
        return Gesture(action=DragGesture.model_validate({"path": path}).model_dump(mode="json"))
    return Gesture(action={"type": kind, **path[0]})
