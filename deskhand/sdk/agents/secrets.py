"""Reads a CodeAgent's `sensitive_data`: secrets by name, or by domain and then by name."""

import logging
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.origins import endpoint_of, site_origins
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site

SensitiveData = Mapping[str, str | Mapping[str, str]]
log = logging.getLogger(__name__)


def scrubber_of(*sets: SensitiveData) -> Scrubber:
    scrubber = Scrubber({})
    for _, name, value in (entry for each in sets for entry in _entries(each)):
        scrubber.add(name, value)
    return scrubber


def secrets_for(site: Site, given: SensitiveData) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    """Returns this site's secrets by name, and the allowed origins of those that are limited by domain."""
    values: dict[str, str] = {}
    places: dict[str, set[str]] = {}
    for domain, name, value in _entries(given):
        origins = {origin for origin in site_origins(site) if domain is None or _covers(domain, origin)}
        if not origins:
            log.warning('The secret "%s" is for %s, so a run on %s does not get it.', name, domain, site.url)
        elif values.setdefault(name, value) != value:
            message = f'sensitive_data has two values of "{name}" for {site.url}. Give each its own name.'
            raise DeskhandError(Code.INVALID_INPUT, message)
        else:
            places.setdefault(name, set()).update(origins)
    return values, {name: tuple(sorted(each)) for name, each in places.items() if each != site_origins(site)}


def _entries(given: SensitiveData) -> Iterator[tuple[str | None, str, str]]:
    for key, entry in given.items():
        for name, value in entry.items() if isinstance(entry, Mapping) else [(key, entry)]:
            if not (isinstance(name, str) and isinstance(value, str)) or "}" in name:
                raise DeskhandError(
                    Code.INVALID_INPUT, f'The secret "{name}" must be a text with a plain name.'
                )
            yield key if isinstance(entry, Mapping) else None, name, value


def _covers(domain: str, origin: str) -> bool:
    """Whether `[SCHEME://]HOST[:PORT]` matches the origin. The host must be equal, unless it has `*.`."""
    scheme, _, rest = domain.strip().lower().rpartition("://")
    wanted, _, port = rest.partition("/")[0].partition(":")
    host, its_port = endpoint_of(origin)
    fits = f".{host}".endswith(wanted[1:]) if wanted.startswith("*.") else wanted in (host, "*")
    return fits and port in ("", "*", str(its_port)) and fnmatchcase(origin.partition(":")[0], scheme or "*")
