"""The public API."""

from . import shapes
from .batches.batch import batch
from .comparison.compare import compare
from .comparison.result import Comparison
from .convergence.measure import converge
from .convergence.result import Convergence
from .datasets.nerf_reader import read_transforms
from .errors import DeviceError, InputError, PathtracerWarning
from .film.image import Image
from .film.merge import merge
from .film.reading import read_image
from .formats.load import load
from .formats.material_files import material
from .formats.save import save
from .placement.scatter import scatter
from .rendering.bake import bake
from .rendering.bsdf import bsdf_of
from .rendering.renderer import Renderer, rasterize, render
from .scene.camera import Camera
from .scene.lights import DirectionalLight, PanelLight, PointLight, ProjectorLight, SpotLight
from .scene.lights.environment import Environment
from .scene.lights.profile import Profile
from .scene.lights.sky import Sky
from .scene.material import Material
from .scene.materials import (
    BlinnPhong,
    CoatedConductor,
    Conductor,
    CookTorrance,
    DiffuseTransmission,
    Disney,
    DisneyThin,
    Glass,
    Lambert,
    Mix,
    OpenPBR,
    Phong,
    Plastic,
    Unlit,
    register_material,
)
from .scene.medium import Medium
from .scene.mesh import Mesh
from .scene.motion import Motion
from .scene.parameter import Fraction, Reflectance
from .scene.patterns import Arithmetic, Cells, Checker, Coordinates, MixTexture, Noise, Ramp, Triplanar
from .scene.scene import Object, Scene
from .scene.settings import Settings
from .scene.texture import Texture
from .scene.transform import look_at, transform
from .staging import area_light
from .version import __version__

__all__ = [
    "Arithmetic", "BlinnPhong", "Camera", "Cells", "Checker", "CoatedConductor", "Comparison", "Conductor",
    "Convergence", "CookTorrance", "Coordinates", "DeviceError", "DiffuseTransmission", "DirectionalLight",
    "Disney", "DisneyThin", "Environment", "Fraction", "Glass", "Image", "InputError", "Lambert", "Material",
    "Medium", "Mesh", "Mix", "MixTexture", "Motion", "Noise", "Object", "OpenPBR", "PanelLight",
    "PathtracerWarning", "Phong", "Plastic", "PointLight", "Profile", "ProjectorLight", "Ramp", "Reflectance",
    "Renderer", "Scene", "Settings", "Sky", "SpotLight", "Texture", "Triplanar", "Unlit", "__version__",
    "area_light", "bake", "batch", "bsdf_of", "compare", "converge", "load", "look_at", "material", "merge",
    "rasterize", "read_image", "read_transforms", "register_material", "render", "save", "scatter", "shapes",
    "transform",
]  # fmt: skip
