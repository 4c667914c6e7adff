"""Spreads points evenly over the scene's emissive surfaces."""

import numpy as np

from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import FeaturesRef, Floats, Nothing, Words, i32, ti
from pathtracer.lights.area import exitances, normals_and_areas
from pathtracer.packed.layout import SurfacesView
from pathtracer.packed.material import by_name, emitting_fraction, resolve
from pathtracer.packed.pack import Surfaces
from pathtracer.packed.point import SurfaceCoords
from pathtracer.packed.texture import Footprint
from pathtracer.raster.visibility.draws import Models, PackedSurfaces

# About _POINTS are shared among the emitters by their power, and each gets at least _LEAST_POINTS.
_POINTS, _LEAST_POINTS = 2**14, 16
_COORDS = np.dtype([("object", "i4"), ("triangle", "i4"), ("weights", "f4", 3)])
_POINT = np.dtype([("position", "f8", 3), ("normal", "f8", 3), ("intensity", "f8", 3), ("coords", _COORDS)])


def emitter_points(surfaces: Surfaces, models: Models, packed: PackedSurfaces) -> np.ndarray:
    """Gives _POINT records, whose `intensity` is the radiance times the area that a point stands for."""
    emitters = np.flatnonzero(surfaces.emits).tolist()
    if not emitters:
        return np.zeros(0, _POINT)
    points = _spread_points(surfaces, models, emitters)
    emission = np.zeros((len(points), 3), np.float32)
    _emission(*packed, len(points), words_of(points["coords"]), emission.reshape(-1))
    points["intensity"] *= emission
    return points[points["intensity"].any(axis=1)]


@kernel
def _emission(
    features: FeaturesRef, heap: Words, texels: Words, count: i32, all_coords: Words, out: Floats
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(count):
        scene = ti.static(SurfacesView(features, heap, texels))
        given = ti.static(Table(all_coords, _COORDS))[index]
        coords = SurfaceCoords(given.object, given.triangle, given.weights)
        textures = scene.materials[scene.objects[coords.object].material].emission_textures
        values = resolve(scene, coords, textures, Footprint())
        material = by_name(scene, values)
        store(out, index, material.emission * emitting_fraction(scene, coords, material.opacity))


def _spread_points(surfaces: Surfaces, models: Models, emitters: list[int]) -> np.ndarray:
    """Gives _POINT records whose `intensity` is only their area. A double-sided emitter has points on both sides."""
    materials, corners = surfaces.materials, list(map(models.corners, emitters))
    normals, areas = zip(
        *map(normals_and_areas, corners, surfaces.objects["handedness"][emitters]), strict=True
    )
    powers = exitances([materials[index] for index in emitters]) * [area.sum() for area in areas]
    groups = [np.zeros(0, _POINT)]
    for index, corner, normal, area, power in zip(emitters, corners, normals, areas, powers, strict=True):
        if power > 0:
            points = _points_on(corner, area, max(_LEAST_POINTS, round(_POINTS * power / powers.sum())))
            points["normal"] = normal[points["coords"]["triangle"]]
            points["coords"]["object"] = surfaces.addresses[index]
            groups.append(points)
            if materials[index].double_sided:
                groups.append(points.copy())
                groups[-1]["normal"] *= -1
    return np.concatenate(groups)


def _points_on(corners: np.ndarray, areas: np.ndarray, count: int) -> np.ndarray:
    """Lays a Fibonacci lattice over the triangles, in proportion to their areas."""
    ends = np.cumsum(areas)
    points = np.zeros(count, _POINT)
    along = (np.arange(count) + 0.5) / count * ends[-1]
    triangles = np.searchsorted(ends, along)
    height = np.sqrt(np.clip((ends[triangles] - along) / areas[triangles], 0, 1))
    across = (0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1
    weights = np.column_stack([1 - height, height * across, height * (1 - across)])
    points["coords"]["triangle"], points["coords"]["weights"] = triangles, weights
    points["position"] = np.einsum("nk,nkj->nj", weights, corners[triangles])
    points["intensity"] = ends[-1] / count
    return points
