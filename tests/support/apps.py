"""The apps of tests/apps, each in a process of its own. Their packages are installed on first use."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.shop import ROOT, Shop

APPS = ROOT / "tests/apps"
REQUIREMENTS = APPS / "requirements.txt"


class SQLAdmin(Shop):
    def __init__(self, folder):
        self.database = Path(folder) / "orders.db"
        self._command = [_python(), "-m", "tests.apps.orders", self.database]


class Wagtail(Shop):
    def __init__(self, folder):
        command = [_python(), "-m", "tests.apps.newsroom"]
        sources = [REQUIREMENTS, *sorted(APPS.glob("newsroom/**/*.py"))]
        seeded = _cached("newsroom", sources, lambda cache: _run(*command, cache / "cms.db"))
        self.database = shutil.copy(seeded / "cms.db", folder)
        self._command = [*command, self.database]


def _python():
    return _cached(f"venv-{sys.implementation.cache_tag}", [REQUIREMENTS], _install) / "bin/python"


def _install(venv):
    python = venv / "bin/python"
    if uv := shutil.which("uv"):
        _run(uv, "venv", "--quiet", "--python", sys.executable, venv)
        _run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, "-r", REQUIREMENTS)
    else:
        _run(sys.executable, "-m", "venv", venv)
        _run(python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS)


def _cached(name, sources, build):
    """A folder that is built once for these sources. Test processes that ask meanwhile wait for it."""
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = ROOT / ".cache/apps" / f"{name}-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "ready").touch()
    return folder


def _run(*command):
    subprocess.run(command, cwd=ROOT, check=True)
