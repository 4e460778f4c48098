"""Says which parts of a secret answer are to be scrubbed."""

import re
from urllib.parse import unquote, urlsplit

from deskhand.guardrails.origins import origin_of, site_origins
from deskhand.playbooks.site import Site

_SHORTEST_TOKEN = 6
_WORDS = re.compile(r"[A-Za-z][a-z]{0,11}([_-][A-Za-z][a-z]{0,11})*")


def secret_parts(answer: str, site: Site) -> list[str]:
    """The whole answer, or for a link to the site, the tokens in it.

    Pieces of a secret are scrubbed too, so a whole link would take the site's address out of every report.
    """
    if origin_of(answer) not in site_origins(site):
        return [answer]
    url = urlsplit(answer)
    parts = [*filter(None, re.split(r"[/?&=#@.:]", unquote(f"{url.path}?{url.query}#{url.fragment}")))]
    tokens = [part for part in parts if len(part) >= _SHORTEST_TOKEN and not _WORDS.fullmatch(part)]
    return tokens or parts[-1:]
