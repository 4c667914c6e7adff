"""The command `pathtracer merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import command, say
from pathtracer.film.merge import merge as merged
from pathtracer.rendering.outputs import Outputs


def merge(
    images: Annotated[list[Path], Argument(metavar="EXR...", help="Renders of one picture.")],
    outputs: args.Outputs,
    *,
    display: args.Display,
    json: args.Json = False,
) -> None:
    """Join renders of other seeds or sample ranges."""
    with command(json) as outcome:
        files = Outputs(outputs, **display.keywords(args.Staging()))
        files.check(has_layers=False)
        image = merged(images)
        files.save(image)
        say(f"Wrote {', '.join(map(str, outputs))} with {image.metadata['spp']} samples a pixel")
        outcome.data = {name: image.metadata[name] for name in ("spp", "relative_error", "warnings")}
        outcome.data["outputs"] = list(map(str, outputs))
