"""Finds the URLs and host names in a directive, so that a job never runs on another site than it names.

Any dotted name may be a host, whatever it ends in, unless the directive shows that it is a value. The word
lists here that recognise an address only choose between using a name and refusing the directive.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.addresses import fit, origin_of
from deskhand.playbooks.error_phrases import quoted
from deskhand.playbooks.site import Site

_REST = r"""[^\s"“”<>]*"""
_CANDIDATE = re.compile(
    rf"(?P<url>https?://{_REST})"
    r"|(?P<template>\$\{[\w. -]*\})"
    r"|(?P<email>(?<![\w.+%-])[\w.+%-]*@[\w.-]+)"
    r"|(?:(?<=//)|(?<![\w/\\-])(?<![\w/\\]\.))"  # What follows one slash is a part of a path.
    rf"(?P<host>[\w-]++(?:\.[\w-]++)*+)(?P<port>:\d{{1,5}}\b)?(?P<path>/{_REST})?",
    re.IGNORECASE,
)
_DOTTED = re.compile(r".+\.[^\W\d_][\w-]+")
_LOCAL = re.compile(r"localhost|\d{1,3}(\.\d{1,3}){3}")
_COMMON_HOST = re.compile(r"www\..+\..+|.+\.(com|org|net|io|co|dev|app|edu|gov|uk|de|fr|eu)")
# None of these is a top-level domain. A file with another ending, such as .zip, is known by its verb.
_FILE_NAME = re.compile(
    r".+\.(csv|tsv|xls[xmb]?|od[stp]|doc[xm]?|pptx?|pdf|rtf|txt|log|jsonl?|xml|ya?ml|toml|ini|html?|css|js|sql"
    r"|png|jpe?g|gif|webp|svg|bmp|tiff?|heic|ico|mp[34]|wav|avi|webm|gz|tgz|tar|rar|eml|ics|vcf|parquet)"
)
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'|“[^“”]*”|‘[^‘’]*’|«[^«»]*»|`[^`]*`)(?!\w)""")


def _after(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})(?: the)?\W+$", re.IGNORECASE)


_AFTER_GO = _after(r"(?:go|navigate|browse|head|connect) to|visit|(?:log|sign) ?(?:in|on) ?(?:to|at|on)")
_AFTER_PLACE = _after(r"on|at|in|into|from|via|against|open|use|using|site|server|host")
_AFTER_FILE = _after(r"upload|attach|download|import|file|attachment|save(?: \w+)? as")


@dataclass(frozen=True)
class Mention:
    """A text in a directive that may be a URL or a host name."""

    text: str
    url: str
    is_address: bool
    """False if the text could also be a value, as `ada.li` could be a user name."""
    is_place: bool
    """The words before the text say that the job is to be done there."""
    is_quoted: bool = False


def mentions_in(directive: str, sites: Sequence[Site] = (), values: Collection[object] = ()) -> list[Mention]:
    """Returns the directive's mentions, with the places first. `values` are those of the job's params."""
    return sorted(_mentions(" ".join(directive.split()), sites, values), key=lambda each: not each.is_place)


def addresses_in(directive: str, sites: Sequence[Site]) -> list[str]:
    """The URLs in a directive, and the names that are clearly hosts, as URLs."""
    return [each.url for each in mentions_in(directive, sites) if each.is_address]


def _mentions(directive: str, sites: Sequence[Site], values: Collection[object]) -> Iterator[Mention]:
    origins = (origin_of(url) or "" for site in sites for url in (*site.origins, site.url))
    schemes = {origin.partition("://")[2]: origin.partition("://")[0] for origin in origins}
    quotations = [each.span() for each in _QUOTATION.finditer(directive) if each[0] != directive]
    for found in _CANDIDATE.finditer(directive):
        text, host = found[0].rstrip("'’`»)].,;:!?"), (found["host"] or "").lower()
        if not (found["url"] or found["port"] or _DOTTED.fullmatch(host) or _LOCAL.fullmatch(host)):
            continue
        before = directive[max(found.start() - 40, 0) : found.start()]
        quotation = next((directive[a + 1 : b - 1] for a, b in quotations if a < found.start() < b), "")
        in_quoted_text = " " in quotation.strip()
        goes_there = not in_quoted_text and bool(_AFTER_GO.search(before))
        is_place = goes_there or (not quotation and bool(_AFTER_PLACE.search(before)))
        if found["url"]:
            url, is_address = text, True
        elif scheme := schemes.get(host + (found["port"] or "")):
            url, is_address = f"{scheme}://{text}", True
        elif in_quoted_text or (not found["port"] and _FILE_NAME.fullmatch(host)):
            continue
        elif _LOCAL.fullmatch(host):
            url, is_address = f"http://{text}", goes_there or bool(found["port"])
        elif not _DOTTED.fullmatch(host):  # Such as staging:8000, but also 12:30 and order:12001.
            if not (is_place and host[0].isalpha()):
                continue
            url, is_address = f"http://{text}", goes_there
        elif not (found["port"] or found["path"]) and _AFTER_FILE.search(before):
            continue
        else:
            url = f"https://{text}"
            is_address = goes_there or bool(found["port"] or _COMMON_HOST.fullmatch(host))
        if origin_of(url) and (is_place or is_address or text not in values):
            yield Mention(text, url, is_address, is_place, bool(quotation))


def require_places_on(site: Site, mentions: Sequence[Mention]) -> None:
    """Refuses a directive that says to work on a host which is not the site's."""
    for each in mentions:
        if each.is_place and not fit(site, each.url):
            raise elsewhere(each, site)


def require_planned_site(site: Site, directive: str, address: str | None, values: Collection[str]) -> None:
    """Refuses a job whose plan says to work on another host, or does not take such a host for a value."""
    host = re.sub(r"^\w+://|[/?#].*", "", (address or "").strip().lower())
    is_host = origin_of(f"http://{host}") and re.search(r"[.:]|^(?:localhost)$", host)
    ours = {origin.partition("://")[2] for url in (site.url, *site.origins) if (origin := origin_of(url))}
    bare = re.search(rf"//{re.escape(host)}\b|\b{re.escape(host)}/", directive.lower())
    if host and host in directive.lower() and (is_host or bare) and host not in ours:
        url = address if origin_of(address or "") else f"https://{host}"
        if not fit(site, url or ""):
            raise elsewhere(Mention(host, url or "", is_address=True, is_place=True), site)
    for each in mentions_in(directive, [site]):
        is_value = any(each.text.lower() in value.lower() for value in values)
        if each.is_address and not (is_value or fit(site, each.url) or each.is_quoted):
            raise elsewhere(each, site)


def elsewhere(mention: Mention, site: Site | None) -> DeskhandError:
    """Builds the error for a directive that may name a host other than the site's."""
    where = f", but the job would run on {site.url}" if site else ""
    return DeskhandError(
        Code.INVALID_INPUT,
        f"The directive names {quoted(mention.text)}, which may be a host{where}. To run the job there, "
        f"give {origin_of(mention.url)} as --start-url, with no other site or playbook. "
        "If it is a value, put it in quotes and add --site.",
    )
