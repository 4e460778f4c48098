"""Loads the `notify` key of a site or a playbook."""

from typing import get_args

from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.parts import load_secret_name
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.notifications import Occasion, Recipient


def load_recipients(node: Node) -> tuple[Recipient, ...]:
    return tuple(map(_recipient, node.items()))


def _recipient(node: Node) -> Recipient:
    if not isinstance(node.value, dict):
        return Recipient(secret=load_secret_name(node))
    fields = node.fields(grammar.RECIPIENT, "in notify", needs=["to"])
    given: dict[str, object] = {"secret": load_secret_name(fields["to"])}
    if "when" in fields:
        given["when"] = [each.word(get_args(Occasion)) for each in fields["when"].items()]
        if not given["when"]:
            raise fields["when"].fault(f'"when" takes one or more of {", ".join(get_args(Occasion))}')
    return Recipient.model_validate(given)
