"""The `Batch` workflow's state and messages, and what a batch keeps in the store."""

from pydantic import BaseModel, JsonValue

from deskhand.core.base_model import Model
from deskhand.core.errors import Code
from deskhand.core.results import ActionResult, Result, Status
from deskhand.runs.jobs import Job, RunRequest

PAGE_ROWS = 100
LONGEST_STREAK = 5
"""A batch halts after this many failed rows in a row."""


class Task(Model):
    """A row that is waiting to run."""

    number: int
    run_id: str
    params: dict[str, JsonValue]
    files: dict[str, str] = {}
    failed_before: bool = False

    def request(self, template: RunRequest) -> RunRequest:
        assert template.plan
        plan = template.plan.model_copy(update={"params": self.params})
        return template.model_copy(update={"plan": plan, "params": self.params, "files": self.files})


class RowStatus(Model):
    """The status of a row's run, with a short note for the person who follows the batch."""

    status: Status
    code: Code | None = None
    note: str = ""
    holds_browser: bool = False
    waits_for_site: bool = False

    @classmethod
    def of(cls, result: Result) -> "RowStatus":
        run, waiting, error = result.run_id, result.waiting, result.error
        note = (error.message if error else result.summary).partition("\n")[0][:300]
        if waiting and waiting.kind == "answer":
            note = f"{waiting.question[:300]} deskhand answer {run} VALUE"
        elif waiting and waiting.kind == "intervention":
            note = f"{waiting.question[:300]} Take over {run} in the console's inbox."
        elif waiting:
            note = f"{waiting.question[:300]} deskhand approve {run}  or  deskhand deny {run}"
        elif result.status == "needs_review":
            note += f" See deskhand show {run}, then deskhand resolve {run} --landed  or  --not-landed"
        holds = bool(waiting and waiting.kind != "approval")
        return cls(status=result.status, code=error.code if error else None, note=note, holds_browser=holds)


class BatchState(BaseModel):
    """The input of each execution of a batch. It holds no row's result, so it stays small."""

    job: Job
    """The job whose request has the plan and the sealed secrets that every row uses."""
    pages: str
    """The folder of the store that holds the tasks, `PAGE_ROWS` to a file."""
    total: int
    parallel: int = 1

    started: int = 0
    ended: dict[Status, int] = {}
    streak: int = 0
    halted: str | None = None
    """Why no more rows start."""
    waiting: list[tuple[Task, RowStatus]] = []
    problems: list[ActionResult] = []


class TaskCall(Model):
    """The input of the activity that reads one task from the store."""

    pages: str
    index: int


class BatchMemory(Model):
    """The rows that this batch's files have held so far, kept to detect edited rows."""

    playbook: str
    url: str
    rows: dict[str, str] = {}
    """A description of each row, by its run's id."""


def page_key(pages: str, index: int) -> str:
    return f"{pages}/{index // PAGE_ROWS}.json"


def memory_key(batch_id: str) -> str:
    return f"batches/{batch_id}/memory.json"
