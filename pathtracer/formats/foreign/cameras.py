"""Makes cameras from matrices whose columns are the directions right, up and backward, and the position."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign.matrices import MIRROR, mirrors, scaling
from pathtracer.scene.camera import Camera

_ROUNDING = 1e-3  # A file's few digits explain a relative stretch or shear of up to this.


@dataclass(frozen=True)
class View:
    """If `mirrored`, the camera is that of the world's mirror image in X."""

    camera: Camera
    mirrored: bool


class Crop(NamedTuple):
    """Selects `size` pixels of a film of `full_size`, from the top left `corner`, as the image."""

    full_size: tuple[int, int]
    corner: tuple[int, int]
    size: tuple[int, int]

    def check(self) -> None:
        if (
            min(self.corner) < 0
            or min(self.size) < 1
            or (np.add(self.corner, self.size) > self.full_size).any()
        ):
            raise InputError("the crop window is empty, or reaches past the film")


class Window(NamedTuple):
    """Holds the picture's edges around the camera's axis, in its matrix's units; in perspective, at a depth of 1."""

    left: float
    right: float
    bottom: float
    top: float

    @classmethod
    def centred(cls, half_height: float, aspect: float) -> "Window":
        return cls(-half_height * aspect, half_height * aspect, -half_height, half_height)

    def cropped(self, crop: Crop, offset: tuple[float, float] = (0, 0)) -> "Window":
        """Returns the crop's part of the window. `offset` moves it right and down, by fractions of the film."""
        start = np.divide(crop.corner, crop.full_size) + offset
        fractions = np.array([start, start + np.divide(crop.size, crop.full_size)])
        corners = (1 - fractions) * (self.left, self.top) + fractions * (self.right, self.bottom)
        (left, top), (right, bottom) = corners
        return Window(left, right, bottom, top)


def view(matrix: np.ndarray, window: Window, crop: Crop, **fields: Any) -> View:
    """Makes the camera whose window fills the cropped image. A window with swapped edges mirrors the image."""
    aspect = crop.size[0] / crop.size[1]
    sides = np.array([window.right - window.left, window.top - window.bottom])
    if not sides.all():
        raise InputError("the picture has no width or no height")
    matrix = matrix @ scaling([*np.sign(sides), 1])
    mirrored = mirrors(matrix)
    right, up, back, position = (MIRROR @ matrix if mirrored else matrix)[:3].T
    width, height, depth = np.linalg.norm([right, up, back], axis=1)
    skew = np.abs([right @ up * depth, up @ back * width, back @ right * height]).max()
    if skew > _ROUNDING * width * height * depth:
        omissions.add("a camera's transform shears its picture; the shear is ignored")
    if fields.get("projection") == "equirectangular":
        if crop.size != crop.full_size:
            omissions.add("a panorama's crop window is ignored, but for its size")
    elif width * height * depth:
        across, down = np.abs(sides) * (width, height)
        if abs((stretch := across / down / aspect) - 1) > _ROUNDING:
            fields["pixel_aspect"] = stretch
        offset = np.array([-window.left - window.right, window.bottom + window.top]) / (2 * sides)
        if offset.any():
            fields["shift"] = (offset * (aspect, 1) + 0.0).tolist()
        if fields.get("projection") == "orthographic":
            fields["height"] = down
        else:
            fields["fov"] = 2 * np.degrees(np.arctan(down / 2 / depth))
    return View(Camera(position, position - back, up=up, aspect=aspect, **fields), mirrored)
