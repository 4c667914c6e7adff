"""The command `pathtracer export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pathtracer.cli import arguments as args
from pathtracer.cli.arguments import option
from pathtracer.cli.outcome import Outcome, say
from pathtracer.formats.save import check_scene_output, write_scene


def export(
    scene: args.SceneSource,
    output: Annotated[Path, option("OUT", "A .glb or .gltf file.", "-o", "--output")],
    *,
    loading: args.Loading,
    strict: Annotated[bool, Option("--strict", help="Stop at anything that glTF cannot hold.")] = False,
) -> Outcome:
    """Write a scene as glTF, for another engine."""
    check_scene_output(output)
    loaded = loading.scene(scene, strict)
    messages = write_scene(loaded, output, strict)
    for message in messages:
        say(f"warning: {message}")
    files = list(map(str, loaded.files))
    say("\n  ".join([f"Wrote {output}, which embeds what these files hold:", *files]))
    return Outcome({"output": str(output), "files": files, "warnings": [*loaded.warnings, *messages]})
