"""Classifies a trail's writes: part of the job, sent by the page itself, or refused by the site."""

import re
from collections.abc import Iterable, Sequence

from deskhand.core.results import WriteResult
from deskhand.guardrails.writes.deeds import deeds_of, is_id, segments_of, words_of
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.steps import Download, Read, ReadTable, Request
from deskhand.runs.learning.trail import PageMessage, RecordedAction, Sent

_NOISE = re.compile(r"\b(analytics|track(ing)?|telemetry|metrics|collect|beacon|rum|csp report)$")
_UPKEEP = re.compile(r"\b(ping|heartbeat|keep ?alive|presence|poll|preview|editing sessions release)$")
_LOOKUP = re.compile(r"\b(search|query|list|filter|lookup|autocomplete|suggest(ions)?|count|get|fetch)$")
_REFUSAL = re.compile(r"\b(error|errors|fail(ed|ure)?|invalid|denied|cannot|can't|could not|unable)\b", re.I)
SUCCESS = re.compile(r"\b(success\w*|\w{2,}ed|sent|done|paid|complete|thanks?)\b", re.IGNORECASE)


def _route_words(write: Write) -> str:
    named = [each for each in segments_of(write.url) if not is_id(each)]
    return words_of(write.operation) if write.operation else " ".join(named)


def is_noise(write: Write) -> bool:
    return write.kind != "page" and bool(_NOISE.search(_route_words(write)))


def is_background(write: Write) -> bool:
    """Whether the request's kind or name suggests that it changes no record."""
    if write.kind == "beacon" or is_noise(write):
        return True
    words = _route_words(write)
    harmless = write.method in ("POST", "WS") and write.kind != "page" and not write.operation
    return harmless and not deeds_of(write) and bool(_UPKEEP.search(words) or _LOOKUP.search(words))


def deliberate(recorded: RecordedAction) -> list[Sent]:
    """The writes that the action caused, as the plan bound them. With no plan, their names decide."""
    return [each for each in recorded.sent if _is_deliberate(each)]


def _is_deliberate(sent: Sent) -> bool:
    if sent.is_the_jobs is not None:
        return sent.is_the_jobs
    return not (sent.unprompted or is_background(sent.write))


def with_bindings(trail: Sequence[RecordedAction], writes: Sequence[WriteResult]) -> list[RecordedAction]:
    """Marks the writes that the plan bound. The page's own are the job only if nothing else is."""
    bound = [(each, each.bound) for each in writes if each.bound]
    jobs = [each for each, tie in bound if not tie.own] or [each for each, tie in bound if tie.values]

    def marked(sent: Sent) -> Sent:
        write = sent.write
        is_jobs = any((each.url, each.fields) == (write.url, write.fields) for each in jobs)
        return sent.model_copy(update={"is_the_jobs": is_jobs})

    return [
        each.model_copy(update={"sent": tuple(map(marked, each.sent))}) if jobs else each for each in trail
    ]


def writes_of(recorded: RecordedAction) -> list[Sent]:
    """The action's deliberate writes that the site accepted."""
    return [each for each in deliberate(recorded) if each.landed]


def creates(sent: Sent) -> bool:
    return bool({"add", "new", "create"} & {*segments_of(sent.write.url)})


def has_effect(recorded: RecordedAction) -> bool:
    """Whether the action wrote, read or downloaded something, and so cannot be dropped."""
    brings = isinstance(recorded.action, Download | Read | ReadTable | Request)
    return brings or bool(writes_of(recorded))


def is_bad(message: PageMessage) -> bool:
    return message.bad or bool(_REFUSAL.search(re.sub(r"[“\"‘].*?[”\"’]", "", message.text)))


def new_messages(recorded: RecordedAction, standing: Iterable[PageMessage] = ()) -> list[PageMessage]:
    """The messages that appeared after the action, except the `standing` ones."""
    same = recorded.before.document == recorded.after.document
    old = {*standing, *(recorded.before.messages if same else ())}
    return [each for each in recorded.after.messages if each not in old]


def standing_messages(trail: Sequence[RecordedAction]) -> set[PageMessage]:
    """The messages shown before the first write, which the site shows whatever is done."""
    first = next((at for at, each in enumerate(trail) if deliberate(each)), len(trail))
    return {message for each in trail[: first + 1] for message in each.before.messages}


def was_refused(recorded: RecordedAction) -> bool:
    """Whether the action's writes were rejected, or its form came back with an error."""
    sent = deliberate(recorded)
    if not sent or any(each.location for each in sent if each.landed):
        return False
    complains = any(map(is_bad, new_messages(recorded))) and recorded.after.invalid
    return complains or all(each.state == "rejected" for each in sent)
