"""Resolves an address on a site, matches a URL to a site, and makes a site from bare URLs."""

import re
from collections.abc import Sequence
from urllib.parse import urljoin, urlsplit

from deskhand.core.errors import Code, DeskhandError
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


def resolve(site_url: str, address: str) -> str:
    """Returns the full URL. A path goes under the site's base path, unless it already starts with that."""
    try:
        site, given = urlsplit(site_url), urlsplit(address)
    except ValueError:
        raise DeskhandError(Code.BAD_VALUE, f'"{address}" is not a valid address.') from None
    last = site.path.rpartition("/")[2]
    base = (site.path.removesuffix(last) if "." in last else site.path).rstrip("/")
    if given.scheme or given.netloc or not given.path:
        url = urljoin(site_url, address)
    elif address.startswith("/") and f"{given.path}/".startswith(f"{base}/"):
        url = f"{site.scheme}://{site.netloc}{address}"
    else:
        url = f"{site.scheme}://{site.netloc}{base}/{address.removeprefix('/')}"
    if urlsplit(url).scheme not in ("http", "https"):
        message = f'Only http and https addresses can be opened, not "{address}".'
        raise DeskhandError(Code.ORIGIN_BLOCKED, message, url=url)
    return url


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
