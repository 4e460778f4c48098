"""What the agent is kept from, fixed by its job before any page is seen, and applied to its requests."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from deskhand.core.base_model import Model
from deskhand.guardrails.intent import deeds as intents
from deskhand.guardrails.intent.deeds import Deed, words_of
from deskhand.guardrails.intent.scope import Scope
from deskhand.guardrails.requests.bodies import capped, flattened
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes.types import Cause, Write

MAX_URLS = 50
_HIDDEN: tuple[Deed, ...] = ("delete", "billing", "account", "sign_out")
_CHANGES = "approve|archive|ban|block|cancel|deactivate|disable|enable|publish|reject|unpublish"
_CONFIRMS = re.compile(r"(?:ok|okay|yes|confirm|continue|proceed|i m sure)\b")
_PASSWORD_FIELD = re.compile(r"pass|pw|secret|credential|\bpin\b|kennwort|senha|clave|contrase|mdp")
_LOGIN = re.compile(r"(?:log|sign) ?(?:in|on)|auth|session|token|security check|sso|saml|oidc|callback")
# A shorter password would turn up in unrelated values.
_TELLING_LENGTH = 8


class AgentRestrictions(Model):
    scope: Scope = "interact"
    ordered: tuple[Deed, ...] = ()
    """What the job plainly asks for."""
    hinted: tuple[Deed, ...] = ()
    """What it may need the controls for."""
    secrets: tuple[str, ...] = ()
    """The secrets that it names."""
    max_urls: int = MAX_URLS

    @classmethod
    def of(
        cls, goal: str, scope: Scope, steps: Sequence[str] = (), secrets: Iterable[str] = ()
    ) -> "AgentRestrictions":
        """`steps` are a playbook's, in words. What their controls do, the playbook's author has asked for."""
        acts = re.findall(r"^(?:\S+ )?(?:click|select|check|open) (.*?)(?: in .*)?$", "\n".join(steps), re.M)
        ordered = intents.ordered_by(goal).union(
            intents.deeds_of_controls(acts), *map(intents.named_in, acts)
        )
        text = " ".join([goal, *steps]).lower()
        hinted = ordered | intents.hinted_by(goal)
        if scope in ("read", "navigate"):
            ordered, hinted = ordered & {"sign_out"}, hinted - {"delete"}
        return cls(
            scope=scope,
            ordered=tuple(sorted(ordered)),
            hinted=tuple(sorted(hinted)),
            secrets=tuple(name for name in secrets if name.lower() in text),
        )

    @property
    def hidden(self) -> list[str]:
        """Patterns for the names of the controls that the map leaves out."""
        # "Remove" is also how a tag or a line is edited, so it stays, and its write waits for approval.
        return [f"(?!remove){intents.control_pattern(deed)}" for deed in _HIDDEN if deed not in self.hinted]

    def bars(self, request: BrowserRequest) -> str | None:
        """Why this may not go to the site as a read. Many sites delete, or sign out, on a GET."""
        before, last = ["", "", *intents.segments_of(request.url)][-2:]
        after_id = intents.is_id(before)
        verb = before if intents.is_id(last) else last
        alone = after_id or " " not in verb or verb.endswith((" out", " off")) or bool(request.query)
        deeds = intents.verbs_in(verb) if alone else set()
        if not after_id:  # `/refund/` and `/trash/` are lists.
            deeds &= set() if last == "trash" else {"delete", "sign_out"}
        deeds |= intents.deeds_in_fields(capped(flattened(request.query))) & {"delete", "sign_out"}
        if unasked := sorted(deeds - set(self.ordered)):
            return (
                f"it looks like a request to {unasked[0].replace('_', ' ')}, which the job does not ask for"
            )
        if self.scope in ("read", "navigate") and after_id and re.fullmatch(_CHANGES, last):
            return f'it looks like a request to {last}, and the scope "{self.scope}" allows no change'
        return None


@dataclass
class AgentHistory:
    """What the agent has done in one browser, by which the gate knows its requests."""

    blinders: AgentRestrictions | None = None
    """None while a playbook drives."""
    controls: tuple[str, ...] = ()
    forms: set[str] = field(default_factory=set)
    """Where the forms that it has filled are sent, with no query."""
    values: set[str] = field(default_factory=set)
    passwords: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)
    """The names of those that it has typed."""
    login_secrets: set[str] | None = None
    """Those that it had typed when it signed in."""

    def pressed(self, name: str) -> None:
        """An OK does what the control before it offered."""
        self.controls = (*self.controls[-1:], name) if _CONFIRMS.match(words_of(name)) else (name,)

    def cause_of(self, request: BrowserRequest) -> Cause | None:
        if not self.blinders:
            return None
        carried = any(value in self.values for _, value in flattened(request.parts))
        filled = request.url.partition("?")[0] in self.forms or (request.kind != "page" and carried)
        return Cause(controls=self.controls, filled=filled, leaks=self.leaks(request))

    def leaks(self, request: BrowserRequest) -> bool:
        """Whether it has a password where the site would log it, or store it for others to read."""
        if not self.passwords:
            return False
        fields = [*flattened(request.query)]
        body = [*flattened(request.parts)]
        if not _goes_to_a_login(request):
            # A weak password may equal the user's name, which goes beside it.
            meant = {value for name, value in body if _is_for_a_password(name)}
            weak = {value for value in meant if len(value) < _TELLING_LENGTH}
            fields += [
                (name, value) for name, value in body if not (_is_for_a_password(name) or value in weak)
            ]
        return any(self._holds(value, password) for password in self.passwords for _, value in fields)

    def _holds(self, value: str, password: str) -> bool:
        if len(password) >= _TELLING_LENGTH:
            return password in value
        return password == value and self.login_secrets is None

    def turns_risky(self, write: Write, location: str) -> bool:
        """Whether the agent's write, passed on to this address, would do more than was judged."""
        if not self.blinders:
            return False
        added = intents.deeds_of(write.model_copy(update={"url": location})) - intents.deeds_of(write)
        return bool(added - set(self.blinders.ordered))

    def signs_in(self, request: BrowserRequest, write: Write) -> bool:
        """Whether this may pass unrecorded as part of the agent's `sign_in`."""
        named = any(_is_for_a_password(name) for name in write.fields)
        risky = intents.deeds_of(write.model_copy(update={"cause": None})) - {"account", "billing"}
        on_record = any(re.fullmatch(rf"\d+|{_CHANGES}", each) for each in intents.segments_of(request.url))
        return (named or _goes_to_a_login(request)) and not (risky or on_record or self.leaks(request))


def _is_for_a_password(name: str) -> bool:
    return bool(_PASSWORD_FIELD.search(words_of(name)))


def _goes_to_a_login(request: BrowserRequest) -> bool:
    names = [urlsplit(request.url).path, *(each.name for each in request.operations)]
    return any(_LOGIN.search(words_of(name)) for name in names)
