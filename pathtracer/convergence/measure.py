"""Renders a subject many times at rising counts of samples, for `converge`."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from pathtracer.comparison.verdict.frame import Frame, Source, load_frame
from pathtracer.convergence.curve import Curve, fit_curve, measure_point
from pathtracer.convergence.result import Convergence
from pathtracer.errors import InputError
from pathtracer.options import resolve
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.scene.base import Description
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES

Render = Callable[[int, int], Source]  # It takes the samples per pixel and the seed.
Subject = resolve.Source | Render

DEFAULT_HEIGHT = 64
_LEAST_SAMPLES = 16
# Each replicate skips this many samples. From a power of two on, Sobol points are as well stratified as from 0.
_SKIPPED = 2**16
_RENDERS_PER_SEED = 2**20
_SEED_MODULUS = 2**31 - 1  # It is prime, and small enough for any renderer's seed.
_SETUP = ("device", "threads")


class _Subject(NamedTuple):
    """A renderer to measure. Its pilot runs only once, but every run is charged its seconds and its paths a pixel."""

    render: Render
    pilot_seconds: float = 0
    pilot_paths: float = 0


class _Plan(Description):
    spp: tuple[Annotated[int, Field(ge=1, le=MAX_SAMPLES)], ...]
    runs: Annotated[int, Field(ge=4, le=1024)]
    seed: Annotated[int, Field(ge=0, lt=2**64)]

    @field_validator("spp", mode="before")
    @classmethod
    def _doublings(cls, spp: Any) -> Any:
        """Halves a count repeatedly. Counts below 16, where Sobol points gain little, only make up a list of three."""
        if not isinstance(spp, Integral):
            return spp
        counts = [int(spp) >> shift for shift in range(max(int(spp).bit_length(), 1))]
        return [count for rank, count in enumerate(counts) if count >= _LEAST_SAMPLES or rank < 3][::-1]

    @model_validator(mode="after")
    def _enough(self) -> Self:
        if len(self.spp) < 3 or sorted(set(self.spp)) != list(self.spp):
            raise ValueError(f"spp: a rate needs three or more rising counts, got {list(self.spp)}")
        return self


def converge(
    subject: Subject,
    reference: Source | None = None,
    *,
    spp: int | Sequence[int] = 256,
    runs: int = 8,
    seed: int = 0,
    integrators: Sequence[str] = ("path",),
    strategies: Sequence[str] = ("mis",),
    samplers: Sequence[str] = ("sobol",),
    pilot: bool | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Convergence:
    """Measure how the error falls with the samples: of our tracer on a scene, or of any `subject(spp, seed)`.

    `spp` is the most samples, reached by doubling, or a list of counts. Each count is rendered `runs` times.
    A scene gets a curve for each integrator, strategy and sampler, and takes the other options of `render`.
    The curves have a pilot if all of them can, unless `pilot` says otherwise.
    Without a `reference`, one is rendered with the default method and the scene's own bounce limit.
    """
    plan = _Plan(spp=spp, runs=runs, seed=seed)
    show = progress or (lambda fraction: None)
    truth = None if reference is None else _checked(load_frame(reference, "reference"))
    if not callable(subject):
        methods = _methods(integrators, strategies, samplers)
        return _converge_scene(subject, truth, plan, methods, show, options | {"pilot": pilot})
    if truth is None or options or pilot is not None:
        raise InputError("a function to measure needs a reference, and takes none of the options of a scene")
    curves = _curves({getattr(subject, "__name__", "renderer"): _Subject(subject)}, truth, plan, show)
    return Convergence(curves, truth)


def _methods(integrators: Any, strategies: Any, samplers: Any) -> dict[str, dict[str, Any]]:
    lists = ([names] if isinstance(names, str) else names for names in (integrators, strategies, samplers))
    methods = {}
    for integrator, strategy, sampler in itertools.product(*lists):
        strategy = None if integrator == "naive" else strategy
        name = "/".join(filter(None, [integrator, strategy, sampler]))
        methods[name] = {"integrator": integrator, "strategy": strategy, "sampler": sampler}
    if not methods:
        raise InputError("name at least one integrator, strategy and sampler")
    return methods


def _converge_scene(
    source: resolve.Source,
    truth: Frame | None,
    plan: _Plan,
    methods: dict[str, dict[str, Any]],
    progress: Callable[[float], None],
    options: dict[str, Any],
) -> Convergence:
    strict = options.pop("strict", False)
    setup = {name: options.pop(name) for name in _SETUP if name in options}
    scene = resolve.prepare(source, options.pop("env", None), strict, allow=options.pop("allow", None))
    options["size"] = options.get("size") or _default_size(scene, options, truth)
    for name in options.keys() & {"integrator", "strategy", "sampler", "target_error", "time_limit"}:
        raise InputError(
            f"{name}: is not an option of converge, which takes integrators, strategies and samplers"
        )
    resolved = {name: resolve.resolve_options(scene, options | method) for name, method in methods.items()}
    if options["pilot"] is None:
        options["pilot"] = all(each.has_pilot for each in resolved.values())
    view = next(iter(resolved.values()))
    # The first samples of a small image are taken without the whole pilot, which would bend the curve.
    options["first_sample"] = options.get("first_sample") or view.max_replicates * _SKIPPED

    from pathtracer.integrator.host.pilot import pilot_paths
    from pathtracer.rendering.renderer import Renderer

    with Renderer(PreparedScene(scene), strict=strict, **setup) as renderer:

        def render(method: dict[str, Any], spp: int, seed: int) -> Source:
            return renderer.render(**options | method, spp=spp, seed=seed)

        render({"pilot": False}, 1, 0)  # This compiles the kernels, so that no point's time includes that.
        subjects = {name: _Subject(partial(render, method)) for name, method in methods.items()}
        for name, (run, *_) in subjects.items():
            if options["pilot"] and resolved[name].has_pilot:
                seconds = max(_timed(run, 1, 0)[0] - _timed(run, 1, 0)[0], 0)
                subjects[name] = _Subject(run, seconds, pilot_paths(view.size) / math.prod(view.window[2:]))
        # This is the fraction of the work that rendering the reference takes.
        first = 0 if truth else 1 / (1 + len(methods) * sum(plan.spp) / plan.spp[-1])
        if truth is None:
            exact = {"max_bounces": None, "pilot": True, "replicates": None, "first_sample": 0}
            spp, seed = min(plan.runs * plan.spp[-1], MAX_SAMPLES), _seed(plan, _RENDERS_PER_SEED - 1)
            image = render(exact | {"progress": lambda fraction: progress(first * fraction)}, spp, seed)
            truth = load_frame(image, "reference")
        curves = _curves(subjects, truth, plan, lambda fraction: progress(first + (1 - first) * fraction))
    return Convergence(curves, truth)


def _default_size(scene: Scene, options: dict[str, Any], truth: Frame | None) -> tuple[int, int]:
    if truth and not options.get("crop"):
        return truth.rgb.shape[1], truth.rgb.shape[0]
    width, height = resolve.resolve_options(scene, options).size
    if options.get("crop") or height <= DEFAULT_HEIGHT:
        return width, height
    return max(1, round(width * DEFAULT_HEIGHT / height)), DEFAULT_HEIGHT


def _seed(plan: _Plan, index: int) -> int:
    """Gives each render its own seed. They start at 1, since a reference from elsewhere most likely had 0."""
    return (plan.seed * _RENDERS_PER_SEED + 1 + index) % _SEED_MODULUS


def _timed(render: Render, spp: int, seed: int) -> tuple[float, Source]:
    started = time.perf_counter()
    image = render(spp, seed)
    return time.perf_counter() - started, image


def _curves(
    subjects: dict[str, _Subject], truth: Frame, plan: _Plan, progress: Callable[[float], None]
) -> list[Curve]:
    curves = []
    done = 0
    progress(0)
    for name, subject in subjects.items():
        measured = []
        for step, spp in enumerate(plan.spp):
            frames, seconds = [], []
            for run in range(plan.runs):
                taken, image = _timed(subject.render, spp, _seed(plan, step * plan.runs + run))
                seconds.append(taken + subject.pilot_seconds)
                frames.append(_checked(load_frame(image, f"{name} at {spp} samples"), truth))
                done += spp
                progress(done / (len(subjects) * plan.runs * sum(plan.spp)))
            paths = spp * frames[0].image.metadata.get("paths_per_sample", 1) + subject.pilot_paths
            measured.append(measure_point(spp, paths, sorted(seconds)[plan.runs // 2], frames, truth))
        curves.append(fit_curve(name, measured, subject.pilot_paths > 0))
    return curves


def _checked(frame: Frame, truth: Frame | None = None) -> Frame:
    if truth and frame.rgb.shape != truth.rgb.shape:
        sizes = ["{1}x{0}".format(*each.rgb.shape) for each in (frame, truth)]
        raise InputError(f"{frame.name}: is {sizes[0]}, but the reference is {sizes[1]}")
    if frame.broken.any():
        raise InputError(f"{frame.name}: {frame.broken.sum()} pixels are not finite")
    if frame.levels:
        raise InputError(f"{frame.name}: is display-referred, which clips its noise; give linear floats")
    if not truth and frame.unknown_noise.any():
        raise InputError(f"{frame.name}: has too few samples for its noise to be known")
    return frame
