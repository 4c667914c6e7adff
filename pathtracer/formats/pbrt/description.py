"""Follows pbrt's directives, and records each shape, light and medium with the state in which it was declared."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.formats import omissions
from pathtracer.formats.foreign import matrices
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.pbrt.statements import Statement
from pathtracer.images.color import in_gamut
from pathtracer.images.primaries import Primaries, of_chromaticities, to_rec_709

_TARGETS = {"Shape": "shape", "Texture": "texture"}
_TARGETS |= dict.fromkeys(("LightSource", "AreaLightSource"), "light")
_TARGETS |= dict.fromkeys(("Material", "MakeNamedMaterial"), "material")
_DEFAULTS = _TARGETS | {"MakeNamedMedium": "medium"}
_VIEW = ("Camera", "Film", "Sampler", "PixelFilter", "Integrator")
# Each has the x and y of red, green, blue and white.
_COLOR_SPACES = {
    "srgb": None,
    "dci-p3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329),
    "rec2020": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329),
    "aces2065-1": (0.7347, 0.2653, 0, 1, 0.0001, -0.077, 0.32168, 0.33767),
}


@dataclass(frozen=True)
class State:
    """Holds pbrt's graphics state. `defaults` are the parameters of Attribute directives, by target."""

    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))
    is_reversed: bool = False
    moves_start: bool = True
    material: Properties | str | None = None
    primaries: Primaries | None = None  # They are the colour space's, or None for Rec. 709.
    area_light: Properties | None = None
    media: tuple[str, str] = ("", "")  # These name the media inside and outside.
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)


Placed = tuple[Properties, State]


class Description:
    """`view` holds the camera and the other directives that come before the world. `objects` are keyed by name."""

    def __init__(self) -> None:
        self.view: dict[str, Properties] = {}
        self.camera_matrix = np.eye(4)
        self.camera_medium = ""
        self.media: dict[str, Properties] = {}
        self.shapes: list[Placed] = []
        self.lights: list[Placed] = []
        self.instances: list[Placed] = []
        self.objects: dict[str, list[Placed]] = {}
        self.materials: dict[str, Properties] = {}
        self.textures: dict[bool, dict[str, Properties]] = {
            False: {},
            True: {},
        }  # True has the float textures.
        self.matrices: dict[Properties, np.ndarray] = {}  # These place the textures and the media.
        self._state = State()
        self._open: list[Placed] = []
        self._systems: dict[str, np.ndarray] = {}
        self._collecting = self.shapes
        self._in_world = False

    def follow(self, statement: Statement) -> None:
        given = statement.parameters
        if primaries := self._state.primaries:
            for name in statement.colors:
                color = to_rec_709(given.values[name].reshape(-1, 3), primaries).ravel()
                given.values[name] = in_gamut(color).astype(float)
        if inherited := self._state.defaults.get(_DEFAULTS.get(given.kind, "")):
            given.skip(*inherited)
            given.values = inherited | given.values
        if given.kind in _VIEW and self._in_world:
            raise InputError("should come before WorldBegin")
        if given.kind in _TARGETS and not self._in_world:
            raise InputError("should come after WorldBegin")
        if len(statement.numbers) or given.kind in ("Identity", "CoordSysTransform"):
            if self._state.moves_start:
                self._change(matrix=self._transformed(given, statement.numbers))
        elif given.kind.endswith(("Begin", "End")):
            self._scope(given)
        else:
            self._declare(given, statement.names)

    def finish(self) -> None:
        if not self._in_world:
            raise InputError("has no WorldBegin; is it a part of a scene, to be included by another file?")
        for given, _ in self._open:
            raise InputError(f"{given.place}: {given.kind} is never ended")

    def _change(self, **changes: Any) -> None:
        self._state = replace(self._state, **changes)

    def _transformed(self, given: Properties, numbers: np.ndarray) -> np.ndarray:
        current = self._state.matrix
        match given.kind:
            case "Identity":
                return np.eye(4)
            case "CoordSysTransform":
                return named(self._systems, given.type, "coordinate system")
            case "Translate":
                return current @ matrices.translation(numbers)
            case "Scale":
                return current @ matrices.scaling(numbers)
            case "Rotate":
                return current @ matrices.rotation(numbers[1:], numbers[0])
            case "LookAt":
                return current @ matrices.inverse(matrices.looking_at(*numbers.reshape(3, 3)))
            case "Transform" | "ConcatTransform":
                matrix = matrices.affine(numbers.reshape(4, 4).T)
                return matrix if given.kind == "Transform" else current @ matrix
        return current

    def _scope(self, given: Properties) -> None:
        if given.kind == "WorldBegin":
            self._in_world = True
            self._systems["world"] = np.eye(4)
            self._change(matrix=np.eye(4), moves_start=True)
        elif given.kind.endswith("Begin"):
            if given.kind == "ObjectBegin":
                if self._collecting is not self.shapes or given.type in self.objects:
                    raise InputError("is inside another object, or has the name of one")
                self._collecting = self.objects[given.type] = []
            self._open.append((given, self._state))
        elif not self._open or (self._open[-1][0].kind == "ObjectBegin") != (given.kind == "ObjectEnd"):
            raise InputError(f"has no {given.kind.removesuffix('End')}Begin")
        else:
            self._state = self._open.pop()[1]
            self._collecting = self.shapes if given.kind == "ObjectEnd" else self._collecting

    def _declare(self, given: Properties, names: list[str]) -> None:
        state = self._state
        match given.kind:
            case "Shape":
                self._collecting.append((given, state))
            case "LightSource":
                self.lights.append((given, state))
            case "ObjectInstance":
                if self._collecting is not self.shapes:
                    raise InputError("cannot be inside an object")
                self.instances.append((given, state))
            case "AreaLightSource":
                self._change(area_light=given)
            case "Material" | "NamedMaterial":
                self._change(material=given if given.kind == "Material" else given.type)
            case "MakeNamedMaterial":
                given.kind, given.name, given.type = "Material", given.type, given.text("type")
                _define(self.materials, given.name, given)
            case "Texture":
                _define(self.textures[names[1] == "float"], names[0], given)
                self.matrices[given] = state.matrix
            case "Attribute":
                inherited = state.defaults.get(given.type, {}) | given.values
                self._change(defaults=state.defaults | {given.type: inherited})
            case "ReverseOrientation":
                self._change(is_reversed=not state.is_reversed)
            case "CoordinateSystem":
                self._systems[given.type] = state.matrix
            case "ActiveTransform":
                self._change(moves_start=given.type != "EndTime")
                omissions.add("there is no motion blur; everything stays where it starts")
            case "MakeNamedMedium":
                given.kind, given.name, given.type = "Medium", given.type, given.text("type")
                _define(self.media, given.name, given)
                self.matrices[given] = state.matrix
            case "MediumInterface":
                self._change(media=(names[0], names[-1]))
            case "ColorSpace":
                self._change(
                    primaries=of_chromaticities(named(_COLOR_SPACES, given.type.lower(), "colour space"))
                )
            case "Option":
                omissions.add("options are ignored", ", ".join(given.values))
            case kind if kind in _VIEW:
                self.view[kind] = given
                if kind == "Camera":
                    self._systems["camera"] = self.camera_matrix = matrices.inverse(state.matrix)
                    self.camera_medium = state.media[1]


def named(things: dict[str, Any], name: str, what: str) -> Any:
    if name not in things:
        raise InputError(
            f"no {what} is named '{name}'" + (f"; {suggestion(name, things)[:200]}" if things else "")
        )
    return things[name]


def _define(things: dict[str, Properties], key: str, given: Properties) -> None:
    if key in things:
        raise InputError(f"the name is already used at {things[key].place}")
    things[key] = given
