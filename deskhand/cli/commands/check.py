"""`deskhand check`: validates playbooks, and with `--live` dry-runs them against their sites."""

import json
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from deskhand.cli.options import AsJson, given_secrets, json_object, pairs

if TYPE_CHECKING:
    from deskhand.authoring.drift import DriftFinding
    from deskhand.core.errors import Error
    from deskhand.playbooks.library.lookup import Library

_STYLES = {"ok": "green", "drifted": "yellow", "broken": "red"}


def check(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Playbooks or sites. By default, all.", show_default=False),
    ] = None,
    live: Annotated[bool, Option("--live", help="Also dry-run each playbook against its site.")] = False,
    param: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A param for --live. By default, that of the last successful run."),
    ] = None,
    playbook_params: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="Params as a JSON object.")
    ] = None,
    credentials: Annotated[str | None, Option(metavar="JSON|@FILE", help="Secrets for --live.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check playbooks for mistakes. With --live, also check that they still fit their sites."""
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings
    from deskhand.guardrails.requests.classification import require_held
    from deskhand.playbooks.library.lookup import Library

    if not live and (param or playbook_params or credentials):
        raise DeskhandError(Code.INVALID_INPUT, "Params and credentials are for a dry run. Add --live.")
    folder = Settings().playbooks
    library = Library(folder, os.environ)
    if not library.sites():
        message = f"There is no site in {folder}. Run `deskhand init URL`, or set DESKHAND_PLAYBOOKS."
        raise DeskhandError(Code.NO_PLAYBOOK, message)
    errors = library.check(names or (), require_held) or _selector_errors(library, names or [])
    if live and not errors:
        params = json_object("--playbook-params", playbook_params) | pairs(param or [])
        sys.exit(_check_live(library, names or [], params, given_secrets(credentials), as_json))
    if as_json:
        print(json.dumps({"ok": not errors, "errors": [error.model_dump() for error in errors]}, indent=2))
    elif errors:
        print("\n".join(error.message for error in errors), file=sys.stderr)
    else:
        checked = (
            ", ".join(names or ())
            or f"{len(library.playbooks())} playbook(s) of {len(library.sites())} site(s)"
        )
        print(f"No faults in {checked}.")
    sys.exit(2 if errors else 0)


def _selector_errors(library: "Library", names: list[str]) -> "list[Error]":
    """The invalid selectors under `rejected_when`. A browser is started only if a site has a selector."""
    from deskhand.core.errors import Code, DeskhandError, Error

    chosen = {name.rstrip("/") for name in names} & {*library.sites()}
    for name in names:
        with suppress(DeskhandError):
            chosen.add(library.playbook(name).name.partition("/")[0])
    listed = []
    for site in sorted(chosen) if names else library.sites():
        with suppress(DeskhandError):  # The site needs a variable that is not set here.
            listed += [(site, css) for css in library.site(site).rejected_elements]
    if not listed:
        return []

    import asyncio

    from deskhand.browser.authoring.selectors import invalid_selectors
    from deskhand.core.programs import find_browser
    from deskhand.core.settings import Settings

    try:
        invalid = asyncio.run(invalid_selectors(find_browser(Settings()), [css for _, css in listed]))
    except DeskhandError as error:
        print(f"The CSS selectors under rejected_when were not checked. {error}", file=sys.stderr)
        return []
    fault = '{}/site.yaml: "{}" under rejected_when is not a valid CSS selector.'
    return [
        Error(code=Code.INVALID_PLAYBOOK, message=fault.format(*each))
        for each in listed
        if each[1] in invalid
    ]


def _check_live(
    library: "Library", names: list[str], params: dict[str, Any], secrets: dict[str, str], as_json: bool
) -> int:
    import asyncio

    from deskhand.authoring.drift import chosen, findings
    from deskhand.authoring.dry_runs import DryRunner
    from deskhand.cli.logs import set_up_logging
    from deskhand.cli.output import err, out, plain
    from deskhand.core.settings import Settings
    from deskhand.workers.hosting import hosting

    playbooks = chosen(library, names, params)
    found: list[DriftFinding] = []

    async def dry_run_all() -> None:
        async with hosting(Settings()) as host:
            async for each in findings(DryRunner(host, secrets), playbooks, params):
                found.append(each)
                message = each.message.replace("\n", "\n" + " " * 10)
                line = plain(f"{each.state:10}", _STYLES.get(each.state, "")) + plain(
                    f"{each.playbook}: {message}"
                )
                (err if as_json else out).print(line)

    set_up_logging(quiet=True)
    asyncio.run(dry_run_all())
    untested = [each.playbook for each in found if each.state == "untested"]
    asked_for = any(name in (full, full.partition("/")[2]) for name in names for full in untested)
    drifts = any(each.state in ("drifted", "broken") for each in found)
    code = 1 if drifts else 2 if asked_for or len(untested) == len(found) else 0
    if as_json:
        listed = [each.model_dump(mode="json") for each in found]
        print(json.dumps({"ok": not code, "errors": [], "playbooks": listed}, indent=2))
    return code
