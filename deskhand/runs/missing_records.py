"""Tells a record that the site does not have from a page that has changed, for the error that ends a run."""

import re

from deskhand.core.errors import Code, Error
from deskhand.playbooks import steps as s
from deskhand.playbooks.error_phrases import normalised, quoted
from deskhand.playbooks.values import Values, names, render


def as_missing_record(step: s.Action, error: Error, values: Values) -> Error | None:
    """The error in plain words, if what the step did not find is named by one of the job's values.

    The same holds if the page shows an error that names such a value.

    Whoever runs the job can correct that value. A list of the page's controls or a model would not help.
    """
    details = error.details
    if isinstance(step, s.Open) and details.get("status") == 404 and names(step.url):
        return _saying(error, f"The site has no page {details.get('url')} (HTTP 404).")
    if error.code != Code.TARGET_NOT_FOUND:
        return None
    if isinstance(step, s.Select) and "option" in details:
        return _saying(error, error.message) if names(step.option) else None
    said = normalised(str(details.get("page_error", "")))
    if any(isinstance(each, str) and len(each) > 1 and _is_quoted(each, said) for each in values.values()):
        return _saying(error, "The step's control is not on the page.")
    name = step.target[0].name if isinstance(step, s.Aimed) else None
    if not (name and names(name) and details.get("look") == "fails" and "sought" in details):
        return None
    given = [normalised(render(f"${{{each}}}", values)) for each in names(name)]
    near = details.get("near")
    for other in near if isinstance(near, list) else ():
        if all(f" {value} " in f" {normalised(str(other))} " for value in given):
            return None  # The page has the record, under a name that the error suggests.
    return _saying(error, f"The page has no {quoted(str(details['sought']))}.")


def _is_quoted(value: str, said: str) -> bool:
    """Whether the value is in the text, and not as part of a longer word or number."""
    sought = normalised(value)
    return bool(sought and re.search(rf"(?<![a-z0-9]){re.escape(sought)}(?![a-z0-9])", said))


def _saying(error: Error, message: str) -> Error:
    said = error.details.get("page_error") or error.details.get("page_remark")
    if said and str(said) not in message:
        message += f' The page says: "{said}"'
    return error.model_copy(update={"message": f"{message} Check the value that the job was given."})
