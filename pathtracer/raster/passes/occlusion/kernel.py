"""Runs SSAO or GTAO over a whole image."""

from typing import Any

import numpy as np

from pathtracer.compute.arrays import download, filled, upload
from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import words_of
from pathtracer.compute.types import Constant, Floats, Nothing, Words, i32, ti
from pathtracer.compute.vectors import FAR
from pathtracer.raster.passes.occlusion import gtao, ssao
from pathtracer.raster.passes.occlusion.screen import POINT, SETTINGS, Screen
from pathtracer.scene.base import MAX_COORDINATE

_SAMPLES_IN_LAUNCH = 2**23


@kernel
def _occlude(
    is_gtao: Constant, first: i32, pixels: i32, settings: Words, points: Words, out: Floats
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size(128)))
    for index in range(pixels):
        screen = ti.static(Screen(settings, points))
        number = first + index
        width = screen.settings.size.x
        pixel = ti.Vector([number % width, number // width])
        point = screen.points[number]
        if point.depth < FAR:
            if ti.static(is_gtao):
                out[number] = gtao.ambient_occlusion(screen, pixel, point)
            else:
                out[number] = ssao.ambient_occlusion(screen, pixel, point)


def screen_occlusion(method: str, camera: Any, layers: np.ndarray, radius: float, samples: int) -> np.ndarray:
    """Gives each pixel's ambient occlusion, from the whole image of AOVS and the CAMERA record that saw it."""
    points = np.empty(layers.shape, POINT)
    settings = np.zeros((), SETTINGS)
    for name in POINT.names or ():
        points[name] = np.minimum(layers[name], FAR)
    settings["camera"] = camera
    settings["size"] = layers.shape[::-1]
    settings["radius"] = min(radius, MAX_COORDINATE)
    settings["samples"] = samples
    on_device = upload(words_of(points.ravel()))
    out = filled(layers.size, 1.0)
    for first in range(0, layers.size, step := _SAMPLES_IN_LAUNCH // samples):
        _occlude(method == "gtao", first, min(step, layers.size - first), words_of(settings), on_device, out)
    return download(out).reshape(layers.shape)
