"""The command `pathtracer bake`."""

from typing import Annotated, Any

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import command, say
from pathtracer.cli.progress import progress_bar
from pathtracer.formats.load import load
from pathtracer.options.path import BAKING, PathKeywords
from pathtracer.rendering.outputs import Outputs

_SUMMARY = ("kind", "objects", "size", "spp", "seed", "relative_error", "device", "warnings")


def bake(
    scene: args.SceneSource,
    outputs: args.Outputs,
    objects: Annotated[
        list[str] | None,
        Option("--object", metavar="NAME|INDEX", help="May repeat. Default: all that have the set."),
    ] = None,
    kind: Annotated[str, Option(metavar="NAME", help="irradiance or ao.")] = "irradiance",
    uv_set: Annotated[int, Option(metavar="N", help="The set of texture coordinates, from 0.")] = 1,
    size: Annotated[str, Option(metavar="WxH", help="In texels.")] = "512x512",
    padding: Annotated[int, Option(metavar="N", help="Texels to fill around the triangles.")] = 4,
    *,
    given: Annotated[Given, Declared(PathKeywords, only=BAKING)],
    env: args.Env = None,
    exposure: args.Exposure = 0,
    tonemap: args.Tonemap = "none",
    loading: args.Loading,
    machine: args.Machine,
    json: args.Json = False,
) -> None:
    """Path-trace a light map: irradiance or ambient occlusion in texture space."""
    with command(json) as outcome:
        files = Outputs(outputs, exposure, tonemap)
        files.check(has_layers=False)
        options: dict[str, Any] = (
            given.keywords() | vars(machine) | {"kind": kind, "uv_set": uv_set, "padding": padding}
        )
        options["size"] = args.whole_numbers(size, "--size", "WxH")
        loaded = load(scene, strict=machine.strict, **loading.keywords())
        options["env"] = args.environment(env)
        files.check_for([*loaded.files, *args.environment_files(env)], options["size"])

        from pathtracer.rendering.bake import bake as baked

        with progress_bar("Baking") as progress:
            image = baked(loaded, objects or (), progress=progress, **options)
        files.save(image)
        say(f"Wrote {', '.join(map(str, outputs))}")
        outcome.data = {name: image.metadata[name] for name in _SUMMARY} | {
            "outputs": list(map(str, outputs))
        }
