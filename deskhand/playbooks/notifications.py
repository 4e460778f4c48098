"""`Recipient`, an entry of `notify` in a site or a playbook."""

from typing import Literal

from deskhand.core.base_model import Model

Occasion = Literal["waiting", "needs_review", "failed_on_schedule", "failed", "succeeded"]


class Recipient(Model):
    secret: str
    """The name of the secret that holds the Apprise URL. It is no template, so no browser is given it."""
    when: tuple[Occasion, ...] = ("waiting", "needs_review", "failed_on_schedule")
