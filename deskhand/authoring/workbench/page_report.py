"""Describes the page to an author, with each control as a step that works when it is pasted."""

from collections.abc import Collection, Mapping, Sequence

from deskhand.authoring.workbench.replies import ControlReport, PageReport, TableReport
from deskhand.browser.authoring.pointing import pointed_at
from deskhand.browser.authoring.targets_on_show import ShownControl, ShownTable, targets_on_show
from deskhand.browser.recording.snapshots import take_snapshot
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.templates import literal
from deskhand.runs.learning.trail import PageSnapshot
from deskhand.runs.learning.yaml_writer import mapping, scalar, target_text


async def page_report(
    session: Session, words: Sequence[str], known: Collection[object] = (), text: str = ""
) -> PageReport:
    """`known` is what `contents_of` gave for the last report. With `text`, only what has it is listed."""
    shown = await targets_on_show(session, [text] if text else words)
    page = await take_snapshot(session, []) or PageSnapshot()

    def has_text(*texts: str) -> bool:
        return text.casefold() in " ".join(texts).casefold()

    def reports(controls: Sequence[ShownControl]) -> list[ControlReport]:
        details = {step_for(each): _detail(each) for each in controls}
        return [
            ControlReport(step=step, detail=said, new=step not in known) for step, said in details.items()
        ]

    def table_report(table: ShownTable) -> TableReport:
        columns = ", ".join(scalar(literal(name), bracketed=True) for name in table.columns if name)
        return TableReport(
            step=f"read_table: [{columns}], as: rows",
            controls=tuple(reports(table.controls)),
            new=(table.columns, table.rows) not in known,
            **table.model_dump(exclude={"controls"}),
        )

    tables = map(table_report, shown.tables)
    return PageReport(
        url=session.scrubber.text(session.driver.url),
        headings=tuple(dict.fromkeys(page.headings)),
        messages=tuple(message.text for message in page.messages),
        dialog=page.dialog,
        controls=tuple(each for each in reports(shown.controls) if has_text(each.step, each.detail)),
        tables=tuple(
            each
            for each in tables
            if has_text(*each.columns, *sum(each.rows, ()), *(control.step for control in each.controls))
        ),
        more=shown.more,
    )


async def step_at(session: Session, point: tuple[float, float], words: Sequence[str]) -> ControlReport:
    """The step that works the control at this point, or that expects the text there."""
    found = await pointed_at(session, point, words)
    if not found:
        raise DeskhandError(Code.TARGET_NOT_FOUND, "Nothing is there that a step could name.")
    if isinstance(found, ShownControl):
        return ControlReport(step=step_for(found), detail=_detail(found))
    row = f", in_row: {_row(found.row)}" if found.row else ""
    return ControlReport(step=f"expect: {scalar(literal(found.text))}{row}")


def contents_of(page: PageReport) -> set[object]:
    return {*(each.step for each in page.controls), *((each.columns, each.rows) for each in page.tables)}


def step_for(control: ShownControl, value: str | None = None) -> str:
    """Writes a step for the control on one line. A field keeps its value, unless `value` is given."""
    locator, within = control.way.locator, control.way.within
    texts = {key: literal(text) for key, text in locator if isinstance(text, str)}
    options = {control.verb: target_text((locator.model_copy(update=texts),))}
    if key := {"fill": "with", "select": "option", "upload": "file"}.get(control.verb):
        current = control.value or next(iter(control.options), "" if key == "with" else key.upper())
        options[key] = scalar(value or literal(current))
    if within.row:
        options["in_row"] = _row(within.row)
    if within.region:
        options["in"] = scalar(literal(within.region))
    if within.dialog:
        options["in_dialog"] = "true"
    return ", ".join(f"{key}: {text}" for key, text in options.items())


def _row(cells: Mapping[str, str]) -> str:
    return mapping({literal(name): literal(text) for name, text in cells.items()})


def _detail(control: ShownControl) -> str:
    others = [each for each in control.options if each != (control.value or control.options[0])]
    is_named = control.name.casefold() in (control.way.locator.name or "").casefold()
    facts = [
        "" if is_named else control.name,
        "disabled" * control.disabled,
        control.type if control.type in ("password", "date", "time", "number", "datetime-local") else "",
        f"or {' | '.join(others)}" if others else "",
    ]
    return "; ".join(filter(None, facts))
