"""Parses URLs into origins, and refuses private IP addresses that the site does not list."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

from deskhand.playbooks.site import Site

_PORTS = {"http": 80, "https": 443}
_SOCKET_SCHEMES = {"ws": "http", "wss": "https"}
_NAT64 = IPv6Network("64:ff9b::/96")


def origin_of(url: str) -> str:
    """`scheme://host[:port]` as a browser writes it, or "" if the URL is not a web address.

    A WebSocket counts as the origin that serves it: `wss://a` is `https://a`.
    """
    try:
        # A browser reads a backslash as a slash, so `http://a\@b` is on a.
        parts = urlsplit(url.strip().replace("\\", "/"))
        host, port = parts.hostname or "", parts.port
        host = host if host.isascii() else host.encode("idna").decode()
    except ValueError:
        return ""
    scheme = _SOCKET_SCHEMES.get(parts.scheme, parts.scheme)
    return _origin(scheme, host, port) if host and scheme in _PORTS else ""


def _origin(scheme: str, host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host else host
    return f"{scheme}://{name}" if port in (None, _PORTS[scheme]) else f"{scheme}://{name}:{port}"


def site_origins(site: Site) -> frozenset[str]:
    return frozenset(origin_of(url) for url in (site.url, *site.origins)) - {""}


def endpoint_of(url: str) -> tuple[str, int]:
    """The host and port that a browser connects to for this URL."""
    parts = urlsplit(origin_of(url))
    return parts.hostname or "", parts.port or _PORTS.get(parts.scheme, 0)


def is_listed(host: str, port: int, origins: Collection[str]) -> bool:
    """Whether this host and port belong to one of the origins, over HTTP or HTTPS."""
    return any(_origin(scheme, host.lower(), port) in origins for scheme in _PORTS)


def address_refusal(address: str, *, listed: bool) -> str | None:
    """Returns why a page may not connect to this IP address, or None if it may.

    `listed` says that the site names the address's host, which allows a private address.
    """
    ip = _unwrapped(ip_address(address))
    if ip.is_link_local:
        return f"{address} is a link-local address, which is never allowed"
    if ip.is_multicast:
        return f"{address} is a multicast address, which is never allowed"
    if not listed and (not ip.is_global or ip.is_reserved):
        return f"{address} is a private address. To allow it, add its origin to `origins` in site.yaml"
    return None


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Returns the IPv4 address that an IPv6 address embeds, or else the address itself."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip
