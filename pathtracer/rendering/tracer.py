"""The path tracer's work on a device: a packed scene, its layers and its samples."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pathtracer.film.filters import QUANTILES, filter_quantiles, filter_tails
from pathtracer.geometry.binary_tree import compile_builder
from pathtracer.integrator.aovs import trace_aovs
from pathtracer.integrator.ior_stack import set_camera_solids
from pathtracer.integrator.job import JOB, OPTIONS, STRATEGIES, seed_words
from pathtracer.integrator.launch import compile_kernel
from pathtracer.integrator.launcher import Launcher
from pathtracer.integrator.pilot import SEED as PILOT_SEED
from pathtracer.integrator.pilot import Pilot, pilot_size
from pathtracer.integrator.sampling_plan import SamplingPlan
from pathtracer.lights.pack import pack_lights
from pathtracer.options.path import Options
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.camera import camera_record
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import Traceable, with_bvh
from pathtracer.rendering.aovs import named_aovs
from pathtracer.sampling.pairing import PAIRING
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES
from pathtracer.timing import Stopwatch
from pathtracer.vectors import FAR

_GUIDE_POINTS = (np.arange(13)[:, None] * (1, 5) % 13 + 0.5) / 13  # a lattice in the unit square


class Tracer:
    def __init__(self, scene: Scene, watch: Stopwatch, cache: BuildCache) -> None:
        self._scene, self._watch = scene, watch
        with watch.timing("compile"):
            compile_builder()
        with watch.timing("build"):
            packed = with_bvh(pack_surfaces(scene, cache=cache), cache)
            self.lights = pack_lights(scene, packed, cache)
            self.arrays, self.plain_plan = self._upload(packed), SamplingPlan.plain(self.lights)
        self._pilot: tuple[object, Pilot] | None = None
        self.origin = packed.surfaces.origin
        self._material_addresses = packed.surfaces.objects["material"]

    def _upload(self, packed: Traceable) -> tuple[Any, ...]:
        return packed.upload()

    def compile(self, options: Options) -> None:
        with self._watch.timing("compile"):
            job = self._job(options)
            compile_kernel(self._arrays_for(options), job, self.plain_plan)
            if options.surface_aovs or options.denoise:
                trace_aovs(self.arrays, job, 1)

    def aovs(self, options: Options) -> dict[str, np.ndarray]:
        if not options.surface_aovs:
            return {}
        return named_aovs(self._records(self._job(options), options), self.origin, self._scene, options)

    def guides(self, options: Options) -> list[np.ndarray]:
        """For a denoiser: the albedo and the normal, filtered like the image."""
        job = self._job(options)
        sums = np.zeros((2, *options.window[:1:-1], 3), np.float32)
        centre = job["camera"]["centre"].copy()
        for offset in np.interp(_GUIDE_POINTS * QUANTILES, range(QUANTILES + 1), job["filter"]):
            job["camera"]["centre"] = centre - offset
            records = self._records(job, options)
            sums += records["albedo"].clip(0, 1), records["normal"]
        return list(sums / np.float32(len(_GUIDE_POINTS)))

    def launcher(self, options: Options) -> Launcher:
        plan_for = self._plans(options)
        plan_for(options.first_sample)  # the long wait comes here, where Ctrl-C is not held back
        return Launcher(self._arrays_for(options), self._job(options), plan_for)

    def _records(self, job: np.ndarray, options: Options) -> np.ndarray:
        shape = options.window[:1:-1]
        return trace_aovs(self.arrays, job, math.prod(shape)).reshape(shape)

    def _arrays_for(self, options: Options) -> tuple[Any, ...]:
        wanted = {"light_aovs": options.splits_light, "occlusion_only": options.integrator == "ao"}
        wanted["smooth_terminator"] = options.smooth_terminator
        return replace(self.arrays[0], **wanted), *self.arrays[1:]

    def _plans(self, options: Options) -> Callable[[int], SamplingPlan]:
        """The last pilot is kept, for further seeds and samples of the same view."""
        if not options.has_pilot:
            return lambda _: self.plain_plan
        view = {"size": pilot_size(options.size), "crop": None, "filter": "box", "transparent": False}
        job = self._job(options.model_copy(update=view | {"replicates": 1}))
        job["seed"] = PILOT_SEED
        key = job.tobytes(), self._arrays_for(options)[0], options.size
        if self._pilot is None or self._pilot[0] != key:
            arrays = self._arrays_for(options)
            self._pilot = key, Pilot(arrays, job, self.lights, self.plain_plan, math.prod(options.size))
        return self._pilot[1].plan_for

    def _job(self, options: Options) -> np.ndarray:
        job = np.zeros((), JOB)
        job["camera"] = camera_record(options.camera, options.size, self.origin)
        set_camera_solids(job, self._scene, options.camera, self._material_addresses)
        job["lights"], job["glow_bounds"] = self.lights.address, self.lights.glow_bounds
        job["has_background"] = self.lights.has_background
        job["corner"] = options.window[:2]
        job["width"] = options.window[2]
        job["pairing"] = PAIRING.ravel()
        job["seed"] = seed_words(options.seed)
        job["replicates"] = options.max_replicates
        job["max_bounces"] = MAX_SAMPLES if options.max_bounces is None else options.max_bounces
        job["strategy"] = STRATEGIES.index(options.strategy)
        job["filter"] = filter_quantiles(options.filter)
        job["last_pixel"] = np.subtract(options.size, 1)
        if options.clip_filter:
            job["filter_tails"] = filter_tails(options.filter)
        job["independent"] = options.sampler == "independent"
        job["whitted"] = options.integrator == "whitted"
        for name in OPTIONS.names or ():
            job[name] = min(getattr(options, name), FAR)
        return job
