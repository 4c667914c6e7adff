"""The command `pathtracer batch`."""

import itertools
import math
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pathtracer.batches.frames import MAX_FRAMES, SceneReader
from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import Outcome, say
from pathtracer.cli.progress import progress_bar
from pathtracer.cli.render import Setup
from pathtracer.cli.view import View
from pathtracer.errors import InputError
from pathtracer.formats.load import load
from pathtracer.formats.models import SCENE_SUFFIXES
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import choose_camera, resolve_options
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene

Axis = list[dict[str, Any]]  # A batch has a frame for every combination of one change from each axis.


def batch(
    scene: args.SceneSource,
    outputs: Annotated[
        list[Path],
        option(
            "OUT",
            "An image with #### for the number, or a .webp, .gif or .mp4 movie; may repeat.",
            "-o",
            "--output",
        ),
    ],
    cameras: Annotated[
        str | None,
        option(
            "all|A,B|FILE", "A frame for each of the scene's cameras, or a scene file's or transforms.json's."
        ),
    ] = None,
    turntable: Annotated[
        int | None, option("N", "Take the camera round the scene in N frames; with --studio, turn the model.")
    ] = None,
    frames: Annotated[str | None, option("FIRST:LAST", "These frames of an animation.")] = None,
    fps: Annotated[float, option("N", "Frames in a second of the animation and the movie.")] = 24,
    sweep: Annotated[
        list[str] | None,
        option("KEY=A,B", "A frame for each value, as of materials.NAME.roughness; may repeat."),
    ] = None,
    coco: Annotated[bool, Option("--coco", help="Write COCO's annotations.json.")] = False,
    transforms: Annotated[bool, Option("--transforms", help="Write the cameras to transforms.json.")] = False,
    splits: Annotated[
        str | None,
        option(
            "TRAIN,VAL,TEST", "With --transforms, so many frames go to each split in turn. Default: 8,1,1."
        ),
    ] = None,
    bop: Annotated[bool, Option("--bop", help="Write BOP's poses, depths, masks and models.")] = False,
    *,
    options: Annotated[Given, Declared(PathKeywords)],
    scheduler: args.Scheduler = None,
    setup: Setup,
) -> Outcome:
    """Path-trace many frames to numbered files, and skip those that are finished."""
    loading, machine = setup.loading, setup.machine
    selection = loading.keywords()
    first, times = _times(frames, fps)
    inputs: Sequence[Path] = ()
    read: list[dict[str, Any]] = []
    sweeps = list(map(_sweep, sweep or []))
    reader = SceneReader(scene, machine.strict)
    loaded = reader.read(selection | (times[0] if times else {}))
    listed: str | Sequence[Camera] | None = cameras
    if cameras and Path(cameras).suffix.lower() in SCENE_SUFFIXES:
        other = load(cameras, **loading.access())
        if not (listed := other.cameras):
            raise InputError(f"--cameras: {cameras} has no cameras")
        inputs = other.files
    elif cameras and Path(cameras).suffix.lower() == ".json":
        from pathtracer.datasets.nerf_reader import read_transforms

        read = read_transforms(cameras, options.get("size"))
        listed, inputs = [frame["camera"] for frame in read], [Path(cameras)]
    views = _views(loaded, setup.view, listed, turntable, options, fps, times[0]["time"] if times else None)
    if read and not any("size" in axis[0] for axis in sweeps):
        views = [frame | view for frame, view in zip(read, views, strict=True)]
    if turntable is not None and setup.staging.studio:
        camera = views[0]["camera"].replace(motion=None)
        views = [
            {"camera": camera, "turn": turn}
            for turn in setup.view.turns(loaded, turntable, fps * (not times))
        ]
    axes = [axis for axis in (times, *sweeps, views) if axis]
    if not axes:
        raise InputError("say what the frames are, with --cameras, --turntable, --frames or --sweep")
    if (count := math.prod(map(len, axes))) > MAX_FRAMES:
        raise InputError(f"{count:,} frames are past the limit of {MAX_FRAMES:,}")
    numbered = enumerate(itertools.product(*axes), first * count // max(len(times), 1))
    changes = [{k: v for part in parts for k, v in part.items()} | {"number": n} for n, parts in numbered]
    resolve_options(loaded, options)
    reloads = any(key.partition(".")[0] in selection for key in changes[0])
    options |= {"env": setup.env.value()} | (selection if reloads else loading.access())
    options |= vars(machine) | {"displace": setup.displace, "scheduler": scheduler}
    options |= setup.look() | setup.staging.keywords()
    options |= {"fps": fps, "coco": coco, "transforms": transforms, "bop": bop}
    options |= {"splits": args.whole_numbers(splits, "--splits", "T,V,T")}

    from pathtracer.batches.batch import batch as render_batch

    with progress_bar(f"Rendering {count} frame{'s' * (count > 1)}") as progress:
        entries = render_batch(
            reader if reloads else loaded,
            changes,
            outputs,
            inputs=[*loaded.files, *inputs],
            progress=progress,
            **options,
        )
    statuses = [entry["status"] for entry in entries]
    tally = {status: statuses.count(status) for status in ("done", "skipped", "failed")}
    say("Frames: {done} done, {skipped} finished already, {failed} failed".format_map(tally))
    manifests = (
        str(path.parent / "manifest.json")
        for path in outputs
        if "#" in path.stem and "{layer}" not in str(path)
    )
    data = tally | {"manifest": next(manifests, None), "frames": entries}
    return Outcome(data, exit_code=int(tally["failed"] > 0))


def _times(frames: str | None, fps: float) -> tuple[int, Axis]:
    """Parses --frames, and returns the number of the first frame and the time of each."""
    if not 0 < fps < math.inf:
        raise InputError(f"--fps: should be above 0, got {fps:g}")
    if frames is None:
        return 0, []
    span = re.fullmatch(r"\s*(\d{1,9})\s*(?:[:-]\s*(\d{1,9})\s*)?", frames)
    first, last = (int(span[1]), int(span[2] or span[1])) if span else (1, 0)
    if not 0 <= last - first < MAX_FRAMES:
        raise InputError(f"--frames: should be FIRST:LAST, at most {MAX_FRAMES:,} frames, got '{frames}'")
    return first, [{"time": number / fps} for number in range(first, last + 1)]


def _sweep(text: str) -> Axis:
    """Parses KEY=A,B,... The values are written as in TOML, but a word needs no quotes."""
    key, _, values = text.partition("=")
    parts = [part.strip() for part in re.split(r",(?![^\[]*\])", values)]
    if not all(parts):
        raise InputError(f"--sweep: should be KEY=A,B,..., got '{text}'")
    return [{key.strip(): _value(part)} for part in parts]


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _views(
    scene: Scene,
    view: View,
    cameras: str | Sequence[Camera] | None,
    turntable: int | None,
    options: dict[str, Any],
    fps: float,
    start: float | None,
) -> Axis:
    """Returns the camera of each frame. If all frames have the same one, it is put in `options` instead.

    The scene of an animation stands at its `start`. Without one, a turntable moves at `fps`.
    """
    size, chosen = options.get("size"), options.get("camera")

    def aimed(wanted: Any) -> Any:
        """Applies the view's flags. A copy of a scene's camera is taken back to time 0, as each frame moves it on."""
        camera = view.camera(scene, wanted, size)
        is_copy = isinstance(camera, Camera) and not isinstance(wanted, Camera)
        return camera.at(-start) if is_copy and start is not None else camera

    if cameras is not None and (turntable is not None or chosen is not None):
        raise InputError("give --cameras without --turntable and --camera")
    if turntable is not None:
        if not 1 <= turntable <= MAX_FRAMES:
            raise InputError(f"--turntable: should be from 1 to {MAX_FRAMES:,}, got {turntable}")
        return [
            {"camera": camera}
            for camera in view.turntable(scene, chosen, size, turntable, fps * (start is None))
        ]
    if cameras is None:
        options["camera"] = aimed(chosen)
        return []
    listed = _listed(scene, cameras) if isinstance(cameras, str) else cameras
    if not listed:
        raise InputError("--cameras: the scene has no cameras")
    return [{"camera": aimed(camera)} for camera in listed]


def _listed(scene: Scene, text: str) -> list[Any]:
    """Checks the names in --cameras. They stay names or indices, since an animation may move the cameras."""
    if text == "all":
        return list(range(len(scene.cameras)))
    for name in args.names([text]):
        choose_camera(scene, name, None)
    return args.names([text])
