"""Takes the frames of a batch one by one: skips each, or renders it and enters it in the manifest."""

import json
import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pathtracer.analysis.classes import class_labels
from pathtracer.analysis.digest import scene_hash
from pathtracer.batches.executors import ClusterExecutor, LocalExecutor
from pathtracer.batches.files import BatchFiles
from pathtracer.batches.frames import Frame, FrameBuilder
from pathtracer.batches.identity import FrameIdentity
from pathtracer.batches.manifest import Entry, Manifest
from pathtracer.batches.masks import with_masks
from pathtracer.errors import DeviceError, InputError, PathtracerWarning, warn
from pathtracer.film.image import Image
from pathtracer.film.picture import auto_exposure
from pathtracer.film.tonemap import AUTO
from pathtracer.options.path import Options
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.checkpoint import Checkpoint
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.session import Progress
from pathtracer.scene.scene import Scene

_FIGURE = re.compile(r"(?<!\S)[\d.,]+")
_RECORDED = ("camera", "size", "crop", "spp", "seed", "integrator", "relative_error", "warnings")


@dataclass
class _Task:
    entry: Entry
    outputs: Outputs
    checkpoint: Checkpoint
    result: Callable[[], Image]


class BatchRun:
    """`entries` are those of the frames so far, by their numbers. `announced` are the warnings given so far."""

    def __init__(
        self,
        builder: FrameBuilder,
        written: BatchFiles,
        manifest: Manifest,
        executor: LocalExecutor | ClusterExecutor,
        displace: int,
        announced: set[str],
        show: Progress,
    ) -> None:
        self._builder, self._written, self._manifest, self._executor = builder, written, manifest, executor
        self._displace, self._announced, self._show = displace, announced, show
        self._exposure = written.display.exposure
        self._pending: deque[_Task] = deque()
        self._integrator = "auto"
        self._hashed: tuple[Scene, str] | None = None  # Most frames have the scene of the last.
        self.entries: dict[int, Entry] = {}

    def render(self, frames: dict[int, Frame], options: Frame) -> None:
        for number, frame in frames.items():
            files = replace(self._written.of(number), exposure=self._exposure)
            entry = {"number": number, "status": "done", "changes": _plain(frame)}
            with self._going_on(entry, files):
                self._start({**options, **frame}, files, entry)
            while len(self._pending) >= self._executor.capacity():
                self._finish(self._pending.popleft())
        while self._pending:
            self._finish(self._pending.popleft())

    def _start(self, frame: Frame, files: Outputs, entry: Entry) -> None:
        scene, keywords = self._builder.build(frame)
        options = resolve_options(scene, keywords)
        files.check(bool(keywords.get("aovs")))
        files.check_for(scene, options.window[2:])
        if self._hashed is None or self._hashed[0] is not scene:
            self._hashed = scene, scene_hash(scene)
        identity = FrameIdentity(*self._hashed, options, self._displace, files)
        earlier = self._manifest.finished(files.paths, identity.matches)
        if earlier and self._has_the_exposure(earlier):
            self.entries[entry["number"]] = earlier | {"status": "skipped"}
            if (
                "integrator" not in earlier
            ):  # The batch began with paths alone, and its frames should look alike.
                self._integrator = "path"
            return
        entry |= identity.fields | _calibration(options)
        entry |= {"classes": sorted(map(list, class_labels(scene)))} if options.annotate else {}
        keywords |= {"integrator": self._integrator} if options.integrator == "auto" else {}
        checkpoint = Checkpoint(files.beside, self._written.has_checkpoint(entry["number"]), asked=False)
        result = self._executor.start(scene, keywords, checkpoint, self._show)
        self._pending.append(_Task(entry, files, checkpoint, result))

    def _has_the_exposure(self, earlier: Entry) -> bool:
        """An automatic exposure is set by the first frame, so a later frame is stale once that has changed."""
        if self._exposure != AUTO:
            return True
        while self._pending and self._written.display.exposure == AUTO:
            self._finish(self._pending.popleft())
        self._expose(lambda: earlier["exposure"])
        return earlier["exposure"] == self._written.display.exposure

    def _expose(self, stops: Callable[[], float]) -> None:
        if self._written.display.exposure == AUTO:
            self._written.display = replace(self._written.display, exposure=stops())

    def _finish(self, task: _Task) -> None:
        with self._going_on(task.entry, task.outputs):
            image = task.result()
            self._expose(lambda: auto_exposure(image.rgb, image.alpha, image.aovs))
            self._written.of(task.entry["number"]).save(image)
            task.checkpoint.discard(kept=[])
            entry = task.entry | {key: image.metadata[key] for key in _RECORDED}
            entry |= {"exposure": self._written.display.exposure} if self._exposure == AUTO else {}
            entry |= {"annotations": with_masks(image)} if "annotations" in image.metadata else {}
            self.entries[entry["number"]] = self._manifest.add(entry, task.outputs.paths)
        self._show(0)

    @contextmanager
    def _going_on(self, entry: Entry, files: Outputs) -> Iterator[None]:
        """Turns an error inside into a failed frame, unless no later frame could fare better."""
        try:
            with each_warning_once(self._announced):
                yield
        except (InputError, DeviceError, MemoryError) as error:
            if self._executor.has_failed:
                raise
            cause = str(error) or "out of memory"
            warn(f"frame {entry['number']} failed: {cause}", stacklevel=6)
            failed = {
                "number": entry["number"],
                "status": "failed",
                "changes": entry["changes"],
                "error": cause,
            }
            self.entries[entry["number"]] = self._manifest.add(failed, files.paths)


@contextmanager
def each_warning_once(announced: set[str]) -> Iterator[None]:
    """Holds back those that an earlier frame has given, perhaps with other figures. Each entry has its own."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PathtracerWarning)
            yield
    finally:
        for each in caught:
            if (kind := _FIGURE.sub("", str(each.message))) not in announced:
                announced.add(kind)
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _plain(frame: Frame) -> dict[str, Any]:
    """As JSON holds it. A camera, a material or a scene is given by its name."""

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.tolist() if hasattr(value, "tolist") else getattr(value, "name", None)

    text = json.dumps({key: value for key, value in frame.items() if key != "number"}, default=plain)
    return json.loads(text, parse_constant=str)


def _calibration(options: Options) -> Entry:
    if options.camera.projection != "perspective":
        return {}
    intrinsics, pose = options.camera.to_opencv(options.size)
    intrinsics[:2, 2] -= options.window[:2]
    return {"intrinsics": intrinsics.tolist(), "pose": pose.tolist()}
