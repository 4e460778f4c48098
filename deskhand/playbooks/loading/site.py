"""Loads a `site.yaml` into a `Site`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from deskhand.core.encodings import form_encoding
from deskhand.playbooks.addresses import origin_of
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.limits import MOST_DOMAINS, MOST_URLS, Guardrails, domain
from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.mailbox import load_mailbox
from deskhand.playbooks.loading.notifications import load_recipients
from deskhand.playbooks.loading.parts import (
    load_approval,
    load_pattern,
    load_target,
    load_texts,
    request_fields,
)
from deskhand.playbooks.loading.scope import Scope, UnsetVariableError
from deskhand.playbooks.loading.steps import Context, load_steps
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.site import (
    POOL_NAME,
    POOL_RULE,
    RATE,
    ApprovalRule,
    Dismissal,
    HttpLogin,
    Login,
    RequestRules,
    Site,
    Tls,
    Upstream,
)
from deskhand.playbooks.templates import sole_name

_SIGNING_IN = grammar.VERBS.keys() - {"finish", "approve", "use", "agent"}
_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def load_site(root: Node, name: str, env: Mapping[str, str]) -> Site:
    loaded: dict[str, object] = {"name": name}
    for key, node in _fields(root).items():
        loaded |= _load(key, node, Scope(env=env))
    return Site.model_validate(loaded)


def check_site(root: Node, name: str, env: Mapping[str, str]) -> Site | None:
    """Raises the file's first fault, but tolerates environment variables that are not set.

    Returns the site without the keys that need such a variable, or None if `requests` needs one.
    """
    fields = _fields(root)
    loaded: dict[str, object] = {"name": name, "url": "https://unset.invalid"}
    for key, node in fields.items():
        with suppress(UnsetVariableError):
            loaded |= _load(key, node, Scope(env=env))
    return None if "requests" in fields.keys() - loaded.keys() else Site.model_validate(loaded)


def _fields(root: Node) -> dict[str, Node]:
    return root.fields(grammar.SITE, "in site.yaml", needs=["url"])


def _load(key: str, node: Node, scope: Scope) -> dict[str, object]:
    """The fields of `Site` that one key of the file gives."""
    if key != "rejected_when":
        return {key: _LOADERS[key](node, scope)}
    texts, selectors = list[str](), list[str]()
    for each in node.items():
        if isinstance(each.value, dict):
            selectors.append(
                _text(each.fields(grammar.ELEMENT, "in rejected_when", needs=["css"])["css"], scope)
            )
        else:
            texts += load_texts(each, scope.constant)
    return {key: texts, "rejected_elements": selectors}


def _text(node: Node, scope: Scope) -> str:
    return scope.constant(node, node.text()).strip()


def _origin(node: Node, scope: Scope) -> str:
    if not (origin := origin_of(_text(node, scope))):
        # The text is not quoted back, since it may hold a password.
        raise node.fault(
            f"{node.label} takes an address such as https://shop.example.com: "
            "with http:// or https://, and with no *, user name or password"
        )
    return origin


def _url(node: Node, scope: Scope) -> str:
    _origin(node, scope)
    return _text(node, scope)


def _login(node: Node, scope: Scope) -> Login:
    fields = node.fields(grammar.LOGIN, "in login")
    if not fields:
        raise node.fault('"login" needs steps, http or signed_in_when')
    http = None
    if "http" in fields:
        given = fields["http"].fields(grammar.HTTP_LOGIN, "in login.http", needs=grammar.HTTP_LOGIN)
        http = HttpLogin(**{key: scope.template(each, secrets=True) for key, each in given.items()})
    context = Context(scope, verbs=_SIGNING_IN, section="login")
    return Login(
        steps=load_steps(fields["steps"], "login.", context) if "steps" in fields else (),
        signed_in_when=_text(fields["signed_in_when"], scope) if "signed_in_when" in fields else None,
        http=http,
    )


def _secret(node: Node, scope: Scope) -> str:
    template = scope.template(node, secrets=True).strip()
    if not (sole_name(template) or "").startswith("secret."):
        raise node.fault(f"{node.label} takes a secret, such as ${{secret.NAME}}")
    return template


def _tls(node: Node, scope: Scope) -> Tls:
    fields = node.fields(grammar.TLS, "in tls")
    if not fields or ("certificate" in fields) != ("key" in fields):
        raise node.fault('"tls" needs ca, or certificate and key, or all three')
    return Tls(**{key: _secret(each, scope) for key, each in fields.items()})


def _proxy(node: Node, scope: Scope) -> Upstream:
    fields = node.fields(grammar.PROXY, "in proxy", needs=["server"])
    server = origin_of(_text(fields["server"], scope)) or ""
    if not server.startswith("http://"):
        raise fields["server"].fault(
            '"server" takes an HTTP proxy such as http://proxy.example.com:3128, with no password in it'
        )
    if ("username" in fields) != ("password" in fields):
        raise node.fault('"proxy" needs both username and password, or neither')
    if "username" not in fields:
        return Upstream(server=server)
    username = scope.template(fields["username"], secrets=True)
    return Upstream(server=server, username=username, password=_secret(fields["password"], scope))


def _domain(node: Node, scope: Scope) -> str:
    try:
        return domain(_text(node, scope))
    except ValueError as error:
        raise node.fault(str(error)) from None


def load_guardrails(node: Node, scope: Scope) -> Guardrails:
    given: dict[str, object] = {}
    for key, each in node.fields(grammar.GUARDRAILS, "in guardrails").items():
        if key == "max_urls":
            given[key] = size = replace(each, value=_text(each, scope)).count()
        else:
            given[key], size = [_domain(item, scope) for item in each.items()], len(each.items())
        if size > (most := MOST_URLS if key == "max_urls" else MOST_DOMAINS):
            raise each.fault(f"{key} is over the limit of {most}")
    return Guardrails.model_validate(given)


def _requests(node: Node, scope: Scope) -> RequestRules:
    rules = {
        key: tuple(
            load_pattern(each, request_fields(each, grammar.REQUEST_RULE, f"in {key}"), scope.constant)
            for each in listed.items()
        )
        for key, listed in node.fields(grammar.REQUESTS, "in requests").items()
    }
    return RequestRules(**rules)


def _approval_rule(node: Node, scope: Scope) -> ApprovalRule:
    fields = request_fields(node, grammar.APPROVAL_RULE, "in approve")
    return ApprovalRule(
        request=load_pattern(node, fields, scope.constant), approval=load_approval(fields, scope, ("field",))
    )


def _dismissal(node: Node, scope: Scope) -> Dismissal:
    fields = node.fields(grammar.DISMISSAL, "in dismiss", needs=grammar.DISMISSAL)
    return Dismissal(when=_text(fields["when"], scope), click=load_target(fields["click"], scope.constant))


def _locale(node: Node, scope: Scope) -> str:
    from babel import Locale, UnknownLocaleError

    text = _text(node, scope)
    try:
        Locale.parse(text.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise node.fault(f"unknown locale {quoted(text)}. Write one like en-US or de-DE") from None
    return text.partition(".")[0].replace("_", "-")


def _encoding(node: Node, scope: Scope) -> str:
    text = _text(node, scope)
    if not (encoding := form_encoding(text)):
        raise node.fault(f"unknown encoding {quoted(text)}. Write one like utf-8, iso-8859-1 or shift_jis")
    return encoding


def _timezone(node: Node, scope: Scope) -> str:
    text = _text(node, scope)
    try:
        ZoneInfo(text)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        hint = suggest(text, sorted(available_timezones()))
        raise node.fault(f"unknown timezone {quoted(text)}.{hint}") from None
    return text


def _pool(node: Node, scope: Scope) -> str:
    if not POOL_NAME.fullmatch(text := _text(node, scope)):
        raise node.fault(f"{node.label} takes {POOL_RULE}, not {quoted(text)}")
    return text


def _rate(node: Node, scope: Scope) -> float:
    if not (found := re.fullmatch(RATE, text := _text(node, scope))):
        raise node.fault(
            f"{node.label} takes the most runs in a second, minute, hour or day, such as 30/min, "
            f"not {quoted(text)}"
        )
    return int(found[1]) / _PERIODS[found[2][0]]


_LOADERS: dict[str, Callable[[Node, Scope], object]] = {
    "url": _url,
    "origins": lambda node, scope: [_origin(each, scope) for each in node.items()],
    "login": _login,
    "requests": _requests,
    "approve": lambda node, scope: [_approval_rule(each, scope) for each in node.items()],
    "dismiss": lambda node, scope: [_dismissal(each, scope) for each in node.items()],
    "locale": _locale,
    "encoding": _encoding,
    "timezone": _timezone,
    "tls": _tls,
    "proxy": _proxy,
    "guardrails": load_guardrails,
    "pool": _pool,
    "mailbox": load_mailbox,
    "notify": lambda node, scope: load_recipients(node),
    "rate": _rate,
    "sessions": lambda node, scope: replace(node, value=_text(node, scope)).count(),
}
