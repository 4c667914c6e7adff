"""Answers a Renderer's queries about rays and lights, on arrays."""

from typing import Any

import numpy as np

from pathtracer.compute import gpu_checks
from pathtracer.compute.records import words_of
from pathtracer.compute.vectors import FAR
from pathtracer.errors import InputError
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.probes import queries
from pathtracer.options.view import ViewOptions
from pathtracer.packed.camera import camera_record
from pathtracer.packed.feature_groups import groups_of
from pathtracer.rendering.arrays import numbers, records, uniform_numbers, unit_vectors
from pathtracer.rendering.casting import cast, parts
from pathtracer.rendering.results import Intersections, LightSamples, Rays
from pathtracer.rendering.tracer import Tracer
from pathtracer.scene.base import MAX_COORDINATE

# The tracer leaves the even part of a sky to BSDF sampling. A query finds it by uniform directions, this often.
_UNIFORM_PROBABILITY, _UNIFORM_PROBABILITY_OF_MAP = 0.5, 0.25


def intersect(
    tracer: Tracer, origins: Any, directions: Any, max_distance: Any, cull_backfaces: bool
) -> Intersections:
    rays = _rays(tracer, origins, directions, max_distance)
    flat = rays.reshape(-1)
    hits = cast(tracer.packed, flat, False, cull_backfaces)
    found: np.ndarray = np.zeros(rays.size, queries.SURFACE)
    for part in parts(rays.size):
        arrays = (words_of(array[part]) for array in (flat, hits, found))
        queries.describe_hits(len(flat[part]), *tracer.packed, *_lights(tracer), *arrays)
    hits, found = hits.reshape(rays.shape), found.reshape(rays.shape)
    misses = hits["slot"] == NONE
    fields = {name: found[name] for name in queries.SURFACE.names or ()}
    fields["object_id"] = np.asarray(tracer.part_ids[found["object_id"]])
    fields["position"] = np.asarray(found["position"] + tracer.origin)
    fields["position"][misses] = np.inf
    return Intersections(np.where(misses, np.float32(np.inf), hits["distance"]), **fields)


def occluded(tracer: Tracer, origins: Any, directions: Any, max_distance: Any) -> np.ndarray:
    rays = _rays(tracer, origins, directions, max_distance)
    return cast(tracer.packed, rays.reshape(-1), True, False)["slot"].reshape(rays.shape) != NONE


def sample_lights(tracer: Tracer, positions: Any, u: Any) -> LightSamples:
    u = uniform_numbers(u, "u", 3)
    gpu_checks.require_trust({"lights", "surfaces"} & set(groups_of(tracer.packed.features)))
    uniform = 0.0
    if tracer.lights.has_sky:
        has_map = tracer.packed.features.lights.environment_map
        uniform = _UNIFORM_PROBABILITY_OF_MAP if has_map else _UNIFORM_PROBABILITY
        uniform = uniform if tracer.lights.pmf.any() else 1
    rest = np.maximum(u[..., :1] - uniform, 0) / ((1 - uniform) or 1)
    bits = np.concatenate([rest, u[..., 1:]], axis=-1) * 2**32
    positions = _points(tracer, positions, "positions")
    asked = records(
        queries.LIGHT_QUERY, position=positions, bits=bits, u=u[..., 1:], is_even=u[..., 0] < uniform
    )
    flat = asked.reshape(-1)
    found: np.ndarray = np.zeros(asked.size, queries.LIGHT)
    for part in parts(asked.size):
        arrays = words_of(flat[part]), found[part].view(np.float32)
        queries.choose_lights(len(flat[part]), *tracer.packed, *_lights(tracer), uniform, *arrays)
    found[~(found["pdf"] > 0)] = (0, 0, 1), 0, 0, 0, False  # `occluded` would refuse a direction of zero.
    found = found.reshape(asked.shape)
    distance = np.where(found["distance"] < FAR, found["distance"], np.inf)
    return LightSamples(found["direction"], distance, found["radiance"], found["pdf"], found["is_delta"] != 0)


def camera_rays(options: ViewOptions, u: Any) -> Rays:
    left, top, width, height = options.window
    pixels = np.stack(np.meshgrid(left + np.arange(width), top + np.arange(height)), axis=-1)
    u = np.full(2, 0.5) if u is None else uniform_numbers(u, "u", 2, 4)
    camera = options.camera if u.shape[-1] == 4 else options.camera.replace(lens_radius=0)
    asked = records(queries.CAMERA_QUERY, pixel=pixels, u=u if u.shape[-1] == 4 else np.tile(u, 2))
    origin = np.array(camera.position)
    found = np.zeros((*asked.shape, 6), np.float32)
    if asked.size:
        record = camera_record(camera, options.size, origin)
        queries.start_rays(asked.size, words_of(record), words_of(asked), found.reshape(-1))
    found[~found[..., 3:].any(axis=-1), 3:] = np.nan
    return Rays(found[..., :3] + origin, found[..., 3:].copy())


def _lights(tracer: Tracer) -> tuple[Any, int, int]:
    return tracer.plain_plan.words, tracer.lights.address, int(tracer.plain_plan.guide["light_pmf"])


def _points(tracer: Tracer, points: Any, name: str) -> np.ndarray:
    points = numbers(points, name, 3)
    if points.size and max(points.max(), -points.min()) > MAX_COORDINATE:
        raise InputError(f"{name}: a coordinate is past the limit of {MAX_COORDINATE:g}")
    return points - tracer.origin if tracer.origin.any() else points


def _rays(tracer: Tracer, origins: Any, directions: Any, max_distance: Any) -> np.ndarray:
    far = np.asarray(max_distance)
    if far.dtype.kind not in "fiu" or not (far >= 0).all():
        raise InputError("max_distance: should be 0 or more")
    origins = _points(tracer, origins, "origins")
    directions = unit_vectors(directions, "directions")
    return records(queries.RAY, origin=origins, direction=directions, far=np.minimum(far, FAR))
