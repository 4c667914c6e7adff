"""Reads a material from a MaterialX file."""

import re
from pathlib import Path

from pathtracer.formats import omissions
from pathtracer.formats.isolation import isolated
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import Images
from pathtracer.formats.shading.evaluation import Surroundings
from pathtracer.formats.shading.geometry_nodes import DISPLAY_COLOR
from pathtracer.formats.shading.graph import File
from pathtracer.formats.shading.materials import network_material
from pathtracer.images.pixels import Picture
from pathtracer.scene.material import Material
from pathtracer.util.extras import require

_NUMBERED_SET = re.compile(r"(?:st|uv|uvmap|texcoord)?_?(\d?)", re.IGNORECASE)


def read_materialx(path: Path, name: str, images: Images) -> Material:
    """Reads the material of that name or, if the name is "", the only one."""
    require("MaterialX", "materialx", "a MaterialX document")
    network = isolated("pathtracer.formats.materialx.networks:read_network", path, name, library="MaterialX")

    def picture(file: File) -> Picture:
        return images.picture(find_exported_file(Path(file.document).parent, file.written))

    material, color_name = network_material(network, Surroundings(picture, _uv_set))
    if color_name not in (None, DISPLAY_COLOR):
        omissions.add(
            f"the primvar '{color_name}' is taken to be the mesh's vertex colours, or white if it has none",
            network.name,
        )
    return material


def _uv_set(name: str) -> int:
    """A mesh's sets of texture coordinates have numbers and no names."""
    if match := _NUMBERED_SET.fullmatch(name):
        return int(match[1] or 0)
    omissions.add(f"the texture coordinates '{name}' are taken to be the mesh's first set")
    return 0
