"""The command `pathtracer export`."""

from pathlib import Path
from typing import Annotated

import typer

from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import command, say
from pathtracer.formats.load import load
from pathtracer.formats.save import check_scene_output, write_scene


def export(
    scene: args.SceneSource,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="A .glb or .gltf file.")],
    *,
    loading: args.Loading,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at anything that glTF cannot hold.")] = False,
    json: args.Json = False,
) -> None:
    """Write a scene as glTF, for another engine."""
    with command(json) as outcome:
        check_scene_output(output)
        loaded = load(scene, strict=strict, **loading.keywords())
        messages = write_scene(loaded, output, strict)
        for message in messages:
            say(f"warning: {message}")
        files = list(map(str, loaded.files))
        say("\n  ".join([f"Wrote {output}, which embeds what these files hold:", *files]))
        outcome.data = {"output": str(output), "files": files, "warnings": [*loaded.warnings, *messages]}
