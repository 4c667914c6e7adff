"""A scene packed for the path tracer, with the features and the job that each render's options give it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.analysis.labels import in_parts, object_ids
from pathtracer.analysis.panes import SOLID
from pathtracer.analysis.sweep import Sweep, camera_keys
from pathtracer.compute.vectors import FAR
from pathtracer.errors import collecting_warnings
from pathtracer.film.composite import Composite
from pathtracer.film.filters import filter_quantiles, filter_tails
from pathtracer.geometry.binary_tree import compile_builder
from pathtracer.integrator.camera_paths import start_corners
from pathtracer.integrator.core.job import JOB, OPTIONS, STRATEGIES, seed_words
from pathtracer.integrator.glass.dispersion import spectrum_table
from pathtracer.integrator.host.interiors import SceneInteriors
from pathtracer.integrator.host.pilot import SEED as PILOT_SEED
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.lights.pack import pack_lights
from pathtracer.options.path import Options
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.camera import camera_record
from pathtracer.packed.features import MediaFeatures, PathFeatures
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import Traceable, with_bvh
from pathtracer.sampling.pairing import PAIRING
from pathtracer.scene.camera import lens_distortion
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES
from pathtracer.util.timing import Stopwatch


class TracedScene:
    """`sweeps` are those of the `SweptScene`, if the shutter is open."""

    path_source: Literal["camera", "texel"] = "camera"

    def __init__(
        self, scene: Scene, watch: Stopwatch, cache: BuildCache, sweeps: dict[int, Sweep] | None = None
    ) -> None:
        self.scene, self.watch = scene, watch
        self.copies = Copies(scene.objects)
        sweeps, count = sweeps or {}, len(self.copies)
        self.object_ids = self.copies.table(object_ids(scene), np.uint32)
        self.part_ids = self.copies.table(object_ids(in_parts(scene)), np.uint32)
        with watch.timing("compile"):
            compile_builder()
        with watch.timing("build"), collecting_warnings() as self._warnings:
            packed = with_bvh(
                pack_surfaces(scene, cache=cache), cache, {i: sweeps[i] for i in sweeps if i < count}
            )
            self.interiors = SceneInteriors(scene, packed.surfaces, sweeps)
            of_lights = {i - count: sweeps[i] for i in sweeps if i >= count}
            self.lights = pack_lights(scene, packed, cache, of_lights, self.interiors.glows)
            self.packed = self._upload(packed)
            self.plain_plan = SamplingPlan.plain(self.lights)
        self._keys: tuple[object, object, np.ndarray | None] = None, None, None
        self.traceable, self.surfaces, self.origin = packed, packed.surfaces, packed.surfaces.origin

    def _upload(self, packed: Traceable) -> PackedScene:
        return packed.upload(self.lights.features, self.interiors.voxels)

    def packing_warnings(self, options: Options) -> list[str]:
        return self._warnings

    def packed_for(self, options: Options) -> PackedScene:
        is_ao = options.integrator == "ao"
        paths = PathFeatures(
            source=self.path_source,
            visitor="occlusion" if is_ao else "lighting",
            moving_camera=self.camera_keys(options) is not None,
            distorted=lens_distortion(options.camera) is not None,
            probes_interior=not is_ao and self._probes_interior(options),
            bidirectional=options.is_bidirectional,
            light_aovs=options.splits_light,
            composited=Composite.of(self.scene, options).has_mattes,
            clamped=options.clamp is not None,
            smooth_terminator=options.smooth_terminator,
        )
        return self._for_paths(paths, MediaFeatures() if is_ao else self.interiors.features)

    def packed_for_guides(self, options: Options) -> PackedScene:
        paths = self.packed_for(options).features.paths
        guides = PathFeatures(visitor="guides", moving_camera=paths.moving_camera, distorted=paths.distorted)
        return self._for_paths(guides, MediaFeatures())

    def packed_for_light_paths(self) -> PackedScene:
        interiors = self.interiors
        paths = PathFeatures("light", "storing", probes_interior=interiors.may_hold_light_paths)
        media = replace(interiors.features, lit=False) if interiors.has_volumes else MediaFeatures()
        return self._for_paths(paths, media)

    def _for_paths(self, paths: PathFeatures, media: MediaFeatures) -> PackedScene:
        packed = self.packed.for_paths(paths, media)
        return packed._replace(heap=self.interiors.heap_for_probes) if paths.probes_interior else packed

    def _probes_interior(self, options: Options) -> bool:
        return self.interiors.differ_among(self._start_corners(options), options.camera.axes())

    def _start_corners(self, options: Options) -> np.ndarray:
        return start_corners(options.camera, options.size, self.camera_keys(options))

    def job_for_learning(self, options: Options, size: tuple[int, ...]) -> np.ndarray:
        view = {"size": size, "crop": None, "filter": "box", "replicates": 1}
        job = self.job(options.model_copy(update=view))
        job["seed"], job["transparent"] = PILOT_SEED, False
        return job

    def job(self, options: Options) -> np.ndarray:
        job = np.zeros((), JOB)
        job["camera"] = camera_record(options.camera, options.size, self.origin)
        job["lights"], job["emitter_bounds"] = self.lights.address, self.lights.emitter_bounds
        job["medium"] = self.interiors.medium
        around = self.interiors.around(tuple(self._start_corners(options)[:8].mean(axis=0)))
        job["interior_count"], job["interiors"][: len(around)] = len(around), around
        job["has_background"] = self.lights.has_background or self.interiors.emits
        job["has_solid_panes"] = (self.surfaces.objects["pane"] == SOLID).any()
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
        job["transparent"] = Composite.of(self.scene, options).is_clear
        if (keys := self.camera_keys(options)) is not None:
            job["camera_segments"] = len(keys) - 1
            job["camera_keys"][: len(keys)] = keys - np.outer([0, 0, 0, 1], self.origin)
        return job

    def camera_keys(self, options: Options) -> np.ndarray | None:
        if self._keys[0] is not options.camera or self._keys[1] != options.shutter:
            self._keys = options.camera, options.shutter, camera_keys(options.camera, options.shutter)
        return self._keys[2]
