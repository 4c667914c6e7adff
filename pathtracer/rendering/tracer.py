"""The path tracer's work on a device: its layers and its samples."""

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.compute.launching import begin_compiling
from pathtracer.film.channels import NORMAL, Channels
from pathtracer.film.film import Film
from pathtracer.integrator.core.job import seed_words
from pathtracer.integrator.host.launch import compile_kernel
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.integrator.host.light_paths.launcher import BidirectionalLauncher, SetMaker, for_pilot
from pathtracer.integrator.host.pilot import Pilot, pilot_size
from pathtracer.integrator.host.sampling_plan import EARLY_SAMPLES, SamplingPlan
from pathtracer.integrator.modes.guides import GUIDE_BOUNCES
from pathtracer.integrator.probes.aovs import trace_aovs
from pathtracer.integrator.probes.coverage import objects_met
from pathtracer.options.aovs import COLOR, CRYPTOMATTE
from pathtracer.options.path import Options
from pathtracer.options.view import Window
from pathtracer.rendering.annotations import annotations
from pathtracer.rendering.aovs import named_aovs
from pathtracer.rendering.cryptomatte import traced_cryptomatte
from pathtracer.rendering.integrator_choice import LEAST_SAMPLES, MissingLight
from pathtracer.rendering.light_path_planner import LightPathPlanner
from pathtracer.rendering.traced_scene import TracedScene

# A denoiser's guides have so many samples for each of the image's, within these limits.
_GUIDES_OF_SAMPLE, _LEAST_GUIDES, _MOST_GUIDES = 4, 16, 256


class Tracer(TracedScene):
    _pilot: tuple[object, Pilot] | None = None
    # A cluster's worker asks for a launcher for each piece of an image, and the pieces share their light paths.
    _launcher: tuple[object, BidirectionalLauncher] | None = None

    @functools.cached_property
    def _planner(self) -> LightPathPlanner:
        # A cycle would keep the scene's memory after its last use.
        return LightPathPlanner(weakref.proxy(self))

    def compile(self, options: Options) -> None:
        with self.watch.timing("compile"):
            job, packed = self.job(options), self.packed_for(options)
            steps: list[Callable[[], object]] = [lambda: compile_kernel(packed, job, self.plain_plan)]
            if options.denoise:
                steps.append(lambda: compile_kernel(self.packed_for_guides(options), job, self.plain_plan))
            if options.surface_aovs:
                steps.append(lambda: trace_aovs(self.packed, job, 1))
            ahead = list(steps)
            if packed.features.paths.bidirectional or self._planner.may_miss_light(options, LEAST_SAMPLES):
                ahead.append(lambda: compile_kernel(self.packed_for_light_paths(), job, self.plain_plan))
            if len(ahead) > 1:
                for step in ahead:
                    begin_compiling(step)
            for step in steps:
                step()
            if options.is_bidirectional:
                self._planner.source(options)

    def aovs(self, options: Options) -> dict[str, np.ndarray]:
        aovs = {}
        if options.surface_aovs:
            aovs = named_aovs(self._records(self.job(options), options), self.origin, self.scene, options)
        if CRYPTOMATTE in options.aovs:
            aovs |= traced_cryptomatte(
                self.scene, self.packed, self.job(options), self._plans(options), options
            )
        return aovs

    def annotations(self, options: Options) -> list[dict[str, Any]]:
        job = self.job(options)
        shown = self.object_ids[self._records(job, options)["object_id"]]

        def alone(window: Window, indices: list[int]) -> np.ndarray:
            wanted = np.zeros(len(self.object_ids), np.int32)
            for index in indices:
                wanted[np.add(self.copies.rows_of(index), 1)] = True
            job["corner"], job["width"] = window[:2], window[2]
            return (
                objects_met(self.packed, job, range(window[2] * window[3]), 0, wanted).reshape(window[:1:-1])
                > 0
            )

        return list(annotations(self.scene, options, shown, alone))

    def guides(self, options: Options) -> list[np.ndarray]:
        """Returns the albedo and the normal for a denoiser, from camera rays such as the image's own.

        They have their own seed, or the image's noise would pass through them unmeasured.
        """
        job, shape = self.job(options), options.window[:1:-1]
        job["seed"] = seed_words(f"guides {options.seed}")
        job["max_bounces"], job["whitted"], job["independent"] = GUIDE_BOUNCES, False, False
        film = Film(
            math.prod(shape), Channels(guides=True), options.max_replicates, options.first_sample, None
        )
        launcher = Launcher(self.packed_for_guides(options), job, lambda _: self.plain_plan)
        launcher.advance(
            film, min(max(_GUIDES_OF_SAMPLE * options.spp, _LEAST_GUIDES), _MOST_GUIDES), lambda _: None
        )
        return [film.mean[COLOR].clip(0, 1).reshape(*shape, 3), film.mean[NORMAL].reshape(*shape, 3).copy()]

    def launcher(self, options: Options) -> Launcher:
        plan_for, packed, job = self._plans(options), self.packed_for(options), self.job(options)
        if not (forecast := options.is_bidirectional and self._planner.forecast(options)):
            # The long wait for the pilot comes here, where Ctrl-C is not held back.
            plan_for(options.first_sample)
            return Launcher(packed, job, plan_for)
        key = job.tobytes(), packed.features, options.has_pilot, options.integrator
        if self._launcher is None or self._launcher[0] != key:
            effort = forecast.best(options.integrator == "photon")
            maker = SetMaker(self._planner.source(options), forecast, effort, job, options)
            self._launcher = key, BidirectionalLauncher(packed, job, plan_for(EARLY_SAMPLES), maker, options)
        return self._launcher[1]

    def best_integrator(self, options: Options) -> str:
        with self.watch.timing("render"):
            return self._planner.best_integrator(options, lambda: self._pilot_for(options).is_hard)

    def missing_light(self, options: Options, spp: int) -> MissingLight:
        with self.watch.timing("render"):
            return self._planner.missing_light(options, spp)

    def merging(self, options: Options) -> dict[str, float]:
        with self.watch.timing("render"):
            return self._planner.merging(options)

    def _records(self, job: np.ndarray, options: Options) -> np.ndarray:
        shape = options.window[:1:-1]
        return trace_aovs(self.packed, job, math.prod(shape)).reshape(shape)

    def _plans(self, options: Options) -> Callable[[int], SamplingPlan]:
        return self._pilot_for(options).plan_for if options.has_pilot else lambda _: self.plain_plan

    def _pilot_for(self, options: Options) -> Pilot:
        """The last pilot is kept, for further seeds and samples of the same view."""
        job, packed = self.job_for_learning(options, pilot_size(options.size)), self.packed_for(options)
        key = job.tobytes(), packed.features, options.size, options.is_bidirectional * options.max_replicates
        if self._pilot is None or self._pilot[0] != key:
            photons = None
            if forecast := options.is_bidirectional and self._planner.forecast(options):
                photons = for_pilot(self._planner.source(options), forecast, job, options)
            self._pilot = (
                key,
                Pilot(packed, job, self.lights, self.plain_plan, math.prod(options.size), photons),
            )
        return self._pilot[1]
