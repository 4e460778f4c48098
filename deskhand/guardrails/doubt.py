"""What a person is told when Deskhand cannot know whether a write landed."""

import shlex

from deskhand.errors import Code, DeskhandError
from deskhand.guardrails.ledger import Entry, Ledger
from deskhand.results import WriteResult

_FIELDS_SHOWN = 12
_WRITES_SHOWN = 20


def doubt_error(run_id: str, ledger: Ledger, cause: str, screenshot: str | None) -> DeskhandError:
    doubted = ledger.in_doubt()
    commands = [f"deskhand resolve {shlex.quote(run_id)} --{verdict}" for verdict in ("landed", "not-landed")]
    lines = ["A write may or may not have landed, and Deskhand will not send it again.", cause]
    if len(doubted) > _WRITES_SHOWN:
        lines.append(f"The last {_WRITES_SHOWN} of {len(doubted):,} writes in doubt; --json has them all:")
    for entry in doubted[-_WRITES_SHOWN:]:
        lines += [
            f"Sent by step {entry.actor.step}: {spell_out(entry.result())}",
            f"Came back: {_back(entry)}",
        ]
    lines.append("Look in the site itself for that change.")
    if screenshot:
        lines.append(f"The page as it was: {screenshot}")
    lines += [f"If it is there:     {commands[0]}", f"If it is not there: {commands[1]}"]
    return DeskhandError(
        Code.WRITE_IN_DOUBT,
        "\n".join(lines),
        writes=[entry.result().model_dump(mode="json") for entry in doubted],
        screenshot=screenshot,
        commands=list(commands),
    )


def spell_out(write: WriteResult, limit: int = _FIELDS_SHOWN) -> str:
    fields = [f"{name}={value!r}" for name, values in write.fields.items() for value in values]
    if len(fields) > limit:
        fields[limit:] = [f"and {len(fields) - limit} more"]
    request = " ".join(filter(None, (write.method, write.url, write.operation)))
    return f"{request} with {', '.join(fields)}" if fields else request


def _back(entry: Entry) -> str:
    status = f"HTTP {entry.http_status}" if entry.http_status else "no answer"
    status += f" to {entry.location}" if entry.location else ""
    return f"{status} ({entry.note})" if entry.note else status
