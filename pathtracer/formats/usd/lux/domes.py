"""Reads dome lights, and adds several up to one environment."""

from collections.abc import Sequence

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.lux.inputs import Inputs
from pathtracer.formats.usd.records import StageFacts
from pathtracer.images.cube_map import from_cube, latlong_directions, latlong_values, sampled
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.transform import nearest_rotation, transform

# The columns are our environment's axes in a dome's space. OpenEXR has +Z in the middle, and +X left of that.
_MAP_AXES = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
_POLE_TO_Z = transform(rotate=(90, 0, 0))[:3, :3]
_FORMATS = ("automatic", "latlong", "mirroredBall", "angular", "cubeMapVerticalCross")
_LEAST_ROWS = 256  # A resampled map has at least so many.


def read_dome(inputs: Inputs, stage: StageFacts, assets: Assets) -> Environment:
    radiance = inputs.radiance()
    if (image := inputs.image(assets)) is None:
        return Environment(radiance)
    axes = _MAP_AXES
    if (layout := inputs.token("texture:format", _FORMATS)) not in ("automatic", "latlong"):
        omissions.add(f"UsdLux does not say which way a dome's {layout} faces; it is taken as seen along -Z")
        image = _from_cross(image) if layout == "cubeMapVerticalCross" else _from_probe(image, layout)
        axes = np.eye(3)
    if inputs.prim.kind == "DomeLight_1":
        pole = inputs.token("poleAxis", ("scene", "Y", "Z"))
        if (stage.up_axis if pole == "scene" else pole) == "Z":
            axes = _POLE_TO_Z @ axes
    turn = nearest_rotation(inputs.prim.matrix)
    is_level = stage.up_axis == "Z" and np.allclose(turn[:, 1], (0, 0, -1), 0, 1e-3)
    if inputs.prim.kind == "DomeLight" and is_level and (image != image[0, 0]).any():
        omissions.add(
            "a DomeLight's pole is +Y even if Z is up, so its sky lies on its side; turn it 90 degrees about X"
        )
    peak = radiance.max()
    if radiance.min() < peak:
        image = image * (radiance / peak).astype(np.float32)
    return Environment(image, intensity=peak, orientation=turn @ axes)


def _from_probe(image: np.ndarray, layout: str) -> np.ndarray:
    """Resamples a round image. The middle of a mirrored ball shows +Z, and that of an angular map -Z."""
    x, y, z = np.moveaxis(latlong_directions(max(len(image), _LEAST_ROWS)), 2, 0)
    radius = np.sqrt((1 - z) / 2) if layout == "mirroredBall" else np.arccos(-z) / np.pi
    rows, columns = (np.array([-y, x]) * radius / np.hypot(x, y) + 1) / 2
    return sampled(image, np.array([rows * image.shape[0], columns * image.shape[1]]) - 0.5)


def _from_cross(image: np.ndarray) -> np.ndarray:
    """Resamples a cross whose column has +Y, -Z, -Y and +Z, as seen from inside, with -X to the left of -Z."""
    side = len(image) // 4
    if image.shape[:2] != (4 * side, 3 * side):
        raise InputError("texture:file: a vertical cross should be three squares wide and four high")
    squares = image.reshape(4, side, 3, side, 3).swapaxes(1, 2)
    right, left, front = squares[1, [2, 0, 1], :, ::-1]
    top, bottom, back = squares[[0, 2, 3], 1, ::-1]
    return from_cube(np.array([right, left, top, bottom, back, front]))


def join_domes(domes: Sequence[Environment]) -> Environment | None:
    """Returns the sum of the domes, or None if there are none. Maps are resampled to the largest, unless they match."""
    lit = [dome for dome in domes if dome.intensity and dome.radiance.any()] or domes[:1]
    if len(lit) < 2:
        return lit[0] if lit else None
    largest = max(lit, key=lambda dome: dome.radiance.size)

    def matches(dome: Environment) -> bool:
        return dome.radiance.size == 3 or (
            dome.radiance.shape == largest.radiance.shape and np.allclose(dome.axes(), largest.axes())
        )

    if all(map(matches, lit)):
        parts = (dome.radiance * dome.intensity for dome in lit)
    else:
        directions = latlong_directions(max(_LEAST_ROWS, *(len(dome.radiance) for dome in lit)))
        parts = (
            latlong_values(dome.radiance, directions @ (largest.axes() @ dome.axes().T)) * dome.intensity
            for dome in lit
        )
    return largest.replace(radiance=sum(parts), intensity=1)
