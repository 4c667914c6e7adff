"""Builds a scene's tree of plugins, with parameters filled in, files included and references followed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.foreign import matrices
from pathtracer.formats.foreign.includes import Includes
from pathtracer.formats.foreign.properties import Properties, read_spectrum
from pathtracer.formats.mitsuba import values
from pathtracer.formats.mitsuba.elements import MAX_DEPTH, Element, parse
from pathtracer.formats.paths import find_file
from pathtracer.formats.reading import read_bytes

_PLUGINS = (
    *("shape", "bsdf", "emitter", "texture", "sensor", "film", "rfilter", "sampler", "integrator"),
    *("medium", "phase", "volume", "subsurface"),
)
_TAGS = (*_PLUGINS, *values.TAGS, "transform", "ref", "alias", "default", "include", "path")
_LONGEST_VALUE = 10**7


@dataclass(frozen=True)
class _Reference:
    target: str
    place: str


@dataclass(frozen=True)
class _File:
    folder: Path
    is_old: bool


class Document:
    """`root` is the scene. A nested plugin is one of its parent's values."""

    def __init__(self, path: Path, defines: Mapping[str, str]) -> None:
        self.root = Properties("scene", "", "")
        self._folders = [path.parent]
        self._includes = Includes(self._included_by)
        self._parameters = dict(defines)
        self._used = set[str]()
        self._named: dict[str, Properties | _Reference] = {}
        self._depths: dict[Properties, int] = {}
        self._include(path, "", self.root)
        for name in defines.keys() - self._used:
            known = suggestion(name, self._used) if self._used else "it has none"
            raise InputError(f"defines: the scene has no parameter '{name}'; {known}")
        self._link(self.root, ())

    def find(self, name: str) -> Path:
        paths = [find_file(folder, name) for folder in self._folders]
        return next((path for path in paths if path.exists()), paths[0])

    def _included_by(self, path: Path) -> list[Path]:
        elements = [parse(read_bytes(path), "")]
        for element in elements:
            elements += element.children
        return [
            self.find(self._filled(element)["filename"]) for element in elements if element.tag == "include"
        ]

    def _include(self, path: Path, prefix: str, parent: Properties) -> None:
        with self._includes.entering(path):
            with located(prefix[:-2]):
                top = parse(read_bytes(path), prefix)
                allowed = ("scene", *_PLUGINS) if prefix else ("scene",)
                if "version" not in top.attributes or top.tag not in allowed:
                    raise InputError(
                        f"is not a Mitsuba scene: it starts with <{top.tag}>, not <scene version=...>"
                    )
            file = _File(path.parent, bool(re.match(r"\s*[01]\b", top.attributes.pop("version"))))
            for element in top.children if top.tag == "scene" else [top]:
                self._read(element, parent, file)

    def _read(self, element: Element, parent: Properties, file: _File) -> None:
        with located(element.place):
            element = self._filled(element)
            value = self._value(element, parent, file)
            if value is not None:
                self._store(element, value, parent, file)
            included = element["filename"] if element.tag == "include" else None
        if included is not None:
            self._include(self.find(included), f"{included}, ", parent)
        elif element.tag == "transform" and isinstance(value, np.ndarray):
            for step in element.children:
                with located(step.place):
                    value[:] = values.step_of(self._filled(step)) @ value
        elif isinstance(value, Properties):
            with self._includes.deeper(element.place):
                for child in element.children:
                    self._read(child, value, file)
            if file.is_old:
                _upgrade(value)
        elif element.children:
            raise InputError(f"{element.place}: <{element.tag}> cannot hold other elements")

    def _value(self, element: Element, parent: Properties, file: _File) -> object:
        tag = element.tag
        if tag in _PLUGINS or (tag == "spectrum" and "type" in element.attributes):
            element.allow("type", "id", "name")
            plugin = Properties(tag.replace("spectrum", "texture"), element["type"], element.place)
            plugin.is_old = file.is_old
            if "id" in element.attributes:
                plugin.name = element["id"]
                self._define(plugin.name, plugin)
            return plugin
        if tag == "spectrum" and "filename" in element.attributes:
            return read_spectrum(self.find(element["filename"]))
        if tag in values.TAGS:
            return values.value_of(element, parent.kind == "emitter")
        if tag == "transform":
            return np.eye(4)
        if tag == "ref":
            return _Reference(element["id"], element.place)
        if tag == "alias":
            self._define(element["as"], _Reference(element["id"], element.place))
        elif tag == "default":
            self._parameters.setdefault(element["name"], element["value"])
        elif tag == "path":
            self._folders.insert(0, find_file(file.folder, element["value"]))
        elif tag != "include":
            raise InputError(f"<{tag}> is unknown or not supported; {suggestion(tag, _TAGS)}")
        return None

    def _store(self, element: Element, value: object, parent: Properties, file: _File) -> None:
        needs_name = not isinstance(value, Properties | _Reference)
        name = element["name"] if needs_name else element.attributes.get("name", "")
        if file.is_old:
            name = re.sub("(?<=[a-z])[A-Z]+", lambda capitals: "_" + capitals[0].lower(), name)
        if not name or (parent is self.root and not needs_name):
            name = f"<{element.tag}> {len(parent.values) + 1}"
        if name in parent.values:
            raise InputError(f"'{name}' is given twice")
        parent.values[name] = value

    def _define(self, name: str, meaning: Properties | _Reference) -> None:
        if name in self._named:
            raise InputError(f"the id '{name}' is already used at {self._named[name].place}")
        self._named[name] = meaning

    def _filled(self, element: Element) -> Element:
        """Substitutes each `$name`. Of the parameters that could follow a dollar sign, the longest is meant."""

        def fill(match: re.Match[str]) -> str:
            name = max(filter(match[1].startswith, self._parameters), key=len, default="")
            if not name:
                raise InputError(f"${match[1][:40]} has no value; give one with -D (defines=) or a <default>")
            if len(self._parameters[name]) * match.string.count("$") > _LONGEST_VALUE:
                raise InputError(f"with ${name}, a value has over {_LONGEST_VALUE:,} characters")
            self._used.add(name)
            return self._parameters[name] + match[1][len(name) :]

        filled = {key: re.sub(r"\$([^$]+)", fill, text) for key, text in element.attributes.items()}
        return replace(element, attributes=filled)

    def _link(self, plugin: Properties, above: tuple[Properties, ...]) -> int:
        """Replaces the references in and below a plugin. Returns how deep it goes."""
        if plugin in above:
            raise InputError(f"{plugin.place}: {plugin} refers to itself")
        if len(above) + self._depths.get(plugin, 0) > MAX_DEPTH:
            raise InputError(f"{plugin.place}: references are nested over {MAX_DEPTH} deep")
        if plugin not in self._depths:
            plugin.values = {name: self._followed(value) for name, value in plugin.values.items()}
            below = [value for value in plugin.values.values() if isinstance(value, Properties)]
            self._depths[plugin] = 1 + max(
                (self._link(child, (*above, plugin)) for child in below), default=0
            )
        return self._depths[plugin]

    def _followed(self, value: object) -> object:
        seen = set()
        while isinstance(value, _Reference):
            if value.target not in self._named or value in seen:
                known = (
                    suggestion(value.target, list(self._named)[:1000]) if self._named else "there are none"
                )
                raise InputError(f"{value.place}: nothing has the id '{value.target}'; {known[:200]}")
            seen.add(value)
            value = self._named[value.target]
        return value


def _upgrade(plugin: Properties) -> None:
    """Makes the changes, other than to spelling, that Mitsuba 3 makes to a file of a version below 2."""
    if plugin.type == "sunsky":  # That of 0.6 has other axes and units.
        plugin.type = "sunsky of Mitsuba 0.6"
    if plugin.type in ("diffuse", "roughdiffuse") and "diffuse_reflectance" in plugin:
        plugin.values["reflectance"] = plugin.values.pop("diffuse_reflectance")
    if plugin.values.keys() & {"uvscale", "uscale", "vscale", "uoffset", "voffset"}:
        with located(plugin.place):
            both = plugin.number("uvscale", 1)
            scale = matrices.scaling([plugin.number("uscale", both), plugin.number("vscale", both), 1])
            offset = matrices.translation([plugin.number("uoffset", 0), plugin.number("voffset", 0), 0])
        plugin.values["to_uv"] = offset @ scale
