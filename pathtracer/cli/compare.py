"""The command `pathtracer compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import VERDICT_CODES, Outcome, say
from pathtracer.cli.progress import progress_bar
from pathtracer.cli.view import View
from pathtracer.errors import InputError
from pathtracer.film.reading import IMAGE_SUFFIXES
from pathtracer.film.tonemap import tonemap_or_view
from pathtracer.formats.load import is_scene_file
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import prepare, resolve_options

if TYPE_CHECKING:
    from pathtracer.comparison.result import Comparison

_OF_SCENE = ("size", "crop", "spp", "seed", "transparent", "camera")
_OF_FRAME = (
    "max_bounces",
    "shadows",
    "integrator",
    "target_error",
    "time_limit",
    "smooth_terminator",
    "shutter",
)


def compare(
    reference: Annotated[str, Argument(metavar="REFERENCE|SCENE", help="The true image, or a scene.")],
    candidate: Annotated[
        str | None,
        Argument(
            metavar="[CANDIDATE]", help="The image to judge. Without one, the scene is rendered both ways."
        ),
    ] = None,
    report: Annotated[Path | None, option("DIR", "Write DIR/index.html.")] = None,
    tolerance: Annotated[
        float | None,
        option(
            "REL",
            "Relative to the reference plus 0.01; 0 tests significance. Default: 0.02, or 0.005 for a frame.",
        ),
    ] = None,
    outliers: Annotated[float, option("FRACTION", "Of the pixels, which may exceed the tolerance.")] = 0.01,
    exposure: Annotated[float, option("STOPS", "That of the display-referred image.")] = 0,
    tonemap: Annotated[
        str, option("NAME", "That of the display-referred image: none, reinhard, aces, pbr-neutral, agx.")
    ] = "none",
    view: Annotated[
        str | None,
        option("NAME", "The OpenColorIO view of the display-referred image, in place of a tone map."),
    ] = None,
    color_space: Annotated[
        str | None, option("NAME", "The candidate's colour space. Default: what its file says.")
    ] = None,
    reference_color_space: Annotated[
        str | None, option("NAME", "The reference's colour space. Default: what its file says.")
    ] = None,
    mask: Annotated[Path | None, option("FILE", "Compare only where this image is not black.")] = None,
    silhouettes: Annotated[
        bool, Option(help="Leave them out to judge an aliased frame on its shading.")
    ] = True,
    layer: Annotated[str | None, option("NAME", "The candidate's EXR layer or part.")] = None,
    reference_layer: Annotated[str | None, option("NAME", "The reference's EXR layer or part.")] = None,
    engine: Annotated[
        str | None,
        option(
            "NAME|FILE",
            "The frame's conventions: gltf, three.js, babylon, filament, khronos or a TOML file. Default: fitted.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None, option("FRAME", "A good frame of the same engine. Only what has changed is judged.")
    ] = None,
    diagnosis: Annotated[bool, Option(help="Without, there is only the verdict, which is quicker.")] = True,
    *,
    given: Annotated[Given, Declared(PathKeywords, only=(*_OF_SCENE, *_OF_FRAME))],
    msaa: Annotated[int, option("N", "The raster's samples: 1, 2, 4 or 8.")] = 1,
    filter: Annotated[
        str | None, option("NAME", "The references' filter. Default: center, or box with --msaa.")
    ] = None,
    env: args.Env,
    placing: View,
    loading: args.Loading,
    machine: args.Machine,
    json: args.Json = False,
) -> Outcome:
    """Judge an image against a reference, an engine's frame against its scene, or our raster against the truth.

    Exits with 0 for a pass, 1 for a failure, 2 for bad input and 3 if the noise is too large to tell.
    The options from --camera to --strict are for a scene.
    """
    from pathtracer.comparison.compare import compare as compare_images
    from pathtracer.comparison.verdict.frame import load_frame

    criteria: dict[str, Any] = {"tolerance": tolerance, "outliers": outliers, "silhouettes": silhouettes}
    criteria |= {"exposure": exposure, "tonemap": tonemap_or_view(tonemap, view)}
    layers: dict[str, Any] = {"layer": layer, "reference_layer": reference_layer}
    layers |= {"color_space": color_space, "reference_color_space": reference_color_space}
    of_frame: dict[str, Any] = {"engine": engine, "baseline": baseline}
    shot = given | {"filter": filter}
    shot["seed"] = shot.get("seed") or None
    if candidate is None:
        _refuse(layers, "two images")
        _refuse({name: shot.get(name) for name in _OF_FRAME} | of_frame, "a scene with a frame")
        _refuse({"no_diagnosis": not diagnosis or None}, "a frame or an image")
        job = {"mask": mask, "msaa": msaa, **vars(machine)}
        result = _compare_scene(reference, loading, env, placing, criteria, shot, report, **job)
    elif is_scene_file(reference):
        _refuse({"msaa": None if msaa == 1 else msaa}, "a scene alone; a frame may have any MSAA")
        scene = loading.scene(reference, machine.strict)
        if any(value is not None for value in vars(placing).values()):
            size: Any = shot.get("size") or load_frame(candidate, "candidate", layer).broken.shape[::-1]
            shot["camera"] = placing.camera(scene, shot.get("camera"), size)
        options: Given = criteria | layers | shot | of_frame | vars(machine)
        options |= {"env": env.value(), "name": reference}
        with progress_bar("Judging the frame") as progress:
            result = compare_images(
                scene, candidate, mask=mask, diagnosis=diagnosis, progress=progress, **options
            )
    else:
        of_scene = shot | of_frame | vars(placing) | loading.keywords()
        _refuse(of_scene | {"msaa": None if msaa == 1 else msaa} | vars(env), "a scene")
        result = compare_images(reference, candidate, mask=mask, diagnosis=diagnosis, **criteria, **layers)
    page = report and result.write_report(report)
    data = result.to_dict() | {"report": page and str(page)} if json else {}
    return Outcome(data, str(result) + (f"\nReport: {page}" if page else ""), VERDICT_CODES[result.verdict])


def _refuse(options: dict[str, Any], use: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} applies only to {use}")


def _compare_scene(
    source: str,
    loading: args.Loading,
    env: args.Env,
    placing: View,
    criteria: dict[str, Any],
    shot: Given,
    report: Path | None,
    **job: Any,
) -> "Comparison":
    from pathtracer.comparison.report.page import prepare_folder
    from pathtracer.comparison.verdict.criteria import Criteria

    if Path(source).suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{source}: is an image; give a candidate to compare with it, or a scene alone")
    checked = Criteria(**{name: value for name, value in criteria.items() if value is not None})
    scene = prepare(loading.scene(source, job["strict"]), env.value(), job["strict"])
    shot["camera"] = placing.camera(scene, shot.get("camera"), shot.get("size"))
    resolve_options(scene, shot)
    if report:
        prepare_folder(report)  # A folder that cannot be written is refused before the four renders.

    from pathtracer.comparison.ladder.compare_scene import compare_scene

    say("Rasterizing")
    with progress_bar("Rendering four references") as progress:
        return compare_scene(scene, checked, progress=progress, **shot, **job)
