"""Writes the pages Commands, Scene format and API from the code: `python -m tools.reference`."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

import pathtracer as pt
from pathtracer import testing
from pathtracer.cli import app
from pathtracer.options.path import PathKeywords
from pathtracer.options.raster import RasterKeywords
from pathtracer.options.view import ViewKeywords
from pathtracer.scene.base import Description
from pathtracer.scene.lights import LIGHT_KINDS
from pathtracer.scene.materials import MODELS
from pathtracer.scene.parameter import Parameter
from pathtracer.scene.patterns import PATTERNS
from pathtracer.shapes import SHAPES
from tools.manual import DOCS

_NOTICE = "<!-- Written by `python -m tools.reference`. -->"
_COMMANDS = """The options of [both renderers](#both-renderers), [the path tracer](#the-path-tracer) and
[the rasterizer](#the-rasterizer) are also keywords in Python: `--max-bounces 1` is `max_bounces=1`, `--size 640x360` is
`size=(640, 360)`, and `--aov depth` is `aovs=["depth"]`. [Rendering](rendering.md) has the others' keywords, and the
exit codes.

| An option changes | Meaning |
|---|---|
| bias | the image is no longer the true one, and `compare` says so of such a reference |
| picture | it is another image. Renders that differ in this, or in a bias, cannot be merged |
| samples | only the noise. Renders that differ in this can be merged, but one cannot resume the other |"""
_FORMAT = """Each table of a scene file is a class in Python, with the same keys. [Scenes](scene-files.md)
explains them, and the keys that only a file has, such as `shape`, `file` and `translate`. They take the place of an
object's `mesh` and `transform`. In a file an image or a grid is a path, and a material or a medium may be a name.
One number may stand for a grey colour."""
_API = """These are the public names. The site that `mkdocs build` makes gives the signature and text of each.
The keywords of `render` and `rasterize` are [the options of the commands](commands.md#both-renderers), and those of a
class that describes a scene are in [Scene format](scene-format.md)."""
_DECLARED = {
    "Both renderers": ViewKeywords,
    "The path tracer": PathKeywords,
    "The rasterizer": RasterKeywords,
}
_WORDS = {float: "number", int: "whole number", bool: "true or false", str: "text"}
_LIMITS = {"ge": "from", "gt": "above", "le": "up to", "lt": "below"}


def _table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(cell.replace("|", " or ") for cell in row) for row in rows]
    rule = "|---" * (header.count("|") + 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {line} |" for line in lines)]) if lines else ""


def _leaves(group: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        yield from _leaves(command, f"{name} ") if hasattr(command, "commands") else [(path + name, command)]


def _flag(parameter: Any) -> tuple[str, str]:
    """Its usage and its meaning."""
    meaning = parameter.help or ""
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`", meaning
    value = "" if parameter.is_flag else f" {parameter.metavar}"
    if parameter.show_default and parameter.default not in (None, False) and not parameter.is_flag:
        meaning += f" Default: {parameter.default}."
    return ", ".join(f"`{name}{value}`" for name in parameter.opts + parameter.secondary_opts), meaning


def _declared_rows(keywords: Any) -> Iterator[tuple[str, ...]]:
    for name, option in keywords.options().items():
        if keywords is ViewKeywords or name not in ViewKeywords.options():
            flag = option.flag_for(name)
            usage = f"`{flag} {option.metavar}`" if option.metavar else f"`{flag}`, `--no-{flag[2:]}`"
            meaning = option.help + f" [More]({option.see})" * bool(option.see)
            yield usage, keywords.default_text(name), option.effect.value.replace("other", ""), meaning


def commands() -> list[str]:
    """A flag that several commands have is explained once."""
    leaves = dict(_leaves(typer.main.get_command(app)))
    options = [p for command in leaves.values() for p in command.params if p.param_type_name == "option"]
    helps = tuple(option.help for keywords in _DECLARED.values() for option in keywords.options().values())
    declared = {_flag(option) for option in options if option.help.startswith(helps)}
    counts, meanings = Counter(map(_flag, options)), {}
    for option in options:
        if counts[_flag(option)] > 1 and _flag(option) not in declared:
            meanings.setdefault(option.opts[0], _flag(option))
    shared = list(meanings.values())
    parts = ["# Commands", _NOTICE, _COMMANDS]
    for name, command in leaves.items():
        common = [p for p in command.params if _flag(p) in declared or _flag(p) in shared]
        own = [_flag(p) for p in command.params if p not in common]
        parts += [f"## {name}", inspect.cleandoc(command.help), _table(f"`pathtracer {name}` | Meaning", own)]
        parts.append(
            "It takes these [shared flags](#shared-flags): "
            + ", ".join(f"`{p.opts[0]}`" for p in common)
            + "."
        )
    parts.append("## Shared flags")
    for title, keywords in _DECLARED.items():
        parts += [f"### {title}", _table("Flag | Default | Changes | Meaning", _declared_rows(keywords))]
    return [*parts, "### The scene, the output and the device", _table("Flag | Meaning", shared)]


def _type(kind: Any, marks: Iterable[Any] = ()) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    marks = [part for mark in marks for part in (mark.metadata if isinstance(mark, FieldInfo) else [mark])]
    for mark in marks:
        if isinstance(mark, Parameter):
            return f"{'colour' if mark.width == 3 else 'number'} from {mark.low:g} up to {mark.high:g}, or Texture"
    if origin is Annotated:
        return _type(parts[0], [*parts[1:], *marks])
    if origin in (Union, UnionType):
        return " or ".join(_type(part, marks) for part in parts if part is not NoneType)
    if origin is Literal:
        return ", ".join(f'`"{part}"`' for part in parts)
    if origin is tuple:
        return f"{'any count' if ... in parts else len(parts)} of: {_type(parts[0])}"
    limits = [
        f"{word} {getattr(m, key):.10g}" for m in marks for key, word in _LIMITS.items() if hasattr(m, key)
    ]
    name = {"ndarray": "array", "Mover": "Motion", "BaseTexture": "Texture"}.get(kind.__name__, kind.__name__)
    return " ".join([_WORDS.get(kind, name), *limits])


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", ()):
        return ""
    return f"`{field.default!r}`".lower().translate(str.maketrans("()'", '[]"'))


def _record(title: str, kind: type[Description], base: type[Description] = Description) -> list[str]:
    """Without the keys that it has from that base."""
    rows = [
        (f"`{name}`", _type(field.annotation, field.metadata), _default(field))
        for name, field in kind.model_fields.items()
        if name not in base.model_fields
    ]
    return [title, f"`pt.{kind.__name__}`", _table("Key | Type | Default", rows)]


def scene_format() -> list[str]:
    parts = ["# Scene format", _NOTICE, _FORMAT, *_record("## `[[objects]]`", pt.Object)]
    parts += _record("### An inline mesh", pt.Mesh) + _record("### `motion`", pt.Motion)
    parts += _record("## `[materials.NAME]`", pt.Material) + _record("### A texture", pt.Texture)
    for name, pattern in PATTERNS.items():
        parts += _record(f'### A texture of `type = "{name}"`', pattern)
    for name, model in MODELS.items():
        if model.__module__.startswith("pathtracer."):
            parts += _record(f'### `type = "{name}"`', model, pt.Material)
    parts += [*_record("## `[media.NAME]`", pt.Medium), "## `[[lights]]`"]
    for name, light in LIGHT_KINDS.items():
        parts += _record(f'### `type = "{name}"`', light)
    parts += _record("## `[[cameras]]`", pt.Camera) + _record("## `[environment]`", pt.Environment)
    return parts + _record("## `[sky]`", pt.Sky) + _record("## `[settings]`", pt.Settings)


def api() -> list[str]:
    """Directives of mkdocstrings, which reads the source."""
    modules = {
        "pathtracer": {name: getattr(pt, name) for name in pt.__all__},
        "pathtracer.shapes": SHAPES,
        "pathtracer.testing": {name: getattr(testing, name) for name in testing.__all__},
    }
    parts = ["# API", _NOTICE, _API]
    for module, members in modules.items():
        parts.append(f"## {module}")
        for name, member in sorted(members.items(), key=lambda item: (item[0][0].isupper(), item[0])):
            if inspect.isclass(member) or inspect.isfunction(member):
                parts.append(f"::: {member.__module__}.{name}")
            elif name in ("Fraction", "Reflectance"):
                parts.append(f"### `{name}`\n\nThe type of a material's field: a {_type(member)}.")
    return parts


PAGES = {"commands.md": commands, "scene-format.md": scene_format, "api.md": api}


def text(page: str) -> str:
    return "\n\n".join(filter(None, PAGES[page]())) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(text(page), encoding="utf-8")
