"""The options that commands share, and the parsing of their text."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pathtracer.errors import InputError, located
from pathtracer.film.layers import LIGHT_LAYERS, SURFACE_LAYERS
from pathtracer.formats.selection import Selection
from pathtracer.scene.light import Environment


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


SceneSource = Annotated[
    str, Argument(help="A glTF, GLB, OBJ, PLY, Mitsuba XML, pbrt or TOML file, or a bundled name.")
]
Outputs = Annotated[
    list[Path], _option("-o", "--output", metavar="OUT", help="An .exr or .png file; may repeat.")
]
Size = Annotated[str | None, _option(metavar="WxH", help="Image size. Default: the scene's, else 512 high.")]
Crop = Annotated[str | None, _option(metavar="X,Y,W,H", help="Render only this window of the image.")]
Spp = Annotated[int | None, _option(metavar="N", help="Samples per pixel. Default: the scene's, else 256.")]
Seed = Annotated[int, _option(metavar="N", help="Default: 0.")]
FirstSample = Annotated[int, _option(metavar="N", help="The index of the first sample. Default: 0.")]
MaxBounces = Annotated[
    int | None, _option(metavar="N", help="0: emitters only; 1: direct light. Default: unlimited.")
]
Filter = Annotated[
    str | None, _option(metavar="NAME", help="box (default), center, tent, gaussian or blackman-harris.")
]
TargetError = Annotated[
    float | None, _option(metavar="REL", help="Sample until the relative error is this low.")
]
TimeLimit = Annotated[float | None, _option(metavar="S", help="Sample for this many seconds.")]
Integrator = Annotated[
    str,
    _option(
        metavar="NAME", help="path (default); naive: BSDF sampling alone; whitted; ao: ambient occlusion."
    ),
]
Strategy = Annotated[
    str | None, _option(metavar="NAME", help="How light is found: mis (default), light or bsdf.")
]
Sampler = Annotated[str, _option(metavar="NAME", help="sobol (default) or independent.")]
Pilot = Annotated[bool, _option(help="Learn from a small first render where paths and pixels need the work.")]
Replicates = Annotated[
    int | None,
    _option(metavar="N", help="Independent sets of samples, whose spread gives the error. Default 4."),
]
Shadows = Annotated[
    bool, _option("--shadows/--no-shadows", help="Without shadows, nothing blocks the light.")
]
Msaa = Annotated[int, _option(metavar="N", help="Samples per pixel: 1 (default, the centre), 2, 4 or 8.")]
TextureFilter = Annotated[
    str,
    _option(
        metavar="NAME", help="anisotropic (default), nearest, bilinear as in the tracer, trilinear or ewa."
    ),
]
Env = Annotated[str | None, _option(metavar="FILE|V|R,G,B", help="Replace the environment. 0 is black.")]
Transparent = Annotated[
    bool | None, _option("--transparent/--no-transparent", help="Alpha 0 where the background shows.")
]
Exposure = Annotated[float, _option(metavar="STOPS", help="For PNG only. Default: 0.")]
Tonemap = Annotated[
    str, _option(metavar="NAME", help="For PNG only: none (default), reinhard, aces, pbr-neutral.")
]
Bloom = Annotated[
    float, _option(metavar="SHARE", help="For PNG only: how much light to spread, from 0 (default) to 1.")
]
AoRadius = Annotated[float, _option(metavar="METRES", help="How far ambient occlusion looks. Default: 1.")]
Displace = Annotated[
    int,
    _option(metavar="N", help="Cut the edges of bump-mapped meshes into N parts, and move them by the map."),
]
CameraChoice = Annotated[str | None, _option(metavar="NAME|INDEX", help="Default: the scene's first.")]
Aov = Annotated[
    list[str] | None,
    _option(metavar="A,B", help=f"Extra EXR layers: {', '.join([*SURFACE_LAYERS, *LIGHT_LAYERS])}."),
]
MotionCamera = Annotated[
    str | None, _option(metavar="NAME|INDEX", help="The camera that `--aov motion` leads to.")
]
Eye = Annotated[str | None, _option(metavar="X,Y,Z", help="Move the camera here.")]
LookAt = Annotated[
    str | None, _option(metavar="X,Y,Z", help="Turn the camera to this. Default: the scene's centre.")
]
Orbit = Annotated[
    str | None,
    _option(
        metavar="AZ,EL[,DIST]",
        help="View it from these degrees, from +Z toward +X and up, and this distance.",
    ),
]
Up = Annotated[str | None, _option(metavar="X,Y,Z", help="The camera's up vector.")]
Fov = Annotated[float | None, _option(metavar="DEGREES", help="The camera's vertical field of view.")]
Projection = Annotated[
    str | None, _option(metavar="NAME", help="perspective, orthographic or equirectangular.")
]
Denoise = Annotated[bool, _option("--denoise", help="Add the layer `denoised`, which a PNG then shows.")]
Checkpoint = Annotated[
    bool, _option("--checkpoint", help="Keep the exact state in OUT, saved as the render goes.")
]
Resume = Annotated[bool, _option("--resume", help="Go on from OUT, up to --spp.")]
Scheduler = Annotated[
    str | None, _option(metavar="ADDRESS", help="Render on the workers of this Dask scheduler.")
]
Confine = Annotated[bool, _option("--confine", help="Forbid the scene to read files outside its own folder.")]
Time = Annotated[float | None, _option(metavar="S", help="Pose a glTF file at this time. Default: at rest.")]
Animation = Annotated[str | None, _option(metavar="NAME|INDEX", help="Play only this glTF animation.")]
Variant = Annotated[str | None, _option(metavar="NAME|INDEX", help="A glTF material variant.")]
GltfScene = Annotated[str | None, _option(metavar="NAME|INDEX", help="One of a glTF file's scenes.")]
Defines = Annotated[
    list[str] | None,
    _option("-D", "--define", metavar="NAME=VALUE", help="A Mitsuba file's parameter; may repeat."),
]
Device = Annotated[str, _option(metavar="NAME", help="auto (default), cpu, cuda, vulkan or metal.")]
Threads = Annotated[int | None, _option(metavar="N", help="CPU threads. Default: one for each core.")]
Strict = Annotated[
    bool, _option("--strict", help="Stop at anything that cannot be rendered as the scene asks.")
]
Json = Annotated[bool, _option("--json", help="Print one JSON object on stdout.")]


def whole_numbers(text: str | None, option: str, form: str) -> Any:
    """The numbers in a text of the form WxH or X,Y,W,H."""
    if text is None:
        return None
    separators = "[xX\N{MULTIPLICATION SIGN},]"
    parts = [part.strip() for part in re.split(separators, text)]
    if len(parts) != len(re.findall("[A-Z]", form)) or not all(p.isdecimal() and len(p) < 20 for p in parts):
        raise InputError(f"{option}: should be whole numbers as {form}, got '{text}'")
    return tuple(map(int, parts))


def numbers(text: str, option: str, form: str) -> list[float]:
    """Those in a text of a form such as X,Y,Z or A,B[,C]."""
    try:
        values = [float(part) for part in text.strip("()[] ").split(",")]
    except ValueError:
        values = []
    if len(values) not in (form.count(",") + 1, form.partition("[")[0].count(",") + 1):
        raise InputError(f"{option}: should be numbers as {form}, got '{text}'")
    return values


def render_options(options: dict[str, Any]) -> None:
    """Turns the text of these options into the keywords of a render."""
    options["size"] = whole_numbers(options["size"], "--size", "WxH")
    options["crop"] = whole_numbers(options["crop"], "--crop", "X,Y,W,H")
    options["aovs"] = names(options.pop("aov"))


def names(lists: list[str] | None) -> list[str]:
    return [name.strip() for text in lists or [] for name in text.split(",") if name.strip()]


def selection(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the options that are for `load` out of those of a command."""
    taken = {name: options.pop(name) for name in Selection.model_fields}
    taken |= {"confine": True} if options.pop("confine") else {}
    pairs = [text.partition("=") for text in taken["defines"] or []]
    for name, equals, value in pairs:
        if not name or not equals:
            raise InputError(f"-D: should be NAME=VALUE, got '{name}{equals}{value}'")
    return taken | {"defines": {name: value for name, _, value in pairs} or None}


def environment(text: str | None) -> Environment | None:
    if text is None:
        return None
    radiance: Any
    try:
        numbers = [float(part) for part in text.split(",")]
        radiance = numbers[0] if len(numbers) == 1 else numbers
    except ValueError:
        radiance = Path(text)
    with located("--env"):
        return Environment(radiance)
