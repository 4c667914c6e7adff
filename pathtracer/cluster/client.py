"""Sends a scene to the workers of a Dask cluster, and runs tasks that use it there."""

import contextlib
import uuid
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from time import perf_counter
from typing import Any

from pathtracer.cluster import scene_delta
from pathtracer.errors import DeviceError, InputError
from pathtracer.scene.scene import Scene

try:
    import distributed
except ImportError as error:
    raise InputError(f"a cluster needs `pip install 'pathtracer[cluster]'` ({error})") from None

from pathtracer.cluster.worker import RenderWorker, run_on_worker

CONNECT_SECONDS, NO_WORKER_SECONDS = 10, 60
_WAIT_SECONDS = 0.2
_LOST = (distributed.KilledWorker, distributed.CancelledError, OSError)


class Cluster:
    """`scheduler` is an address or a `Client`. `open_context` makes each worker's `SceneContext`."""

    def __init__(self, scheduler: Any, scene: Scene, open_context: Callable[[Scene], Any]) -> None:
        self._scene = scene
        self._name = f"pathtracer-{uuid.uuid4().hex}"
        self._ends = contextlib.ExitStack()
        self.is_gone = False
        self._last: tuple[Scene, bytes | None] = scene, None
        self._client = self._connect(scheduler) if isinstance(scheduler, str) else scheduler
        if not isinstance(self._client, distributed.Client):
            raise InputError(f"scheduler: should be an address or a Dask Client, got {scheduler!r:.60}")
        try:
            self._client.register_plugin(RenderWorker(scene, open_context), name=self._name)
            self._ends.callback(self._client.unregister_worker_plugin, self._name)
            self.device = self.result(self.submit(scene, attrgetter("device")))
        except BaseException:
            self.close()
            raise

    def _connect(self, address: str) -> Any:
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise InputError(
                f"scheduler: '{address}' is no address such as tcp://HOST:8786 ({error})"
            ) from None
        except OSError:
            raise DeviceError(f"no Dask scheduler answers at {address}") from None
        return self._ends.enter_context(contextlib.closing(client))

    def close(self) -> None:
        with contextlib.suppress(*_LOST, RuntimeError):  # The client or its scheduler may be gone.
            self._ends.close()

    def workers(self) -> int:
        try:
            return len(self._client.nthreads())
        except (*_LOST, RuntimeError) as error:
            self.is_gone = True
            raise DeviceError(f"the scheduler does not answer ({error})") from None

    @cached_property
    def _arrays(self) -> scene_delta.Arrays:
        return scene_delta.large_arrays(self._scene)

    def submit(self, scene: Scene, action: Callable[..., Any], *arguments: Any) -> Any:
        """Starts `action(context, *arguments)` on a worker. Only the arrays that the first scene lacks are sent."""
        if scene is not self._last[0]:
            self._last = scene, None if scene is self._scene else scene_delta.pack(scene, self._arrays)
        return self._client.submit(run_on_worker, self._name, self._last[1], action, *arguments, pure=False)

    def result(self, future: Any, waiting: Callable[[], None] = lambda: None) -> Any:
        """Waits for a task, and calls `waiting` meanwhile. Dask restarts it if its worker dies, or when one joins."""
        last_worker_seen = perf_counter()
        while True:
            try:
                # With a timeout of its own, `result` fails at random if it is fetching when the time is up.
                distributed.wait(future, _WAIT_SECONDS)
                return future.result()
            except TimeoutError:
                waiting()
            except _LOST as error:
                raise DeviceError(f"the cluster lost a task: {error}") from None
            if self.workers():
                last_worker_seen = perf_counter()
            elif perf_counter() > last_worker_seen + NO_WORKER_SECONDS:
                self.is_gone = True
                raise DeviceError(f"the cluster has had no worker for {NO_WORKER_SECONDS} s")
