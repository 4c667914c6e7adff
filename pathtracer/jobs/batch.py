"""Renders many frames to numbered files."""

import json
import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from pathtracer.errors import DeviceError, InputError, PathtracerWarning, located
from pathtracer.film.image import Image
from pathtracer.jobs.checkpoint import File
from pathtracer.jobs.crews import ClusterCrew, LocalCrew
from pathtracer.jobs.frames import Frame, Stager, check_keys
from pathtracer.jobs.manifest import Entry, Manifest
from pathtracer.jobs.options import MAX_FRAMES, Options, Source, resolve_options
from pathtracer.jobs.outputs import Outputs
from pathtracer.jobs.renderer import Progress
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
    crew = LocalCrew(setup) if scheduler is None else ClusterCrew(scheduler, setup)
    manifest, stager = Manifest(patterns[0].parent / "manifest.json"), Stager(scene, strict)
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
            if crew.has_failed:
                raise
            cause = str(error) or "out of memory"
            warnings.warn(f"frame {entry['number']} failed: {cause}", PathtracerWarning, stacklevel=4)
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
        with closing(crew):
            for number, frame in numbered.items():
                files = Outputs(
                    [_with_number(pattern, number) for pattern in patterns], exposure, tonemap, bloom
                )
                entry = {"number": number, "status": "done", "changes": _plain(frame)}
                with going_on(entry, files):
                    staged, keywords = stager.stage({**options, **frame})
                    resolved = resolve_options(staged, keywords)
                    files.check(bool(resolved.aovs))
                    key = content_hash([scene_hash(staged), displace, resolved, exposure, tonemap, bloom])
                    if earlier := manifest.finished(key, files.paths):
                        entries[number] = earlier | {"status": "skipped"}
                    else:
                        entry |= {"key": key, **_calibration(resolved)}
                        pending.append(_Task(entry, files, crew.start(staged, keywords, files.beside, show)))
                while len(pending) >= crew.capacity():
                    finish(pending.popleft())
            while pending:
                finish(pending.popleft())
    finally:
        manifest.save()
    show(0)
    return [entries[number] for number in numbered]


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
