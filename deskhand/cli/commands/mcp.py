"""`deskhand mcp`: serves the playbooks as MCP tools on stdin and stdout."""

from pathlib import Path
from typing import Annotated

from typer import Option


def mcp(
    allow: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Offer only these playbooks (shop/list_*), and no agent. Repeatable."),
    ] = None,
    profile: Annotated[
        str | None, Option(metavar="NAME", help="A profile whose limits apply to every run.")
    ] = None,
    files: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="The folder that uploads may come from."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop every run at its first write.")] = False,
    workbench: Annotated[
        bool, Option("--workbench", help="Offer only the tools that write a playbook. They send no write.")
    ] = False,
) -> None:
    """Offer each playbook as a tool to an assistant, over MCP on stdin and stdout."""
    import asyncio
    from importlib.util import find_spec

    from deskhand.cli.following import leave_to_background
    from deskhand.cli.logs import set_up_logging
    from deskhand.core.errors import Code, DeskhandError
    from deskhand.core.settings import Settings

    if not find_spec("mcp"):
        raise DeskhandError(Code.INVALID_INPUT, "This needs the MCP SDK: pip install 'deskhand[mcp]'")
    from deskhand.mcp.permissions import AssistantPermissions
    from deskhand.mcp.server import serve

    set_up_logging(quiet=True)
    permissions = AssistantPermissions(
        Settings(), allow=tuple(allow or ()), profile=profile, files=files, dry_run=dry_run
    )
    if workbench and (allow or profile or dry_run):
        raise DeskhandError(Code.INVALID_INPUT, "--workbench starts no run, so it takes only --files.")
    permissions.check()
    if workbench:
        from deskhand.mcp.workbench import serve as serve_workbench

        asyncio.run(serve_workbench(permissions.settings, files))
    else:
        asyncio.run(serve(permissions, leave_to_background))
