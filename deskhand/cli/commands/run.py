"""`deskhand run`: starts one job and follows it to its end."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from deskhand.cli.options import AsJson, Detach, Out, given_secrets, json_object, pairs

if TYPE_CHECKING:
    from deskhand.core.settings import Settings
    from deskhand.runs.jobs import RunRequest


def run(
    words: Annotated[
        list[str] | None,
        Argument(metavar="DIRECTIVE", help='What to do: "Cancel order 12001".', show_default=False),
    ] = None,
    directive: Annotated[str | None, Option(metavar="TEXT", help="The directive, as an option.")] = None,
    playbook: Annotated[str | None, Option(metavar="NAME", help="Run this playbook.")] = None,
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A param. Repeat it for more.")
    ] = None,
    playbook_params: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="Params as a JSON object.")
    ] = None,
    credentials: Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for this run.")] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="The site to work on.")] = None,
    start_url: Annotated[str | None, Option(metavar="URL", help="Where the agent starts.")] = None,
    model: Annotated[
        str | None,
        Option(metavar="PROVIDER:NAME", help="The agent's model, used if no playbook fits or a step fails."),
    ] = None,
    mode: Annotated[
        str | None, Option(metavar="NAME", help="The agent's tools: dom, code or vision.")
    ] = None,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="What the agent may do: read, navigate, fill_form or interact."),
    ] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="The limit on the agent's turns. By default, 40.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="The limit on the run's model cost.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="The limit on tokens, over all turns.")
    ] = None,
    thinking: Annotated[
        str | None,
        Option(metavar="LEVEL", help="The model's reasoning: off, minimal, low, medium, high, xhigh or max."),
    ] = None,
    validator: Annotated[
        str | None,
        Option(metavar="PROVIDER:NAME", help="A second model that must approve the agent's actions."),
    ] = None,
    instructions: Annotated[
        str | None, Option(metavar="TEXT", help="Extra instructions for the agent.")
    ] = None,
    output_schema: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="A JSON Schema that the result's data must fit.")
    ] = None,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="A profile: saved instructions and limits for the agent.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The run's timeout, without waits. By default, 3600.")
    ] = None,
    key: Annotated[
        str | None, Option("--id", metavar="KEY", help="An idempotency key: the same key gives the same run.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop at the first write, and show it.")] = False,
    recording: Annotated[
        bool, Option("--recording", help="Keep a screenshot of each step, and a trace.")
    ] = False,
    detach: Detach = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Do a job, by its playbook or with a model. Each step is printed as it ends.

    Exits with 0 if it succeeded or was previewed, 1 if it failed or was stopped, 2 for bad input,
    and 3 if it needs review.
    """
    import asyncio

    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.planning.plans import with_files
    from deskhand.planning.profiles import with_profile
    from deskhand.runs.jobs import RunRequest

    if words and directive:
        raise DeskhandError(
            Code.INVALID_INPUT, "Give the directive once: as the argument or with --directive."
        )
    settings = Settings()
    fields = {
        "directive": directive or " ".join(words or ()) or None,
        "playbook": playbook,
        "params": json_object("--playbook-params", playbook_params) | pairs(param or []),
        "site": site,
        "start_url": start_url,
        "model": model,
        "mode": mode,
        "scope": scope,
        "max_steps": max_steps,
        "max_cost": max_cost,
        "max_tokens": max_tokens,
        "thinking": thinking,
        "validator": validator,
        "instructions": instructions,
        "output_schema": output_schema and json_object("--output-schema", output_schema, typed=True),
        "profile": profile,
        "timeout_seconds": timeout,
        "dry_run": dry_run,
        "recording": recording or None,
    }
    request = RunRequest.parse({name: value for name, value in fields.items() if value is not None})
    if settings.profiles.is_dir() or not settings.uses_service:  # Otherwise the workers have the profiles.
        request = with_profile(request, settings, request.model_fields_set)
    request = request.model_copy(update={"model": request.model or settings.model})
    secrets = given_secrets(credentials)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    request = asyncio.run(with_files(prepared(request, settings, secrets), settings, folder=Path()))
    _run(settings, request, key, detach, out, as_json)


def prepared(request: "RunRequest", settings: "Settings", credentials: dict[str, str]) -> "RunRequest":
    """Plan the request with this machine's playbooks and secrets, to find bad input before a run starts."""
    import os

    from deskhand.core.programs import find_browser
    from deskhand.planning.plans import planned, require_model, with_secrets
    from deskhand.workers.embedded import is_served

    remote = settings.uses_service
    if remote and not settings.playbooks.is_dir() and not credentials:
        return request  # The workers have the playbooks.
    request = with_secrets(planned(request, settings, os.environ), settings, credentials, complete=not remote)
    if not remote and not is_served(settings):
        require_model(request, settings)
        if not settings.browser_url:
            find_browser(settings)
    return request


def _run(
    settings: "Settings",
    request: "RunRequest",
    key: str | None,
    detach: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    import asyncio
    import os
    import sys

    from deskhand.core.programs import cache_folder
    from deskhand.runs.jobs import run_id_for
    from deskhand.storage.store import Store
    from deskhand.workers.embedded import Embedded

    # Playwright's driver would compile its megabytes of script anew for each command.
    os.environ.setdefault("NODE_COMPILE_CACHE", str(cache_folder() / "node"))
    run_id = run_id_for(request, key)
    recorded = asyncio.run(Store(settings).result_for(run_id, request)) if key else None
    with ExitStack() as stack:
        if not recorded and not settings.uses_service:
            stack.enter_context(Embedded(settings))  # The server starts while the rest is imported.
        from deskhand.cli.following import follow, leave_to_background, output_result, run_and_exit
        from deskhand.cli.output import err, exit_code, plain
        from deskhand.core.results import Result
        from deskhand.workers.hosting import Host

        if recorded:
            err.print(plain(f"The run {run_id} has ended already. This is its result.", "dim"))
            asyncio.run(output_result(settings, recorded, as_json, out))
            sys.exit(exit_code(recorded))

        async def work(host: Host) -> Result:
            queue = await host.queue_for(run_id)
            if not detach:
                await host.work_on(queue)
            handle = await host.runs.start(run_id, request, queue)
            if detach:
                leave_to_background(host, run_id, queue)
                summary = f"Follow it with: deskhand watch {run_id}"
                playbook = request.plan and request.plan.playbook
                return Result(
                    run_id=run_id,
                    status="queued",
                    directive=request.directive,
                    playbook=playbook.name if playbook else None,
                    summary=summary,
                )
            err.print(plain(f"Run {run_id}", "dim"))
            return await follow(host, handle, stops=True)

        run_and_exit(settings, work, as_json, out)
