"""Derives a `site.yaml` from a trail: the login, `rejected_when` and the request rules."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.deeds import deeds_of
from deskhand.guardrails.writes.patterns import fits
from deskhand.playbooks import steps as s
from deskhand.playbooks.site import Login, RequestPattern, RequestRules, Site
from deskhand.playbooks.templates import literal
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import Directive, looks_like_data, slug
from deskhand.runs.learning.may_write import pattern_of
from deskhand.runs.learning.targets import choose_target
from deskhand.runs.learning.tidying import actions_in, without_dead_ends
from deskhand.runs.learning.trail import RecordedAction
from deskhand.runs.learning.writes import is_background, is_bad, is_noise, new_messages, was_refused

_SIGN_OUT = re.compile(r"(log|sign) ?(out|off)", re.IGNORECASE)
_ACCOUNT = re.compile(r"user|e.?mail|login|account", re.IGNORECASE)
_CODE = re.compile(r"\d{4,8}")


def types_password(recorded: RecordedAction) -> bool:
    control = recorded.control
    return isinstance(recorded.action, s.Fill) and bool(control and control.type == "password")


def split_login(trail: Sequence[RecordedAction]) -> tuple[list[RecordedAction], list[RecordedAction]]:
    """Splits the trail into the sign-in at its start, which may be empty, and the job."""
    first = next((at for at, each in enumerate(trail) if types_password(each)), None)
    if first is None:
        return [], list(trail)
    # A form that sets someone's password is a job. It has more fields than a login, or comes after a write.
    entries = {each.control.key for each in trail[:first] if each.enters and each.control}
    wrote = any(each.sent and each.after.menu[5:] and not each.after.password for each in trail[:first])
    if len(entries) > 3 or wrote or any(map(_SIGN_OUT.search, trail[first].after.menu)):
        return [], list(trail)
    end = next((at + 1 for at in range(first, len(trail)) if not trail[at].after.password), len(trail))
    job = [RecordedAction(kind="look", before=trail[end - 1].after, after=trail[end - 1].after), *trail[end:]]
    return list(trail[:end]), job


def login_from(
    trail: Sequence[RecordedAction], job: Sequence[RecordedAction], site_url: str
) -> tuple[Login, dict[str, str]]:
    """The login's steps, and the plain texts that were typed (such as the user name) by secret name."""
    addresses, typed = Addresses(site_url, Directive()), dict[str, str]()
    actions = [each.model_copy(update={"sent": ()}) for each in actions_in(trail)]
    # A password that was refused leaves its form on show, and the fields are filled again.
    passwords = [at for at, each in enumerate(actions) if types_password(each)]
    tries = range(passwords[0], passwords[-1])
    path = without_dead_ends([each for at, each in enumerate(actions) if at not in tries or each.enters])
    first = next(at for at, each in enumerate(path) if each.enters)
    page = path[first].before.url
    # Without its `?next=/admin/`, a login may go on to a page that does not exist.
    returns = all(
        text.startswith("/") and not re.search(r"[\d?]", text) for _, text in parse_qsl(urlsplit(page).query)
    )
    form = page if returns and addresses.of(page).is_portable else page.partition("?")[0]
    direct = page.startswith(site_url.rstrip("/")) and addresses.of(form).is_portable
    start = form if direct else trail[0].before.url
    steps: list[s.Step] = [s.Open(url=addresses.of(start).template if direct else "/")]
    for each in path[first if direct else 0 :]:
        choice = each.control and choose_target(each.control, addresses, searched=False)
        if isinstance(each.action, s.Press):
            steps.append(each.action)
        if not (choice and each.action and hasattr(each.action, "target")):
            continue
        step = each.action.model_copy(update={"target": choice.target, "within": choice.within})
        if isinstance(step, s.Fill) and not names(step.text):
            if _CODE.fullmatch(step.text) and any(isinstance(one, s.Fill) and one.secret for one in steps):
                steps.append(
                    s.Ask(question=literal(f"{each.name or 'The code'}?"), store_as="code", secret=True)
                )
                name = "code"
            else:
                account = "username" not in typed and _ACCOUNT.search(each.name + _field(each))
                name = "username" if account else slug(each.name) or "username"
                typed[name], name = step.text, f"secret.{name}"
            step = step.model_copy(update={"text": f"${{{name}}}"})
        steps.append(step.model_copy(update={"secret": True}) if types_password(each) else step)
    return Login(steps=tuple(steps), signed_in_when=sign_of_login(trail, job)), typed


def _field(recorded: RecordedAction) -> str:
    return f"{recorded.control.field} {recorded.control.type}" if recorded.control else ""


def sign_of_login(trail: Sequence[RecordedAction], job: Sequence[RecordedAction]) -> str | None:
    """A text for `signed_in_when`: a menu entry that appears only after signing in."""
    outside = " ".join(text for each in trail[:-1] for text in (*each.after.menu, *each.after.headings))
    menus = [each.after.menu for each in job if each.after.menu]
    texts = [t for t in trail[-1].after.menu if t.casefold() not in outside.casefold() and len(t) > 3]
    everywhere = [text for text in texts if all(text in menu for menu in menus) and not looks_like_data(text)]
    found = next((text for text in texts if _SIGN_OUT.fullmatch(text)), None) or next(iter(everywhere), None)
    return found and literal(found.capitalize() if found.isupper() else found)


def refusals_in(job: Sequence[RecordedAction]) -> tuple[str, ...]:
    """Texts for `rejected_when`: the first line of each error that a form came back with."""
    firsts = (next(filter(is_bad, new_messages(each)), None) for each in job if was_refused(each))
    texts = (re.sub(r"s? below\W*$|\W+$", "", each.parts[0]) for each in firsts if each)
    return tuple(dict.fromkeys(literal(text) for text in texts if text and not looks_like_data(text)))


def suggested_rules(job: Sequence[RecordedAction], site: Site) -> RequestRules:
    """Suggests `requests` rules for the requests whose HTTP method is misleading.

    A request counts as harmless only if its name says so, or if a page sends it on opening or searching.
    """
    addresses = Addresses(site.url, Directive())
    rules: dict[str, list[RequestPattern]] = {"reads": [], "noise": [], "writes": []}
    actions = actions_in(job) + [each for each in job if each.kind == "look"]
    forms = {sent.write.route for each in actions for sent in each.sent if sent.write.kind == "page"}
    typed = {each.text for each in actions if each.enters and each.text}
    for each in actions:
        for sent in each.sent:
            write = sent.write
            carries = any(text in typed for texts in write.fields.values() for text in texts)
            idle = (sent.unprompted or each.searches or each.kind == "look") and write.kind == "fetch"
            idle = idle and write.method == "POST" and not (carries or write.operation or deeds_of(write))
            kind = (
                "writes"
                if write.method == "GET"
                else "noise"
                if is_noise(write)
                else "reads"
                if (is_background(write) or idle) and write.route not in forms and not deeds_of(write)
                else None
            )
            if kind == "reads" and write.kind == "beacon":  # A run drops a beacon with no rule.
                continue
            pattern = pattern_of(sent, addresses)
            # A `*` at the end fits all the rest, which may take in real writes.
            if kind and (kind == "writes" or not pattern.url.endswith("*")):
                listed = any(fits(rule, write, site_origins(site)) for rule in getattr(site.requests, kind))
                rules[kind] += [] if listed or pattern in rules[kind] else [pattern]
    return RequestRules.model_validate(rules)
