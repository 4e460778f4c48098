"""The checks behind `deskhand doctor`."""

import asyncio
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from deskhand.browser.runtime.trial import working_browser
from deskhand.core import programs
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.requests.classification import require_held
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.values import secret_names
from deskhand.storage.buckets import STORE_TROUBLE, store_advice
from deskhand.storage.index import Filter
from deskhand.storage.listing import page
from deskhand.storage.secrets import Vault, missing_secrets
from deskhand.storage.store import Store
from deskhand.workers.embedded import database_fault, is_served, running_server
from deskhand.workers.preflight import require_conditional_writes
from deskhand.workflows.client.connection import connect

START_SECONDS = 60
RUNS_EXAMINED = 1000

State = Literal["ok", "note", "fail"]
CheckOutcome = tuple[State, str]


class DoctorFinding(Model):
    check: str
    state: State
    message: str


def examine(settings: Settings, *, install: bool) -> Iterator[DoctorFinding]:
    """Run each check, and yield its finding as soon as it is known."""
    library = Library(settings.playbooks, os.environ)
    yield DoctorFinding(
        check="python", state="ok", message=f"{platform.python_version()} at {sys.executable}"
    )
    yield _finding("home", partial(_home, settings))
    yield _finding("store", partial(_store, settings))
    yield _finding("browser", partial(_browser, settings, install))
    yield _finding("temporal", partial(_temporal, settings, install))
    yield _finding("serve", partial(_serve, settings))
    yield _finding("playbooks", partial(_playbooks, settings, library))
    for site in library.sites():
        yield _finding("site", partial(_site, settings, library, site))
    yield _finding("model", partial(_model, settings))


def _finding(check: str, run_check: Callable[[], CheckOutcome]) -> DoctorFinding:
    try:
        state, message = run_check()
    except (DeskhandError, OSError) as error:
        state, message = "fail", str(error)
    return DoctorFinding(check=check, state=state, message=" ".join(message.split("\n")))


def _home(settings: Settings) -> CheckOutcome:
    try:
        tempfile.TemporaryFile(dir=settings.folder()).close()
    except OSError as error:
        return "fail", f"Cannot write in {settings.home}: {error.strerror}. Set DESKHAND_HOME to a folder."
    return "ok", str(settings.home)


def _store(settings: Settings) -> CheckOutcome:
    try:
        return asyncio.run(_examine_store(Store(settings)))
    except STORE_TROUBLE as error:
        return "fail", store_advice(error)


async def _examine_store(store: Store) -> CheckOutcome:
    place = store.location_of("")
    if fault := await store.write_fault():
        return "fail", f"{fault} Runs wait until {place} takes writes. Mend it, or set DESKHAND_STORE."
    await require_conditional_writes(store)
    rows = (await page(store, Filter(), RUNS_EXAMINED)).runs
    if damaged := [row.summary for row in rows if row.error and row.error.code == Code.STORE_DAMAGED]:
        more = f" {len(damaged) - 1} more are damaged: `deskhand runs` names them." if damaged[1:] else ""
        return "note", damaged[0] + more
    return "ok", place


def _browser(settings: Settings, install: bool) -> CheckOutcome:
    if settings.browser_url:
        return "note", "DESKHAND_BROWSER_URL names it, so jobs can only read. It was not tried."
    browser = working_browser(settings, install=install)
    return "ok", f"{_try_program(browser, Code.NO_BROWSER, 'DESKHAND_BROWSER', '--version')} at {browser}"


def _temporal(settings: Settings, install: bool) -> CheckOutcome:
    if settings.uses_service:
        connected = asyncio.run(connect(settings))
        return "ok", f"{connected.service_client.config.target_host} answers, namespace {connected.namespace}"
    program = programs.find_temporal(settings) if install else programs.existing_temporal(settings)
    if not program:
        return "fail", "No Temporal CLI was found. Run `deskhand doctor --install`, or set TEMPORAL_ADDRESS."
    version = _try_program(
        program, Code.TEMPORAL_UNAVAILABLE, "DESKHAND_TEMPORAL_CLI", "--version", prints="temporal version"
    )
    if fault := database_fault(settings):
        return "fail", fault
    return "ok", f"embedded, {version} at {program}"


def _try_program(program: Path, code: Code, setting: str, *arguments: str, prints: str = "") -> str:
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error.strerror if isinstance(error, OSError) else f"no answer in {START_SECONDS} s"
    else:
        if done.returncode == 0 and prints in done.stdout:
            return done.stdout.strip()
        reason = done.stderr.strip().rpartition("\n")[2][:300] or "it did not answer as that program does"
    raise DeskhandError(code, f"{program} does not start: {reason}. Install it again, or set {setting}.")


def _serve(settings: Settings) -> CheckOutcome:
    if not is_served(settings):
        return "note", "Not running. `deskhand serve` keeps a browser warm, so that runs start sooner."
    server = running_server(settings)
    return "ok", f"running, with Temporal's UI at {server.ui_url}" if server else "running"


def _playbooks(settings: Settings, library: Library) -> CheckOutcome:
    if errors := library.check(vet=require_held):
        more = f" `deskhand check` lists all {len(errors)} faults." if errors[1:] else ""
        return "fail", errors[0].message + more
    if not library.playbooks():
        return "note", f"None in {settings.playbooks}. Run `deskhand init URL`, or set DESKHAND_PLAYBOOKS."
    return "ok", f"{len(library.playbooks())} in {settings.playbooks}"


def _site(settings: Settings, library: Library, name: str) -> CheckOutcome:
    from deskhand.activities.mail.checks import check_services

    site = library.site(name)
    needed = secret_names(Plan(site=site))
    if missing := needed - Vault(settings).find_all(name, needed).keys():
        raise missing_secrets(name, missing)
    check_services(settings, library, site)
    return "ok", f"{name} at {site.url}" + (f", with {' and '.join(sorted(needed))} set" if needed else "")


def _model(settings: Settings) -> CheckOutcome:
    if not settings.model:
        return "note", "None, so only playbooks run. Set DESKHAND_MODEL to let a model take over."
    return "ok", f"{settings.model} (not called)"
