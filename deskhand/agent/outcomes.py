"""What an action led to, in words for the model."""

import re
from collections.abc import Sequence

from deskhand.errors import Code, Error
from deskhand.guardrails.writes import Answer

# An error's way out is often an edit to a YAML file, which is for people.
_FOR_PEOPLE = re.compile(
    r"\s*(?:\nIf it changes nothing.*"
    r"|(?:To allow it, add|If that is the site's sign-in page|If it is slow, give the step|Add in_row).*)",
    re.DOTALL,
)
_ADVICE = {
    Code.WRITE_BLOCKED: "It was not sent. Do not try to send it another way.",
    Code.WRITE_REJECTED: "Nothing was saved. You may correct it and send it again.",
    Code.WRITE_IN_DOUBT: "It may have landed. Never send it again: look at whether it did, and call done.",
    Code.UNEXPECTED_DIALOG: "It was dismissed.",
}
_LONGEST_ERROR = 800


def failure_words(error: Error) -> str:
    message = _FOR_PEOPLE.sub("", error.message)[:_LONGEST_ERROR].rstrip(".")
    return f"FAILED. {message}. {_ADVICE.get(error.code, '')}".strip()


def write_words(answers: Sequence[Answer], refusals: Sequence[str]) -> list[str]:
    """A write that failed its action is told by the failure."""
    last = {answer.write_id: answer for answer in answers}.values()
    statuses = [
        f"HTTP {a.http_status}" if a.http_status else "no status" for a in last if a.state == "answered"
    ]
    sent = "A write was" if len(statuses) == 1 else f"{len(statuses)} writes were"
    blocked = [f"Blocked {_FOR_PEOPLE.sub('', why).rstrip('.')}." for why in dict.fromkeys(refusals)]
    return [*([f"{sent} sent ({', '.join(dict.fromkeys(statuses))})."] if statuses else []), *blocked[:3]]
