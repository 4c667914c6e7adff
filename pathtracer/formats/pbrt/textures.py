"""Turns pbrt's textures and spectra into inputs of our materials."""

from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs, matrices
from pathtracer.formats.foreign.includes import Includes
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.paths import find_file
from pathtracer.formats.pbrt.description import Description, named
from pathtracer.formats.pbrt.parameters import Reduced, TextureName
from pathtracer.formats.reading import Images
from pathtracer.images import spectra
from pathtracer.images.color import LUMINANCE, full_scale
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import MAX_UV_SETS, Texture
from pathtracer.scene.transform import transform_points

_FILTERS = {"point": "nearest", "bilinear": "bilinear", "trilinear": "bilinear", "ewa": "bilinear"}
_MAPPED = ("imagemap", "checkerboard", "bilerp")
# The corners go row by row from the top, with their defaults.
_BILERP = {"v01": 1, "v11": 1, "v00": 0, "v10": 0}


class Textures:
    def __init__(self, described: Description, folder: Path) -> None:
        self._defined, self._matrices, self._folder = described.textures, described.matrices, folder
        self._planes: list[np.ndarray] = []  # Each maps the world to one of the extra UV sets.
        self._images = Images(as_viewed=False)
        self._nesting = Includes()
        self._made: dict[Properties, Input] = {}

    def color(self, given: Properties, name: str, default: Any = None) -> Input:
        return inputs.not_negative(self._input(given, name, default, False), name)

    def scalar(self, given: Properties, name: str, default: float | None = None) -> Input:
        return self._input(given, name, default, True)

    def light(self, given: Properties, name: str) -> np.ndarray:
        """Returns a light's colour. A spectrum is scaled to a luminance of 1, as in pbrt."""
        value = given.get(name, np.ones(3))
        if isinstance(value, spectra.Spectrum | Reduced):
            omissions.add(inputs.REDUCED)
            color = (spectra.flat(1) if isinstance(value, Reduced) else value).as_light()
            return color / (color @ LUMINANCE or 1)
        return inputs.not_negative(given.vector(name, value), name)

    def image(self, name: str, is_color: bool = True) -> np.ndarray:
        return self._images.read(find_file(self._folder, name), is_color)

    def with_planar_uvs(self, mesh: Mesh, matrix: np.ndarray, last_set: int) -> Mesh:
        """Adds the coordinates of the planar mappings up to `last_set` to a mesh that `matrix` places."""
        sets = [transform_points(plane @ matrix, mesh.positions)[:, :2] for plane in self._planes[:last_set]]
        return mesh.replace(uvs=np.hstack([np.asarray(mesh.uvs), *sets]))

    def _input(self, given: Properties, name: str, default: Any, is_float: bool) -> Input:
        value = given.get(name, default)
        if isinstance(value, TextureName):
            kind = "float texture" if is_float else "spectrum texture"
            return self._texture(named(self._defined[is_float], value.name, kind), is_float)
        if isinstance(value, spectra.Spectrum | Reduced):
            omissions.add(inputs.REDUCED)
            value = value.value if isinstance(value, Reduced) else value.as_surface()
        elif type(value) not in (int, float) and (
            is_float or np.shape(value) != (3,) or isinstance(value, list)
        ):
            raise InputError(
                f"{name}: should be {'a number' if is_float else 'a colour, a spectrum'} or a texture"
            )
        return inputs.mean(value) if is_float else value

    def _texture(self, given: Properties, is_float: bool) -> Input:
        if given not in self._made:
            self._made[given] = None
            with self._nesting.deeper(given.place), given.reading():
                self._made[given] = self._make(given, is_float)
                if given.type in _MAPPED and isinstance(made := self._made[given], Texture):
                    self._made[given] = made.replace(uv_set=self._uv_set(given))
        if self._made[given] is None:
            raise InputError("the texture refers to itself")
        return self._made[given]

    def _make(self, given: Properties, is_float: bool) -> Input:
        def part(name: str, default: float) -> Input:
            return self._input(given, name, default, is_float)

        match given.type:
            case "constant":
                return part("value", 1)
            case "scale":
                return inputs.multiplied(part("tex", 1), self.scalar(given, "scale", 1))
            case "mix":
                return self._mix(part("tex1", 0), part("tex2", 1), self.scalar(given, "amount", 0.5))
            case "imagemap":
                return self._image_map(given, is_float)
            case "bilerp":
                return self._bilerp(given, [part(name, default) for name, default in _BILERP.items()])
            case "checkerboard" if given.integer("dimension", 2) == 2:
                return inputs.checkerboard(part("tex1", 1), part("tex2", 0), self._mapping(given) / 2)
        given.unsupported("textures", "are replaced by 0.5")
        return 0.5

    def _mix(self, first: Input, second: Input, amount: Input) -> Input:
        """Blends two inputs. The result is exact if at most one of the three arguments is a texture."""
        if isinstance(amount, Texture) and not isinstance(first, Texture) and not isinstance(second, Texture):
            scaled, rest = inputs.multiplied(amount, second - first), first
        else:
            fraction = inputs.uniform_number(amount, "the amount of a mix")
            if isinstance(first, Texture):
                first, second, fraction = second, first, 1 - fraction
            rest = (1 - fraction) * inputs.uniform(first, "a part of a mix")
            scaled = inputs.multiplied(second, fraction)
        return (
            scaled.replace(offset=np.add(scaled.offset, rest))
            if isinstance(scaled, Texture)
            else scaled + rest
        )

    def _bilerp(self, given: Properties, corners: list[Input]) -> Texture:
        """Returns an image of four texels, whose centres are the corners of the unit square."""
        colors = [inputs.uniform_color(value, "a corner of a bilerp") for value in corners]
        mapping = self._mapping(given) / 2 + (0, 0, 0.25)
        image = np.reshape(colors, (2, 2, 3))
        return Texture(image, color_space="linear", wrap="clamp", uv_transform=mapping.tolist())

    def _image_map(self, given: Properties, is_float: bool) -> Texture:
        """As in pbrt, `encoding` counts only for a PNG. Other 8-bit files are sRGB."""
        given.skip("maxanisotropy")
        name, encoding = given.text("filename"), given.text("encoding", "sRGB")
        image = self.image(name, is_color=not is_float)
        is_png = name.lower().endswith(".png")
        is_srgb = image.dtype.kind == "u" and (encoding == "sRGB" or not is_png)
        if (wrap := given.text("wrap", "repeat")) not in ("repeat", "clamp", "black"):
            omissions.add("a wrap mode that is not supported is replaced by 'clamp'", wrap)
        texture = Texture(
            image,
            color_space="srgb" if is_srgb else "linear",
            filter=given.choice("filter", _FILTERS, "bilinear"),
            wrap="repeat" if wrap == "repeat" else "clamp",
            uv_transform=self._mapping(given).tolist(),
        )
        if is_png and encoding not in ("sRGB", "linear"):
            if not encoding.startswith("gamma "):
                raise InputError(f"encoding: should be sRGB, linear or gamma with a number, got '{encoding}'")
            texture = inputs.mapped(texture, lambda texels: texels ** finite_numbers([encoding[6:]]))
        if is_float:
            has_alpha = image.shape[2] == 4 and image[:, :, 3].min() < full_scale(image.dtype)
            texture = texture.replace(channel="a") if has_alpha else inputs.as_scalar(texture, inputs.MEAN)
        texture = _on_black(texture) if wrap == "black" else texture
        scale = given.number("scale", 1)
        if given.flag("invert", False):
            return texture.replace(scale=-scale, offset=1)
        return texture.replace(scale=scale)

    def _mapping(self, given: Properties) -> np.ndarray:
        """Returns the `uv_transform`. pbrt's v runs up, on meshes and in images alike, and ours runs down."""
        across, up = (1.0, 1.0)
        if given.text("mapping", "uv") != "planar":
            across, up = given.number("uscale", 1), given.number("vscale", 1)
        return np.array([[across, 0, given.number("udelta", 0)], [0, up, 1 - up - given.number("vdelta", 0)]])

    def _uv_set(self, given: Properties) -> int:
        """Gives each planar mapping a set of texture coordinates of its own, until a mesh can hold no more."""
        if (mapping := given.text("mapping", "uv")) == "planar":
            plane = matrices.translation((0, 1, 0))
            plane[:2, :3] = given.vector("v1", (1, 0, 0)), -given.vector("v2", (0, 1, 0))
            plane = plane @ matrices.inverse(self._matrices[given])
            for number, known in enumerate(self._planes, 1):
                if np.array_equal(known, plane):
                    return number
            if len(self._planes) + 1 < MAX_UV_SETS:
                self._planes.append(plane)
                return len(self._planes)
            mapping = f"planar, after {len(self._planes)} others"
        if mapping != "uv":
            omissions.add("a mapping that is not supported is replaced by the texture coordinates", mapping)
        return 0


def _on_black(texture: Texture) -> Texture:
    """Surrounds a clamped texture with a border of black texels."""
    size = np.array(texture.image.shape[1::-1])[:, None]
    mapping = (np.array(texture.uv_transform) * size + (0, 0, 1)) / (size + 2)
    return texture.replace(
        image=np.pad(texture.image, [(1, 1), (1, 1), (0, 0)]), uv_transform=mapping.tolist()
    )
