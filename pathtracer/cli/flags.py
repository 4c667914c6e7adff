"""Turns a function that returns an `Outcome` into a command for typer.

A parameter is one flag, unless it stands for several: a dataclass has a flag for each of its fields, and
`Annotated[Given, Declared(...)]` has one for each declared option. Every command gets --json, declared or not.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter, Signature, signature
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from pathtracer.cli.arguments import Json, names, whole_numbers
from pathtracer.cli.outcome import Outcome, run
from pathtracer.options.declaration import Keywords

Given = dict[str, Any]  # These are the declared options that were given, as keywords of a render.


class Declared:
    """Stands for all the options of `keywords`, or `only` some."""

    def __init__(self, keywords: type[Keywords], only: Sequence[str] | None = None) -> None:
        self._keywords = keywords
        self._options = {name: each for name, each in keywords.options().items() if not only or name in only}

    def flags(self) -> Iterator[Parameter]:
        for name, option in self._options.items():
            kind = _kind(self._keywords.model_fields[name].annotation)
            flag, default = option.flag_for(name), self._keywords.default_text(name)
            mark = typer.Option(
                f"{flag}/--no-{flag[2:]}" if kind is bool else flag,
                metavar=option.metavar or None,
                help=option.help + f" Default: {default}." * bool(default),
                show_default=False,
            )
            typed: Any = {bool: bool, int: int, float: float, Sequence: list[str]}.get(kind, str)
            yield Parameter(
                name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[typed | None, mark]
            )

    def given(self, values: dict[str, Any]) -> Given:
        return {name: self._parsed(name, values[name]) for name in self._options if values[name] is not None}

    def _parsed(self, name: str, value: Any) -> Any:
        option, kind = self._options[name], _kind(self._keywords.model_fields[name].annotation)
        if kind is tuple:
            return whole_numbers(value, option.flag_for(name), option.metavar)
        return names(value) if kind is Sequence else value


def _kind(annotation: Any) -> Any:
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _kind(parts[0])
    return type(parts[0]) if origin is Literal else origin or annotation


def add_commands(app: typer.Typer, *commands: Callable[..., Outcome]) -> None:
    for command in commands:
        app.command(command.__name__, help=command.__doc__)(_for_typer(command))


def _for_typer(command: Callable[..., Outcome]) -> Callable[..., None]:
    def wrapper(**values: Any) -> None:
        run(lambda: _called(command, values), values["json"])

    flags = {flag.name: flag for flag in _flags(command)}
    flags["json"] = Parameter("json", Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    wrapper.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    vars(wrapper)["__signature__"] = Signature(list(flags.values()))
    return wrapper


def _flags(function: Any) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _flags(parameter.annotation)
        elif isinstance(mark := get_args(parameter.annotation)[-1], Declared):
            yield from mark.flags()
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _called(function: Any, values: dict[str, Any]) -> Any:
    """Calls a command or a dataclass with the values of its `_flags`."""

    def argument(parameter: Parameter) -> Any:
        if dataclasses.is_dataclass(parameter.annotation):
            return _called(parameter.annotation, values)
        mark = get_args(parameter.annotation)[-1]
        return mark.given(values) if isinstance(mark, Declared) else values[parameter.name]

    return function(**{name: argument(each) for name, each in signature(function).parameters.items()})
