"""A no in the body of a 2xx answer. Sites word it in too many ways for it to prove a rejection."""

import json
import re
from collections.abc import Callable, Collection

from pydantic import JsonValue

from deskhand.guardrails.bodies import read_json

_VERDICTS = ("ok", "success")
_COMPLAINTS = ("error", "errors", "userErrors")
_QUOTED = 300
_UNSHOWN = re.compile(r"<(script|template)\b.*?(</\1|\Z)", re.IGNORECASE | re.DOTALL)


def objection_in(body: bytes, rejected_when: Collection[str], scrub: Callable[[str], str]) -> str | None:
    document = read_json(body)
    text = json.dumps(document, ensure_ascii=False) if document else body.decode(errors="replace")
    if not any(map(_objects, _results(document))):
        shown = " ".join(_UNSHOWN.sub(" ", text).split()).casefold()
        text = next((words for words in rejected_when if words.casefold() in shown), "")
    quoted = scrub(text)[:_QUOTED]
    # JSON can spell half a surrogate pair, which could not be stored.
    return f"The site says: {quoted.encode(errors='replace').decode()}" if text else None


def _results(document: JsonValue) -> list[JsonValue]:
    """The answer itself, and what each GraphQL mutation in it returned."""
    data = document.get("data") if isinstance(document, dict) else None
    return [document, *(data.values() if isinstance(data, dict) else ())]


def _objects(result: JsonValue) -> bool:
    if not isinstance(result, dict):
        return False
    verdicts = [result[key] for key in _VERDICTS if isinstance(result.get(key), bool)]
    complains = any(result.get(key) and result[key] != "0" for key in _COMPLAINTS)
    return not all(verdicts) if verdicts else complains or result.get("status") == "error"
