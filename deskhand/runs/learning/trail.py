"""The models of a trail, the recorded actions of a job. Trails are stored, so never rename a field."""

from collections.abc import Collection
from typing import Literal

from deskhand.core.base_model import Model
from deskhand.core.results import WriteState
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.steps import Action, Click, Fill, Locator, Open, Select, Tick, Upload, Within

LONGEST_TRAIL = 2_000


class CheckedTarget(Model):
    """A target that was tried on the page and matched only this control."""

    locator: Locator
    within: Within = Within()


class TableRow(Model):
    """The table row that contains a control."""

    cells: dict[str, str]
    twins: tuple[tuple[str, ...], ...] = ()
    """For each other row, the columns in which it equals this row."""
    locators: tuple[Locator, ...] = ()
    """Locators that each match only the control within the row."""
    sole: str | None = None
    """If the table has only this row, a CSS selector that would match the control in every row."""

    def is_known_by(self, columns: Collection[str]) -> bool:
        """Whether these columns distinguish the row from every other row."""
        return bool(columns) and not any(set(columns) <= set(twin) for twin in self.twins)


class Control(Model):
    """The element that an action was performed on."""

    key: str
    """An identifier that is equal for two actions on the same element."""
    role: str = ""
    name: str = ""
    ways: tuple[CheckedTarget, ...] = ()
    row: TableRow | None = None
    menu: bool = False
    """Whether the control's row is a menu entry rather than a record."""
    item: tuple[str, ...] = ()
    """The texts of the card or list entry that contains the control, if there are several such entries."""
    href: str | None = None
    ids: tuple[str, ...] = ()
    """The parts of `href` that identify the record of its row or card."""
    field: str = ""
    """The control's field name in its form."""
    type: str = ""
    value: str = ""
    """The control's value before the action."""
    searches: bool = False
    """Whether the control is a search or filter box."""
    invites: bool = False
    """Whether the element has a pointer cursor, which makes it a control whatever its role."""
    options: tuple[str, ...] = ()
    """The options, if the control is a short native list."""
    labels: tuple[str, ...] = ()
    """The options of a short native list, even if they may be records."""
    list: "Control | None" = None
    """The custom list that the control opens, or whose search box it is."""
    option: str | None = None
    """The control's text, if it is an option of a custom list."""
    revealed_by: "Control | None" = None
    """A part of the control's row to hover over, if the other rows hide this control."""


class TableSnapshot(Model):
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...] = ()
    """The first few rows, and the rows that contain a value of the directive."""
    count: int = 0
    links: dict[str, str] = {}
    """The names of the links in the first row, by URL."""
    ids: dict[str, tuple[str, ...]] = {}
    """For each link in the rows that best fit the directive, the parts of its URL that identify the row."""


class PageMessage(Model):
    """A notice or an error that a page shows."""

    parts: tuple[str, ...]
    """The message's texts. A link or a bold name is a separate part."""
    bad: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.parts)


class PageSnapshot(Model):
    """A summary of a page before or after an action."""

    url: str = ""
    tab: int = 0
    document: str = ""
    state: str = ""
    """A value that is equal for two snapshots in which the page looks the same."""
    dialog: bool = False
    password: bool = False
    """Whether the page shows a field for a password or a one-time code."""
    invalid: bool = False
    """Whether a field is marked as invalid."""
    headings: tuple[str, ...] = ()
    messages: tuple[PageMessage, ...] = ()
    tables: tuple[TableSnapshot, ...] = ()
    values: dict[str, str] = {}
    """What `read` would give, by name: fields, and values beside a caption."""
    search: str | None = None
    """The URL that the page's search box opens, without the search text at its end."""
    search_box: str | None = None
    """The name of the page's search box."""
    menu: tuple[str, ...] = ()
    """The texts of the links and buttons in the page's header and navigation."""


class Sent(Model):
    """A write that was sent during an action, with its answer."""

    write: Write
    state: WriteState
    http_status: int | None = None
    location: str | None = None
    unprompted: bool = False
    """Whether the page sent the write by itself, with no input."""
    is_the_jobs: bool | None = None
    """Whether the run's plan bound the write as the job. None where there was no plan."""

    @property
    def landed(self) -> bool:
        return self.state in ("answered", "confirmed")


class RecordedAction(Model):
    """One entry of a trail: an action, the page before and after it, and its writes."""

    step: str = ""
    """The agent's step: `step-7-12` in a handoff at step 7, or `step-agent-1` with no playbook."""
    kind: Literal["action", "sign_in", "back", "tab", "look", "unnamed"] = "action"
    """`unnamed` is input that no step could give, such as a script's."""
    action: Action | None = None
    """The action with literal texts, except `${secret.NAME}`. Use `control`, not its target."""
    control: Control | None = None
    to: Control | None = None
    """Where a drag ended."""
    before: PageSnapshot = PageSnapshot()
    after: PageSnapshot = PageSnapshot()
    sent: tuple[Sent, ...] = ()
    failed: bool = False
    value: str | None = None
    """What a `read` gave, or the name of a downloaded file."""
    dialogs: tuple[str, ...] = ()
    """The texts of the native dialogs that were accepted."""
    closed_its_tab: bool = False

    @property
    def moved(self) -> bool:
        return (self.before.url, self.before.document) != (self.after.url, self.after.document)

    @property
    def name(self) -> str:
        return self.control.name if self.control else ""

    @property
    def searches(self) -> bool:
        return isinstance(self.action, Fill) and bool(self.control and self.control.searches)

    @property
    def enters(self) -> bool:
        """Whether the action sets the value of a form field."""
        return isinstance(self.action, Fill | Select | Tick | Upload) and not self.searches

    @property
    def text(self) -> str | None:
        """The text that the action typed or chose."""
        match self.action:
            case Fill(text=text) | Select(option=text) | Upload(file=text) | Click(answer=text):
                return text
        return None

    def doing(self, action: Action, **changes: object) -> "RecordedAction":
        """A copy with another action, and with any other changes."""
        return self.model_copy(update={"action": action, **changes})


def opening(page: PageSnapshot) -> RecordedAction:
    """A recorded action that opens the page by its URL."""
    return RecordedAction(action=Open(url=page.url), before=PageSnapshot(tab=page.tab), after=page)
