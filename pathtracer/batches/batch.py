"""Renders many frames to numbered files."""

import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from pathtracer.batches.executors import ClusterExecutor, LocalExecutor
from pathtracer.batches.frames import MAX_FRAMES, Frame, FrameBuilder, check_keys
from pathtracer.batches.manifest import Entry, Manifest
from pathtracer.errors import DeviceError, InputError, located, warn
from pathtracer.film.image import Image
from pathtracer.options.path import Options
from pathtracer.options.resolve import Source, resolve_options
from pathtracer.rendering.checkpoint import File
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.session import Progress
from pathtracer.scene.digest import content_hash, scene_hash

_NUMBER = re.compile("#+(?!.*#)")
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
    exposure: float = 0,
    tonemap: str = "none",
    bloom: float = 0,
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
    """
    patterns = [Path(outputs)] if isinstance(outputs, str | os.PathLike) else list(map(Path, outputs))
    numbered = _numbered(frames, options)
    _check_patterns(Outputs(patterns, exposure, tonemap, bloom), bool(options.get("aovs")))
    setup: dict[str, Any] = {"device": device, "threads": threads, "strict": strict, "displace": displace}
    executor = LocalExecutor(setup) if scheduler is None else ClusterExecutor(scheduler, setup)
    manifest = Manifest(patterns[0].parent / "manifest.json")
    builder = FrameBuilder(scene, strict)
    entries: dict[int, Entry] = {}
    pending: deque[_Task] = deque()

    def show(part: float) -> None:
        if progress:
            progress((len(entries) + part) / len(numbered))

    @contextmanager
    def going_on(entry: Entry, files: Outputs) -> Iterator[None]:
        try:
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

    def finish(task: _Task) -> None:
        with going_on(task.entry, task.outputs):
            image = task.result()
            task.outputs.save(image)
            task.outputs.beside.unlink(missing_ok=True)
            entry = task.entry | {key: image.metadata[key] for key in _RECORDED}
            entries[entry["number"]] = manifest.add(entry, task.outputs.paths)
        show(0)

    try:
        with closing(executor):
            for number, frame in numbered.items():
                files = Outputs(
                    [_with_number(pattern, number) for pattern in patterns], exposure, tonemap, bloom
                )
                entry = {"number": number, "status": "done", "changes": _plain(frame)}
                with going_on(entry, files):
                    built, keywords = builder.build({**options, **frame})
                    resolved = resolve_options(built, keywords)
                    files.check(bool(resolved.aovs))
                    keys = _keys([scene_hash(built), displace, resolved], files)
                    if earlier := manifest.finished(keys, files.paths):
                        entries[number] = earlier | {"status": "skipped"}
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
    return [entries[number] for number in numbered]


def _keys(inputs: list[Any], files: Outputs) -> list[str]:
    """The frame's own comes first. A manifest may also hold one in which a whole number was not made a float."""
    exposures, blooms = (
        [float(value), *[int(value)] * (value == int(value))] for value in (files.exposure, files.bloom)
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


def _check_patterns(outputs: Outputs, has_layers: bool) -> None:
    if not outputs.paths:
        raise InputError("a batch needs at least one output")
    for pattern in outputs.paths:
        with located(pattern):
            if "#" not in pattern.stem:
                raise InputError("should have #### in its name, where the frame's number goes")
            pattern.parent.mkdir(parents=True, exist_ok=True)
    outputs.check(has_layers)


def _with_number(pattern: Path, number: int) -> Path:
    return pattern.with_name(_NUMBER.sub(lambda marks: f"{number:0{len(marks[0])}}", pattern.name))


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
