"""Takes one path-traced image from its first sample or its checkpoint to its last."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pathtracer.analysis.solids import MAX_DEPTH
from pathtracer.errors import InputError, located, warn
from pathtracer.film.accuracy import image_error
from pathtracer.film.channels import UNSHADOWED, Channels
from pathtracer.film.composite import Composite, Compositor
from pathtracer.film.denoise import denoiser
from pathtracer.film.exr_space import ExrSpace, exr_space
from pathtracer.film.film import INTERIOR_OVERFLOWS, NON_FINITE, PATHS, Film
from pathtracer.film.image import Image
from pathtracer.film.provenance import Provenance, State, sample_counts
from pathtracer.film.saved import restore, save_with_sums
from pathtracer.film.store import SumStore
from pathtracer.options.aovs import COLOR, SHADOW_CATCHER
from pathtracer.options.path import Options
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.checkpoint import Checkpoint, File, ResumeError
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.developing import developed
from pathtracer.rendering.integrator_choice import choose_integrator
from pathtracer.rendering.outputs import rescued
from pathtracer.rendering.preview import Preview, PreviewChoice
from pathtracer.rendering.scheduler import SampleScheduler
from pathtracer.rendering.signals import held_signals
from pathtracer.rendering.unfinished import INTERRUPTED
from pathtracer.util.atomic import check_not_inputs
from pathtracer.util.memory import check_memory
from pathtracer.util.timing import CheckpointTimer

if TYPE_CHECKING:
    from pathtracer.cluster.tracer import ClusterTracer
    from pathtracer.rendering.tracer import Tracer

Progress = Callable[[float], None]
ASKED_SECONDS, UNASKED_SECONDS = 1, 120  # At least so much time passes between checkpoints.
_KEPT_ON_RESUMING = ("photon_share", "photon_pixels", "released_hash")
_COUNTED = {
    NON_FINITE: "samples were not finite and count as black, so the image is too dark where they fell",
    INTERIOR_OVERFLOWS: f"times, a path was inside more than {MAX_DEPTH} solids, "
    "and its refraction may be wrong; is there glass that is not closed?",
}


class RenderSession:
    """One render. Bad options and the checkpoint of another render are refused here, before the scene is packed.

    `header` is the metadata that the options do not give. `space` is that in which the image will be saved; by
    default, that of the file which it goes on from.
    """

    def __init__(
        self,
        context: SceneContext,
        options: Options,
        header: dict[str, Any],
        checkpoint: Checkpoint,
        preview: Preview | None = None,
        space: ExrSpace | None = None,
    ) -> None:
        self._preview, self._composite = preview, Composite.of(context.scene, options)
        self._context, self._checkpoint = context, checkpoint
        check_not_inputs([checkpoint.path, preview.path if preview else None], context.scene.files)
        self._warnings = list(header["warnings"])
        self._header = options.model_dump(mode="json", exclude={"aovs"}) | header
        self._header |= {"renderer": "path", "pilot": options.has_pilot}
        if self._composite.has_mattes or self._composite.has_backdrop:
            self._header["composite"] = True
        self._channels = Channels(options.splits_light, self._composite.has_mattes, self._composite.is_clear)
        self._shape = options.window[:1:-1]
        # A pixel has its count of samples, its errors, and its means in both the film and the image.
        check_memory(
            math.prod(self._shape)
            * (4 + self._channels.varying.itemsize + 2 * self._channels.record.itemsize),
            "an image of {}x{}".format(*options.window[2:]),
        )
        self._denoise = denoiser(context.device) if options.denoise else None
        self._earlier = checkpoint.earlier(
            Provenance(**self._header), options, partial(context.has_released_hash, options)
        )
        self._options = self._resumed(options) if checkpoint.resume else options
        conversion = self._earlier[0].conversion if self._earlier else None
        self._space = space or (conversion.space if conversion else None)
        self._aovs: dict[str, np.ndarray] = {}

    @classmethod
    def of(
        cls,
        context: SceneContext,
        checkpoint: File | Checkpoint | None = None,
        resume: File | bool = False,
        preview: PreviewChoice = None,
        color_space: str | ExrSpace | None = None,
        **given: Any,
    ) -> Self:
        """Makes a session from the keywords of `Renderer.render`."""
        options = resolve_options(context.scene, given)
        problems = []
        if options.strategy == "bsdf" and not all(light.has_size for light in context.scene.lights):
            problems.append("BSDF sampling alone cannot find lights of zero size, so their light is missing")
        if options.shutter and not (context.scene.has_motion or options.camera.motion):
            problems.append("nothing has a motion, so the shutter changes nothing")
        follows_light = options.integrator != "ao"
        header = context.header(options, given.get("camera"), problems * follows_light, follows_light)
        shown = Preview(preview) if preview else None
        return cls(context, options, header, Checkpoint.of(checkpoint, resume), shown, exr_space(color_space))

    def _resumed(self, options: Options) -> Options:
        checkpoint = self._checkpoint
        if self._earlier is None:
            wanted = checkpoint.path if checkpoint.resume is True else checkpoint.resume
            self.note(f"there is no {wanted} to resume, so the render starts at its first sample")
            return options
        image, made = self._earlier
        checkpoint.resumed_samples = made.spp
        checkpoint.asked |= bool(made.state and made.state.asked)
        for key in "version", "device":
            if getattr(made, key) != self._header[key]:
                self.note(
                    f"the resumed samples are from {key} {getattr(made, key)}, and the rest from {self._header[key]}; "
                    "the image agrees with an unbroken render only statistically"
                )
        most = int(sample_counts(image).max())
        if most > options.spp:
            self.note(
                f"{checkpoint.source} already has {most} samples, more than {options.spp}; they are kept"
            )
        self._header |= {key: image.metadata[key] for key in _KEPT_ON_RESUMING if key in image.metadata}
        if made.integrator == "photon" and image.metadata.get("missing_paths"):
            self._header["missing_paths"] = True
            self.note(
                "the resumed samples lack light that no path could find, so the image stays too dark there"
            )
        if self._composite.has_catchers and SHADOW_CATCHER not in image.aovs:
            self.note("the resumed samples have a grey shadow, whose noise the standard error may leave out")
        if made.scene_hash != self._header["scene_hash"]:
            self._header["released_hash"] = made.scene_hash
        return options.replace(
            spp=max(options.spp, most), replicates=made.max_replicates, integrator=made.integrator
        )

    def run(self, progress: Progress | None, tracer: "Tracer | ClusterTracer | None" = None) -> Image:
        checkpoint = self._checkpoint
        watch = self._context.watch
        progress = progress or (lambda fraction: None)
        tracer = tracer or self._tracer()
        self._warnings += self._context.report(tracer.packing_warnings(self._options))
        options, found, problems = choose_integrator(tracer, self._options)
        self._options, self._header = options, self._header | found
        self._warnings += self._context.report(problems)
        progress(0)
        folder = checkpoint.path and checkpoint.path.resolve().parent
        with closing(
            SumStore(self._channels, options.max_replicates, folder, math.prod(self._shape))
        ) as store:
            film = self._new_film(store)
            scheduler = SampleScheduler(film, options, self._restore(film))
            with watch.timing("render"):
                self._aovs = tracer.aovs(options) if options.aovs else {}
                if options.annotate:
                    self._header["annotations"] = tracer.annotations(options)
                if film.samples.min() < options.spp:
                    started = perf_counter()
                    launcher = tracer.launcher(options)
                    with self._checkpointing(film, scheduler, progress) as report:
                        for goal in scheduler.goals(lambda: launcher.rate, started):
                            launcher.advance(film, goal, partial(self._gained, film, scheduler, report))
            image = self._finished(film, scheduler, tracer)
            for message in image.metadata["warnings"][len(self._warnings) :]:
                warn(message)
            if checkpoint.path and checkpoint.asked:
                with held_signals():
                    self._save(image, film, scheduler, is_last=True, is_final=True)
                    if checkpoint.saved is image:
                        checkpoint.discard(kept=[])
        if self._preview:
            self._preview.show(lambda: image)
        progress(1)
        return image

    def _gained(self, film: Film, scheduler: SampleScheduler, report: Progress, samples: int) -> None:
        report(scheduler.count(samples))
        if self._preview and self._preview.is_due and film.samples.any():
            self._preview.show(lambda: self._image(film, INTERRUPTED))

    def _finished(self, film: Film, scheduler: SampleScheduler, tracer: "Tracer | ClusterTracer") -> Image:
        """Makes the final image. The samples are saved first if strict mode refuses them or the denoiser might fail."""
        options, stop = self._options, scheduler.stopped_by
        refusals = self._counted(film) if self._context.strict else []
        if self._checkpoint.path and (refusals or self._denoise):
            with held_signals():
                self._save(self._image(film, stop), film, scheduler, is_last=False)
        self._context.report(refusals)
        with self._context.watch.timing("render"):
            if not self._denoise:
                return self._image(film, stop)
            try:
                return self._image(film, stop, tracer.guides(options.replace(spp=int(film.samples.min()))))
            except Exception as error:
                if self._checkpoint.saved:
                    raise
                self._warnings += self._context.report([f"the image is not denoised: {error!r}"])
                return self._image(film, stop)

    def _tracer(self) -> "Tracer | ClusterTracer":
        context = self._context
        if not context.cluster:
            return context.tracer_for(self._options)
        from pathtracer.cluster.tracer import ClusterTracer

        return ClusterTracer(context.cluster, context.scene, context.watch, self.note)

    def _new_film(self, store: SumStore) -> Film:
        """Makes a film, which keeps its exact sums only if a pixel may get its samples in several parts."""
        options = self._options
        in_parts = self._context.cluster or options.stops_early or self._checkpoint.path or self._earlier
        in_passes = self._preview or options.is_bidirectional
        pixels = math.prod(self._shape)
        return Film(
            pixels,
            self._channels,
            options.max_replicates,
            options.first_sample,
            store if in_parts or in_passes else None,
            Compositor(self._context.scene, options) if self._header.get("composite") else None,
            self._space,
        )

    def _restore(self, film: Film) -> int | None:
        """Fills the film from the earlier render, and returns the goal of the round that was under way."""
        if self._earlier is None or self._checkpoint.source is None:
            return None
        image, made = self._earlier
        self._earlier = None
        try:
            with located(self._checkpoint.source):
                restore(film, self._checkpoint.source, image, made)
        except InputError as error:
            raise ResumeError(str(error)) from None
        return made.state.goal if made.state else None

    @contextmanager
    def _checkpointing(
        self, film: Film, scheduler: SampleScheduler, progress: Progress
    ) -> Iterator[Progress]:
        """Yields a function to call between launches. The film is saved when that is due, and at any interruption."""
        if self._checkpoint.path is None:
            yield progress
            return
        timer = CheckpointTimer(ASKED_SECONDS if self._checkpoint.asked else UNASKED_SECONDS)
        saved = film.samples.sum()

        def save(is_last: bool) -> None:
            nonlocal saved
            if film.samples.sum() > saved:
                with timer.saving():
                    self._save(self._image(film, INTERRUPTED), film, scheduler, is_last)
                saved = film.samples.sum()

        with held_signals() as check:

            def between_launches(fraction: float) -> None:
                check()
                progress(fraction)
                if timer.is_due:
                    save(is_last=False)

            try:
                yield between_launches
            except BaseException:
                if film.is_whole:
                    save(is_last=True)
                raise

    def _save(
        self, image: Image, film: Film, scheduler: SampleScheduler, is_last: bool, is_final: bool = False
    ) -> None:
        """Saves the image with its sums, or failing that without them. A failure only warns, so the render goes on.

        No other save follows one that `is_last`. One that `is_final` holds the finished image.
        """
        checkpoint = self._checkpoint
        paths, overflows = film.tally[[PATHS, INTERIOR_OVERFLOWS]].tolist()
        assert checkpoint.path
        state = State(goal=scheduler.goal, paths=paths, media_overflows=overflows, asked=checkpoint.asked)
        path = None
        try:
            with located(checkpoint.path):
                path = checkpoint.destination(image, is_final)
                save_with_sums(path, image, {"state": state.model_dump()}, film)
        except InputError as error:
            try:
                if path is None:
                    raise
                image.save(path)
            except InputError:
                elsewhere = f"; {rescued(image.save, checkpoint.path)}" if is_last else ""
                warn(f"no checkpoint was saved: {error}{elsewhere}")
                return
            warn(
                f"{error}; the image is saved in {path} without its exact sums, and resumes to within rounding"
            )
        checkpoint.saved, checkpoint.saved_in = image, path

    def _image(self, film: Film, stop: str, guides: list[np.ndarray] | None = None) -> Image:
        """Makes an image of the film as it stands, and denoises it if `guides` are given."""
        if stop == "target_error" and self._header.get("missing_paths"):
            stop = "missing_light"
        denoise = partial(self._denoise, guides=guides) if self._denoise and guides else None
        # The film changes until it is finished.
        image = developed(film, self._context.scene, self._options, self._aovs, denoise, stop == INTERRUPTED)
        spp, error = int(film.samples.min()), image_error(*film.shown())
        metadata = self._header | {
            "spp": spp,
            "paths_per_sample": float(film.tally[PATHS] / film.samples.sum()),
            "stopped_by": stop,
            "relative_error": error if math.isfinite(error) else None,
            "replicates": min(film.replicates, spp),
            "max_replicates": film.replicates,
            "non_finite_samples": int(film.tally[NON_FINITE]),
            "warnings": self._warnings + self._closing_notes(film, stop),
        }
        return replace(image, metadata=metadata)

    def _counted(self, film: Film) -> list[str]:
        return [f"{film.tally[index]} {text}" for index, text in _COUNTED.items() if film.tally[index]]

    def _closing_notes(self, film: Film, stop: str) -> list[str]:
        notes = self._counted(film)
        target = self._options.target_error
        spp = film.samples.min()
        if stop == INTERRUPTED:
            notes.append(
                f"the render was not finished: {f'it has {spp} samples' if spp else 'pixels are missing'}"
            )
        elif stop == "missing_light":
            notes.append(
                f"the noise is below the target of {target:g}, but light is missing, so the error is not"
            )
        elif target is not None and stop != "target_error":
            notes.append(
                f"stopped by {stop.replace('_', ' ')} at {spp} samples and a relative error of "
                f"{image_error(*film.shown()):.3g}, "
                f"before the target of {target:g} was established"
            )
        elif stop == "target_error" and not any(
            film.mean[name].any() for name in (COLOR, *[UNSHADOWED] * self._composite.has_catchers)
        ):
            notes.append(
                "no sample found any light, so an error of zero says nothing; is the image meant to be black?"
            )
        return notes

    def note(self, message: str) -> None:
        self._warnings.append(message)
        warn(message)
