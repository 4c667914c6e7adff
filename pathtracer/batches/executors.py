"""Renders the frames of a batch, either in this process or on the workers of a cluster.

`start` returns a function that returns the image. `capacity` is how many frames may be started and not yet taken.
An executor `has_failed` when it has lost its device or its cluster, so that later frames would fail too.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pathtracer.compute import backend, gpu_checks
from pathtracer.errors import warn
from pathtracer.film.image import Image
from pathtracer.packed.kernel_reuse import Expected
from pathtracer.rendering.checkpoint import Checkpoint, ResumeError
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.rendering.session import Progress, RenderSession
from pathtracer.rendering.unfinished import set_aside
from pathtracer.scene.scene import Scene

if TYPE_CHECKING:
    from pathtracer.cluster.client import Cluster

_FRAMES_PER_WORKER = 2
_EMPTY_SCENE = PreparedScene(Scene(environment=0))


class LocalExecutor:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._setup = setup
        self.has_failed = False
        self._context: SceneContext | None = None
        self._scene: PreparedScene | None = None

    def capacity(self) -> int:
        return 1

    @gpu_checks.restartable
    def start(
        self,
        scene: PreparedScene,
        keywords: dict[str, Any],
        expected: Expected,
        checkpoint: Checkpoint,
        progress: Progress,
    ) -> Callable[[], Image]:
        if self._context is None:
            self.has_failed = True  # This stays set if the device cannot be opened.
            self._context = SceneContext(_EMPTY_SCENE, **self._setup)
            self.has_failed = False
        if scene is not self._scene:
            self._context.update(scene)
            self._scene = scene
        try:
            image = _render(self._context, keywords, expected, checkpoint, progress)
        except ResumeError as error:
            if checkpoint.path and checkpoint.path.exists():
                warn(f"{error}; it is set aside as {set_aside(checkpoint.path)}, and the frame starts afresh")
            checkpoint.resume, checkpoint.source, checkpoint.working = False, None, None
            image = _render(self._context, keywords, expected, checkpoint, progress)
        return lambda: image

    def close(self) -> None:
        if self._context:
            self._context.close()


class ClusterExecutor:
    def __init__(self, scheduler: Any, setup: dict[str, Any]) -> None:
        self._scheduler = scheduler
        self._setup = setup
        self._has_started = False
        self._cluster: Cluster | None = None

    @property
    def has_failed(self) -> bool:
        return self._cluster.is_gone if self._cluster else self._has_started

    def capacity(self) -> int:
        return _FRAMES_PER_WORKER * max(1, self._cluster.workers() if self._cluster else 0)

    def start(
        self,
        prepared: PreparedScene,
        keywords: dict[str, Any],
        expected: Expected,
        checkpoint: Checkpoint,
        progress: Progress,
    ) -> Callable[[], Image]:
        self._has_started, scene = True, prepared.scene
        from pathtracer.cluster.client import Cluster

        cluster = self._cluster = self._cluster or Cluster(
            self._scheduler, scene, partial(SceneContext, **self._setup)
        )
        future = cluster.submit(scene, _render, keywords, expected)

        def result() -> Image:
            image = cluster.result(future)
            for message in image.metadata["warnings"]:
                if message not in scene.warnings:
                    warn(message)
            return image

        return result

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()


def _render(
    context: SceneContext,
    keywords: dict[str, Any],
    expected: Expected,
    checkpoint: Checkpoint | None = None,
    progress: Progress | None = None,
) -> Image:
    context.expect(expected)
    with backend.using_device():
        return RenderSession.of(context, checkpoint, **keywords).run(progress)
