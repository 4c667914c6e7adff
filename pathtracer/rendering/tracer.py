"""The path tracer's work on a device: a packed scene, its layers and its samples."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.errors import warn
from pathtracer.film.filters import QUANTILES, filter_quantiles, filter_tails
from pathtracer.geometry.binary_tree import compile_builder
from pathtracer.integrator.aovs import trace_aovs
from pathtracer.integrator.dispersion import spectrum_table
from pathtracer.integrator.ior_stack import set_camera_solids
from pathtracer.integrator.job import JOB, OPTIONS, STRATEGIES, seed_words
from pathtracer.integrator.launch import compile_kernel
from pathtracer.integrator.launcher import Launcher
from pathtracer.integrator.photons.maps import PhotonLauncher, for_pilot
from pathtracer.integrator.photons.missing import LEAST_SAMPLES, has_small_lights, kept_sky, missing_share
from pathtracer.integrator.photons.source import SURVEY_PIXELS, PhotonSource
from pathtracer.integrator.photons.targets import MAX_TARGETS, count_targets
from pathtracer.integrator.pilot import SEED as PILOT_SEED
from pathtracer.integrator.pilot import Pilot, pilot_size
from pathtracer.integrator.sampling_plan import SamplingPlan
from pathtracer.integrator.scene_media import SceneMedia
from pathtracer.lights.pack import pack_lights
from pathtracer.options.path import Options
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.camera import camera_record
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import Traceable, with_bvh
from pathtracer.rendering.aovs import named_aovs
from pathtracer.sampling.pairing import PAIRING
from pathtracer.scene.bounds import object_bounds
from pathtracer.scene.panes import SOLID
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
            self._media = SceneMedia(scene, packed.surfaces)
            self.arrays, self.plain_plan = self._upload(packed), SamplingPlan.plain(self.lights)
            self._voxels = backend.upload(self._media.voxels)
        self._pilot: tuple[object, Pilot] | None = None
        self._surfaces = packed.surfaces
        self._source: tuple[object, PhotonSource] | None = None
        self._kept_sky = functools.cache(lambda: kept_sky(scene.environment))
        self.origin = packed.surfaces.origin
        self._material_addresses = packed.surfaces.objects["material"]

    def _upload(self, packed: Traceable) -> tuple[Any, ...]:
        return packed.upload()

    def compile(self, options: Options) -> None:
        with self._watch.timing("compile"):
            job = self._job(options)
            compile_kernel(self._arrays_for(options), job, self.plain_plan)
            self._needs_photons(options)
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
        arguments = self._arrays_for(options), self._job(options), plan_for
        if not self._needs_photons(options):
            return Launcher(*arguments)
        return PhotonLauncher(*arguments, self._photon_source(options), options)

    def _needs_photons(self, options: Options) -> bool:
        return self._arrays_for(options)[0].gathers_photons and self._photon_source(options).is_needed

    def missing_light(self, options: Options) -> float:
        """The share that paths rarely or never find, where that matters; else 0. With media it is not known: NaN."""
        follows_caustics = options.integrator in ("path", "naive", *["photon"] * bool(self._media.features))
        follows_caustics &= options.max_bounces not in (0, 1)
        if not (follows_caustics and options.shadows and self._surfaces.objects["has_delta"].any()):
            return 0
        spp = LEAST_SAMPLES if options.stops_early else max(options.spp, LEAST_SAMPLES)
        with self._watch.timing("render"):
            bounds = np.array(object_bounds(self._scene)) - self.origin
            if not has_small_lights(self._scene, self._surfaces, bounds, spp):
                return 0
            if self._media.features:
                return math.nan
            if count_targets(self._surfaces) > MAX_TARGETS:
                warn("there are too many triangles of mirrors and glass to measure whether light is missing")
                return 0
            return missing_share(self._photon_source(options), spp)

    def _photon_source(self, options: Options) -> PhotonSource:
        """The last is kept, as the pilot is."""
        shrink = math.sqrt(SURVEY_PIXELS / math.prod(options.size))
        size = tuple(int(np.clip(side * shrink, 1, SURVEY_PIXELS)) for side in options.size)
        job = self._job_for_learning(options.model_copy(update={"strategy": "mis", "sampler": "sobol"}), size)
        job["kept_sky"] = self._kept_sky()
        arrays = self._arrays_for(options)
        if self._source is None or self._source[0] != (job.tobytes(), arrays[0]):
            self._source = (
                (job.tobytes(), arrays[0]),
                PhotonSource(arrays, job, self.plain_plan, self._surfaces),
            )
            with self._watch.timing("compile"):
                self._source[1].compile()
        return self._source[1]

    def _records(self, job: np.ndarray, options: Options) -> np.ndarray:
        shape = options.window[:1:-1]
        return trace_aovs(self.arrays, job, math.prod(shape)).reshape(shape)

    def _arrays_for(self, options: Options) -> tuple[Any, ...]:
        wanted = {"light_aovs": options.splits_light, "occlusion_only": options.integrator == "ao"}
        wanted["smooth_terminator"] = options.smooth_terminator
        wanted["panes"] = self.arrays[0].panes and options.integrator != "ao"
        has_targets = bool(self._surfaces.objects["has_delta"].any())
        wanted["gathers_photons"] = (
            options.integrator == "photon" and has_targets and not self._media.features
        )
        if options.integrator != "ao":
            wanted |= self._media.features
        return replace(self.arrays[0], **wanted), *self.arrays[1:], self._voxels

    def _plans(self, options: Options) -> Callable[[int], SamplingPlan]:
        """The last pilot is kept, for further seeds and samples of the same view."""
        if not options.has_pilot:
            return lambda _: self.plain_plan
        job = self._job_for_learning(options, pilot_size(options.size))
        key = job.tobytes(), self._arrays_for(options)[0], options.size
        if self._pilot is None or self._pilot[0] != key:
            arrays, pixels = self._arrays_for(options), math.prod(options.size)
            photons = (
                for_pilot(self._photon_source(options), options.size)
                if self._needs_photons(options)
                else None
            )
            self._pilot = key, Pilot(arrays, job, self.lights, self.plain_plan, pixels, photons)
        return self._pilot[1].plan_for

    def _job_for_learning(self, options: Options, size: tuple[int, ...]) -> np.ndarray:
        view = {"size": size, "crop": None, "filter": "box", "transparent": False, "replicates": 1}
        job = self._job(options.model_copy(update=view))
        job["seed"] = PILOT_SEED
        return job

    def _job(self, options: Options) -> np.ndarray:
        job = np.zeros((), JOB)
        job["camera"] = camera_record(options.camera, options.size, self.origin)
        set_camera_solids(job, self._scene, options.camera, self._material_addresses)
        job["lights"], job["glow_bounds"] = self.lights.address, self.lights.glow_bounds
        self._media.set_around(job, options.camera.position)
        job["has_background"] = self.lights.has_background or self._media.emits
        job["has_solid_panes"] = (self._surfaces.objects["pane"] == SOLID).any()
        job["kept_sky"] = self._kept_sky() if options.integrator == "photon" else FAR
        if self.arrays[0].dispersive:
            job["spectrum"] = spectrum_table()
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
