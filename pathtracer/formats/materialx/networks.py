"""Reads one material of a MaterialX file as a `Network`."""

from pathlib import Path

from pathtracer.errors import InputError, located, some_names, suggestion
from pathtracer.formats import omissions
from pathtracer.formats.materialx.document import materials_of, read_document
from pathtracer.formats.materialx.flattening import Flattener
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import read_bytes, utf8_text
from pathtracer.formats.shading.graph import (
    SURFACES,
    Builder,
    File,
    Link,
    Network,
    shaders_of,
    shallow,
    unknown_surface,
)


def read_network(path: Path, name: str) -> Network:
    """Reads the material of that name or, if the name is "", the only one."""

    def opened(file: File) -> tuple[str, str]:
        found = find_exported_file(Path(file.document).parent, file.written) if file.document else path
        return str(found), utf8_text(read_bytes(found))

    document = read_document(File(str(path), ""), opened)
    materials = materials_of(document)
    if not materials:
        raise InputError("has no material")
    if not name and len(materials) > 1:
        example = f"{path.name}#{next(iter(materials))}"
        raise InputError(f"has the materials {some_names(materials, 20)}; choose one, as in '{example}'")
    if (name := name or next(iter(materials))) not in materials:
        raise InputError(f"has no material named '{name}'; {suggestion(name, materials)}")
    builder = Builder()
    with located(name), omissions.about(name), shallow():
        surface, displacement = shaders_of(builder.nodes, Flattener(builder).node(materials[name]))
        if unknown := unknown_surface(builder.nodes, surface):
            raise InputError(f"{unknown} cannot be evaluated; those that can are {', '.join(SURFACES)}")
    assert isinstance(surface, Link)
    return Network(name, builder.nodes, surface, displacement)
