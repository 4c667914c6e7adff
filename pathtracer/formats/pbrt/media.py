"""pbrt's named media, and the coefficients of its subsurface material."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError, as_name
from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.media import Sides
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.pbrt.description import Placed, named
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.formats.reading import Omissions
from pathtracer.scene.medium import Medium

# Reduced scattering, and absorption, per millimetre: Jensen et al., A Practical Model for Subsurface Light Transport.
MEASURED = {
    "Apple": ((2.29, 2.39, 1.97), (0.0030, 0.0034, 0.046)),
    "Chicken1": ((0.15, 0.21, 0.38), (0.015, 0.077, 0.19)),
    "Chicken2": ((0.19, 0.25, 0.32), (0.018, 0.088, 0.20)),
    "Cream": ((7.38, 5.47, 3.15), (0.0002, 0.0028, 0.0163)),
    "Ketchup": ((0.18, 0.07, 0.03), (0.061, 0.97, 1.45)),
    "Marble": ((2.19, 2.62, 3.00), (0.0021, 0.0041, 0.0071)),
    "Potato": ((0.68, 0.70, 0.55), (0.0024, 0.0090, 0.12)),
    "Skimmilk": ((0.70, 1.22, 1.90), (0.0014, 0.0025, 0.0142)),
    "Skin1": ((0.74, 0.88, 1.01), (0.032, 0.17, 0.48)),
    "Skin2": ((1.09, 1.59, 1.79), (0.013, 0.070, 0.145)),
    "Spectralon": ((11.6, 20.4, 14.9), (0, 0, 0)),
    "Wholemilk": ((2.55, 3.21, 3.77), (0.0011, 0.0024, 0.014)),
}


def coefficients(
    given: Properties, key: str, default: Any, textures: Textures, omissions: Omissions
) -> np.ndarray:
    """Scattering and absorption: those that `key` names, or else the parameters, with that `default`."""
    if (name := given.text(key, "")) in MEASURED:
        pair: Any = MEASURED[name]
    else:
        if name:
            omissions.add("a measured medium that is not known is replaced by sigma_s and sigma_a", name)
        pair = [
            np.ones(3) * inputs.uniform(textures.color(given, part, np.array(usual, float)), part, omissions)
            for part, usual in zip(("sigma_s", "sigma_a"), default, strict=True)
        ]
    return np.multiply(pair, given.number("scale", 1))


class Media:
    """`gain` is on all light."""

    def __init__(
        self, defined: dict[str, Placed], textures: Textures, gain: float, omissions: Omissions
    ) -> None:
        self._defined, self._textures, self._gain, self._omissions = defined, textures, gain, omissions
        self._made: dict[str, Medium | None] = {"": None}

    def sides(self, names: tuple[str, str]) -> Sides:
        return Sides(*map(self.of, names))

    def of(self, name: str) -> Medium | None:
        if name not in self._made:
            given, state = named(self._defined, name, "medium")
            with given.reading(self._omissions):
                self._made[name] = self._make(given, state.matrix)
        return self._made[name]

    def _make(self, given: Properties, matrix: np.ndarray) -> Medium | None:
        if given.type not in ("homogeneous", "uniformgrid"):
            given.skip()
            advice = "; pbrt's nanovdb2pbrt turns that into a uniformgrid" * (given.type == "nanovdb")
            self._omissions.add(f"a medium of the type '{given.type}' is left out{advice}", given.name)
            return None
        scattering, absorption = coefficients(
            given, "preset", np.ones((2, 3)), self._textures, self._omissions
        )
        radiance = np.zeros(3)
        if "Le" in given:
            scales = given.rows("Lescale", 1, 1.0)
            if np.ptp(scales) > 0:
                self._omissions.add("a grid of Lescale is replaced by its mean", given.name)
            radiance = self._textures.light(given, "Le") * scales.mean() * self._gain
        return Medium(
            name=as_name(given.name),
            absorption=absorption,
            scattering=scattering,
            emission=absorption * radiance,
            anisotropy=given.number("g", 0),
            **(_grid(given, matrix) if given.type == "uniformgrid" else {}),
        )


def _grid(given: Properties, matrix: np.ndarray) -> dict[str, Any]:
    shape = [given.integer(name, 1) for name in ("nz", "ny", "nx")]
    density = given.rows("density", 1)
    if min(shape) < 1 or len(density) != shape[0] * shape[1] * shape[2]:
        raise InputError(f"density: has {len(density)} values, and nx, ny and nz are {shape[::-1]}")
    corners = np.sort([given.vector("p0", (0, 0, 0)), given.vector("p1", (1, 1, 1))], axis=0)
    return {"density": density.reshape(shape), "fades": True, "bounds": corners, "transform": matrix}
