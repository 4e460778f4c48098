"""Starts the dry runs with which drafts, patches and drift checks are tested."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from deskhand.core.page_probes import Probe
from deskhand.core.results import Result, WriteResult
from deskhand.planning.plans import with_secrets
from deskhand.playbooks.playbook import Plan, Playbook
from deskhand.runs.jobs import RunRequest, run_id_for
from deskhand.workers.hosting import Host

_LONGEST_SECONDS = 600


@dataclass
class DryRunner:
    """Starts dry runs one after another. If no worker is running, one local worker serves them all."""

    host: Host
    credentials: Mapping[str, str] = field(default_factory=dict)
    queue: str | None = None

    async def run(self, plan: Plan, files: Mapping[str, str], probe: Probe | None = None) -> Result:
        """Performs a dry run with no handoff and no `skip_if_done`. A question for a person ends it."""
        assert plan.playbook
        used = {name: _steps_only(each) for name, each in plan.used.items()}
        request = RunRequest(
            playbook=plan.playbook.name,
            plan=plan.model_copy(update={"playbook": _steps_only(plan.playbook), "used": used}),
            files=dict(files),
            model=self.host.settings.model,
            dry_run=True,
            probe=probe,
            hand_off=False,
            timeout_seconds=_LONGEST_SECONDS,
            outage_minutes=0,
            takeover_minutes=0,
        )
        settings, runs = self.host.settings, self.host.runs
        request = with_secrets(request, settings, self.credentials, complete=not settings.uses_service)
        run_id = run_id_for(request, None)
        if not self.queue:
            self.queue = await self.host.queue_for(run_id)
            await self.host.work_on(self.queue)
        handle = await runs.start(run_id, request, self.queue)
        result = await runs.follow(handle, lambda _: None, leave_at_wait=True)
        if not result.ended:
            await runs.stop(run_id)
            await runs.result(handle)
        return result


def held_write(result: Result) -> WriteResult | None:
    """The write at which a dry run stopped."""
    held = (
        write for write in result.writes if write.state == "blocked" and "held back" in (write.note or "")
    )
    return next(held, None) if result.status == "previewed" else None


def _steps_only(playbook: Playbook) -> Playbook:
    return playbook.model_copy(update={"skip_if_done": False, "done_when": ()})
