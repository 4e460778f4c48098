"""Binds each of the agent's writes to the plan: to its record, its values and its deed.

There are three questions, in this order. Is the write made on a record of the plan? Does it contradict the
plan's values? Does the plan ask for what it does? Nothing here does I/O, and no word list allows a write.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

from pydantic import JsonValue

from deskhand.core.base_model import Model
from deskhand.core.job_plans import Bound, Deed, JobPlan
from deskhand.guardrails.writes import naming
from deskhand.guardrails.writes.deeds import MOVES_MONEY, deeds_asked, deeds_of, is_command, words_of
from deskhand.guardrails.writes.ledger import Entry
from deskhand.guardrails.writes.types import Cause, Entered, Place, Write

_ID_FIELD = re.compile(r"id|pks?|uuid")
_NEW = {"add", "new", "create"}


class Binding(Model):
    """The plan that an agent's writes must be tied to."""

    plan: JobPlan
    directive: str
    named: tuple[str, ...] = ()
    """The records that the agent has named, where the directive only describes them."""
    asks_person: bool = False
    """The agent has asked that a person decide about a write that is not tied to the plan."""

    @property
    def records(self) -> tuple[str, ...]:
        return self.named if self.plan.described else (*self.plan.records, *self.named)

    @property
    def most_records(self) -> int:
        return max(self.plan.count or 1, len(self.plan.records))

    @property
    def deeds(self) -> set[Deed]:
        return deeds_asked(self.plan.deeds, self.directive)

    def on_a_persons_word(self) -> Bound:
        """Returns the tie of a write that a person has taken for the job."""
        return Bound(records=self.records, values=self.plan.values)

    def calls_for(self, label: str) -> bool:
        """Whether a control or an option with this label is what the job asks for."""
        if any(naming.has_words(label, each) for each in (*self.plan.labels, *self.plan.values)):
            return True
        order = naming.plain(self.directive)
        for given in (*self.plan.values, *self.plan.records):
            order = order.replace(naming.plain(given), " ")
        # Only the first clause is read, since a later one may say what not to do.
        order = re.split(r"[,;.!](?:\s|$)", order)[0]
        verbs = [" ".join(naming.words_in(each)[:1]) for each in (label, order)]
        return naming.has_words(*verbs) or naming.has_words(order, label)


@dataclass(frozen=True)
class Unasked:
    """The write is on the plan's record, but the plan does not ask for what it does."""

    bound: Bound
    risky: bool
    """It looks like a risky deed, or it is a form. A script's other requests are often only reads."""


@dataclass(frozen=True)
class Unbound:
    """The write is not tied to the plan."""

    why: str
    own: bool


def bind_to_plan(
    write: Write, binding: Binding, earlier: Sequence[Entry], locale: str | None, *, unprompted: bool
) -> Bound | Unasked | Unbound:
    """`earlier` are the run's writes that may have landed. An `unprompted` write came with no input."""
    return _Candidate(write, write.cause or Cause(), binding, earlier, locale, unprompted).verdict()


@dataclass(frozen=True)
class _Candidate:
    write: Write
    cause: Cause
    binding: Binding
    earlier: Sequence[Entry]
    locale: str | None
    unprompted: bool

    def verdict(self) -> Bound | Unasked | Unbound:
        plan, own = self.binding.plan, self._is_own
        if why := self._wrong_record() or self._wrong_value():
            return Unbound(why, own)
        deeds, carried = deeds_of(self.write), self._carried_values
        words = [each for each in self._missing_values if not _is_exact(each)]
        bound = Bound(records=self._records, values=(*carried, *self._standing_for(words)), own=own)
        unasked = deeds - self.binding.deeds
        called_for = bool(deeds) or any(map(self.binding.calls_for, self._labels))
        redraws = own and (self._is_search or bool(carried and self._entered))
        if not unasked and (called_for or redraws or self._is_planned_edit()):
            return bound
        if own:
            return Unbound("it is the page's own request, and no part of the job", own)
        if plan.values and not (carried or self._entered or unasked):
            return Unbound(f"it carries none of the job's values ({_listed(plan.values)})", own)
        return Unasked(bound, risky=bool(unasked) or self.write.kind == "page")

    # What the write was made from.

    @property
    def _is_search(self) -> bool:
        searches = bool(self._entered) and all(each.kind == "search" for each in self._entered)
        return searches and not self.cause.place.rows and self.cause.place.submits != "other"

    @property
    def _is_own(self) -> bool:
        """Whether the write may be the page's own: a redraw, a search or telemetry."""
        if self.cause.by == "input" or self.write.kind == "beacon" or self._is_search:
            return True
        is_scripts = self.write.kind != "page" and self.cause.by == "press"
        return (self.unprompted and self.write.kind != "page") or (is_scripts and not self._is_specific)

    @property
    def _is_specific(self) -> bool:
        """Whether the request itself says what it changes. Telemetry that a click sets off does not."""
        write, place = self.write, self.cause.place
        if write.method not in ("POST", "WS") or write.operation or naming.ids_in(write.url):
            return True
        ids = {*naming.ids_in(place.address), *naming.ids_in(place.link), *self.binding.records}
        has_id = any(map(_is_id_field, write.fields)) or any(
            naming.is_record(text, each) for text in self._texts for each in ids
        )
        ending = "".join(naming.segments_in(write.url)[-1:])
        says_deed = deeds_of(write.model_copy(update={"cause": None})) or self.binding.calls_for(ending)
        return bool(has_id or self._entered or says_deed)

    @cached_property
    def _texts(self) -> list[str]:
        return [text for texts in self.write.fields.values() for text in texts]

    @cached_property
    def _entered(self) -> list[Entered]:
        """What the agent entered, as far as this write sends it."""

        def is_sent(each: Entered) -> bool:
            # A form leaves out a box that was cleared, and so carries no sign of that input.
            has_input = self.write.carries_input or (each.kind == "chosen" and self.cause.filled)
            is_here = has_input and each.address == self.cause.place.address
            in_text = each.text and any(
                naming.has_value(text, each.text, self.locale) for text in self._texts
            )
            return bool(each.field in self.write.fields or in_text or (is_here and each.kind != "search"))

        return [each for each in self.cause.entered if is_sent(each)]

    @cached_property
    def _choices(self) -> list[Entered]:
        return [each for each in self._entered if each.kind == "chosen" and not is_command(each.field)]

    @cached_property
    def _chosen_commands(self) -> list[str]:
        """The options that say what the write does, as in a list of bulk actions."""
        return [each.text for each in self._entered if each.kind == "chosen" and is_command(each.field)]

    @cached_property
    def _labels(self) -> list[str]:
        """The names of what the write does: its controls, command and switch, and the end of its address."""
        commands = [text for name, texts in self.write.fields.items() if is_command(name) for text in texts]
        before, last = ["", "", *naming.segments_in(self.write.url)][-2:]
        is_nameless = self.cause.by != "input" and not any(self.cause.controls)
        is_one_records = before in naming.ids_in(self.write.url) or self._confirms_a_rows_link
        ending = [last] if is_nameless or is_one_records else []
        return [
            *(self._chosen_commands or self.cause.controls),
            *commands,
            *ending,
            *self._switches,
            self.write.operation or "",
        ]

    @property
    def _confirms_a_rows_link(self) -> bool:
        """Whether a form is sent to the address of the link in a row that led to it, whatever its id."""
        links = [place.link.partition("?")[0] for place in self.cause.earlier[-1:] if place.rows]
        return links == [self.write.route[1]] and self.cause.place.submits != "other"

    @property
    def _switches(self) -> list[str]:
        """The state that the request's only field sets. A toggle is often labelled with its old state."""
        match [(name, texts) for name, texts in self.write.fields.items() if not _is_id_field(name)]:
            case [(name, ["true"])]:
                return [name]
            case [(name, ["false"])]:
                return [f"{prefix}{word}" for word in naming.words_in(name)[-1:] for prefix in ("un", "de")]
        return []

    # The record.

    @cached_property
    def _records(self) -> tuple[str, ...]:
        """The plan's records that the write is made on."""
        records, place = self.binding.records, self.cause.place
        if in_address := [each for each in records if naming.is_in_path(each, self.write.url)]:
            return tuple(in_address)
        if place.rows:
            by_row = [[each for each in records if _row_names(row, each)] for row in place.rows]
            if all(by_row):
                return tuple(dict.fromkeys(each for found in by_row for each in found))
            if any(by_row) or not naming.ids_in(place.address):  # Else they are a table on a record's page.
                return ()
        found = [each for each in records if self._fields_name(each) or _heading_names(place, each)]
        return tuple(
            found if found and not self._is_addressed_to_another() else self._records_that_led_here()
        )

    def _is_addressed_to_another(self) -> bool:
        """Whether the write's address has an id that its page does not vouch for."""
        here, by_script = naming.ids_in(self.cause.place.address), self.cause.by == "script"
        return any(
            part not in here
            and (by_script or before in here.values() or naming.has_shape_of(part, self.binding.records))
            for part, before in naming.ids_in(self.write.url).items()
        )

    def _fields_name(self, record: str) -> bool:
        on_a_record = self._is_on_existing_record
        typed = [each.text for each in self._entered if each.kind != "chosen"]
        # To type a record's name into another record does not make that one the plan's.
        if on_a_record and any(naming.is_record(text, record) for text in typed):
            return False
        # A list sends its search along with the rows that are ticked.
        searched = {name for name, _ in parse_qsl(urlsplit(self.write.url).query) if not _is_id_field(name)}
        fields = [
            text
            for name, texts in self.write.fields.items()
            if name not in searched
            and not (on_a_record and naming.is_short(naming.key_of(record)) and not _is_id_field(name))
            for text in texts
        ]
        chosen = any(naming.says(each.text, naming.key_of(record)) for each in self._choices)
        return chosen or any(naming.is_record(text, record) for text in fields)

    def _records_that_led_here(self) -> list[str]:
        """The record of an earlier page or row with the same id, or of the form that this one confirms."""
        ids = naming.ids_in(self.write.url).items()
        for place in reversed(self.cause.earlier):
            if ids and ids <= naming.ids_in(place.link or place.address).items():
                found = [
                    each
                    for each in self.binding.records
                    if (_row_names(place.rows[0], each) if place.rows else _heading_names(place, each))
                ]
                if found and (place.link or not place.rows):
                    return found
        for last in [each for each in self.earlier if each.bound and not each.bound.own][-1:]:
            confirms = last.write.kind == "page" and not last.location and last.write.url == self.write.url
            shared = self.write.fields.keys() & last.write.fields.keys()
            if last.bound and confirms and all(self.write.fields[n] == last.write.fields[n] for n in shared):
                return [*last.bound.records]
        return []

    @cached_property
    def _is_on_existing_record(self) -> bool:
        has_id = any(_is_id_field(name) and any(texts) for name, texts in self.write.fields.items())
        parts, ids = naming.segments_in(self.write.url), naming.ids_in(self.write.url)
        # The id in the address of a new record is its parent's.
        overwrites = any(each.before for each in self._typed)
        is_new = _NEW & {*parts} or (
            self.binding.plan.creates and not overwrites and parts[-1:] != [*ids][-1:]
        )
        return has_id or bool(ids and not is_new) or bool(self.cause.place.rows)

    def _wrong_record(self) -> str | None:
        binding, rows = self.binding, len(self.cause.place.rows)
        if self._records:
            too_many = rows > binding.most_records and not naming.ids_in(self.cause.place.address)
            return f"it is for {rows} rows, and the job is for {binding.most_records}" if too_many else None
        if binding.records:
            return f"neither it nor its row or heading names the job's record ({_listed(binding.records)})"
        if binding.plan.described or self._is_on_existing_record:
            return "the job does not name this record. If it is the one meant, say so with name_record first"
        return None

    # The values.

    @cached_property
    def _carried_values(self) -> tuple[str, ...]:
        def is_carried(value: str) -> bool:
            texts = [each.text for each in self._entered]
            # On a form that the agent filled, a number in a field that it left alone is there by chance.
            if not (self._typed and naming.amounts_of(value)):
                texts += self._texts
            return any(naming.has_value(text, value, self.locale) for text in texts)

        return tuple(filter(is_carried, self.binding.plan.values))

    @cached_property
    def _sent_before(self) -> list[Bound]:
        """What the job's earlier writes to the same records were bound by."""
        bounds = (each.bound for each in self.earlier if each.bound and not each.bound.own)
        return [each for each in bounds if set(each.records) >= set(self._records)]

    @cached_property
    def _missing_values(self) -> list[str]:
        known = {*self._carried_values, *(value for each in self._sent_before for value in each.values)}
        return [each for each in self.binding.plan.values if each not in known]

    @cached_property
    def _typed(self) -> list[Entered]:
        return [each for each in self._entered if each.kind == "typed" and "${secret." not in each.text]

    @cached_property
    def _foreign(self) -> list[Entered]:
        """The typed texts that the job does not give."""
        given = (*self.binding.plan.values, *self.binding.records)

        def is_given(text: str) -> bool:
            in_directive = not naming.amounts_of(text) and naming.says(self.binding.directive, text)
            return in_directive or any(
                naming.has_value(text, each, self.locale) or naming.is_record(text, each) for each in given
            )

        return [each for each in self._typed if each.text != each.before and not is_given(each.text)]

    def _standing_for(self, words: Sequence[str]) -> list[str]:
        """The values that an option or the button stands for. A plan cannot know the site's own words."""
        labelled = [each for each in words if any(naming.has_words(label, each) for label in self._labels)]
        if self.binding.plan.creates:  # A plan may give the place of a new record, such as its project.
            headings = set(map(naming.plain, self.cause.place.headings))
            labelled += [each for each in words if each not in labelled and naming.plain(each) in headings]
        unknown = [
            each
            for each in self._choices
            if not any(naming.has_value(each.text, given, self.locale) for given in self._carried_values)
        ]
        spare = len(unknown) + (not self._entered and any(map(self.binding.calls_for, self._labels)))
        return [*labelled, *[each for each in words if each not in labelled][:spare]]

    def _wrong_value(self) -> str | None:
        plan, missing = self.binding.plan, self._missing_values
        for choice in self._entered:
            wanted = [each for each in choice.options if each != choice.before and self._is_wanted(each)]
            if wanted and choice.text and not self._is_wanted(choice.text):
                return f'"{choice.text}" was chosen, and the job asks for "{wanted[0]}"'
        amounts = [each for each in plan.values if naming.amounts_of(each)]
        if amounts and deeds_of(self.write) & MOVES_MONEY and not set(amounts) & set(self._carried_values):
            return f"it does not carry the job's amount ({_listed(amounts)})"
        for each in self._foreign:
            is_amount = bool(naming.amounts_of(each.text))
            instead = [value for value in missing if bool(naming.amounts_of(value)) == is_amount]
            if instead and (is_amount or not (plan.derives or self._choices)):
                return f'it carries "{each.text[:80]}", and not the job\'s {_listed(instead)}'
            if each.before and not (plan.derives or plan.creates):
                return (
                    f'it changes "{each.before[:80]}" to "{each.text[:80]}", which the job does not ask for'
                )
        return None

    def _is_wanted(self, option: str) -> bool:
        return self.binding.calls_for(option) or any(
            naming.has_value(option, each, self.locale) or naming.is_record(option, each)
            for each in (*self.binding.plan.values, *self.binding.records)
        )

    # The deed.

    def _is_planned_edit(self) -> bool:
        """Whether the write only saves what the job has still to enter."""
        plan = self.binding.plan
        if self.cause.place.submits == "other" or self._chosen_commands:
            return False
        if plan.derives and self._entered:
            return True
        sent = {value for each in self._sent_before for value in each.values}
        again = len(self._sent_before) < self.binding.most_records and not self._records
        fresh = [each for each in self._carried_values if again or each not in sent]
        if any(self._entered or not naming.is_short(each) for each in fresh):
            return True
        if plan.values:
            return bool(self._choices and self._missing_values)
        makes_record = plan.creates and any(each not in self._foreign for each in self._typed)
        return bool(self._choices or makes_record) and not self._sent_before


def _is_exact(value: str) -> bool:
    """Whether no other wording can stand for the value, as for an amount, a date or an address."""
    return bool(re.search(r"[\d@]", value))


def _is_id_field(name: str) -> bool:
    return bool(_ID_FIELD.fullmatch(words_of(name.rpartition(".")[2])))


def _row_names(cells: Sequence[str], record: str) -> bool:
    """A later cell must be the record and no more, since a note may mention another record."""
    key = naming.key_of(record)
    # In the row `12014 | Replaces 12013`, the first number of that shape is the row's own.
    alike = (cell for cell in cells if naming.has_shape_of(naming.key_of(cell), [record]))
    if not naming.is_record(next(alike, record), record):
        return False
    whole = cells[:2] if naming.is_short(key) else cells
    return any(naming.is_record(cell, record) for cell in whole) or naming.says("".join(cells[:1]), key)


def _heading_names(place: Place, record: str) -> bool:
    return any(naming.says(each, naming.key_of(record)) for each in place.headings)


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(f'"{each[:80]}"' for each in [*texts][:5])


def records_in(params: Mapping[str, JsonValue], binding: Binding) -> list[str]:
    """Returns the plan's records that a playbook's params name."""
    return [each for each in binding.records if any(naming.is_record(t, each) for t in _leaves(params))]


def why_params_are_unbound(params: Mapping[str, JsonValue], binding: Binding) -> str | None:
    """Returns why a playbook that writes may not be run with these params, or None."""
    if binding.records and not records_in(params, binding):
        return f"no param names the job's record ({_listed(binding.records)})"
    if binding.plan.described and not binding.records:
        return "the job does not name its record. Say which it is with name_record first"
    given = naming.amounts_in(" ; ".join([binding.directive, *binding.plan.values, *binding.records]))
    amounts = [each for each in binding.plan.values if naming.amounts_of(each)]
    for text in _leaves(params) if amounts else ():
        if naming.amounts_of(text) and not naming.amounts_of(text) & given:
            return f'it has "{text}", and not the job\'s {_listed(amounts)}'
    return None


def _leaves(params: Mapping[str, JsonValue]) -> list[str]:
    return [str(item) for each in params.values() for item in (each if isinstance(each, list) else [each])]
