"""`render`, `rasterize` and `Renderer`."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pathtracer import backend
from pathtracer.device.reuse import Reuse
from pathtracer.errors import DeviceError, InputError, PathtracerWarning
from pathtracer.film.image import FORMAT_VERSION, Image
from pathtracer.jobs.checkpoint import Checkpoint, File
from pathtracer.jobs.layers import name_tables
from pathtracer.jobs.options import Options, Source, prepare, resolve_options, resolve_raster_options
from pathtracer.jobs.shot import Shot
from pathtracer.jobs.stopwatch import Stopwatch
from pathtracer.scene import checks
from pathtracer.scene.camera import Camera
from pathtracer.scene.defaults import with_defaults
from pathtracer.scene.digest import scene_hash
from pathtracer.scene.displacement import displaced
from pathtracer.scene.scene import Scene
from pathtracer.version import __version__

if TYPE_CHECKING:
    from pathtracer.jobs.rasterizing import Rasterizer
    from pathtracer.jobs.tracing import Tracer

SETUP = ("device", "threads", "env", "strict", "scheduler", "displace")
Progress = Callable[[float], None]
_FRAMED = (
    "the scene has no camera and is framed automatically; "
    "to choose a view, place the model in a TOML scene or pass camera=Camera(...)"
)


class Renderer:
    """Packs a scene once, at the first render, for any number of them. Holds the device until closed.

    `env` (a file, a value, a colour or an `Environment`) replaces the scene's environment.
    With `strict`, anything in the scene that cannot be rendered as it asks is an error.
    `scheduler`, the address of a Dask scheduler or a `Client`, spreads each render over its workers.
    `displace` cuts each edge of a bump-mapped mesh into that many parts, and moves them by the map.
    """

    def __init__(
        self,
        scene: Source,
        *,
        device: str = "auto",
        threads: int | None = None,
        env: Any = None,
        strict: bool = False,
        scheduler: Any = None,
        displace: int = 0,
    ) -> None:
        self._displace = displace
        self._env, self._strict, self._watch, self._reuse = env, strict, Stopwatch(), Reuse()
        self._announced: set[str] = set()
        self._closed, self._cluster = False, None
        self._set_scene(scene)
        if scheduler is None:
            self._device = backend.acquire(self, device, threads)
        else:
            from pathtracer.jobs.cluster import Cluster

            self._cluster = Cluster(scheduler, self._scene, {"device": device, "threads": threads})
            self._device = self._cluster.device
        self._announce(list(self._device.warnings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the scene's arrays, and let other renderers choose another device."""
        self._closed, self._reuse = True, Reuse()
        self._forget()
        backend.release(self)
        if self._cluster:
            self._cluster.close()

    def update(self, scene: Source) -> None:
        """Render this scene from now on, to the same pixels as a new Renderer would.

        The BVH is kept unless a mesh has changed or an object that is not `movable` has moved.
        """
        self._set_scene(scene)

    def _set_scene(self, source: Source) -> None:
        scene = prepare(source, self._env, self._strict)
        moved, unmoved = displaced(scene, self._displace)
        complete, notices = with_defaults(moved)
        notices += unmoved
        notes = [
            *scene.warnings,
            *self._announce(notices),
            *self._report(list(checks.surface_warnings(complete))),
        ]
        self._scene, self._warnings = complete, notes
        self._forget()

    def _forget(self) -> None:
        for name in ("_tracer", "_rasterizer", "_missing_paths", "_hash"):
            vars(self).pop(name, None)

    @property
    def seconds(self) -> dict[str, float]:
        """The time spent so far to `compile`, `build` and `render`."""
        return dict(self._watch.seconds)

    def render(
        self,
        *,
        camera: Camera | str | int | None = None,
        size: tuple[int, int] | None = None,
        crop: tuple[int, int, int, int] | None = None,
        spp: int | None = None,
        seed: int = 0,
        first_sample: int = 0,
        max_bounces: int | None = None,
        filter: str | None = None,
        transparent: bool | None = None,
        target_error: float | None = None,
        time_limit: float | None = None,
        integrator: str = "path",
        ao_radius: float = 1,
        strategy: str | None = None,
        sampler: str = "sobol",
        pilot: bool = True,
        replicates: int | None = None,
        shadows: bool = True,
        aovs: Sequence[str] = (),
        motion_camera: Camera | str | int | None = None,
        denoise: bool = False,
        checkpoint: File | Checkpoint | None = None,
        resume: File | bool = False,
        progress: Progress | None = None,
    ) -> Image:
        """Path-trace one image. An option left at None takes the scene's setting.

        With `target_error` or `time_limit` (seconds) it samples until either is reached, or up to `spp` if given.
        `checkpoint` is an EXR file that gets the image and its exact sums: as the render goes, when it is
        interrupted, and at its end. `resume` is the file to go on from, or True for the checkpoint.
        `progress` is called with the finished fraction, from 0 (the kernels are compiled) to 1.
        """
        options = resolve_options(self._scene, locals())
        problems = []
        if options.strategy == "bsdf" and any(map(checks.has_no_size, self._scene.lights)):
            problems.append("BSDF sampling alone cannot find lights of zero size, so their light is missing")
        facts = self._facts([]) if options.integrator == "ao" else self._traced_facts(problems)
        facts = self._with_view(facts, options, camera)
        shot = Shot(options, facts, Checkpoint.of(checkpoint, resume), _warn)
        if not self._cluster:
            with backend.device_errors():
                return shot.take(self._tracer, self._watch, progress or _ignore, keeps_sums=False)
        from pathtracer.jobs.tiles import ClusterTracer

        tracer = ClusterTracer(self._cluster, self._scene, self._watch, shot.note)
        return shot.take(tracer, self._watch, progress or _ignore, keeps_sums=True)

    def rasterize(
        self,
        *,
        camera: Camera | str | int | None = None,
        size: tuple[int, int] | None = None,
        crop: tuple[int, int, int, int] | None = None,
        msaa: int = 1,
        shadows: bool = True,
        texture_filter: str = "anisotropic",
        transparent: bool | None = None,
        aovs: Sequence[str] = (),
        motion_camera: Camera | str | int | None = None,
        aa: str = "none",
        aa_samples: int = 16,
        previous_camera: Camera | str | int | None = None,
        shading: str = "phong",
        pipeline: str = "forward",
        shadow_filter: str = "pcf",
        shadow_taps: int | None = None,
        shadow_size: int = 2048,
        cascades: int = 0,
        ao: str = "none",
        ao_radius: float = 1,
        ao_samples: int = 64,
        harmonics: int = 0,
        transparency: str = "peeled",
        parallax: int = 0,
        skybox: int = 0,
        progress: Progress | None = None,
    ) -> Image:
        """Rasterize one image, with direct light only. Its `stderr` is None.

        The options from `aa` on choose real-time techniques, which docs/techniques.md describes.
        """
        options = resolve_raster_options(self._scene, locals())
        if self._cluster:
            raise InputError("only the path tracer runs on a cluster")
        problems = ["the rasterizer has no depth of field; the lens is a pinhole"] * (
            options.camera.lens_radius > 0
        )
        facts = self._with_view(self._facts(problems), options, camera)
        with backend.device_errors():
            image = self._rasterizer.render(options, progress or _ignore)
        for message in image.metadata["warnings"]:
            _warn(message)
        image.metadata.update(facts, warnings=facts["warnings"] + image.metadata["warnings"])
        return image

    # Each renderer's kernels are imported only if it is used.
    @cached_property
    def _tracer(self) -> "Tracer":
        from pathtracer.jobs.tracing import Tracer

        return Tracer(self._scene, self._watch, self._reuse)

    @cached_property
    def _rasterizer(self) -> "Rasterizer":
        from pathtracer.jobs.rasterizing import Rasterizer

        return Rasterizer(self._scene, self._watch)

    @cached_property
    def _missing_paths(self) -> str | None:
        return checks.missing_paths(self._scene)

    @cached_property
    def _hash(self) -> str:
        return scene_hash(self._scene)

    def _facts(self, problems: list[str]) -> dict[str, Any]:
        """The metadata that is known before the render."""
        if self._closed:
            raise DeviceError("this Renderer is closed")
        return {
            "version": __version__,
            "format_version": FORMAT_VERSION,
            "scene_hash": self._hash,
            "device": self._device.name,
            "fast_math": self._device.fast_math,
            "warnings": [*self._warnings, *self._device.warnings, *self._report(problems)],
        }

    def _traced_facts(self, problems: list[str]) -> dict[str, Any]:
        missing = [self._missing_paths] if self._missing_paths else []
        return self._facts(missing + problems) | {"missing_paths": bool(missing)}

    def _with_view(self, facts: dict[str, Any], options: Options, camera: object) -> dict[str, Any]:
        framed = self._announce([_FRAMED] * (camera is None and not self._scene.cameras))
        return facts | name_tables(self._scene, options) | {"warnings": facts["warnings"] + framed}

    def _report(self, problems: list[str]) -> list[str]:
        if problems and self._strict:
            raise InputError(problems[0])
        return self._announce(problems)

    def _announce(self, messages: list[str]) -> list[str]:
        for message in messages:
            if message not in self._announced:
                _warn(message)
                self._announced.add(message)
        return messages


def render(scene: Source, **options: Any) -> Image:
    """Path-trace a scene, a file or a bundled name. The options are those of `Renderer` and its `render`."""
    with _renderer_for(scene, options) as renderer:
        return renderer.render(**options)


def rasterize(scene: Source, **options: Any) -> Image:
    """Rasterize a scene, a file or a bundled name. The options are those of `Renderer` and its `rasterize`."""
    with _renderer_for(scene, options) as renderer:
        return renderer.rasterize(**options)


def _renderer_for(scene: Source, options: dict[str, Any]) -> Renderer:
    """Takes its own options out of those given."""
    return Renderer(scene, **{name: options.pop(name) for name in SETUP if name in options})


def facts_of(renderer: Renderer) -> tuple[Scene, dict[str, Any]]:
    """The scene with its defaults, and the metadata of any path-traced image of it."""
    return renderer._scene, renderer._traced_facts([])


def device_of(renderer: Renderer) -> backend.Device:
    return renderer._device


def tracer_of(renderer: Renderer) -> "Tracer":
    return renderer._tracer


def _warn(message: str) -> None:
    warnings.warn(message, PathtracerWarning, stacklevel=4)


def _ignore(fraction: float) -> None:
    pass
