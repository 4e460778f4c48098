"""Matches a URL to a site, and makes a site from bare URLs."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from deskhand.playbooks.site import Site

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")


def origin_of(url: str) -> str | None:
    """Returns `scheme://host[:port]`, or None unless this is an HTTP(S) URL with no user name."""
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
    """Scores how well a URL matches a site.

    0 is no match, 1 is one of the site's other origins, and 2 is its own origin. A URL under the path of the
    site's `url` scores more, the longer that path is.
    """
    if origin_of(url) != origin_of(site.url):
        return int(origin_of(url) in site.origins)
    base = urlsplit(site.url).path.rstrip("/") + "/"
    return 2 + (len(base) if (urlsplit(url).path + "/").startswith(base) else 0)


def site_from(urls: Sequence[str]) -> Site:
    """Makes a site for a job with no `site.yaml`. It starts at the first URL, and may reach all of them."""
    origins = tuple(dict.fromkeys(filter(None, map(origin_of, urls))))
    return Site(name=urlsplit(urls[0]).hostname or "", url=urls[0], origins=origins[1:])
