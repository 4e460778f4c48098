"""The conversation of `vision` mode as plain items. The caller's callbacks and loop read and write these."""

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
    """The texts and images of a message, or of a call's output."""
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
    return text_of(*(item for item in items if item.get("type", "message") == "message"))


def image_part(png: bytes | None) -> Item:
    if png is None:
        return {"type": "input_text", "text": LEFT_OUT}
    return {"type": "input_image", "image_url": f"data:image/png;base64,{base64.b64encode(png).decode()}"}


def size_of(png: bytes) -> tuple[int, int]:
    width, height = struct.unpack(">II", png[16:24])
    return width, height


def output_for(call: Item, told: Sequence[ToolResult], png: bytes | None) -> Item:
    text = prompts.outcome(told)
    if call["type"] == "function_call":
        return {"type": "function_call_output", "call_id": call["call_id"], "output": text}
    return {
        "type": "computer_call_output",
        "call_id": call["call_id"],
        "output": image_part(png),
        "text": text,
    }


def conversation(job: str, transcript: Transcript, images: Mapping[str, bytes]) -> Iterator[Item]:
    for exchange in transcript.exchanges:
        yield from exchange.items or ()
        yield from _news(exchange, prompts.opening(job, transcript.earlier), images)


def _news(exchange: Exchange, job: str, images: Mapping[str, bytes]) -> Iterator[Item]:
    shown = next((told for told in exchange.told if told.image), ToolResult())
    png = images.get(shown.image or "")
    for call in exchange.items or ():
        if call.get("type") in CALLS:
            own = [told for told in exchange.told if told.call_id == call["call_id"]]
            holds = shown in own and call["type"] == "computer_call"
            yield output_for(call, own, png if holds else None)
            png = None if holds else png
    texts = [job] * (exchange.items is None) + [prompts.outcome([t for t in exchange.told if not t.call_id])]
    content: list[JsonValue] = [{"type": "input_text", "text": text} for text in texts if text]
    if content := content + ([image_part(png)] if png else []):
        yield {"type": "message", "role": "user", "content": content}
