"""What runs on a Dask worker: a Renderer that stays there from task to task."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distributed import WorkerPlugin, get_worker

from pathtracer import backend
from pathtracer.errors import DeviceError, PathtracerWarning
from pathtracer.jobs import parcels
from pathtracer.jobs.renderer import Renderer
from pathtracer.scene.scene import Scene
from pathtracer.version import __version__

_DEVICE_THREAD = ThreadPoolExecutor(1)  # Taichi must be used from one thread, and a worker may have many


class Station(WorkerPlugin):
    """The scheduler gives it to each worker once, and to those that join later."""

    def __init__(self, scene: Scene, setup: dict[str, Any]) -> None:
        self._scene, self._setup, self._version = scene, setup, __version__
        self._renderer: Renderer | None = None
        self._parcel: bytes | None = None
        self._arrays: parcels.Arrays | None = None

    def teardown(self, worker: Any) -> None:
        _DEVICE_THREAD.submit(self._close)

    def _close(self) -> None:
        if self._renderer:
            self._renderer.close()

    def run(self, parcel: bytes | None, action: Callable[..., Any], *arguments: Any) -> Any:
        if self._version != __version__:
            raise DeviceError(f"a worker has pathtracer {__version__}, and the client {self._version}")
        with warnings.catch_warnings(action="ignore", category=PathtracerWarning):  # images carry them
            self._renderer = self._renderer or Renderer(self._scene, **self._setup)
            if parcel != self._parcel:
                self._arrays = self._arrays or parcels.large_arrays(self._scene)
                self._renderer.update(parcels.unpack(parcel, self._arrays) if parcel else self._scene)
                self._parcel = parcel
            with backend.device_errors():
                return action(self._renderer, *arguments)


def at_station(name: str, *task: Any) -> Any:
    station: Any = get_worker().plugins[name]
    return _DEVICE_THREAD.submit(station.run, *task).result()
