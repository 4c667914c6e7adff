"""Tells cheaply whether a scene may have light that a path tracer rarely or never finds."""

import numpy as np

from pathtracer.lights.area import normals_and_areas
from pathtracer.lights.pack import PackedLights
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import transform_points

_FOUND = 3 / 4  # A light is small if a pixel finds it less often than this.


def has_small_lights(
    scene: Scene, surfaces: Surfaces, lights: PackedLights, bounds: np.ndarray, spp: int
) -> bool:
    """Tells whether a light may look too small from some mirror or glass for `spp` samples to find it.

    `bounds` has the low and the high corners of the objects, from the surfaces' origin.
    """
    smooth = bounds[:, surfaces.objects["is_smooth"] != 0]
    if not smooth.size:
        return False
    low, high = smooth[0].min(axis=0), smooth[1].max(axis=0)

    def solid_angle(area: float, position: np.ndarray) -> float:
        return area / max(np.square(np.maximum(np.abs(position - low), np.abs(position - high))).sum(), 1e-30)

    angles = [_solid_angle_of_peaks(scene.environment)]
    for record in (light.record(surfaces.origin) for light in scene.lights if light.intensity):
        area = np.pi * record["radius"] ** 2
        angles.append(area if record["distant"] else solid_angle(area, record["position"]))
    for index in np.flatnonzero(surfaces.emits).tolist():
        mesh = surfaces.meshes[index]
        area = normals_and_areas(
            transform_points(surfaces.transforms[index], mesh.positions)[mesh.triangles], 1
        )[1].sum()
        angles.append(solid_angle(lights.emitting_fractions[index] * area / 2, bounds[:, index].mean(axis=0)))
    angles += [solid_angle(glow["radius"] ** 2, glow["position"]) for glow in lights.glows]
    return min(angles) * spp / np.pi < _FOUND


def _solid_angle_of_peaks(environment: Environment | None) -> float:
    """Returns the solid angle that would hold all of the sky's light at its greatest radiance."""
    if environment is None or not (peak := environment.radiance.max()) > 0:
        return np.inf
    return float(4 * np.pi * environment.radiance.mean() / peak)
