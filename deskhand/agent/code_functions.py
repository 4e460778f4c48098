"""The browser functions that a cell can call in `code` mode, each of which builds the matching tool call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, StrictBool, StrictInt, ValidationError, validate_call
from pydantic_core import from_json, to_json

from deskhand.agent import calls as c
from deskhand.agent.dom_tools import LONGEST_CALL, REF, declared_proof, faults_of, waiting
from deskhand.core.base_model import DEEPEST, nesting
from deskhand.playbooks import steps as s

Index = StrictInt | Annotated[str, Field(min_length=1)]
"""How a cell names an element: a number or a reference from the page map, a name, or `css=SELECTOR`."""
RowFilter = dict[str, str] | None
"""The `in_row` argument: the text that each named column must have in the row."""
Texts = str | list[str] | None
_ELEMENT = re.compile(r'\[([a-z]+\d+)(?=[ \]])(?: (\w+))?(?: "(.*?)"(?=[ \]]))?')
_CHECKED = ConfigDict(coerce_numbers_to_str=True)
_LONGEST_RESULT = 20 * LONGEST_CALL
_SCREENFUL = 600


def state(url: str, title: str, page: str) -> JsonValue:
    """Returns the value of a cell's `get_state()`."""
    found = _ELEMENT.findall(page)
    elements: list[JsonValue] = [
        {"index": ref, "role": role or "link", "name": name} for ref, role, name in found
    ]
    return {"url": url, "title": title, "elements": elements, "map": page}


@dataclass
class Functions:
    """Each public method is a function that a cell can call. It returns the call to carry out."""

    _capabilities: c.Capabilities
    page: str
    """The last page map that the model or its code received. A numeric index is looked up in this map."""

    def navigate(self, url: str) -> c.Move:
        return c.Perform(action=s.Open(url=url))

    def back(self) -> c.Move:
        return c.Back()

    def refresh(self) -> c.Move:
        return c.Refresh()

    def switch_tab(self, n: int) -> c.Move:
        return c.UseTab(kind="switch_tab", number=n)

    def new_tab(self, url: str) -> c.Move:
        return c.Perform(action=s.Open(url=url), new_tab=True)

    def close_tab(self, n: int) -> c.Move:
        return c.UseTab(kind="close_tab", number=n)

    def click(
        self, index: Index, confirm: bool = False, answer: str | None = None, in_row: RowFilter = None
    ) -> c.Move:
        return c.Perform(action=s.Click(**self._on(index, in_row), confirm=confirm, answer=answer))

    def double_click(self, index: Index, confirm: bool = False, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Click(verb="double_click", **self._on(index, in_row), confirm=confirm))

    def right_click(self, index: Index, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Click(verb="right_click", **self._on(index, in_row)))

    def input_text(self, index: Index, text: str, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Fill(**self._on(index, in_row), text=text))

    def select(self, index: Index, option: str, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Select(**self._on(index, in_row), option=option))

    def check(self, index: Index, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Tick(verb="check", **self._on(index, in_row)))

    def uncheck(self, index: Index, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Tick(verb="uncheck", **self._on(index, in_row)))

    def hover(self, index: Index, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Hover(**self._on(index, in_row)))

    def drag(self, index: Index, to: Index) -> c.Move:
        self._require_writing()
        return c.Perform(action=s.Drag(target=self._target(index), to=self._target(to)))

    def download(self, index: Index, confirm: bool = False, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Download(**self._on(index, in_row), confirm=confirm))

    def upload(self, index: Index, file: str) -> c.Move:
        self._require_writing()
        return c.Perform(action=s.Upload(target=self._target(index), file=file))

    def read(self, index: Index, name: str, in_row: RowFilter = None) -> c.Move:
        return c.Perform(action=s.Read(**self._on(index, in_row), store_as=name))

    def sign_in(self, index: Index) -> c.Move:
        if not self._capabilities.sign_in:
            raise ValueError("this job has no login of its own to send")
        return c.SignInCall(target=self._target(index))

    def type_text(self, text: str) -> c.Move:
        return c.Gesture(action={"type": "type", "text": text})

    def press(self, key: str, confirm: bool = False) -> c.Move:
        return c.Perform(action=s.Press(key=key, confirm=confirm))

    def scroll(
        self,
        direction: Literal["up", "down", "left", "right", "top", "bottom"] = "down",
        amount: Annotated[float, Field(gt=0, le=100_000)] = 1,
        index: Index | None = None,
    ) -> c.Move:
        """`amount` counts screenfuls up to 20, and pixels above that."""
        if direction in ("top", "bottom") or (amount == 1 and direction in ("up", "down")):
            pane = () if index is None else self._target(index)
            return c.Perform(action=s.Scroll.model_validate({"to": direction, "pane": pane}))
        if index is not None:
            raise ValueError("a pane scrolls up or down by one screenful, or to its top or bottom")
        pixels = round(amount if amount > 20 else amount * _SCREENFUL)
        axis = "scroll_y" if direction in ("up", "down") else "scroll_x"
        return c.Gesture(action={"type": "scroll", axis: -pixels if direction in ("up", "left") else pixels})

    def wait(self, seconds: float = 1) -> c.Move:
        return c.Gesture(action={"type": "wait", "seconds": seconds})

    def wait_for(self, text: str) -> c.Move:
        return c.Perform(action=waiting("expect", text))

    def wait_gone(self, text: str) -> c.Move:
        return c.Perform(action=waiting("expect_no", text))

    def find(self, text: str) -> c.Move:
        return c.Find(text=text)

    def screenshot(self) -> c.Move:
        return c.ScreenshotCall()

    def get_state(self) -> c.Move:
        return c.Get(kind="get_state")

    def get_title(self) -> c.Move:
        return c.Get(kind="get_title")

    def get_html(self, index: Index | None = None) -> c.Move:
        return c.Get(kind="get_html", of=None if index is None else self._target(index))

    def get_text(self, index: Index | None = None, in_row: RowFilter = None) -> c.Move:
        """Given a name or a row, this reads the value of that field or column."""
        target = None if index is None else self._target(index)
        if index is not None and target and (target[0].name or in_row):
            return self.read(index, "", in_row)
        return c.Get(kind="get_text", of=target)

    def read_table(
        self,
        columns: Annotated[list[str], Field(min_length=1)],
        next: Index | None = None,
        pages: Annotated[int, Field(ge=1)] | None = None,
        limit: Annotated[int, Field(ge=1)] | None = None,
    ) -> c.Move:
        pager = self._target(next) if next else ()
        step = s.ReadTable(columns=tuple(columns), next=pager, pages=pages, limit=limit, store_as="")
        return c.Perform(action=step)

    def request(
        self, url: str, method: str = "GET", json: JsonValue = None, form: dict[str, str] | None = None
    ) -> c.Move:
        if not method.isalpha():
            raise ValueError('the URL comes first: request("/path", "POST")')
        return c.Perform(
            action=s.Request(method=method.upper(), url=url, json_body=json, form=form, store_as="")
        )

    def evaluate(self, js: str, *args: JsonValue, confirm: bool = False) -> c.Move:
        return c.Evaluate(source=js, args=args, confirm=confirm)

    def done(
        self, result: Any = "Done.", success: StrictBool = True, data: dict[str, Any] | None = None
    ) -> c.DoneCall:
        result, given = plain([result, data or {}])
        own = result if isinstance(result, dict) else {} if isinstance(result, str) else {"result": result}
        summary = result if isinstance(result, str) else to_json(result).decode()
        return c.DoneCall(success=success, summary=summary[:LONGEST_CALL], data=own | given)

    def run_playbook(self, name: str, params: dict[str, JsonValue] | None = None) -> c.RunPlaybook:
        if not self._capabilities.playbooks:
            raise ValueError("this job has no playbooks")
        return c.RunPlaybook(name=name, params=params or {})

    def done_when(
        self, url: str, expect: Texts = None, row: RowFilter = None, absent: Texts = None
    ) -> c.Declaration:
        return self._declaring(declared_proof({"url": url, "expect": expect, "row": row, "absent": absent}))

    def name_record(self, text: str) -> c.Declaration:
        return self._declaring(c.Declaration(record=text))

    def ask_person(self) -> c.Declaration:
        return self._declaring(c.Declaration(ask_person=True))

    def ask_code(self, which: str) -> c.Declaration:
        if not self._capabilities.ask_code:
            raise ValueError("this job can be given no code")
        return c.Declaration(ask_code=which)

    def allow_read(self, url: str) -> c.Declaration:
        if not self._capabilities.ask_read:
            raise ValueError("this job cannot have a request allowed as a read")
        return c.Declaration(allow_read=url)

    def _declaring(self, declaration: c.Declaration) -> c.Declaration:
        if not self._capabilities.declare:
            raise ValueError("this job has no writes of its own to declare")
        return declaration

    def _require_writing(self) -> None:
        if not self._capabilities.write:
            raise ValueError("this job only reads")

    def _on(self, index: Index, row: RowFilter) -> dict[str, Any]:
        return {"target": self._target(index), "within": s.Within(row=row or {})}

    def _target(self, index: Index) -> s.Target:
        if isinstance(index, int):
            return (s.Locator(ref=_numbered(index, self.page)),)
        if index.startswith("css="):
            return (s.Locator(css=index.removeprefix("css=")),)
        ref = index.strip("[]")
        return (s.Locator(ref=ref) if REF.fullmatch(ref) else s.Locator(name=index),)


def _numbered(number: int, page: str) -> str:
    refs: list[str] = sorted(set(re.findall(rf"\[([a-z]+{number})[ \]]", page)))
    if len(refs) != 1:
        advice = f"Give {' or '.join(refs)}" if refs else "A name goes in quotes"
        raise ValueError(f"the last map has {len(refs) or 'no'} elements with the index {number}. {advice}")
    return refs[0]


NAMES = tuple(name for name in vars(Functions) if not name.startswith("_"))
_CALLS = {
    name: validate_call(config=_CHECKED | {"defer_build": True})(vars(Functions)[name]) for name in NAMES
}


def request_for(
    functions: Functions, name: str, args: Sequence[object], kwargs: dict[str, object]
) -> c.Move | c.CellEnding:
    """Builds the tool call for a cell's function call. Bad arguments raise TypeError, as in Python."""
    try:
        call: c.Move | c.CellEnding = _CALLS[name](functions, *args, **kwargs)
    except ValidationError as invalid:
        raise TypeError(f"{name}(): {faults_of(invalid)[:400]}") from None
    return call


def plain(value: object) -> Any:
    """Converts a value to JSON data, and raises if it is too large or too deep for a Temporal payload."""
    text = to_json(value, fallback=str, inf_nan_mode="null", bytes_mode="base64")
    if len(text) > _LONGEST_RESULT:
        raise ValueError(f"the value is over {_LONGEST_RESULT:,} bytes as JSON. Write it to a file instead")
    if nesting(parsed := from_json(text)) > DEEPEST:
        raise ValueError(f"the value is nested over {DEEPEST} deep")
    return parsed
