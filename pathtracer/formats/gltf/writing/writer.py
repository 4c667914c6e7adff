"""Turns a whole scene into a glTF document."""

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.checks import departures
from pathtracer.analysis.copies import plain_objects
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.labels import first_parts, material_labels
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.cameras import add_camera
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.lights import add_light
from pathtracer.formats.gltf.writing.materials import Use, Written, add_material
from pathtracer.formats.gltf.writing.meshes import Geometry, add_geometry
from pathtracer.formats.gltf.writing.nodes import add_node
from pathtracer.formats.gltf.writing.patterns import without_patterns
from pathtracer.formats.gltf.writing.texture_tiles import TileCutter
from pathtracer.formats.gltf.writing.textures import Textures
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.settings import Settings


def gltf_document(scene: Scene) -> Document:
    if not (scene.objects or scene.lights or scene.cameras):
        raise InputError("the scene has no objects, lights or cameras to write")
    object_bounds(scene)  # This refuses what lies too far out to be read back.
    scene = scene.replace(objects=plain_objects(dict(enumerate(scene.objects)), "that are written to glTF"))
    document = Document()
    _note_surroundings(scene)
    with_material = with_defaults(scene)[0]  # An engine's default material is not ours.
    objects = _Objects(document)
    labels, firsts = material_labels(with_material), first_parts(with_material)
    for index, item in enumerate(with_material.objects):
        with omissions.about(_place(item.name, "objects", index)):
            objects.add(item, f"'{labels[index]}'", firsts[index])
    objects.finish()
    for index, light in enumerate(scene.lights):
        with omissions.about(_place(light.name, "lights", index)):
            add_light(document, light)
    for index, camera in enumerate(scene.cameras):
        with omissions.about(_place(camera.name, "cameras", index)):
            add_camera(document, scene, camera)
    return document


class _Objects:
    """Converts each mesh and each material once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._textures = Textures(document)
        self._tiles = TileCutter()
        self._plain: dict[int, Material] = {}
        self._uses: dict[int, Use] = {}
        self._unmixed: list[Material] = []  # They are kept alive, since materials are known by their ids.
        self._materials: dict[tuple[int, Use], Written] = {}
        self._geometries: dict[tuple[int, int, int | None], Geometry] = {}
        self._nodes: dict[tuple[int, bytes], tuple[np.ndarray, str, list[Json]]] = {}

    def add(self, item: Object, material_place: str, thing: int) -> None:
        """The parts of one `thing` become the primitives of one node, unless their positions have different origins."""
        if item.medium is not None:
            omissions.add("media are left out")
        if item.material and item.material.is_procedural:
            if id(item.material) not in self._plain:
                with omissions.about(material_place):
                    self._plain[id(item.material)] = without_patterns(item.material)
            item = item.replace(material=self._plain[id(item.material)])
        for piece, own in self._tiles.pieces(item):
            with omissions.about(material_place):
                material = self._material(own, item.mesh)
            key = id(piece), material.uv_sets, material.tangent_set
            if key not in self._geometries:
                self._geometries[key] = add_geometry(self._document, piece, item.mesh, *key[1:])
            primitive, origin = self._geometries[key]
            matrix = item.transform.copy()
            matrix[:3, 3] += matrix[:3, :3] @ origin
            *_, primitives = self._nodes.setdefault((thing, origin.tobytes()), (matrix, item.name, []))
            primitives.append(primitive | {"material": material.number})

    def finish(self) -> None:
        for matrix, name, primitives in self._nodes.values():
            mesh = self._document.share("meshes", {"primitives": primitives})
            add_node(self._document, matrix, present(name=name, mesh=mesh))

    def _material(self, material: Material, mesh: Mesh) -> Written:
        if isinstance(material, Mix):
            omissions.add("a mix is written as its heavier material")
            material = material.heaviest()
            self._unmixed.append(material)
        if id(mesh) not in self._uses:
            self._uses[id(mesh)] = _use(mesh)
        use = self._uses[id(mesh)] if material.is_solid else self._uses[id(mesh)]._replace(thickness=0)
        if (key := (id(material), use)) not in self._materials:
            self._materials[key] = add_material(self._document, self._textures.pack, material, use)
        return self._materials[key]


def _use(mesh: Mesh) -> Use:
    """Rasterizers need the thickness of a solid, and the shortest side of its box stands for that."""
    sides = np.ptp(mesh.positions, axis=0)
    return Use(
        vertex_alpha=mesh.colors is not None and bool((mesh.colors[:, 3:] < 1).any()),
        has_tangent_space=mesh.uvs is not None or mesh.tangents is not None,
        thickness=float(min(sides[sides > 0], default=1)),
    )


def _note_surroundings(scene: Scene) -> None:
    if scene.environment is not None and scene.environment.intensity and scene.environment.radiance.any():
        omissions.add("the environment is left out; give it to the engine separately")
    if scene.medium is not None:
        omissions.add("media are left out", "the scene's own")
    if scene.backdrop is not None:
        omissions.add("the backdrop is left out")
    if scene.has_motion:
        omissions.add("motions are left out; the scene is written as it stands")
    for text in departures(scene):
        omissions.add("all objects are written as physical ones", text)
    for name in ("max_bounces", "filter", "transparent"):
        if getattr(scene.settings, name) != getattr(Settings(), name):
            omissions.add("render settings are left out", f"{name} = {getattr(scene.settings, name)}")


def _place(name: str, array: str, index: int) -> str:
    return f"'{name}'" if name else f"{array}[{index}]"
