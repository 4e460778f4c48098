"""What a job with no playbook may do, decided from its directive before any page is seen."""

import re
from typing import Literal

Scope = Literal["read", "navigate", "fill_form", "interact"]

_CHANGES = (
    "add|approve|archive|assign|ban|block|book|cancel|change|charge|close|create|deactivate|delete|disable"
    "|edit|enable|invite|issue|mark|move|pay|publish|refund|reject|remove|rename|reopen|reset|save|send|set"
    "|submit|transfer|unpublish|update|upload"
)
_LOOKS = (
    "what|which|who|whose|when|where|why|how|is|are|was|were|does|did|has|have|find|list|show|get|look|count"
    "|check (?:if|whether|that)|tell|read|search|report|give|sum|total|compare|summari[sz]e|export|download"
    "|go to|open|visit|log in|sign in"
)
_POLITE = r"(?:(?:please|also|then|can you|could you|would you)\s+)*"
_ORDER_TO_CHANGE = re.compile(rf"(?:^|[,;.?!]\s+|\b(?:and|then)\s+){_POLITE}(?:{_CHANGES})\b", re.I)
_OPENS_AS_A_LOOK = re.compile(rf"{_POLITE}(?:{_LOOKS})\b", re.I)


def asks_for_change(directive: str) -> bool:
    """Whether some clause is plainly an order to change something."""
    return bool(_ORDER_TO_CHANGE.search(" ".join(directive.split())))


def scope_of(directive: str) -> Scope:
    if asks_for_change(directive):
        return "interact"
    text = directive.strip()
    return "read" if _OPENS_AS_A_LOOK.match(text) or text.endswith("?") else "interact"
