"""Derives a learned playbook's name and directive pattern, and checks that its steps cover the pattern."""

import re
from collections import Counter
from collections.abc import Sequence

from deskhand.guardrails.writes.naming import plain
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import names
from deskhand.runs.learning.directive import SMALL_WORDS, Directive, Value, slug
from deskhand.runs.learning.steps import BuiltStep
from deskhand.runs.learning.targets import remainder
from deskhand.runs.learning.trail import RecordedAction

_CONDITION = re.compile(
    r"\b(if(?! (asked|prompted|needed|necessary|required))"
    r"|unless|otherwise|provided|except|until|only when)\b",
    re.IGNORECASE,
)


def require_followed(directive: Directive, used: set[str], built: Sequence[BuiltStep]) -> None:
    """Adds a fault if the directive has a condition, or a short value that filled several fields."""
    word = _CONDITION.search(remainder(directive.pattern(used)))
    if word or (directive.plan and directive.plan.conditional):
        which = f' ("{word[0]}")' if word else ""
        directive.faults.append(
            f"The directive has a condition{which}, and the trail shows only one way through it. "
            "Learn the job from a directive without it, and add a when step."
        )
    filled = (each.step.text for each in built if isinstance(each.step, s.Fill) and each.source.enters)
    for name, times in Counter(name for text in filled for name in names(text)).items():
        value = next((each for each in directive.values if each.name == name), None)
        if times > 1 and value and value.span and len(value.text) < 3:
            directive.faults.append(
                f'"{value.text}" went into {times} fields, and the directive says it once. '
                "Do the job once with values that differ."
            )


def patterns_for(pattern: str, values: Sequence[Value]) -> tuple[str, ...]:
    """The playbook's `directives`: the pattern, extended with the required params that it lacks."""
    unsaid = [each for each in values if not each.span and each.param and each.param.default is None]
    rest = "".join(f" with {each.name.replace('_', ' ')} ${{{each.name}}}" for each in unsaid)
    return (
        (pattern.rstrip(".!?" if rest else ".") + rest,) if re.search(r"[^\W\d]", remainder(pattern)) else ()
    )


def name_for(pattern: str, path: Sequence[RecordedAction]) -> str:
    text = (
        re.sub(r"https?://\S+", "", remainder(pattern))
        or next(iter(path[-1].before.headings), "")
        or path[-1].name
    )
    words = [word for word in re.findall(r"[a-z]+", plain(text)) if word not in {*SMALL_WORDS, "please"}]
    name = slug(" ".join(words[:3])) or "job"
    return "site_job" if name == "site" else name
