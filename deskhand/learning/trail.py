"""A trail: what was done in a browser, a footprint for each action. It is stored: add, never rename."""

from collections.abc import Collection
from typing import Literal

from deskhand.core.base_model import Model
from deskhand.core.results import WriteState
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks.steps import Action, Click, Fill, Locator, Open, Select, Tick, Upload, Within

LONGEST_TRAIL = 2_000


class CheckedTarget(Model):
    """A target that was tried on the page, and fitted this control alone."""

    locator: Locator
    within: Within = Within()


class TableRow(Model):
    cells: dict[str, str]
    twins: tuple[tuple[str, ...], ...] = ()
    """For the other rows, the columns in which they say the same."""
    locators: tuple[Locator, ...] = ()
    """Each fits the control alone within the row."""
    sole: str | None = None
    """Where the table has no other row: CSS for the control, which would fit one in each row."""

    def is_known_by(self, columns: Collection[str]) -> bool:
        return bool(columns) and not any(set(columns) <= set(twin) for twin in self.twins)


class Control(Model):
    key: str
    """Equal for two actions on one element."""
    role: str = ""
    name: str = ""
    ways: tuple[CheckedTarget, ...] = ()
    row: TableRow | None = None
    menu: bool = False
    """Its row is a menu's entry, and no record."""
    item: tuple[str, ...] = ()
    """The texts of the card or list entry that it lies in, where that is one of several."""
    href: str | None = None
    ids: tuple[str, ...] = ()
    """The parts of `href` that are others in the neighbouring rows."""
    field: str = ""
    """Its name in a form."""
    type: str = ""
    value: str = ""
    """What it held before the action."""
    searches: bool = False
    """It is a box to search or filter with."""
    invites: bool = False
    """The pointer is a hand over it, so it is a control whatever its role."""
    options: tuple[str, ...] = ()
    """Those of a short native list."""
    list: "Control | None" = None
    """The custom list that it opens, or whose box it is."""
    option: str | None = None
    """Its text, where it is an option of a custom list."""


class TableSnapshot(Model):
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...] = ()
    """The first few, and those that have a value of the directive."""
    count: int = 0
    links: dict[str, str] = {}
    """The names of the links in its first row, by their addresses."""


class PageMessage(Model):
    parts: tuple[str, ...]
    """Its texts. A link or a bold name in it is a part of its own."""
    bad: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.parts)


class PageSnapshot(Model):
    url: str = ""
    tab: int = 0
    document: str = ""
    state: str = ""
    """Equal where the page looks the same."""
    dialog: bool = False
    password: bool = False
    """It shows a field for a password or a one-time code."""
    invalid: bool = False
    """A field is marked as invalid."""
    headings: tuple[str, ...] = ()
    messages: tuple[PageMessage, ...] = ()
    tables: tuple[TableSnapshot, ...] = ()
    values: dict[str, str] = {}
    """What `read` would give, by name: fields, and values beside a caption."""
    search: str | None = None
    """The address that its search box opens, to be followed by the text."""
    search_box: str | None = None
    """That box's name."""
    menu: tuple[str, ...] = ()
    """The texts of the links and buttons in its header and navigation."""


class Sent(Model):
    write: Write
    state: WriteState
    http_status: int | None = None
    location: str | None = None
    unprompted: bool = False
    """It came with no input, so the page made it by itself."""

    @property
    def landed(self) -> bool:
        return self.state in ("answered", "confirmed")


class RecordedAction(Model):
    step: str = ""
    """The agent's seat: `step-7-12` in a handoff at step 7, and `step-agent-1` with no playbook."""
    kind: Literal["action", "sign_in", "back", "tab", "look", "unnamed"] = "action"
    """`unnamed` is input that no step could give, such as a script's."""
    action: Action | None = None
    """With literal texts, but for `${secret.NAME}`. Its target is of no use: `control` has the names."""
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
        """It gives a field of a form its value."""
        return isinstance(self.action, Fill | Select | Tick | Upload) and not self.searches

    @property
    def text(self) -> str | None:
        """What it typed or chose."""
        match self.action:
            case Fill(text=text) | Select(option=text) | Upload(file=text) | Click(answer=text):
                return text
        return None

    def doing(self, action: Action, **changes: object) -> "RecordedAction":
        return self.model_copy(update={"action": action, **changes})


def opening(page: PageSnapshot) -> RecordedAction:
    return RecordedAction(action=Open(url=page.url), before=PageSnapshot(tab=page.tab), after=page)
