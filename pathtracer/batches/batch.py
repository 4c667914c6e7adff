"""Renders many frames to numbered files."""

import json
import math
import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from pathtracer.batches import datasets
from pathtracer.batches.executors import ClusterExecutor, LocalExecutor
from pathtracer.batches.files import BatchFiles
from pathtracer.batches.frames import MAX_FRAMES, Frame, FrameBuilder, check_keys
from pathtracer.batches.manifest import Entry
from pathtracer.errors import DeviceError, InputError, PathtracerWarning, located, warn
from pathtracer.film.image import Image
from pathtracer.film.picture import auto_exposure
from pathtracer.film.tonemap import AUTO, Exposure
from pathtracer.options.identity import labels_and_motions
from pathtracer.options.path import Options
from pathtracer.options.resolve import Source, resolve_options
from pathtracer.rendering.checkpoint import File
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.session import Progress
from pathtracer.scene.digest import content_hash, scene_hash
from pathtracer.staging import Stage

_FIGURE = re.compile(r"(?<!\S)[\d.,]+")
_RECORDED = ("camera", "size", "crop", "spp", "seed", "relative_error", "warnings")


@dataclass
class _Task:
    entry: Entry
    outputs: Outputs
    result: Callable[[], Image]


def batch(
    scene: Source,
    frames: Iterable[Frame],
    outputs: File | Sequence[File],
    *,
    exposure: Exposure = 0,
    tonemap: str = "none",
    bloom: float = 0,
    fps: float = 24,
    coco: bool = False,
    transforms: bool = False,
    backdrop: Any = None,
    ground: bool = False,
    studio: bool = False,
    displace: int = 0,
    device: str = "auto",
    threads: int | None = None,
    strict: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Render each frame to the `outputs`, with its number in place of their `####`, and list it in `manifest.json`.

    A frame is a dict of what it changes: keywords of `render` and `load`, `scene`, or a part such as
    `"materials.gold.roughness"`. `options` are the same for all frames. Returns each frame's entry in the manifest,
    whose `status` is "done", "skipped" if it was finished already, or "failed".

    An output without `#` is a movie of all the frames, at `fps`: a `.webp`, `.gif` or `.mp4`. `coco` writes
    `annotations.json`, and `transforms` writes `transforms.json`. An `exposure` of "auto" is set by the first frame.
    """
    numbered = _numbered(frames, options)
    if not (isinstance(fps, Real) and 0 < fps < math.inf):
        raise InputError(f"fps: should be above 0, got {fps!r}")
    builder = FrameBuilder(scene, strict, Stage(backdrop, ground, studio), fps)
    written = BatchFiles(outputs, Outputs([], exposure, tonemap, bloom), fps, bool(options.get("aovs")))
    if (coco or transforms) and not written.are_kept:
        raise InputError("a dataset needs an output with #### in its name")
    options |= {"annotate": True} if coco else {}
    setup: dict[str, Any] = {"device": device, "threads": threads, "strict": strict, "displace": displace}
    executor = LocalExecutor(setup) if scheduler is None else ClusterExecutor(scheduler, setup)
    manifest = written.open()
    entries: dict[int, Entry] = {}
    announced: set[str] = set()
    pending: deque[_Task] = deque()

    def show(part: float) -> None:
        if progress:
            progress((len(entries) + part) / len(numbered))

    @contextmanager
    def going_on(entry: Entry, files: Outputs) -> Iterator[None]:
        try:
            with _each_warning_once(announced):
                yield
        except (InputError, DeviceError, MemoryError) as error:
            if executor.has_failed:
                raise
            cause = str(error) or "out of memory"
            warn(f"frame {entry['number']} failed: {cause}", stacklevel=5)
            failed = {
                "number": entry["number"],
                "status": "failed",
                "changes": entry["changes"],
                "error": cause,
            }
            entries[entry["number"]] = manifest.add(failed, files.paths)

    def expose(stops: float) -> None:
        written.display = replace(written.display, exposure=stops)

    def finish(task: _Task) -> None:
        with going_on(task.entry, task.outputs):
            image = task.result()
            if written.display.exposure == AUTO:
                expose(auto_exposure(image.rgb, image.alpha, image.aovs))
            written.of(task.entry["number"]).save(image)
            task.outputs.beside.unlink(missing_ok=True)
            entry = task.entry | {key: image.metadata[key] for key in _RECORDED}
            entry |= {"exposure": written.display.exposure} if exposure == AUTO else {}
            entry |= {"annotations": datasets.with_masks(image)} if "annotations" in image.metadata else {}
            entries[entry["number"]] = manifest.add(entry, task.outputs.paths)
        show(0)

    try:
        with closing(executor):
            for number, frame in numbered.items():
                files = replace(written.of(number), exposure=exposure)
                entry = {"number": number, "status": "done", "changes": _plain(frame)}
                with going_on(entry, files):
                    built, keywords = builder.build({**options, **frame})
                    resolved = resolve_options(built, keywords)
                    files.check(bool(keywords.get("aovs")))
                    keys = _keys(
                        [scene_hash(built), displace, resolved, *labels_and_motions(built, resolved)], files
                    )
                    if earlier := manifest.finished(keys, files.paths):
                        entries[number] = earlier | {"status": "skipped"}
                        if written.display.exposure == AUTO:
                            expose(earlier["exposure"])
                    else:
                        entry |= {"key": keys[0], **_calibration(resolved)}
                        pending.append(
                            _Task(entry, files, executor.start(built, keywords, files.beside, show))
                        )
                while len(pending) >= executor.capacity():
                    finish(pending.popleft())
            while pending:
                finish(pending.popleft())
    finally:
        manifest.save()
    show(0)
    finished = [entries[number] for number in sorted(numbered) if entries[number]["status"] != "failed"]
    if coco:
        datasets.write_json(written.folder / "annotations.json", datasets.coco(finished))
    if transforms:
        datasets.write_json(written.folder / "transforms.json", datasets.transforms(finished))
    if len(finished) == len(numbered):  # a movie with gaps would pass for a whole one
        written.write_movies(sorted(numbered))
    return [entries[number] for number in numbered]


@contextmanager
def _each_warning_once(announced: set[str]) -> Iterator[None]:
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


def _keys(inputs: list[Any], files: Outputs) -> list[str]:
    """The frame's own comes first. A manifest may also hold one in which a whole number was not made a float."""
    exposures, blooms = (
        [value] if isinstance(value, str) else [float(value), *[int(value)] * (value == int(value))]
        for value in (files.exposure, files.bloom)
    )
    return [
        content_hash([*inputs, exposure, files.tonemap, bloom]) for exposure in exposures for bloom in blooms
    ]


def _numbered(frames: Iterable[Frame], options: Frame) -> dict[int, Frame]:
    check_keys(options)
    numbered: dict[int, Frame] = {}
    for index, frame in enumerate(frames):
        with located(f"frames[{index}]"):
            if index == MAX_FRAMES:
                raise InputError(f"is past the limit of {MAX_FRAMES:,} frames")
            if not isinstance(frame, Mapping):
                raise InputError(f"should be a dict such as {{'camera': ...}}, got {frame!r:.60}")
            check_keys(frame)
            number = frame.get("number", index)
            if not isinstance(number, Integral) or int(number) < 0 or number in numbered:
                raise InputError(
                    f"number: should be a whole number from 0 that no other frame has, got {number!r}"
                )
            numbered[int(number)] = frame
    if not numbered:
        raise InputError("a batch needs at least one frame")
    return numbered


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
