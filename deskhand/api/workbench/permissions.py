"""What a key may do in a workbench session, beyond having one."""

from deskhand.api.auth.keys import ApiKey
from deskhand.authoring.workbench import commands as c
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings

LETS_OUT = (c.Send, c.Reads)
WRITES_A_FILE = (c.Save, c.Reads, c.Noise)


def why_not_send(caller: ApiKey) -> str | None:
    """To send a write from a session is both to start it and to approve it."""
    if not {"run", "approve"} <= caller.roles:
        return f'Sending a request needs both the roles run and approve, which "{caller.name}" lacks.'
    return None


def why_not_save(caller: ApiKey, settings: Settings) -> str | None:
    if not settings.workbench_saving:
        return "Saving is off on this server. Its operator can set DESKHAND_WORKBENCH_SAVING=1."
    if "publish" not in caller.roles:
        return f'Saving needs the role publish, which "{caller.name}" lacks.'
    return None


def require_permitted(command: c.Command, caller: ApiKey, settings: Settings) -> None:
    why = why_not_send(caller) if isinstance(command, LETS_OUT) else None
    if why := why or (why_not_save(caller, settings) if isinstance(command, WRITES_A_FILE) else None):
        raise DeskhandError(Code.FORBIDDEN, why)
