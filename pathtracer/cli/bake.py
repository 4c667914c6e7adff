"""The command `pathtracer bake`."""

from typing import Annotated

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import Outcome, say
from pathtracer.cli.progress import progress_bar
from pathtracer.options.path import BAKING, PathKeywords
from pathtracer.rendering.outputs import Outputs

_SUMMARY = ("kind", "objects", "size", "spp", "seed", "relative_error", "device", "warnings")


def bake(
    scene: args.SceneSource,
    outputs: args.Outputs,
    objects: Annotated[
        list[str] | None, option("NAME|INDEX", "May repeat. Default: all that have the set.", "--object")
    ] = None,
    kind: Annotated[str, option("NAME", "irradiance or ao.")] = "irradiance",
    uv_set: Annotated[int, option("N", "The set of texture coordinates, from 0.")] = 1,
    size: Annotated[str, option("WxH", "In texels.")] = "512x512",
    padding: Annotated[int, option("N", "Texels to fill around the triangles.")] = 4,
    *,
    given: Annotated[Given, Declared(PathKeywords, only=BAKING)],
    env: args.Env,
    exposure: Annotated[float, option("STOPS", "For pictures only. Default: 0.")] = 0,
    tonemap: Annotated[str, args.TONEMAP] = "none",
    view: args.ViewName = None,
    color_space: args.ColorSpaceName = None,
    loading: args.Loading,
    machine: args.Machine,
) -> Outcome:
    """Path-trace a light map: irradiance or ambient occlusion in texture space."""
    files = Outputs(outputs, exposure, tonemap, view=view, color_space=color_space)
    files.check(has_layers=False)
    options: Given = given | vars(machine) | {"kind": kind, "uv_set": uv_set, "padding": padding}
    options["size"] = args.whole_numbers(size, "--size", "WxH")
    loaded = loading.scene(scene, machine.strict)
    options["env"] = env.value()
    files.check_for([*loaded.files, *env.files()], options["size"])

    from pathtracer.rendering.bake import bake as baked

    with progress_bar("Baking") as progress:
        image = baked(loaded, objects or (), color_space=color_space, progress=progress, **options)
    files.save(image)
    say(f"Wrote {', '.join(map(str, outputs))}")
    return Outcome({name: image.metadata[name] for name in _SUMMARY} | {"outputs": list(map(str, outputs))})
