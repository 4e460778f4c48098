"""Rewrites the in-page script, so that a page's names cannot hide the properties of a form or a document.

A form's field named `matches` hides `form.matches`, and an image named `body` hides `document.body`. Any
element may be a form, so every `a.b` becomes `unshadowed(a).b`, which reads those two from their
prototypes. Nothing in the page is changed. Destructuring and `a[b]` are left as they are, and so give what
the page's own scripts see.
"""

import re
from dataclasses import dataclass

# The tag also identifies a form that another frame's document created, which `instanceof` does not.
_UNSHADOWED = """const unshadowed = ((tag, { get, set, getPrototypeOf }) => {
  const fromPrototype = {
    get(node, name) {
      const value = get(getPrototypeOf(node), name, node);
      return typeof value === "function" ? value.bind(node) : value;
    },
    set: (node, name, value) => set(getPrototypeOf(node), name, value, node),
  };
  return (value) => {
    const kind = value?.[tag];
    return kind === "HTMLFormElement" || kind === "HTMLDocument" ? new Proxy(value, fromPrototype) : value;
  };
})(Symbol.toStringTag, Reflect);
"""

_TOKEN = re.compile(
    r"""(?P<space>\s+|//.*|/\*[\s\S]*?\*/)
    |(?P<member>\??\.[A-Za-z_$][\w$]*)
    |(?P<keyword>(?:await|case|delete|do|else|in|instanceof|new|of|return|throw|typeof|void|yield)(?![\w$]))
    |(?P<value>\d[\w.]*|[\w$]+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<open>(?:\?\.)?[(\[]|\{)
    |(?P<close>[)\]}])
    |(?P<operator>\.\.\.|.)""",
    re.VERBOSE,
)
_REGEX = re.compile(r"(?P<value>/(?![/*])(?:\\.|\[(?:\\.|[^\]\\])*\]|[^/\\])+/\w*)")
_TEMPLATE = re.compile(r"(?P<template>[`}](?:\\.|[^`\\])*?(?:`|\$\{))", re.DOTALL)
# These variables hold classes, constants and computed styles. Testing them would slow the search for a text.
_NEVER_A_NODE = re.compile(r"[A-Z]\w*|style")


@dataclass
class _Chain:
    """An expression such as `a.b(c)[d]`, as far as it has been read. `start` is its first token's index."""

    start: int
    is_optional: bool = False
    awaits_arguments: bool = False


def unshadow(source: str) -> str:
    """The source with each `a.b` as `unshadowed(a).b`. Its statements must end in semicolons."""
    tokens: list[str] = []
    brackets: list[tuple[str, _Chain | None]] = []
    chain: _Chain | None = None
    at = 0
    while at < len(source):
        resumes = source[at] == "}" and brackets[-1][0] == "${"
        pattern = _TEMPLATE if resumes or source[at] == "`" else _TOKEN if chain else _REGEX
        match = pattern.match(source, at) or _TOKEN.match(source, at)
        assert match
        kind, text, at = match.lastgroup, match[0], match.end()
        if chain and text.startswith("?."):
            chain.is_optional = True
        if kind == "member" and chain and not chain.awaits_arguments:
            if chain.start == len(tokens) - 1 and _NEVER_A_NODE.fullmatch(tokens[-1]):
                tokens.append(text)
                continue
            tokens[chain.start] = f"unshadowed({tokens[chain.start]}"
            # The parenthesis ends an optional chain, so the rest of the chain has to be optional again.
            text = (")?" if chain.is_optional else ")") + text.removeprefix("?")
        elif kind == "value" and not (chain and chain.awaits_arguments):
            chain = _Chain(len(tokens))
        elif kind == "template":
            chain = brackets.pop()[1] if resumes else chain or _Chain(len(tokens))
            if text.endswith("${"):
                brackets.append(("${", chain))
                chain = None
        elif kind == "open":
            ends_chain = text == "{" or (chain and tokens[chain.start] in ("if", "for", "while"))
            chain = chain or _Chain(len(tokens))
            chain.awaits_arguments = False
            brackets.append((text, None if ends_chain else chain))
            chain = None
        elif kind == "close":
            chain = brackets.pop()[1]
        elif kind in ("keyword", "operator"):
            chain = _Chain(len(tokens), awaits_arguments=True) if text == "new" else None
        tokens.append(text)
    return _UNSHADOWED + "".join(tokens)
