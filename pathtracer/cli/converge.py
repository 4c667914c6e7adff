"""The command `pathtracer converge`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import Outcome
from pathtracer.cli.progress import progress_bar
from pathtracer.options.path import PathKeywords
from pathtracer.util.atomic import check_not_inputs

_Names = list[str] | None


def converge(
    scene: args.SceneSource,
    plots: Annotated[
        list[Path] | None, option("FILE", "A .png, .svg or .pdf; may repeat.", "-o", "--plot")
    ] = None,
    spp: Annotated[int, option("N", "The most samples, reached by doubling.")] = 256,
    runs: Annotated[int, option("N", "Renders at each count, with separate seeds.")] = 8,
    integrator: Annotated[_Names, option("A,B", "path (default), naive.")] = None,
    strategy: Annotated[_Names, option("A,B", "mis (default), light, bsdf.")] = None,
    sampler: Annotated[_Names, option("A,B", "sobol (default), independent.")] = None,
    pilot: Annotated[bool | None, Option(help="Default: only if every curve can have one.")] = None,
    reference: Annotated[Path | None, option("FILE", "The truth. Default: a longer render.")] = None,
    size: Annotated[str | None, option("WxH", "Default: the reference's, else 64 high.")] = None,
    *,
    given: Annotated[
        Given, Declared(PathKeywords, only=("crop", "seed", "max_bounces", "filter", "camera", "replicates"))
    ],
    env: args.Env,
    loading: args.Loading,
    machine: args.Machine,
) -> Outcome:
    """Measure error against samples and time. Exits with 1 if the error levels off, which shows bias."""
    from pathtracer.convergence import measure
    from pathtracer.convergence.plot import check_plot

    for path in plots or []:
        check_plot(path)
    loaded = loading.scene(scene, machine.strict)
    check_not_inputs(plots or [], [*loaded.files, *env.files(), *filter(None, [reference])])
    with progress_bar("Measuring") as progress:
        result = measure.converge(
            loaded,
            reference,
            spp=spp,
            runs=runs,
            integrators=args.names(integrator) or ["path"],
            strategies=args.names(strategy) or ["mis"],
            samplers=args.names(sampler) or ["sobol"],
            pilot=pilot,
            env=env.value(),
            progress=progress,
            size=args.whole_numbers(size, "--size", "WxH"),
            **given,
            **vars(machine),
        )
    written = [str(result.plot(path)) for path in plots or []]
    is_biased = any(curve.bias for curve in result.curves)
    return Outcome(result.to_dict() | {"plots": written}, str(result), int(is_biased))
