"""Shades a layer, once for each triangle in a pixel, and blends it with the layers in front of it."""

from typing import Any

import numpy as np

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, View, store
from pathtracer.compute.types import (
    Constant,
    FeaturesRef,
    Floats,
    Nothing,
    RayRef,
    ShadeContextRef,
    ValueRef,
    Words,
    i32,
    ti,
    vec2,
    vec4,
)
from pathtracer.compute.vectors import FAR
from pathtracer.packed.camera import camera_ray
from pathtracer.raster.lighting.fog import fog_along
from pathtracer.raster.lighting.layout import LightingView
from pathtracer.raster.lighting.skybox import skybox_at
from pathtracer.raster.shading import blending, deferred, forward, weighted
from pathtracer.raster.shading.light import Fragment
from pathtracer.raster.shading.shader import Shader
from pathtracer.raster.visibility.depth_test import EMPTY, FINISHED
from pathtracer.raster.visibility.triangle import DrawView, pixel_of, place_in_image
from pathtracer.raster.visibility.viewport import SUBPIXELS

_FIELDS = ("first_pixel", "is_last", "blends", "shadows", "transparent", "fog_steps", "subsurface_light")
SHADING = np.dtype([(name, "i4") for name in _FIELDS])


class _Context(View):
    def __init__(
        self,
        view: DrawView,
        shader: Shader,
        lighting: LightingView,
        job: Any,
        layer: Any,
        in_front: Any,
        gbuffer: Any,
        ao: Any,
    ) -> None:
        self.view = view
        self.shader = shader
        self.lighting = lighting
        self.job = Table(job, SHADING)[0]
        self.layer = layer
        self.in_front_floats = in_front
        self.in_front = Table(in_front, blending.IN_FRONT)
        self.gbuffer = gbuffer
        self.ao = ao
        self.passes = view.scene.features.passes


@ti.func
def _fragment(
    context: ShadeContextRef, number: i32, id: i32, pixel: ValueRef, offset: ValueRef, ray: RayRef
) -> Fragment:
    """Shades the triangle `id`, or the background, at `offset` subpixels from the pixel's top left."""
    fragment = Fragment(coverage=1, distance=FAR)
    ao = 1.0
    if ti.static(context.passes.screen_occlusion):
        ao = ti.select(context.job.is_last, context.ao[number], 1.0)
    if id == EMPTY:
        if ti.static(context.passes.skybox):
            fragment.radiance = skybox_at(context.lighting, ray.direction)
        else:
            fragment.radiance = context.shader.background(context.lighting, ray.direction)
    elif ti.static(context.passes.deferred):
        fragment = deferred.light_pixel(context, number, ray, ao)
    else:
        place = place_in_image(context.view, pixel, offset)
        fragment = forward.shade_triangle(context, id, place, ray.direction, ao)
    return fragment


@ti.func
def _shade_pixel(context: ShadeContextRef, number: i32) -> vec4:
    """A triangle is shaded at the centroid of the samples that it covers, which lies within it."""
    view = ti.static(context.view)
    viewport = view.viewport
    color = vec4(0)
    pixel = pixel_of(view, number)
    first = number * viewport.samples
    waiting = (1 << viewport.samples) - 1
    while waiting != 0:
        id = context.layer[2 * (first + ti.math.popcnt(~waiting & (waiting - 1)))]
        covered = 0
        offset = vec2(0)
        for sample in range(viewport.samples):
            if context.layer[2 * (first + sample)] == id:
                covered |= 1 << sample
                offset += view.offsets[sample]
        waiting ^= covered
        if id != EMPTY or context.job.is_last:
            offset /= ti.math.popcnt(covered)
            ray = camera_ray(viewport.camera, pixel, offset / SUBPIXELS - 0.5, vec2(0))
            fragment = _fragment(context, number, id, pixel, offset, ray)
            alone = vec4(0)  # This is the fog in front of a transparent background.
            if ti.static(context.passes.fog != "none"):
                fog = fog_along(context, ray, ti.min(fragment.distance, ray.far), pixel)
                fragment.radiance = fragment.radiance * fog.transmittance + fog.radiance * (
                    1 - fragment.transmission
                )
                if id == EMPTY and context.job.transparent:
                    alone = vec4(fog.radiance, 1 - fog.transmittance.sum() / 3)
            for sample in range(viewport.samples):
                if (covered >> sample) & 1:
                    if ti.static(context.passes.fog != "none"):
                        color += alone * context.in_front[(first + sample) * context.job.blends].uncovered
                    if ti.static(context.passes.weighted):
                        color += weighted.blend(context, first + sample, id, fragment)
                    else:
                        color += blending.blend(context, first + sample, id, fragment)
    return color / viewport.samples


@kernel
def shade(
    pixels: i32,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    chunks: Words,
    draws: Words,
    viewport: Words,
    shader_class: Constant,
    uniforms: Words,
    lighting: Words,
    map_depth: Words,
    job: Words,
    layer: Words,
    gbuffer: Words,
    ao: Floats,
    in_front: Floats,
    colors: Floats,
    status: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for index in range(pixels):
        view = ti.static(DrawView(features, heap, texels, chunks, draws, viewport))
        lights = ti.static(LightingView(features, lighting, map_depth))
        context = ti.static(_Context(view, shader_class(uniforms), lights, job, layer, in_front, gbuffer, ao))
        number = context.job.first_pixel + index
        store(colors, number, ti.static(Table(colors, ("f4", 4)))[number] + _shade_pixel(context, number))
        if ti.static(not on_cpu()):
            status[FINISHED] += loops_still_run(view.viewport.samples)
