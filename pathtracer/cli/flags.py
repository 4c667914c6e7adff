"""Gives a command a flag for each declared option, and for each field of a group of flags."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from pathtracer.cli.arguments import names, whole_numbers
from pathtracer.options.declaration import Keywords


class Declared:
    """In `Annotated[Given, Declared(...)]`, it stands for all the options of `keywords`, or `only` some."""

    def __init__(self, keywords: type[Keywords], only: Iterable[str] | None = None) -> None:
        wanted = set(keywords.options() if only is None else only)
        self.keywords = keywords
        self.names = [name for name in keywords.options() if name in wanted]

    def annotation(self, name: str) -> Any:
        option = self.keywords.options()[name]
        kind = self.kind(name)
        flag = option.flag_for(name)
        default = self.keywords.default_text(name)
        mark = typer.Option(
            f"{flag}/--no-{flag[2:]}" if kind is bool else flag,
            metavar=option.metavar or None,
            help=option.help + f" Default: {default}." * bool(default),
            show_default=False,
        )
        parsed: Any = {bool: bool, int: int, float: float, Sequence: list[str]}.get(kind, str)
        return Annotated[parsed | None, mark]

    def kind(self, name: str) -> Any:
        return _kind(self.keywords.model_fields[name].annotation)


def _kind(annotation: Any) -> Any:
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return _kind(parts[0])
    return type(parts[0]) if origin is Literal else origin or annotation


@dataclasses.dataclass(frozen=True)
class Given:
    """The values of a command's declared options, as they were typed."""

    declared: Declared
    values: dict[str, Any]

    def keywords(self) -> dict[str, Any]:
        """Returns the options that were given, parsed as keywords of a render."""
        return {name: self._parsed(name, value) for name, value in self.values.items() if value is not None}

    def _parsed(self, name: str, value: Any) -> Any:
        option = self.declared.keywords.options()[name]
        kind = self.declared.kind(name)
        if kind is tuple:
            return whole_numbers(value, option.flag_for(name), option.metavar)
        return names(value) if kind is Sequence else value


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command for typer, with a parameter for each field of a dataclass and for each `Declared` option."""
    flat: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        members = [parameter]
        if get_origin(group) is Annotated and isinstance(declared := get_args(group)[1], Declared):
            members = [
                parameter.replace(name=n, default=None, annotation=declared.annotation(n))
                for n in declared.names
            ]
            groups[name] = lambda declared=declared, **values: Given(declared, values), declared.names
        elif isinstance(group, type) and dataclasses.is_dataclass(group):
            members = list(inspect.signature(group).parameters.values())
            groups[name] = group, [member.name for member in members]
        flat += [member.replace(kind=inspect.Parameter.KEYWORD_ONLY) for member in members]

    def run(**values: Any) -> None:
        for name, (group, members) in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members})
        command(**values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    vars(run)["__signature__"] = inspect.Signature(flat)
    return run
