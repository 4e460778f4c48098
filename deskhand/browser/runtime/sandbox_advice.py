"""Finds out why Chromium's sandbox cannot start on this machine, and gives the command that mends it."""

import shlex
from contextlib import suppress
from pathlib import Path

_PROFILE = "/etc/apparmor.d/deskhand-chromium"
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}
"""The kernel settings that deny user namespaces when they are 0, each with a value that allows them."""


def sandbox_advice(executable: Path, settings: Path = Path("/proc/sys")) -> str:
    """`settings` is the folder in which the kernel shows its settings."""

    def value_of(name: str) -> str:
        with suppress(OSError):
            return (settings / name.replace(".", "/")).read_text().strip()
        return ""

    if off := [f"{name}={value}" for name, value in _SWITCHES.items() if value_of(name) == "0"]:
        return (
            "This machine denies the user namespaces that it needs. Allow them with: "
            f"printf '%s\\n' {' '.join(off)} | sudo tee /etc/sysctl.d/60-deskhand.conf "
            "&& sudo sysctl --system"
        )
    if value_of("kernel.apparmor_restrict_unprivileged_userns") == "1":
        profile = f'profile deskhand-chromium "{executable.resolve()}" flags=(unconfined) {{ userns, }}'
        return (
            "AppArmor denies it a user namespace, as on Ubuntu 23.10 and later. Allow this one program with: "
            f"printf '%s\\n' 'abi <abi/4.0>,' {shlex.quote(profile)} | sudo tee {_PROFILE} "
            f"&& sudo apparmor_parser -r {_PROFILE}"
        )
    return (
        "It needs a user namespace. In a container, allow one with: "
        "--security-opt seccomp=deploy/seccomp.json. On Debian, run: sudo apt-get install chromium-sandbox"
    )
