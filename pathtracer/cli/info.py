"""The command `pathtracer info`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from pathtracer.analysis.bounds import world_bounds
from pathtracer.cli import arguments as args
from pathtracer.cli.outcome import Outcome
from pathtracer.film.image import Image
from pathtracer.film.reading import IMAGE_SUFFIXES, read_image
from pathtracer.formats.models import bundled_scenes
from pathtracer.scene.library import material_names
from pathtracer.scene.scene import Scene, materials_of
from pathtracer.version import __version__


def info(
    source: Annotated[str | None, typer.Argument(metavar="[SCENE or IMAGE]")] = None,
    *,
    loading: args.Loading,
    strict: args.Strict = False,
) -> Outcome:
    """Show what a file holds; with no argument, the devices and what is bundled."""
    if source is None:
        data = _installation()
    elif Path(source).suffix.lower() in IMAGE_SUFFIXES:
        data = _image(read_image(source))
    else:
        data = _scene(loading.scene(source, strict))
    width = max(map(len, data))
    return Outcome(data, "\n".join(f"{key:{width}}  {_text(value)}" for key, value in data.items()))


def _installation() -> dict[str, Any]:
    from pathtracer.compute import backend

    return {
        "version": __version__,
        "devices": backend.available_devices(),
        "scenes": bundled_scenes(),
        "materials": material_names(),
    }


def _image(image: Image) -> dict[str, Any]:
    finite = np.isfinite(image.rgb).all(axis=2)
    stored = {"color_space": image.stored_in.name} if image.stored_in else {}
    return (
        image.metadata
        | stored
        | {
            "width": image.rgb.shape[1],
            "height": image.rgb.shape[0],
            "layers": ["rgb", "alpha", *["stderr"] * (image.stderr is not None), *image.aovs],
            "mean": image.rgb[finite].mean(axis=0, dtype=np.float64).tolist() if finite.any() else None,
            "non_finite_pixels": int((~finite).sum()),
        }
    )


def _scene(scene: Scene) -> dict[str, Any]:
    materials = materials_of(scene.objects)
    sky = scene.environment
    copies = sum(item.copy_count for item in scene.objects if item.instances is not None)
    return {
        "objects": len(scene.objects),
        **({"instances": copies} if copies else {}),
        "meshes": len({id(item.mesh) for item in scene.objects}),
        "triangles": sum(len(item.mesh.triangles) * item.copy_count for item in scene.objects),
        "bounds": [corner.tolist() for corner in world_bounds(scene)],
        "materials": dict(Counter(material.model for material in materials)),
        "emissive_objects": sum(item.material.emits for item in scene.objects if item.material),
        "lights": dict(Counter(type(light).__name__ for light in scene.lights)),
        "environment": sky
        and ("constant" if sky.radiance.size == 3 else "{1}x{0}".format(*sky.radiance.shape)),
        "cameras": [camera.name or str(index) for index, camera in enumerate(scene.cameras)],
        "animations": {each.name or str(index): each.duration for index, each in enumerate(scene.animations)},
        "settings": scene.settings.model_dump(mode="json"),
        "warnings": list(scene.warnings),
    }


def _text(value: Any, nested: bool = False) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_text(item, True)}" for key, item in value.items()) or "none"
    if isinstance(value, list):
        items = ", ".join(_text(item, True) for item in value)
        return f"({items})" if nested else items or "none"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
