"""One request to a model. Importing this takes seconds, so only a model turn does it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import BaseModel, StrictBool, TypeAdapter, ValidationError
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from deskhand.agent import prompts, tools
from deskhand.agent.calls import Call, May, Mistake
from deskhand.agent.transcript import Exchange, Transcript
from deskhand.jobs import Thinking
from deskhand.results import Usage

_RESPONSE = TypeAdapter(messages.ModelResponse)
_PASSING_STATUSES = (408, 409, 429)


@dataclass
class ModelFailed(Exception):
    why: str
    tries: int = 1
    """How many attempts in all are worth making."""
    retry_after: float | None = None


class _Verdict(BaseModel):
    reason: str = ""
    allow: StrictBool


def load(name: str, *, priced: bool = False) -> Model:
    """It imports the provider's SDK, so it belongs in a thread."""
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    try:
        model = infer_model(name)
    except (exceptions.UserError, ImportError, ValueError) as error:
        advice = "A model is named PROVIDER:NAME, and its key is set where the worker runs."
        raise ModelFailed(f"{str(error).rstrip('.')}. {advice}") from None
    if priced and not _price(model, messages.ModelResponse([], usage=RequestUsage(input_tokens=1000))):
        raise ModelFailed("Its price is not known, so --max-cost cannot be kept. Use --max-tokens.")
    return model


async def ask(
    model: Model,
    job: str,
    transcript: Transcript,
    images: Mapping[str, bytes],
    may: May,
    seconds: float,
    thinking: Thinking | None = None,
) -> tuple[Transcript, list[Call], Usage]:
    offered = [
        ToolDefinition(name=name, description=about or None, parameters_json_schema=schema, strict=False)
        for name, about, schema in tools.schemas(may)
    ]
    response = await _request(model, list(_messages(job, transcript, images)), offered, seconds, thinking)
    calls = [
        call
        for part in response.tool_calls
        for call in tools.parse(part.tool_call_id, part.tool_name, _arguments(part), may)
    ]
    stored = _RESPONSE.dump_python(response, mode="json", exclude={"usage"}, exclude_none=True)
    calls = calls or [Call(id=None, wish=Mistake(why=prompts.BARE_TEXT))]
    return transcript.answered(stored, response.text or ""), calls, _usage(model, response)


async def review(model: Model, job: str, transcript: Transcript, seconds: float) -> tuple[str | None, Usage]:
    """Why the last answer's actions may not be done, or None. What is not a clear yes is a no."""
    told = [each for exchange in transcript.exchanges for each in exchange.told]
    proposed = _RESPONSE.validate_python(transcript.exchanges[-1].response).tool_calls
    question = prompts.review(
        job,
        done=[*transcript.earlier, *(each.text for each in told if each.text)],
        pages=[text for each in told for text in (each.content, each.page) if text],
        proposed=[f"{call.tool_name} {_arguments(call)}" for call in proposed],
    )
    asked = messages.ModelRequest([messages.UserPromptPart(question)], instructions=prompts.VALIDATOR)
    tool = ToolDefinition(name="verdict", parameters_json_schema=_Verdict.model_json_schema(), strict=False)
    response = await _request(model, [asked], [tool], seconds, None)
    why: str | None = "it gave no verdict"
    with suppress(ValidationError):
        if verdicts := [_Verdict.model_validate_json(_arguments(call)) for call in response.tool_calls]:
            why = next(
                (each.reason[:400] or "it gave no reason" for each in verdicts if not each.allow), None
            )
    return why, _usage(model, response)


async def _request(
    model: Model,
    prompt: list[messages.ModelMessage],
    offered: list[ToolDefinition],
    seconds: float,
    thinking: Thinking | None,
) -> messages.ModelResponse:
    settings = ModelSettings(max_retries=0, cache=True, timeout=seconds, request_timeout=seconds)
    if thinking:
        settings["thinking"] = False if thinking == "off" else thinking
    try:
        async with model:
            return await model_request(
                model,
                prompt,
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=offered),
                instrument=False,
            )
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        raise _failure(error) from None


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


def _price(model: Model, response: messages.ModelResponse) -> float:
    """By the name that the provider answered with, or else the one that was asked for. 0 if unknown."""
    asked = replace(
        response, model_name=model.model_name, provider_name=model.system, provider_url=model.base_url
    )
    for each in (response, asked):
        with suppress(LookupError, ValueError):
            return float(each.cost().total_price)
    return 0


def _usage(model: Model, response: messages.ModelResponse) -> Usage:
    used = response.usage
    return Usage(
        model_calls=1,
        prompt_tokens=used.input_tokens,
        completion_tokens=used.output_tokens,
        total_tokens=used.total_tokens,
        cost=_price(model, response) if used.cost is None else float(used.cost),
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
        case exceptions.UserError() | exceptions.ModelRequestRejectedError() if status is None:
            return ModelFailed(f"It cannot be used this way. ({said})")
        case exceptions.ModelAPIError() if status is None or status >= 500 or status in _PASSING_STATUSES:
            return ModelFailed(f"The provider kept failing. Try again later. ({said})", 5, error.retry_after)
    return ModelFailed(f"The request was refused. ({said})")
