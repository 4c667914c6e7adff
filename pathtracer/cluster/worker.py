"""Keeps a `SceneContext` on a Dask worker from task to task."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distributed import WorkerPlugin, get_worker

from pathtracer.cluster import scene_delta
from pathtracer.compute import backend, gpu_checks
from pathtracer.errors import DeviceError, PathtracerWarning
from pathtracer.scene.scene import Scene
from pathtracer.version import __version__

_DEVICE_THREAD = ThreadPoolExecutor(1)  # Taichi must be used from one thread, and a worker may have many.


class RenderWorker(WorkerPlugin):
    """Holds the scene. The scheduler sends this plugin to each worker once, also to those that join later."""

    def __init__(self, scene: Scene, open_context: Callable[[Scene], Any]) -> None:
        self._scene, self._open_context, self._version = scene, open_context, __version__
        self._context: Any = None
        self._delta: bytes | None = None
        self._arrays: scene_delta.Arrays | None = None

    def teardown(self, worker: Any) -> None:
        _DEVICE_THREAD.submit(self._close)

    def _close(self) -> None:
        if self._context:
            self._context.close()

    def run(self, delta: bytes | None, action: Callable[..., Any], *arguments: Any) -> Any:
        if self._version != __version__:
            raise DeviceError(f"a worker has pathtracer {__version__}, and the client {self._version}")
        # The warnings reach the client in the header of each image.
        with warnings.catch_warnings(action="ignore", category=PathtracerWarning):
            self._context = self._context or self._open_context(self._scene)
            if delta != self._delta:
                self._arrays = self._arrays or scene_delta.large_arrays(self._scene)
                self._context.update(scene_delta.unpack(delta, self._arrays) if delta else self._scene)
                self._delta = delta
            with backend.using_device():
                return gpu_checks.restartable(action)(self._context, *arguments)


def run_on_worker(name: str, *task: Any) -> Any:
    worker: Any = get_worker().plugins[name]
    return _DEVICE_THREAD.submit(worker.run, *task).result()
