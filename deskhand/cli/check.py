"""`deskhand check`."""

import json
import os
import sys
from typing import Annotated

from typer import Argument

from deskhand.cli.options import AsJson


def check(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="Playbooks or sites. By default, all.", show_default=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check playbooks, without opening a page."""
    from deskhand.errors import Code, DeskhandError
    from deskhand.planning import require_held
    from deskhand.playbooks.library import Library
    from deskhand.settings import Settings

    folder = Settings().playbooks
    library = Library(folder, os.environ)
    if not library.sites():
        message = f"There is no site in {folder}. Add a folder with a site.yaml, or set DESKHAND_PLAYBOOKS."
        raise DeskhandError(Code.NO_PLAYBOOK, message)
    errors = library.check(names or (), require_held)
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
