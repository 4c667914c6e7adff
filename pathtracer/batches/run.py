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
from pathtracer.analysis.digest import HASH_VERSION, content_hash
from pathtracer.batches.bop_folder import BopFolder, Poses
from pathtracer.batches.executors import ClusterExecutor, LocalExecutor
from pathtracer.batches.files import BatchFiles
from pathtracer.batches.frames import Frame, FrameBuilder
from pathtracer.batches.manifest import Manifest
from pathtracer.datasets.entries import Entry
from pathtracer.datasets.masks import with_masks
from pathtracer.errors import DeviceError, InputError, PathtracerWarning, warn
from pathtracer.film.exr_space import exr_space
from pathtracer.film.image import Image
from pathtracer.film.picture import auto_exposure
from pathtracer.film.tonemap import AUTO
from pathtracer.images.views import find_view
from pathtracer.migration.hashes import is_released_key
from pathtracer.options.path import Options
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.checkpoint import Checkpoint
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.rendering.session import Progress

_FIGURE = re.compile(r"(?<!\S)[\d.,]+")
_RECORDED = ("camera", "size", "crop", "spp", "seed", "integrator", "relative_error", "warnings")


@dataclass
class _Task:
    entry: Entry
    outputs: Outputs
    checkpoint: Checkpoint
    result: Callable[[], Image]
    poses: Poses | None


class BatchRun:
    """One run of a batch. `entries` has the frames that it has dealt with, and `announced` the warnings given."""

    def __init__(
        self,
        builder: FrameBuilder,
        written: BatchFiles,
        manifest: Manifest,
        executor: LocalExecutor | ClusterExecutor,
        displace: int,
        announced: set[str],
        show: Progress,
        bop: BopFolder | None,
    ) -> None:
        self._builder, self._written, self._manifest, self._executor = builder, written, manifest, executor
        self._displace, self._announced, self._show = displace, announced, show
        self._exposure, self._bop = written.display.exposure, bop
        self._space = exr_space(written.display.color_space)
        # Another config may give a name another meaning, so a frame's key has what the space and the view do.
        self._colors: list[Any] = [self._space] if self._space else []
        self._colors += [] if written.display.view is None else [find_view(written.display.view).signature()]
        self._pending: deque[_Task] = deque()
        self._integrator = "auto"
        self._prepared: PreparedScene | None = None  # Most frames have the scene of the frame before.
        self.entries: dict[int, Entry] = {}

    def render(self, frames: dict[int, Frame], options: Frame) -> None:
        for number, frame in frames.items():
            files = replace(self._written.of(number), exposure=self._exposure)
            entry = {"number": number, "status": "done", "changes": _plain(frame)}
            with self._recording_failure(entry, files):
                self._start({**options, **frame}, files, entry)
            while len(self._pending) >= self._executor.capacity():
                self._finish(self._pending.popleft())
        while self._pending:
            self._finish(self._pending.popleft())

    def _start(self, frame: Frame, files: Outputs, entry: Entry) -> None:
        scene, keywords = self._builder.build(frame)
        options = resolve_options(scene, keywords)
        files = files.with_aovs(keywords.get("aovs"))
        files.check(bool(files.aovs))
        files.check_for(scene.files, options.window[2:])
        if self._prepared is None or self._prepared.scene is not scene:
            self._prepared = PreparedScene(scene)
        display = AUTO if files.exposure == AUTO else float(files.exposure), files.tonemap, float(files.bloom)
        key = content_hash([self._prepared.image_hash(options, self._displace), display, *self._colors])
        keywords |= {"color_space": self._space} if self._space else {}
        poses = self._bop.poses(scene, options) if self._bop else None

        def is_same(old: Entry) -> bool:
            lacks_bop = self._bop and poses is not None and not self._bop.has(old, poses)
            if lacks_bop or not self._manifest.has_intact(old, files.layers):
                return False
            if "hash_version" not in old:
                released = old.get("key", "")
                return not self._colors and is_released_key(released, scene, options, self._displace, display)
            integrators = old.get("asked_integrator"), old.get("integrator")
            return old.get("key") == key and options.integrator in integrators

        earlier = self._manifest.finished(files.paths, is_same)
        if earlier and self._has_the_exposure(earlier):
            self.entries[entry["number"]] = earlier | {"status": "skipped"}
            if "integrator" not in earlier:
                # A release without `auto` began the batch, whose frames should look alike.
                self._integrator = "path"
            return
        entry |= {"key": key, "hash_version": HASH_VERSION, "asked_integrator": options.integrator}
        entry |= _calibration(options)
        entry |= {"classes": sorted(map(list, class_labels(scene)))} if options.annotate else {}
        keywords |= {"integrator": self._integrator} if options.integrator == "auto" else {}
        checkpoint = Checkpoint(files.beside, self._written.has_checkpoint(entry["number"]), asked=False)
        expected = self._builder.needs.expected
        result = self._executor.start(self._prepared, keywords, expected, checkpoint, self._show)
        self._pending.append(_Task(entry, files, checkpoint, result, poses))

    def _has_the_exposure(self, earlier: Entry) -> bool:
        """Whether a stored frame has this run's exposure. An automatic one changes when the first frame does."""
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
        with self._recording_failure(task.entry, task.outputs):
            image = task.result()
            self._expose(lambda: auto_exposure(image.rgb, image.alpha, image.aovs))
            files = replace(task.outputs, exposure=self._written.display.exposure)
            files.save(image)
            entry, labels = task.entry, list(files.layers)
            if self._bop and task.poses is not None:
                entry, masks = self._bop.add(entry, task.poses, image, files)
                labels += masks
            task.checkpoint.discard(kept=[])
            entry = entry | {key: image.metadata[key] for key in _RECORDED}
            entry |= {"exposure": self._written.display.exposure} if self._exposure == AUTO else {}
            entry |= {"annotations": with_masks(image)} if "annotations" in image.metadata else {}
            self.entries[entry["number"]] = self._manifest.add(entry, files.paths, labels)
        self._show(0)

    @contextmanager
    def _recording_failure(self, entry: Entry, files: Outputs) -> Iterator[None]:
        """Records an error as a failed frame, so that the batch goes on, unless the executor itself has failed."""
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
    """Drops a warning that an earlier frame has given, even with other figures. The manifest still lists it."""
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
    """Returns a frame's changes as JSON can hold them. A camera or a material is replaced by its name."""

    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.tolist() if hasattr(value, "tolist") else getattr(value, "name", None)

    text = json.dumps({key: value for key, value in frame.items() if key != "number"}, default=plain)
    return json.loads(text, parse_constant=str)


def _calibration(options: Options) -> Entry:
    if options.camera.projection not in ("perspective", "fisheye"):
        return {}
    intrinsics, pose = options.camera.to_opencv(options.size)
    intrinsics[:2, 2] -= options.window[:2]
    return {"intrinsics": intrinsics.tolist(), "pose": pose.tolist()}
