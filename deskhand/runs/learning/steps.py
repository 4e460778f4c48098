"""Turns recorded actions into playbook steps, and checks that no step is tied to the recorded record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from deskhand.guardrails.writes.deeds import words_of
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Param
from deskhand.playbooks.templates import literal
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import (
    SECRET,
    Directive,
    Value,
    completes,
    looks_like_data,
    param_for,
    whole_words,
)
from deskhand.runs.learning.params import label_of
from deskhand.runs.learning.targets import (
    ChosenTarget,
    choose_target,
    has_the_records_words,
    literal_texts,
    remainder,
)
from deskhand.runs.learning.trail import Control, PageSnapshot, RecordedAction
from deskhand.runs.learning.writes import creates, has_effect, writes_of

_BY_JUDGEMENT = re.compile(
    r"\b((new|lat|old|earli|larg|bigg|small|high|low|cheap|near|long|short)est|most|least|recent|one of"
    r"|(first|last|next|top)(?! (name|day|week|month|quarter|year)))\b",
    re.IGNORECASE,
)


@dataclass
class BuiltStep:
    """A playbook step, with the recorded action that it was built from."""

    step: s.Action
    source: RecordedAction
    picks: bool = False
    """Whether a value of the job selects the record in this step."""
    fixed: str | None = None
    """The record that this step would select in every run, if there is one."""


@dataclass
class StepBuilder:
    """Builds steps that use values by name. Problems are added to the directive's faults."""

    addresses: Addresses
    may_add_params: bool = True
    may_drop_regions: bool = False
    """Whether a target may be tried without a region that is named after the job's record."""
    built: list[BuiltStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def directive(self) -> Directive:
        return self.addresses.directive

    def make(self, path: Sequence[RecordedAction]) -> list[BuiltStep]:
        for at, each in enumerate(path):
            if each.action is None or each.kind == "unnamed":
                self.directive.faults.append(
                    "Part of the job was done by a script or by coordinates that no step can name. "
                    "Do it once with --mode dom, or record it."
                )
            elif not (self._changes_nothing(each) or self._hovers_by_chance(each)):
                self._add(each, each.action, path[at + 1 :])
        return self.built

    def _changes_nothing(self, recorded: RecordedAction) -> bool:
        """Whether the action only entered the value that the field already had."""
        control, text = recorded.control, recorded.text
        if not (control and text and recorded.enters) or control.value != text or writes_of(recorded):
            return False
        if known := self.directive.known(text):
            return any(each.picks and known.name in names(each.step) for each in self.built)
        return text[:5].casefold() not in self.directive.text.casefold()

    def _hovers_by_chance(self, recorded: RecordedAction) -> bool:
        """Whether the action hovered over an unrelated control. A dry run shows if it was needed."""
        if not (isinstance(recorded.action, s.Hover) and recorded.control):
            return False
        choice = choose_target(recorded.control, self.addresses, searched=True)
        return not choice or bool(choice.fixed and not self.directive.says(choice.fixed))

    def _add(self, recorded: RecordedAction, action: s.Action, rest: Sequence[RecordedAction]) -> None:
        choice = ChosenTarget(())
        changes: dict[str, object] = {"id": "", "checks": (), "timeout": None, "within": s.Within()}
        if isinstance(action, s.Open | s.Request):
            address = self.addresses.of(action.url if "//" in action.url else recorded.after.url)
            valued = bool(names(address.template.partition("?")[0]))
            choice = ChosenTarget((), picks=valued, fixed=", ".join(address.ids) or None)
            changes["url"] = address.template
        elif hasattr(action, "target"):
            choice = self._target_for(recorded, action, "control")
            changes |= {"target": choice.target, "within": choice.within}
        match action:
            case s.Fill():
                known = self.directive.known(action.text)
                text = self._entry(recorded, action.text, rest)
                changes |= {"text": text, "format": known and known.format_of(action.text)}
                changes["secret"] = bool(SECRET.search(text))
            case s.Select():
                changes["option"] = self._entry(recorded, action.option, rest)
            case s.Upload():
                changes["file"] = self._file(action.file)
            case s.Click() | s.Press() | s.Download():
                changes["confirm"] = bool(recorded.dialogs)
                if isinstance(action, s.Click):
                    asked = recorded.dialogs and action.answer
                    changes["answer"] = self._entry(recorded, asked, rest) if asked else None
                if isinstance(action, s.Download):
                    changes["file"] = literal(name) if (name := _uploaded_later(recorded, rest)) else None
            case s.Drag():
                changes["to"] = self._target_for(recorded, action, "to").target
            case s.Read():
                changes["store_as"] = self._stored(action.store_as, recorded.value or "")
            case s.ReadTable():
                changes["store_as"] = self._stored(action.store_as or "rows", "")
                changes["columns"] = tuple(map(literal, action.columns))
            case s.Request():
                changes["json_body"] = self._json(recorded, action.json_body, "value")
                changes["store_as"] = self._stored("answer", "") if action.method == "GET" else None
        self.built.append(BuiltStep(action.model_copy(update=changes), recorded, choice.picks, choice.fixed))

    def _target_for(self, recorded: RecordedAction, action: s.Action, which: str) -> ChosenTarget:
        control = getattr(recorded, which)
        searched = any(_searches(each) for each in since_last_open(self.built))
        chosen = bool(control) and _is_the_chosen_records(control, self.built)
        arrival = _arrival(self.built)
        picked = names(arrival.step) if arrival and arrival.picks else set()
        if choice := control and choose_target(
            control, self.addresses, searched=searched, chosen=chosen, picked=picked
        ):
            return self._for_any_record(choice) if chosen and not control.row else choice
        what = f'{control.role} "{control.name}"' if control else "control"
        self.directive.faults.append(
            f"No name fits only the {what} of a {action.verb} step on {recorded.before.url}. "
            "Write that step by hand, with css or nth."
        )
        return ChosenTarget((s.Locator(name=literal(control.name if control else "") or "?"),))

    def _for_any_record(self, choice: ChosenTarget) -> ChosenTarget:
        """On the record's own page a region picks no record, so a name that fits one control is enough."""
        region = choice.within.region
        if not has_the_records_words(region, self.directive):
            return choice
        if self.may_drop_regions:
            return replace(choice, within=s.Within(dialog=choice.within.dialog), picks=False)
        self.notes.append(
            f'Step {len(self.built) + 1} looks in "{region}". It fails for a record whose page has other '
            "words there. If they differ, choose the control with nth or css."
        )
        return choice

    def _stored(self, name: str, text: str) -> str:
        if not self.may_add_params:  # In a repair, the playbook's later steps know it by this name.
            return name
        return self.directive.add(name, text, None, entered=True).name

    def _file(self, name: str) -> str:
        if any(isinstance(each.step, s.Download) and each.source.value == name for each in self.built):
            return literal(name)
        known = self.directive.known(name) or self._ask_for("file", name, Param(type="file"))
        return f"${{{known.name}}}" if known else literal(name)

    def _json(self, recorded: RecordedAction, value: JsonValue, key: str) -> JsonValue:
        match value:
            case dict():
                return {literal(name): self._json(recorded, each, name) for name, each in value.items()}
            case list():
                return [self._json(recorded, each, key) for each in value]
            case bool() | None:
                return value
        template = self._entry(recorded, str(value), (), key)
        return template if names(template) or isinstance(value, str) else value

    def _entry(
        self, recorded: RecordedAction, text: str, rest: Sequence[RecordedAction], label: str = ""
    ) -> str:
        """The template for an entered text. A text that the directive lacks may become a new param."""
        directive, label = self.directive, label or label_of(recorded, self.directive)
        if known := directive.known(text):
            return f"${{{known.name}}}"
        if recorded.searches or (rest and not rest[0].enters and completes(text, rest[0].name)):
            whole = next((v for v in directive.values if v.param and completes(text, v.text)), None)
            if whole:
                return f"${{{whole.name}}}"
        chooses = isinstance(recorded.action, s.Select)
        template = directive.template(text, finds=chooses)
        if self._may_be_the_records(remainder(template), recorded) and not directive.says(text):
            asked = self._ask_for(label or "text", text, param_for(text) if chooses else Param())
            return f"${{{asked.name}}}" if asked else template
        if self.may_add_params and recorded.enters and not (chooses or names(template)) and text.strip():
            return f"${{{directive.add(label, text, Param(default=literal(text)), entered=True).name}}}"
        return template

    def _may_be_the_records(self, text: str, recorded: RecordedAction) -> bool:
        """Whether a text that the directive does not have could be right for this record alone."""
        control, values = recorded.control, self.directive.values
        if (control and control.options and not looks_like_data(text)) or text.strip() in ("", "0", "1"):
            return False
        squeezed = words_of(text).replace(" ", "")
        if any(v.span and len(v.text) > 3 and words_of(v.text).replace(" ", "") in squeezed for v in values):
            return True
        if all(each.entered for each in values) and not any(each.picks or each.fixed for each in self.built):
            return False
        if looks_like_data(text):
            return True
        rows = [each.source.control.row for each in self.built if each.source.control]
        record = " ".join(cell for row in rows if row for cell in row.cells.values() if " " in cell)
        capitals = re.findall(r"(?<=\w )[A-Z]\w+|^[A-Z]\w+(?= [A-Z])", text)
        return any(whole_words(word).search(record) for word in capitals)

    def _ask_for(self, label: str, text: str, param: Param) -> Value | None:
        if not self.may_add_params:
            self.directive.faults.append(f'"{text[:80]}" was entered, and is none of the playbook\'s values.')
            return None
        value = self.directive.add(label, text, param, entered=True)
        self.notes.append(
            f'"{text[:80]}" is not in the directive, and may be right for this job alone. '
            f"So each run must give {value.name}. If it never changes, give the param a default."
        )
        return value


def _uploaded_later(download: RecordedAction, rest: Sequence[RecordedAction]) -> str | None:
    again = any(isinstance(each.action, s.Upload) and each.text == download.value for each in rest)
    return download.value if again else None


def _searches(built: BuiltStep) -> bool:
    step = built.step
    return bool(names(step.url) if isinstance(step, s.Open) else built.source.searches and names(step))


def _arrival(built: Sequence[BuiltStep]) -> BuiltStep | None:
    """The step that led to the current page."""
    return next((each for each in reversed(built) if each.source.moved), None)


def _is_the_chosen_records(control: Control, built: Sequence[BuiltStep]) -> bool:
    """Whether the control is on the page of a picked record, or in a menu just opened in its row."""
    if not control.row:
        arrival = _arrival(built)
        return bool(arrival and arrival.picks and not control.item)
    opener = (
        built[-1].source.control
        if built and built[-1].picks and isinstance(built[-1].step, s.Click)
        else None
    )
    if not (opener and opener.row) or built[-1].source.moved:
        return False
    before, now = (" ".join(row.cells.values()) for row in (opener.row, control.row))
    return bool(whole_words(control.name).search(now)) and not whole_words(control.name).search(before)


def since_last_open(built: Sequence[BuiltStep]) -> Sequence[BuiltStep]:
    return built[max((at for at, each in enumerate(built) if isinstance(each.step, s.Open)), default=0) :]


def shows(page: PageSnapshot, value: Value) -> bool:
    texts = (*page.headings, *page.values.values())
    return value.is_distinctive and any(whole_words(value.text).search(text) for text in texts)


def require_unbound(built: Sequence[BuiltStep], directive: Directive, notes: list[str]) -> None:
    """Adds a fault for each step that would go to the same record in every run.

    A step that only passes through a fixed record, such as a folder, gets a note instead.
    """
    word = _BY_JUDGEMENT.search(remainder(directive.pattern(_all(directive))))
    judged = (
        f'"{word[0]}"'
        if word
        else "it only describes its record" * bool(directive.plan and directive.plan.described)
    )
    writes = any(writes_of(each.source) and not isinstance(each.step, s.Download) for each in built)
    if judged and writes and not any(each.picks or each.fixed for each in built):
        directive.faults.append(
            f"The directive leaves a choice to judgement ({judged}), and steps would repeat the choice "
            "that was made this once. Name the record in the directive."
        )
    for at, each in enumerate(built):
        if not each.fixed or (not isinstance(each.step, s.Open) and directive.may_identify(each.fixed)):
            continue
        end = next((n for n in range(at, len(built)) if has_effect(built[n].source)), len(built) - 1)
        goal = built[end].source
        is_the_record = any(shows(each.source.after, value) for value in directive.values if value.span)
        on_the_way = any(later.picks for later in built[at + 1 : end + 1])
        plan = directive.plan
        adds = any(map(creates, writes_of(goal))) or bool(plan and plan.creates and not plan.records)
        named = isinstance(each.step, s.Open) or not looks_like_data(each.fixed)
        unused = directive.atoms()
        if not (is_the_record or judged) and (on_the_way or (adds and named and not unused)):
            notes.append(f'Step {at + 1} goes to "{each.fixed}" in every run.')
        else:
            directive.faults.append(
                f'Step {at + 1} goes to the record "{each.fixed}", and no value of the job leads there, '
                "so every run would go to that same record. "
                "Name the record in the directive, and reach it by a search or from its list."
            )


def require_no_literal_record(
    built: Sequence[BuiltStep], params: Sequence[Value], directive: Directive
) -> None:
    """Adds a fault for each target that spells out the job's record, although a param stands for it."""
    records = [each for each in params if not each.entered or directive.is_planned_record(each.text)]
    for at, each in enumerate(built):
        for record in records:
            if any(map(whole_words(record.text).search, literal_texts(each.step))):
                directive.faults.append(
                    f'Step {at + 1} looks for "{record.text}" whatever {record.name} is, so every run would '
                    f"go to that same record. Write that step by hand, with ${{{record.name}}}."
                )


def _all(directive: Directive) -> set[str]:
    return {value.name for value in directive.values}
