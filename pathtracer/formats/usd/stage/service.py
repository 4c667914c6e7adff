"""Holds open stages in the child process, and answers the parent's questions about them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pxr import Usd, UsdGeom, UsdRender

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.usd.records import Contents, Geometry, Place, Pose, Source, StageFacts
from pathtracer.formats.usd.stage.geometry import read_geometry
from pathtracer.formats.usd.stage.layers import check_composition, library_errors, open_stage, used_files
from pathtracer.formats.usd.stage.networks import read_network
from pathtracer.formats.usd.stage.posing import Poser
from pathtracer.formats.usd.stage.skinning import Skins
from pathtracer.formats.usd.stage.traversal import Traversal
from pathtracer.formats.usd.stage.values import check_types, plain_prim
from pathtracer.formats.usd.stage.variants import select_variants

_MOST_HELD = 8
_POINTS_AT_ONCE = 2**13  # Their meshes fit in the pipe, so that neither process waits for the other.
_TURNS = {  # Each takes the stage's up axis to +Y.
    "X": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "Y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "Z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
}


class _Held(NamedTuple):
    stage: Any
    layers: list[Any]
    facts: StageFacts
    skins: Skins


_held: dict[Source, _Held] = {}


@library_errors()
def contents(source: Source, seconds: float | None) -> Contents:
    """Opens the stage afresh. Without `seconds`, it is posed at its start."""
    source, (stage, _, facts, skins) = _open(source)
    rate = stage.GetTimeCodesPerSecond()
    if not 0 < rate < math.inf:
        name = "timeCodesPerSecond" if stage.HasAuthoredMetadata("timeCodesPerSecond") else "framesPerSecond"
        raise InputError(f"{name}: should be above 0, got {rate:g}")
    time = stage.GetStartTimeCode() if seconds is None else _time_code(seconds * rate)
    code = Usd.TimeCode(time)
    found = Traversal(stage, Poser(stage, facts.to_world, skins, time, time), skins, code)
    settings = UsdRender.Settings.GetStageRenderSettings(stage)
    if settings:
        check_types(settings.GetPrim(), code)
    return Contents(
        source=source,
        facts=facts,
        time=time,
        codes_per_second=rate,
        end=stage.GetEndTimeCode() if stage.GetEndTimeCode() > stage.GetStartTimeCode() else None,
        gprims=found.gprims,
        lights=found.lights,
        cameras=found.cameras,
        networks={path: read_network(prim, code) for path, prim in found.bindings.materials.items()},
        render_settings=plain_prim(settings.GetPrim(), np.eye(4), code) if settings else None,
        has_hidden=found.has_hidden,
    )


def geometries(
    source: Source, wanted: dict[str, list[str]], time: float, base: float
) -> Iterator[list[Geometry]]:
    """Reads the prim at each path, with the primvars that are `wanted` of it. Small ones are sent together."""
    with library_errors():
        stage, _, _, skins = _find(source, base)
        codes = Usd.TimeCode(_time_code(time)), Usd.TimeCode(base)
        found, point_count = [], 0
        for path, names in wanted.items():
            with located(path):
                found.append(read_geometry(stage.GetPrimAtPath(path), names, skins, *codes))
            point_count += len(found[-1].values.get("points", ()))
            if point_count > _POINTS_AT_ONCE:
                yield found
                found, point_count = [], 0
        if found:
            yield found


@library_errors()
def poses(source: Source, places: list[Place], time: float, base: float) -> list[Pose]:
    stage, _, facts, skins = _find(source, base)
    return list(map(Poser(stage, facts.to_world, skins, _time_code(time), base).pose, places))


@library_errors()
def key_times(source: Source, places: list[Place], base: float) -> list[np.ndarray]:
    """Returns, for each place, the time codes of the samples that move it or change its shape."""
    stage, _, _, skins = _find(source, base)
    own: dict[Any, set[float]] = {}
    found = []
    for place in places:
        prim = stage.GetPrimAtPath(place.path)
        paths = [prim.GetPath(), skins.space_of(prim, base)[0].GetPath()]
        paths += [stage.GetPrimAtPath(path).GetPath() for path, _ in place.instancers]
        times = set(skins.key_times(prim))
        for path in {prefix for each in paths for prefix in each.GetPrefixes()}:
            if path not in own:
                attributes = stage.GetPrimAtPath(path).GetAuthoredAttributes()
                own[path] = set(Usd.Attribute.GetUnionedTimeSamples(attributes))
            times |= own[path]
        found.append(np.array(sorted(times)))
    return found


def release(source: Source) -> None:
    _held.pop(source, None)


def _time_code(product: float) -> float:
    """Rounds away the error of seconds times a rate, which could fall just before a frame's own sample."""
    return round(product, 7)


def _open(source: Source) -> tuple[Source, _Held]:
    # Stages share their layers, so one that is held would keep an old file's contents alive.
    for other in list(_held):
        if other[:2] == source[:2] or other.stamps != _stamps([name for name, _, _ in other.stamps]):
            del _held[other]
    if len(_held) == _MOST_HELD:
        del _held[next(iter(_held))]
    stage, layers = open_stage(source.path)
    if source.variant is not None:
        select_variants(stage, source.variant)
    check_composition(stage)
    source = source._replace(stamps=_stamps(used_files(stage)))
    _held[source] = _Held(stage, layers, _facts(stage), Skins())
    return source, _held[source]


def _find(source: Source, base: float) -> _Held:
    if source not in _held:
        if source.stamps != _stamps([name for name, _, _ in source.stamps]):
            raise InputError(
                f"{source.path}: has changed since it was loaded, or is not on this machine; load it again"
            )
        with omissions.collecting():
            _, (stage, _, facts, skins) = _open(source)
            Traversal(stage, Poser(stage, facts.to_world, skins, base, base), skins, Usd.TimeCode(base))
    return _held[source]


def _stamps(names: list[str]) -> tuple[tuple[str, int, int], ...]:
    found = ((name, Path(name).stat()) for name in names if Path(name).is_file())
    return tuple((name, status.st_size, status.st_mtime_ns) for name, status in found)


def _facts(stage: Any) -> StageFacts:
    scale, axis = UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)
    if not 0 < scale < math.inf:
        raise InputError(f"metersPerUnit: should be above 0, got {scale:g}")
    if axis.upper() not in _TURNS:
        omissions.add(f"upAxis is '{axis}', which is no axis; Y is up")
        axis = "Y"
    to_world = np.eye(4)
    to_world[:3, :3] = np.multiply(_TURNS[axis.upper()], scale)
    return StageFacts(scale, axis.upper(), to_world)
