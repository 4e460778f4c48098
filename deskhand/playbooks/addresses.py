"""Web addresses, and the sites that they belong to."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from deskhand.playbooks.site import Site

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")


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
