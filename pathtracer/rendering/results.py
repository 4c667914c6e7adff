"""What a Renderer's queries return. Each array has the leading axes of the rays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Rays(NamedTuple):
    origins: np.ndarray
    directions: np.ndarray


@dataclass(frozen=True, eq=False)
class Intersections:
    """Vectors are in world space, and normals are on the surface's front. Indexing selects some of the rays.

    On a miss `distance` and `position` are infinite, `object_id` is 0, `triangle` is -1 and the normals are zero.
    """

    distance: np.ndarray
    object_id: np.ndarray  # the object's `id`; unless ids are given, its index in `scene.objects`, plus 1
    triangle: np.ndarray  # in the object's mesh
    position: np.ndarray
    normal: np.ndarray  # for shading, with normal and bump maps
    geometric_normal: np.ndarray
    tangent: np.ndarray  # the direction of anisotropy, at right angles to `normal`
    uv: np.ndarray
    emission: np.ndarray  # the radiance that is given off back along the ray; on a miss, the environment's
    ray_offset: np.ndarray  # a bound on the rounding error of `position`

    def __getitem__(self, rays: Any) -> "Intersections":
        return Intersections(**{name: values[rays] for name, values in vars(self).items()})

    def spawn(self, directions: Any) -> np.ndarray:
        """Origins for rays that leave on the side of those directions, and do not hit the surface that they leave."""
        is_behind = (self.geometric_normal * directions).sum(axis=-1) < 0
        offsets = np.where(is_behind, -self.ray_offset, self.ray_offset)
        return self.position + offsets[..., None] * self.geometric_normal

    def to_local(self, directions: Any) -> np.ndarray:
        """In the frame of `bsdf_of`."""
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
        """`radiance` / `pdf`, or 0 where nothing was found."""
        pdf = self.pdf[..., None]
        return np.divide(self.radiance, pdf, out=np.zeros_like(self.radiance), where=pdf > 0)
