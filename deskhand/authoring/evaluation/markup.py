"""Builds elements for the HTML and JUnit reports, in which text can never become markup."""

import re
from xml.etree.ElementTree import Element

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """An attribute `aria_label` is written `aria-label`, and `class_` is `class`."""
    element = Element(name, {k.strip("_").replace("_", "-"): _clean(str(v)) for k, v in attributes.items()})
    element.text = _clean("".join(child for child in children if isinstance(child, str)))
    element.extend([child for child in children if not isinstance(child, str)])
    return element


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
