"""What all renders of one scene share: the scene with its defaults, a device, and the packed arrays."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from pathtracer.analysis import checks
from pathtracer.analysis.classes import class_labels, class_names
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.displacement import displaced
from pathtracer.analysis.doubles import single_faced
from pathtracer.analysis.sweep import SweptScene, swept
from pathtracer.compute import backend
from pathtracer.errors import DeviceError, InputError, collecting_warnings, warn
from pathtracer.film.image import FORMAT_VERSION
from pathtracer.options.path import Options
from pathtracer.options.resolve import Source, prepare
from pathtracer.options.view import ViewOptions
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.features import bsdf_hash
from pathtracer.rendering.aovs import name_tables
from pathtracer.staging import Stage
from pathtracer.util.confinement import Allow
from pathtracer.util.timing import Stopwatch
from pathtracer.version import __version__

if TYPE_CHECKING:
    from pathtracer.rendering.rasterizer import Rasterizer
    from pathtracer.rendering.tracer import Tracer

_FRAMED = (
    "the scene has no camera and is framed automatically; "
    "choose a view with --orbit or --eye (camera=Camera(...))"
)


class SceneContext:
    """The arguments are those of `Renderer`. Each worker of a cluster has a context of its own."""

    def __init__(
        self,
        source: Source,
        *,
        device: str = "auto",
        threads: int | None = None,
        env: Any = None,
        strict: bool = False,
        scheduler: Any = None,
        displace: int = 0,
        backdrop: Any = None,
        ground: bool = False,
        studio: bool = False,
        allow: Allow = None,
    ) -> None:
        self._stage = Stage(backdrop, ground, studio)
        self._env, self.strict, self._displace, self._allow = env, strict, displace, allow
        self._cache = BuildCache()
        self._announced: set[str] = set()
        self._is_closed = False
        self.watch = Stopwatch()
        self.cluster = None
        self.update(source)
        if scheduler is None:
            self.device = backend.acquire(self, device, threads)
        else:
            from pathtracer.cluster.client import Cluster

            self.cluster = Cluster(
                scheduler, self.scene, partial(SceneContext, device=device, threads=threads)
            )
            self.device = self.cluster.device
        self._announce(list(self.device.warnings))

    def close(self) -> None:
        self._is_closed = True
        self._cache = BuildCache()
        self._forget()
        backend.release(self)
        if self.cluster:
            self.cluster.close()

    def check_open(self) -> None:
        if self._is_closed:
            raise DeviceError("this Renderer is closed")

    def update(self, source: Source) -> None:
        scene = prepare(source, self._env, self.strict, self._stage, self._allow)
        moved, unmoved = displaced(single_faced(scene), self._displace)
        complete, notices = with_defaults(moved)
        checks.check_emitters(complete)
        notices = self._announce(notices)
        problems = self.report([*unmoved, *checks.surface_warnings(complete)])
        self._warnings = [*scene.warnings, *notices, *problems]
        self.scene = complete
        self._forget()

    def change_device(self, device: backend.Device) -> None:
        """`backend` calls this when a GPU has failed a check. What was packed for that GPU is dropped."""
        self.device, self._cache = device, BuildCache()
        self._forget()
        self._announce(list(device.warnings))

    def _forget(self) -> None:
        for name in ("tracer", "rasterizer", "_missing_paths", "_hash"):
            vars(self).pop(name, None)
        self._swept: tuple[float, SweptScene] | None = None
        self._moving: Tracer | None = None

    def swept(self, shutter: float) -> SweptScene | None:
        """None if there is no shutter, or nothing that could move. The last is kept."""
        if not (shutter and self.scene.has_motion):
            return None
        if self._swept is None or self._swept[0] != shutter:
            with self.watch.timing("build"):
                self._swept, self._moving = (shutter, swept(self.scene, shutter)), None
        return self._swept[1]

    def tracer_for(self, options: Options) -> "Tracer":
        from pathtracer.rendering.tracer import Tracer

        self._cache.kernels.samples = options.spp * options.window[2] * options.window[3]
        if not (moving := self.swept(options.shutter)):
            return self.tracer
        self._moving = self._moving or Tracer(moving.scene, self.watch, self._cache, moving.sweeps)
        return self._moving

    # Each renderer's kernels are imported only if it is used.
    @cached_property
    def tracer(self) -> "Tracer":
        from pathtracer.rendering.tracer import Tracer

        return Tracer(self.scene, self.watch, self._cache)

    @cached_property
    def rasterizer(self) -> "Rasterizer":
        from pathtracer.rendering.rasterizer import Rasterizer

        with collecting_warnings() as self._raster_warnings:
            return Rasterizer(self.scene, self.watch)

    def raster_packing_warnings(self) -> list[str]:
        """Packs the scene for the rasterizer, if that is still to do."""
        return self._raster_warnings if self.rasterizer else []

    @cached_property
    def _missing_paths(self) -> str | None:
        return checks.missing_paths(self.scene)

    @cached_property
    def _hash(self) -> str:
        return scene_hash(self.scene)

    def header(
        self, options: ViewOptions, camera: object, problems: list[str], follows_light: bool
    ) -> dict[str, Any]:
        """The metadata that is known before a render, besides its options. `camera` is the one that was asked for.

        Warns of the `problems`, and if the render `follows_light` along paths, of those that it cannot find.
        """
        self.check_open()
        if "class_id" in options.aovs or getattr(options, "annotate", False):
            class_names(class_labels(self.scene))  # It refuses two names for one class.
        missing = [self._missing_paths] if follows_light and self._missing_paths else []
        moving = self.swept(options.shutter) if isinstance(options, Options) else None
        problems = self.report([*missing, *problems, *(moving.warnings if moving else ())])
        framed = self._announce([_FRAMED] * (camera is None and not self.scene.cameras))
        header = {
            "version": __version__,
            "format_version": FORMAT_VERSION,
            "scene_hash": moving.hash if moving else self._hash,
            "device": self.device.name,
            "fast_math": self.device.fast_math,
            "warnings": [*self._warnings, *self.device.warnings, *problems, *framed],
        }
        return (
            header
            | (
                {"bsdf_hash": code}
                if (code := bsdf_hash(item.material for item in self.scene.objects))
                else {}
            )
            | ({"departures": found} if (found := checks.departures(self.scene)) else {})
            | name_tables(self.scene, options)
            | ({"missing_paths": bool(missing)} if follows_light else {})
        )

    def report(self, problems: list[str]) -> list[str]:
        if problems and self.strict:
            raise InputError(problems[0])
        return self._announce(problems)

    def _announce(self, messages: list[str]) -> list[str]:
        for message in messages:
            if message not in self._announced:
                warn(message)
                self._announced.add(message)
        return messages
