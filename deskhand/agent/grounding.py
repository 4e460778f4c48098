"""Finds the coordinates of the elements that a model names, by a second model or by numbered marks."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as m

from deskhand.agent import dom_tools, prompts, provider, vision_tools
from deskhand.agent.calls import Item
from deskhand.agent.vision_provider import VisionRequest, VisionResponse
from deskhand.core.results import Usage

Point = tuple[int, int]
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])-?\d{1,5}(?:\.\d+)?")


def by_marks(answer: VisionResponse, view: VisionRequest) -> VisionResponse:
    points = {str(number): point for number, point in enumerate(view.marks, 1)}
    return replace(answer, items=tuple(_aimed(item, points) for item in answer.items))


async def by_model(
    answer: VisionResponse, view: VisionRequest, grounder: provider.Model, settings: provider.ModelSettings
) -> VisionResponse:
    """Asks the grounder once for each element that the answer names."""
    elements = list(dict.fromkeys(name for item in answer.items for name in _elements(item)))
    found = await asyncio.gather(*(_locate(grounder, view, each, settings) for each in elements))
    points = {name: point for name, (point, _) in zip(elements, found, strict=True) if point}
    usage = sum((used for _, used in found), answer.usage)
    return replace(answer, items=tuple(_aimed(item, points) for item in answer.items), usage=usage)


async def _locate(
    grounder: provider.Model, view: VisionRequest, element: str, settings: provider.ModelSettings
) -> tuple[Point | None, Usage]:
    if not view.screenshot:
        return None, Usage()
    question = m.UserPromptPart([m.BinaryContent(view.screenshot, media_type="image/png"), element])
    asked = m.ModelRequest([question], instructions=prompts.grounder(view.size))
    response = await provider.request(grounder, [asked], [], settings)
    return point_in(response.text or "", view.size), provider.usage_of(grounder, response)


def point_in(text: str, size: Point) -> Point | None:
    """Reads a point, or the centre of a box. Anything else, or a point off the screenshot, gives None."""
    numbers = [float(each) for each in _NUMBER.findall(text)]
    if len(numbers) not in (2, 4):
        return None
    x, y = (round(sum(axis) / len(axis)) for axis in (numbers[::2], numbers[1::2]))
    return (x, y) if 0 <= x < size[0] and 0 <= y < size[1] else None


def _arguments(item: Item) -> dict[str, Any]:
    given = item.get("action")
    if item.get("type") == "function_call" and item.get("name") in ("sign_in", "read"):
        try:
            given = json.loads(vision_tools.as_json(item.get("arguments"))[: dom_tools.LONGEST_CALL])
        except (ValueError, RecursionError):
            return {}
    return given if isinstance(given, dict) else {}


def _elements(item: Item) -> Iterator[str]:
    given = _arguments(item)
    return (str(given[key]).strip("[] ") for key in ("element", "to") if given.get(key) not in (None, ""))


def _aimed(item: Item, points: Mapping[str, Point]) -> Item:
    given, elements = _arguments(item), list(_elements(item))
    if not given.keys() & {"element", "to"}:
        return item
    if missed := [name for name in elements if name not in points]:
        return item | {vision_tools.NOT_FOUND: missed[0]}
    path = [{"x": points[name][0], "y": points[name][1]} for name in elements]
    aimed = {key: value for key, value in given.items() if key not in ("element", "to")}
    aimed |= {"path": path} if given.get("type") == "drag" else next(iter(path), {})
    return item | ({"action": aimed} if "action" in item else {"arguments": json.dumps(aimed)})
