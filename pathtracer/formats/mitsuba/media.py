"""Reads Mitsuba's media, with their volumes and phase functions."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.measured_media import MEASURED
from pathtracer.formats.foreign.media import Sides
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.integrators import Integrator
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.images.grids import read_grid
from pathtracer.scene.medium import Medium

_UNIT_CUBE = ((0, 0, 0), (1, 1, 1))
_FILTERS = {name: name for name in ("trilinear", "nearest")}
_ONLY_NOISE = (
    "sample_emitters", "has_spectral_extinction", "strategy", "medium_sampling_weight", "sampling_density", "method",
    "step_size",
)  # fmt: skip
# Mitsuba 0.6 spells two names otherwise, and multiplies its measured coefficients by 100.
_PRESETS = {name.lower(): measured for name, measured in MEASURED.items()}
_PRESETS |= {"budweiser beder": MEASURED["Budweiser Beer"], "orange juice powder": MEASURED["Orange Powder"]}
_PRESET_SCALE = 100


class _Volume(NamedTuple):
    """Holds a colour times a grid, if there is one. `place` has the fields of a medium that say where it lies."""

    color: np.ndarray
    grid: np.ndarray | None
    place: dict[str, Any]


class Media:
    def __init__(self, document: Document, textures: Textures, integrator: Integrator) -> None:
        self._document, self._textures, self._integrator = document, textures, integrator
        self._made: dict[Properties, Medium | None] = {}

    def sides(self, shape: Properties) -> Sides:
        media = set(map(id, shape.nested("medium")))
        given = {name: value for name, value in shape.values.items() if id(value) in media}
        if given.keys() - {"interior", "exterior"}:
            raise InputError("a medium in a shape should have the name 'interior' or 'exterior'")
        return Sides(self.of(given.get("interior")), self.of(given.get("exterior")))

    def of(self, medium: Properties | None) -> Medium | None:
        if medium is None:
            return None
        if not self._integrator.has_media:
            omissions.add(
                f"as in Mitsuba, the integrator '{self._integrator.type}' ignores media; 'volpath' renders them"
            )
            return None
        if medium not in self._made:
            with medium.reading():
                self._made[medium] = self._make(medium)
        return self._made[medium]

    def _make(self, medium: Properties) -> Medium | None:
        if medium.type not in ("homogeneous", "heterogeneous"):
            medium.unsupported("media", "are left out")
            return None
        medium.skip(*_ONLY_NOISE)
        fields: dict[str, Any] = {}
        if medium.type == "homogeneous" and (medium.is_old or "sigma_s" in medium or "sigma_a" in medium):
            scattering, absorption = self._old_coefficients(medium)
        else:
            extinction, albedo, fields = self._fields(medium)
            scattering, absorption = extinction * albedo, extinction * (1 - albedo)
        scale = medium.number("scale", 1)
        return Medium(
            name=medium.name,
            absorption=absorption * scale,
            scattering=scattering * scale,
            anisotropy=self._anisotropy(medium.only("phase")),
            **fields,
        )

    def _old_coefficients(self, medium: Properties) -> tuple[np.ndarray, np.ndarray]:
        """Returns the scattering and the absorption of Mitsuba 0.6's homogeneous medium.

        What is not given is that of the `material`. Its `g` does not choose a phase function: it thins the scattering.
        """
        preset = medium.choice("material", _PRESETS, "skin1")
        g = np.array(preset.anisotropy)
        scale = _PRESET_SCALE if medium.is_old else 0
        scattering, absorption = scale * np.array([preset.reduced_scattering / (1 - g), preset.absorption])
        if "sigma_t" in medium or "albedo" in medium:
            total = scattering + absorption
            extinction = self._constant(medium, "sigma_t", total)
            albedo = self._albedo(self._constant(medium, "albedo", scattering / np.maximum(total, 1e-30)))
            scattering, absorption = extinction * albedo, extinction * (1 - albedo)
        else:
            scattering = self._constant(medium, "sigma_s", scattering)
            absorption = self._constant(medium, "sigma_a", absorption)
        if "g" in medium:
            g = np.asarray(medium.get("g"))
            if g.dtype.kind not in "if" or g.size not in (1, 3) or np.abs(g).max() >= 1:
                raise InputError("g: should be a number or a colour between -1 and 1")
        return scattering * (1 - g), absorption

    def _fields(self, medium: Properties) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """Returns the extinction, the albedo, and the fields of a medium that hold its grids and its box."""
        is_old = "density" in medium  # That is Mitsuba 0.6's name for `sigma_t`.
        extinction = self._volume(medium, "density" if is_old else "sigma_t", 1, is_old)
        albedo = self._volume(medium, "albedo", 0.75, is_old)
        if medium.type == "homogeneous":
            if extinction.grid is not None:
                raise InputError("a gridvolume needs a medium of the type 'heterogeneous'")
            extinction = extinction._replace(place={})  # It has no end.
        fields = extinction.place | ({} if extinction.grid is None else {"density": extinction.grid})
        if albedo.grid is None or not _coincide(extinction.place, albedo.place):
            return extinction.color, self._albedo(self._mean(albedo, "albedo")), fields
        if (fields := albedo.place | fields)["filter"] != albedo.place["filter"]:
            omissions.add("a grid of albedos takes the filter_type of the density")
        grids = {"density": np.ones((1, 1, 1)), "scattering_scale": self._albedo(albedo.grid)}
        return extinction.color, np.ones(3), grids | fields

    def _albedo(self, values: np.ndarray) -> np.ndarray:
        return inputs.fraction(values, "albedo")

    def _constant(self, medium: Properties, name: str, default: Any) -> np.ndarray:
        return self._mean(self._volume(medium, name, default, False), name)

    def _mean(self, volume: _Volume, name: str) -> np.ndarray:
        if volume.grid is None:
            return volume.color
        omissions.add("a grid that does not lie where the density does is replaced by its mean", name)
        grid = Medium(density=volume.grid).density
        assert grid is not None
        return volume.color * grid.mean(axis=(0, 1, 2), dtype=float)

    def _volume(self, medium: Properties, name: str, default: Any, is_old: bool) -> _Volume:
        """In Mitsuba 3 even a constant volume ends at the unit cube.

        In 0.6 a grid fills the box that its file gives, and its outermost values lie on the faces of that box.
        """
        volume = medium.get(name, default)
        if not (isinstance(volume, Properties) and volume.kind == "volume"):
            place = {} if is_old else {"bounds": _UNIT_CUBE, "transform": np.eye(4)}
            return _Volume(self._color(medium, name, default), None, place)
        with volume.reading():
            place = {"bounds": _UNIT_CUBE, "transform": matrix_of(volume)}
            if volume.type == "constvolume":
                return _Volume(self._color(volume, "value", 1), None, {} if is_old else place)
            if volume.type == "volcache" and volume.nested("volume"):
                volume.skip()
                inner = next(key for key, value in volume.values.items() if value is volume.only("volume"))
                return self._volume(volume, inner, default, is_old)
            if volume.type != "gridvolume":
                raise InputError("is not supported; expected 'gridvolume' or 'constvolume'")
            volume.skip("raw", "accel", "max_value", "send_data")
            if volume.text("wrap_mode", "clamp") != "clamp":
                omissions.add("a grid's wrap_mode is taken to be 'clamp'")
            place["filter"] = volume.choice("filter_type", _FILTERS, "trilinear")
            grid = read_grid(self._document.find(volume.text("filename")))
            if is_old and "min" in volume and "max" in volume:
                place["bounds"] = np.array([volume.vector("min"), volume.vector("max")])
            elif volume.flag("use_grid_bbox", is_old) and grid.bounds is not None:
                place["bounds"] = grid.bounds
            return _Volume(np.ones(3), grid.values, place | {"vertex_centered": is_old})

    def _color(self, plugin: Properties, name: str, default: Any) -> np.ndarray:
        return inputs.uniform_color(self._textures.color(plugin, name, default), name)

    def _anisotropy(self, phase: Properties | None) -> float:
        if phase is None:
            return 0
        with phase.reading():
            if phase.type == "hg":
                return phase.number("g", 0.8)
            if phase.type != "isotropic":
                phase.unsupported("phase functions", "are isotropic")
            return 0


def _coincide(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Tells whether two volumes fill the same box."""
    if not (first and second):
        return False
    corners = [
        place["transform"] @ np.array([(*corner, 1) for corner in product(*np.transpose(place["bounds"]))]).T
        for place in (first, second)
    ]
    return bool(np.abs(corners[0] - corners[1]).max() <= 1e-5 * np.ptp(corners[0], axis=1).max())
