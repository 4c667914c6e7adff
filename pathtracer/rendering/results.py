"""What a Renderer's queries return. Each array has the leading axes of the rays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Rays(NamedTuple):
    origins: np.ndarray
    directions: np.ndarray


@dataclass(frozen=True, eq=False)
class Intersections:
    """The hits of some rays. Vectors are in world space, and normals are on the front. Indexing selects rays.

    `object_id` is as in the layer of that name, and `triangle` counts within the object's mesh. `normal` includes
    normal and bump maps, and `tangent`, the direction of anisotropy, is at right angles to it. `emission` is the
    radiance given off back along the ray, and `ray_offset` bounds the rounding error of `position`.

    On a miss `distance` and `position` are infinite, `object_id` is 0, `triangle` is -1, the normals are zero and
    `emission` is the environment's.
    """

    distance: np.ndarray
    object_id: np.ndarray
    triangle: np.ndarray
    position: np.ndarray
    normal: np.ndarray
    geometric_normal: np.ndarray
    tangent: np.ndarray
    uv: np.ndarray
    emission: np.ndarray
    ray_offset: np.ndarray

    def __getitem__(self, rays: Any) -> "Intersections":
        return Intersections(**{name: values[rays] for name, values in vars(self).items()})

    def spawn(self, directions: Any) -> np.ndarray:
        """Return origins from which rays can leave in these directions without hitting the surface that they leave."""
        is_behind = (self.geometric_normal * directions).sum(axis=-1) < 0
        offsets = np.where(is_behind, -self.ray_offset, self.ray_offset)
        return self.position + offsets[..., None] * self.geometric_normal

    def to_local(self, directions: Any) -> np.ndarray:
        """Take directions from world space to the frame of `bsdf_of`, where the normal is +Z and the tangent +X."""
        return np.einsum("...ij,...j->...i", self._frame(), directions)

    def to_world(self, directions: Any) -> np.ndarray:
        return np.einsum("...ij,...i->...j", self._frame(), directions)

    def _frame(self) -> np.ndarray:
        return np.stack([self.tangent, np.cross(self.normal, self.tangent), self.normal], axis=-2)


@dataclass(frozen=True, eq=False)
class LightSamples:
    """Light that arrives from `direction` unless something lies within `distance`, which ends just short of it.

    `pdf` is per solid angle. For a light of zero size `is_delta` is set: `pdf` is then a plain probability, and
    `radiance` an irradiance.
    """

    direction: np.ndarray
    distance: np.ndarray
    radiance: np.ndarray
    pdf: np.ndarray
    is_delta: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        """The radiance over the pdf, or 0 where no light was found."""
        pdf = self.pdf[..., None]
        return np.divide(self.radiance, pdf, out=np.zeros_like(self.radiance), where=pdf > 0)
