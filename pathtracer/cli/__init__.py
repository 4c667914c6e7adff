"""The `pathtracer` command."""

import signal
from typing import Annotated

import typer

from pathtracer.cli import conformance
from pathtracer.cli.bake import bake
from pathtracer.cli.batch import batch
from pathtracer.cli.compare import compare
from pathtracer.cli.converge import converge
from pathtracer.cli.export import export
from pathtracer.cli.fidelity import fidelity
from pathtracer.cli.flags import add_commands
from pathtracer.cli.info import info
from pathtracer.cli.merge import merge
from pathtracer.cli.outcome import show_progress_lines
from pathtracer.cli.render import raster, render
from pathtracer.cli.selftest import selftest
from pathtracer.cli.streams import make_streams_safe
from pathtracer.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
add_commands(app, render, raster, batch, bake, merge, compare, converge, export, fidelity, info, selftest)
app.add_typer(conformance.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pathtracer {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """An offline path tracer that says how true its pictures are."""


def main() -> None:
    make_streams_safe()
    show_progress_lines()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="pathtracer")
