"""Finds which objects cover each pixel, from the same camera rays that the render's paths begin with."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.compute.arrays import filled, upload
from pathtracer.film.composite import Composite
from pathtracer.film.cryptomatte import Coverage, crypto_layers
from pathtracer.integrator.host.sampling_plan import EARLY_SAMPLES, SamplingPlan
from pathtracer.integrator.probes.coverage import EVEN_IF_CLEAR, RAYS_IN_LAUNCH, objects_met
from pathtracer.options.path import Options
from pathtracer.packed.features import MediaFeatures, PathFeatures
from pathtracer.packed.layout import PackedScene
from pathtracer.scene.camera import lens_distortion
from pathtracer.scene.scene import Scene

# Only the first samples are followed. A render that stops by its error or its time may never take many.
_MOST_SAMPLES, _MOST_SAMPLES_IF_UNKNOWN = 1024, 256


def traced_cryptomatte(
    scene: Scene,
    packed: PackedScene,
    job: np.ndarray,
    plan_for: Callable[[int], SamplingPlan],
    options: Options,
) -> dict[str, np.ndarray]:
    """Returns the layers. `packed`, `job` and `plan_for` are those of the render."""
    is_distorted = lens_distortion(options.camera) is not None
    paths = PathFeatures(moving_camera=bool(job["camera_segments"]), distorted=is_distorted)
    packed = packed.for_paths(paths, MediaFeatures())
    shown = _ShownObjects(scene, packed, job, options)
    samples = min(options.spp, _MOST_SAMPLES_IF_UNKNOWN if options.stops_early else _MOST_SAMPLES)
    first, end = options.first_sample, options.first_sample + samples
    spans = [
        span
        for span in (range(first, min(end, EARLY_SAMPLES)), range(max(first, EARLY_SAMPLES), end))
        if span
    ]

    def coverage(run: range) -> Iterator[Coverage]:
        for span in spans:
            job["first_sample"] = span.start
            counts = plan_for(span.start).budget(job, run.start, len(run))["paths"]
            for paths in np.unique(counts).tolist():
                pixels = run.start + np.flatnonzero(counts == paths)
                step = RAYS_IN_LAUNCH // (len(span) * paths)
                for part in np.split(pixels, range(step, len(pixels), step)):
                    yield Coverage.of(part, shown(part, len(span), paths), 1 / (samples * paths))

    shape = options.window[:1:-1]
    pixels, step = range(math.prod(shape)), RAYS_IN_LAUNCH // samples
    return crypto_layers(
        scene, (Coverage.joined(coverage(pixels[start:][:step])) for start in pixels[::step]), shape
    )


class _ShownObjects:
    """Gives the index plus 1 of the object that each ray shows, or 0 where it shows the background.

    Against a clear background a medium has alpha too. So a ray that shows nothing counts for the first object that
    it finds filled with one, or else for the scene's own medium, whose number follows those of the objects.
    """

    def __init__(self, scene: Scene, packed: PackedScene, job: np.ndarray, options: Options) -> None:
        self._packed, self._job = packed, job
        composite = Composite.of(scene, options)
        copies = Copies(scene.objects)
        self._everything, self._numbers = filled(len(copies) + 1, 1), copies.numbers
        self._is_held_out = np.array(
            [False, *(item.holdout and composite.has_mattes for item in scene.objects)]
        )
        shows_media = composite.is_clear and options.integrator != "ao"
        is_filled = [
            shows_media and item.medium is not None and item.visible_to_camera and not item.holdout
            for item in scene.objects
        ]
        self._filled = upload(copies.table(is_filled, np.int32) * EVEN_IF_CLEAR) if any(is_filled) else None
        self._atmosphere = len(scene.objects) + 1 if shows_media and scene.medium is not None else 0

    def __call__(self, pixels: np.ndarray, samples: int, paths: int) -> np.ndarray:
        shown = self._numbers[objects_met(self._packed, self._job, pixels, samples, self._everything, paths)]
        if self._is_held_out.any():
            shown[self._is_held_out[shown]] = 0
        if self._filled is not None:
            filled = self._numbers[objects_met(self._packed, self._job, pixels, samples, self._filled, paths)]
            shown = np.where(shown, shown, filled)
        return np.where(shown, shown, self._atmosphere) if self._atmosphere else shown
