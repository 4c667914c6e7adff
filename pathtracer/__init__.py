"""An offline path tracer that says how true its pictures are.

Everything is imported on first use, so that the pytest plugin costs nothing to a test run that does not use it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pathtracer.errors import DeviceError, InputError, PathtracerWarning
from pathtracer.version import __version__

if TYPE_CHECKING:
    from pathtracer.comparison.compare import compare
    from pathtracer.comparison.result import Comparison
    from pathtracer.convergence.measure import converge
    from pathtracer.convergence.result import Convergence
    from pathtracer.film.image import Image, read_image
    from pathtracer.film.merge import merge
    from pathtracer.formats.load import load
    from pathtracer.formats.save import save
    from pathtracer.jobs.bake import bake
    from pathtracer.jobs.batch import batch
    from pathtracer.jobs.renderer import Renderer, rasterize, render
    from pathtracer.scene import primitives as shapes
    from pathtracer.scene.camera import Camera
    from pathtracer.scene.library import material
    from pathtracer.scene.light import DirectionalLight, Environment, PointLight, SpotLight
    from pathtracer.scene.material import (
        BlinnPhong,
        Conductor,
        CookTorrance,
        Disney,
        Glass,
        Lambert,
        Material,
        Phong,
        Plastic,
        Unlit,
    )
    from pathtracer.scene.mesh import Mesh
    from pathtracer.scene.scene import Object, Scene
    from pathtracer.scene.settings import Settings
    from pathtracer.scene.texture import Texture
    from pathtracer.scene.transform import transform

__all__ = [
    "BlinnPhong", "Camera", "Comparison", "Conductor", "Convergence", "CookTorrance", "DeviceError",
    "DirectionalLight", "Disney", "Environment", "Glass", "Image", "InputError", "Lambert", "Material", "Mesh",
    "Object", "PathtracerWarning", "Phong", "Plastic", "PointLight", "Renderer", "Scene", "Settings", "SpotLight",
    "Texture", "Unlit", "__version__", "bake", "batch", "compare", "converge", "load", "material", "merge",
    "rasterize", "read_image", "render", "save", "shapes", "transform",
]  # fmt: skip

_HOMES = {
    "comparison.compare": "compare",
    "comparison.result": "Comparison",
    "convergence.measure": "converge",
    "convergence.result": "Convergence",
    "film.image": "Image read_image",
    "film.merge": "merge",
    "formats.load": "load",
    "formats.save": "save",
    "jobs.bake": "bake",
    "jobs.batch": "batch",
    "jobs.renderer": "Renderer rasterize render",
    "scene.camera": "Camera",
    "scene.library": "material",
    "scene.light": "DirectionalLight Environment PointLight SpotLight",
    "scene.material": "BlinnPhong Conductor CookTorrance Disney Glass Lambert Material Phong Plastic Unlit",
    "scene.mesh": "Mesh",
    "scene.scene": "Object Scene",
    "scene.settings": "Settings",
    "scene.texture": "Texture",
    "scene.transform": "transform",
}


def __getattr__(name: str) -> Any:
    if name == "shapes":
        return import_module("pathtracer.scene.primitives")
    for module, names in _HOMES.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(f"pathtracer.{module}"), name))
    raise AttributeError(f"module 'pathtracer' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
