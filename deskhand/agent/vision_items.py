"""Builds and reads the conversation of `vision` mode as plain dicts, which the SDK's callbacks also use."""

import base64
import struct
from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from deskhand.agent import prompts
from deskhand.agent.calls import Item, ToolResult
from deskhand.agent.transcript import Exchange, Transcript

CALLS = ("computer_call", "function_call")
OUTPUTS = ("computer_call_output", "function_call_output")
LEFT_OUT = "(An old screenshot was here.)"


def message(text: str) -> Item:
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def parts_of(item: Item) -> list[Item]:
    """Returns the texts and images of a message, or of a call's output."""
    content = item.get("output") if item.get("type") in OUTPUTS else item.get("content")
    parts = content if isinstance(content, list) else [content]
    return [{"text": p} if isinstance(p, str) else p for p in parts if isinstance(p, str | dict)]


def text_of(*items: Item) -> str:
    texts = [part.get("text") for item in items for part in (item, *parts_of(item))]
    return "\n".join(text for text in texts if text and isinstance(text, str))


def images_of(item: Item) -> list[str]:
    urls = [part.get("image_url") for part in parts_of(item)]
    return [
        url for each in urls if isinstance(url := each.get("url") if isinstance(each, dict) else each, str)
    ]


def said_in(items: Sequence[Item]) -> str:
    """Returns the text of the messages among these items."""
    return text_of(*(item for item in items if item.get("type", "message") == "message"))


def image_part(png: bytes | None) -> Item:
    if png is None:
        return {"type": "input_text", "text": LEFT_OUT}
    return {"type": "input_image", "image_url": f"data:image/png;base64,{base64.b64encode(png).decode()}"}


def size_of(png: bytes) -> tuple[int, int]:
    """Returns the width and height of a PNG image."""
    width, height = struct.unpack(">II", png[16:24])
    return width, height


def output_for(call: Item, results: Sequence[ToolResult], png: bytes | None) -> Item:
    """Builds the output item that answers a call."""
    text = prompts.outcome(results)
    if call["type"] == "function_call":
        return {"type": "function_call_output", "call_id": call["call_id"], "output": text}
    return {
        "type": "computer_call_output",
        "call_id": call["call_id"],
        "output": image_part(png),
        "text": text,
    }


def conversation(job: str, transcript: Transcript, images: Mapping[str, bytes]) -> Iterator[Item]:
    """Yields the whole transcript as items."""
    for exchange in transcript.exchanges:
        yield from exchange.items or ()
        yield from _result_items(exchange, prompts.opening(job, transcript.earlier), images)


def _result_items(exchange: Exchange, job: str, images: Mapping[str, bytes]) -> Iterator[Item]:
    shown = next((result for result in exchange.told if result.image), ToolResult())
    png = images.get(shown.image or "")
    for call in exchange.items or ():
        if call.get("type") in CALLS:
            own = [result for result in exchange.told if result.call_id == call["call_id"]]
            has_screenshot = shown in own and call["type"] == "computer_call"
            yield output_for(call, own, png if has_screenshot else None)
            png = None if has_screenshot else png
    texts = [job] * (exchange.items is None) + [prompts.outcome([t for t in exchange.told if not t.call_id])]
    content: list[JsonValue] = [{"type": "input_text", "text": text} for text in texts if text]
    if content := content + ([image_part(png)] if png else []):
        yield {"type": "message", "role": "user", "content": content}
