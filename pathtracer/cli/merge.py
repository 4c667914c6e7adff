"""The command `pathtracer merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import Outcome, say
from pathtracer.film.merge import merge as merged
from pathtracer.rendering.outputs import Outputs


def merge(
    images: Annotated[list[Path], Argument(metavar="EXR...", help="Renders of one picture.")],
    outputs: args.Outputs,
    *,
    display: args.Display,
) -> Outcome:
    """Join renders of other seeds or sample ranges."""
    files = Outputs(outputs, **display.keywords())
    files.check(has_layers=False)
    image = merged(images)
    files.save(image)
    say(f"Wrote {', '.join(map(str, outputs))} with {image.metadata['spp']} samples a pixel")
    summary = {name: image.metadata[name] for name in ("spp", "relative_error", "warnings")}
    return Outcome(summary | {"outputs": list(map(str, outputs))})
