"""One request to a model. Importing this takes seconds, so only a model turn does it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic import BaseModel, JsonValue, StrictBool, TypeAdapter, ValidationError
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.providers import infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_json

from deskhand.agent import dom_tools, prompts, vision_items
from deskhand.agent.calls import Call, Capabilities, DoneCall, Mistake
from deskhand.agent.transcript import Exchange, Transcript
from deskhand.core.results import Usage
from deskhand.playbooks.error_phrases import suggest
from deskhand.runs.jobs import Thinking

__all__ = ["Model", "ModelSettings"]

RESPONSE = TypeAdapter(messages.ModelResponse)
_PASSING_STATUSES = (408, 409, 429)
_CONNECTION = {"api_key": "api_key", "api_base": "base_url", "base_url": "base_url"}
_MAKERS = ("openai_", "anthropic_", "google_", "bedrock_")
_YES = re.compile(r"(?im)(?:\A|^\W*verdict)\W*yes\b(?!\W*but)")
_SLASHED = re.compile(r"^(?!gateway/)([\w-]+)/")


@dataclass
class ModelFailed(Exception):
    why: str
    tries: int = 1
    """How many attempts in all are worth making."""
    retry_after: float | None = None


class _Verdict(BaseModel):
    reason: str = ""
    allow: StrictBool


def load(name: object, *, priced: bool = False, given: Mapping[str, Any] | None = None) -> Model:
    """It imports the provider's SDK, so it belongs in a thread. `given` are a caller's model settings."""
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    if not isinstance(name, str | Model):
        raise ModelFailed(f"It is a {type(name).__name__}. Give PROVIDER:NAME, or a Pydantic AI model.")
    connection = {_CONNECTION[key]: value for key, value in (given or {}).items() if key in _CONNECTION}
    connect = (lambda kind: infer_provider_class(kind)(**connection)) if connection else infer_provider
    try:
        model = infer_model(name if isinstance(name, Model) else _SLASHED.sub(_provider, name), connect)
    except (exceptions.UserError, ImportError, ValueError, TypeError) as error:
        advice = "A model is named PROVIDER:NAME, and its key is set where the worker runs."
        raise ModelFailed(f"{str(error).rstrip('.')}. {advice}") from None
    if priced and not _price(model, messages.ModelResponse([], usage=RequestUsage(input_tokens=1000))):
        raise ModelFailed("Its price is not known, so --max-cost cannot be kept. Use --max-tokens.")
    for key in given or ():
        known = key in ModelSettings.__annotations__ or (key in _CONNECTION and isinstance(name, str))
        if not (known or key.startswith((*_MAKERS, model.system))):
            raise ModelFailed(f'It has no setting "{key}".{suggest(key, ModelSettings.__annotations__)}')
    return model


def with_given(settings: ModelSettings, given: Mapping[str, Any]) -> ModelSettings:
    return cast(
        ModelSettings, settings | {key: value for key, value in given.items() if key not in _CONNECTION}
    )


def _provider(slashed: re.Match[str]) -> str:
    return f"{'google' if slashed[1] == 'gemini' else slashed[1]}:"


def settings_for(seconds: float, thinking: Thinking | None = None, *, cache: bool = True) -> ModelSettings:
    settings = ModelSettings(max_retries=0, cache=cache, timeout=seconds, request_timeout=seconds)
    if thinking:
        settings["thinking"] = False if thinking == "off" else thinking
    return settings


async def ask(
    model: Model,
    job: str,
    transcript: Transcript,
    images: Mapping[str, bytes],
    may: Capabilities,
    settings: ModelSettings,
) -> tuple[Transcript, list[Call], Usage]:
    prompt = list(_messages(prompts.SYSTEM, job, transcript, images))
    response = await request(model, prompt, [defined(*each) for each in dom_tools.schemas(may)], settings)
    calls = [
        call
        for part in response.tool_calls
        for call in dom_tools.parse(part.tool_call_id, part.tool_name, arguments_of(part), may)
    ]
    calls = calls or [Call(id=None, wish=Mistake(why=prompts.BARE_TEXT))]
    return transcript.answered(stored(response), response.text or ""), calls, usage_of(model, response)


async def ask_for_code(
    model: Model, job: str, transcript: Transcript, images: Mapping[str, bytes], settings: ModelSettings
) -> tuple[Transcript, Usage]:
    response = await request(model, list(_messages(prompts.CODE, job, transcript, images)), [], settings)
    return transcript.answered(stored(response), response.text or ""), usage_of(model, response)


async def extract(model: Model, query: str, page: str, settings: ModelSettings) -> tuple[str, Usage]:
    question = messages.UserPromptPart(f"{prompts.as_data(page)}\nQuery: {query}")
    asked = messages.ModelRequest([question], instructions=prompts.EXTRACTOR)
    response = await request(model, [asked], [], settings)
    return response.text or "", usage_of(model, response)


async def review(
    model: Model,
    job: str,
    transcript: Transcript,
    images: Mapping[str, bytes],
    claim: DoneCall | None,
    settings: ModelSettings,
) -> tuple[str | None, Usage]:
    """Why the last answer's actions, or else the claim, may not pass. What is not a clear yes is a no."""
    told = [each for exchange in transcript.exchanges for each in exchange.told]
    question = prompts.review(
        job,
        done=[*transcript.earlier, *(each.text for each in told if each.text)],
        pages=[text for each in told for text in (each.content, each.page) if text],
        proposed=_proposed(transcript.exchanges[-1]),
        result=claim.model_dump_json(include={"summary", "data"}) if claim else None,
    )
    shown = [messages.BinaryContent(png, media_type="image/png") for png in list(images.values())[-1:]]
    instructions = prompts.JUDGE if claim else prompts.VALIDATOR
    asked = messages.ModelRequest([messages.UserPromptPart([question, *shown])], instructions=instructions)
    response = await request(model, [asked], [defined("verdict", "", _Verdict.model_json_schema())], settings)
    why: str | None = "it gave no verdict"
    if claim and not response.tool_calls and (said := (response.text or "").strip()):
        why = None if _YES.search(said) else said[:400]
    with suppress(ValidationError):
        if verdicts := [_Verdict.model_validate_json(arguments_of(call)) for call in response.tool_calls]:
            why = next(
                (each.reason[:400] or "it gave no reason" for each in verdicts if not each.allow), None
            )
    return why, usage_of(model, response)


def _proposed(last: Exchange) -> list[str]:
    if last.items is not None:
        return [to_json(item).decode() for item in last.items if item.get("type") in vision_items.CALLS]
    calls = RESPONSE.validate_python(last.response).tool_calls
    return [f"{call.tool_name} {arguments_of(call)}" for call in calls] or [last.said]


def defined(name: str, about: str, schema: dict[str, Any]) -> ToolDefinition:
    return ToolDefinition(name=name, description=about or None, parameters_json_schema=schema, strict=False)


async def request(
    model: Model,
    prompt: list[messages.ModelMessage],
    offered: list[ToolDefinition],
    settings: ModelSettings,
    native: Sequence[AbstractNativeTool] = (),
) -> messages.ModelResponse:
    parameters = ModelRequestParameters(function_tools=offered, native_tools=list(native))
    try:
        async with model:
            return await model_request(
                model, prompt, model_settings=settings, model_request_parameters=parameters, instrument=False
            )
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        raise _failure(error) from None


def stored(response: messages.ModelResponse) -> JsonValue:
    dumped: JsonValue = RESPONSE.dump_python(response, mode="json", exclude={"usage"}, exclude_none=True)
    return dumped


def arguments_of(part: messages.ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) else part.args_as_json_str()


def _messages(
    system: str, job: str, transcript: Transcript, images: Mapping[str, bytes]
) -> Iterator[messages.ModelMessage]:
    for exchange in transcript.exchanges:
        parts: list[messages.ModelRequestPart]
        calls: Sequence[messages.ToolCallPart] = ()
        if exchange.response is None:
            parts = [messages.UserPromptPart(prompts.opening(job, transcript.earlier))]
        else:
            response = RESPONSE.validate_python(exchange.response)
            yield response
            calls = response.tool_calls
            parts = [_result(call, exchange) for call in calls]
        if sights := _sights(exchange, {call.tool_call_id for call in calls}, images):
            parts.append(messages.UserPromptPart(sights))
        yield messages.ModelRequest(parts, instructions=system)


def _result(call: messages.ToolCallPart, exchange: Exchange) -> messages.ModelRequestPart:
    own = [told for told in exchange.told if told.call_id == call.tool_call_id]
    return messages.ToolReturnPart(call.tool_name, prompts.outcome(own), call.tool_call_id)


def _sights(
    exchange: Exchange, answered: set[str], images: Mapping[str, bytes]
) -> list[messages.UserContent]:
    """What will be pruned comes after the results, so that the prompt up to there stays cached."""
    others = [prompts.outcome([told]) for told in exchange.told if told.call_id not in answered]
    content: list[messages.UserContent] = [text for text in others if text]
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


def usage_of(model: Model, response: messages.ModelResponse) -> Usage:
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
