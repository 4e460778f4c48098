"""`deskhand learn`: writes a playbook from an agent's run, or repairs a playbook from a healed run."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from deskhand.cli.options import AsJson, RunId, given_secrets, pairs

if TYPE_CHECKING:
    from deskhand.authoring.drafts import Learned
    from deskhand.authoring.from_run import LearnedJob
    from deskhand.core.settings import Settings

Name = Annotated[str | None, Option("--name", metavar="NAME", help="The new playbook's name.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite the playbook that --name names.")]
Credentials = Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for the dry run.")]


def learn(
    run_id: RunId,
    apply: Annotated[bool, Option("--apply", help="Write a repair into the playbook's file.")] = False,
    show: Annotated[bool, Option("--show", help="Test and print a new playbook, but write no file.")] = False,
    name: Name = None,
    replace: Replace = False,
    site: Annotated[str | None, Option(metavar="NAME", help="A name for a site with no site.yaml.")] = None,
    param: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A param's value for the test, in place of the run's."),
    ] = None,
    credentials: Credentials = None,
    as_json: AsJson = False,
) -> None:
    """Write a playbook from an agent's run, or show the repair for a playbook whose site changed."""
    import asyncio
    import sys

    from deskhand.authoring.drafts import require_free, require_name, save
    from deskhand.authoring.from_run import learn_from_run
    from deskhand.cli.logs import set_up_logging
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.runs.jobs import not_found
    from deskhand.storage.store import Store

    if apply and show:
        raise DeskhandError(Code.INVALID_INPUT, "Give --apply or --show, not both.")
    require_name("--name", name)
    require_name("--site", site)
    settings, params = Settings(), pairs(param or [])
    secrets = given_secrets(credentials)
    if not (record := asyncio.run(Store(settings).record(run_id))):
        raise not_found(run_id)
    set_up_logging(quiet=True)
    if record.result.playbook and record.result.path in ("healed", "handoff"):
        from deskhand.authoring.repairs import propose
        from deskhand.cli.patch_output import print_proposal

        proposal = asyncio.run(propose(settings, record, apply=apply, params=params, credentials=secrets))
        print_proposal(proposal, as_json)
        sys.exit(0 if proposal.passed else 1)
    job = asyncio.run(learn_from_run(settings, record, site))
    require_free(settings, job.site.name, name, replace=replace)
    learned = asyncio.run(dry_run_drafts(settings, job, name, {**job.typed, **secrets}, params))
    print_and_exit(save(learned) if learned.passed and not show else learned, as_json)


async def dry_run_drafts(
    settings: "Settings",
    job: "LearnedJob",
    name: str | None,
    secrets: dict[str, str],
    params: dict[str, str],
    *,
    keep_untested: bool = False,
) -> "Learned":
    """Dry-run the drafts, and return the first that passes.

    With `keep_untested`, a test that cannot begin counts as failed and does not raise, so that a person's
    recording is not lost.
    """
    import sys

    from deskhand.authoring.draft_tests import DraftTester, DraftTestResult
    from deskhand.authoring.dry_runs import DryRunner
    from deskhand.core.errors import DeskhandError
    from deskhand.workers.hosting import hosting

    print("Testing the playbook with a dry run.", file=sys.stderr)
    best = job.drafts[0]
    try:
        async with hosting(settings) as host:
            retest = "deskhand check --live NAME --param, once it is no draft" if keep_untested else "--param"
            trials = DraftTester(DryRunner(host, secrets), job.site, params, retest)
            verdict = await trials.first_to_pass(job.drafts, job.directive)
    except DeskhandError as error:
        if not keep_untested:
            raise
        verdict = DraftTestResult(best.playbook, False, f"It could not be tested. {error}")
    return job.offer(settings, verdict, name)


def print_and_exit(learned: "Learned", as_json: bool) -> None:
    """Print the learned playbook and exit. Only the YAML goes to stdout, so that it can be piped."""
    import sys

    from deskhand.cli.output import err, plain

    if as_json:
        print(learned.model_dump_json(indent=2))
    elif learned.passed or learned.file.endswith(".draft"):
        print(learned.text, end="", flush=True)
    if learned.site_text and not as_json and learned.passed:
        err.print(plain(f"\n# {learned.site_file}\n{learned.site_text}", "dim"), soft_wrap=True, end="")
    err.print(plain(f"\n{learned.tested}", "green" if learned.passed else "red"), soft_wrap=True)
    for note in learned.notes:
        err.print(plain(note, "yellow"), soft_wrap=True)
    if learned.applied:
        ending = f"Wrote {learned.file}" + (f" and {learned.site_file}." if learned.site_file else ".")
    elif learned.file.endswith(".draft"):
        ending = f"It is kept as {learned.file}, which no run uses. Fix it, and remove .draft from its name."
    else:
        ending = "No file was written."
    err.print(plain(ending), soft_wrap=True)
    sys.exit(0 if learned.passed else 1)
