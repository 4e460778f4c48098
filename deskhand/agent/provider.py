"""Sends requests to the language model through Pydantic AI, and translates its answers and errors.

Importing this module takes seconds, so it is imported only where a model is called.
"""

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
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers import infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_json

from deskhand.agent import dom_tools, planning, prompts, signed_thinking, vision_items
from deskhand.agent.calls import Call, Capabilities, DoneCall, Mistake
from deskhand.agent.transcript import Exchange, Pruning, Transcript
from deskhand.core.model_names import planner_of
from deskhand.core.results import Usage
from deskhand.playbooks.error_phrases import suggest
from deskhand.runs.jobs import Thinking

__all__ = ["Model", "ModelSettings"]

RESPONSE = TypeAdapter(messages.ModelResponse)
_RETRYABLE_STATUSES = (408, 409, 429)
_CONNECTION = {"api_key": "api_key", "api_base": "base_url", "base_url": "base_url"}
_PROVIDER_PREFIXES = ("openai_", "anthropic_", "google_", "bedrock_")
_YES = re.compile(r"(?im)(?:\A|^\W*verdict)\W*yes\b(?!\W*but)")


@dataclass
class ModelFailed(Exception):
    """The model could not be loaded, or a request to it failed."""

    why: str
    tries: int = 1
    """How many attempts in all are worth making."""
    retry_after: float | None = None


class _Verdict(BaseModel):
    reason: str = ""
    allow: StrictBool


def load(name: object, *, priced: bool = False, given: Mapping[str, Any] | None = None) -> Model:
    """Returns the Pydantic AI model for a name.

    This imports the provider's SDK, so call it in a thread. `given` are the caller's model settings. With
    `priced`, a model whose price is unknown is refused.
    """
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    if not isinstance(name, str | Model):
        raise ModelFailed(f"It is a {type(name).__name__}. Give PROVIDER:NAME, or a Pydantic AI model.")
    connection = {_CONNECTION[key]: value for key, value in (given or {}).items() if key in _CONNECTION}
    connect = (lambda kind: infer_provider_class(kind)(**connection)) if connection else infer_provider
    try:
        model = infer_model(name if isinstance(name, Model) else planner_of(name), connect)
    except (exceptions.UserError, ImportError, ValueError, TypeError) as error:
        advice = "A model is named PROVIDER:NAME, and its key is set where the worker runs."
        raise ModelFailed(f"{str(error).rstrip('.')}. {advice}") from None
    if priced and not _price(model, messages.ModelResponse([], usage=RequestUsage(input_tokens=1000))):
        raise ModelFailed("Its price is not known, so --max-cost cannot be kept. Use --max-tokens.")
    for key in given or ():
        known = key in ModelSettings.__annotations__ or (key in _CONNECTION and isinstance(name, str))
        if not (known or key.startswith((*_PROVIDER_PREFIXES, model.system))):
            raise ModelFailed(f'It has no setting "{key}".{suggest(key, ModelSettings.__annotations__)}')
    return model


def with_given(settings: ModelSettings, given: Mapping[str, Any]) -> ModelSettings:
    """Returns the settings with the caller's added, except those that only set up the connection."""
    return cast(
        ModelSettings, settings | {key: value for key, value in given.items() if key not in _CONNECTION}
    )


def profile_of(model: Model) -> ModelProfile:
    """Returns the model's profile, which is empty if it wraps several others, as a fallback model does."""
    with suppress(NotImplementedError):
        return model.profile
    return ModelProfile()


def pruning_for(model: Model | None, settings: ModelSettings) -> Pruning:
    """Returns when to prune. With no cache and no signed thinking, an unchanged beginning gains nothing."""
    if model and signed_thinking.is_bound(profile_of(model)):
        return "rarely"
    return "early" if settings.get("cache") else "at_once"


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
    capabilities: Capabilities,
    settings: ModelSettings,
) -> tuple[Transcript, list[Call], Usage]:
    """Takes one turn in `dom` mode. Returns the extended transcript, the model's calls and the usage."""
    prompt = list(_messages(prompts.SYSTEM, job, transcript, images, settings))
    response = await request(
        model, prompt, [defined(*each) for each in dom_tools.schemas(capabilities)], settings
    )
    calls = [
        call
        for part in response.tool_calls
        for call in dom_tools.parse(part.tool_call_id, part.tool_name, arguments_of(part), capabilities)
    ]
    calls = calls or [Call(id=None, wish=Mistake(why=prompts.BARE_TEXT))]
    return transcript.answered(stored(response), response.text or ""), calls, usage_of(model, response)


async def ask_for_code(
    model: Model, job: str, transcript: Transcript, images: Mapping[str, bytes], settings: ModelSettings
) -> tuple[Transcript, Usage]:
    """Takes one turn in `code` mode. The answer's text is in the returned transcript."""
    prompt = list(_messages(prompts.CODE, job, transcript, images, settings))
    response = await request(model, prompt, [], settings)
    return transcript.answered(stored(response), response.text or ""), usage_of(model, response)


async def plan(model: Model, job: str, settings: ModelSettings) -> tuple[str, Usage]:
    """Asks the model for the job's plan, and returns the arguments of its call, or else its text."""
    asked = messages.ModelRequest([messages.UserPromptPart(job)], instructions=planning.SYSTEM)
    response = await request(model, [asked], [defined(planning.TOOL, "", planning.SCHEMA)], settings)
    calls = (arguments_of(each) for each in response.tool_calls if each.tool_name == planning.TOOL)
    return next(calls, response.text or ""), usage_of(model, response)


async def extract(model: Model, query: str, page: str, settings: ModelSettings) -> tuple[str, Usage]:
    """Asks the model to answer a query from the text of a page."""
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
    """Asks a model to review the agent's `claim`, or with no claim the actions of its last answer.

    Returns the reason for a refusal, or None. Anything but a clear yes is a refusal.
    """
    results = [each for exchange in transcript.exchanges for each in exchange.told]
    question = prompts.review(
        job,
        done=[*transcript.earlier, *(each.text for each in results if each.text)],
        pages=[text for each in results for text in (each.content, each.page) if text],
        proposed=_proposed(transcript.exchanges[-1]),
        result=claim.model_dump_json(include={"summary", "data"}) if claim else None,
    )
    shown = [messages.BinaryContent(png, media_type="image/png") for png in list(images.values())[-1:]]
    instructions = prompts.JUDGE if claim else prompts.VALIDATOR
    asked = messages.ModelRequest([messages.UserPromptPart([question, *shown])], instructions=instructions)
    response = await request(model, [asked], [defined("verdict", "", _Verdict.model_json_schema())], settings)
    why: str | None = "it gave no verdict"
    if claim and not response.tool_calls and (text := (response.text or "").strip()):
        why = None if _YES.search(text) else text[:400]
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
    """Sends one request to the model. Raises ModelFailed if the provider gives no whole answer."""
    prompt_digest = None
    if signed_thinking.is_bound(profile_of(model)):
        prompt, prompt_digest = signed_thinking.without_stale(prompt, offered)
    parameters = ModelRequestParameters(function_tools=offered, native_tools=list(native))
    try:
        async with model:
            response = await model_request(
                model, prompt, model_settings=settings, model_request_parameters=parameters, instrument=False
            )
    except (exceptions.AgentRunError, exceptions.UserError) as error:
        raise _failure(error) from None
    _require_whole(response)
    return signed_thinking.marked(response, prompt_digest) if prompt_digest else response


def _require_whole(response: messages.ModelResponse) -> None:
    """Raises for a refusal or an answer that was cut off, whose calls may lack their ends."""
    details = response.provider_details or {}
    if response.finish_reason == "content_filter" or details.get("refusal"):
        why = details.get("refusal") or response.text or details.get("finish_reason") or "no reason"
        raise ModelFailed(f"The provider declined to answer, by its content policy. ({str(why)[:400]})")
    if response.finish_reason == "length":
        raise ModelFailed(
            "Its answer was cut off at the provider's limit on tokens, and none of it was done. "
            "Lower --thinking, or use a model with a higher limit."
        )


def stored(response: messages.ModelResponse) -> JsonValue:
    """Returns the response as JSON for the transcript."""
    dumped: JsonValue = RESPONSE.dump_python(response, mode="json", exclude={"usage"}, exclude_none=True)
    return dumped


def arguments_of(part: messages.ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) else part.args_as_json_str()


def _messages(
    system: str, job: str, transcript: Transcript, images: Mapping[str, bytes], settings: ModelSettings
) -> Iterator[messages.ModelMessage]:
    # The next pruning changes nothing before the first map or screenshot, so a cache point goes there.
    viewed = (each for each in transcript.exchanges if any(told.page or told.image for told in each.told))
    cached = next(viewed, None) if settings.get("cache") else None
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
        answered = {call.tool_call_id for call in calls}
        if page_content := _page_content(exchange, answered, images, cache_point=exchange is cached):
            parts.append(messages.UserPromptPart(page_content))
        yield messages.ModelRequest(parts, instructions=system)


def _result(call: messages.ToolCallPart, exchange: Exchange) -> messages.ModelRequestPart:
    own = [result for result in exchange.told if result.call_id == call.tool_call_id]
    return messages.ToolReturnPart(call.tool_name, prompts.outcome(own), call.tool_call_id)


def _page_content(
    exchange: Exchange, answered: set[str], images: Mapping[str, bytes], *, cache_point: bool
) -> list[messages.UserContent]:
    """Returns the page maps and screenshots.

    These are pruned later, so they follow the results, and the prompt before them stays cached.
    """
    others = [prompts.outcome([result]) for result in exchange.told if result.call_id not in answered]
    content: list[messages.UserContent] = [text for text in others if text]
    if cache_point:
        content.append(messages.CachePoint())
    if pages := [result.page for result in exchange.told if result.page]:
        content.append(prompts.as_data("\n".join(pages)))
    shown = [images[result.image] for result in exchange.told if result.image and result.image in images]
    return [*content, *(messages.BinaryContent(image, media_type="image/png") for image in shown)]


def _price(model: Model, response: messages.ModelResponse) -> float:
    """Returns the cost of the response, or 0 if it is unknown.

    The price is looked up by the model name in the response, and then by the name that was asked for.
    """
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
    text, status = str(error)[:400].rstrip("."), getattr(error, "status_code", None)
    match error:
        case exceptions.ModelAuthenticationError():
            return ModelFailed(f"The provider refused the key. Check it where the worker runs. ({text})")
        case exceptions.ModelNotFoundError():
            return ModelFailed(f"The provider has no such model. Check its name and the base URL. ({text})")
        case exceptions.ContentFilterError():
            return ModelFailed(f"The provider declined to answer, by its content policy. ({text})")
        case exceptions.ModelQuotaExceededError():
            return ModelFailed(f"The account's quota is used up. ({text})")
        case exceptions.ModelConnectionError(phase="connect"):
            return ModelFailed(
                f"Its endpoint cannot be reached. Check the base URL and the network. ({text})", 2
            )
        case exceptions.ModelRequestTimeout() | exceptions.ModelTimeoutError():
            return ModelFailed(f"It did not answer in time. ({text})", 2)
        case exceptions.UserError() | exceptions.ModelRequestRejectedError() if status is None:
            return ModelFailed(f"It cannot be used this way. ({text})")
        case exceptions.ModelAPIError() if status is None or status >= 500 or status in _RETRYABLE_STATUSES:
            return ModelFailed(f"The provider kept failing. Try again later. ({text})", 5, error.retry_after)
    return ModelFailed(f"The request was refused. ({text})")
