"""Packs a scene's lights, and finds the default probability of choosing each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.sweep import Sweep
from pathtracer.lights.area import emitter_records
from pathtracer.lights.environment import pack_environment
from pathtracer.lights.exitance import EmitterPowers, pack_emitter_powers
from pathtracer.lights.glow import Glow, glow_record
from pathtracer.lights.punctual import punctual_power, punctual_records
from pathtracer.lights.tree import SOURCE, pack_tree
from pathtracer.lights.types import LIGHTS, MOST_INTERSECTED, PUNCTUAL
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.features import LightFeatures
from pathtracer.packed.pack_bvh import Traceable
from pathtracer.packed.pack_motions import pack_keys
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import transform, transform_points

_EVERYWHERE, _MARGIN = 1e15, 1e-4
MOST_PLAIN_LIGHTS = 4  # So few near lights are chosen by their power alone.


class PackedLights(NamedTuple):
    features: LightFeatures
    address: int  # This is the address of the LIGHTS record.
    emitter_bounds: np.ndarray  # These are the low and the high corner, as in JOB.
    has_sky: bool
    has_background: bool  # There is a sky, or a punctual light with a size.
    pmf: np.ndarray  # This has the items that LIGHTS counts, by their power.
    has_tree: bool
    # Each light has the index of its item. One in the tree has its child of the root, counted on from the last item.
    groups: np.ndarray
    # For each object, this fraction of its area would give all its light if it emitted uniformly.
    emitting_fractions: np.ndarray
    near_fluxes: (
        np.ndarray
    )  # Each light from `first_near` on emits light paths by this flux, around that centre.
    near_centres: np.ndarray
    glows: np.ndarray  # These are the PUNCTUAL records of the media that are lights.


def pack_lights(
    scene: Scene,
    packed: Traceable,
    cache: BuildCache | None = None,
    sweeps: dict[int, Sweep] | None = None,
    glows: Sequence[Glow] = (),
) -> PackedLights:
    """Adds the lights to the heap. `sweeps` are those of the punctual lights that move, by their indices.

    A light is chosen by its power, or by the tree where there are many. Power does not compare near lights with
    infinitely distant ones, so the two kinds get half of the samples each.
    """
    heap = packed.surfaces.heap
    table = np.zeros((), LIGHTS)
    sky = 0.0
    if scene.environment is not None:
        sky = pack_environment(heap, table["environment"], scene.environment, cache or BuildCache())
    records = list(punctual_records(scene.lights, packed.surfaces.origin, heap))
    for glow in glows:
        records.append(glow_record(glow, heap))
        glow.record["light"] = len(records)
    punctual = np.array(records, PUNCTUAL)
    lamps = _lamps(punctual)
    if sweeps:
        _add_motions(punctual, lamps, sweeps, packed)
    lamps = lamps[punctual["distant"] == 0]
    punctual = punctual[np.argsort(punctual["distant"] == 0, kind="stable")]
    emitters, surfaces, powers = _emissive_surfaces(scene, packed)
    if powers.roots.any():
        table["emission_roots"] = heap.add(powers.roots)

    distant = np.count_nonzero(punctual["distant"])
    sources = np.concatenate([lamps, surfaces])
    far_power = np.append(sky, punctual_power(punctual[:distant]))
    near_power = 4 * sources["even"] + np.linalg.norm(sources["lobe"], axis=1)
    near_fluxes = np.pi * near_power
    near_fluxes[len(lamps) - len(glows) : len(lamps)] = 0
    needs_tree = len(sources) > MOST_PLAIN_LIGHTS
    has_tree = needs_tree and bool(near_power.any())
    groups = np.arange(len(far_power) + len(sources), dtype=np.int32)
    if not near_power.any():
        near_power = near_power[:0]
    elif has_tree:
        (table["tree"], branches) = pack_tree(heap, sources)
        near_power = np.ones(1)
        groups[len(far_power) :] = len(far_power) + 1 + branches
    power = np.concatenate([kind / (kind.sum() or 1) for kind in (far_power, near_power)])
    table["count"] = len(power) if power.any() else 0

    non_delta = np.lexsort([-punctual["radius"], punctual["distant"] == 0, punctual["visible"] == 0]).astype(
        np.int32
    )
    non_delta = non_delta[((punctual["radius"] > 0) & (punctual["glow"] == 0))[non_delta]]
    punctual["is_sampled_only"][non_delta[MOST_INTERSECTED:]] = True
    table["non_delta"] = heap.add(non_delta)
    table["non_delta_count"] = len(non_delta)
    table["visible_count"] = np.count_nonzero(punctual["visible"][non_delta])
    table["punctual"], table["emitters"] = heap.add(punctual), heap.add(emitters)
    table["first_near"] = 1 + distant
    table["first_triangle"] = 1 + len(punctual)
    has_sky = scene.environment is not None and bool(
        scene.environment.intensity * scene.environment.radiance.any()
    )
    return PackedLights(
        LightFeatures.of(
            scene,
            bool(glows),
            tree=needs_tree,
            emission_trees=bool(powers.roots.any()),
            moving_lights=bool(sweeps),
        ),
        heap.add(table),
        _emitter_bounds(surfaces, packed),
        has_sky,
        has_sky or len(non_delta) > 0,
        power / (power.sum() or 1),
        has_tree,
        groups,
        powers.emitting_fractions,
        near_fluxes,
        (sources["low"] + sources["high"]) / 2,
        punctual[len(scene.lights) :],
    )


def _emitter_bounds(surfaces: np.ndarray, packed: Traceable) -> np.ndarray:
    if packed.surfaces.bsdf_features.unlit:
        return np.outer([-1, 1], [_EVERYWHERE] * 3)
    if not len(surfaces):
        return np.zeros((2, 3))
    bounds = np.array([surfaces["low"].min(axis=0), surfaces["high"].max(axis=0)])
    return bounds + np.array([[-1], [1]]) * _MARGIN * np.abs(bounds).max()


def _lamps(punctual: np.ndarray) -> np.ndarray:
    sources = np.zeros(len(punctual), SOURCE)
    radii = punctual["radius"][:, None]
    sources["low"], sources["high"] = punctual["position"] - radii, punctual["position"] + radii
    power = punctual_power(punctual)
    sources["lobe"] = punctual["direction"] * power[:, None] / np.pi
    sources["even"] = ~punctual["direction"].any(axis=1) * power / (4 * np.pi)
    # A profile gets the lobe that has its mean direction, which for a cosine lobe is 2/3 long, and an even rest.
    profiled = punctual["web"] != 0
    means, fluxes = punctual["mean_direction"][profiled], power[profiled]
    lengths = np.linalg.norm(means, axis=1)
    gains = 1 / np.maximum(lengths, 2 / 3)
    sources["lobe"][profiled] = means * (gains * fluxes / np.pi)[:, None]
    sources["even"][profiled] = (1 - lengths * gains).clip(0) * fluxes / (4 * np.pi)
    return sources


def _add_motions(
    punctual: np.ndarray, lamps: np.ndarray, sweeps: dict[int, Sweep], packed: Traceable
) -> None:
    """Packs the lights' keys.

    To the light tree, one that moves may be anywhere on its way, and shine in any direction.
    """
    heap, origin = packed.surfaces.heap, packed.surfaces.origin
    for index, light in enumerate(punctual):
        keys = np.array([transform(translate=light["position"] + origin)] * 2)
        if index in sweeps:
            keys, lamp = sweeps[index].transforms, lamps[index]
            places = keys[:, :3, 3] - origin
            lamp["low"], lamp["high"] = (
                places.min(axis=0) - light["radius"],
                places.max(axis=0) + light["radius"],
            )
            lamp["even"], lamp["lobe"] = punctual_power(punctual[[index]])[0] / (4 * np.pi), 0
        light["segments"], light["keys"] = pack_keys(heap, keys, origin)


def _emissive_surfaces(scene: Scene, packed: Traceable) -> tuple[np.ndarray, np.ndarray, EmitterPowers]:
    """Returns an EMITTER and a SOURCE record for each emissive triangle and sphere, and their powers."""
    objects, materials = packed.surfaces.objects, packed.surfaces.materials
    items = np.flatnonzero(packed.surfaces.emits)
    counts = np.array(
        [1 if objects["radius"][i] else len(scene.objects[i].mesh.triangles) for i in items], int
    )
    objects["first_light"] = -1
    objects["first_light"][items] = firsts = np.cumsum(counts) - counts
    rows = (packed.first_triangles[items] - firsts).repeat(counts) + np.arange(counts.sum())
    corners = packed.corners[rows]
    parts = dict(zip(items.tolist(), map(slice, firsts, firsts + counts), strict=True))
    moving = {index: part for index, part in parts.items() if index in packed.sweeps}
    for index, part in moving.items():
        corners[part] = transform_points(packed.surfaces.transforms[index], corners[part])
    radii = np.abs(objects["radius"][items]).repeat(counts)[:, None]
    emitters = emitter_records(
        corners, packed.bvh.slots[rows], objects["handedness"][items].repeat(counts)[:, None]
    )
    emitters["area"] += 4 * np.pi * radii[:, 0] ** 2

    sources = np.zeros(len(rows), SOURCE)
    sources["low"], sources["high"] = corners.min(axis=1) - radii, corners.max(axis=1) + radii
    powers = pack_emitter_powers(packed.surfaces, parts, emitters["area"])
    flux = emitters["area"] * powers.exitances
    all_round = np.repeat([materials[i].double_sided for i in items], counts).astype(bool) | (radii[:, 0] > 0)
    for index, part in moving.items():  # It may be anywhere along its way, and face any way.
        sources["low"][part], sources["high"][part] = packed.sweeps[index].bounds - packed.surfaces.origin
        all_round[part] = True
    sources["even"] = all_round * flux / (4 * np.pi)
    sources["lobe"] = emitters["normal"] * (~all_round * flux / np.pi)[:, None]
    return emitters, sources, powers
