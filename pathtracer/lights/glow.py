"""Samples a medium that glows, as a light. A point is chosen in its box, by the emission of that box's cells.

The shadow ray finds out whether the medium really fills that point. For MIS, all directions to the medium count as
having one density, which depends only on the point that is lit. So a ray weighs all the emission along it alike.
Close to the medium that density is 0, since rays find it more easily there than light samples do.
"""

from typing import NamedTuple

import numpy as np

from pathtracer.compute.records import Heap, Table
from pathtracer.compute.types import Point3Ref, PunctualRef, SceneRef, Spectrum, f32, ti, u32, vec3
from pathtracer.compute.vectors import PI, combine, dot
from pathtracer.lights.types import PUNCTUAL, LightSample
from pathtracer.media import grid
from pathtracer.media.pack import cell_extremes
from pathtracer.media.types import GRID, MediaView
from pathtracer.sampling.discrete import choose, cumulative
from pathtracer.sampling.sobol import to_unit
from pathtracer.scene.medium import Medium
from pathtracer.scene.transform import transform_points

_GRID_CELLS = 32  # A grid's box has so many cells along each side.
_IN_SPHERE, _MARGIN = (
    0.999,
    1.25,
)  # The light's sphere is so many times as wide as that fraction of its power.
# `edges` are those of one cell, and `sums` is the address of the cells' CDF. The fraction `escaping` of the emission
# is not absorbed by the medium itself.
_GLOW = np.dtype(
    [
        ("medium", "i4"),
        ("corner", "f4", 3),
        ("edges", "f4", (3, 3)),
        ("volume", "f4"),
        ("cells", "i4"),
        ("sums", "i4"),
        ("escaping", "f4"),
    ]
)


class Glow(NamedTuple):
    """The medium has that MEDIUM `record` at that `address`. `box` takes the unit cube to a box around it."""

    medium: Medium
    address: int
    record: np.ndarray
    box: np.ndarray


def glow_record(glow: Glow, heap: Heap) -> np.ndarray:
    """Returns the PUNCTUAL record of a sphere around the glow, with about its intensity."""
    medium, box = glow.medium, glow.box
    cells = 1 if medium.density is None else _GRID_CELLS
    density, scale = (_peaks(values, cells) for values in (medium.density, medium.emission_scale))
    weights, edges = density * scale, box[:3, :3].T / cells
    shares = weights / (weights.sum() or 1)
    centres = transform_points(box, (np.indices([cells] * 3).reshape(3, -1)[::-1].T + 0.5) / cells)
    centre = shares @ centres
    distances = np.linalg.norm(centres - centre, axis=1)
    radius = np.quantile(distances, _IN_SPHERE, weights=shares + 1e-30, method="inverted_cdf")
    radius += np.linalg.norm(edges) / 2
    volume, escaping = (
        abs(np.linalg.det(edges)),
        1 / (1 + medium.extinction.mean() * (shares @ density) * radius),
    )
    own = glow.address, box[:3, 3], edges, volume, cells, heap.add(cumulative(weights)), escaping
    record = np.zeros((), PUNCTUAL)
    record["position"], record["radius"], record["solid_angle"] = centre, _MARGIN * radius, 4 * np.pi
    record["intensity"] = np.multiply(medium.emission, weights.sum() * volume * escaping)
    record["glow"] = heap.add(np.array(own, _GLOW))
    return record


def _peaks(values: np.ndarray | None, cells: int) -> np.ndarray:
    if values is None:
        return np.ones(cells**3)
    return cell_extremes(values, np.divide(values.shape[:3], cells), np.max).ravel().astype(float)


@ti.func
def density(scene: SceneRef, light: PunctualRef, position: Point3Ref) -> f32:
    """Returns the density by solid angle that MIS goes by, once the light has been chosen."""
    offset = light.position - position
    ratio = dot(offset, offset) / (light.radius * light.radius)
    escaping = ti.static(Table(scene.heap, _GLOW, 1))[light.glow].escaping
    return ti.select(ratio > 1, ratio * escaping * (_MARGIN**2 / PI), 0.0)


@ti.func
def sample(
    scene: SceneRef, light: PunctualRef, position: Point3Ref, u: f32, bits: u32, more: u32
) -> LightSample:
    """`u`, `bits` and `more` are three random numbers."""
    glow = ti.static(Table(scene.heap, _GLOW, 1))[light.glow]
    media = ti.static(MediaView(scene.heap, scene.voxels))
    medium, cells = media.records[glow.medium], glow.cells
    choice = choose(scene.heap, glow.sums, cells * cells * cells, bits)
    cell = ti.Vector([choice.index, choice.index // cells, choice.index // (cells * cells)]) % cells
    place = cell + vec3(choice.remainder, u, to_unit(more))
    emission, end = Spectrum(medium.emission), glow.corner + combine(glow.edges, place)
    if ti.static(scene.features.media.grids):
        if medium.properties.kind == GRID:
            emission *= grid.density_at(media, medium, place / cells)
            if ti.static(scene.features.media.scaled_grids):
                emission *= grid.scale_at(media, medium.emission_scale, place / cells)
    offset, pdf = end - position, density(scene, light, position)
    square = dot(offset, offset) + 1e-30
    radiance = emission * (glow.volume / square * pdf / choice.probability)
    return LightSample(offset / ti.sqrt(square), ti.sqrt(square), radiance, pdf, False, end, -glow.medium)
