"""The path tracer's work on a device: a packed scene, its layers and its samples."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.labels import in_parts, object_ids
from pathtracer.analysis.panes import SOLID
from pathtracer.analysis.sweep import Sweep, camera_keys
from pathtracer.compute.launching import begin_compiling
from pathtracer.compute.vectors import FAR
from pathtracer.errors import collecting_warnings
from pathtracer.film.composite import Composite
from pathtracer.film.filters import QUANTILES, filter_quantiles, filter_tails
from pathtracer.geometry.binary_tree import compile_builder
from pathtracer.integrator.camera_paths import start_corners
from pathtracer.integrator.core.job import JOB, OPTIONS, STRATEGIES, seed_words
from pathtracer.integrator.glass.dispersion import spectrum_table
from pathtracer.integrator.host.interiors import SceneInteriors
from pathtracer.integrator.host.launch import compile_kernel
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.integrator.host.light_paths.effort import Effort, Forecast
from pathtracer.integrator.host.light_paths.launcher import BidirectionalLauncher, SetMaker, for_pilot
from pathtracer.integrator.host.light_paths.small_lights import has_small_lights
from pathtracer.integrator.host.light_paths.source import LightPathSource
from pathtracer.integrator.host.light_paths.survey import SURVEY_PIXELS, Survey
from pathtracer.integrator.host.light_paths.targets import MAX_TARGETS, Stage, count_targets
from pathtracer.integrator.host.pilot import SEED as PILOT_SEED
from pathtracer.integrator.host.pilot import Pilot, pilot_size
from pathtracer.integrator.host.sampling_plan import EARLY_SAMPLES, SamplingPlan
from pathtracer.integrator.probes.aovs import trace_aovs
from pathtracer.integrator.probes.coverage import objects_met
from pathtracer.lights.pack import pack_lights
from pathtracer.options.aovs import CRYPTOMATTE
from pathtracer.options.path import Options
from pathtracer.options.view import Window
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.camera import camera_record
from pathtracer.packed.features import MediaFeatures, PathFeatures
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import Traceable, with_bvh
from pathtracer.rendering.annotations import annotations
from pathtracer.rendering.aovs import id_table, named_aovs
from pathtracer.rendering.cryptomatte import traced_cryptomatte
from pathtracer.rendering.integrator_choice import LEAST_SAMPLES, MissingLight
from pathtracer.sampling.pairing import PAIRING
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES
from pathtracer.util.timing import Stopwatch

_GUIDE_POINTS = (np.arange(13)[:, None] * (1, 5) % 13 + 0.5) / 13  # These form a lattice in the unit square.
_TOO_MANY_TARGETS = "there are too many triangles of mirrors and glass to measure whether light is missing"


def _has_indirect_light(options: Options) -> bool:
    return options.max_bounces not in (0, 1)


class Tracer:
    """`sweeps` are those of the `SweptScene`, if the shutter is open."""

    _path_source: Literal["camera", "texel"] = "camera"

    def __init__(
        self, scene: Scene, watch: Stopwatch, cache: BuildCache, sweeps: dict[int, Sweep] | None = None
    ) -> None:
        self._scene, self._watch = scene, watch
        sweeps, count = sweeps or {}, len(scene.objects)
        self.object_ids = id_table(object_ids(scene))
        self.part_ids = id_table(object_ids(in_parts(scene)))
        with watch.timing("compile"):
            compile_builder()
        with watch.timing("build"), collecting_warnings() as self._warnings:
            packed = with_bvh(
                pack_surfaces(scene, cache=cache), cache, {i: sweeps[i] for i in sweeps if i < count}
            )
            self.lights = pack_lights(
                scene, packed, cache, {i - count: sweeps[i] for i in sweeps if i >= count}
            )
            self._interiors = SceneInteriors(scene, packed.surfaces, sweeps)
            self.packed = self._upload(packed)
            self.plain_plan = SamplingPlan.plain(self.lights)
        self._keys: tuple[object, object, np.ndarray | None] = None, None, None
        self._pilot: tuple[object, Pilot] | None = None
        self._traceable, self._surfaces = packed, packed.surfaces
        self._small_lights: dict[int, bool] = {}  # The keys are counts of samples.
        self._source: tuple[object, LightPathSource] | None = None
        self._forecast: tuple[object, Forecast] | None = None
        # A cluster's worker asks for a launcher for each piece of an image, and the pieces share their light paths.
        self._launcher: tuple[object, BidirectionalLauncher] | None = None
        self.origin = packed.surfaces.origin

    def _upload(self, packed: Traceable) -> PackedScene:
        return packed.upload(self.lights.features, self._interiors.voxels)

    def compile(self, options: Options) -> None:
        with self._watch.timing("compile"):
            job, packed = self._job(options), self._packed_for(options)
            steps: list[Callable[[], object]] = [lambda: compile_kernel(packed, job, self.plain_plan)]
            if options.surface_aovs or options.denoise:
                steps.append(lambda: trace_aovs(self.packed, job, 1))
            ahead = list(steps)
            if packed.features.paths.bidirectional or self._may_miss_light(options, LEAST_SAMPLES):
                ahead.append(lambda: compile_kernel(self._packed_for_light_paths(), job, self.plain_plan))
            if len(ahead) > 1:
                for step in ahead:
                    begin_compiling(step)
            for step in steps:
                step()
            if options.is_bidirectional:
                self._light_paths(options)

    def aovs(self, options: Options) -> dict[str, np.ndarray]:
        aovs = {}
        if options.surface_aovs:
            aovs = named_aovs(self._records(self._job(options), options), self.origin, self._scene, options)
        if CRYPTOMATTE in options.aovs:
            aovs |= traced_cryptomatte(
                self._scene, self.packed, self._job(options), self._plans(options), options
            )
        return aovs

    def annotations(self, options: Options) -> list[dict[str, Any]]:
        job = self._job(options)
        shown = self.object_ids[self._records(job, options)["object_id"]]

        def alone(window: Window, indices: list[int]) -> np.ndarray:
            wanted = np.zeros(len(self.object_ids), np.int32)
            wanted[np.add(indices, 1)] = True
            job["corner"], job["width"] = window[:2], window[2]
            return (
                objects_met(self.packed, job, range(window[2] * window[3]), 0, wanted).reshape(window[:1:-1])
                > 0
            )

        return list(annotations(self._scene, options, shown, alone))

    def guides(self, options: Options) -> list[np.ndarray]:
        """Returns the albedo and the normal for a denoiser, filtered like the image."""
        job = self._job(options)
        sums = np.zeros((2, *options.window[:1:-1], 3), np.float32)
        centre = job["camera"]["centre"].copy()
        for offset in np.interp(_GUIDE_POINTS * QUANTILES, range(QUANTILES + 1), job["filter"]):
            job["camera"]["centre"] = centre - offset
            records = self._records(job, options)
            sums += records["albedo"].clip(0, 1), records["normal"]
        return list(sums / np.float32(len(_GUIDE_POINTS)))

    def launcher(self, options: Options) -> Launcher:
        plan_for, packed, job = self._plans(options), self._packed_for(options), self._job(options)
        if not (forecast := options.is_bidirectional and self._forecast_for(options)):
            # The long wait for the pilot comes here, where Ctrl-C is not held back.
            plan_for(options.first_sample)
            return Launcher(packed, job, plan_for)
        key = job.tobytes(), packed.features, options.has_pilot, options.integrator
        if self._launcher is None or self._launcher[0] != key:
            effort = forecast.best(options.integrator == "photon")
            maker = SetMaker(self._light_paths(options), forecast, effort, job, options)
            self._launcher = key, BidirectionalLauncher(packed, job, plan_for(EARLY_SAMPLES), maker, options)
        return self._launcher[1]

    def packing_warnings(self, options: Options) -> list[str]:
        return self._warnings

    def best_integrator(self, options: Options) -> str:
        """Light paths are tried only where small lights meet smooth surfaces, or lamps' light is mostly rare."""
        with self._watch.timing("render"):
            has_lamps = self._scene.lights or self.lights.near_fluxes.any()
            may_gain = self._may_miss_light(options, LEAST_SAMPLES) or (
                options.has_pilot
                and _has_indirect_light(options)
                and has_lamps
                and self._pilot_for(options).is_hard
            )
            may_gain = may_gain and count_targets(self._surfaces) <= MAX_TARGETS
            forecast = self._forecast_for(options) if may_gain else None
            effort = forecast.choice(LEAST_SAMPLES) if forecast else Effort()
        return "photon" if effort.merges else "bdpt" if effort.paths else "path"

    def missing_light(self, options: Options, spp: int) -> MissingLight:
        """Estimates the light that so many samples of each pixel would rarely or never find."""
        with self._watch.timing("render"):
            if not self._may_miss_light(options, spp):
                return MissingLight()
            if count_targets(self._surfaces) > MAX_TARGETS:
                return MissingLight(unmeasured=_TOO_MANY_TARGETS)
            if (forecast := self._forecast_for(options)) is None:
                return MissingLight()
            return MissingLight(
                *forecast.missing(forecast.best(False) if options.is_bidirectional else Effort(), spp)
            )

    def merging(self, options: Options) -> dict[str, float]:
        """Returns the header's entries for how much light is merged, and over how many pixels."""
        with self._watch.timing("render"):
            if (forecast := self._forecast_for(options)) is None:
                return {"photon_share": 0}
            effort = forecast.best(True)
            share, pixels = forecast.merged_share(effort), forecast.pixels_merged(effort)
        return {"photon_share": round(share, 4), "photon_pixels": round(pixels, 1)}

    def _may_miss_light(self, options: Options, spp: int) -> bool:
        follows_caustics = options.integrator in ("path", "bdpt", "naive") and _has_indirect_light(options)
        if not (follows_caustics and options.shadows and self._surfaces.objects["is_smooth"].any()):
            return False
        if spp not in self._small_lights:
            fractions = self.lights.emitting_fractions
            self._small_lights[spp] = has_small_lights(
                self._scene, self._surfaces, fractions, self._bounds, spp
            )
        return self._small_lights[spp]

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        return np.array(object_bounds(self._scene)) - self.origin

    def _light_paths(self, options: Options) -> LightPathSource:
        """The last source is kept, for further seeds and samples of the same view."""
        shrink = math.sqrt(SURVEY_PIXELS / math.prod(options.size))
        size = tuple(int(np.clip(side * shrink, 1, SURVEY_PIXELS)) for side in options.size)
        job = self._job_for_learning(options.model_copy(update={"strategy": "mis", "sampler": "sobol"}), size)
        packed = self._packed_for(options)
        key = job.tobytes(), replace(packed.features.paths, bidirectional=False)
        if self._source is None or self._source[0] != key:
            interiors = self._interiors
            stage = Stage(
                self._traceable, self._bounds, self.lights, interiors.open_media, interiors.has_open_solids
            )
            survey = Survey(packed, job, self.plain_plan)
            self._source = (
                key,
                LightPathSource(self._packed_for_light_paths(), job, self.plain_plan, stage, survey),
            )
            with self._watch.timing("compile"):
                self._source[1].compile()
        return self._source[1]

    def _forecast_for(self, options: Options) -> Forecast | None:
        """Returns None if the view has no use for light paths."""
        if not (source := self._light_paths(options)).is_needed:
            return None
        can_splat = self._path_source == "camera" and options.camera.projection != "equirectangular"
        can_splat = can_splat and options.filter != "center" and self._camera_keys(options) is None
        key = source, options.size, options.max_replicates, can_splat
        if self._forecast is None or self._forecast[0] != key:
            camera = camera_record(options.camera, options.size, self.origin) if can_splat else None
            self._forecast = key, Forecast(source, options, camera)
        return self._forecast[1]

    def _records(self, job: np.ndarray, options: Options) -> np.ndarray:
        shape = options.window[:1:-1]
        return trace_aovs(self.packed, job, math.prod(shape)).reshape(shape)

    def _packed_for(self, options: Options) -> PackedScene:
        is_ao = options.integrator == "ao"
        paths = PathFeatures(
            source=self._path_source,
            visitor="occlusion" if is_ao else "lighting",
            moving_camera=self._camera_keys(options) is not None,
            probes_interior=not is_ao and self._probes_interior(options),
            bidirectional=options.is_bidirectional,
            light_aovs=options.splits_light,
            composited=Composite.of(self._scene, options).has_mattes,
            clamped=options.clamp is not None,
            smooth_terminator=options.smooth_terminator,
        )
        return self._for_paths(paths, MediaFeatures() if is_ao else self._interiors.features)

    def _packed_for_light_paths(self) -> PackedScene:
        interiors = self._interiors
        paths = PathFeatures("light", "storing", probes_interior=interiors.may_hold_light_paths)
        media = replace(interiors.features, lit=False) if interiors.has_volumes else MediaFeatures()
        return self._for_paths(paths, media)

    def _for_paths(self, paths: PathFeatures, media: MediaFeatures) -> PackedScene:
        packed = self.packed.for_paths(paths, media)
        return packed._replace(heap=self._interiors.heap_for_probes) if paths.probes_interior else packed

    def _probes_interior(self, options: Options) -> bool:
        return self._interiors.differ_among(self._start_corners(options), options.camera.axes())

    def _start_corners(self, options: Options) -> np.ndarray:
        return start_corners(options.camera, options.size, self._camera_keys(options))

    def _plans(self, options: Options) -> Callable[[int], SamplingPlan]:
        return self._pilot_for(options).plan_for if options.has_pilot else lambda _: self.plain_plan

    def _pilot_for(self, options: Options) -> Pilot:
        """The last pilot is kept, for further seeds and samples of the same view."""
        job, packed = self._job_for_learning(options, pilot_size(options.size)), self._packed_for(options)
        key = job.tobytes(), packed.features, options.size, options.is_bidirectional * options.max_replicates
        if self._pilot is None or self._pilot[0] != key:
            photons = None
            if forecast := options.is_bidirectional and self._forecast_for(options):
                photons = for_pilot(self._light_paths(options), forecast, job, options)
            self._pilot = (
                key,
                Pilot(packed, job, self.lights, self.plain_plan, math.prod(options.size), photons),
            )
        return self._pilot[1]

    def _job_for_learning(self, options: Options, size: tuple[int, ...]) -> np.ndarray:
        view = {"size": size, "crop": None, "filter": "box", "replicates": 1}
        job = self._job(options.model_copy(update=view))
        job["seed"], job["transparent"] = PILOT_SEED, False
        return job

    def _job(self, options: Options) -> np.ndarray:
        job = np.zeros((), JOB)
        job["camera"] = camera_record(options.camera, options.size, self.origin)
        job["lights"], job["emitter_bounds"] = self.lights.address, self.lights.emitter_bounds
        job["medium"] = self._interiors.medium
        around = self._interiors.around(tuple(self._start_corners(options)[:8].mean(axis=0)))
        job["interior_count"], job["interiors"][: len(around)] = len(around), around
        job["has_background"] = self.lights.has_background or self._interiors.emits
        job["has_solid_panes"] = (self._surfaces.objects["pane"] == SOLID).any()
        if self.packed.features.bsdf.dispersive:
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
            job[name] = min(getattr(options, name) or 0, FAR)
        job["transparent"] = Composite.of(self._scene, options).is_clear
        if (keys := self._camera_keys(options)) is not None:
            job["camera_segments"] = len(keys) - 1
            job["camera_keys"][: len(keys)] = keys - np.outer([0, 0, 0, 1], self.origin)
        return job

    def _camera_keys(self, options: Options) -> np.ndarray | None:
        if self._keys[0] is not options.camera or self._keys[1] != options.shutter:
            self._keys = options.camera, options.shutter, camera_keys(options.camera, options.shutter)
        return self._keys[2]
