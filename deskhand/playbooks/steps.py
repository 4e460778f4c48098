"""One type for each kind of playbook step. The agent's tool calls use the same types.

A loaded step's texts are templates (`Order ${order}`). `values.bind` fills them in, once, in the worker that
holds the browser.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from deskhand.core.base_model import Model

OnFailure = Literal["agent", "person", "abort"]


class Locator(Model):
    """One way to find a control. The control must match every field that is set."""

    name: str | None = None
    role: str | None = None
    css: str | None = None
    test_id: str | None = None
    nth: int | None = None
    """Counted from 1."""
    ref: str | None = None
    """A reference from the page map. Only the agent uses it."""


Target = tuple[Locator, ...]
"""A locator and its fallbacks, in order."""


class Within(Model):
    """The part of the page that a step or a check is limited to: `in_row`, `in_dialog` and `in`."""

    row: dict[str, str] = {}
    dialog: bool = False
    region: str | None = None


class Check(Model):
    """One `expect`, `expect_no` or `expect_url`."""

    kind: Literal["expect", "expect_no", "expect_url"]
    text: str
    within: Within = Within()
    contains: bool = Field(default=False, exclude_if=lambda contains: not contains)
    """In a row, the text may be part of a cell. False is not serialised, so that stored digests match."""
    spellings: tuple[str, ...] = Field(default=(), exclude_if=lambda spellings: not spellings)
    """For an amount or a date in an agent's proof, the other ways in which the site may show it."""
    entered_in: tuple[str, ...] = Field(default=(), exclude_if=lambda fields: not fields)
    """For a look that decides a skip, the names of the fields that the job enters the text into."""
    typed: tuple[str, ...] = Field(default=(), exclude_if=lambda texts: not texts)
    """For such a look, the parts of its text and its row that the job types. They must match in case."""

    @property
    def expects_in_row(self) -> bool:
        """Whether it expects text in a table row, which a message elsewhere on the page cannot satisfy."""
        return self.kind == "expect" and bool(self.within.row)

    @property
    def denies_its_row(self) -> bool:
        """Whether it expects no text that its own row is found by, which says that the row is gone."""
        return self.kind == "expect_no" and self.text in self.within.row.values()


class RowCheck(Model):
    """An `expect_row` or `expect_no_row`, which examines the JSON answer to a `request` and not the page."""

    kind: Literal["expect_row", "expect_no_row"]
    row: dict[str, str]
    """The fields that find the row, by their dotted paths."""
    having: dict[str, str] = {}
    """The fields that the one row which is found must also have."""
    place: str = ""
    """The dotted path of the list or the record in the answer. It is empty for the answer itself."""


class Condition(Model):
    """A comparison of `value`, or in an approval rule of a request's `field`."""

    value: str | None = None
    field: str | None = None
    test: Literal["is", "is_not", "above", "below"]
    operand: str


class Approval(Model):
    """When a person's approval is needed, who may give it, and how many seconds they have."""

    when: Condition | None = None
    by: tuple[str, ...] = ()
    expires: float = 24 * 3600
    ignoring: tuple[str, ...] = ()
    """Fields that the page generates for each request, and that may differ from the approved write."""


class BaseStep(Model):
    id: str = ""
    """The step's position: `3`, `3.1` inside step 3, `3.else.1`, `done_when.2` or `login.1`."""
    line: int = 0
    timeout: float | None = None
    """In seconds. None unless the step or its playbook sets a timeout."""
    on_failure: OnFailure | None = None


class PageStep(BaseStep):
    """A step that the browser performs."""

    within: Within = Within()
    checks: tuple[Check, ...] = ()
    repeatable: bool = False
    done_when: tuple["Step", ...] = ()
    """The steps that prove this step's own writes."""

    @property
    def has_checks(self) -> bool:
        """Whether the step checks the page or its own answer."""
        return bool(self.checks)

    @property
    def expects_absence(self) -> bool:
        return any(check.kind == "expect_no" for check in self.checks)


class Open(PageStep):
    verb: Literal["open"] = "open"
    url: str


class Click(PageStep):
    verb: Literal["click", "double_click", "right_click"] = "click"
    target: Target
    confirm: bool = False
    answer: str | None = None
    """The text for a native prompt."""


class Fill(PageStep):
    verb: Literal["fill"] = "fill"
    target: Target
    text: str
    format: str | None = None
    """How to type a date: `DD/MM/YYYY`."""
    totp: bool = False
    """`text` is the seed of a one-time code."""
    secret: bool = False
    """`text` holds a secret, so it is typed only on the site's origins and never quoted."""


class TypeKeys(PageStep):
    """Keys for whatever has the focus."""

    verb: Literal["type"] = "type"
    text: str
    secret: bool = False
    """As for `Fill`."""


class Select(PageStep):
    verb: Literal["select"] = "select"
    target: Target
    option: str
    store_as: str | None = None
    """The name under which to store the value that the form sends for the option, such as a record's id."""


class Tick(PageStep):
    verb: Literal["check", "uncheck"]
    target: Target


class Press(PageStep):
    verb: Literal["press"] = "press"
    key: str
    confirm: bool = False


class Hover(PageStep):
    verb: Literal["hover"] = "hover"
    target: Target


class Scroll(PageStep):
    verb: Literal["scroll"] = "scroll"
    to: Literal["up", "down", "top", "bottom"] | Target
    pane: Target = ()
    """When `to` is a direction, an element inside the pane that is to scroll."""


class Drag(PageStep):
    verb: Literal["drag"] = "drag"
    target: Target
    to: Target


class Upload(PageStep):
    verb: Literal["upload"] = "upload"
    target: Target
    file: str


class Download(PageStep):
    verb: Literal["download"] = "download"
    target: Target
    file: str | None = None
    confirm: bool = False


class Expect(PageStep):
    """A step that has only checks and no action."""

    verb: Literal["expect"] = "expect"


class Read(PageStep):
    verb: Literal["read"] = "read"
    target: Target
    store_as: str


class ReadTable(PageStep):
    verb: Literal["read_table"] = "read_table"
    columns: tuple[str, ...]
    store_as: str
    next: Target = ()
    # These are not serialised when they are unset, so that stored digests match.
    limit: int | None = Field(default=None, exclude_if=lambda limit: not limit)
    pages: int | None = Field(default=None, exclude_if=lambda pages: not pages)
    until: Target = Field(default=(), exclude_if=lambda until: not until)
    css: str | None = Field(default=None, exclude_if=lambda css: not css)
    nth: int | None = Field(default=None, exclude_if=lambda nth: not nth)
    cells: dict[str, str] = Field(default={}, exclude_if=lambda cells: not cells)


class Request(PageStep):
    verb: Literal["request"] = "request"
    method: str
    url: str
    json_body: JsonValue = None
    form: dict[str, str] | None = None
    store_as: str | None = None
    row_check: RowCheck | None = Field(default=None, exclude_if=lambda check: not check)
    """It is not serialised when it is unset, so that stored digests match."""

    @property
    def has_checks(self) -> bool:
        return bool(self.row_check) or super().has_checks

    @property
    def expects_absence(self) -> bool:
        return self.row_check.kind == "expect_no_row" if self.row_check else super().expects_absence


class Sees(PageStep):
    """The test of `when: {visible: ...}`, whose result is true or false."""

    verb: Literal["sees"] = "sees"
    text: str


class When(BaseStep):
    verb: Literal["when"] = "when"
    condition: Condition | Sees
    steps: tuple["Step", ...] = ()
    otherwise: tuple["Step", ...] = ()


class ForEach(BaseStep):
    verb: Literal["for_each"] = "for_each"
    items: str
    item: str = "item"
    steps: tuple["Step", ...]


class Use(BaseStep):
    verb: Literal["use"] = "use"
    playbook: str
    """The full name of the playbook to run, such as `shop/cancel_order`."""
    params: dict[str, JsonValue] = {}


class Finish(BaseStep):
    verb: Literal["finish"] = "finish"
    outcome: str


class Email(Model):
    """The message in the site's mailbox that answers an `ask`."""

    senders: tuple[str, ...]
    to: str | None = None
    subject: str | None = None
    """A part of the subject."""
    link: str | None = None
    """The start of the link that is the answer. If it is None, the answer is a code."""


class Ask(BaseStep):
    verb: Literal["ask"] = "ask"
    question: str
    store_as: str
    secret: bool = False
    expires: float = 15 * 60
    pattern: str | None = None
    choices: tuple[str, ...] = ()
    email: Email | None = None


class Approve(BaseStep):
    verb: Literal["approve"] = "approve"
    question: str
    approval: Approval = Approval()


class Instruct(BaseStep):
    """A part of the job that is left to the agent."""

    verb: Literal["agent"] = "agent"
    instruction: str
    store_as: str | None = None
    checks: tuple[Check, ...] = ()


_Action = (
    Open
    | Click
    | Fill
    | TypeKeys
    | Select
    | Tick
    | Press
    | Hover
    | Scroll
    | Drag
    | Upload
    | Download
    | Expect
    | Read
    | ReadTable
    | Request
    | Sees
)
Action = Annotated[_Action, Field(discriminator="verb")]
Step = Annotated[
    _Action | When | ForEach | Use | Finish | Ask | Approve | Instruct, Field(discriminator="verb")
]

Aimed = Click | Fill | Select | Tick | Hover | Drag | Upload | Download | Read
"""The steps that have a `target`."""

Typed = Fill | TypeKeys
"""The steps that type a `text`, which may hold a secret."""

LOOKS = (Expect, Read, Sees)
"""The steps that give the page no input."""
