"""Completes a draft with the compiler of `learn` and `record`: its params, checks, `may_write` and heading.

The author's steps stay as they are. The compiler only adds to them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from deskhand.authoring.workbench.draft import Draft, DraftStep
from deskhand.authoring.workbench.requests import RequestBook
from deskhand.authoring.yaml_edits import Item
from deskhand.guardrails.writes.patterns import fits
from deskhand.guardrails.writes.types import Write
from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Param, Playbook, WriteRule
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import literal, names, roots
from deskhand.runs.learning import skipping
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.checks import feedback_for
from deskhand.runs.learning.directive import Directive, Value, param_for
from deskhand.runs.learning.done_when import Proof, TableProbe, proofs_for
from deskhand.runs.learning.headings import patterns_for
from deskhand.runs.learning.may_write import rules_for, url_for_any_value
from deskhand.runs.learning.params import find_values
from deskhand.runs.learning.shortcuts import record_ids
from deskhand.runs.learning.steps import BuiltStep
from deskhand.runs.learning.trail import RecordedAction, Sent
from deskhand.runs.learning.writes import standing_messages, writes_of
from deskhand.runs.learning.yaml_writer import param_text, rule_lines, scalar, step_lines
from deskhand.runs.steps import ENTERS_A_VALUE

_SMALL_REQUEST = 3


@dataclass
class Compiler:
    """Changes `draft`, which should be a copy. Call its methods in the order in which they are defined."""

    draft: Draft
    site: Site
    book: RequestBook
    values: dict[str, str]
    """The params' values in this session."""
    directive: Directive
    notes: list[str]
    built: list[BuiltStep] = field(default_factory=list)
    """The steps that were done, each with its action. `add_rules_and_checks` fills this."""

    def drop_detours(self, playbook: Playbook) -> None:
        """Leaves out the steps from an `open` to the next, if they had no effect and checked nothing."""
        legs: list[list[tuple[DraftStep, s.Step]]] = []
        for each, step in zip(self.draft.steps, playbook.steps, strict=True):
            legs += [[]] * (not legs or isinstance(step, s.Open))
            legs[-1] = [*legs[-1], (each, step)]

        def matters(each: DraftStep, step: s.Step) -> bool:
            moves_about = isinstance(step, (s.Open, s.Click, s.Press, s.Hover, s.Scroll, *ENTERS_A_VALUE))
            checks = isinstance(step, s.PageStep) and bool(step.has_checks or step.done_when)
            return bool(checks or not (moves_about and each.typed and each.performed) or self._sent(each))

        kept = [leg for leg in legs if any(matters(*pair) for pair in leg)]
        # A filter that one page sets may hold on the next, so steps that entered something stay.
        needed = legs[: legs.index(kept[-1])] if kept else legs
        kept += [leg for leg in needed if any(isinstance(step, ENTERS_A_VALUE) for _, step in leg)]
        if kept and (left := [step.id for leg in legs if leg not in kept for _, step in leg]):
            self.draft.steps = [each for leg in legs if leg in kept for each, _ in leg]
            self.notes.append(
                f"Left out, since they led to no write, read or check: steps {', '.join(left)}."
            )

    def find_params(self, playbook: Playbook) -> None:
        """Makes a param of each value that both the directive and the steps have. New params get types."""
        draft, directive, trail = self.draft, self.directive, self._trail()
        # A search box may look like any field. Its text then goes on to pick the record.
        picking = {text for each in trail if each.action for text in _texts_that_pick(each.action)}
        typed = {each.text for each in trail if each.enters} - picking
        for name, text in self.values.items():
            param = playbook.params[name]
            if name in draft.added_params and text not in typed:
                param = param_for(text)
            directive.values.append(Value(name, text, param, entered=text in typed))
            directive.place(directive.values[-1])
        find_values([each for each in trail if each.action], directive)
        for value in directive.values:
            value.entered &= value.text not in picking
        self.values = {value.name: value.text for value in directive.values}
        draft.steps, draft.done_when = ([*map(replace, part)] for part in (draft.steps, draft.done_when))
        for each in (*draft.steps, *draft.done_when):
            each.use_params(self.values)
        for value in sorted(directive.values, key=lambda value: value.span or (len(directive.text), 0)):
            if value.name in draft.added_params or value.name not in draft.params:
                draft.added_params.add(value.name)
                draft.declare(value.name, param_text(value.param or Param()))

    def add_rules_and_checks(
        self, playbook: Playbook, listed: Sequence[WriteRule]
    ) -> list[Proof | TableProbe]:
        """Adds what the writes need, and returns candidates for `done_when`. `listed` are the old rules."""
        draft, trail = self.draft, self._trail()
        finders = {value.name for value in self.directive.values if not value.entered}
        built = self.built
        owners: dict[int, BuiltStep] = {}
        for at, (each, step) in enumerate(zip(draft.steps, playbook.steps, strict=True)):
            for recorded in self._actions(each):
                assert recorded.action
                own = step if isinstance(step, s.PageStep) else recorded.action
                built.append(BuiltStep(own, recorded, picks=bool(names(own) & finders)))
                owners |= {at: built[-1]} if each.typed and own is step else {}
        picking = [each.source for each in built if each.picks]
        addresses = Addresses(self.site.url, self.directive, record_ids(picking, self.directive))

        def is_new(sent: Sent) -> bool:
            return not any(fits(rule.request, sent.write, self.book.origins) for rule in listed)

        sources = [each.source for each in built]
        for one in built:
            one.source = one.source.model_copy(update={"sent": tuple(filter(is_new, one.source.sent))})
        writes = [sent.write for one in built for sent in one.source.sent]
        rules = [self._tied(rule, writes, addresses) for rule in rules_for(built, (), addresses)]
        if draft.may_write is not None or writes or all(each.performed for each in draft.steps):
            draft.may_write = [*(draft.may_write or ()), *(Item.parse(rule_lines(r, "")) for r in rules)]
        for one, source in zip(built, sources, strict=True):
            one.source = source
        for at, one in owners.items():
            step, later = one.step, playbook.steps[at + 1 : at + 2]
            if self._was_sent(one.source) and not (
                step.checks or any(each.verb == "expect" for each in later)
            ):
                earlier = sources[: sources.index(one.source)]
                feedback = feedback_for(one.source, earlier, standing_messages(trail), addresses)
                step = step.model_copy(update={"checks": feedback.checks})
                if feedback.complaint:
                    self.notes.append(f'After step {at + 1} the site said: "{feedback.complaint}"')
            if step != playbook.steps[at]:
                added = Item.parse(step_lines(step, "")).node.mapping()
                draft.steps[at] = draft.steps[at].with_options(added | draft.steps[at].item.node.mapping())
        return proofs_for(built, trail, addresses) if any(map(self._was_sent, trail)) else []

    def add_skip_if_done(self, playbook: Playbook) -> None:
        """Adds it where it is safe. The author's choice stands, and an opened file's job is left alone."""
        if "skip_if_done" in self.draft.sections or not (playbook.may_write and playbook.done_when):
            return
        why = skipping.why_not_to_skip(playbook, self.built)
        if not why and not all(each.typed for each in self.draft.steps if self._sent(each)):
            why = "the playbook was written without it"
        if why:
            self.notes.append(f"{skipping.not_added(why)} To set it: skip_if_done true, and save again.")
        else:
            self.draft.set_skip_if_done(True)
            self.notes.append(f"{skipping.ADDED} To turn it off: skip_if_done false, and save again.")

    def add_heading(self, playbook: Playbook) -> tuple[str, ...]:
        """Drops the new params that nothing uses, and adds the directive. Returns its patterns."""
        used = roots([playbook.steps, playbook.may_write, playbook.done_when])
        for name in sorted(self.draft.added_params - used):
            self.draft.added_params.remove(name)
            self.draft.forget(name)
            self.notes.append(f'No step uses the param "{name}", so it is left out.')
        for name in sorted(self.draft.params.keys() - used):
            self.notes.append(f'No step uses the param "{name}", so its value has no effect on a run.')
        if not self.directive.text:
            return ()
        for atom in self.directive.atoms():
            self.notes.append(f'"{atom}" in the directive is no param. Only a job with that value matches.')
        pattern = self.directive.pattern(used)
        patterns = patterns_for(pattern, [value for value in self.directive.values if value.name in used])
        if not self.draft.sections.get("description"):
            description = re.sub(r"\$\{(\w+)\}", r"<\1>", pattern)
            self.draft.set_section("description", [f"description: {scalar(description)}"])
        return patterns

    def _tied(self, rule: WriteRule, writes: Sequence[Write], addresses: Addresses) -> WriteRule:
        """Narrows a rule: a param replaces a `*` that stands for its value, and flags are stated."""
        request = rule.request
        alike = [each for each in writes if url_for_any_value(each, addresses) == request.url]
        write = alike[0]
        wanted, sent = request.url.split("/"), [*map(unquote, (urlsplit(write.url).path or "/").split("/"))]
        sent = [""] * (len(wanted) - len(sent)) + sent
        for value in self.directive.values if all(each.route == write.route for each in alike) else ():
            if not value.entered and sent.count(value.text) == 1 and wanted[sent.index(value.text)] == "*":
                wanted[sent.index(value.text)] = f"${{{value.name}}}"
        # A flag that follows a param differs from run to run.
        is_fixed = not any(value.entered or value.kind == "boolean" for value in self.directive.values)
        narrowed = {"url": "/".join(wanted), "body": (_flags_in(alike) if is_fixed else {}) | request.body}
        return rule.model_copy(update={"request": request.model_copy(update=narrowed)})

    def _trail(self) -> list[RecordedAction]:
        return [recorded for each in self.draft.steps for recorded in self._actions(each)]

    def _actions(self, step: DraftStep) -> list[RecordedAction]:
        return [each.model_copy(update={"sent": self._sent_in(numbers)}) for each, numbers in step.performed]

    def _sent(self, step: DraftStep) -> tuple[Sent, ...]:
        return self._sent_in(step.requests)

    def _sent_in(self, numbers: Sequence[int]) -> tuple[Sent, ...]:
        """The job's writes among these requests. One that the author kept counts as if it had been sent."""
        return tuple(
            Sent(
                write=each.write,
                state="answered",
                http_status=each.answer and each.answer.http_status,
                location=each.answer and each.answer.location,
            )
            for each in self.book.numbered(numbers)
            if each.state == "kept" or each.may_have_landed
        )

    def _was_sent(self, recorded: RecordedAction) -> bool:
        sent = {each.write.id for each in self.book.all if each.may_have_landed}
        return any(each.write.id in sent for each in writes_of(recorded))


def _texts_that_pick(action: s.Action) -> list[str]:
    named = [each.name for each in action.target if each.name] if isinstance(action, s.Click) else []
    return [*named, *action.within.row.values()]


def _flags_in(writes: Sequence[Write]) -> dict[str, str]:
    """The fields of a small request that are true or false. Such a request undoes the job with the other."""
    fields = writes[0].fields if len(writes) == 1 and len(writes[0].fields) <= _SMALL_REQUEST else {}
    return {literal(name): texts[0] for name, texts in fields.items() if texts in (["true"], ["false"])}


def fixed_records(playbook: Playbook, site: Site, values: Mapping[str, str]) -> list[str]:
    """Notes on the steps that would go to the same record in every run."""
    addresses, notes = Addresses(site.url, Directive()), []
    for step in playbook.steps:
        parts = [*step.within.row.values()] if isinstance(step, s.PageStep) else []
        if isinstance(step, s.Open):
            path, _, query = step.url.partition("?")
            parts += [part for part in path.split("/") if addresses.is_id(part)]
            parts += [part for part in re.split("[&=]", query) if part in values.values()]
        if parts and not names(parts):
            notes.append(
                f'Step {step.id} goes to "{parts[0]}" in every run. If that varies, make it a param.'
            )
    for rule in playbook.may_write or ():
        segments = [*map(unquote, rule.request.url.split("/"))]
        notes += [
            f'may_write has "{text}" in {rule.request.url}. If that is the param, write ${{{name}}} there.'
            for name, text in values.items()
            if text and text in segments and name in playbook.params
        ]
    return notes
