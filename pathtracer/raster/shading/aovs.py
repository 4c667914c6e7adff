"""Fills in the AOVs, from the triangle at the centre of each pixel."""

from typing import Any

import numpy as np

from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import store, words_of
from pathtracer.compute.types import FeaturesRef, Nothing, Words, i32, ti, vec2
from pathtracer.compute.vectors import dot
from pathtracer.packed.aovs import AOVS, Aovs, aovs_at, mark_misses
from pathtracer.packed.camera import camera_ray
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.draws import DrawList, PackedSurfaces
from pathtracer.raster.visibility.triangle import (
    DrawView,
    coords_of,
    corners_of,
    pixel_of,
    place_in_image,
    point_of,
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
        view = ti.static(DrawView(features, heap, texels, chunks, draws, viewport))
        id = layer[2 * index]
        layers = Aovs(0)
        camera = view.viewport.camera
        if id != EMPTY:
            pixel = pixel_of(view, index)
            corners = corners_of(view, id)
            direction = camera_ray(camera, pixel, vec2(0), vec2(0)).direction
            coords = coords_of(view, id, weights_at(corners, place_in_image(view, pixel, view.offsets[0])))
            distance = dot(coords.weights, corners.z) / dot(direction, camera.axes[2])
            layers = aovs_at(view.scene, coords, point_of(view, id, coords), camera, direction, distance)
        store(out, index, layers)


def describe(surfaces: PackedSurfaces, draws: DrawList, layer: Any) -> np.ndarray:
    """Gives an image of AOVS records, from the layer of a viewport that has one sample in each pixel."""
    layers = np.zeros(sample_count(draws.viewport), AOVS)
    _describe(len(layers), *surfaces, *draws.arrays, layer, words_of(layers))
    return mark_misses(layers).reshape(draws.viewport["extent"][::-1])
