"""Checks a playbook's text as an author edits it, and makes it the session's draft."""

from difflib import SequenceMatcher
from pathlib import Path

from deskhand.authoring.workbench.draft import Draft, DraftStep, without_place
from deskhand.authoring.workbench.player import Player
from deskhand.authoring.workbench.replies import CheckedText
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.classification import require_held
from deskhand.playbooks.loading.playbook import load_playbook
from deskhand.playbooks.loading.yaml_nodes import parse_yaml

_INPUT = Path("input")


def checked(player: Player, text: str) -> CheckedText:
    """Checks the text as `deskhand check` would. A playbook that has no step yet is not at fault."""
    draft, lines = None, list[int]()
    try:
        root = parse_yaml(text, _INPUT)
        draft = Draft.parse(player.draft.name, player.draft.path, text)
        lines = [each.item.node.line for each in draft.steps]
        playbook = load_playbook(root, draft.name, player.find) if lines else draft.load(player.find)
        require_held(playbook, player.site)
    except DeskhandError as error:
        details = error.error.details
        line = details.get("line") if details.get("file") == str(_INPUT) else None
        fault = {"error": without_place(error).error.message, "error_line": line}
    else:
        fault = {}
    done = _still_done(player, draft) if draft else 0
    return CheckedText.model_validate({"text": text, "step_lines": lines, "done": done, **fault})


def adopt(player: Player, text: str) -> None:
    """Replaces the draft. A step that is unchanged keeps what is known of it, such as its writes."""
    old = player.draft
    try:
        draft = Draft.parse(old.name, old.path, text)
        draft.load(player.find)
    except DeskhandError as error:
        message = f"First correct the YAML. {without_place(error)}"
        raise DeskhandError(Code.INVALID_PLAYBOOK, message) from None
    player.position = _still_done(player, draft)
    draft.steps = _merged(old.steps, draft.steps)
    draft.done_when = _merged(old.done_when, draft.done_when)
    draft.added_params = {
        name for name in old.added_params if name in draft.params and draft.params[name].value == "text"
    }
    player.draft = draft


def _still_done(player: Player, draft: Draft) -> int:
    """How many steps at the start of the draft are the ones that have been done."""
    pairs = [*zip(player.draft.steps[: player.position], draft.steps, strict=False)]
    return next((at for at, (old, new) in enumerate(pairs) if old.one_line != new.one_line), len(pairs))


def _merged(old: list[DraftStep], new: list[DraftStep]) -> list[DraftStep]:
    merged = [DraftStep(each.item) for each in new]
    matcher = SequenceMatcher(None, [e.one_line for e in old], [e.one_line for e in new], autojunk=False)
    for in_old, in_new, length in matcher.get_matching_blocks():
        for at in range(length):
            merged[in_new + at] = old[in_old + at]
            merged[in_new + at].item = new[in_new + at].item
    return merged
