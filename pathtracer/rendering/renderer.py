"""The public ways to make an image: `render`, `rasterize` and `Renderer`."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from pathtracer.analysis.checks import raster_warnings
from pathtracer.compute import backend, gpu_checks
from pathtracer.errors import InputError
from pathtracer.film.exr_space import exr_space
from pathtracer.film.image import Image, to_be_saved_in
from pathtracer.formats.load import load
from pathtracer.options.declaration import takes
from pathtracer.options.path import PathKeywords
from pathtracer.options.raster import RasterKeywords
from pathtracer.options.resolve import Source, resolve_options, resolve_raster_options
from pathtracer.options.view import CameraChoice
from pathtracer.rendering.checkpoint import File
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.prepared import Renderable
from pathtracer.rendering.preview import PreviewChoice
from pathtracer.rendering.results import Intersections, LightSamples, Rays
from pathtracer.rendering.session import Progress, RenderSession
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene
from pathtracer.util.confinement import Allow


class _RenderKeywords(PathKeywords):
    checkpoint: File | None = None
    resume: File | bool = False
    preview: PreviewChoice = None
    color_space: str | None = None
    progress: Progress | None = None


class _RasterizeKeywords(RasterKeywords):
    color_space: str | None = None
    progress: Progress | None = None


class Renderer:
    """Packs a scene once, at the first render, for any number of them. Holds the device until closed.

    `env` (a file, a value, a colour or an `Environment`) replaces the scene's environment.
    With `strict`, anything in the scene that cannot be rendered as it asks is an error.
    `scheduler`, the address of a Dask scheduler or a `Client`, spreads each render over its workers.
    `displace` cuts each edge of a bump-mapped mesh into that many parts, and moves them by the map.
    `backdrop` (a colour or an image) replaces the scene's. `ground` puts a shadow catcher under the scene.
    `studio` gives it that, soft boxes for an environment, and a white backdrop.
    `allow` lists more folders that a scene file may read from, as in `load`.
    """

    def __init__(
        self,
        scene: Renderable,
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
        self._context = SceneContext(
            scene,
            device=device,
            threads=threads,
            env=env,
            strict=strict,
            scheduler=scheduler,
            displace=displace,
            backdrop=backdrop,
            ground=ground,
            studio=studio,
            allow=allow,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the scene's arrays, and let other renderers choose another device."""
        self._context.close()

    def update(self, scene: Source) -> None:
        """Render this scene from now on, to the same pixels as a new Renderer would.

        The BVH is kept unless a mesh has changed or an object that is not `movable` has moved.
        """
        self._context.update(scene)

    @property
    def seconds(self) -> dict[str, float]:
        """The time spent so far to `compile`, `build` and `render`."""
        return dict(self._context.watch.seconds)

    @takes(_RenderKeywords)
    @gpu_checks.restartable
    def render(self, /, **given: Any) -> Image:
        """Path-trace one image. An option left at None takes the scene's setting.

        With `target_error` or `time_limit` (seconds) it samples until either is reached, or up to `spp` if given.
        `checkpoint` is an EXR file that gets the image and its exact sums: as the render goes, when it is
        interrupted, and at its end. `resume` is the file to go on from, or True for the checkpoint.
        `progress` is called with the finished fraction, from 0 (the kernels are compiled) to 1.
        `preview` gets the image as it sharpens: a file that is rewritten, a function, or True in a notebook.
        `color_space` is that of the checkpoint and of an EXR that the image is saved to. Its arrays stay in Rec. 709.
        """
        _RenderKeywords.check_names(given)
        progress = given.pop("progress", None)
        session = RenderSession.of(self._context, **given)
        with backend.using_device(is_local=not self._context.cluster):
            return session.run(progress)

    @takes(_RasterizeKeywords)
    @gpu_checks.restartable
    def rasterize(self, /, **given: Any) -> Image:
        """Rasterize one image, with direct light only. Its `stderr` is None."""
        _RasterizeKeywords.check_names(given)
        context = self._context
        progress = given.pop("progress", None) or (lambda fraction: None)
        space = exr_space(given.pop("color_space", None))
        options = resolve_raster_options(context.scene, given)
        if context.cluster:
            raise InputError("only the path tracer runs on a cluster")
        problems = ["the rasterizer has no depth of field; the lens is a pinhole"] * (
            options.camera.lens_radius > 0
        )
        problems += raster_warnings(context.scene)
        header = context.header(options, given.get("camera"), problems, follows_light=False)
        with backend.using_device():
            problems = context.report(context.rasterizer.packing_warnings)
            image = context.rasterizer.render(options, progress)
        problems = problems + context.report(image.metadata["warnings"])
        image.metadata.update(header, warnings=header["warnings"] + problems)
        return to_be_saved_in(replace(image, inputs=context.scene.files), space)

    @gpu_checks.restartable
    def intersect(
        self, origins: Any, directions: Any, max_distance: Any = math.inf, *, cull_backfaces: bool = False
    ) -> Intersections:
        """Find the nearest hit of each ray. The arrays are (..., 3) and are broadcast; directions are normalised.

        A surface is hit where it is at least half opaque. With `cull_backfaces`, as by a camera ray, the backs of
        single-sided glTF surfaces are not.
        """
        with self._querying() as queries:
            return queries.intersect(self._context.tracer, origins, directions, max_distance, cull_backfaces)

    @gpu_checks.restartable
    def occluded(self, origins: Any, directions: Any, max_distance: Any = math.inf) -> np.ndarray:
        """Tell whether `intersect` would find a hit, at less cost."""
        with self._querying() as queries:
            return queries.occluded(self._context.tracer, origins, directions, max_distance)

    @gpu_checks.restartable
    def sample_lights(self, positions: Any, u: Any) -> LightSamples:
        """Draw a sample of all the scene's light for each position. `u`, (..., 3), is uniform from 0 to 1."""
        with self._querying() as queries:
            return queries.sample_lights(self._context.tracer, positions, u)

    def camera_rays(
        self,
        *,
        camera: CameraChoice = None,
        size: tuple[int, int] | None = None,
        crop: tuple[int, int, int, int] | None = None,
        u: Any = None,
    ) -> Rays:
        """Return origins and directions of shape (height, width, 3), through the centres of the pixels.

        `u`, (..., height, width, 2), gives other places within the pixels. Two more numbers give places on the lens.
        Outside a fisheye's image circle the directions are NaN.
        """
        options = resolve_options(self._context.scene, {"camera": camera, "size": size, "crop": crop})
        with self._querying() as queries:
            return queries.camera_rays(options, u)

    @contextmanager
    def _querying(self) -> Iterator[ModuleType]:
        self._context.check_open()
        if self._context.cluster:
            raise InputError("only the path tracer runs on a cluster")
        from pathtracer.rendering import queries

        with backend.using_device():
            yield queries


def render(scene: Source, **options: Any) -> Image:
    """Path-trace a scene, a file or a bundled name.

    The options are `time`, and those of `Renderer` and its `render`.
    """
    with _renderer_for(scene, options) as renderer:
        return renderer.render(**options)


def rasterize(scene: Source, **options: Any) -> Image:
    """Rasterize a scene, a file or a bundled name. The options are as in `render`, with those of `rasterize`."""
    with _renderer_for(scene, options) as renderer:
        return renderer.rasterize(**options)


def posed_for(scene: Source, options: dict[str, Any]) -> Source:
    """Takes `time` out of the options of `render`, and poses the scene and the options' camera at that time."""
    if (time := options.pop("time", None)) is None:
        return scene
    if isinstance(options.get("camera"), Camera):
        options["camera"] = options["camera"].at(time)
    loading = {name: options[name] for name in ("strict", "allow") if name in options}
    return scene.at(time) if isinstance(scene, Scene) else load(scene, time=time, **loading)


def _renderer_for(scene: Source, options: dict[str, Any]) -> Renderer:
    """Opens a `Renderer`, and removes its keywords from `options`."""
    scene = posed_for(scene, options)
    own = options.keys() & inspect.signature(Renderer).parameters.keys()
    return Renderer(scene, **{name: options.pop(name) for name in own})
