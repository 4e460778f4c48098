"""The words that the Temporal UI shows for a step."""

import re

from temporalio import workflow

from deskhand.playbooks.describe import describe
from deskhand.playbooks.steps import Action

_LONGEST_SUMMARY = 200
_CONTROL = re.compile(r'\[([a-z]+\d+)(?: (\w+))?(?: ("[^"\n]*"))?')
_REFERENCE = re.compile(r"ref=([a-z]+\d+)")
_MOST_CONTROLS = 2_000


def one_line(text: str, most_bytes: int = _LONGEST_SUMMARY) -> str:
    return " ".join(text.split()).encode(errors="replace")[:most_bytes].decode(errors="ignore")


def show(text: str) -> None:
    """Sets "Current Details", which is no event. The UI reads Markdown there, so it goes in a code span."""
    workflow.set_current_details(f"`` {one_line(text, 1_000).replace('`', chr(39))} ``")


class Captions:
    """Names the references in an agent's action, from the page maps that the model was given."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def saw(self, page: str) -> None:
        if len(self._names) > _MOST_CONTROLS:
            self._names.clear()
        for ref, role, name in _CONTROL.findall(page):
            self._names[ref] = f"{role or 'link'} {name}".strip()

    def of(self, action: Action) -> str:
        return _REFERENCE.sub(lambda ref: self._names.get(ref[1], ref[0]), describe(action))
