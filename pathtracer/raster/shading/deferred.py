"""Deferred shading (Deering et al., 1988; Saito and Takahashi, 1990).

One pass fills a G-buffer, and the next lights it. The position is not stored, but found from the depth.
"""

from typing import Any

import numpy as np

from pathtracer.bsdf.types import parameter_layout
from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, word_offset
from pathtracer.compute.types import (
    Constant,
    FeaturesRef,
    Nothing,
    RayRef,
    ShadeContextRef,
    Words,
    f32,
    i32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import dot
from pathtracer.packed.camera import camera_ray
from pathtracer.packed.material import by_name, material_words
from pathtracer.packed.shading import Shading
from pathtracer.raster.shading.light import Fragment, light
from pathtracer.raster.shading.surface import ShadingPoint, material_at, shading_point_at
from pathtracer.raster.visibility.depth_test import EMPTY
from pathtracer.raster.visibility.triangle import (
    DrawView,
    coords_of,
    corners_of,
    pixel_of,
    place_in_image,
    point_of,
    weights_at,
)

# A pixel of the G-buffer has this record, and then the words of its material.
_GEOMETRY = np.dtype(
    [
        ("depth", "f4"),
        *((name, "f4", 3) for name in ("geometric_normal", "normal", "tangent", "coat_normal", "emission")),
        ("baked", "f4", 4),
        ("is_black", "f4"),
    ]
)
_WORDS = _GEOMETRY.itemsize // 4
_Geometry: Any = ti.types.vector(_WORDS, f32)
_MATERIAL_LAYERS = ("base_color", "metallic", "roughness", "occlusion")


def record_words(scene: Any) -> int:
    return _WORDS + material_words(scene)


@kernel
def fill_gbuffer(
    first_pixel: i32,
    pixels: i32,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    chunks: Words,
    draws: Words,
    viewport: Words,
    shader_class: Constant,
    uniforms: Words,
    layer: Words,
    gbuffer: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for index in range(pixels):
        view = ti.static(DrawView(features, heap, texels, chunks, draws, viewport))
        shader = ti.static(shader_class(uniforms))
        number = first_pixel + index
        camera = view.viewport.camera
        id = layer[2 * number]
        words = ti.Vector([0] * ti.static(record_words(view.scene)))
        if id != EMPTY:
            pixel = pixel_of(view, number)
            corners = corners_of(view, id)
            place = place_in_image(view, pixel, view.offsets[0])
            direction = camera_ray(camera, pixel, vec2(0), vec2(0)).direction
            coords = coords_of(view, id, weights_at(corners, place))
            point = point_of(view, id, coords)
            values = material_at(view, shader, corners, place, coords, point, direction)
            shaded = shading_point_at(
                view.scene, shader, coords, point, by_name(view.scene, values), direction
            )
            shading = shaded.shading
            depth = dot(coords.weights, corners.z)
            geometry = _Geometry(
                depth,
                shaded.normal,
                shading.normal,
                shading.tangent,
                shading.coat_normal,
                shaded.emission,
                shaded.baked,
                shaded.is_black,
            )
            words = ti.types.vector(words.n, i32)(ti.bit_cast(geometry, i32), values)
        store(gbuffer, index, words)


@ti.func
def light_pixel(context: ShadeContextRef, number: i32, ray: RayRef, ao: f32) -> Fragment:
    scene = ti.static(context.view.scene)
    address = (number - context.job.first_pixel) * ti.static(record_words(scene))
    stored = ti.static(Table(context.gbuffer, _GEOMETRY, 1))[address]
    values = ti.static(Table(context.gbuffer, ("i4", material_words(scene)), 1))[address + _WORDS]
    distance = stored.depth / dot(ray.direction, context.view.viewport.camera.axes[2])
    shading = Shading(stored.normal, stored.tangent, stored.coat_normal)
    position = ray.origin + distance * ray.direction
    shaded = ShadingPoint(
        position, stored.geometric_normal, shading, stored.emission, stored.baked, 1, i32(stored.is_black)
    )
    fragment = light(context, shaded, by_name(scene, values), ray.direction, ao)
    fragment.distance = distance
    return fragment


def gbuffer_aovs(records: np.ndarray) -> dict[str, np.ndarray]:
    """Splits a G-buffer of shape (pixels, words) into the named layers that users get."""
    floats = records.view(np.float32)
    layers = {}
    for layout, start, names in (
        (_GEOMETRY, 0, ("depth", "normal", "geometric_normal", "emission")),
        (parameter_layout(), _WORDS, _MATERIAL_LAYERS),
    ):
        for name in names:
            first = start + word_offset(layout, name)
            layers[f"gbuffer.{name}"] = (
                floats[:, first : first + 3].copy() if layout[name].shape else floats[:, first].copy()
            )
    layers["gbuffer.depth"][~layers["gbuffer.geometric_normal"].any(axis=1)] = np.inf
    return layers
