"""Holds what all renders of one scene share: the scene with its defaults, a device, and the packed arrays."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from pathtracer.analysis import checks
from pathtracer.analysis.classes import class_labels, class_names
from pathtracer.analysis.copies import with_plain_arrays
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.digest import HASH_VERSION
from pathtracer.analysis.displacement import displaced
from pathtracer.analysis.doubles import single_faced
from pathtracer.analysis.sweep import SweptScene
from pathtracer.compute import backend
from pathtracer.errors import DeviceError, InputError, warn
from pathtracer.film.image import FORMAT_VERSION
from pathtracer.migration.hashes import is_released_hash
from pathtracer.options.path import Options
from pathtracer.options.resolve import prepare
from pathtracer.options.view import ViewOptions
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.features import bsdf_hash
from pathtracer.packed.kernel_reuse import Expected
from pathtracer.rendering.aovs import name_tables
from pathtracer.rendering.prepared import PreparedScene, Renderable
from pathtracer.scene.scene import Scene
from pathtracer.staging import Stage, is_studio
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
        source: Renderable,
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

    @property
    def scene(self) -> Scene:
        """The scene as it is rendered: displaced, and with a default for each material or light that it lacked."""
        return self._complete.scene

    @scene.setter
    def scene(self, scene: Scene) -> None:
        self._complete = self._source if scene is self._source.scene else PreparedScene(scene)
        self._bsdf_hash = bsdf_hash(item.material for item in scene.objects)
        self._forget()

    def update(self, source: Renderable) -> None:
        if not isinstance(source, PreparedScene):
            source = PreparedScene(prepare(source, self._env, self.strict, self._stage, self._allow))
        scene = source.scene
        moved, unmoved = displaced(single_faced(with_plain_arrays(scene)), self._displace)
        complete, notices = with_defaults(moved)
        checks.check_emitters(complete)
        notices = self._announce(notices)
        problems = self.report([*unmoved, *checks.surface_warnings(complete)])
        self._warnings = [*scene.warnings, *notices, *problems]
        self._source: PreparedScene = source
        self.scene = complete

    def expect(self, expected: Expected) -> None:
        """Says what the scenes to come will need, so that the next kernel serves them too."""
        self._cache.kernels.expected = expected

    def change_device(self, device: backend.Device) -> None:
        """Drops what was packed for a GPU that has failed a check. `backend` calls this."""
        self.device, self._cache = device, BuildCache()
        self._forget()
        self._announce(list(device.warnings))

    def _forget(self) -> None:
        for name in ("tracer", "rasterizer"):
            vars(self).pop(name, None)
        self._moving: dict[float, Tracer] = {}

    def swept(self, shutter: float) -> SweptScene | None:
        with self.watch.timing("build"):
            return self._complete.swept(shutter)

    def tracer_for(self, options: Options) -> "Tracer":
        from pathtracer.rendering.tracer import Tracer

        self._cache.kernels.samples = options.spp * options.window[2] * options.window[3]
        if not (moving := self.swept(options.shutter)):
            return self.tracer
        if options.shutter not in self._moving:
            self._moving.clear()  # The last one's arrays are freed before the next is packed.
            self._moving[options.shutter] = Tracer(moving.scene, self.watch, self._cache, moving.sweeps)
        return self._moving[options.shutter]

    # Each renderer's kernels are imported only if it is used.
    @cached_property
    def tracer(self) -> "Tracer":
        from pathtracer.rendering.tracer import Tracer

        return Tracer(self.scene, self.watch, self._cache)

    @cached_property
    def rasterizer(self) -> "Rasterizer":
        from pathtracer.rendering.rasterizer import Rasterizer

        return Rasterizer(self.scene, self.watch)

    def has_released_hash(self, options: Options, stored: str) -> bool:
        """Whether a `scene_hash` of version 1 is that of this scene."""
        return is_released_hash(stored, self._source.scene, options, self._displace)

    def header(
        self, options: ViewOptions, camera: object, problems: list[str], follows_light: bool
    ) -> dict[str, Any]:
        """Returns the metadata that is known before a render, besides its options, and reports the `problems`.

        `camera` is the one that the caller asked for. If the render `follows_light` along paths, light that no path
        can find is a problem too.
        """
        self.check_open()
        if self._bsdf_hash and self._bsdf_hash != bsdf_hash(item.material for item in self.scene.objects):
            # A constant of a user's BSDF has been reassigned, so the scene is hashed and packed again.
            self.update(PreparedScene(self._source.scene))
        if "class_id" in options.aovs or getattr(options, "annotate", False):
            class_names(class_labels(self.scene))  # This refuses two names for one class.
        moving = self.swept(options.shutter) if isinstance(options, Options) else None
        problems = self.report([*problems, *(moving.warnings if moving else ())])
        in_studio = is_studio(self.scene)  # To frame the model is a part of what a studio is asked for.
        framed = self._announce([_FRAMED] * (camera is None and not self.scene.cameras and not in_studio))
        header = {
            "version": __version__,
            "format_version": FORMAT_VERSION,
            "scene_hash": self._complete.scene_hash(options),
            "hash_version": HASH_VERSION,
            "device": self.device.name,
            "fast_math": self.device.fast_math,
            "warnings": [*self._warnings, *self.device.warnings, *problems, *framed],
        }
        return (
            header
            | ({"departures": found} if (found := checks.departures(self.scene)) else {})
            | ({"studio": True} if in_studio else {})
            | name_tables(self.scene, options)
            | ({"missing_paths": False} if follows_light else {})
        )

    def report(self, problems: list[str]) -> list[str]:
        """Warns of each problem once and returns them all, or in strict mode refuses the first."""
        if problems and self.strict:
            raise InputError(problems[0])
        return self._announce(problems)

    def _announce(self, messages: list[str]) -> list[str]:
        for message in messages:
            if message not in self._announced:
                warn(message)
                self._announced.add(message)
        return messages
