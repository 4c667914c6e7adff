"""Renders many frames to numbered files."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

from pathtracer.batches.datasets import Datasets, Formats
from pathtracer.batches.executors import ClusterExecutor, LocalExecutor
from pathtracer.batches.files import BatchFiles
from pathtracer.batches.frames import MAX_FRAMES, Frame, FrameBuilder, SceneReader, check_keys
from pathtracer.batches.run import BatchRun, each_warning_once
from pathtracer.batches.survey import survey
from pathtracer.errors import InputError, located
from pathtracer.film.denoise import denoising_library
from pathtracer.film.tonemap import Exposure
from pathtracer.options.resolve import Source
from pathtracer.rendering.checkpoint import File
from pathtracer.rendering.outputs import Outputs
from pathtracer.rendering.session import Progress
from pathtracer.scene.base import is_real
from pathtracer.staging import Stage


def batch(
    scene: Source | SceneReader,
    frames: Iterable[Frame],
    outputs: File | Sequence[File],
    *,
    exposure: Exposure = 0,
    tonemap: str = "none",
    bloom: float = 0,
    view: str | None = None,
    color_space: str | None = None,
    fps: float = 24,
    coco: bool = False,
    transforms: bool = False,
    splits: Sequence[int] | None = None,
    bop: bool = False,
    backdrop: Any = None,
    ground: bool = False,
    studio: bool = False,
    displace: int = 0,
    device: str = "auto",
    threads: int | None = None,
    strict: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
    inputs: Iterable[File] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """Render each frame to the `outputs`, with its number in place of their `####`, and list it in `manifest.json`.

    A frame is a dict of what it changes: keywords of `render` and `load`, `scene`, or a part such as
    `"materials.gold.roughness"`. `options` are the same for all frames. Returns each frame's entry in the manifest,
    whose `status` is "done", "skipped" if it was finished already, or "failed".

    An output without `#` is a movie of all the frames, at `fps`: a `.webp`, `.gif` or `.mp4`. `coco` writes
    `annotations.json`, `bop` the folder `bop`, and `transforms` writes `transforms.json`, whose frames go to training,
    validation and testing in runs of the three lengths in `splits`. A `.png` with `{layer}` in its path is for the
    `aovs`. An `exposure` of "auto" is set by the first frame. `view` and `color_space` are as for `Image.save`.
    No output may replace a file that a frame's scene reads, or one of the `inputs`.
    """
    numbered = _numbered(frames, options)
    if not (is_real(fps) and 0 < fps < math.inf):
        raise InputError(f"fps: should be above 0, got {fps!r}")
    builder = FrameBuilder(scene, strict, Stage(backdrop, ground, studio), fps)
    display = Outputs([], exposure, tonemap, bloom, view=view, color_space=color_space)
    written = BatchFiles(outputs, display.with_aovs(options.get("aovs")), fps)
    formats = Formats(coco, transforms, bop, splits)
    formats.check(written)
    announced: set[str] = set()
    with each_warning_once(announced):
        whole = ({**options, **frame} for frame in numbered.values())
        found = survey(builder, whole, formats.may_need_models(written.folder))
    found.inputs.update(map(Path, inputs))
    written.check_for(numbered, found.sizes, found.inputs)
    if found.denoises and scheduler is None:
        denoising_library()
    manifest = written.open()
    datasets = Datasets(written, manifest, formats)
    replaced = (path for number in numbered for path in written.of(number).paths)
    datasets.check(found, replaced, displace)
    options |= datasets.options
    if datasets.bop:
        datasets.bop.open()
    setup: dict[str, Any] = {"device": device, "threads": threads, "strict": strict, "displace": displace}
    executor = LocalExecutor(setup) if scheduler is None else ClusterExecutor(scheduler, setup)

    def show(part: float) -> None:
        if progress:
            progress((len(run.entries) + part) / len(numbered))

    run = BatchRun(builder, written, manifest, executor, displace, announced, show, datasets.bop)
    try:
        with closing(executor):
            run.render(numbered, options)
    finally:
        manifest.save()
        datasets.write(has_new_frames=any(entry["status"] == "done" for entry in run.entries.values()))
    show(0)
    if all(entry["status"] != "failed" for entry in run.entries.values()):
        written.write_movies(sorted(numbered))  # A movie with gaps would pass for a whole one.
    return [run.entries[number] for number in numbered]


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
