"""Sends a `vision` mode request to the model, converting between items and Pydantic AI's messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from pydantic import JsonValue
from pydantic_ai import messages as m
from pydantic_ai.computer_use import COMPUTER_KIND, ComputerResult, ComputerReturnPart
from pydantic_ai.models import Model
from pydantic_ai.native_tools import ComputerTool
from pydantic_ai.settings import ModelSettings

from deskhand.agent import dom_tools, prompts, provider, vision_items, vision_tools
from deskhand.agent.calls import Capabilities, Item, ToolResult
from deskhand.agent.transcript import Transcript
from deskhand.core.agent_modes import ModeOptions
from deskhand.core.base_model import digest
from deskhand.core.results import Usage

_SIZE = (1280, 800)


@dataclass(frozen=True)
class VisionRequest:
    """The parts of a request other than the conversation."""

    instructions: str
    size: tuple[int, int]
    tools: Sequence[dom_tools.Schema]
    responses: Mapping[str, JsonValue]
    """The model's earlier responses, by the digest of their items.

    A provider needs its own response back unchanged, with its signed reasoning.
    """
    screenshot: bytes | None = None
    """The newest one."""
    marks: Sequence[tuple[int, int]] = ()
    """Where to click each control that is numbered on that screenshot."""
    grounded: bool = False
    """The model names elements, and gives no coordinates."""

    @classmethod
    def of(
        cls,
        transcript: Transcript,
        images: Mapping[str, bytes],
        capabilities: Capabilities,
        options: ModeOptions,
        grounder: str | None = None,
    ) -> "VisionRequest":
        size = vision_items.size_of(list(images.values())[-1]) if images else options.viewport or _SIZE
        responses = {digest(each.items): each.response for each in transcript.exchanges if each.response}
        shown = [told for each in transcript.exchanges for told in each.told if told.image] or [ToolResult()]
        tools = vision_tools.schemas(capabilities, options)
        return cls(
            prompts.vision(size, chat=options.chat, grounder=grounder),
            size,
            [vision_tools.without_coordinates(tool) for tool in tools] if grounder else tools,
            responses,
            images.get(shown[-1].image or ""),
            shown[-1].marks,
            grounded=bool(grounder),
        )


@dataclass(frozen=True)
class VisionResponse:
    items: tuple[Item, ...]
    usage: Usage
    response: JsonValue = None


async def answer(
    model: Model, request: VisionRequest, conversation: Sequence[Item], settings: ModelSettings
) -> VisionResponse:
    """Takes one turn in `vision` mode."""
    offered = [provider.defined(*each) for each in request.tools]
    aims = _has_native_computer_tool(model) and not request.grounded
    if native := [ComputerTool(display_size=request.size)] * aims:
        offered[0] = replace(offered[0], tool_kind=COMPUTER_KIND)
    prompt = list(_messages(request, conversation, native=bool(native)))
    response = await provider.request(model, prompt, offered, settings, native)
    return VisionResponse(
        tuple(_items(response)), provider.usage_of(model, response), provider.stored(response)
    )


def _has_native_computer_tool(model: Model) -> bool:
    supported = provider.profile_of(model).get("supported_native_tools", frozenset())
    return ComputerTool in supported and model.system not in ("function", "test")


def _items(response: m.ModelResponse) -> Iterator[Item]:
    if response.text:
        yield vision_items.message(response.text)
    for part in response.tool_calls:
        flagged = (part.provider_details or {}).get("confirmation")
        yield from vision_tools.items_of(
            part.tool_call_id, part.tool_name, provider.arguments_of(part), flagged
        )


def _is_from_model(item: Item) -> bool:
    return item.get("role") == "assistant" or item.get("type") in (*vision_items.CALLS, "reasoning")


def _messages(
    request: VisionRequest, conversation: Sequence[Item], *, native: bool
) -> Iterator[m.ModelMessage]:
    """Converts items to messages. Every call gets a result, even if a callback dropped its output item."""
    rules = [item for item in conversation if item.get("role") in ("system", "developer")]
    instructions = "\n".join([request.instructions, *map(vision_items.text_of, rules)])
    calls: Sequence[m.ToolCallPart] = ()
    turns = [
        (own, list(run)) for own, run in groupby((i for i in conversation if i not in rules), _is_from_model)
    ]
    for own, run in turns + [(False, [])] * bool(turns and turns[-1][0]):
        if own:
            kept = request.responses.get(digest(run))
            response = provider.RESPONSE.validate_python(kept) if kept else _response(run)
            calls = response.tool_calls
            yield response
        elif parts := _request_parts(calls, run, native=native):
            yield m.ModelRequest(parts, instructions=instructions)


def _response(answer: Sequence[Item]) -> m.ModelResponse:
    parts: list[m.ModelResponsePart] = [m.TextPart(text)] if (text := vision_items.said_in(answer)) else []
    for item in answer:
        if item.get("type") == "computer_call":
            parts.append(
                m.ToolCallPart(vision_tools.COMPUTER, {"actions": [item.get("action")]}, str(item["call_id"]))
            )
        elif item.get("type") == "function_call":
            arguments = vision_tools.as_json(item.get("arguments"))
            parts.append(m.ToolCallPart(str(item.get("name")), arguments, str(item["call_id"])))
    return m.ModelResponse(parts)


def _request_parts(
    calls: Sequence[m.ToolCallPart], inputs: Sequence[Item], *, native: bool
) -> list[m.ModelRequestPart]:
    outputs: dict[str, list[Item]] = {call.tool_call_id: [] for call in calls}
    content: list[m.UserContent] = []
    parts: list[m.ModelRequestPart] = []
    for item in inputs:
        if item.get("type") not in vision_items.OUTPUTS:
            content += [*filter(None, [vision_items.text_of(item)]), *_images(item)]
        elif (own := str(item.get("call_id"))) in outputs or (own := own.rpartition("--")[0]) in outputs:
            outputs[own].append(item)
    for call in calls:
        text = (
            vision_items.text_of(*outputs[call.tool_call_id]).replace(f"\n{vision_items.LEFT_OUT}", "")
            or "ok"
        )
        shown = [image for output in outputs[call.tool_call_id] for image in _images(output)]
        if native and call.tool_name == vision_tools.COMPUTER:
            # Without `actions_changed`, a provider's adapter may send the image and drop the text.
            result = ComputerResult(performed=len(outputs[call.tool_call_id]), actions_changed=True)
            returned = [text, *(image for image in shown[-1:] if isinstance(image, m.BinaryImage))]
            parts.append(ComputerReturnPart(call.tool_name, returned, call.tool_call_id, metadata=result))
        else:
            parts.append(m.ToolReturnPart(call.tool_name, text, call.tool_call_id))
            content += shown
    return [*parts, m.UserPromptPart(content)] if content else parts


def _images(item: Item) -> list[m.UserContent]:
    """Returns only the item's inline images, since the worker never fetches a URL for a model."""
    return [
        m.BinaryContent.from_data_uri(url)
        for url in vision_items.images_of(item)
        if url.startswith("data:image/")
    ]
