"""`Library`: loads a folder of sites and playbooks, and turns a directive or a name into a plan."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.playbooks.addresses import fit, origin_of, site_from
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.playbooks.library.directives import MAX_DIRECTIVE, best_match, near_misses
from deskhand.playbooks.library.hosts import Mention, elsewhere, mentions_in, require_places_on
from deskhand.playbooks.library.nearest import nearest_first
from deskhand.playbooks.loading.playbook import Heading, load_heading, load_playbook
from deskhand.playbooks.loading.scope import UnsetVariableError
from deskhand.playbooks.loading.site import check_site, load_site
from deskhand.playbooks.loading.yaml_nodes import Node, fault, read_yaml
from deskhand.playbooks.params import check_params, is_blank
from deskhand.playbooks.playbook import Plan, Playbook
from deskhand.playbooks.site import PUBLIC_WEB, Site
from deskhand.playbooks.steps import Use
from deskhand.playbooks.values import walk

MAX_USE_DEPTH = 10


class Library:
    """A folder of sites and playbooks. Files are read on demand and cached, so make one for each lookup."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder, self._env = folder, env
        self._loaded: dict[str, Playbook] = {}
        self._headings: dict[str, Heading] = {}

    def sites(self) -> list[str]:
        return [_site_of(name) for name in self._files if _is_site_file(name)]

    def playbooks(self) -> list[str]:
        return [name for name in self._files if not _is_site_file(name)]

    def path(self, name: str) -> Path:
        """Returns the file for a name such as `shop/cancel_order` or `shop/site`."""
        return self._files[name][0]

    def site(self, name: str) -> Site:
        if not (f"{name}/site" in self._files and _is_site_file(f"{name}/site")):
            raise DeskhandError(
                Code.INVALID_INPUT,
                f"There is no {self._folder / name / 'site.yaml'}.{suggest(name, self.sites())}",
            )
        return load_site(self._read(f"{name}/site"), name, self._env)

    def playbook(self, name: str, site: str | None = None) -> Playbook:
        """Loads a playbook by its full name, or by its short name if that is unique."""
        return self._load(self._full_name(name, site), ())

    def plan(
        self,
        *,
        directive: str | None = None,
        playbook: str | None = None,
        params: Mapping[str, JsonValue] | None = None,
        site: str | None = None,
        start_url: str | None = None,
        may_browse: bool = False,
    ) -> Plan:
        """Chooses the site, the playbook and the params.

        A job that no playbook matches is left to the agent. With `may_browse`, it needs no site.
        """
        directive, params = (directive or "").strip(), params or {}
        _check_input(directive, playbook, start_url)
        named = self.site(site) if site else None
        if playbook:
            name = self._full_name(playbook, site)
            headings = [self._heading(name)]
        else:
            headings = [self._heading(each) for each in self._candidates(site, start_url)]
        match = best_match(directive, headings) if directive else None
        if match:
            return self._plan_for(match.playbook, match.params, params, start_url)
        if playbook:
            plan = self._plan_for(headings[0].name, {}, params, start_url)
            require_places_on(plan.site, mentions_in(directive, [plan.site]))
            return plan
        return self._agents_plan(directive, named, start_url, params, may_browse)

    def agent_plan(
        self, directive: str, site: str | None, start_url: str | None, *, may_browse: bool = False
    ) -> Plan:
        """Returns a plan with no playbook, even if the directive matches one."""
        _check_input(directive.strip(), None, start_url)
        return self._agents_plan(directive, self.site(site) if site else None, start_url, {}, may_browse)

    def near_misses(self, directive: str) -> list[str]:
        return near_misses(directive, self._valid_headings(self.playbooks()))

    def nearest(self, directive: str, site: Site) -> Iterator[Plan]:
        """Yields a plan with no params for each valid playbook of the site, the most similar first."""
        if (site.name, site.url) not in [(each.name, each.url) for each in self._usable_sites()]:
            return
        for name in nearest_first(directive, self._valid_headings(self._candidates(site.name, None))):
            with suppress(DeskhandError):
                playbook = self._load(name, ())
                yield Plan(site=site, playbook=playbook, used=self._used_by(playbook))

    def _valid_headings(self, names: Iterable[str]) -> list[Heading]:
        headings = []
        for name in names:
            with suppress(DeskhandError):
                headings.append(self._heading(name))
        return headings

    def check(
        self, names: Iterable[str] = (), vet: Callable[[Playbook, Site], None] = lambda playbook, site: None
    ) -> list[Error]:
        """Returns the errors in these playbooks or sites, or in every file. A playbook's site is checked too.

        `vet` is a further check of each valid playbook. It raises DeskhandError for a fault.
        """
        errors: list[Error] = []
        wanted = [*names]
        files = [] if wanted else [*self._files]
        for name in wanted:
            of_site = [each for each in self._files if _site_of(each) == name.rstrip("/")]
            try:
                full = of_site or [self._full_name(name, None)]
                files += sorted({f"{_site_of(full[0])}/site"} & self._files.keys()) + full
            except DeskhandError as error:
                errors.append(error.error)
        sites: dict[str, Site | None] = {}
        for name in sorted(dict.fromkeys(files), key=lambda name: (_site_of(name), not _is_site_file(name))):
            try:
                if _is_site_file(name):
                    sites[_site_of(name)] = check_site(self._read(name), _site_of(name), self._env)
                    continue
                playbook = self._load(name, ())
                if site := sites.get(_site_of(name)):
                    for each in (playbook, *self._used_by(playbook).values()):
                        vet(each, site)
            except DeskhandError as error:
                errors.append(error.error)
        return list({error.message: error for error in errors}.values())

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        """The files by name, such as `shop/cancel_order` or `shop/site`.

        The folder may itself be one site.
        """
        is_site = any((self._folder / name).is_file() for name in ("site.yaml", "site.yml"))
        prefix = (self._folder.resolve().name,) if is_site else ()
        tops = self._folder.glob("*")
        files: dict[str, list[Path]] = {}
        # Each top folder is walked by itself, so that one that is a link is followed.
        for path in sorted(p for top in tops if top.name[0] != "." for p in (top, *top.rglob("*"))):
            if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
                parts = path.with_suffix("").parts[len(self._folder.parts) :]
                if not any(part.startswith(".") for part in parts):
                    files.setdefault("/".join(prefix + parts), []).append(path)
        return files

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The playbooks that a full or a short name may mean."""
        named: dict[str, list[str]] = {}
        for full in self.playbooks():
            for name in (full, full.partition("/")[2]):
                named.setdefault(name, []).append(full)
        return named

    def _read(self, name: str) -> Node:
        path, *others = self._files[name]
        if others:
            raise fault(others[0], 1, f"{path.name} has the same name. Keep one of them")
        if f"{_site_of(name)}/site" not in self._files:
            raise fault(path, 1, "a playbook belongs in a site's folder, beside a site.yaml with the url")
        return read_yaml(path)

    def _heading(self, name: str) -> Heading:
        if name not in self._headings:
            self._headings[name] = load_heading(self._read(name), name)
        return self._headings[name]

    def _full_name(self, name: str, site: str | None) -> str:
        found = [each for each in self._by_name.get(name, ()) if site in (None, _site_of(each))]
        known = [] if found else [each for each in self.playbooks() if site in (None, _site_of(each))]
        if not found and name.endswith((".yaml", ".yml")):
            tail = Path(name).parts
            found = [each for each in known if self._files[each][0].absolute().parts[-len(tail) :] == tail]
        if name in found or len(found) == 1:
            return name if name in found else found[0]
        if found:
            raise DeskhandError(
                Code.INVALID_INPUT, f"{quoted(name)} could be {' or '.join(found)}. Give the full name."
            )
        hint = suggest(name, known if "/" in name else [each.partition("/")[2] for each in known])
        raise DeskhandError(Code.NO_PLAYBOOK, f"There is no playbook {quoted(name)} in {self._folder}.{hint}")

    def _load(self, name: str, use_chain: tuple[str, ...]) -> Playbook:
        if name not in self._loaded:
            self._loaded[name] = load_playbook(self._read(name), name, partial(self._use, (*use_chain, name)))
        return self._loaded[name]

    def _use(self, use_chain: tuple[str, ...], node: Node) -> Playbook:
        site = _site_of(use_chain[-1])
        try:
            name = self._full_name(node.text(), site)
        except DeskhandError as error:
            if error.code == Code.INVALID_PLAYBOOK:
                raise
            known = [each.partition("/")[2] for each in self.playbooks() if _site_of(each) == site]
            raise node.fault(
                f"{site} has no playbook {quoted(node.text())}.{suggest(node.text(), known)}"
            ) from None
        if name in use_chain:
            raise node.fault(f"these playbooks use each other in a circle: {' > '.join((*use_chain, name))}")
        if len(use_chain) > MAX_USE_DEPTH:
            raise node.fault(f'"use" is nested more than {MAX_USE_DEPTH} deep')
        return self._load(name, use_chain)

    def _candidates(self, site: str | None, start_url: str | None) -> list[str]:
        """Returns the playbooks that a directive may match.

        A start URL rules out other sites, so that a job for staging never runs on production.
        """
        if site:
            return [name for name in self.playbooks() if _site_of(name) == site]
        if start_url:
            others = {each.name for each in self._usable_sites() if not fit(each, start_url)}
            return [name for name in self.playbooks() if _site_of(name) not in others]
        return self.playbooks()

    def _plan_for(
        self,
        name: str,
        matched: Mapping[str, str],
        params: Mapping[str, JsonValue],
        start_url: str | None,
    ) -> Plan:
        playbook, site = self._load(name, ()), self.site(_site_of(name))
        if start_url and not fit(site, start_url):
            raise DeskhandError(
                Code.INVALID_INPUT,
                f"{name} runs on {site.url}, and the start URL is on {origin_of(start_url)}. "
                "Leave it out, or change url in site.yaml.",
            )
        given = {key: value for key, value in params.items() if key not in matched or not is_blank(value)}
        checked = check_params(playbook, {**given, **matched}, site.locale)
        for key, value in check_params(playbook, {**matched, **given}, site.locale).items():
            if value != checked[key]:
                raise DeskhandError(
                    Code.INVALID_PARAM,
                    f'Param "{key}" is {quoted(matched[key])} in the directive and {quoted(str(value))} '
                    "in the params. Give it once.",
                    param=key,
                )
        return Plan(site=site, playbook=playbook, params=checked, used=self._used_by(playbook))

    def _used_by(self, playbook: Playbook) -> dict[str, Playbook]:
        used: dict[str, Playbook] = {}
        pending = [playbook]
        while pending:
            for step in walk(pending.pop().steps):
                if isinstance(step, Use) and step.playbook not in used:
                    used[step.playbook] = self._loaded[step.playbook]
                    pending.append(used[step.playbook])
        return used

    def _usable_sites(self) -> list[Site]:
        sites = []
        for name in self.sites():
            with suppress(UnsetVariableError):
                sites.append(self.site(name))
        return sites

    def _agents_plan(
        self,
        directive: str,
        named: Site | None,
        start_url: str | None,
        params: Mapping[str, JsonValue],
        may_browse: bool,
    ) -> Plan:
        """Chooses the site for a job with no playbook. Raises if the directive names another host."""
        sites = [named] if named else self._usable_sites()
        mentions = mentions_in(directive, sites, [*params.values()])
        unplaced = may_browse and not (named or start_url or mentions)
        if unplaced and len(self.sites()) != 1:
            browses: Literal["if_planned", "if_question"] = "if_planned" if self.sites() else "if_question"
            return Plan(site=PUBLIC_WEB, params=dict(params), browses=browses)
        site = named or self._choose_site(directive, sites, mentions, start_url)
        require_places_on(site, mentions)
        return Plan(site=site, params=dict(params), browses="if_planned" if unplaced else "never")

    def _choose_site(
        self, directive: str, sites: list[Site], mentions: list[Mention], start_url: str | None
    ) -> Site:
        mentioned = [each.url for each in mentions if each.is_address]
        for url in [start_url] if start_url else mentioned:
            if most := max((fit(site, url) for site in sites), default=0):
                site, *others = (site for site in sites if fit(site, url) == most)
                if others:
                    raise DeskhandError(
                        Code.INVALID_INPUT,
                        f"{origin_of(url)} fits the sites {site.name} and {others[0].name}. Add --site.",
                    )
                return site
        if start_url or mentioned:
            return site_from([start_url, *mentioned] if start_url else mentioned)
        if mentions:
            raise elsewhere(mentions[0], None)
        if len(self.sites()) == 1:
            return self.site(self.sites()[0])
        close = self.near_misses(directive)
        hint = f" Closest: {'; '.join(close)}" if close else ""
        raise DeskhandError(
            Code.NO_PLAYBOOK,
            f"No playbook in {self._folder} fits {quoted(directive)}, and it names no site. "
            f"To leave it to a model, add --site or --start-url.{hint}",
            near_misses=[*close],
        )


def _site_of(name: str) -> str:
    return name.partition("/")[0]


def _is_site_file(name: str) -> bool:
    return name.partition("/")[2] == "site"


def _check_input(directive: str, playbook: str | None, start_url: str | None) -> None:
    if not directive and not playbook:
        raise DeskhandError(Code.INVALID_INPUT, "Give a directive, or a playbook with --playbook.")
    if len(directive) > MAX_DIRECTIVE:
        raise DeskhandError(Code.INVALID_INPUT, f"The directive is longer than {MAX_DIRECTIVE:,} characters.")
    if start_url and not origin_of(start_url):
        raise DeskhandError(
            Code.INVALID_INPUT,
            "The start URL must begin with http:// or https://, and have no user name or password.",
        )
