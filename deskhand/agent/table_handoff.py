"""The rules of a handoff for a `read_table` step: the model only points, and the rows come from the page."""

from pydantic import JsonValue

from deskhand.agent import calls as c
from deskhand.agent import prompts
from deskhand.playbooks.steps import ReadTable, Scroll

_HARMLESS = c.LookCall | c.ScreenshotCall | c.Find | c.Extract | c.DoneCall | c.Mistake


def admit(request: c.ModelRequest, step: ReadTable, *, turned: bool) -> c.ModelRequest:
    """Returns the request as it is to be carried out.

    Earlier steps chose which rows the page lists, so the model may do nothing that could change that. A
    table whose pages were `turned` no longer begins at its first row.
    """
    action = request.action if isinstance(request, c.Perform) else None
    if not isinstance(action, ReadTable):
        is_harmless = isinstance(request, _HARMLESS) or isinstance(action, Scroll)
        return request if is_harmless else c.Mistake(why=prompts.ONLY_POINT)
    if turned:
        return c.Mistake(why=prompts.TABLE_IS_TURNED)
    if not len(set(action.columns)) == len(action.columns) == len(step.columns):
        return c.Mistake(why=f"Not done. {prompts.point_at(step)}")
    # How much of the list the job needs is for the playbook to say.
    kept = {name: getattr(step, name) for name in ("store_as", "limit", "pages", "until", "timeout")}
    return request.model_copy(update={"action": action.model_copy(update=kept)})


def renamed(rows: JsonValue, read: ReadTable, step: ReadTable) -> JsonValue:
    """Returns the rows of `read` under the names that the playbook uses."""
    assert isinstance(rows, list)
    names = list(zip(step.columns, read.columns, strict=True))
    return [{old: row[new] for old, new in names} for row in rows if isinstance(row, dict)]
