"""Decides whether a view needs light paths, and what they would find."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.integrator.host.light_paths.effort import Effort, Forecast
from pathtracer.integrator.host.light_paths.small_lights import has_small_lights
from pathtracer.integrator.host.light_paths.source import LightPathSource
from pathtracer.integrator.host.light_paths.survey import SURVEY_PIXELS, Survey
from pathtracer.integrator.host.light_paths.targets import MAX_TARGETS, Stage, count_targets
from pathtracer.options.path import Options
from pathtracer.packed.camera import camera_record
from pathtracer.rendering.integrator_choice import LEAST_SAMPLES, MissingLight
from pathtracer.rendering.traced_scene import TracedScene
from pathtracer.scene.camera import Camera

_TOO_MANY_TARGETS = "there are too many triangles of mirrors and glass to measure whether light is missing"


def _has_indirect_light(options: Options) -> bool:
    return options.max_bounces not in (0, 1)


def _can_project(camera: Camera) -> bool:
    """Tells whether `seen_through_lens` serves the camera."""
    return camera.projection != "equirectangular" and not (
        camera.projection == "fisheye" and camera.lens_radius
    )


class LightPathPlanner:
    """The last source and forecast are kept, for further seeds and samples of the same view."""

    def __init__(self, traced: TracedScene) -> None:
        self._traced = traced
        self._small_lights: dict[int, bool] = {}  # The keys are counts of samples.
        self._source: tuple[object, LightPathSource] | None = None
        self._forecast: tuple[object, Forecast] | None = None

    def best_integrator(self, options: Options, is_hard: Callable[[], bool]) -> str:
        """Light paths are tried only where small lights meet smooth surfaces, or the pilot finds lamps' light hard."""
        traced = self._traced
        has_lamps = traced.scene.lights or traced.lights.near_fluxes.any()
        may_gain = self.may_miss_light(options, LEAST_SAMPLES) or (
            options.has_pilot and _has_indirect_light(options) and has_lamps and is_hard()
        )
        forecast = (
            self.forecast(options) if may_gain and count_targets(traced.surfaces) <= MAX_TARGETS else None
        )
        effort = forecast.choice(LEAST_SAMPLES) if forecast else Effort()
        return "photon" if effort.merges else "bdpt" if effort.paths else "path"

    def missing_light(self, options: Options, spp: int) -> MissingLight:
        """Estimates the light that so many samples of each pixel would rarely or never find."""
        if not self.may_miss_light(options, spp):
            return MissingLight()
        if count_targets(self._traced.surfaces) > MAX_TARGETS:
            return MissingLight(unmeasured=_TOO_MANY_TARGETS)
        if (forecast := self.forecast(options)) is None:
            return MissingLight()
        return MissingLight(
            *forecast.missing(forecast.best(False) if options.is_bidirectional else Effort(), spp)
        )

    def merging(self, options: Options) -> dict[str, float]:
        """Returns the header's entries for how much light is merged, and over how many pixels."""
        if (forecast := self.forecast(options)) is None:
            return {"photon_share": 0}
        effort = forecast.best(True)
        share, pixels = forecast.merged_share(effort), forecast.pixels_merged(effort)
        return {"photon_share": round(share, 4), "photon_pixels": round(pixels, 1)}

    def may_miss_light(self, options: Options, spp: int) -> bool:
        traced = self._traced
        follows_caustics = options.integrator in ("path", "bdpt", "naive") and _has_indirect_light(options)
        if not (follows_caustics and options.shadows and traced.surfaces.objects["is_smooth"].any()):
            return False
        if spp not in self._small_lights:
            self._small_lights[spp] = has_small_lights(
                traced.scene, traced.surfaces, traced.lights, self._bounds, spp
            )
        return self._small_lights[spp]

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        return np.array(object_bounds(self._traced.scene)) - self._traced.origin

    def source(self, options: Options) -> LightPathSource:
        traced, shrink = self._traced, math.sqrt(SURVEY_PIXELS / math.prod(options.size))
        size = tuple(int(np.clip(side * shrink, 1, SURVEY_PIXELS)) for side in options.size)
        job = traced.job_for_learning(
            options.model_copy(update={"strategy": "mis", "sampler": "sobol"}), size
        )
        packed = traced.packed_for(options)
        key = job.tobytes(), replace(packed.features.paths, bidirectional=False)
        if self._source is None or self._source[0] != key:
            interiors, plan = traced.interiors, traced.plain_plan
            stage = Stage(
                traced.traceable, self._bounds, traced.lights, interiors.open_media, interiors.has_open_solids
            )
            source = LightPathSource(
                traced.packed_for_light_paths(), job, plan, stage, Survey(packed, job, plan)
            )
            with traced.watch.timing("compile"):
                source.compile()
            self._source = key, source
        return self._source[1]

    def forecast(self, options: Options) -> Forecast | None:
        """Returns None if the view has no use for light paths."""
        if not (source := self.source(options)).is_needed:
            return None
        traced = self._traced
        can_splat = traced.path_source == "camera" and _can_project(options.camera)
        can_splat = can_splat and options.filter != "center" and traced.camera_keys(options) is None
        key = source, options.size, options.max_replicates, can_splat
        if self._forecast is None or self._forecast[0] != key:
            camera = camera_record(options.camera, options.size, traced.origin) if can_splat else None
            self._forecast = key, Forecast(source, options, camera)
        return self._forecast[1]
