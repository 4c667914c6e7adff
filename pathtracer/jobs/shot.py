"""One path-traced image, from its first sample or its checkpoint to its last."""

import math
from collections.abc import Callable
from contextlib import closing
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.film.accuracy import relative_error
from pathtracer.film.denoise import denoiser
from pathtracer.film.film import MEDIA_OVERFLOWS, NON_FINITE, PATHS, Film
from pathtracer.film.image import Image
from pathtracer.film.layers import DENOISED, LIGHT_LAYERS, SAMPLES
from pathtracer.film.provenance import Provenance, State, sample_counts
from pathtracer.film.saved import restore, save_with_sums
from pathtracer.film.store import SumStore
from pathtracer.jobs.checkpoint import INTERRUPTED, Checkpoint
from pathtracer.jobs.options import Options
from pathtracer.jobs.pace import Pace
from pathtracer.jobs.signals import held_signals
from pathtracer.jobs.stopping import Exposes, Rounds
from pathtracer.jobs.stopwatch import Stopwatch
from pathtracer.scene.memory import check_memory
from pathtracer.scene.solids import MAX_DEPTH

ASKED_SECONDS, UNASKED_SECONDS = 1, 120  # between checkpoints, at the least
_COUNTED = {
    NON_FINITE: "samples were not finite and count as black, so the image is too dark where they fell",
    MEDIA_OVERFLOWS: f"times, a path was inside more than {MAX_DEPTH} solids, "
    "and its refraction may be wrong; is there glass that is not closed?",
}


class Traces(Protocol):
    """A `Tracer`, here or on a cluster."""

    def compile(self, options: Options) -> None: ...
    def layers(self, options: Options) -> dict[str, np.ndarray]: ...
    def guides(self, options: Options) -> list[np.ndarray]: ...
    def exposure(self, options: Options) -> Exposes: ...


class Shot:
    """Refuses what it must when it is made, before a scene is packed.

    `facts` is the metadata that the options do not give. `warn` hears of each warning that it adds to them.
    """

    def __init__(
        self, options: Options, facts: dict[str, Any], checkpoint: Checkpoint, warn: Callable[[str], None]
    ) -> None:
        self._checkpoint, self._warn, self._warnings = checkpoint, warn, list(facts["warnings"])
        self._facts = options.model_dump(mode="json", exclude={"aovs"}) | facts
        self._facts |= {"renderer": "path", "pilot": options.has_pilot}
        self._channels, self._shape = options.channels, options.window[:1:-1]
        check_memory(
            math.prod(self._shape) * 8 * (self._channels + 2), "an image of {}x{}".format(*options.window[2:])
        )
        self._denoise = denoiser() if options.denoise else None
        self._earlier = checkpoint.earlier(Provenance(**self._facts), options)
        self._options = self._going_on(options) if checkpoint.source else options
        self._layers: dict[str, np.ndarray] = {}

    def _going_on(self, options: Options) -> Options:
        checkpoint = self._checkpoint
        if self._earlier is None:
            self.note(f"there is no {checkpoint.source} to resume, so the render starts at its first sample")
            return options
        image, made = self._earlier
        checkpoint.resumed_samples, checkpoint.asked = (
            made.spp,
            checkpoint.asked or bool(made.state and made.state.asked),
        )
        for key in "version", "device":
            if getattr(made, key) != self._facts[key]:
                self.note(
                    f"the resumed samples are from {key} {getattr(made, key)}, and the rest from {self._facts[key]}; "
                    "the image agrees with an unbroken render only statistically"
                )
        with located(checkpoint.source):
            most = int(sample_counts(image).max())
        if most > options.spp:
            self.note(
                f"{checkpoint.source} already has {most} samples, more than {options.spp}; they are kept"
            )
        return options.replace(spp=max(options.spp, most), replicates=made.max_replicates)

    def take(
        self, tracer: Traces, watch: Stopwatch, progress: Callable[[float], None], keeps_sums: bool
    ) -> Image:
        """`keeps_sums` is for a tracer that gives a pixel its samples in several parts."""
        options, checkpoint = self._options, self._checkpoint
        tracer.compile(options)
        progress(0)
        folder = checkpoint.path and checkpoint.path.resolve().parent
        with closing(SumStore(self._channels, options.max_replicates, folder)) as store:
            keeps_sums = keeps_sums or options.stops_early or bool(checkpoint.path or self._earlier)
            film = Film(
                math.prod(self._shape),
                self._channels,
                options.max_replicates,
                options.first_sample,
                store if keeps_sums else None,
            )
            rounds = Rounds(film, options, self._restore(film))
            with watch.timing("render"):
                self._layers = tracer.layers(options)
                stop = self._expose(tracer, film, rounds, progress)
            image = self._image(film, stop, self._closing_notes(film, stop))
            for message in image.metadata["warnings"][len(self._warnings) :]:
                self._warn(message)
            if self._denoise:
                with watch.timing("render"):  # guides that are sharp would undo a lens's blur
                    guides = [] if options.camera.lens_radius else tracer.guides(options)
                    image.aovs[DENOISED] = self._denoise(image.rgb, *guides)
            if checkpoint.path and checkpoint.asked:
                with held_signals():
                    self._save(image, film, rounds)
        progress(1)
        return image

    def _restore(self, film: Film) -> int | None:
        """Returns the goal of the round that was under way."""
        if self._earlier is None or self._checkpoint.source is None:
            return None
        (image, made), self._earlier = self._earlier, None
        with located(self._checkpoint.source):
            restore(film, self._checkpoint.source, image, made)
        return made.state.goal if made.state else None

    def _expose(self, tracer: Traces, film: Film, rounds: Rounds, progress: Callable[[float], None]) -> str:
        if film.samples.min() == self._options.spp:
            return "spp"
        started, exposure = perf_counter(), tracer.exposure(self._options)
        if self._checkpoint.path is None:
            return rounds.expose(exposure, progress, started)
        pace, saved = Pace(ASKED_SECONDS if self._checkpoint.asked else UNASKED_SECONDS), film.samples.sum()

        def save() -> None:
            nonlocal saved
            if film.samples.sum() > saved:
                with pace.saving():
                    self._save(
                        self._image(film, INTERRUPTED, self._closing_notes(film, INTERRUPTED)), film, rounds
                    )
                saved = film.samples.sum()

        with held_signals() as check:

            def between_launches(fraction: float) -> None:
                check()
                progress(fraction)
                if pace.is_due:
                    try:
                        save()
                    except InputError as error:  # the render is worth more than its checkpoint
                        self._warn(f"no checkpoint was saved: {error}")

            try:
                return rounds.expose(exposure, between_launches, started)
            except BaseException:
                if film.is_whole:
                    save()
                raise

    def _save(self, image: Image, film: Film, rounds: Rounds) -> None:
        checkpoint, (_, overflows, paths) = self._checkpoint, film.tally.tolist()
        assert checkpoint.path
        state = State(goal=rounds.goal, paths=paths, media_overflows=overflows, asked=checkpoint.asked)
        with located(checkpoint.path):
            save_with_sums(checkpoint.path, image, {"state": state.model_dump()}, film)
        checkpoint.saved = image

    def _image(self, film: Film, stop: str, notes: list[str]) -> Image:
        planes = film.mean.reshape(*self._shape, -1)
        rgb, stderr, spp = (
            planes[..., :3].copy(),
            film.stderr.reshape(*self._shape, 3),
            int(film.samples.min()),
        )
        aovs = dict(self._layers)
        for index, name in enumerate(LIGHT_LAYERS if self._options.splits_light else ()):
            aovs[name] = planes[..., 4 + 3 * index : 7 + 3 * index].copy()
        if film.samples.max() > spp:
            aovs[SAMPLES] = film.samples.reshape(self._shape).astype(np.uint32)
        error = relative_error(rgb, stderr)
        metadata = self._facts | {
            "spp": spp,
            "paths_per_sample": float(film.tally[PATHS] / film.samples.sum()),
            "stopped_by": stop,
            "relative_error": error if math.isfinite(error) else None,
            "replicates": min(film.replicates, spp),
            "max_replicates": film.replicates,
            "non_finite_samples": int(film.tally[NON_FINITE]),
            "warnings": self._warnings + notes,
        }
        return Image(rgb, planes[..., 3].copy(), stderr, aovs, metadata)

    def _closing_notes(self, film: Film, stop: str) -> list[str]:
        notes = [f"{film.tally[index]} {text}" for index, text in _COUNTED.items() if film.tally[index]]
        target, spp = self._options.target_error, film.samples.min()
        if stop == INTERRUPTED:
            notes.append(
                f"the render was not finished: {f'it has {spp} samples' if spp else 'pixels are missing'}"
            )
        elif target is not None and stop != "target_error":
            notes.append(
                f"stopped by {stop.replace('_', ' ')} at {spp} samples and a relative error of "
                f"{relative_error(film.mean[:, :3], film.stderr):.3g}, before the target of {target:g} was established"
            )
        elif stop == "target_error" and not film.mean[:, :3].any():
            notes.append(
                "no sample found any light, so an error of zero says nothing; is the image meant to be black?"
            )
        return notes

    def note(self, message: str) -> None:
        self._warnings.append(message)
        self._warn(message)
