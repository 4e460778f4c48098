"""`Computer`: the site and browser settings of a CodeAgent or ComputerAgent, and its run request."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.core.settings import Settings
from deskhand.planning.plans import may_browse, with_secrets
from deskhand.playbooks.library.lookup import Library
from deskhand.runs.jobs import RunRequest
from deskhand.sdk.agents.secrets import SensitiveData, scrubber_of, secrets_for


@dataclass(frozen=True)
class Computer:
    """A browser on one site. Each run gets a page of its own in it.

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

    def planned(self, request: RunRequest, settings: Settings, sensitive: SensitiveData) -> RunRequest:
        """Adds the site and the secrets to the request. No playbook is chosen: the agent does the job."""
        task = scrubber_of(self.credentials, sensitive).text(request.directive or "")
        if not task.strip():
            raise DeskhandError(Code.INVALID_INPUT, "The task is empty. Say what to do.")
        library = Library(settings.playbooks, os.environ)
        plan = library.agent_plan(task, self.site, self.start_url, may_browse=may_browse(request, settings))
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
