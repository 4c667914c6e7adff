"""Kernels for users' own rays: what they hit, the lights at their origins, and the camera's."""

from typing import Any

import numpy as np

from pathtracer.bsdf.models import unlit_radiance
from pathtracer.compute.backend import on_cpu
from pathtracer.compute.driver_quirks import group_size, loops_still_run
from pathtracer.compute.lanes import Lanes, Queue
from pathtracer.compute.launching import kernel
from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.records import Table, store
from pathtracer.compute.types import (
    Constant,
    Direction3,
    Direction3Ref,
    FeaturesRef,
    Floats,
    HitRef,
    Lane,
    LightsRef,
    Normal3,
    Nothing,
    Point3,
    SceneRef,
    Spectrum,
    Words,
    f32,
    i32,
    ti,
    uvec2,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, PI, dot, normalize
from pathtracer.geometry.ray import NONE, Hit, PrimitiveId, Ray
from pathtracer.geometry.traversal import Workspace, trace
from pathtracer.lights import environment
from pathtracer.lights.choice import sky_at
from pathtracer.lights.sampler import LightSampler, sample_lights
from pathtracer.lights.types import SKY, LightSample, LightsView
from pathtracer.packed.aovs import LEAST_OPACITY
from pathtracer.packed.camera import CAMERA, probe_ray
from pathtracer.packed.layout import SceneView
from pathtracer.packed.material import by_name, resolve
from pathtracer.packed.point import coords_at, point_at, uv_at
from pathtracer.packed.shading import emission_at, frame_around, shading_at
from pathtracer.packed.texture import Footprint
from pathtracer.packed.visibility import Viewer, is_seen
from pathtracer.sampling import warps
from pathtracer.sampling.sobol import VertexNumbers

RAY = np.dtype([("origin", "f4", 3), ("direction", "f4", 3), ("far", "f4")])
HIT = np.dtype(
    [("slot", "i4"), ("instance", "i4"), ("finished", "i4"), ("distance", "f4"), ("weights", "f4", 2)]
)
SURFACE = np.dtype(
    [
        ("object_id", "u4"),
        ("triangle", "i4"),
        *((name, "f4", 3) for name in ("position", "normal", "geometric_normal", "tangent", "emission")),
        ("uv", "f4", 2),
        ("ray_offset", "f4"),
    ]
)
# A light is sampled by `bits`, or else if `is_even`, the sky is sampled evenly by `u`.
LIGHT_QUERY = np.dtype([("position", "f4", 3), ("bits", "u4", 3), ("u", "f4", 2), ("is_even", "i4")])
LIGHT = np.dtype(
    [("direction", "f4", 3), ("radiance", "f4", 3), ("distance", "f4"), ("pdf", "f4"), ("is_delta", "f4")]
)
CAMERA_QUERY = np.dtype([("pixel", "i4", 2), ("u", "f4", 4)])


_HitWords: Any = ti.types.vector(HIT.itemsize // 4, i32)
_SurfaceWords: Any = ti.types.vector(SURFACE.itemsize // 4, i32)
_Measures: Any = ti.types.vector(SURFACE.itemsize // 4 - 2, f32)
_Light: Any = ti.types.vector(LIGHT.itemsize // 4, f32)
_Ray: Any = ti.types.vector(6, f32)
_Receiver: Any = ti.types.struct(
    position=Point3, normal=Normal3, light_pmf=i32, numbers=VertexNumbers, time=f32
)


class _Everyone(Static):
    """Flags that are set in every lane."""

    def __getitem__(self, lane: Any) -> int:
        return 1


@ti.func
def is_shown(context: Constant, _lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    scene, segment = ti.static(context)
    return is_seen(scene, Viewer(segment=segment, threshold=LEAST_OPACITY), hit, direction)


@kernel
def trace_rays(
    waves: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    any_hit: Constant,
    segment: i32,
    given: Words,
    out: Words,
) -> Nothing:
    """Finds a HIT for each RAY, of a whole number of waves. `segment` is as in `Viewer`."""
    ti.loop_config(block_dim=ti.static(1 if on_cpu() else group_size()))
    for wave in range(waves):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        width = ti.static(features.bvh.wave_width)
        rays = Lanes(Ray, width)
        hits = Lanes(Hit, width)
        for lane in range(width):
            ray = ti.static(Table(given, RAY))[wave * width + lane]
            rays[lane] = Ray(ray.origin, ray.direction, 0, ray.far, PrimitiveId(NONE, NONE), NONE)
        accept = ti.static(is_shown if features.surface.alpha_tested else None)
        space = Workspace(scene.bvh, width)
        trace(space, rays, _Everyone(), hits, any_hit, accept, (scene, segment))
        for lane in range(width):
            hit = hits[lane]
            measures = ti.bit_cast(vec3(hit.distance, hit.u, hit.v), i32)
            finished = 1 if ti.static(on_cpu()) else loops_still_run(waves)
            store(
                out,
                wave * width + lane,
                _HitWords(hit.primitive.slot, hit.primitive.instance, finished, measures),
            )


@ti.func
def _sky_along(scene: SceneRef, lights: LightsRef, light_pmf: i32, direction: Direction3) -> LightSample:
    sky = sky_at(scene, lights, light_pmf, environment.place_of(lights.table.environment, direction))
    return environment.light_sample(direction, sky.radiance, sky.pdf)


@kernel
def describe_hits(
    count: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    guide: Words,
    lights_at: i32,
    light_pmf: i32,
    given: Words,
    hits: Words,
    out: Words,
) -> Nothing:
    """Writes a SURFACE for each RAY and its HIT."""
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(count):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        hit = ti.static(Table(hits, HIT))[index]
        direction = ti.static(Table(given, RAY))[index].direction
        words = _SurfaceWords(0)
        if hit.slot == NONE:
            sky = _sky_along(scene, ti.static(LightsView(heap, lights_at, guide)), light_pmf, direction)
            measures = _Measures(vec3(0), vec3(0), vec3(0), vec3(0), sky.radiance, vec3(0))
            words = _SurfaceWords(0, NONE, ti.bit_cast(measures, i32))
        else:
            coords = coords_at(scene, PrimitiveId(hit.slot, hit.instance), hit.weights.x, hit.weights.y)
            point = point_at(scene, hit.slot, coords)
            item = scene.objects[coords.object]
            record = scene.materials[item.material]
            values = resolve(scene, coords, record.all_textures, Footprint())
            material = by_name(scene, values)
            shading = shading_at(scene, coords, point, material)
            emission = Spectrum(0)
            is_front = dot(direction, point.normal) < 0
            if is_front or not record.black_back:
                emission = unlit_radiance(features, material)
            if is_front or record.double_sided:
                emission += emission_at(scene, coords, point, material, -direction)
            tangent = frame_around(scene, shading.normal, shading.tangent)[0]
            uv = uv_at(scene, coords, 0)
            measures = _Measures(
                point.position, shading.normal, point.normal, tangent, emission, uv, point.ray_offset
            )
            words = _SurfaceWords(item.id, coords.triangle, ti.bit_cast(measures, i32))
        store(out, index, words)


@kernel
def choose_lights(
    count: i32,
    features: FeaturesRef,
    nodes: Words,
    leaves: Words,
    instances: Words,
    heap: Words,
    texels: Words,
    voxels: Floats,
    guide: Words,
    lights_at: i32,
    light_pmf: i32,
    uniform_probability: f32,
    given: Words,
    out: Floats,
) -> Nothing:
    """Samples a LIGHT for each LIGHT_QUERY. Some sample the sky uniformly, a part that paths leave to the BSDF."""
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(count):
        scene = ti.static(SceneView(features, nodes, leaves, instances, heap, texels, voxels))
        lights = ti.static(LightsView(heap, lights_at, guide))
        query = ti.static(Table(given, LIGHT_QUERY))[index]
        at = Lanes(_Receiver, 1)
        numbers = VertexNumbers(query.bits.xy, uvec2(query.bits.z, query.bits.y))
        at[0] = _Receiver(position=query.position, light_pmf=light_pmf, numbers=numbers)
        sampler = LightSampler(
            scene, lights, Queue(1), at.position, at.normal, at.light_pmf, at.numbers, at.time
        )
        sample_lights(sampler, _Everyone())
        light = sampler.state.light.load(0)
        if query.is_even:
            light = _sky_along(scene, lights, light_pmf, warps.spherical_cap(query.u, 2))
        pdf = (1 - uniform_probability) * light.pdf + ti.select(
            light.slot == SKY, uniform_probability / (4 * PI), 0.0
        )
        light.radiance *= light.slot >= SKY  # Queries ignore media.
        if 0 < light.distance < FAR:
            span = light.end - query.position
            light.direction = normalize(span)
            light.distance = span.norm()
        store(out, index, _Light(light.direction, light.radiance, light.distance, pdf, light.is_delta))


@kernel
def start_rays(count: i32, camera: Words, given: Words, out: Floats) -> Nothing:
    """Writes an origin, on the near plane, and a direction for each CAMERA_QUERY. It is 0 where there is no ray."""
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(count):
        query = ti.static(Table(given, CAMERA_QUERY))[index]
        ray = probe_ray(ti.static(Table(camera, CAMERA))[0], query.pixel, query.u.xy - 0.5, vec2(query.u.zw))
        store(
            out,
            index,
            _Ray(ray.origin + ray.near * ray.direction, ti.select(ray.far > 0, ray.direction, 0.0)),
        )
