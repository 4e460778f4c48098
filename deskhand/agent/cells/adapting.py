"""Rewrites a cell's source where it uses Python that Monty, the sandbox's interpreter, lacks.

Such code becomes calls to the helpers in `library/prelude.monty`. Lines keep their numbers.
"""

import ast
import warnings
from collections.abc import Collection, Iterator

AT_ONCE = "_dh_now_"
"""The prefix of a host function's name that makes the function return its value without `await`."""
_Edit = tuple[tuple[int, int], tuple[int, int], str]
"""The start and the end of a span, each as (line, column), and the text that replaces the span."""


def adapted(source: str, plain: Collection[str] = ()) -> str:
    """Returns the rewritten source. The host functions named in `plain` may be called without `await`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source  # Monty will report the error, or it knows newer syntax than this Python does.
    edits = list(_edits(tree, () if "gather" in source else plain))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        edits = [_before(last, "_dh_shown(("), *edits, _after(last, "))")]
    lines = source.encode().splitlines(keepends=True)
    for (line, start), (_, end), text in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][end:]
    return b"".join(lines).decode()


def _edits(node: ast.AST, plain: Collection[str]) -> Iterator[_Edit]:
    waiting, awaited = [node], set[ast.AST]()
    while waiting:
        match node := waiting.pop():
            case ast.JoinedStr():
                continue  # Before Python 3.12, positions inside an f-string cannot be trusted.
            case ast.Await(value=value):
                awaited.add(value)
            case ast.Call(func=ast.Name(id=name) as function) if name in plain and node not in awaited:
                yield _before(function, AT_ONCE)
            case ast.Call(func=ast.Attribute(attr="sub" | "subn", value=owner)):
                yield _before(owner, "_dh_replacer(")
                yield _after(owner, ")")
            case ast.Call(func=ast.Name(id="open") as function):
                yield _before(function, "_dh_")
            case ast.Call(func=ast.Name(id="print") as function) if any(
                each.arg == "file" for each in node.keywords
            ):
                yield _before(function, "_dh_")
            case ast.Delete(targets=targets) if node.lineno == node.end_lineno:
                if all(statements := [_deletion(target) for target in targets]):
                    yield _start(node), _end(node), "; ".join(statements)
                continue
        waiting += ast.iter_child_nodes(node)


def _deletion(target: ast.expr) -> str:
    match target:
        case ast.Name(id=name):
            return f"{name} = None"
        case ast.Subscript(value=owner, slice=key) if not isinstance(key, ast.Slice):
            return f"({ast.unparse(owner)}).pop({ast.unparse(key)})"
    return ""


def _start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _before(node: ast.expr | ast.stmt, text: str) -> _Edit:
    return _start(node), _start(node), text


def _after(node: ast.expr | ast.stmt, text: str) -> _Edit:
    return _end(node), _end(node), text
