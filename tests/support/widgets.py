"""The libraries of tests/widgets/package.json, installed on first use."""

import fcntl
import hashlib
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def install_widgets():
    """The node_modules folder. Test processes that ask at the same time wait for one install."""
    sources = sorted(path for path in (ROOT / "tests/widgets").iterdir() if path.is_file())
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = ROOT / ".cache/widgets" / version
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "node_modules/react-bundle.js").exists():
            for path in sources:
                shutil.copy(path, folder)
            subprocess.run(
                ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"], cwd=folder, check=True
            )
            subprocess.run(["npm", "run", "bundle"], cwd=folder, check=True)
    return folder / "node_modules"
