"""From a scene and options to a path-traced image."""

import math
from collections.abc import Callable
from contextlib import closing
from time import perf_counter
from typing import Any

import numpy as np

from pathtracer.device.camera import camera_record
from pathtracer.device.pack import pack_surfaces
from pathtracer.device.pack_bvh import with_bvh
from pathtracer.film.accuracy import relative_error
from pathtracer.film.film import MEDIA_OVERFLOWS, NON_FINITE, PATHS, Film
from pathtracer.film.filters import filter_quantiles, filter_tails
from pathtracer.film.image import Image
from pathtracer.film.store import SumStore
from pathtracer.film.sums import REPLICATES
from pathtracer.geometry.binary_tree import compile_builder
from pathtracer.jobs.options import Options
from pathtracer.jobs.stopping import Rounds, Stop
from pathtracer.jobs.stopwatch import Stopwatch
from pathtracer.lights.pack import pack_lights
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES
from pathtracer.trace.exposure import Exposure
from pathtracer.trace.job import JOB, STRATEGIES, seed_words
from pathtracer.trace.launch import compile_kernel
from pathtracer.trace.layers import trace_layers
from pathtracer.trace.media import MAX_DEPTH, media_around
from pathtracer.trace.pilot import SEED as PILOT_SEED
from pathtracer.trace.pilot import learn, pilot_size
from pathtracer.trace.plan import Plan

_COUNTED = {
    NON_FINITE: "samples were not finite and count as black, so the image is too dark where they fell",
    MEDIA_OVERFLOWS: f"times, a path was inside more than {MAX_DEPTH} solids, "
    "and its refraction may be wrong; is there glass that is not closed?",
}


class Tracer:
    def __init__(self, scene: Scene, watch: Stopwatch) -> None:
        self._scene, self._watch = scene, watch
        with watch.timing("compile"):
            compile_builder()
        with watch.timing("build"):
            packed = with_bvh(pack_surfaces(scene))
            self._lights = pack_lights(scene, packed)
            self.arrays, self._plain = packed.upload(), Plan.plain()
        self._learned: tuple[bytes, Plan] | None = None
        self._origin, self._material_addresses = packed.surfaces.origin, packed.surfaces.objects["material"]

    def render(self, options: Options, progress: Callable[[float], None]) -> Image:
        """The image's metadata has only what the tracer alone knows."""
        job, (_, _, width, height) = self._job(options), options.window
        with self._watch.timing("compile"):
            compile_kernel(self.arrays, job, self._plain)
            layers = trace_layers(self.arrays, job, width * height if options.aovs else 0)
        progress(0)
        with self._watch.timing("render"), closing(SumStore(4)) as store:
            traced = Film(width * height, 4, options.first_sample, store if options.stops_early else None)
            started, plan = perf_counter(), self._plan(options)
            stop = Rounds(traced, options).expose(Exposure(self.arrays, job, plan), progress, started)
        progress(1)
        rgba, metadata = traced.mean.reshape(height, width, 4), _metadata(options, traced, stop)
        return Image(
            rgb=rgba[:, :, :3].copy(),
            alpha=rgba[:, :, 3].copy(),
            stderr=traced.stderr.reshape(height, width, 3),
            aovs={name: layers.reshape(height, width)[name].copy() for name in options.aovs},
            metadata=metadata,
        )

    def _plan(self, options: Options) -> Plan:
        """The last one is kept, for further seeds and samples of the same view."""
        if not options.has_pilot:
            return self._plain
        view = {"size": pilot_size(options.size), "crop": None, "filter": "box", "transparent": False}
        job = self._job(options.model_copy(update=view))
        job["seed"] = PILOT_SEED
        if self._learned is None or self._learned[0] != job.tobytes():
            self._learned = job.tobytes(), learn(self.arrays, job, self._plain)
        return self._learned[1]

    def _job(self, options: Options) -> np.ndarray:
        job = np.zeros((), JOB)
        job["camera"] = camera_record(options.camera, options.size, self._origin)
        job["media"] = media_around(self._scene, options.camera, self._material_addresses)
        job["lights"], job["corner"], job["width"] = self._lights, options.window[:2], options.window[2]
        job["seed"] = seed_words(options.seed)
        job["max_bounces"] = MAX_SAMPLES if options.max_bounces is None else options.max_bounces
        job["strategy"], job["transparent"] = STRATEGIES.index(options.strategy), options.transparent
        job["filter"], job["shadows"] = filter_quantiles(options.filter), options.shadows
        job["last_pixel"] = np.subtract(options.size, 1)
        if options.clip_filter:
            job["filter_tails"] = filter_tails(options.filter)
        job["independent"] = options.sampler == "independent"
        return job


def _metadata(options: Options, traced: Film, stop: Stop) -> dict[str, Any]:
    counters, error = traced.tally, relative_error(traced.mean[:, :3], traced.stderr)
    notes = [f"{counters[index]} {text}" for index, text in _COUNTED.items() if counters[index]]
    if options.target_error is not None and stop != "target_error":
        notes.append(
            f"stopped by {stop.replace('_', ' ')} at {traced.samples.min()} samples "
            f"and a relative error of {error:.3g}, before the target of {options.target_error:g} was established"
        )
    elif stop == "target_error" and not traced.mean[:, :3].any():
        notes.append(
            "no sample found any light, so an error of zero says nothing; is the image meant to be black?"
        )
    return options.model_dump(mode="json", exclude={"aovs"}) | {
        "renderer": "path",
        "spp": int(traced.samples.min()),
        "pilot": options.has_pilot,
        "paths_per_sample": float(counters[PATHS] / traced.samples.sum()),
        "stopped_by": stop,
        "relative_error": error if math.isfinite(error) else None,
        "replicates": min(REPLICATES, int(traced.samples.min())),
        "non_finite_samples": int(counters[NON_FINITE]),
        "warnings": notes,
    }
