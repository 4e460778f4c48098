"""Tells a record that the site does not have from a page that has changed, for the error that ends a run."""

from deskhand.core.errors import Code, Error
from deskhand.playbooks import steps as s
from deskhand.playbooks.error_phrases import normalised, quoted
from deskhand.playbooks.values import Values, names, render


def as_missing_record(step: s.Action, error: Error, values: Values) -> Error | None:
    """The error in plain words, if what the step did not find is named by one of the job's values.

    Whoever runs the job can correct that value. A list of the page's controls or a model would not help.
    """
    details = error.details
    if isinstance(step, s.Open) and details.get("status") == 404 and names(step.url):
        return _saying(error, f"The site has no page {details.get('url')} (HTTP 404).")
    if error.code != Code.TARGET_NOT_FOUND:
        return None
    if isinstance(step, s.Select) and "option" in details:
        return _saying(error, error.message) if names(step.option) else None
    name = step.target[0].name if isinstance(step, s.Aimed) else None
    if not (name and names(name) and details.get("look") == "fails" and "sought" in details):
        return None
    given = [normalised(render(f"${{{each}}}", values)) for each in names(name)]
    near = details.get("near")
    for other in near if isinstance(near, list) else ():
        if all(f" {value} " in f" {normalised(str(other))} " for value in given):
            return None  # The page has the record, under a name that the error suggests.
    return _saying(error, f"The page has no {quoted(str(details['sought']))}.")


def _saying(error: Error, message: str) -> Error:
    return error.model_copy(update={"message": f"{message} Check the value that the job was given."})
