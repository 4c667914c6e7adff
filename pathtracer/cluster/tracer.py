"""Spreads one image over a cluster, in pieces. A piece is a run of pixels with a range of their samples.

Workers give back the sums of whole blocks, and those are added here in order, as they would be on one machine.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from pathtracer.cluster.client import Cluster
from pathtracer.compute import backend
from pathtracer.film.channels import Channels
from pathtracer.film.film import Film
from pathtracer.film.sums import Blocks, Sums
from pathtracer.integrator.host.light_paths.effort import set_depth
from pathtracer.options.path import Options
from pathtracer.scene.scene import Scene
from pathtracer.util.timing import Stopwatch

_PIECE_SECONDS = 1
_MIN_PIECE_SAMPLES = 2**15
_MAX_PIECE_TASKS = 2**20  # A task is one replicate of one block of one pixel.
_PIECES_PER_WORKER = 3  # So many are under way at once, so that no worker waits for the client.


class ClusterTracer:
    """Stands in for a `Tracer` and its `Launcher`. It calls `note` with each warning."""

    def __init__(self, cluster: Cluster, scene: Scene, watch: Stopwatch, note: Callable[[str], None]) -> None:
        self._cluster, self._scene, self._watch, self._note = cluster, scene, watch, note
        self._piece_samples = _MIN_PIECE_SAMPLES
        self._devices = {cluster.device.name}

    def compile(self, options: Options) -> None:
        with self._watch.timing("compile"):
            self._ask("compile", options)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        """Runs any other method of `Tracer` on a worker. Each takes the options first."""
        return partial(self._ask, method)

    def launcher(self, options: Options) -> "ClusterTracer":
        self._options = options
        return self

    def _ask(self, method: str, options: Options, *more: Any) -> Any:
        return self._cluster.result(self._cluster.submit(self._scene, _call, method, options, *more))

    @property
    def rate(self) -> float:
        return self._piece_samples * self._cluster.workers() / _PIECE_SECONDS

    def advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        """All pixels finish a set's samples before the next begins, so that a worker traces each set once."""
        step = set_depth(self._options) * film.replicates
        for end in film.step_ends(goal, step) if self._options.is_bidirectional else [goal]:
            self._advance(film, end, gained)

    def _advance(self, film: Film, goal: int, gained: Callable[[int], None]) -> None:
        pending: deque[tuple[range, Any]] = deque()
        try:
            for run, before, end in self._pieces(film, goal):
                pending.append(
                    (
                        run,
                        self._cluster.submit(
                            self._scene, _piece, self._options, film.channels, run, *before, end
                        ),
                    )
                )
                while len(pending) >= _PIECES_PER_WORKER * max(self._cluster.workers(), 1):
                    self._collect(film, *pending.popleft(), gained)
            while pending:
                self._collect(film, *pending.popleft(), gained)
        finally:
            for _, future in pending:
                future.release()

    def _pieces(self, film: Film, goal: int) -> Iterator[tuple[range, tuple[int, np.ndarray | None], int]]:
        """Yields each piece's pixels, its first sample with the sums of the block that this is in, and its end."""
        stop = film.first_sample + goal
        for rest in film.runs(goal):
            step = min(goal - int(film.samples[rest.start]), film.block)
            while rest:
                count = min(self._piece_samples // step, _MAX_PIECE_TASKS // film.replicates)
                run, rest = rest[:count], rest[count:]
                sums = film.sums(run)
                first, unfinished = sums.end, sums.open
                while first < stop:
                    blocks = max(
                        1,
                        min(self._piece_samples // film.block, _MAX_PIECE_TASKS // film.replicates)
                        // len(run),
                    )
                    end = min((first // film.block + blocks) * film.block, stop)
                    yield run, (first, unfinished), end
                    first = end
                    unfinished = None

    def _collect(self, film: Film, run: range, future: Any, gained: Callable[[int], None]) -> None:
        blocks, tally, seconds, device = self._cluster.result(future, lambda: gained(0))
        sums = film.sums(run)
        samples = (blocks.end - blocks.first) * len(run)
        sums.add(blocks.values, blocks.end)
        film.put(run, sums, tally)
        self._piece_samples = int(
            np.clip(samples / seconds * _PIECE_SECONDS, _MIN_PIECE_SAMPLES, 2 * self._piece_samples)
        )
        if device not in self._devices:
            self._devices.add(device)
            self._note(f"some workers render on {device}, so the image is repeatable only statistically")
        gained(samples)


def _call(context: Any, method: str, options: Options, *more: Any) -> Any:
    return getattr(context.tracer_for(options), method)(options, *more)


def _piece(
    context: Any,
    options: Options,
    channels: Channels,
    run: range,
    first: int,
    unfinished: np.ndarray | None,
    end: int,
) -> tuple[Blocks, np.ndarray, float, str]:
    tracer = context.tracer_for(options)
    sums = Sums(channels, options.max_replicates, len(run), first, first)
    sums.open = unfinished
    tracer.compile(options)
    launcher = tracer.launcher(options)
    blocks = Blocks(first, first, sums.blocks_until(end))
    started = perf_counter()
    tally = launcher.fill(blocks, run, end)
    return blocks, tally, perf_counter() - started, backend.current_device().name
