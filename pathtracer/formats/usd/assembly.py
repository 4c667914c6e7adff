"""Assembles a `Scene` from what a stage holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.analysis.defaults import kept_dark
from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.selection import Selection
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.calls import ask_stage
from pathtracer.formats.usd.cameras import image_size, read_camera
from pathtracer.formats.usd.copies import of_copy
from pathtracer.formats.usd.lights import join_domes, read_light
from pathtracer.formats.usd.looks import Looks
from pathtracer.formats.usd.objects import read_objects
from pathtracer.formats.usd.player import Player
from pathtracer.formats.usd.records import Contents, Placed, Source
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Animation, Object, Scene
from pathtracer.scene.settings import Settings

_MOST_COPIES_OF_A_LIGHT = 2**16


def stage_scene(path: Path, selection: Selection) -> Scene:
    variant = None if selection.variant is None else str(selection.variant)
    with omissions.collecting() as omitted:
        contents: Contents = ask_stage("contents", Source(path.absolute(), variant), selection.time)
        player, assets = Player(contents), Assets()
        try:
            objects = read_objects(contents, Looks(contents.networks, assets), player, selection.subdivision)
            lights, cameras = list(_lights(contents, player, assets)), _cameras(contents, player)
        finally:
            if not player.places:
                ask_stage("release", contents.source)
        domes = [part for part in lights if isinstance(part, Environment)]
        environment = join_domes(domes) if domes else None
    if not (objects or lights or cameras or contents.has_hidden):
        raise InputError(". Also, ".join(["its stage holds nothing to render", *omitted.messages()]))
    omissions.add_all(omitted)
    if contents.has_hidden and not objects:
        omissions.add("all its geometry is invisible at this time, or has a purpose other than rendering")
    scene = Scene(
        [*objects, *(part for part in lights if isinstance(part, Object))],
        lights=[part for part in lights if isinstance(part, Light)],
        cameras=cameras,
        environment=environment,
        settings=Settings(size=size) if (size := image_size(contents.render_settings)) else Settings(),
        animations=[] if contents.end is None else [Animation("", contents.end / contents.codes_per_second)],
    )
    return kept_dark(scene) if contents.lights else scene


def _lights(contents: Contents, player: Player, assets: Assets) -> Iterator[Any]:
    for light in contents.lights:
        for copy, matrix in _copies(light):
            for part in read_light(light.prim._replace(matrix=matrix), contents.facts, assets):
                if light.moves and not isinstance(part, Environment):
                    part = part.replace(
                        motion=player.mover(light.place, copy=copy, is_rigid=isinstance(part, Light))
                    )
                yield part


def _cameras(contents: Contents, player: Player) -> list[Camera]:
    """The camera that the render settings name comes first."""
    settings, cameras = contents.render_settings, []
    for placed in contents.cameras:
        if placed.copies is not None:
            omissions.add("a camera in a point instancer's prototype is left out", placed.prim.path)
            continue
        with located(placed.prim.path):
            camera = read_camera(placed.prim, contents.facts.meters_per_unit, settings)
        cameras.append(
            camera.replace(motion=player.mover(placed.place, is_rigid=True)) if placed.moves else camera
        )
    chosen = settings.values.get("camera", ()) if settings else ()
    return sorted(cameras, key=lambda camera: camera.name not in chosen)


def _copies(light: Placed) -> list[tuple[int | None, np.ndarray]]:
    if light.copies is None:
        return [(None, light.prim.matrix)]
    if len(light.copies) > _MOST_COPIES_OF_A_LIGHT:
        raise InputError(
            f"{light.prim.path}: has {len(light.copies):,} instances; a light may have {_MOST_COPIES_OF_A_LIGHT:,}"
        )
    return [(index, of_copy(light.prim.matrix, copy)) for index, copy in enumerate(light.copies)]
