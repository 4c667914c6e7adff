"""Mitsuba's media, with their volumes and phase functions."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.media import Sides
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.grids import read_grid
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.formats.reading import Omissions
from pathtracer.scene.medium import Medium

_UNIT_CUBE = ((0, 0, 0), (1, 1, 1))


class Media:
    def __init__(self, document: Document, textures: Textures, omissions: Omissions) -> None:
        self._document, self._textures, self._omissions = document, textures, omissions
        self._made: dict[Properties, Medium | None] = {}

    def sides(self, shape: Properties) -> Sides:
        media = set(map(id, shape.nested("medium")))
        given = {name: value for name, value in shape.values.items() if id(value) in media}
        if given.keys() - {"interior", "exterior"}:
            raise InputError("a medium in a shape should have the name 'interior' or 'exterior'")
        return Sides(self.of(given.get("interior")), self.of(given.get("exterior")))

    def of(self, medium: Properties | None) -> Medium | None:
        if medium is not None and medium not in self._made:
            with medium.reading(self._omissions):
                self._made[medium] = self._make(medium)
        return None if medium is None else self._made[medium]

    def _make(self, medium: Properties) -> Medium | None:
        if medium.type not in ("homogeneous", "heterogeneous"):
            medium.skip()
            self._omissions.add("media that are unknown or not supported are left out", medium.type)
            return None
        medium.skip("sample_emitters", "has_spectral_extinction")
        if "sigma_s" in medium or "sigma_a" in medium:  # as in Mitsuba 0.6
            scattering, absorption = (self._constant(medium, name, 0) for name in ("sigma_s", "sigma_a"))
            fields: dict[str, Any] = {}
        else:
            extinction, fields = self._volume(medium, "sigma_t", 1)
            albedo = inputs.fraction(self._constant(medium, "albedo", 0.75), "albedo", self._omissions)
            scattering, absorption = extinction * albedo, extinction * (1 - albedo)
        if medium.type == "homogeneous":
            if "density" in fields:
                raise InputError("a gridvolume needs a medium of the type 'heterogeneous'")
            fields = {}
        scale = medium.number("scale", 1)
        return Medium(
            name=medium.name,
            absorption=absorption * scale,
            scattering=scattering * scale,
            anisotropy=self._anisotropy(medium.only("phase")),
            **fields,
        )

    def _constant(self, medium: Properties, name: str, default: float) -> np.ndarray:
        color, fields = self._volume(medium, name, default)
        if "density" not in fields:
            return color
        self._omissions.add("a grid is replaced by its mean", name)
        grid = Medium(**fields).density
        assert grid is not None
        return color * grid.mean(axis=(0, 1, 2), dtype=float)

    def _volume(self, medium: Properties, name: str, default: float) -> tuple[np.ndarray, dict[str, Any]]:
        """A colour, and the fields that place it. Even a constant volume ends at the unit cube."""
        volume = medium.get(name, default)
        if not (isinstance(volume, Properties) and volume.kind == "volume"):
            return self._color(medium, name, default), {"bounds": _UNIT_CUBE, "transform": np.eye(4)}
        with volume.reading(self._omissions):
            fields: dict[str, Any] = {"bounds": _UNIT_CUBE, "transform": matrix_of(volume)}
            if volume.type == "constvolume":
                return self._color(volume, "value", 1), fields
            if volume.type != "gridvolume":
                raise InputError("is not supported; expected 'gridvolume' or 'constvolume'")
            volume.skip("raw", "accel", "max_value")
            for key, usual in (("filter_type", "trilinear"), ("wrap_mode", "clamp")):
                if volume.text(key, usual) != usual:
                    self._omissions.add(f"a grid's {key} is taken to be '{usual}'")
            grid = read_grid(self._document.find(volume.text("filename")))
            if volume.flag("use_grid_bbox", False) and grid.bounds is not None:
                fields["bounds"] = grid.bounds
            return np.ones(3), fields | {"density": grid.values}

    def _color(self, plugin: Properties, name: str, default: float) -> np.ndarray:
        return np.ones(3) * inputs.uniform(self._textures.color(plugin, name, default), name, self._omissions)

    def _anisotropy(self, phase: Properties | None) -> float:
        if phase is None:
            return 0
        with phase.reading(self._omissions):
            if phase.type == "hg":
                return phase.number("g", 0.8)
            if phase.type != "isotropic":
                phase.skip()
                self._omissions.add(
                    "phase functions that are unknown or not supported are isotropic", phase.type
                )
            return 0
