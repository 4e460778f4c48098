"""CodeAgent: a model does a job in the browser by writing Python."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from deskhand.agent import code_functions
from deskhand.core.agent_modes import Caller
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.core.settings import Settings
from deskhand.planning.plans import stored_upload
from deskhand.runs.jobs import RunRequest, run_id_for
from deskhand.sdk.agents.base import BaseAgent
from deskhand.sdk.agents.caller_activities import CallerActivities, is_object, name_of
from deskhand.sdk.agents.computer import Computer
from deskhand.sdk.agents.folders import add_files, download_files, stored_folder
from deskhand.sdk.agents.launch import caller_queue
from deskhand.sdk.agents.notebook import NotebookSession, NotebookWriter
from deskhand.sdk.agents.secrets import SensitiveData, scrubber_of
from deskhand.sdk.agents.tools import Tool, Tools
from deskhand.storage.store import Store


class CodeAgent(BaseAgent):
    """Does a task with Python cells that a model writes. They run in a sandbox, in a durable run.

    Args:
        task: What to do.
        llm: `provider:name`, `provider/name` or a Pydantic AI model. By default, `DESKHAND_MODEL`.
        browser: Where to work. `site`, `start_url` and `scope` set the same, and go before it.
        tools: Functions that a cell may await. They run in this process.
        page_extraction_llm: The model behind `extract`. By default, `llm`.
        file_system: The run's folder. Cells see its files, and what they write ends up there.
            By default cells see none, and their files are added to the current folder.
        available_file_paths: Files that a cell may read or upload.
        sensitive_data: Secrets, as `{name: value}` or `{domain: {name: value}}`.
        max_steps: The most model turns.
        max_failures: The most errors in a row.
        max_validations: How many times `llm` checks a `done`, and may send it back.
        use_vision: Whether a screenshot goes with each map of the page.
        calculate_cost: Whether the session's `usage` has the cost.
        demo_mode: Whether the page shows a live log, which the model never sees.
    """

    def __init__(
        self,
        task: str,
        llm: object = None,
        browser: Computer | None = None,
        tools: Iterable[Tool] | Mapping[str, Tool] | None = None,
        page_extraction_llm: object = None,
        file_system: str | Path | None = None,
        available_file_paths: Iterable[str | Path] | None = None,
        sensitive_data: SensitiveData | None = None,
        max_steps: int = 100,
        max_failures: int = 8,
        max_validations: int = 0,
        use_vision: bool = True,
        calculate_cost: bool = False,
        demo_mode: bool | None = None,
        *,
        site: str | None = None,
        start_url: str | None = None,
        scope: Scope | None = None,
    ) -> None:
        if not isinstance(given := browser or Computer(), Computer):
            raise DeskhandError(Code.INVALID_INPUT, "browser must be a deskhand.Computer.")
        if isinstance(available_file_paths, str | Path):
            available_file_paths = [available_file_paths]
        self.task, self.llm, self.page_extraction_llm = task, llm, page_extraction_llm
        self.browser = replace(
            given, site=site or given.site, start_url=start_url or given.start_url, scope=scope or given.scope
        )
        if start_url:  # This agent's own first page goes before the page that a shared Computer is on.
            self.browser = Computer(
                self.browser.site, start_url, self.browser.scope, given.viewport, given.credentials
            )
        self.file_system = None if file_system is None else Path(file_system).expanduser().absolute()
        self.available_file_paths = [str(path) for path in available_file_paths or ()]
        self.max_steps, self.calculate_cost = max_steps, calculate_cost
        self.session = NotebookSession()
        """The notebook of the current run, or of the last one."""
        self._tools = Tools(tools or (), (*code_functions.NAMES, "extract", "open"))
        self._sensitive = sensitive_data or {}
        self._scrubber = scrubber_of(given.credentials, self._sensitive)
        self._options = {
            "max_failures": max_failures,
            "max_validations": max_validations,
            "use_vision": use_vision,
            "demo": bool(demo_mode),
        }
        self.browser.request({"directive": task, "max_steps": max_steps}, self._options)

    async def run(self, max_steps: int | None = None, *, id: str | None = None) -> NotebookSession:
        """Does the task, and returns the session however the run ends. Its `result` has the status.

        `id` is an idempotency key, like `--id`. The same key resumes that run, or returns its session.
        """
        settings = Settings()
        run_id = run_id_for(RunRequest(), id)
        request = await self._request(settings, run_id, self.max_steps if max_steps is None else max_steps)
        caller_activities = CallerActivities(
            settings, self._tools, self._scrubber, self.llm, self.page_extraction_llm
        )
        session = self.session = NotebookSession(run_id)
        writer = NotebookWriter(session, self.calculate_cost)
        async with self._running(settings, run_id, request, caller_activities, self.browser) as launch:
            async for note in launch.notes():
                writer.write(note)
            writer.end(result := await launch.result())
            if self.file_system:
                await download_files(Store(settings), result, writer.files, self.file_system)
            else:
                await add_files(Store(settings), result, writer.files, Path.cwd())
        return session

    async def _request(self, settings: Settings, run_id: str, max_steps: int) -> RunRequest:
        store, extractor = Store(settings), self.page_extraction_llm or self.llm
        caller = Caller(
            queue=caller_queue(run_id),
            functions=tuple(self._tools.described(schemas=False)),
            takes_turns=is_object(self.llm),
            extracts=is_object(extractor),
        )
        fields = {
            "directive": self.task,
            "mode": "code",
            "model": await name_of(self.llm, settings),
            "max_steps": max_steps,
            "files": {
                n: await stored_upload(store, n, Path(n).expanduser()) for n in self.available_file_paths
            },
        }
        options = {
            "caller": caller,
            "extraction_model": await name_of(extractor, settings),
            "folder": await stored_folder(store, self.file_system) if self.file_system else {},
        }
        request = self.browser.request(fields, self._options | options)
        return await asyncio.to_thread(self.browser.planned, request, settings, self._sensitive, run_id)
