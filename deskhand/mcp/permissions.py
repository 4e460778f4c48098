"""Limits which playbooks, sites and files an MCP assistant may use, and builds its run requests."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.planning.plans import planned, require_model, with_files, with_secrets
from deskhand.planning.profiles import with_profile
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan, Playbook
from deskhand.runs.jobs import RunRequest


@dataclass(frozen=True)
class AssistantPermissions:
    """The options of `deskhand mcp`. An assistant chooses only a job and its params, never these."""

    settings: Settings
    allow: tuple[str, ...] = ()
    """Patterns for the names of the allowed playbooks. If there are any, no job is left to the agent."""
    profile: str | None = None
    files: Path | None = None
    dry_run: bool = False

    def check(self) -> None:
        """Raises if the configuration is wrong, which the assistant would only notice as missing tools."""
        with_profile(RunRequest(profile=self.profile), self.settings)
        library = self._library()
        if not library.sites():
            message = f"There is no site in {self.settings.playbooks}. Set DESKHAND_PLAYBOOKS to a full path."
            raise DeskhandError(Code.NO_PLAYBOOK, message)
        for pattern in self.allow:
            if not any(_fits(name, pattern) for name in library.playbooks()):
                message = f"--allow {quoted(pattern)} fits no playbook in {self.settings.playbooks}."
                raise DeskhandError(Code.NO_PLAYBOOK, message)

    def playbooks(self) -> list[Playbook]:
        """Returns the allowed playbooks that load without error."""
        library, valid = self._library(), []
        for name in filter(self._allows, library.playbooks()):
            with suppress(DeskhandError):  # `deskhand check` reports the playbook's error.
                valid.append(library.playbook(name))
        return valid

    async def request(self, **fields: object) -> RunRequest:
        """Plans a run from a tool's arguments, with the operator's playbooks, secrets and limits."""
        fixed = {"profile": self.profile, "dry_run": self.dry_run or fields.get("dry_run", False)}
        settings = self.settings
        request = with_profile(RunRequest.parse(fields | fixed), settings)
        request = request.model_copy(update={"model": request.model or settings.model})
        request = await asyncio.to_thread(planned, request, settings, os.environ, on_sites_only=True)
        assert request.plan
        self._admit(request.plan)
        if not settings.uses_service:
            require_model(request, settings)
        request = with_secrets(request, settings, {}, complete=not settings.uses_service)
        return await with_files(request, settings, folder=self.files, confined=True)

    def _admit(self, plan: Plan) -> None:
        playbook, library = plan.playbook, self._library()
        if self.allow and not (playbook and self._allows(playbook.name)):
            raise DeskhandError(
                Code.NO_PLAYBOOK, "That fits none of the playbooks that are offered as tools."
            )
        if plan.site.name not in library.sites() or library.site(plan.site.name).url != plan.site.url:
            message = f"{plan.site.url} is none of the operator's sites: {', '.join(library.sites())}."
            raise DeskhandError(Code.INVALID_INPUT, message)
        for name, param in playbook.params.items() if playbook and not self.files else ():
            if param.type == "file" and plan.params[name]:
                message = "Uploads are off. The operator can allow a folder with `deskhand mcp --files DIR`."
                raise DeskhandError(Code.INVALID_PARAM, message, param=name)

    def _allows(self, name: str) -> bool:
        return not self.allow or any(_fits(name, pattern) for pattern in self.allow)

    def _library(self) -> Library:
        return Library(self.settings.playbooks, os.environ)


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name.partition("/")[2], pattern)
