"""The command `pathtracer conformance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import VERDICT_CODES, Outcome, command, say
from pathtracer.cli.progress import progress_bar

if TYPE_CHECKING:
    from pathtracer.conformance.report import Report

app = typer.Typer(
    name="conformance",
    help="Small scenes with closed-form answers, for this renderer or another.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Scenes = Annotated[
    list[str] | None, typer.Argument(metavar="[SCENE]...", help="Default: all of them.", show_default=False)
]


@app.command()
def check(
    scenes: _Scenes = None,
    device: args.Device = "auto",
    threads: args.Threads = None,
    seed: args.Seed = 0,
    json: args.Json = False,
) -> None:
    """Check the path tracer on this machine's device."""
    with command(json) as outcome, progress_bar("Checking") as progress:
        from pathtracer import conformance

        say("Rendering the pack")
        _show(
            conformance.check(scenes or (), device=device, threads=threads, seed=seed, progress=progress),
            outcome,
        )


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Is made if it does not exist.")],
    scenes: _Scenes = None,
    json: args.Json = False,
) -> None:
    """Write the scenes as glTF, each with a JSON file of its settings and expected values."""
    with command(json) as outcome:
        from pathtracer import conformance

        paths = conformance.export(folder, scenes or ())
        say(f"Wrote {len(paths)} scene{'s' * (len(paths) > 1)} to {folder}")
        outcome.data = {"outputs": list(map(str, paths))}


@app.command()
def grade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds NAME.exr, NAME.hdr or NAME.png.")],
    scenes: _Scenes = None,
    tolerance: Annotated[float, typer.Option(metavar="REL", help="The relative error allowed.")] = 0.02,
    json: args.Json = False,
) -> None:
    """Grade the frames that another engine made of the exported scenes."""
    with command(json) as outcome:
        from pathtracer import conformance

        _show(conformance.grade(folder, scenes or (), tolerance=tolerance), outcome)


def _show(report: "Report", outcome: Outcome) -> None:
    outcome.data = report.to_dict()
    outcome.text = str(report)
    outcome.exit_code = VERDICT_CODES[report.verdict]
