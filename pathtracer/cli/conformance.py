"""The command `pathtracer conformance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.flags import add_commands
from pathtracer.cli.outcome import VERDICT_CODES, Outcome, say
from pathtracer.cli.progress import progress_bar

if TYPE_CHECKING:
    from pathtracer.conformance.report import Report

_Scenes = Annotated[list[str] | None, Argument(metavar="[SCENE]...", help="Default: all of them.")]


def check(
    scenes: _Scenes = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    seed: Annotated[int, option("N", "Default: 0.")] = 0,
) -> Outcome:
    """Check the path tracer on this machine's device."""
    from pathtracer import conformance

    say("Rendering the pack")
    with progress_bar("Checking") as progress:
        report = conformance.check(scenes or (), device=device, threads=threads, seed=seed, progress=progress)
    return _outcome(report)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="Is made if it does not exist.")],
    scenes: _Scenes = None,
) -> Outcome:
    """Write the scenes as glTF, each with a JSON file of its settings and expected values."""
    from pathtracer import conformance

    paths = conformance.export(folder, scenes or ())
    say(f"Wrote {len(paths)} scene{'s' * (len(paths) > 1)} to {folder}")
    return Outcome({"outputs": list(map(str, paths))})


def grade(
    folder: Annotated[Path, Argument(metavar="DIR", help="Holds NAME.exr, NAME.hdr or NAME.png.")],
    scenes: _Scenes = None,
    tolerance: Annotated[float, option("REL", "The relative error allowed.")] = 0.02,
    engine: Annotated[
        str | None,
        option(
            "NAME|FILE",
            "The conventions to permit: gltf, three.js, babylon, filament, khronos or a TOML file. "
            "Default: they are fitted.",
        ),
    ] = None,
    expected_failures: Annotated[
        Path | None, option("FILE", "The scenes that are known not to pass, one on each line. Default: none.")
    ] = None,
) -> Outcome:
    """Grade the frames that another engine made of the exported scenes."""
    from pathtracer import conformance

    report = conformance.grade(
        folder, scenes or (), tolerance=tolerance, engine=engine, expected_failures=expected_failures
    )
    return _outcome(report)


def _outcome(report: "Report") -> Outcome:
    return Outcome(report.to_dict(), str(report), VERDICT_CODES[report.verdict])


app = Typer(
    name="conformance",
    help="Small scenes with closed-form answers, for this renderer or another.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
add_commands(app, check, export, grade)
