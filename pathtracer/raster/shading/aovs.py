"""The extra layers, from the triangle at the centre of each pixel."""

from typing import Any

import numpy as np

from pathtracer.compute.backend import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import store, words_of
from pathtracer.compute.types import FeaturesRef, Nothing, Words, i32, ti, vec2
from pathtracer.compute.vectors import dot
from pathtracer.packed.aovs import AOVS, Aovs, aovs_at, mark_misses
from pathtracer.packed.camera import camera_ray
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import DrawList, PackedSurfaces
from pathtracer.raster.visibility.triangle import (
    Stage,
    coords_of,
    corners_of,
    place_in_image,
    point_of,
    sample_offset,
    weights_at,
)
from pathtracer.raster.visibility.viewport import sample_count


@kernel
def _describe(
    pixels: i32,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    chunks: Words,
    draws: Words,
    viewport: Words,
    layer: Words,
    out: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for index in range(pixels):
        stage = ti.static(Stage(features, heap, texels, chunks, draws, viewport))
        id = layer[2 * index]
        layers = Aovs(0)
        window = stage.viewport
        if id != EMPTY:
            pixel = window.corner + ti.Vector([index % window.extent.x, index // window.extent.x])
            corners = corners_of(stage, id)
            direction = camera_ray(window.camera, pixel, vec2(0), vec2(0)).direction
            coords = coords_of(
                stage, id, weights_at(corners, place_in_image(stage, pixel, sample_offset(stage, 0)))
            )
            distance = dot(coords.weights, corners.z) / dot(direction, window.camera.axes[2])
            layers = aovs_at(
                stage.scene, coords, point_of(stage, id, coords), window.camera, direction, distance
            )
        store(out, index, layers)


def describe(surfaces: PackedSurfaces, draws: DrawList, viewport: Any, layer: Any) -> np.ndarray:
    """A record for each pixel of a viewport of one sample, with a field for each layer."""
    layers = np.zeros(sample_count(viewport), AOVS)
    _describe(len(layers), *surfaces, *draws.arrays, words_of(viewport), layer, words_of(layers))
    return mark_misses(layers).reshape(viewport["extent"][::-1])
