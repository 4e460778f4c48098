"""The restrictions on the agent's controls and requests, and the history by which the gate applies them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from deskhand.core.base_model import Model
from deskhand.core.job_plans import Bound, Deed, Scope
from deskhand.guardrails.requests.bodies import capped, flattened
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.guardrails.writes import deeds
from deskhand.guardrails.writes.binding import Binding, bind_to_plan
from deskhand.guardrails.writes.deeds import words_of
from deskhand.guardrails.writes.types import Cause, Entered, Place, Write

MAX_URLS = 50
ASKED_CODE = "asked_code"
"""The name of the secret that holds the code which a person gave to the agent."""
_HIDDEN: tuple[Deed, ...] = ("delete", "billing", "account", "sign_out")
_CHANGES = "approve|archive|ban|block|cancel|deactivate|disable|enable|publish|reject|unpublish"
_CONFIRMS = re.compile(r"(?:ok|okay|yes|confirm|continue|proceed|i m sure)\b")
_PASSWORD_FIELD = re.compile(r"pass|pw|secret|credential|\bpin\b|kennwort|senha|clave|contrase|mdp")
_LOGIN = re.compile(r"(?:log|sign) ?(?:in|on)|auth|session|token|security check|sso|saml|oidc|callback")
# A password shorter than this could appear in unrelated values by chance.
_DISTINCTIVE_LENGTH = 8
_PLACES_KEPT = 4
_ENTRIES_KEPT = 100


class AgentRestrictions(Model):
    """What the agent may do. The job's plan fixes this before any page is seen, so no page can widen it."""

    scope: Scope = "interact"
    ordered: tuple[Deed, ...] = ()
    """The risky actions that the job explicitly asks for."""
    hinted: tuple[Deed, ...] = ()
    """The risky actions that the job may need, whose controls therefore stay in the page map."""
    secrets: tuple[str, ...] = ()
    """The names of the secrets that the job's text mentions."""
    max_urls: int = MAX_URLS

    @classmethod
    def of(
        cls,
        goal: str,
        scope: Scope,
        asked: Iterable[Deed] | None = (),
        steps: Sequence[str] = (),
        secrets: Iterable[str] = (),
    ) -> "AgentRestrictions":
        """`asked` are the deeds that the plan asks for, or None if no plan says.

        `steps` are the descriptions of a playbook's steps. An action that a step's control names counts as
        asked for.
        """
        control_names = re.findall(
            r"^(?:\S+ )?(?:click|select|check|open) (.*?)(?: in .*)?$", "\n".join(steps), re.M
        )
        ordered = deeds.deeds_asked(asked, goal).union(
            deeds.deeds_of_controls(control_names), *map(deeds.named_in, control_names)
        )
        text = " ".join([goal, *steps]).lower()
        hinted = ordered | (set(_HIDDEN) - {"sign_out"} if asked is None else set())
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
        """Regular expressions for the names of the controls that the page map leaves out."""
        # "Remove" also edits tags and lines, so that control stays visible and its write waits for approval.
        return [f"(?!remove){deeds.control_pattern(deed)}" for deed in _HIDDEN if deed not in self.hinted]

    def read_refusal(self, request: BrowserRequest) -> str | None:
        """Returns why this read must be blocked, or None. Many sites delete, or sign out, on a GET."""
        before, last = ["", "", *deeds.segments_of(request.url)][-2:]
        after_id = deeds.is_id(before)
        verb = before if deeds.is_id(last) else last
        alone = after_id or " " not in verb or verb.endswith((" out", " off")) or bool(request.query)
        risks = deeds.verbs_in(verb) if alone else set()
        if not after_id:  # `/refund/` and `/trash/` are lists.
            risks &= set() if last == "trash" else {"delete", "sign_out"}
        risks |= deeds.deeds_in_fields(capped(flattened(request.query))) & {"delete", "sign_out"}
        if unasked := sorted(risks - set(self.ordered)):
            return (
                f"it looks like a request to {unasked[0].replace('_', ' ')}, which the job does not ask for"
            )
        if self.scope in ("read", "navigate") and after_id and re.fullmatch(_CHANGES, last):
            return f'it looks like a request to {last}, and the scope "{self.scope}" allows no change'
        return None


@dataclass
class AgentHistory:
    """What the agent has pressed and typed in one browser. The gate uses this to explain its requests."""

    restrictions: AgentRestrictions | None = None
    """The restrictions in force, or None while a playbook drives the browser."""
    binding: Binding | None = None
    """The plan that the agent's writes are bound to, if it has one."""
    controls: tuple[str, ...] = ()
    forms: set[str] = field(default_factory=set)
    """The URLs, without their queries, to which the forms that the agent filled are submitted."""
    values: set[str] = field(default_factory=set)
    passwords: set[str] = field(default_factory=set)
    secrets: set[str] = field(default_factory=set)
    """The names of the secrets that the agent has typed."""
    login_secrets: set[str] | None = None
    """The names of the secrets that the agent had typed when it signed in."""
    presses: int = 0
    login_press: int | None = None
    """The value of `presses` after the click that sent the login."""
    by: Literal["press", "script", "input"] = "input"
    place: Place = field(default_factory=Place)
    earlier: tuple[Place, ...] = ()
    document: str = ""
    entered: dict[str, Entered] = field(default_factory=dict)
    """What the agent has entered in this document, by each field's reference."""

    def pressed(self, name: str, *, confirms: bool = False) -> None:
        """Records a pressed control. For a confirmation such as "OK", the control before it is kept too."""
        self.presses += 1
        confirms = confirms or bool(_CONFIRMS.match(words_of(name)))
        self.controls, self.by = (*self.controls[-1:], name) if confirms else (name,), "press"

    def acted(self, by: Literal["script", "input"]) -> None:
        """Records an action that presses no control."""
        self.controls, self.by = (), by

    def moved_to(self, place: Place, document: str, *, in_overlay: bool = False) -> None:
        """Records where the agent acts. A dialog or a menu belongs to the row from which it was opened."""
        if in_overlay and document == self.document and not place.rows:
            place = place.model_copy(update={"rows": self.place.rows})
        if document != self.document:
            self.entered.clear()
        if self.place != place and (self.place.link or self.place.address != place.address):
            self.earlier = (*self.earlier, self.place)[-_PLACES_KEPT:]
        self.place, self.document = place, document

    def enters(self, ref: str, entered: Entered) -> None:
        first = self.entered.pop(ref, entered)
        self.entered[ref] = entered.model_copy(update={"before": first.before})

    def cause_of(self, request: BrowserRequest) -> Cause | None:
        """Returns what the agent did that led to this request, or None while a playbook drives."""
        if not self.restrictions:
            return None
        carried = any(value in self.values for _, value in flattened(request.parts))
        filled = request.url.partition("?")[0] in self.forms or (request.kind != "page" and carried)
        # A link opens a page, unless a script sends a request to the link's own address.
        opens = self.place.link and urlsplit(self.place.link).path != urlsplit(request.url).path
        return Cause(
            controls=self.controls,
            filled=filled,
            leaks=self.leaks(request),
            by="input" if opens else self.by,
            place=self.place,
            earlier=self.earlier,
            entered=tuple(self.entered.values())[-_ENTRIES_KEPT:],
        )

    def read_refusal(self, request: BrowserRequest) -> str | None:
        """Returns why the agent may not send this read. One that looks like a change must fit the plan."""
        if not self.restrictions:
            return None
        if (why := self.restrictions.read_refusal(request)) or not self.binding:
            return why
        before, last = ["", "", *deeds.segments_of(request.url)][-2:]
        if not (deeds.is_id(before) and re.fullmatch(_CHANGES, last)):
            return None
        write = Write(
            id="",
            kind=request.kind,
            method=request.method,
            url=request.url,
            digest="",
            cause=self.cause_of(request),
        )
        if isinstance(bind_to_plan(write, self.binding, (), None, unprompted=False), Bound):
            return None
        return f"it looks like a request to {last}, which the job does not ask for on this record"

    def leaks(self, request: BrowserRequest) -> bool:
        """Whether the request has a typed password in its URL, or in a field that is not for a password."""
        if not self.passwords:
            return False
        fields = [*flattened(request.query)]
        body = [*flattened(request.parts)]
        if not _goes_to_a_login(request):
            # A short password may equal the user name, which is sent in the same request.
            in_password_fields = {value for name, value in body if _is_for_a_password(name)}
            weak = {value for value in in_password_fields if len(value) < _DISTINCTIVE_LENGTH}
            fields += [
                (name, value) for name, value in body if not (_is_for_a_password(name) or value in weak)
            ]
        return any(self._has_password(value, password) for password in self.passwords for _, value in fields)

    def _has_password(self, value: str, password: str) -> bool:
        if len(password) >= _DISTINCTIVE_LENGTH:
            return password in value
        return password == value and self.login_secrets is None

    def redirect_adds_risk(self, write: Write, location: str) -> bool:
        """Whether redirecting the write to `location` adds a risky action that was not asked for."""
        if not self.restrictions:
            return False
        added = deeds.deeds_of(write.model_copy(update={"url": location})) - deeds.deeds_of(write)
        return bool(added - set(self.restrictions.ordered))

    def signs_in(self, request: BrowserRequest, write: Write) -> bool:
        """Whether the request belongs to the agent's `sign_in`, and so may pass without a ledger entry."""
        named = any(_is_for_a_password(name) for name in write.fields)
        named |= f"${{secret.{ASKED_CODE}}}" in str(write.fields)
        risky = deeds.deeds_of(write.model_copy(update={"cause": None})) - {"account", "billing"}
        on_record = any(re.fullmatch(rf"\d+|{_CHANGES}", each) for each in deeds.segments_of(request.url))
        return (named or _goes_to_a_login(request)) and not (risky or on_record or self.leaks(request))


def _is_for_a_password(name: str) -> bool:
    return bool(_PASSWORD_FIELD.search(words_of(name)))


def _goes_to_a_login(request: BrowserRequest) -> bool:
    names = [urlsplit(request.url).path, *(each.name for each in request.operations)]
    return any(_LOGIN.search(words_of(name)) for name in names)
