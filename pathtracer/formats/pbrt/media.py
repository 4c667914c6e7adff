"""Reads pbrt's named media, and the coefficients of its subsurface material."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError, as_name
from pathtracer.formats import omissions
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.measured_media import MEASURED
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.pbrt.description import Description, named
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.formats.pbrt.view import Integrator
from pathtracer.images import spectra
from pathtracer.scene.medium import Medium

_COLDEST = 100  # pbrt's grids give no light up to this temperature, in kelvin.
_TEMPERATURE_STEPS = 512
_FINE = 64  # A small grid is resampled to about this many voxels a side.


def coefficients(given: Properties, key: str, default: Any, textures: Textures) -> np.ndarray:
    """Returns the scattering and absorption of the preset that `key` names, or else those of the parameters."""
    if (name := given.text(key, "")) in MEASURED:
        pair: Any = MEASURED[name][:2]
    else:
        if name:
            omissions.add("a measured medium that is not known is replaced by sigma_s and sigma_a", name)
        pair = [
            inputs.uniform_color(textures.color(given, part, np.array(usual, float)), part)
            for part, usual in zip(("sigma_s", "sigma_a"), default, strict=True)
        ]
    return np.multiply(pair, given.number("scale", 1))


class Media:
    """Converts each named medium once. `gain` multiplies all emission."""

    def __init__(
        self, described: Description, textures: Textures, integrator: Integrator, gain: float
    ) -> None:
        self._integrator = integrator
        self._described, self._textures, self._gain = described, textures, gain
        self._made: dict[str, Medium | None] = {"": None}

    def of(self, name: str) -> Medium | None:
        if name not in self._made:
            given = named(self._described.media, name, "medium")
            with given.reading():
                self._made[name] = self._make(given, self._described.matrices[given])
        return self._made[name]

    def _make(self, given: Properties, matrix: np.ndarray) -> Medium | None:
        if not self._integrator.has_media:
            given.skip()
            omissions.add(
                f"as in pbrt, the integrator '{self._integrator.type}' ignores media; 'volpath' renders them"
            )
            return None
        if given.type not in ("homogeneous", "uniformgrid", "rgbgrid"):
            given.skip()
            advice = "; pbrt's nanovdb2pbrt turns that into a uniformgrid" * (given.type == "nanovdb")
            omissions.add(f"a medium of the type '{given.type}' is left out{advice}", given.name)
            return None
        fields = self._rgb_grid(given) if given.type == "rgbgrid" else self._scalar(given)
        if given.type != "homogeneous":
            corners = np.sort([given.vector("p0", (0, 0, 0)), given.vector("p1", (1, 1, 1))], axis=0)
            fields |= {"fades": True, "bounds": corners, "transform": matrix}
        return Medium(name=as_name(given.name), anisotropy=given.number("g", 0), **fields)

    def _scalar(self, given: Properties) -> dict[str, Any]:
        """Returns the fields of a homogeneous medium, or of a `uniformgrid`."""
        scattering, absorption = coefficients(given, "preset", np.ones((2, 3)), self._textures)
        fields: dict[str, Any] = {}
        radiance = self._textures.light(given, "Le") if "Le" in given else np.zeros(3)
        if given.type == "homogeneous":
            radiance = radiance * given.number("Lescale", 1)
        else:
            fields["density"] = _grid(given, "density", 1)
            # Without a grid of its own, `Lescale` is one voxel, which fades to the faces of the box as any other does.
            is_one = np.size(given.get("Lescale", 1.0)) == 1
            scale = (
                np.full((1, 1, 1, 1), given.number("Lescale", 1)) if is_one else _grid(given, "Lescale", 1)
            )
            if "temperature" in given:
                if "Le" in given:
                    raise InputError("give Le or temperature, not both")
                radiance, scale = np.ones(3), self._blackbody_grid(given, scale)
            if (absorption * radiance).any():
                fields["emission_scale"] = scale
        emission = absorption * (radiance * self._gain)
        return fields | {"absorption": absorption, "scattering": scattering, "emission": emission}

    def _blackbody_grid(self, given: Properties, scale: np.ndarray) -> np.ndarray:
        """Returns the grid `scale` times the black-body colour of the grid of temperatures."""
        omissions.add(
            "a grid's temperatures are turned into colours before they are interpolated", given.name
        )
        stored = _grid(given, "temperature", 1)
        shape = _fine_shape(stored)
        offset = given.number("temperatureoffset", given.number("temperaturecutoff", 0))
        kelvins = (_resampled(stored, shape)[..., 0] - offset) * given.number("temperaturescale", 1)
        steps = np.geomspace(_COLDEST, max(kelvins.max(), 2 * _COLDEST), _TEMPERATURE_STEPS)
        table = np.log(np.array([spectra.peak_one_blackbody(kelvin) for kelvin in steps]) + 1e-30)
        colors = np.stack([np.exp(np.interp(kelvins, steps, column)) for column in table.T], axis=-1)
        return colors * (kelvins > _COLDEST)[..., None] * _resampled(scale, shape)

    def _rgb_grid(self, given: Properties) -> dict[str, Any]:
        """The density is the extinction. The other two grids are the fractions of it that scatter and that emit."""
        if "sigma_a" not in given and "sigma_s" not in given:
            raise InputError("needs sigma_a or sigma_s")
        stored = {name: _grid(given, name, 3) for name in ("sigma_a", "sigma_s", "Le") if name in given}
        shape = _fine_shape(next(iter(stored.values())))
        fine = {name: _resampled(grid, shape) for name, grid in stored.items()}
        absent = np.broadcast_to(np.float32(1), (*shape, 3))  # A coefficient that is not given is 1.
        scattering = fine.get("sigma_s", absent)
        total = scattering + fine.get("sigma_a", absent)
        has_both = "sigma_a" in given and "sigma_s" in given
        extinction = stored["sigma_a"] + stored["sigma_s"] if has_both else total
        usual = scattering.sum(axis=(0, 1, 2)) / np.maximum(total.sum(axis=(0, 1, 2)), 1e-30)
        albedo = np.where(total > 0, scattering / np.maximum(total, 1e-30), usual).clip(0, 1)
        if np.ptp(albedo, axis=(0, 1, 2)).max() > 1e-4:
            omissions.add("an rgbgrid's albedo is interpolated, and not its two coefficients", given.name)
        scale = given.number("scale", 1)
        fields = {"density": extinction, "scattering": scale, "scattering_scale": albedo}
        glow = given.number("Lescale", 1) * self._gain
        if "Le" in given:
            fields |= {"emission": scale * glow, "emission_scale": (1 - albedo) * fine["Le"]}
        return fields


def _grid(given: Properties, name: str, channels: int) -> np.ndarray:
    shape = [given.integer(key, 1) for key in ("nz", "ny", "nx")]
    values = given.rows(name, channels)
    if min(shape) < 1 or len(values) != shape[0] * shape[1] * shape[2]:
        raise InputError(f"{name}: has {len(values)} values, and nx, ny and nz are {shape[::-1]}")
    return values.reshape(*shape, channels)


def _fine_shape(grid: np.ndarray) -> tuple[int, ...]:
    """Returns a shape fine enough to interpolate a function of the grid. Odd factors keep the voxels' centres."""
    return tuple(count * (_FINE // count | 1) for count in grid.shape[:3])


def _resampled(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the values that pbrt interpolates at the voxel centres of a grid of `shape`."""
    for axis, count in enumerate(shape):
        if count != grid.shape[axis]:
            places = (np.arange(count) + 0.5) / count * grid.shape[axis] - 0.5
            weights = np.maximum(1 - np.abs(places[:, None] - np.arange(grid.shape[axis])), 0)
            grid = np.moveaxis(np.tensordot(weights, grid, (1, axis)), 0, axis)
    return grid
