"""`deskhand record`: records a job that a person does in a browser window, and writes its playbook."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deskhand.cli.commands.learn import Credentials, Name, Replace, dry_run_drafts, print_and_exit
from deskhand.cli.options import AsJson, InConsole, given_secrets, pairs

if TYPE_CHECKING:
    from deskhand.authoring.from_run import LearnedJob


def record(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="DIRECTIVE", help='The job, with its values: "Cancel order 12001".', show_default=False
        ),
    ] = None,
    directive: Annotated[str | None, Option(metavar="TEXT", help="The directive, as an option.")] = None,
    start_url: Annotated[
        str | None, Option(metavar="URL", help="The page at which the window opens.")
    ] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="The site, or a name for a new one.")] = None,
    origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A further origin that a new site uses. Repeatable.")
    ] = None,
    name: Name = None,
    replace: Replace = False,
    param: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Make a value that you will enter a param named KEY."),
    ] = None,
    credentials: Credentials = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=1, help="Stop recording after this long.")
    ] = 3600,
    console: InConsole = False,
    as_json: AsJson = False,
) -> None:
    """Do a job once, for real, in a browser window, and get a playbook for it."""
    import asyncio
    import signal
    import sys

    from deskhand.authoring.drafts import require_free, require_name, save
    from deskhand.authoring.from_recording import record_job, recording_site_for
    from deskhand.browser.recording.recorder import Recorder
    from deskhand.cli.by_hand import workplace_for
    from deskhand.cli.logs import set_up_logging
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.playbooks.addresses import origin_of

    if words and directive:
        raise DeskhandError(
            Code.INVALID_INPUT, "Give the directive once: as the argument or with --directive."
        )
    job = directive or " ".join(words or ())
    if origin_of(job) and " " not in job and not start_url:
        job, start_url = "", job
    require_name("--name", name)
    require_name("--site", site)
    settings, params = Settings(), pairs(param or [])
    given = given_secrets(credentials)
    venue = recording_site_for(settings, job, site, start_url, origin or [])
    require_free(settings, venue.site.name, name, replace=replace)

    async def recorded() -> tuple["LearnedJob", dict[str, str]]:
        recorder = Recorder(venue.site, job, lambda line: print(line, file=sys.stderr, flush=True))
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, recorder.finish.set)
        title = f"Recording: {job or venue.site.name}"
        instruction = "Do the job, and press Finish. The job is real: what you save is saved."
        workplace = workplace_for(settings, title, instruction, recorder.say, console=console)
        return await record_job(settings, venue, recorder, params, given, timeout, workplace)

    set_up_logging(quiet=True)
    learned_job, secrets = asyncio.run(recorded())
    print_and_exit(
        save(asyncio.run(dry_run_drafts(settings, learned_job, name, secrets, {}, keep_untested=True))),
        as_json,
    )
