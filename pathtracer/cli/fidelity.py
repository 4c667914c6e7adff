"""The command `pathtracer fidelity`."""

import math
from typing import Annotated

from typer import Argument, Option

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import Outcome, say
from pathtracer.cli.progress import progress_bar
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import prepare, resolve_options
from pathtracer.rendering.outputs import Outputs

_THREE_JS_EXPOSURE = math.log2(1 / 0.6)


def fidelity(
    request: Annotated[str, Argument(help='JSON: {"scenario": {...}, "outputFile": "..."}')],
    *,
    given: Annotated[Given, Declared(PathKeywords, only=["spp"])],
    raster: Annotated[bool, Option("--raster", help="Rasterize, with 4x MSAA.")] = False,
    exposure: Annotated[float, option("STOPS", "Default: a gain of 1 / 0.6.")] = _THREE_JS_EXPOSURE,
    tonemap: Annotated[str | None, option("NAME", "As for render. Default: aces.")] = None,
    view: args.ViewName = None,
    color_space: args.ColorSpaceName = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    strict: args.Strict = False,
    allow: args.Allow = None,
) -> Outcome:
    """Render a scenario of Khronos's glTF render-fidelity harness."""
    from pathtracer.formats.gltf.scenario import read_request
    from pathtracer.rendering.prepared import PreparedScene
    from pathtracer.rendering.renderer import Renderer

    wanted = read_request(request)
    tonemap = tonemap or ("aces" if view is None else "none")
    outputs = Outputs([wanted.output_file], exposure, tonemap, view=view, color_space=color_space)
    outputs.check(has_layers=False)
    scene = prepare(wanted.scene(strict, allow), None, strict)
    outputs.check_for(scene.files, resolve_options(scene, {}).size)
    with (
        Renderer(PreparedScene(scene), device=device, threads=threads, strict=strict) as renderer,
        progress_bar("Rendering") as progress,
    ):
        image = (
            renderer.rasterize(msaa=4, progress=progress)
            if raster
            else renderer.render(**given, color_space=color_space, progress=progress)
        )
    outputs.save(image)
    say(f"Wrote {wanted.output_file}")
    return Outcome({"output": str(wanted.output_file), "warnings": image.metadata["warnings"]})
