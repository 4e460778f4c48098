"""Which of a trail's writes are the job, which are the page's own, and which the site refused."""

import re
from collections.abc import Iterable, Sequence

from deskhand.guardrails.intent.deeds import deeds_of, is_id, segments_of, words_of
from deskhand.guardrails.writes.types import Write
from deskhand.learning.trail import PageMessage, RecordedAction, Sent
from deskhand.playbooks.steps import Download, Read, ReadTable, Request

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
    """Whether its own name says that it changes no record."""
    if write.kind == "beacon" or is_noise(write):
        return True
    words = _route_words(write)
    harmless = write.method in ("POST", "WS") and write.kind != "page" and not write.operation
    return harmless and not deeds_of(write) and bool(_UPKEEP.search(words) or _LOOKUP.search(words))


def deliberate(footprint: RecordedAction) -> list[Sent]:
    return [each for each in footprint.sent if not (each.unprompted or is_background(each.write))]


def writes_of(footprint: RecordedAction) -> list[Sent]:
    """Those of the job that landed."""
    return [each for each in deliberate(footprint) if each.landed]


def creates(sent: Sent) -> bool:
    return bool({"add", "new", "create"} & {*segments_of(sent.write.url)})


def has_effect(footprint: RecordedAction) -> bool:
    """The job would be another without it: it wrote, or it brought something back."""
    brings = isinstance(footprint.action, Download | Read | ReadTable | Request)
    return brings or bool(writes_of(footprint))


def is_bad(message: PageMessage) -> bool:
    return message.bad or bool(_REFUSAL.search(re.sub(r"[“\"‘].*?[”\"’]", "", message.text)))


def new_messages(footprint: RecordedAction, standing: Iterable[PageMessage] = ()) -> list[PageMessage]:
    """`standing` are those that the site shows whatever is done."""
    same = footprint.before.document == footprint.after.document
    old = {*standing, *(footprint.before.messages if same else ())}
    return [each for each in footprint.after.messages if each not in old]


def standing_messages(trail: Sequence[RecordedAction]) -> set[PageMessage]:
    first = next((at for at, each in enumerate(trail) if deliberate(each)), len(trail))
    return {message for each in trail[: first + 1] for message in each.before.messages}


def was_refused(footprint: RecordedAction) -> bool:
    """Also where the site has no `rejected_when`, and its form came back with a complaint."""
    sent = deliberate(footprint)
    if not sent or any(each.location for each in sent if each.landed):
        return False
    complains = any(map(is_bad, new_messages(footprint))) and footprint.after.invalid
    return complains or all(each.state == "rejected" for each in sent)
