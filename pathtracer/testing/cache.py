"""Renders a scene once, and reads the image back from a folder after that."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pathtracer.analysis.digest import content_hash
from pathtracer.errors import InputError, warn
from pathtracer.film.image import Image
from pathtracer.film.reading import read_image
from pathtracer.options.resolve import Source, prepare, resolve_options
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.rendering.renderer import Renderer, posed_for
from pathtracer.staging import Stage
from pathtracer.version import __version__

_SETUP = {"device": "auto", "threads": None, "strict": False, "scheduler": None, "displace": 0}


def cached_render(folder: Path, scene: Source, **options: Any) -> Image:
    """Takes the options of `render`. The key is the scene's content, so a changed mesh or texture is noticed."""
    scene = posed_for(scene, options)
    setup: dict[str, Any] = {name: options.pop(name, default) for name, default in _SETUP.items()}
    stage = Stage(**{name: options.pop(name) for name in ("backdrop", "ground", "studio") if name in options})
    scene = prepare(scene, options.pop("env", None), setup["strict"], stage, options.pop("allow", None))
    prepared, resolved = PreparedScene(scene), resolve_options(scene, options)
    image_hash = prepared.image_hash(resolved, setup["displace"])
    header = [__version__, resolved.integrator, resolved.camera.name, scene.warnings, setup["device"]]
    path = folder / f"{content_hash([image_hash, header, setup['strict']])}.exr"
    with suppress(InputError):  # The file may be missing or damaged.
        image = read_image(path)
        for message in image.metadata["warnings"][len(scene.warnings) :]:
            warn(message, stacklevel=3)
        return image
    with Renderer(prepared, **setup) as renderer:
        image = renderer.render(**options)
    image.save(path)
    return image
