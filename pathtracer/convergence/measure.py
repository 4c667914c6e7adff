"""`converge`."""

import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from pathtracer.comparison.frame import Frame, Source, load_frame
from pathtracer.convergence.curve import Curve, fit_curve, measure_point
from pathtracer.convergence.result import Convergence
from pathtracer.errors import InputError
from pathtracer.jobs import options as job_options
from pathtracer.scene.base import Description
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import MAX_SAMPLES

Render = Callable[[int, int], Source]  # of the samples per pixel and the seed
Subject = job_options.Source | Render

DEFAULT_HEIGHT = 64
_LEAST_SAMPLES = 16
_SEEDS_OF_A_SEED = 2**20
_SEED_MODULUS = 2**31 - 1  # a prime, and small enough for any renderer
_SETUP = ("device", "threads")


class _Plan(Description):
    spp: tuple[Annotated[int, Field(ge=1, le=MAX_SAMPLES)], ...]
    runs: Annotated[int, Field(ge=4, le=1024)]
    seed: Annotated[int, Field(ge=0, lt=2**64)]

    @field_validator("spp", mode="before")
    @classmethod
    def _doublings(cls, spp: Any) -> Any:
        """With very few samples Sobol points are nearly independent ones, so those come only for lack of others."""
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
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Convergence:
    """Measure how the error falls with the samples: of our tracer on a scene, or of any `subject(spp, seed)`.

    `spp` is the most samples, reached by doubling, or a list of counts. Each count is rendered `runs` times.
    A scene gets a curve for each integrator, strategy and sampler, and takes the other options of `render`.
    Without a `reference`, one is rendered with the default method and the scene's own bounce limit.
    """
    plan, show = _Plan(spp=spp, runs=runs, seed=seed), progress or (lambda fraction: None)
    truth = None if reference is None else _checked(load_frame(reference, "reference"))
    if not callable(subject):
        return _converge_scene(
            subject, truth, plan, _methods(integrators, strategies, samplers), show, options
        )
    if truth is None or options:
        raise InputError("a function to measure needs a reference, and takes none of the options of a scene")
    curves = _curves({getattr(subject, "__name__", "renderer"): subject}, truth, plan, show)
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
    source: job_options.Source,
    truth: Frame | None,
    plan: _Plan,
    methods: dict[str, dict[str, Any]],
    progress: Callable[[float], None],
    options: dict[str, Any],
) -> Convergence:
    strict, setup = (
        options.pop("strict", False),
        {name: options.pop(name) for name in _SETUP if name in options},
    )
    scene = job_options.prepare(source, options.pop("env", None), strict)
    options["size"] = options.get("size") or _default_size(scene, options, truth)
    for name in options.keys() & {"integrator", "strategy", "sampler", "target_error", "time_limit"}:
        raise InputError(
            f"{name}: is not an option of converge, which takes integrators, strategies and samplers"
        )
    for method in methods.values():
        job_options.resolve_options(scene, options | method)

    from pathtracer.jobs.renderer import Renderer

    with Renderer(scene, strict=strict, **setup) as renderer:

        def render(method: dict[str, Any], spp: int, seed: int) -> Source:
            return renderer.render(**options | method, spp=spp, seed=seed)

        render({}, 1, 0)  # so that no point's time includes compiling
        share = 0 if truth else 1 / (1 + len(methods) * sum(plan.spp) / plan.spp[-1])
        if truth is None:
            exact = {"max_bounces": None, "progress": lambda fraction: progress(share * fraction)}
            image = render(
                exact, min(plan.runs * plan.spp[-1], MAX_SAMPLES), _seed(plan, _SEEDS_OF_A_SEED - 1)
            )
            truth = load_frame(image, "reference")
        subjects: dict[str, Render] = {name: partial(render, method) for name, method in methods.items()}
        curves = _curves(subjects, truth, plan, lambda fraction: progress(share + (1 - share) * fraction))
    return Convergence(curves, truth)


def _default_size(scene: Scene, options: dict[str, Any], truth: Frame | None) -> tuple[int, int]:
    if truth and not options.get("crop"):
        return truth.rgb.shape[1], truth.rgb.shape[0]
    width, height = job_options.resolve_options(scene, options).size
    if options.get("crop") or height <= DEFAULT_HEIGHT:
        return width, height
    return max(1, round(width * DEFAULT_HEIGHT / height)), DEFAULT_HEIGHT


def _seed(plan: _Plan, index: int) -> int:
    """Each render has its own. They start at 1, since a reference from elsewhere most likely had 0."""
    return (plan.seed * _SEEDS_OF_A_SEED + 1 + index) % _SEED_MODULUS


def _curves(
    subjects: dict[str, Render], truth: Frame, plan: _Plan, progress: Callable[[float], None]
) -> list[Curve]:
    curves, done = [], 0
    progress(0)
    for name, render in subjects.items():
        measured = []
        for step, spp in enumerate(plan.spp):
            frames, seconds = [], []
            for run in range(plan.runs):
                started = time.perf_counter()
                image = render(spp, _seed(plan, step * plan.runs + run))
                seconds.append(time.perf_counter() - started)
                frames.append(_checked(load_frame(image, f"{name} at {spp} samples"), truth))
                done += spp
                progress(done / (len(subjects) * plan.runs * sum(plan.spp)))
            measured.append(measure_point(spp, sorted(seconds)[plan.runs // 2], frames, truth))
        curves.append(fit_curve(name, measured))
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
