"""Learns draft playbooks, and a `site.yaml` if needed, from a run that the agent did with no playbook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from deskhand.activities.agent.trail import load_trail
from deskhand.authoring.draft_tests import DraftTestResult, as_read
from deskhand.authoring.drafts import Learned, known_site, offer
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.patterns import fits
from deskhand.playbooks.addresses import origin_of
from deskhand.playbooks.loading.site import load_site
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import RequestRules, Site
from deskhand.playbooks.values import secret_names
from deskhand.runs.jobs import Record
from deskhand.runs.learning.compiler import Demonstration, Draft, drafts_for
from deskhand.runs.learning.sites import login_from, refusals_in, split_login, suggested_rules
from deskhand.runs.learning.trail import RecordedAction
from deskhand.runs.learning.writes import with_bindings
from deskhand.runs.learning.yaml_writer import requests_lines, site_text
from deskhand.storage.secrets import Vault, variable_for
from deskhand.storage.store import Store


@dataclass(frozen=True)
class LearnedJob:
    """Everything that is learned from a trail, before any of it is tested."""

    site: Site
    drafts: Sequence[Draft]
    directive: str
    site_text: str | None = None
    typed: Mapping[str, str] = field(default_factory=dict)
    """The plain texts that were typed to sign in, by the name of the secret that replaces each."""
    notes: Sequence[str] = ()

    def offer(self, settings: Settings, verdict: DraftTestResult, name: str | None) -> Learned:
        needed = sorted(secret_names(Plan(site=self.site, playbook=verdict.playbook)))
        unset = [
            variable_for(self.site.name, each)
            for each in needed
            if not Vault(settings).find(self.site.name, each)
        ]
        advice = [f"Before a run, set {' and '.join(unset)}."] if unset and self.site_text else []
        return offer(settings, verdict, name, self.site_text, [*self.notes, *advice])


def learn_job(demo: Demonstration, *, is_new: bool) -> LearnedJob:
    """Learns a job. With `is_new`, a `site.yaml` is learned too. An existing one is never changed."""
    site, notes, text = demo.site, [], None
    signing_in, job = split_login(demo.trail)
    rules = suggested_rules(job, site)
    login, typed = login_from(signing_in, job, site.url) if signing_in else (None, {})
    if is_new:
        site = site.model_copy(update={"login": login, "requests": rules, "rejected_when": refusals_in(job)})
        text = site_text(site)
        site = load_site(as_read(text), site.name, {})
    elif rules != RequestRules():
        lines = "\n".join(f"  {line}" for line in requests_lines(site.model_copy(update={"requests": rules})))
        notes.append(f"The method of these requests seems to mislead. If so, add to site.yaml:\n{lines}")
    if is_new and rules != RequestRules():
        notes.append(
            "The rules under requests in site.yaml are guesses. Check that no read changes anything."
        )
    job = [_without(each, site) for each in job]
    drafts = drafts_for(replace(demo, trail=job, site=site))
    return LearnedJob(site, drafts, demo.directive, text, typed, notes)


def _without(recorded: RecordedAction, site: Site) -> RecordedAction:
    """Removes the requests that the site's rules list as reads or noise."""
    harmless, origins = (*site.requests.reads, *site.requests.noise), site_origins(site)
    sent = tuple(each for each in recorded.sent if not any(fits(r, each.write, origins) for r in harmless))
    return recorded.model_copy(update={"sent": sent})


async def learn_from_run(settings: Settings, record: Record, site_name: str | None = None) -> LearnedJob:
    """Learns the job of a stored run, or raises if the run is not a sound basis for a playbook."""
    job, result = record.job, record.result
    trail = await load_trail(Store(settings), job.run_id)
    if why := _why_not(record, trail):
        raise DeskhandError(Code.INVALID_INPUT, f"Nothing can be learned from {job.run_id}: {why}.")
    site = job.plan.site
    known = known_site(settings, site_name or site.name)
    if known and origin_of(known.url) != origin_of(site.url):
        message = f'The run was on {site.url}, and the site "{known.name}" is now at {known.url}.'
        raise DeskhandError(
            Code.INVALID_INPUT, f"{message} Set its url as it was, or name a new site with --site."
        )
    if not known and site.login:
        message = (
            f'The site "{site.name}" of this run is not in {settings.playbooks}. Set DESKHAND_PLAYBOOKS.'
        )
        raise DeskhandError(Code.INVALID_INPUT, message)
    site = known or site.model_copy(update={"name": site_name or site.name, "url": origin_of(site.url)})
    request, origins = job.request, site_origins(site)
    demo = Demonstration(
        with_bindings(trail, result.writes),
        site,
        job.started_at,
        request.directive or "",
        request.params,
        result.data,
        result.summary,
        result.plan,
        result.done_when if result.verified else (),
        [each for each in result.writes if each.state == "blocked" and origin_of(each.url) in origins],
    )
    return learn_job(demo, is_new=not known)


def _why_not(record: Record, trail: Sequence[RecordedAction]) -> str | None:
    result = record.result
    ran = [
        each.action.removeprefix("run_playbook ")
        for each in result.actions
        if each.action.startswith("run_playbook ")
    ]
    if result.playbook:
        return f"it followed {result.playbook} with no help"
    if result.status != "succeeded":
        return f"its status is {result.status}, and only a job that succeeded is learned"
    if ran:
        return f"the agent ran {ran[0]} for it. Add a pattern for this directive to that playbook"
    if not trail:
        return "it has no trail in the store"
    seen = [sent.write for each in trail for sent in each.sent]
    landed = [write for write in result.writes if write.state in ("answered", "confirmed")]
    lost = [w for w in landed if not any((w.url, w.fields) == (each.url, each.fields) for each in seen)]
    if lost := [write for write in lost if write.step != "0" and write.fields]:
        return f"no action in its trail accounts for {lost[0].method} {lost[0].url}"
    return None
