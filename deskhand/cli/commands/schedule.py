"""`deskhand schedule`: adds, lists, pauses, resumes, removes and triggers schedules."""

import getpass
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from deskhand.cli.options import AsJson, Detach, given_secrets, json_object, pairs

if TYPE_CHECKING:
    from deskhand.core.results import Result
    from deskhand.runs.jobs import RunRequest
    from deskhand.workers.hosting import Host
    from deskhand.workflows.client.schedules import Schedule, Schedules

app = Typer(help="Run a job on a timetable.", no_args_is_help=True, rich_markup_mode=None)
Name = Annotated[str, Argument(metavar="NAME", help="The schedule's name.", show_default=False)]

_NO_SERVE = "No `deskhand serve` is up for this home, and schedules run only while one is."
_NO_WORKER = "No worker is polling Temporal, so a run waits until one is. Start `deskhand worker`."


@app.command()
def add(
    name: Name,
    cron: Annotated[str, Option(metavar="WHEN", help='Such as "30 6 * * MON-FRI", @daily or "@every 15m".')],
    words: Annotated[
        list[str] | None, Argument(metavar="DIRECTIVE", help="What to do.", show_default=False)
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Such as Europe/Berlin. By default the site's, or UTC.")
    ] = None,
    directive: Annotated[str | None, Option(metavar="TEXT", help="The directive, as an option.")] = None,
    playbook: Annotated[str | None, Option(metavar="NAME", help="Run this playbook.")] = None,
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A param, whose value may hold ${date.*}.")
    ] = None,
    playbook_params: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="Params as a JSON object.")
    ] = None,
    credentials: Annotated[
        str | None,
        Option(metavar="JSON|@FILE", help="Secrets to store encrypted and use in place of the worker's."),
    ] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="The site to work on.")] = None,
    model: Annotated[
        str | None, Option(metavar="PROVIDER:NAME", help="The agent's model. By default, the worker's.")
    ] = None,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="A profile: saved instructions and limits for the agent.")
    ] = None,
    options: Annotated[
        str | None, Option(metavar="JSON|@FILE", help='Other fields of a run: {"max_cost": 0.5}.')
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop each run at its first write.")] = False,
    paused: Annotated[bool, Option("--paused", help="Add the schedule paused.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a schedule. The job is checked now."""
    import asyncio
    import os

    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.planning.plans import planned, require_model, with_files, with_secrets
    from deskhand.planning.profiles import with_profile
    from deskhand.runs.jobs import RunRequest
    from deskhand.workflows.client.schedules import Timetable, by_reference

    if words and directive:
        raise DeskhandError(Code.INVALID_INPUT, "Give the directive once: as words or with --directive.")
    settings, secrets = Settings(), given_secrets(credentials)
    fields = {
        "directive": directive or " ".join(words or ()),
        "playbook": playbook,
        "params": json_object("--playbook-params", playbook_params) | pairs(param or []),
        "site": site,
        "model": model,
        "profile": profile,
        "dry_run": dry_run,
    }
    given = json_object("--options", options, typed=True) | {
        key: each for key, each in fields.items() if each
    }

    async def prepare(request: "RunRequest") -> "RunRequest":
        remote = settings.uses_service
        if remote and not settings.playbooks.is_dir() and not secrets and (words or directive or playbook):
            return request  # The workers have the playbooks.
        request = planned(request, settings, os.environ)
        if not remote:
            full = with_profile(request, settings)
            require_model(full.model_copy(update={"model": full.model or settings.model}), settings)
        request = with_secrets(request, settings, secrets, complete=False)
        return await with_files(request, settings, folder=Path())

    timetable = Timetable(name=name, cron=cron, timezone=timezone, paused=paused)
    request = asyncio.run(by_reference(timetable, RunRequest.parse(given), prepare, secrets))
    _manage(lambda schedules: schedules.add(timetable, request), as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the schedules, with their next time and their last run."""
    _manage(lambda schedules: schedules.all(), as_json)


@app.command()
def pause(name: Name, as_json: AsJson = False) -> None:
    """Pause a schedule, so that it starts no runs until it is resumed."""
    _manage(lambda schedules: schedules.pause(name, getpass.getuser()), as_json)


@app.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Resume a paused schedule. The runs that were due meanwhile are skipped."""
    _manage(lambda schedules: schedules.resume(name, getpass.getuser()), as_json)


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Remove a schedule. Its runs are kept, and one that is under way goes on."""
    import json

    _manage(lambda schedules: schedules.remove(name), as_json)
    print(json.dumps({"removed": name}) if as_json else f"Removed {name}.")


@app.command()
def trigger(name: Name, detach: Detach = False, as_json: AsJson = False) -> None:
    """Run a schedule's job now, and follow the run."""
    from deskhand.cli.following import follow, run_and_exit
    from deskhand.cli.output import err, plain
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.results import Result
    from deskhand.core.settings import Settings
    from deskhand.workflows.client.schedules import Schedules

    async def work(host: "Host") -> "Result":
        schedules = Schedules(host.runs.temporal)
        if not host.has_workers:  # The run would wait, and surprise whoever starts the next `serve`.
            await schedules.get(name)
            raise DeskhandError(Code.TEMPORAL_UNAVAILABLE, f"{_NO_SERVE} Start it, and trigger again.")
        await _warn_if_no_worker(host, schedules)
        run_id = await schedules.trigger(name)
        if detach:
            return Result(run_id=run_id, status="queued", summary=f"Follow it with: deskhand watch {run_id}")
        err.print(plain(f"Run {run_id}", "dim"))
        return await follow(host, host.runs.handle(run_id), stops=False, leave_at_wait=True)

    run_and_exit(Settings(), work, as_json)


def _manage(
    act: Callable[["Schedules"], Awaitable["Schedule | list[Schedule] | None"]], as_json: bool
) -> None:
    """Call `act` with the schedules client, and print the schedules that it returns."""
    import asyncio

    from pydantic_core import to_json

    from deskhand.cli.logs import set_up_logging
    from deskhand.core.settings import Settings
    from deskhand.workers.hosting import hosting
    from deskhand.workflows.client.schedules import Schedules

    async def hosted() -> None:
        async with hosting(Settings()) as host:
            schedules = Schedules(host.runs.temporal)
            if (found := await act(schedules)) is None:
                return
            listed = found if isinstance(found, list) else [found]
            if as_json:
                print(to_json(found, indent=2).decode())
            else:
                await _print(host, listed)
            if any(not each.paused for each in listed):
                await _warn_if_no_worker(host, schedules)

    set_up_logging(quiet=True)
    asyncio.run(hosted())


async def _warn_if_no_worker(host: "Host", schedules: "Schedules") -> None:
    from deskhand.cli.output import err, plain

    if not host.has_workers:
        err.print(plain(_NO_SERVE, "yellow"))
    elif host.settings.uses_service and not await schedules.has_worker():
        err.print(plain(_NO_WORKER, "yellow"))


async def _print(host: "Host", schedules: "list[Schedule]") -> None:
    from zoneinfo import ZoneInfo

    from rich.text import Text

    from deskhand.cli.output import STYLES, out, plain

    if not schedules:
        out.print("No schedules yet.")
    for each in schedules:
        job = each.directive or " ".join([each.playbook or "", *(f"{k}={v}" for k, v in each.params.items())])
        out.print(Text.assemble(plain(each.name, "bold"), plain(f"  {job[:200]}")))
        times = [
            f"{time.astimezone(ZoneInfo(each.timezone)):%a %Y-%m-%d %H:%M:%S}" for time in each.next_times
        ]
        lines = [
            ("when", plain(f"{each.cron} ({each.timezone}){', as a dry run' if each.dry_run else ''}")),
            ("next", plain(each.note or "Paused", "yellow") if each.paused else plain(", ".join(times[:3]))),
        ]
        if status := await each.how_last_went(host.runs.get):
            lines.append(("last", plain(f"{status}  {each.recent[0].run_id}", STYLES.get(status, ""))))
        if each.skipped or each.missed:
            lines.append(("left out", plain(f"{each.skipped} for an overlap, {each.missed} for an outage")))
        for label, text in lines:
            out.print(Text.assemble(plain(f"  {label:9}", "dim"), text))
