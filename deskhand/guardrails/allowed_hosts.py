"""Which hosts a run's pages may contact."""

from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from deskhand.guardrails.origins import endpoint_of, is_listed, site_origins
from deskhand.playbooks.limits import Guardrails, covers
from deskhand.playbooks.site import Site

_CHALLENGES = {
    "challenges.cloudflare.com": "/",
    "hcaptcha.com": "/",
    "google.com": "/recaptcha/",
    "recaptcha.net": "/recaptcha/",
}


def is_challenge(url: str) -> bool:
    """A CAPTCHA's own traffic, without which none could clear."""
    host, path = endpoint_of(url)[0], urlsplit(url).path
    starts = [start for domain, start in _CHALLENGES.items() if covers([domain], host)]
    return path.startswith(("/cdn-cgi/challenge-platform/", *starts)) and ".." not in unquote(path)


class AllowedHosts:
    """The domain lists, and what keeps a model's words from a third party. It lasts for one run."""

    def __init__(self, site: Site, asked: Guardrails | None = None) -> None:
        self._own, self._origins, self._asked = site.guardrails, site_origins(site), asked or Guardrails()
        self.roaming = False
        """Lets pages open any public address. Writes still go only to the site's origins."""
        self.hushed = False
        """The page may hold the model's words, so it may not call a third party."""
        self.withheld: set[str] = set()
        """The hosts that were refused for that."""
        self._written = ""
        self._scripts: set[str] = set()

    def note_words(self, text: str, scripts: Iterable[str]) -> None:
        """The model gives the page this text. Whoever serves the page's `scripts` can read it anyway."""
        self._written += unquote(unquote(text)).lower()
        self._scripts |= {endpoint_of(url)[0] for url in scripts}
        self.hushed = True

    def note_navigation(self, url: str) -> None:
        # A query may hold the words, and would go out as the referrer.
        self.hushed &= bool(urlsplit(url).query)

    def refusal(self, host: str, port: int) -> str | None:
        own, asked, listed = self._own, self._asked, is_listed(host, port, self._origins)
        if covers(own.blocked_domains + asked.blocked_domains, host):
            return f"{host} is in blocked_domains"
        if asked.allowed_domains is not None and not covers(asked.allowed_domains, host):
            return f"{host} is not in the run's allowed_domains"
        if listed or covers(own.allowed_domains or (), host):
            return None
        if own.allowed_domains is not None:
            return f"{host} is not in the site's allowed_domains"
        exposed = self.hushed and host not in self._scripts
        if not self.roaming and (exposed or host.lower().rstrip(".") in self._written):
            self.withheld.add(host)
            return f"{host} is outside the site, and could learn what the agent has typed"
        return None
