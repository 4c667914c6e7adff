"""Techniques that draw a viewport several times, with parts of its lighting left out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pathtracer.compute.arrays import download, upload
from pathtracer.errors import InputError
from pathtracer.raster.lighting.pack import DIFFUSE_LEVEL
from pathtracer.raster.passes import reflections
from pathtracer.raster.pipeline import Look, Pipeline


class Multipass:
    """Images are (height, width, 4). `openness` is as in `Pipeline.colors`."""

    def __init__(self, pipeline: Pipeline, viewport: Any, openness: np.ndarray) -> None:
        self._pipeline, self._viewport, self._openness = pipeline, viewport, openness
        self._shape = tuple(viewport["extent"][::-1])

    def colors(self, look: Look) -> np.ndarray:
        frame = self._lit(look)
        if look.techniques.reflections == "none":
            return frame
        layers = self._pipeline.layers(self._viewport).reshape(self._shape)
        is_smooth = np.append(False, self._pipeline.roughness <= reflections.SMOOTH)[layers["object_id"]]
        if is_smooth.any():
            # The reflection takes the place of the sky's, with the same weight.
            black, white = (self._lit(self._with_specular_sky(look, value)) for value in (0, 1))
            if look.techniques.reflections == "screen":
                pixels, others = reflections.march(
                    layers, is_smooth, self._viewport, look.techniques.reflection_steps
                )
                found = [(pixels, frame[others])]
            else:
                found = self._in_mirrors(look, layers["object_id"] * is_smooth)
            for pixels, colors in found:
                frame[pixels] = black[pixels] + (white - black)[pixels] * colors
        return frame

    def _in_mirrors(self, look: Look, stencil: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        """The stencil has the id of each pixel's smooth object."""
        pipeline = self._pipeline
        planes = {
            id: reflections.plane_of(pipeline.corners([id - 1])) for id in np.unique(stencil[stencil > 0])
        }
        mirrors = {id: plane for id, plane in planes.items() if plane}
        if len(mirrors) > reflections.MOST_MIRRORS:
            raise InputError(
                f"{len(mirrors)} planar mirrors are in view; the limit is {reflections.MOST_MIRRORS}"
            )
        found = []
        for id, plane in mirrors.items():
            other = Multipass(
                pipeline, reflections.mirrored(self._viewport, *plane), np.ones_like(self._openness)
            )
            found.append(
                (stencil == id, other._lit(replace(look, mirror=id - 1, transparent=False))[stencil == id])
            )
        return found

    def _lit(self, look: Look) -> np.ndarray:
        """With shadow volumes, each light is a pass of its own, added where its stencil is 0."""
        if look.techniques.shadow_filter != "volumes" or not look.shadows:
            return self._draw(look)
        lamps = self._pipeline.records(download(look.lighting[0])).lamps
        lights = np.flatnonzero(lamps["is_patch"] == 0)

        def only(index: int, shadows: bool) -> np.ndarray:
            def edit(records: Any) -> None:
                records.lamps["source"]["intensity"][lights[lights != index]] = 0

            return self._draw(replace(self._edited(look, edit), shadows=shadows))

        frame, unlit = only(-1, True), only(-1, False)
        depths = self._pipeline.depths(self._viewport, look).reshape(self._shape)
        for index in lights.tolist():
            stencil = self._pipeline.casters.stencil(lamps["source"][index], self._viewport, depths)
            frame += (only(index, False) - unlit) * (stencil == 0)[..., None]
        return frame

    def _with_specular_sky(self, look: Look, value: float) -> Look:
        def edit(records: Any) -> None:
            levels = records.skies[:DIFFUSE_LEVEL]
            levels["constant"], levels["texels"], levels["size"] = value, len(records.lighting), 1
            records.contents["has_sky"] = True
            records.lighting = np.append(records.lighting, np.full(4, value, np.float32).view(np.int32))

        return self._edited(look, edit)

    def _edited(self, look: Look, edit: Callable[[Any], None]) -> Look:
        edit(records := self._pipeline.records(download(look.lighting[0])))
        return replace(look, lighting=(upload(records.lighting), look.lighting[1]))

    def _draw(self, look: Look) -> np.ndarray:
        return self._pipeline.colors(self._viewport, look, self._openness, lambda _: None).reshape(
            *self._shape, 4
        )
