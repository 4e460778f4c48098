"""Writes each command's usage line and options in plain words, in place of Typer's notation for types."""

import re
from enum import Enum
from typing import Any

from typer import Typer
from typer.core import TyperArgument, TyperCommand, TyperOption


def use_plain_help(app: Typer) -> None:
    """Applies to every command that `app` and its groups have so far."""
    for command in app.registered_commands:
        command.cls = _PlainCommand
    for group in app.registered_groups:
        if group.typer_instance:
            use_plain_help(group.typer_instance)


def help_rows(command: TyperCommand, context: Any) -> list[tuple[str, str]]:
    """Returns how each argument and option is written, and what it means. Arguments come first."""
    params: list[TyperArgument | TyperOption] = [*_arguments(command), *_options(command.params)]
    return [(_spelling(param), _meaning(param, context)) for param in params]


class _PlainCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        required = [_spelling(option) for option in _options(self.params) if option.required]
        return ["[OPTIONS]", *required, *map(_usage, _arguments(self))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, params in (("Arguments", _arguments(self)), ("Options", _options(self.get_params(ctx)))):
            if params:
                with formatter.section(title):
                    formatter.write_dl([(_spelling(param), _meaning(param, ctx)) for param in params])


def _arguments(command: TyperCommand) -> list[TyperArgument]:
    return [param for param in command.params if isinstance(param, TyperArgument) and not param.hidden]


def _options(params: list[Any]) -> list[TyperOption]:
    return [param for param in params if isinstance(param, TyperOption) and not param.hidden]


def _placeholder(param: TyperArgument | TyperOption) -> str:
    """A parameter with no `metavar` is called by its own name."""
    name = max(param.opts, key=len).lstrip("-")
    return param.metavar or name.upper().replace("-", "_")


def _usage(argument: TyperArgument) -> str:
    name = _placeholder(argument)
    return (name if argument.required else f"[{name}]") + ("" if argument.nargs == 1 else "...")


def _spelling(param: TyperArgument | TyperOption) -> str:
    if isinstance(param, TyperArgument):
        return _placeholder(param)
    names = " / ".join(", ".join(each) for each in (param.opts, param.secondary_opts) if each)
    return names if param.is_flag or param.count else f"{names} {_placeholder(param)}"


def _meaning(param: TyperArgument | TyperOption, context: Any) -> str:
    sentences = [param.help, _allowed_values(param), _default(param, context)]
    if param.required and isinstance(param, TyperOption):
        sentences.append("Required.")
    return " ".join(filter(None, sentences))


def _allowed_values(param: TyperArgument | TyperOption) -> str | None:
    if choices := param.type_descriptor.choices:
        names = [_as_typed(choice) for choice in choices]
        already_named = set(names) <= set(re.findall(r"[\w-]+", param.help or ""))
        return None if already_named else f"One of {', '.join(names)}."
    if param.min is not None and param.max is not None:
        return f"From {param.min} to {param.max}."
    info = param.type_descriptor.parameter_info
    bounds = {"at least": param.min, "more than": info.gt, "at most": param.max, "less than": info.lt}
    limits = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
    return f"{limits.capitalize()}." if limits else None


def _default(param: TyperArgument | TyperOption, context: Any) -> str | None:
    value = param.show_default if isinstance(param.show_default, str) else param.get_default(context)
    if not param.show_default or value is None or value is False:
        return None
    if value is True:
        return "On by default."
    values = value if isinstance(value, list | tuple) else [value]
    text = ", ".join(map(_as_typed, values))
    return f"By default, {text}." if text else None


def _as_typed(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)
