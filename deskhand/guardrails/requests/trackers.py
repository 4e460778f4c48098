"""Recognises requests to analytics and error trackers, which the gate drops silently."""

import re
from urllib.parse import urlsplit

_DOMAINS = """
    google-analytics.com analytics.google.com googletagmanager.com doubleclick.net googleadservices.com
    googlesyndication.com segment.io segment.com mixpanel.com amplitude.com heapanalytics.com posthog.com
    hotjar.com hotjar.io fullstory.com clarity.ms bat.bing.com plausible.io usefathom.com pendo.io
    rudderstack.com cloudflareinsights.com vercel-insights.com mc.yandex.ru px.ads.linkedin.com
    track.hubspot.com omtrdc.net 2o7.net matomo.cloud mouseflow.com events.launchdarkly.com
    sentry.io bugsnag.com rollbar.com raygun.io honeybadger.io trackjs.com airbrake.io nr-data.net
    logrocket.io lr-ingest.io lr-ingest.com lr-in.com browser-intake-datadoghq.com browser-intake-datadoghq.eu
    browser-intake-us3-datadoghq.com browser-intake-us5-datadoghq.com dc.services.visualstudio.com
    applicationinsights.azure.com
"""
_SUFFIXES = tuple(f".{domain}" for domain in _DOMAINS.split())
# Trackers that a site serves from its own origin, by paths that no dashboard would use for its work.
_OWN_ORIGIN = re.compile(
    r"/cdn-cgi/(rum|beacon/.*|zaraz/.*)|/_vercel/(insights|speed-insights)/.*|.*/g/collect"
    r"|.*/(matomo|piwik)\.php|.*/api/\d+/envelope/|.*/i/v0/e/"
)


def is_tracker(url: str, *, on_site: bool) -> bool:
    """Whether the URL is a tracker's.

    A tracker's domain counts only when it is not on the site, since the site may be that tracker's own
    dashboard.
    """
    parts = urlsplit(url)
    return bool(_OWN_ORIGIN.fullmatch(parts.path)) or (
        not on_site and f".{parts.hostname}".endswith(_SUFFIXES)
    )
