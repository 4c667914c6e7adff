"""`pathtracer bake`."""

from typing import Annotated

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import command, say
from pathtracer.cli.progress import progress_bar
from pathtracer.formats.load import load
from pathtracer.jobs.outputs import Outputs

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
    spp: args.Spp = None,
    seed: args.Seed = 0,
    max_bounces: args.MaxBounces = None,
    target_error: args.TargetError = None,
    time_limit: args.TimeLimit = None,
    ao_radius: args.AoRadius = 1,
    env: args.Env = None,
    exposure: args.Exposure = 0,
    tonemap: args.Tonemap = "none",
    time: args.Time = None,
    animation: args.Animation = None,
    variant: args.Variant = None,
    gltf_scene: args.GltfScene = None,
    defines: args.Defines = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    strict: args.Strict = False,
    confine: args.Confine = False,
    json: args.Json = False,
) -> None:
    """Path-trace a light map: irradiance or ambient occlusion in texture space."""
    options = {name: value for name, value in locals().items() if name not in ("scene", "objects", "json")}
    with command(json) as outcome:
        files = Outputs(*(options.pop(name) for name in ("outputs", "exposure", "tonemap")))
        files.check(has_layers=False)
        options |= {"size": args.whole_numbers(size, "--size", "WxH"), "env": args.environment(env)}
        loaded = load(scene, strict=strict, **args.selection(options))

        from pathtracer.jobs.bake import bake as baked

        with progress_bar("Baking") as progress:
            image = baked(loaded, objects or (), progress=progress, **options)
        files.save(image)
        say(f"Wrote {', '.join(map(str, outputs))}")
        outcome.data = {name: image.metadata[name] for name in _SUMMARY} | {
            "outputs": list(map(str, outputs))
        }
