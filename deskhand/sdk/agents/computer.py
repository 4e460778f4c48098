"""`Computer`: the site and browser settings of a CodeAgent or ComputerAgent, and its run request."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.planning.plans import may_browse, with_secrets
from deskhand.playbooks.library.hosts import mentions_in
from deskhand.playbooks.library.lookup import Library
from deskhand.runs.jobs import RunRequest
from deskhand.sdk.agents.secrets import SensitiveData, scrubber_of, secrets_for


class _Page(NamedTuple):
    site_url: str
    url: str


@dataclass
class _Visits:
    last: _Page | None = None
    starts: dict[str, _Page | None] = field(default_factory=dict)
    """The page before each run, by the run's id, since the same key must give the same request."""


@dataclass(frozen=True)
class Computer:
    """A browser on one site. Each run begins at the address where the last one ended.

    Args:
        site: The name of a folder of the playbooks, whose `site.yaml` gives the address and the login.
        start_url: The first page. With no `site`, its origin is the site.
        scope: `read`, `navigate`, `fill_form` or `interact`. By default it follows from the task's words.
        viewport: `(1280, 800)`, `"1280x800"` or `{"width": 1280, "height": 800}`.
        credentials: Secrets by name. A model types one as `${secret.NAME}`, and never sees it.
    """

    site: str | None = None
    start_url: str | None = None
    scope: Scope | None = None
    viewport: tuple[int, int] | str | Mapping[str, int] | None = None
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    _visits: _Visits = field(default_factory=_Visits, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        self.request({}, {})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Releases nothing, since a browser is held only during a run."""

    def request(self, fields: Mapping[str, Any], options: Mapping[str, Any]) -> RunRequest:
        """Returns a validated run request that has no plan yet."""
        own = {"site": self.site, "start_url": self.start_url, "scope": self.scope}
        return RunRequest.parse({**own, **fields, "mode_options": {"viewport": self._size(), **options}})

    def left_at(self, request: RunRequest, url: str) -> None:
        """Remembers where a run has ended, if that is a page of its site that can be opened again."""
        site = request.plan and request.plan.site
        if site and origin_of(url) in site_origins(site) and "${secret." not in url:
            self._visits.last = _Page(site.url, url)

    def planned(
        self, request: RunRequest, settings: Settings, sensitive: SensitiveData, run_id: str
    ) -> RunRequest:
        """Adds the site and the secrets to the request. No playbook is chosen: the agent does the job."""
        task = scrubber_of(self.credentials, sensitive).text(request.directive or "")
        if not task.strip():
            raise DeskhandError(Code.INVALID_INPUT, "The task is empty. Say what to do.")
        library = Library(settings.playbooks, os.environ)
        page = self._visits.starts.setdefault(run_id, self._visits.last)
        if any(each.text == each.url for each in mentions_in(task, [])):
            page = None  # The task says where to begin.
        start = self.start_url or (page.site_url if page and not self.site else None)
        plan = library.agent_plan(task, self.site, start, may_browse=may_browse(request, settings))
        if page and page.site_url == plan.site.url:
            request = request.model_copy(update={"start_url": page.url})
        secrets, origins = secrets_for(plan.site, {**self.credentials, **sensitive})
        options = request.mode_options.model_copy(update={"secret_origins": origins})
        request = request.model_copy(update={"directive": task, "plan": plan, "mode_options": options})
        return with_secrets(request, settings, secrets, complete=not settings.uses_service)

    def _size(self) -> object:
        if isinstance(self.viewport, str):
            return re.split(r"\s*[x×]\s*", self.viewport.strip())
        if isinstance(self.viewport, Mapping):
            return self.viewport.get("width"), self.viewport.get("height")
        return self.viewport
