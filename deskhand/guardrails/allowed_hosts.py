"""Decides which hosts a run's pages may contact, from the allowed and blocked domains."""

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
    """Whether the URL belongs to a CAPTCHA service. No CAPTCHA could be solved without this traffic."""
    host, path = endpoint_of(url)[0], urlsplit(url).path
    starts = [start for domain, start in _CHALLENGES.items() if covers([domain], host)]
    return path.startswith(("/cdn-cgi/challenge-platform/", *starts)) and ".." not in unquote(path)


class AllowedHosts:
    """Applies the domain lists for one run, and keeps text that the model typed from third parties."""

    def __init__(self, site: Site, asked: Guardrails | None = None) -> None:
        self._site_rules, self._origins, self._run_rules = (
            site.guardrails,
            site_origins(site),
            asked or Guardrails(),
        )
        self.roaming = False
        """Lets pages open any public address. Writes still go only to the site's origins."""
        self.holds_model_text = False
        """The page may hold text from the model, so the page may not contact a third party."""
        self._withheld: dict[str, bool] = {}
        """The hosts that were refused since they could have learned the model's text, and if it was told."""
        self._model_text = ""
        self._script_hosts: set[str] = set()

    def note_words(self, text: str, scripts: Iterable[str]) -> None:
        """Records that the model gives the page this text.

        The hosts that serve the page's `scripts` stay allowed, since their code can read the text anyway.
        """
        self._model_text += unquote(unquote(text)).lower()
        self._script_hosts |= {endpoint_of(url)[0] for url in scripts}
        self.holds_model_text = True

    def note_navigation(self, url: str) -> None:
        """Records a navigation, after which the page no longer holds the model's text."""
        # A query may still hold the text, and would be sent as the referrer.
        self.holds_model_text &= bool(urlsplit(url).query)

    def refusal(self, host: str, port: int) -> str | None:
        """Returns why the page may not contact this host, or None if it may."""
        own, asked, listed = self._site_rules, self._run_rules, is_listed(host, port, self._origins)
        if covers(own.blocked_domains + asked.blocked_domains, host):
            return f"{host} is in blocked_domains"
        if asked.allowed_domains is not None and not covers(asked.allowed_domains, host):
            return f"{host} is not in the run's allowed_domains"
        if listed or covers(own.allowed_domains or (), host):
            return None
        if own.allowed_domains is not None:
            return f"{host} is not in the site's allowed_domains"
        exposed = self.holds_model_text and host not in self._script_hosts
        if not self.roaming and (exposed or host.lower().rstrip(".") in self._model_text):
            self._withheld.setdefault(host, False)
            return f"{host} is outside the site, and could learn what the agent has typed"
        return None

    def newly_withheld(self) -> list[str]:
        """Returns the hosts that were refused for the first time since the last call."""
        hosts = sorted(host for host, is_told in self._withheld.items() if not is_told)
        self._withheld = dict.fromkeys(self._withheld, True)
        return hosts
