"""Estimates how much of the visible light takes routes that a path tracer rarely or never finds."""

import numpy as np

from pathtracer.compute.vectors import FAR
from pathtracer.integrator.host.photons.source import PhotonSource
from pathtracer.lights.area import normals_and_areas
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import transform_points

_RARELY = 1 / 4  # A light is rare if about this fraction of the pixels find it.
_FIREFLY = 32  # A firefly is so many times as bright as its pixel's usual path.
_KEPT_SKY = 8  # Paths keep the sky's radiance up to so many times its mean.
# Missing light matters if it is over _IN_MEAN of the image or of the mean pixel.
# It also matters if it is over _IN_PLACES of the light in the fraction _PLACES of the pixels.
_IN_MEAN, _IN_PLACES, _PLACES = 0.02, 0.25, 0.005


def kept_sky(environment: Environment | None) -> float:
    """Returns the radiance up to which a sky is even enough for paths to find it."""
    if environment is None or environment.radiance.size == 3:
        return FAR
    return float(_KEPT_SKY * environment.intensity * np.abs(environment.radiance).mean())


def has_small_lights(
    scene: Scene, surfaces: Surfaces, emitting_fractions: np.ndarray, bounds: np.ndarray, spp: int
) -> bool:
    """Tells whether a light may look too small from some mirror or glass for `spp` samples to find it.

    `bounds` has the low and the high corners of the objects, from the surfaces' origin.
    """
    smooth = bounds[:, surfaces.objects["has_delta"] != 0]
    if not smooth.size:
        return False
    low, high = smooth[0].min(axis=0), smooth[1].max(axis=0)

    def solid_angle(area: float, position: np.ndarray) -> float:
        return area / max(np.square(np.maximum(np.abs(position - low), np.abs(position - high))).sum(), 1e-30)

    angles = [_solid_angle_of_peaks(scene.environment)]
    for record in (light.record(surfaces.origin) for light in scene.lights if light.intensity):
        area = np.pi * record["radius"] ** 2
        angles.append(area if record["distant"] else solid_angle(area, record["position"]))
    for index in (index for index, material in enumerate(surfaces.materials) if material.emits):
        mesh = surfaces.meshes[index]
        area = normals_and_areas(
            transform_points(surfaces.transforms[index], mesh.positions)[mesh.triangles], 1
        )[1].sum()
        angles.append(solid_angle(emitting_fractions[index] * area / 2, bounds[:, index].mean(axis=0)))
    return min(angles) * spp / np.pi < 3 * _RARELY


def _solid_angle_of_peaks(environment: Environment | None) -> float:
    """Returns the solid angle that would hold all of the sky's light at its greatest radiance."""
    if environment is None or not (peak := environment.radiance.max()) > 0:
        return np.inf
    return float(4 * np.pi * environment.radiance.mean() / peak)


def missing_fractions(source: PhotonSource, spp: int) -> tuple[float, float]:
    """Returns the fraction of the image's light that is missing, and the mean of each pixel's fraction.

    Both are 0 if it does not matter.
    """
    if not source.is_needed:
        return 0, 0
    missing = source.light_of_pixels(
        np.exp(-spp / (_RARELY * np.pi) / source.sample["light_pdf"].astype(float))
    )
    found = source.values.mean(axis=1)
    fractions = missing / np.maximum(missing + np.maximum(found, np.median(found) / 2), 1e-30)
    whole = missing.sum() / max(missing.sum() + _without_fireflies(source.values, missing).sum(), 1e-30)
    matters = max(whole, fractions.mean()) > _IN_MEAN or (fractions > _IN_PLACES).mean() > _PLACES
    return (float(whole), float(fractions.mean())) if matters else (0, 0)


def _without_fireflies(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Averages each pixel's paths, without the few that did find the missing light and so would count it twice."""
    usual = np.median(values, axis=1) + missing
    is_firefly = (values > _FIREFLY * usual[:, None]) & (missing[:, None] > usual[:, None] / _FIREFLY)
    return np.where(is_firefly, 0, values).mean(axis=1)
