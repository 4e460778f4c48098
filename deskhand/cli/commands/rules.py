"""`deskhand rules`: adds rules to site.yaml for the requests that a dry run has listed."""

from typing import Annotated

from typer import Option

from deskhand.cli.options import RunId


def rules(
    run_id: RunId,
    reads: Annotated[
        list[str] | None,
        Option(
            metavar="N,N", help="The requests that change nothing. Even a dry run sends them, unrecorded."
        ),
    ] = None,
    noise: Annotated[
        list[str] | None,
        Option(metavar="N,N", help="The requests that the page can do without. They are dropped."),
    ] = None,
) -> None:
    """Add rules to site.yaml for the requests that a dry run has listed. With no option, list them again."""
    import asyncio

    from deskhand.authoring.site_rules import add_rules_from_run
    from deskhand.cli.output import out, plain
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.runs.jobs import not_found
    from deskhand.runs.unlisted import requests_text
    from deskhand.storage.store import Store

    def numbers(given: list[str] | None) -> list[int]:
        words = ",".join(given or ()).replace(",", " ").split()
        if bad := [word for word in words if not (word.isdecimal() and len(word) < 6)]:
            raise DeskhandError(Code.INVALID_INPUT, f'"{bad[0]}" is not the number of a request.')
        return [*map(int, words)]

    settings = Settings()
    if not (record := asyncio.run(Store(settings).record(run_id))):
        raise not_found(run_id)
    if not record.result.requests:
        raise DeskhandError(Code.INVALID_INPUT, f"{run_id} has listed no request. Only a dry run does.")
    if not (reads or noise):
        out.print(plain(requests_text(run_id, record.result.requests)))
        return
    added = add_rules_from_run(settings, record, {"reads": numbers(reads), "noise": numbers(noise)})
    lines = [f"  {kind}: {rule}" for kind, listed in added.items() for rule in listed]
    out.print(plain("\n".join([f"Added to the site.yaml of {record.job.plan.site.name}:", *lines])))
