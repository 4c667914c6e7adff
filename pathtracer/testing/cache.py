"""Renders once, and reads the image back ever after."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathtracer.analysis.digest import scene_hash
from pathtracer.errors import InputError, warn
from pathtracer.film.image import Image, read_image
from pathtracer.options.identity import labels_and_motions
from pathtracer.options.resolve import Source, prepare, resolve_options
from pathtracer.rendering.identity import details_hash
from pathtracer.util.confinement import Allow
from pathtracer.version import __version__


def cached_render(
    folder: Path,
    scene: Source,
    *,
    device: str = "auto",
    threads: int | None = None,
    env: Any = None,
    strict: bool = False,
    scheduler: Any = None,
    displace: int = 0,
    allow: Allow = None,
    **options: Any,
) -> Image:
    """The key is what the scene holds, not its path, so a changed mesh or texture is noticed."""
    scene = prepare(scene, env, strict, allow=allow)
    resolved = resolve_options(scene, options)
    settings = (
        resolved.model_dump(mode="json"),
        *labels_and_motions(scene, resolved),
        details_hash(scene, resolved),
    )
    key = json.dumps([__version__, scene_hash(scene), scene.warnings, settings, device, strict, displace])
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.exr"
    with suppress(InputError):  # missing, or damaged
        image = read_image(path)
        for message in image.metadata["warnings"][len(scene.warnings) :]:
            warn(message, stacklevel=3)
        return image

    from pathtracer.rendering.renderer import render

    image = render(
        scene,
        device=device,
        threads=threads,
        strict=strict,
        scheduler=scheduler,
        displace=displace,
        **options,
    )
    image.save(path)
    return image
