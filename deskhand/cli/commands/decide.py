"""The commands that act on a run: watch, stop, approve, deny, answer and resolve."""

import getpass
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deskhand.cli.options import AsJson, Detach, Out, RunId

if TYPE_CHECKING:
    from deskhand.core.results import Result
    from deskhand.runs.decisions import Reply
    from deskhand.workers.hosting import Host

By = Annotated[str | None, Option(metavar="NAME", help="Who decides. By default, your user name.")]
Asked = Annotated[
    str | None,
    Option(
        metavar="TIME",
        help="The `waiting.expires_at` that you read, so that no later question gets the reply.",
    ),
]


def watch(run_id: RunId, out: Out = None, as_json: AsJson = False) -> None:
    """Follow a run to its end. If the command that ran it was killed, this resumes it."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
    _act_and_follow(run_id, as_json, out=out)


def stop(run_id: RunId, by: By = None, as_json: AsJson = False) -> None:
    """Stop a run. A write that is under way is allowed to finish, and no other is sent."""
    _act_and_follow(run_id, as_json, stopped_by=by or getpass.getuser())


def approve(
    run_id: RunId, by: By = None, asked: Asked = None, detach: Detach = False, as_json: AsJson = False
) -> None:
    """Approve the write or the step that a run is waiting on."""
    _reply(run_id, by, asked, as_json, detach, approved=True)


def deny(run_id: RunId, by: By = None, asked: Asked = None, as_json: AsJson = False) -> None:
    """Deny or decline whatever a run is waiting for. The run fails."""
    _reply(run_id, by, asked, as_json, False, approved=False)


def answer(
    run_id: RunId,
    value: Annotated[
        str, Argument(metavar="VALUE", help='The answer, or "-" to read it from stdin.', show_default=False)
    ],
    by: By = None,
    asked: Asked = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Answer a run's question, such as an emailed code."""
    _reply(
        run_id,
        by,
        asked,
        as_json,
        detach,
        text=sys.stdin.readline().rstrip("\r\n") if value == "-" else value,
    )


def _reply(
    run_id: str,
    by: str | None,
    asked: str | None,
    as_json: bool,
    detach: bool,
    approved: bool | None = None,
    text: str | None = None,
) -> None:
    from datetime import datetime

    from deskhand.core.errors import Code, DeskhandError
    from deskhand.runs.decisions import Reply

    try:
        seen = datetime.fromisoformat(asked) if asked else None
    except ValueError:
        raise DeskhandError(
            Code.INVALID_INPUT, "--asked takes a time as `deskhand show --json` prints it."
        ) from None
    reply = Reply(by=by or getpass.getuser(), approved=approved, answer=text, asked=seen)
    _act_and_follow(run_id, as_json, reply=reply, detach=detach)


def _act_and_follow(
    run_id: str,
    as_json: bool,
    *,
    reply: "Reply | None" = None,
    out: Path | None = None,
    stopped_by: str | None = None,
    detach: bool = False,
) -> None:
    """Stop the run or reply to it, if asked to, and then follow it, as its worker if it has none."""
    from deskhand.cli.following import follow, leave_to_background, run_and_exit
    from deskhand.cli.output import err
    from deskhand.core.settings import Settings

    async def work(host: "Host") -> "Result":
        queue = await host.runs.queue_of(run_id)
        if stopped_by:
            # The stop is sent before a worker is up, so that no further step starts.
            await host.runs.stop(run_id, stopped_by)
        if queue and detach:
            leave_to_background(host, run_id, queue)
        elif queue:
            await host.work_on(queue)
        if reply:
            await host.runs.reply_to(run_id, reply, host.settings)
        if not queue or detach:
            result = await host.runs.get(run_id)
            if stopped_by and result.status == "needs_review":
                err.print("The stop is noted. The run still needs a verdict, and will send nothing after it.")
            elif stopped_by and not queue:
                err.print("The run had already ended.")
            return result
        return await follow(host, host.runs.handle(run_id), stops=False, leave_at_wait=reply is not None)

    run_and_exit(Settings(), work, as_json, out)


def resolve(
    run_id: RunId,
    landed: Annotated[
        bool | None,
        Option("--landed/--not-landed", help="Whether the write took effect, as you found in the site."),
    ] = None,
    writes: Annotated[
        list[str] | None,
        Option(
            "--write",
            metavar="N=VERDICT",
            help="If several writes are in doubt, a verdict for each: 2=landed, 3=not-landed, 4-9=landed.",
        ),
    ] = None,
    abandon: Annotated[
        bool, Option("--abandon", help="End the run as failed. Nothing more is sent, and its lock is freed.")
    ] = False,
    number: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="The number of `decisions` that you read, so that no later review gets it.",
        ),
    ] = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a write in doubt took effect, for a run that needs review.

    Look in the site first. With --landed the run goes on after the write. With --not-landed it sends the
    write again.
    """
    from deskhand.cli.following import follow, run_and_exit
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.runs.decisions import Review

    if (landed is not None) + bool(writes) + abandon != 1 or {"--landed", "--not-landed"} <= set(sys.argv):
        message = (
            "Say what you found in the site: --landed or --not-landed, or --write for each of several writes."
        )
        raise DeskhandError(Code.INVALID_INPUT, f"{message} To give up, say only --abandon.")
    given = Review(by=by or getpass.getuser(), landed=landed, writes=_verdicts(writes or []), abandon=abandon)

    async def work(host: "Host") -> "Result":
        async def send(review: Review) -> "Result":
            queue = await host.queue_for(run_id)
            await host.work_on(queue)
            return await follow(host, await host.runs.resolve(run_id, review, queue), stops=True)

        return await host.runs.submit_review(run_id, given, send, seen=number)

    run_and_exit(Settings(), work, as_json)


def _verdicts(options: list[str]) -> dict[int, bool]:
    from deskhand.core.errors import Code, DeskhandError

    verdicts: dict[int, bool] = {}
    for option in options:
        if not (found := re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?=(not[-_])?landed", option.strip().lower())):
            message = (
                f'--write takes a number and a verdict, such as 2=landed or 3=not-landed, not "{option}".'
            )
            raise DeskhandError(Code.INVALID_INPUT, message)
        for number in range(int(found[1]), int(found[2] or found[1]) + 1):
            if verdicts.setdefault(number, not found[3]) != (not found[3]):
                raise DeskhandError(Code.INVALID_INPUT, f"Write {number} was given both verdicts.")
    return verdicts
