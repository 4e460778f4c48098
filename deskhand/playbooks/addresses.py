"""Addresses in a directive, and the sites that they belong to."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from deskhand.playbooks.site import Site

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")
_LOCAL = re.compile(r"(localhost|\d{1,3}(\.\d{1,3}){3})(:\d+)(/.*)?", re.IGNORECASE)
# With no scheme, only these endings tell a host from a file's name such as report.csv.
_PUBLIC = re.compile(
    r"(www(\.[\w-]+){2,}|([\w-]+\.)+(com|org|net|io|co|dev|app|edu|gov|uk|de|fr|eu))(:\d+)?(/.*)?",
    re.IGNORECASE,
)


def origin_of(url: str) -> str | None:
    """`scheme://host[:port]`, or None where this is not a plain web address."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or "@" in parts.netloc or not _HOST.fullmatch(host):
        return None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def addresses_in(directive: str, sites: Sequence[Site]) -> list[str]:
    """The URLs in a directive, and its bare hosts as URLs."""
    known = {urlsplit(site.url).netloc.lower(): urlsplit(site.url).scheme for site in sites}
    urls = []
    for token in directive.split():
        word = token.lstrip("\"'“‘(<[").rstrip("\"'”’)>].,;:!?")
        if scheme := known.get(word.partition("/")[0].lower()):
            urls.append(f"{scheme}://{word}")
        elif _LOCAL.fullmatch(word):
            urls.append(f"http://{word}")
        else:
            urls.append(f"https://{word}" if _PUBLIC.fullmatch(word) else word)
    return [url for url in urls if origin_of(url)]


def fit(site: Site, url: str) -> int:
    """How well the address fits the site: 0 not at all, most where it is under a long `url`."""
    if origin_of(url) != origin_of(site.url):
        return int(origin_of(url) in site.origins)
    base = urlsplit(site.url).path.rstrip("/") + "/"
    return 2 + (len(base) if (urlsplit(url).path + "/").startswith(base) else 0)


def site_from(urls: Sequence[str]) -> Site:
    """A site with no `site.yaml`. It starts at the first address, and may reach them all."""
    origins = tuple(dict.fromkeys(filter(None, map(origin_of, urls))))
    return Site(name=urlsplit(urls[0]).hostname or "", url=urls[0], origins=origins[1:])
