"""Makes the folder of a new site: finds its login form or HTTP challenge, tries it, and writes site.yaml."""

import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from deskhand.authoring.draft_tests import as_read
from deskhand.authoring.drafts import folder_of, require_name, write_whole
from deskhand.authoring.workbench.browser import AskPerson, AuthorBrowser
from deskhand.authoring.workbench.lines import parse_step
from deskhand.authoring.workbench.page_report import step_for
from deskhand.authoring.workbench.requests import RequestBook
from deskhand.authoring.yaml_edits import Item, indented, list_lines
from deskhand.browser.auth.http_auth import watch_for_challenges
from deskhand.browser.authoring.targets_on_show import ShownControl, targets_on_show
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.runtime.errors import translated
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.playbooks import steps as s
from deskhand.playbooks.addresses import origin_of
from deskhand.playbooks.loading.site import load_site
from deskhand.playbooks.site import Site
from deskhand.playbooks.templates import literal
from deskhand.runs.learning.directive import slug
from deskhand.runs.learning.sites import sign_of_login
from deskhand.runs.learning.trail import RecordedAction
from deskhand.runs.learning.yaml_writer import scalar, site_text
from deskhand.storage.secrets import Vault, variable_for

_SIGN_IN = re.compile(r"(log|sign)[ -]?(in|on)", re.IGNORECASE)
_MOST_LINKS_TRIED = 8
_SECRETS = ("username", "password")
LoginState = Literal["none", "untried", "works", "failed"]
_HTTP_LOGIN = ["http:", "  username: ${secret.username}", "  password: ${secret.password}"]


class _FoundLogin(NamedTuple):
    steps: list[Item]
    outside: RecordedAction
    """A page as it looks before signing in."""
    by_http: bool = False


class NewSite(Model):
    name: str
    file: str
    text: str
    login: LoginState
    notes: tuple[str, ...]


async def make_site(
    settings: Settings,
    url: str,
    name: str | None,
    origins: Sequence[str],
    credentials: Mapping[str, str],
    ask: AskPerson | None,
) -> NewSite:
    """Writes site.yaml, also where its login fails, so that the steps can be corrected."""
    if bad := [each for each in (url, *origins) if not origin_of(each)]:
        raise DeskhandError(
            Code.INVALID_INPUT,
            "An address must begin with http:// or https://, and have no user name or password."
            + f' "{bad[0]}" does not.' * ("@" not in bad[0]),
        )
    require_name("--site", name)
    name = name or _name_for(url)
    path = folder_of(settings, name) / "site.yaml"
    if path.exists() or path.with_suffix(".yml").exists():
        message = f"{path} is there already. Go on with: deskhand try --site {name}, or give another --site."
        raise DeskhandError(Code.INVALID_INPUT, message)
    site = Site(name=name, url=origin_of(url) or "", origins=tuple(filter(None, map(origin_of, origins))))
    steps, outside, by_http = await _find_login(settings, site, url)
    text, notes = site_text(site), list[str]()
    login: LoginState = "untried" if steps or by_http else "none"
    if login == "untried":
        lines = _HTTP_LOGIN * by_http + (list_lines("steps", steps) if steps else [])
        text += "\n".join(["login:", *indented(lines)]) + "\n"
        notes += ["The site asks for HTTP authentication, so its login is login.http."] * by_http
        needed = [each for each in _SECRETS if f"${{secret.{each}}}" in text]
        secrets = Vault(settings).find_all(name, needed)
        unset = [each for each in needed if each not in secrets]
        secrets |= credentials
        for each in (each for each in needed if ask and each not in secrets):
            assert ask
            secrets[each] = await ask(f"The {each}, to try the login (it is not stored):", each == "password")
        if all(map(secrets.get, needed)):
            sign, login, said = await _try_login(settings, text, name, secrets, outside, path)
            text += f"  signed_in_when: {scalar(sign)}\n" if sign else ""
            notes.append(said)
        else:
            notes.append(f"The login was not tried, since it has no {' and '.join(needed)} yet.")
        notes += [f"Set {' and '.join(variable_for(name, each) for each in unset)}."] * bool(unset)
    else:
        notes.append(
            "No login form was found, so site.yaml has no login. If the site needs one, give the address "
            "of its login page, or write login.steps in site.yaml, or show them with: deskhand record"
        )
    write_whole(path, text)
    notes.append(f"Next, write a playbook with: deskhand try --site {name}")
    return NewSite(name=name, file=str(path), text=text, login=login, notes=tuple(notes))


def _name_for(url: str) -> str:
    labels = (urlsplit(url).hostname or "").removeprefix("www.").split(".")
    return name if (name := slug(labels[0])) not in ("", "site") else "app"


async def _find_login(settings: Settings, site: Site, url: str) -> _FoundLogin:
    """Finds the login form or the HTTP challenge at `url`, or behind its sign-in link."""
    book = RequestBook(site_origins(site))
    book.may_hold = False
    async with aclosing(await AuthorBrowser.open(settings, site, book, {}, None)) as browser:
        challenged = watch_for_challenges(browser.session.context, site)

        async def look_after(step: s.Action) -> tuple[RecordedAction, Sequence[ShownControl]]:
            _, recorded, failure = await browser.perform(step, {})
            if failure and failure.code == Code.ORIGIN_BLOCKED:
                message = (
                    f"{str(failure).partition(' To allow')[0]} If it is the login, name it with --origin."
                )
                raise DeskhandError(failure.code, message)
            if failure and challenged:  # Chromium shows an error page for a challenge with no body.
                return recorded, ()
            if failure:
                raise failure
            return recorded, (await targets_on_show(browser.session, [])).controls

        page, controls = await look_after(s.Open(url=literal(url)))
        # The first address is kept, since a login page's own may hold a state that works only once.
        lines = [f"open: {scalar(literal(url.removeprefix(site.url) or '/'))}"]
        link = next((each for each in controls if _SIGN_IN.fullmatch(each.name)), None)
        first_page, first_controls = page, controls
        links = await _ask_page(browser, "signInLinks") or []
        if link and link.verb == "click" and not (_form_steps(controls) or challenged):
            page, controls = await look_after(s.Click(target=(link.way.locator,), within=link.way.within))
            lines.append(step_for(link))
        for candidate in links[:_MOST_LINKS_TRIED]:
            if _form_steps(controls) or challenged:
                break
            try:
                page, controls = await look_after(s.Open(url=literal(candidate["url"])))
            except DeskhandError as error:
                if error.code == Code.ORIGIN_BLOCKED and candidate["named"]:
                    raise
                continue
            # The password must not be tried on a form that creates an account.
            purpose = await _ask_page(browser, "passwordPurpose")
            if not (purpose == "sign in" or (purpose == "unknown" and candidate["named"])):
                controls = ()
            lines[1:] = [_step_to(candidate["url"], candidate["name"], first_controls, site)]
    form = _form_steps(controls)
    if challenged and not form:
        # Where only one page asks for the password, opening that page signs in.
        address = challenged[0].removeprefix(site.url)
        lines = [] if address == "/" else lines if "?" in address else [f"open: {scalar(literal(address))}"]
        return _FoundLogin([parse_step(line) for line in lines], first_page, by_http=True)
    return _FoundLogin([parse_step(line) for line in (*lines, *form) if form], page)


async def _ask_page(browser: AuthorBrowser, function: str) -> Any:
    with translated(), suppress(DocumentGone):
        return browser.session.scrubber.value(await browser.session.driver.call(function))
    return None


def _step_to(url: str, name: str, controls: Sequence[ShownControl], site: Site) -> str:
    """A click is preferred, since a link's address may hold a state that works only once."""
    links = [each for each in controls if name and each.name == name and each.verb == "click"]
    return step_for(links[0]) if len(links) == 1 else f"open: {scalar(literal(url.removeprefix(site.url)))}"


def _form_steps(controls: Sequence[ShownControl]) -> list[str]:
    passwords = [at for at, each in enumerate(controls) if each.type == "password"]
    if len(passwords) != 1:
        return []
    password, before, after = controls[passwords[0]], controls[: passwords[0]], controls[passwords[0] :]
    user = next(
        (each for each in reversed(before) if each.verb == "fill" and each.form == password.form), None
    )
    buttons = [each for each in after if each.verb == "click" and each.form == password.form]
    button = next((each for each in buttons if _SIGN_IN.fullmatch(each.name) or each.type == "submit"), None)
    fills = [step_for(user, "${secret.username}")] if user else []
    return [*fills, step_for(password, "${secret.password}"), step_for(button) if button else "press: Enter"]


async def _try_login(
    settings: Settings, text: str, name: str, secrets: Mapping[str, str], outside: RecordedAction, path: Path
) -> tuple[str | None, LoginState, str]:
    """Returns a text for `signed_in_when`, whether the login worked, and what to tell the author."""
    site = load_site(as_read(text), name, {})
    book = RequestBook(site_origins(site))
    book.may_hold = False
    try:
        async with aclosing(await AuthorBrowser.open(settings, site, book, secrets, None)) as browser:
            _, inside, failure = await browser.perform(browser.home, {})
            sign_outs = await _ask_page(browser, "signOutTexts") or []
            if browser.session.challenges.rejected:
                failure = DeskhandError(Code.LOGIN_FAILED, "The site refused the username and password.")
    except DeskhandError as error:
        failure = error
    if failure:
        return None, "failed", f"{failure}\nIf the steps are wrong or lack a code, correct them in {path}."
    if site.login and not site.login.steps:
        return None, "works", "The login works."
    sign_out = next((literal(text) for text in sign_outs if text not in outside.after.menu), None)
    if sign := sign_out or sign_of_login([outside, inside], []):
        return sign, "works", "The login works."
    return None, "works", "The login page has gone. Add login.signed_in_when: a text that shows only then."
