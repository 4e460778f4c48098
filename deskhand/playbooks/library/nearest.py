"""Ranks playbooks by similarity to a directive that no pattern matches, for the agent to choose from."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from deskhand.playbooks.loading.playbook import Heading

_WORD = re.compile(r"[^\W\d_]{3,}")
_STEM = 5


def nearest_first(directive: str, headings: Sequence[Heading]) -> list[str]:
    """Sorts the playbooks by the words shared with the directive.

    Rare words count for more, and the shorter heading wins a tie.
    """
    wanted = _stems(directive)
    stems = {
        each.name: _stems(" ".join([each.name.partition("/")[2], each.description, *each.directives]))
        for each in headings
    }
    spread = Counter(stem for found in stems.values() for stem in found)

    def likeness(name: str) -> tuple[float, int]:
        shared = sorted(stems[name] & wanted)
        return sum(math.log(1 + len(stems) / spread[stem]) for stem in shared), -len(stems[name])

    return sorted(stems, key=likeness, reverse=True)


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in _WORD.findall(text.casefold())} - {"the", "and"}
