"""Finds drift between playbooks and their sites with dry runs, before a real job meets it."""

import os
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from deskhand.authoring.dry_runs import DryRunner, held_write
from deskhand.core.base_model import Model
from deskhand.core.errors import BAD_INPUT, Code, DeskhandError
from deskhand.core.results import Change, Result
from deskhand.planning.plans import with_files
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Playbook
from deskhand.runs.jobs import Record, RunRequest
from deskhand.storage.index import Filter
from deskhand.storage.listing import page
from deskhand.storage.store import Store

State = Literal["ok", "partly", "drifted", "broken", "untested"]
# These errors would recur for every playbook, and wrong passwords may lock the account.
_SITE_WIDE_ERRORS = (Code.LOGIN_FAILED, Code.CAPTCHA)
_RUNS_SEARCHED = 20


class DriftFinding(Model):
    playbook: str
    state: State
    message: str
    run_id: str | None = None
    repairs: tuple[Change, ...] = ()


def chosen(library: Library, names: Sequence[str], params: Mapping[str, JsonValue]) -> list[Playbook]:
    """The playbooks with these names or sites, or all. Raises if none of them has one of the params."""
    everything, full = library.playbooks(), list[str]()
    for name in names:
        of_site = [each for each in everything if each.partition("/")[0] == name.rstrip("/")]
        full += of_site if of_site or name.rstrip("/") in library.sites() else [library.playbook(name).name]
    playbooks = [library.playbook(name) for name in dict.fromkeys(full if names else everything)]
    if unused := params.keys() - {name for playbook in playbooks for name in playbook.params}:
        raise DeskhandError(Code.INVALID_PARAM, f'No playbook to check has a param "{min(unused)}".')
    return playbooks


async def findings(
    runner: DryRunner, playbooks: Sequence[Playbook], params: Mapping[str, JsonValue]
) -> AsyncIterator[DriftFinding]:
    """Yields a finding for each playbook. After a failed sign-in, the site's other playbooks are skipped."""
    failed_sites: set[str] = set()
    for playbook in playbooks:
        site = playbook.name.partition("/")[0]
        if site in failed_sites:
            yield DriftFinding(
                playbook=playbook.name, state="untested", message="Signing in has failed already."
            )
            continue
        try:
            result, borrowed = await _dry_run(runner, playbook, params)
        except DeskhandError as error:
            yield DriftFinding(playbook=playbook.name, state="untested", message=str(error))
            continue
        failed_sites |= {site} if result.error and result.error.code in _SITE_WIDE_ERRORS else set()
        state, message = _judged(playbook, result, borrowed)
        yield DriftFinding(
            playbook=playbook.name, state=state, message=message, run_id=result.run_id, repairs=result.repairs
        )


async def _dry_run(
    runner: DryRunner, playbook: Playbook, params: Mapping[str, JsonValue]
) -> tuple[Result, bool]:
    """The result of a dry run, and whether some of its values came from an earlier run."""
    settings = runner.host.settings
    library = Library(settings.playbooks, os.environ)
    given = {name: value for name, value in params.items() if name in playbook.params}
    lacking = [name for name, each in playbook.params.items() if each.default is None and name not in given]
    url = library.site(playbook.name.partition("/")[0]).url
    last = await _last_good_run(runner.host.runs.store, playbook.name, url) if lacking else None
    earlier = {
        name: value for name, value in (last.job.plan.params if last else {}).items() if name in lacking
    }
    if missing := [name for name in lacking if name not in earlier]:
        options = " ".join(f"--param {shlex.quote(name)}=VALUE" for name in missing)
        raise DeskhandError(Code.INVALID_PARAM, f"It has no good run to take values from. Add {options}.")
    plan = library.plan(playbook=playbook.name, params=earlier | given)
    # An earlier run's uploads are in the store, and may be gone from the disk.
    stored = any(playbook.params[name].type == "file" for name in earlier)
    request = RunRequest(plan=plan, files=last.job.request.files if last else {})
    request = await with_files(request, settings, folder=None if stored else Path())
    return await runner.run(plan, request.files), bool(earlier)


async def _last_good_run(store: Store, playbook: str, url: str) -> Record | None:
    rows = (
        await page(store, Filter(status=frozenset({"succeeded"}), playbook=playbook), _RUNS_SEARCHED)
    ).runs
    # Prefer a run that no guard ended early, because its values exercise more steps.
    for row in sorted(rows, key=lambda row: row.outcome is not None):
        if (record := await store.intact_record(row.run_id)) and record.job.plan.site.url == url:
            return record
    return None


def _judged(playbook: Playbook, result: Result, borrowed: bool) -> tuple[State, str]:
    if error := result.error:
        if borrowed and error.code == Code.ROW_NOT_FOUND:
            return (
                "untested",
                f"{result.summary} The values were its last good run's. Give others with --param.",
            )
        hint = "\nThe values were its last good run's. If that record has changed, give others with --param."
        return "untested" if error.code in BAD_INPUT else "broken", error.message + hint * borrowed
    if result.repairs:
        changes = "; ".join(f"step {each.step}: {each.was} → {each.now}" for each in result.repairs)
        return "drifted", f"Healed {changes}. See the patch with: deskhand learn {shlex.quote(result.run_id)}"
    if write := held_write(result):
        return "ok", f"It came to {write.method} {write.url}."
    if result.waiting:
        return "partly", f"It came to step {result.waiting.step}, which asks a person."
    if result.outcome and playbook.may_write != ():
        return "partly", f"It ended as {result.outcome}, before any write. Give other values with --param."
    return "ok", "It ran to its end, and came to no write."
