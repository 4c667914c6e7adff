"""Reflections and shadow volumes, which draw a viewport several times with parts of its lighting changed."""

from functools import cached_property
from typing import Any

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.compute.arrays import download
from pathtracer.errors import InputError
from pathtracer.raster.lighting.layout import DIFFUSE_LEVEL, LightingRecords
from pathtracer.raster.passes import reflections
from pathtracer.raster.pipeline import DrawSettings, Pipeline
from pathtracer.raster.shadows.volumes import Casters


class Multipass:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def colors(self, viewport: Any, settings: DrawSettings, ao: np.ndarray) -> np.ndarray:
        """Gives what `Pipeline.colors` does, with those techniques."""
        frame = self._lit(viewport, settings, ao)
        if settings.options.reflections == "none":
            return frame
        layers = self._pipeline.layers(viewport)
        is_smooth = self._is_smooth[layers["object_id"]]
        if is_smooth.any():
            # The reflection takes the place of the sky's. Its weight is what a white sky adds to a black one.
            black, white = (self._lit(viewport, _with_specular_sky(settings, value), ao) for value in (0, 1))
            if settings.options.reflections == "screen":
                pixels, others = reflections.march(
                    layers, is_smooth, viewport, settings.options.reflection_steps
                )
                found = [(pixels, frame[others])]
            else:
                found = self._in_mirrors(
                    viewport, settings, np.ones_like(ao), layers["object_id"] * is_smooth
                )
            for pixels, colors in found:
                frame[pixels] = black[pixels] + (white - black)[pixels] * colors
        return frame

    @cached_property
    def _is_smooth(self) -> np.ndarray:
        """For each object id, whether it is solid and has a low, untextured roughness, and so reflects the scene."""
        objects = self._pipeline.scene.objects
        values = [_roughness_of(item.material) for item in objects]
        is_smooth = np.array(
            [isinstance(each, float) and each <= reflections.SMOOTH for each in values], bool
        )
        return np.append(False, Copies(objects).spread(is_smooth) & ~self._pipeline.is_blended)

    @cached_property
    def _casters(self) -> Casters:
        models = self._pipeline.models
        casting = np.flatnonzero(~self._pipeline.is_blended & models.casts_shadows)
        return Casters(np.concatenate([np.zeros((0, 3, 3)), *map(models.corners, casting.tolist())]))

    def _in_mirrors(
        self, viewport: Any, settings: DrawSettings, ao: np.ndarray, stencil: np.ndarray
    ) -> list[tuple[Any, np.ndarray]]:
        """Gives each planar mirror's pixels and what they reflect. The stencil has the ids of the smooth objects."""
        models = self._pipeline.models
        planes = {id: reflections.plane_of(models.corners(id - 1)) for id in np.unique(stencil[stencil > 0])}
        mirrors = {id: plane for id, plane in planes.items() if plane}
        if len(mirrors) > reflections.MOST_MIRRORS:
            raise InputError(
                f"{len(mirrors)} planar mirrors are in view; the limit is {reflections.MOST_MIRRORS}"
            )
        found = []
        for id, plane in mirrors.items():
            mirrored = reflections.mirrored(viewport, *plane)
            frame = self._lit(mirrored, settings._replace(mirror=id - 1, transparent=False), ao)
            found.append((stencil == id, frame[stencil == id]))
        return found

    def _lit(self, viewport: Any, settings: DrawSettings, ao: np.ndarray) -> np.ndarray:
        """With shadow volumes, each light is drawn in a pass of its own, and added where its stencil is 0."""
        if settings.options.shadow_filter != "volumes" or not settings.shadows:
            return self._pipeline.colors(viewport, settings, ao)
        heap = download(settings.lighting.heap)
        lamps = LightingRecords(heap).lamps
        lights = np.flatnonzero(lamps["is_patch"] == 0)

        def only(index: int, shadows: bool) -> np.ndarray:
            records = LightingRecords(heap)
            records.lamps["source"]["intensity"][lights[lights != index]] = 0
            return self._pipeline.colors(
                viewport, settings.with_lighting(records)._replace(shadows=shadows), ao
            )

        frame, unlit = only(-1, True), only(-1, False)
        depths = self._pipeline.solid_depths(viewport, settings)
        for index in lights.tolist():
            stencil = self._casters.stencil(lamps["source"][index], viewport, depths)
            frame += (only(index, False) - unlit) * (stencil == 0)[..., None]
        return frame


def _with_specular_sky(settings: DrawSettings, radiance: float) -> DrawSettings:
    """Makes the sky one texel of that radiance for specular lobes and the background. Diffuse light stays."""
    records = LightingRecords(download(settings.lighting.heap))
    levels = records.skies[:DIFFUSE_LEVEL]
    levels["constant"], levels["texels"], levels["size"] = radiance, len(records.heap), 1
    records.contents["has_sky"] = True
    records.heap = np.append(records.heap, np.full(4, radiance, np.float32).view(np.int32))
    return settings.with_lighting(records)


def _roughness_of(material: Any) -> Any:
    return material and getattr(material, "roughness", material.get("roughness", None))
