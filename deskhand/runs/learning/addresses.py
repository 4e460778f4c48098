"""Turns recorded URLs into templates, and finds the parts of a URL that identify one record."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from deskhand.playbooks.addresses import origin_of
from deskhand.playbooks.steps import Open, Request, Step
from deskhand.playbooks.templates import join, literal, split
from deskhand.runs.learning.directive import Directive, completes, same_text, whole_words

SEARCH_KEY = re.compile(r"q|s|query|term|keywords?|.*search.*", re.IGNORECASE)
_PAGING = re.compile(r"p|page(_?(index|no|num|number))?|offset|start|cursor", re.IGNORECASE)
_LAYOUT = re.compile(r"o|sort.*|order_?by|ordering|(page|per)_?(size|page)|limit|all|tab|view", re.IGNORECASE)
_ID = re.compile(r"(?!v\d$)(?=.*\d).+|[0-9a-f]{16,}", re.IGNORECASE)
_SYNTAX = re.compile(r"""[:=(\[{"']""")


@dataclass(frozen=True)
class Address:
    """A recorded URL as a template, with the job's values replaced by their names."""

    template: str
    ids: tuple[str, ...] = ()
    """The literal parts of the template that still identify one record."""
    paged: bool = False

    @property
    def is_portable(self) -> bool:
        """Whether the template works for any record, because it has no record id and no page number."""
        return not (self.ids or self.paged)


@dataclass(frozen=True)
class Addresses:
    """Makes templates and patterns from one site's URLs, using the values of one directive."""

    site_url: str
    directive: Directive
    seen_ids: Collection[str] = ()
    """URL parts that differ from row to row, and so are ids even if they have no digit."""

    def is_id(self, part: str) -> bool:
        if part in urlsplit(self.site_url).path.split("/"):
            return False
        spaced = re.sub(r"[-_]", " ", part)
        derived = any(each.is_distinctive and same_text(each.text, spaced) for each in self.directive.values)
        return bool(_ID.fullmatch(part)) or part in self.seen_ids or derived

    def of(self, url: str) -> Address:
        parts, ids = urlsplit(url), list[str]()
        route, asks, inner = parts.fragment.partition("?")
        paged = any(_PAGING.fullmatch(key) and at != "0" for key, at in parse_qsl(f"{parts.query}&{inner}"))
        text = self._origin(url) + self._path(parts.path or "/", ids) + self._query(parts.query, ids)
        if route or asks:
            text += f"#{self._path(route, ids)}{self._query(inner, ids)}"
        return Address(text, () if url.rstrip("/") in self.directive.text else tuple(ids), paged)

    def pattern(self, url: str) -> str:
        """The URL with no query and a `*` for each id, which matches the same request for any record."""
        segments = (urlsplit(url).path or "/").split("/")
        starred = ("*" if self.is_id(unquote(each)) else each.replace("*", "%2A") for each in segments)
        return self._origin(url) + literal("/".join(starred))

    def _origin(self, url: str) -> str:
        site = urlsplit(self.site_url)
        # A path is opened under the site's own, so one outside it needs its origin.
        under = f"{urlsplit(url).path}/".startswith(f"{site.path.rstrip('/')}/") or "." in site.path
        return "" if origin_of(url) == origin_of(self.site_url) and under else origin_of(url) or ""

    def _path(self, path: str, ids: list[str]) -> str:
        return "/".join(self._part(each, unquote(each), ids) for each in path.split("/"))

    def _query(self, query: str, ids: list[str]) -> str:
        fields = []
        for key, text in parse_qsl(query):
            wholes = (each for each in self.directive.values if each.span and not each.entered)
            known = self.directive.known(text) or next((v for v in wholes if completes(text, v.text)), None)
            if SEARCH_KEY.fullmatch(key) and known:
                value = f"${{{known.name}}}"
            elif _LAYOUT.fullmatch(key) or _PAGING.fullmatch(key):
                value = quote(text)
            else:
                value = self._expression(text) or self._part(quote(text), text, ids)
            fields.append(f"{quote(key, safe='[]')}={value}")
        return "?" * bool(fields) + "&".join(fields)

    def _expression(self, text: str) -> str | None:
        """The template for a query value that has a param inside a syntax, such as JSON or `name:"Ada"`."""
        params = [each for each in self.directive.values if each.param and each.is_distinctive]
        parts = split(Directive(values=params).template(text, finds=True))
        rest = " ".join(part for part in parts if isinstance(part, str))
        # A 0 or a 1 is a switch. Any other number may be the id of a record.
        if len(parts) < 2 or not _SYNTAX.search(rest) or re.search(r"[2-9@]|\d\d", rest):
            return None
        return join(quote(part, safe="():,") if isinstance(part, str) else part for part in parts)

    def _part(self, written: str, text: str, ids: list[str]) -> str:
        """The template for one URL part. An entered value, such as an amount, may equal an id by chance."""
        for value in self.directive.values:
            finds = (
                not value.entered or value.kind == "date" or (value.is_distinctive and value.kind == "text")
            )
            finds = finds and not self.directive.is_part_of_a_name(text)
            if finds and value.text == text and (_ID.fullmatch(text) or "@" in text or text in self.seen_ids):
                return f"${{{value.name}}}"
        mentions = (each for each in self.directive.values if each.is_distinctive)
        if self.is_id(text) or "@" in text or any(whole_words(each.text).search(text) for each in mentions):
            ids.append(text)
        return literal(written)


def keep_text_in_expressions(steps: Iterable[Step], directive: Directive) -> None:
    """Gives each text param inside a query's expression a pattern that keeps it from becoming syntax.

    The expression's language is not known, so its quotes and escapes are refused instead of escaped.
    """
    urls = (step.url.partition("?")[2] for step in steps if isinstance(step, Open | Request))
    texts = [unquote(field.partition("=")[2]) for url in urls for field in url.split("&")]
    for value in directive.values:
        place = re.escape(f"${{{value.name}}}")
        inside = [text for text in texts if re.search(place, text) and not re.fullmatch(place, text)]
        if not (inside and value.param and value.kind == "text") or value.param.pattern == r"\d+":
            continue
        quoted = all(re.search(rf"""(["'])[%*]?{place}[%*]?\1""", text) for text in inside)
        bare = r"[\w .@+-]+" if " " in value.text else r"[\w.@+-]+"
        value.param = value.param.model_copy(update={"pattern": r"[^\x22\x27\\!]+" if quoted else bare})
