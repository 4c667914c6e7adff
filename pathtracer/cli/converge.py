"""The command `pathtracer converge`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.flags import Declared, Given
from pathtracer.cli.outcome import command
from pathtracer.cli.progress import progress_bar
from pathtracer.formats.load import load
from pathtracer.options.path import PathKeywords
from pathtracer.util.atomic import check_not_inputs

_Names = list[str] | None


def converge(
    scene: args.SceneSource,
    plots: Annotated[
        list[Path] | None, Option("-o", "--plot", metavar="FILE", help="A .png, .svg or .pdf; may repeat.")
    ] = None,
    spp: Annotated[int, Option(metavar="N", help="The most samples, reached by doubling.")] = 256,
    runs: Annotated[int, Option(metavar="N", help="Renders at each count, with separate seeds.")] = 8,
    integrator: Annotated[_Names, Option(metavar="A,B", help="path (default), naive.")] = None,
    strategy: Annotated[_Names, Option(metavar="A,B", help="mis (default), light, bsdf.")] = None,
    sampler: Annotated[_Names, Option(metavar="A,B", help="sobol (default), independent.")] = None,
    pilot: Annotated[
        bool | None, Option(help="Default: only if every curve can have one.", show_default=False)
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="The truth. Default: a longer render.")
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Default: the reference's, else 64 high.")] = None,
    *,
    given: Annotated[
        Given, Declared(PathKeywords, only=("crop", "seed", "max_bounces", "filter", "camera", "replicates"))
    ],
    env: args.Env = None,
    loading: args.Loading,
    machine: args.Machine,
    json: args.Json = False,
) -> None:
    """Measure error against samples and time. Exits with 1 if the error levels off, which shows bias."""
    with command(json) as outcome:
        from pathtracer.convergence import measure
        from pathtracer.convergence.plot import check_plot

        for path in plots or []:
            check_plot(path)
        loaded = load(scene, strict=machine.strict, **loading.keywords())
        check_not_inputs(
            plots or [], [*loaded.files, *args.environment_files(env), *filter(None, [reference])]
        )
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
                env=args.environment(env),
                progress=progress,
                size=args.whole_numbers(size, "--size", "WxH"),
                **given.keywords(),
                **vars(machine),
            )
        written = [str(result.plot(path)) for path in plots or []]
        outcome.data = result.to_dict() | {"plots": written}
        outcome.text = str(result)
        outcome.exit_code = int(any(curve.bias for curve in result.curves))
