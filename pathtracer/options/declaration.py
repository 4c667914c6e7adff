"""An option is declared as a typed field of a `Keywords` class, and is marked with an `Option`."""

import enum
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar, dataclass_transform

from pathtracer.scene.base import Description

_Keywords = ParamSpec("_Keywords")
_Self = TypeVar("_Self")
_Result = TypeVar("_Result")


class Effect(enum.Enum):
    """What an option changes. That decides which renders can be merged or resumed, and what `compare` warns of."""

    BIAS = "bias"  # It makes the render converge to an image that is not the true one.
    PICTURE = "picture"  # It chooses another image, which is just as true.
    SAMPLES = "samples"  # It changes only the noise.
    OTHER = "other"  # It changes no sample's value.


@dataclass(frozen=True, eq=False)
class Option:
    """An option counts as a bias unless it says otherwise, so that none goes unreported.

    `bias` describes the bias in words, with {} for the value, or maps each value that biases to such words.
    `default` explains a default of None, `see` is the place in the manual, and `flag` replaces the usual flag.
    """

    metavar: str
    help: str
    effect: Effect = Effect.BIAS
    bias: str | Mapping[Any, str] = ""
    default: str = ""
    see: str = ""
    flag: str = ""

    def flag_for(self, name: str) -> str:
        return self.flag or "--" + name.replace("_", "-")


@dataclass_transform(kw_only_default=True)
class Keywords(Description):
    """The keywords of a call, with the types that a caller may give. None stands for the default."""

    @classmethod
    @functools.cache
    def options(cls) -> dict[str, Option]:
        fields = cls.model_fields.items()
        return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Option)}

    @classmethod
    def having(cls, *effects: Effect) -> tuple[str, ...]:
        return tuple(name for name, option in cls.options().items() if option.effect in effects)

    @classmethod
    def default_text(cls, name: str) -> str:
        default = cls.model_fields[name].default
        if isinstance(default, bool):
            return "on" if default else "off"
        return cls.options()[name].default or (
            "" if default in (None, ()) else str(default).removesuffix(".0")
        )

    @classmethod
    def biases(cls, header: Mapping[str, Any]) -> list[str]:
        """Describes each setting in an image's header that biases the image."""
        found = list(header.get("departures", ()))
        for name in cls.having(Effect.BIAS):
            default = cls.model_fields[name].default
            bias = cls.options()[name].bias
            value = header.get(name, default)
            if isinstance(bias, Mapping):
                found += [text for biased, text in bias.items() if value == biased]
            elif value != default:
                found.append((bias or f"it has {name}={{}}").format(value))
        return found

    @classmethod
    def check_names(cls, given: Mapping[str, Any]) -> None:
        for name in sorted(given.keys() - cls.model_fields.keys()):
            raise TypeError(f"got an unexpected keyword argument '{name}'")


def takes(
    keywords: Callable[_Keywords, Any],
) -> Callable[[Callable[Concatenate[_Self, ...], _Result]], Callable[Concatenate[_Self, _Keywords], _Result]]:
    """Gives a method of `**given` the signature of a `Keywords` class, for editors and for `inspect`."""

    def decorate(method: Any) -> Any:
        signature = inspect.signature(method)
        named = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation
            )
            for name, field in getattr(keywords, "model_fields", {}).items()
        ]
        method.__signature__ = signature.replace(parameters=[signature.parameters["self"], *named])
        return method

    return decorate
