"""Saves a session's draft as a playbook, and says what a run of it would still stumble on."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from deskhand.authoring.drafts import folder_of, require_free, require_name, rival_of, write_whole
from deskhand.authoring.workbench.commands import Save
from deskhand.authoring.workbench.compiling import Compiler, fixed_records
from deskhand.authoring.workbench.draft import Draft, DraftStep
from deskhand.authoring.workbench.editing import set_param
from deskhand.authoring.workbench.player import Player
from deskhand.authoring.yaml_edits import Item
from deskhand.browser.checks.probing import fetched_addresses
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.requests.classification import require_held
from deskhand.playbooks.playbook import Playbook
from deskhand.playbooks.values import render, stored_names, walk
from deskhand.runs.learning import json_proofs
from deskhand.runs.learning.directive import Directive
from deskhand.runs.learning.done_when import Proof, TableProbe
from deskhand.runs.learning.json_proofs import Trial, json_form
from deskhand.runs.learning.may_write import untied_record
from deskhand.runs.learning.yaml_writer import scalar, step_lines

_MOST_PROOFS = 3


def _as_draft(proof: Proof) -> list[DraftStep]:
    return [DraftStep(Item.parse(step_lines(step, ""))) for step in proof]


@dataclass
class Saver:
    settings: Settings
    player: Player
    notes: list[str]
    writes_file: bool = True

    async def save(self, command: Save) -> Draft:
        """Writes the file, and returns the draft as it was written. The session's own gains only params."""
        player, site, draft = self.player, self.player.site, self.player.draft.copy()
        own = draft.name.partition("/")[2]
        if not (name := command.name or own):
            raise DeskhandError(Code.INVALID_INPUT, "Name the playbook: save NAME DIRECTIVE")
        if not draft.steps:
            raise DeskhandError(Code.INVALID_INPUT, "There is no step to save.")
        if name != own:
            require_name("save", name)
            if self.writes_file:
                require_free(self.settings, site.name, name, replace=command.replace)
            draft.name, draft.path = (
                f"{site.name}/{name}",
                folder_of(self.settings, site.name) / f"{name}.yaml",
            )
        texts = {key: value for key, value in player.params().items() if isinstance(value, str)}
        directive = Directive(" ".join(render(command.directive, texts).split()), site.locale)
        compiler = Compiler(draft, site, player.book, texts, directive, self.notes)

        def loaded() -> Playbook:
            return draft.load(player.find)

        compiler.drop_detours(loaded())
        compiler.find_params(loaded())
        proofs = compiler.add_rules_and_checks(loaded(), player.listed_writes())
        downloads = any(step.verb == "download" for step in walk(loaded().steps))
        if draft.may_write == [] and directive.text and not (downloads or stored_names(loaded().steps)):
            raise DeskhandError(
                Code.INVALID_INPUT,
                "No step reads, downloads or has a write that was sent or kept, so the steps do no job. "
                "If the site writes with a GET, list it under requests.writes in site.yaml, and reload.",
            )
        if proof := None if draft.done_when else await self._proof(proofs, compiler):
            draft.done_when = _as_draft(proof)
            self.notes.append("done_when was worked out from the steps, and holds now.")
        compiler.add_skip_if_done(loaded())
        if proof or any(each.typed for each in draft.done_when):
            quicker = await json_form(loaded().done_when, compiler.values, site.url, self._prove)
            if quicker and proof:
                draft.done_when = _as_draft(quicker)
                self.notes.append(json_proofs.USED)
            elif quicker:
                lines = "\n".join(line for step in quicker for line in step_lines(step))
                self.notes.append(
                    f"This done_when said what yours said, and is faster with no page:\n{lines}"
                )
        patterns = compiler.add_heading(loaded())
        if rival := patterns and rival_of(self.settings, site.name, draft.name, patterns):
            self.notes.append(
                f"{rival} has the same directive, so this one has none. Run it with --playbook."
            )
        elif patterns:
            patterns = tuple(dict.fromkeys([*loaded().directives, *patterns]))
            draft.set_section("directives", ["directives:", *(f"  - {scalar(each)}" for each in patterns)])
        playbook = draft.load(player.find, whole=True)
        require_held(playbook, site)
        assert draft.path
        # Later steps may use the params that the directive has brought.
        for key in playbook.params.keys() - player.draft.params.keys():
            kind = playbook.params[key].type
            set_param(player, key, compiler.values[key], None if kind == "text" else kind)
        self.notes += [*fixed_records(playbook, site, compiler.values), *self._warnings(draft, playbook)]
        if not self.writes_file:
            return draft
        write_whole(draft.path, draft.text())
        player.failed.clear()
        given = "".join(
            f" --param {key}=VALUE" for key, each in playbook.params.items() if each.default is None
        )
        self.notes.append(
            f"Saved {draft.path}. Test it with: deskhand run --playbook {draft.name}{given} --dry-run"
        )
        return draft

    async def _proof(self, candidates: list[Proof | TableProbe], compiler: Compiler) -> Proof | None:
        """The first of the compiler's candidates for `done_when` that holds on the site now."""
        for each in candidates[:_MOST_PROOFS]:
            steps = each.steps if isinstance(each, TableProbe) else each
            finding, data = await self.player.prove(steps, compiler.values, quietly=True)
            if finding.verdict == "holds":
                found = each.proofs(data, "", recent=True) if isinstance(each, TableProbe) else [each]
                if found:
                    return found[0]
        return None

    async def _prove(self, steps: Proof, values: Mapping[str, str]) -> Trial:
        finding, data = await self.player.prove(steps, values, quietly=True)
        session = (await self.player.browser()).session
        return Trial(
            finding.verdict, data, [*map(session.scrubber.text, await fetched_addresses(session.driver))]
        )

    def _warnings(self, draft: Draft, playbook: Playbook) -> list[str]:
        book, warnings = self.player.book, []
        requests = book.numbered(
            [*dict.fromkeys(n for s in (*draft.steps, *draft.done_when) for n in s.requests)]
        )
        if unsorted := [str(each.number) for each in requests if book.is_unsorted(each)]:
            warnings.append(
                f"A run may fail at the blocked requests {', '.join(unsorted)}, which no rule covers. "
                "Sort each with reads, noise or hold."
            )
        if untried := len([*takewhile(lambda step: not step.performed, reversed(draft.steps))]):
            warnings.append(f"The last {untried} step(s) were not done here, so may_write may lack a write.")
        if resting := next(((at, s) for at, s in enumerate(draft.steps, 1) if s.rests_on), None):
            warnings.append(
                f"Step {resting[0]} was done on a page that had been changed by a step which is not saved "
                f"({resting[1].rests_on}), so a run may fail there. To test the steps: back 0, then run"
            )
        elif self.player.missing:
            warnings.append(f"A step that changed the page is not saved ({self.player.missing}).")
        kept = {step.one_line for step in draft.steps}
        if failed := [line for line in dict.fromkeys(self.player.failed) if line not in kept]:
            warnings.append(f"These steps failed, so they are left out: {'; '.join(failed)}")
        if untied := untied_record(playbook):
            warnings.append(untied)
        if any(each.state == "kept" for each in requests):
            warnings.append("A write was not sent, so no check has been seen to hold after it.")
        if playbook.may_write and not playbook.done_when:
            warnings.append(
                "There is no done_when, so a write with no clear answer will need a person's review. "
                "Add steps that find the changed record, such as: done_when open: PATH, and then "
                "done_when expect: TEXT. Then save again."
            )
        return warnings
