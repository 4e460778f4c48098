"""Serves a suite's apps, and runs it: python -m evals apps|mistakes|miniwob [options of `deskhand eval`]."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from evals.mistakes import plan_for, script
from tests.support.apps import SQLAdmin, Wagtail, _cached, _run
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Shop

HERE = Path(__file__).parent


def apps(stack):
    """Each starts with a fresh database, which is the suite's witness."""
    variables = {"PYTHON": sys.executable}
    for name, kind in (("SHOP", Shop), ("SQLADMIN", SQLAdmin), ("WAGTAIL", Wagtail)):
        app = stack.enter_context(kind(stack.enter_context(tempfile.TemporaryDirectory())))
        variables |= {
            f"{name}_URL": app.url,
            f"{name}_DB": str(app.database),
            f"DESKHAND_SECRET_{name}_USERNAME": app.username,
            f"DESKHAND_SECRET_{name}_PASSWORD": app.password,
        }
    return variables


def mistakes(stack):
    model = stack.enter_context(ScriptedModel(script))
    model.plan = plan_for
    return apps(stack) | model.env


class _Pages(SimpleHTTPRequestHandler):
    extensions_map = {".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8"}

    def log_message(self, *_):
        pass


def miniwob(stack):
    requirements = HERE / "miniwob-requirements.txt"

    def install(folder):
        pip = [uv, "pip"] if (uv := shutil.which("uv")) else [sys.executable, "-m", "pip"]
        _run(*pip, "install", "--quiet", "--no-deps", "--target", folder, "-r", requirements)

    pages = _cached("miniwob", [requirements], install) / "miniwob/html"
    ThreadingHTTPServer.request_queue_size = 128
    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), partial(_Pages, directory=pages)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return {"MINIWOB_URL": f"http://127.0.0.1:{server.server_port}"}


def main(name="", *options):
    serve = {"apps": apps, "mistakes": mistakes, "miniwob": miniwob}.get(name) or sys.exit(__doc__)
    with ExitStack() as stack:
        command = [sys.executable, "-m", "deskhand", "eval", HERE / f"{name}.yaml", *options]
        process = subprocess.Popen(command, env=os.environ | serve(stack))
        # The apps must outlast the runs that it stops. A terminal sends it Ctrl-C by itself.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        return process.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
