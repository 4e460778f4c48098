"""One request to a model. Importing this takes seconds, so only a model turn does it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from deskhand.agent import prompts, tools
from deskhand.agent.calls import Call, May, Mistake
from deskhand.agent.transcript import Exchange, Transcript
from deskhand.results import Usage

_RESPONSE = TypeAdapter(messages.ModelResponse)
_PASSING_STATUSES = (408, 409, 429)


@dataclass
class ModelFailed(Exception):
    why: str
    tries: int = 1
    """How many attempts in all are worth making."""
    retry_after: float | None = None


def load(name: str) -> Model:
    """It imports the provider's SDK, so it belongs in a thread."""
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    try:
        return infer_model(name)
    except (exceptions.UserError, ImportError, ValueError) as error:
        advice = "A model is named PROVIDER:NAME, and its key is set where the worker runs."
        raise ModelFailed(f"{str(error).rstrip('.')}. {advice}") from None


async def ask(
    model: Model,
    job: str,
    transcript: Transcript,
    images: Mapping[str, bytes],
    may: May,
    seconds: float,
) -> tuple[Transcript, list[Call], Usage]:
    offered = [
        ToolDefinition(name=name, description=about or None, parameters_json_schema=schema, strict=False)
        for name, about, schema in tools.schemas(may)
    ]
    try:
        async with model:
            response = await model_request(
                model,
                list(_messages(job, transcript, images)),
                model_settings=ModelSettings(
                    max_retries=0, cache=True, timeout=seconds, request_timeout=seconds
                ),
                model_request_parameters=ModelRequestParameters(function_tools=offered),
                instrument=False,
            )
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        raise _failure(error) from None
    calls = [
        call
        for part in response.tool_calls
        for call in tools.parse(part.tool_call_id, part.tool_name, _arguments(part), may)
    ]
    stored = _RESPONSE.dump_python(response, mode="json", exclude={"usage"}, exclude_none=True)
    calls = calls or [Call(id=None, wish=Mistake(why=prompts.BARE_TEXT))]
    return transcript.answered(stored, response.text or ""), calls, _usage(response)


def _arguments(part: messages.ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) else part.args_as_json_str()


def _messages(
    job: str, transcript: Transcript, images: Mapping[str, bytes]
) -> Iterator[messages.ModelMessage]:
    if transcript.earlier:
        job += "\nEarlier turns, in short:\n" + prompts.as_data("\n".join(transcript.earlier))
    for exchange in transcript.exchanges:
        parts: list[messages.ModelRequestPart]
        if exchange.response is None:
            parts = [messages.UserPromptPart(job)]
        else:
            response = _RESPONSE.validate_python(exchange.response)
            yield response
            parts = [_result(call, exchange) for call in response.tool_calls]
        if sights := _sights(exchange, images):
            parts.append(messages.UserPromptPart(sights))
        yield messages.ModelRequest(parts, instructions=prompts.SYSTEM)


def _result(call: messages.ToolCallPart, exchange: Exchange) -> messages.ModelRequestPart:
    own = [told for told in exchange.told if told.call_id == call.tool_call_id]
    lines = [line for told in own for line in (told.text, told.content and prompts.as_data(told.content))]
    return messages.ToolReturnPart(call.tool_name, "\n".join(filter(None, lines)), call.tool_call_id)


def _sights(exchange: Exchange, images: Mapping[str, bytes]) -> list[messages.UserContent]:
    """What will be pruned comes after the results, so that the prompt up to there stays cached."""
    content: list[messages.UserContent] = [t.text for t in exchange.told if t.text and not t.call_id]
    if any(told.whole for told in exchange.told):
        content.append(messages.CachePoint())
    if pages := [told.page for told in exchange.told if told.page]:
        content.append(prompts.as_data("\n".join(pages)))
    shown = [images[told.image] for told in exchange.told if told.image and told.image in images]
    return [*content, *(messages.BinaryContent(image, media_type="image/png") for image in shown)]


def _usage(response: messages.ModelResponse) -> Usage:
    used, cost = response.usage, response.usage.cost
    if cost is None and response.model_name:
        with suppress(LookupError):
            cost = response.cost().total_price
    return Usage(
        model_calls=1,
        prompt_tokens=used.input_tokens,
        completion_tokens=used.output_tokens,
        total_tokens=used.total_tokens,
        cost=float(cost or 0),
    )


def _failure(error: Exception) -> ModelFailed:
    said, status = str(error)[:400].rstrip("."), getattr(error, "status_code", None)
    match error:
        case exceptions.ModelAuthenticationError():
            return ModelFailed(f"The provider refused the key. Check it where the worker runs. ({said})")
        case exceptions.ModelNotFoundError():
            return ModelFailed(f"The provider has no such model. Check its name and the base URL. ({said})")
        case exceptions.ModelQuotaExceededError():
            return ModelFailed(f"The account's quota is used up. ({said})")
        case exceptions.ModelConnectionError(phase="connect"):
            return ModelFailed(
                f"Its endpoint cannot be reached. Check the base URL and the network. ({said})", 2
            )
        case exceptions.ModelRequestTimeout() | exceptions.ModelTimeoutError():
            return ModelFailed(f"It did not answer in time. ({said})", 2)
        case exceptions.ModelAPIError() if status is None or status >= 500 or status in _PASSING_STATUSES:
            return ModelFailed(f"The provider kept failing. Try again later. ({said})", 5, error.retry_after)
    return ModelFailed(f"The request was refused. ({said})")
