"""Starts Xvfb, so that a browser can have a window on a server with no display."""

import asyncio
import os
import secrets
import shutil
import struct
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from deskhand.core.errors import Code, DeskhandError

_START_SECONDS = 30
# The shell ends Xvfb when its input closes, which also happens if this process is killed.
_KEEPER = 'Xvfb "$@" & exec >&-; read -r _; kill $!; wait'
_ANY_ADDRESS = 0xFFFF


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


@asynccontextmanager
async def virtual_display() -> AsyncIterator[dict[str, str]]:
    """Yields the environment variables with which a program uses the display. No other user can."""
    if not shutil.which("Xvfb"):
        message = "There is no display, so DESKHAND_HEADED needs Xvfb. Install it (apt install xvfb)."
        raise DeskhandError(Code.NO_BROWSER, message)
    with tempfile.NamedTemporaryFile(prefix="deskhand-display-") as authority:
        parts = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        authority.write(struct.pack(">H", _ANY_ADDRESS))
        authority.writelines(struct.pack(">H", len(part)) + part for part in parts)
        authority.flush()
        options = ["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-auth", authority.name]
        keeper = await asyncio.create_subprocess_exec(
            *["sh", "-c", _KEEPER, "sh", *options, "-screen", "0", "1920x1200x24"],
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must leave the display to the runs that are finishing.
        )
        assert keeper.stdin and keeper.stdout
        try:
            number = b""
            with suppress(TimeoutError):
                number = (await asyncio.wait_for(keeper.stdout.readline(), _START_SECONDS)).strip()
            if not number.isdigit():
                raise DeskhandError(Code.NO_BROWSER, "Xvfb did not start. Run it by hand to see why.")
            yield {"DISPLAY": f":{int(number)}", "XAUTHORITY": authority.name}
        finally:
            keeper.stdin.close()
            await keeper.wait()
