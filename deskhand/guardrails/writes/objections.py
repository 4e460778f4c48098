"""Recognises a site's objection to a write that it answered with 2xx, in the body or on the page.

Sites word their errors in too many ways for an objection to prove a rejection. An objection only puts the
write in doubt.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.guardrails.requests.bodies import read_json

_SUCCESS_KEYS = ("ok", "success", "succeeded", "successful", "issuccess")
_ERROR_KEYS = ("error", "errors", "usererrors", "errormessage", "errormessages", "validationerrors")
_STATUS_KEYS = ("status", "result", "outcome")
_FAILED_STATUSES = ("error", "fail", "failed", "failure")
_REASON_KEY = re.compile(r"(detail|message|msg|reason|error|title|description)s?", re.IGNORECASE)
_MAX_DEPTH = 6
SITE_SAYS = "The site says: "
_MAX_QUOTED = 300
_UNSHOWN = re.compile(r"<(script|template)\b.*?(</\1|\Z)", re.IGNORECASE | re.DOTALL)

_REFUSES = re.compile(
    r"\b(errors?|fail(ed|ure|s)?|invalid|denied|declined|refused|forbidden|insufficient|unable|unsuccessful"
    r"|cannot|can't|could not|couldn't|not (allowed|permitted|authori[sz]ed|saved|sent)|went wrong|try again"
    r"|fehler|fehlgeschlagen|ungültig|konnten? .*nicht|erreur|échec|échoué|impossible|no se (pudo|ha podido)"
    r"|erro|falha|errore|fout|mislukt|ошибка|не удалось)\b|失败|失敗|错误|エラー|できません|실패|오류",
    re.IGNORECASE,
)
_DENIES = re.compile(
    r"\b(not|no|never|\w+n't|already|must|required|exceed\w*|too|only|nicht|kein\w*|pas|non|não|niet|не)\b",
    re.IGNORECASE,
)
_CONFIRMS = re.compile(
    r"\b(success\w*|saved|updated|created|added|changed|deleted|removed|sent|submitted|posted|published"
    r"|uploaded|imported|approved|cancell?ed|refunded|issued|archived|recorded|applied|assigned|queued|paid"
    r"|completed?|done|thanks?|erfolgreich|gespeichert|succès|enregistrée?s?|éxito|correctamente|guardad[oa]s?"
    r"|sucesso|salv[oa]|salvat[oa]|opgeslagen|успешно|сохранен\w*)\b|成功|已保存|しました",
    re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"[“\"‘«].*?[”\"’»]|\b(no|0|without) (errors?|failures?|failed)\b|\b(errors|failed): 0\b"
    r"|\b(cannot|can't) be undone\b",
    re.IGNORECASE,
)
_IN_PROGRESS = re.compile(r"(…|\.\.\.)$")


class Message(Model):
    """A message that a page has newly shown."""

    text: str
    tone: Literal["error", "red", "warning", "info", "success"] | None = None
    """The kind of message according to its markup. `red` is only a colour, which a status may have too."""
    role: Literal["alert", "notice"] | None = None
    of_field: bool = False
    on_next_page: bool = False
    """The page is new as well, so the message may be one that the page always shows."""


def objection_in(body: bytes, rejected_when: Collection[str], scrub: Callable[[str], str]) -> str | None:
    """Returns a note if the response body reports a failure or has a text of `rejected_when`."""
    document = read_json(body)
    text = json.dumps(document, ensure_ascii=False) if document else body.decode(errors="replace")
    if not any(map(reports_failure, _results(document))):
        shown = " ".join(_UNSHOWN.sub(" ", text).split()).casefold()
        text = next((words for words in rejected_when if words.casefold() in shown), "")
    return quoting(text, scrub) if text else None


def reason_in(body: bytes, scrub: Callable[[str], str]) -> str | None:
    """Returns a sentence that quotes the reason in the JSON body of a rejection, if it has one."""
    reasons = (" ".join(scrub(each).split()) for each in _reasons(read_json(body), _MAX_DEPTH))
    words = "; ".join(dict.fromkeys(filter(None, reasons)))
    return quoting(words, scrub) if words else None


def _reasons(value: JsonValue, depth: int) -> list[str]:
    """Returns the texts under the keys that name a reason, or else all texts, each after its key."""
    if isinstance(value, str):
        return [value] if value.strip() else []
    if not depth or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        return [text for each in value for text in _reasons(each, depth - 1)]
    texts = [(key, text) for key, each in value.items() for text in _reasons(each, depth - 1)]
    stated = [text for key, text in texts if _REASON_KEY.fullmatch(key)]
    return stated or [f"{key}: {text}" for key, text in texts]


def quoting(words: str, scrub: Callable[[str], str]) -> str:
    """Returns the ledger's note for an objection with these words."""
    # JSON can spell half a surrogate pair, which could not be stored.
    return f"{SITE_SAYS}{scrub(words)[:_MAX_QUOTED].encode(errors='replace').decode()}"


def weigh(messages: Sequence[Message], entered: Collection[str] = ()) -> tuple[list[Message], list[Message]]:
    """Returns two lists: the clear objections, and the messages that object unless a check explains them.

    A message may quote a value that the run `entered`. The words of such a value are ignored.
    """
    worded = [(message, _own_words(message.text, entered)) for message in messages]
    confirmed = any(
        message.tone == "success" or (message.role and _confirms(words)) for message, words in worded
    )
    weights = [(message, _weight(message, words, confirmed=confirmed)) for message, words in worded]
    return (
        [message for message, weight in weights if weight == "objection"],
        [message for message, weight in weights if weight == "unclear"],
    )


def _own_words(text: str, entered: Collection[str]) -> str:
    for value in entered:
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", " ", text)
    return _HARMLESS.sub(" ", text).replace("’", "'").strip()


def words_refuse(text: str) -> bool:
    """Whether a message has a word by which sites report a failure."""
    return bool(_REFUSES.search(_own_words(text, ())))


def _confirms(words: str) -> bool:
    return bool(_CONFIRMS.search(words)) and not (_REFUSES.search(words) or _DENIES.search(words))


def _weight(message: Message, words: str, *, confirmed: bool) -> Literal["objection", "unclear"] | None:
    """`confirmed` says that the page shows a success message too."""
    refuses, tone = bool(_REFUSES.search(words)), message.tone
    if tone == "success" or (message.on_next_page and confirmed and not (refuses and tone == "error")):
        return None
    if tone == "error" or (tone == "red" and message.role):
        # Some sites confirm a deletion in red.
        return "unclear" if _confirms(words) else "objection"
    if refuses and (message.role or tone):
        is_alert = message.role == "alert" and tone is None
        return "objection" if is_alert or not (message.on_next_page or tone == "info") else "unclear"
    if tone == "warning":
        return "unclear" if _DENIES.search(words) and not message.on_next_page else None
    if tone or message.role != "alert" or _confirms(words) or _IN_PROGRESS.search(words):
        return None
    return "objection" if _DENIES.search(words) and not message.on_next_page else "unclear"


def _results(document: JsonValue) -> list[JsonValue]:
    """Returns the response itself, and the result of each GraphQL mutation in it."""
    data = document.get("data") if isinstance(document, dict) else None
    return [document, *(data.values() if isinstance(data, dict) else ())]


def reports_failure(result: JsonValue) -> bool:
    """Whether a JSON object has an error, a failed status or a success flag that is false."""
    if not isinstance(result, dict):
        return False
    fields = {key.replace("_", "").casefold(): value for key, value in result.items()}
    success_flags = [fields[key] for key in _SUCCESS_KEYS if isinstance(fields.get(key), bool)]
    has_errors = any(_has_content(fields.get(key)) for key in _ERROR_KEYS)
    has_failed_status = any(str(fields.get(key)).casefold() in _FAILED_STATUSES for key in _STATUS_KEYS)
    return not all(success_flags) if success_flags else has_errors or has_failed_status


def _has_content(value: JsonValue) -> bool:
    """Some sites always send their error's structure, and leave its fields blank or zero after a success."""
    if isinstance(value, dict):
        return any(map(_has_content, value.values()))
    return bool(value) and value != "0"
