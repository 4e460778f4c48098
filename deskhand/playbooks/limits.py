"""The `guardrails` setting of a site or a run: allowed domains, blocked domains and the limit on URLs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from deskhand.core.base_model import Model

MOST_DOMAINS = 1000
MOST_URLS = 10_000
_DOMAIN = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")


def domain(text: str) -> str:
    """Normalises a domain as a browser does. A domain covers its subdomains, so a leading `*.` is dropped."""
    with suppress(UnicodeError):
        name = text.strip().removeprefix("*.").rstrip(".").encode("idna").decode().lower()
        if _DOMAIN.fullmatch(name):
            return name
    raise ValueError("a domain is written like example.com, with no scheme, port or path")


def covers(domains: Iterable[str], host: str) -> bool:
    """Whether the host is one of the domains, or a subdomain of one."""
    return any(f".{host.lower().rstrip('.')}".endswith(f".{each}") for each in domains)


_Domains = Annotated[tuple[Annotated[str, AfterValidator(domain)], ...], Field(max_length=MOST_DOMAINS)]


class Guardrails(Model):
    # Unknown keys are refused, so that a misspelt limit is not silently ignored.
    model_config = ConfigDict(extra="forbid")

    allowed_domains: _Domains | None = None
    """None allows any domain."""
    blocked_domains: _Domains = ()
    max_urls: int | None = Field(default=None, ge=1, le=MOST_URLS)
    """How many distinct URLs the agent may visit."""

    def narrowed(self, other: "Guardrails") -> "Guardrails":
        """Returns the limits that allow only what both `self` and `other` allow."""
        ours, theirs = self.allowed_domains, other.allowed_domains
        allowed = theirs if ours is None else ours
        if ours is not None and theirs is not None:
            allowed = tuple(d for d in dict.fromkeys(ours + theirs) if covers(ours, d) and covers(theirs, d))
        return Guardrails.model_construct(
            allowed_domains=allowed,
            blocked_domains=tuple(dict.fromkeys(self.blocked_domains + other.blocked_domains)),
            max_urls=min(filter(None, (self.max_urls, other.max_urls)), default=None),
        )
