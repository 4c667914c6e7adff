"""Opens an FBX file with ufbx, and copies out what we use, in metres and with +Y up. It runs in a child process."""

import ctypes
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.fbx.records import (
    Attribute,
    Contents,
    Input,
    MaterialRecord,
    MeshRecord,
    NodeRecord,
    TextureRecord,
)
from pathtracer.scene.transform import unit
from pathtracer.util.files import check_file

_SPARE_REFERENCES = 2**30
_CLASSIC = (ufbx.ShaderType.UNKNOWN, ufbx.ShaderType.FBX_LAMBERT, ufbx.ShaderType.FBX_PHONG)
_NO_SURFACE = (ufbx.ElementType.LINE_CURVE, ufbx.ElementType.NURBS_CURVE)
_NURBS = (ufbx.ElementType.NURBS_SURFACE, ufbx.ElementType.NURBS_TRIM_SURFACE)


def extract(path: Path) -> Contents:
    with _opened(path) as scene:
        return _contents(scene)


def _contents(scene: Any) -> Contents:
    for warning in scene.metadata.warnings:
        omissions.add(f"ufbx repaired the file: {warning.description}")
    if any(curve.min_value != curve.max_value for curve in scene.anim_curves):
        omissions.add("animation is not played; the model has the pose in which it was saved")
    is_blenders = scene.metadata.exporter == ufbx.Exporter.BLENDER_BINARY
    contents = Contents([], {}, {}, [])
    for node in _shown_nodes(scene):
        with omissions.about(node.name):
            if _has_inactive_rotations(node):
                omissions.add(
                    "a node's rotation order and pre- and post-rotation are applied, though switched off"
                )
            if node.mesh is not None:
                _add_mesh(contents, node, is_blenders)
            elif node.camera is not None:
                contents.cameras.append(_camera(node))
            elif node.light is not None:
                omissions.add("lights are left out, since FBX gives their intensity no unit")
            elif node.attrib_type in _NURBS:
                omissions.add("NURBS surfaces are left out; export them as polygons")
            elif node.attrib_type in _NO_SURFACE:
                omissions.add("curves have no area and are left out")
    return contents


def _opened(path: Path) -> Any:
    """ufbx is given the bytes and no name, so it opens no file itself."""
    check_file(path)
    try:
        scene = ufbx.load_memory(
            path.read_bytes(),
            file_format=ufbx.FileFormat.FBX,
            target_axes=ufbx.axes_right_handed_y_up,
            target_camera_axes=ufbx.axes_right_handed_y_up,
            target_unit_meters=1.0,
            evaluate_skinning=True,
            generate_missing_normals=True,
            use_blender_pbr_material=True,
        )
    except ufbx.UfbxError as error:
        raise InputError(f"is not an FBX file, or is damaged or cut short ({error})") from None
    _keep_alive(scene)
    return scene


def _keep_alive(scene: Any) -> None:
    """Works around two faults of the bindings of ufbx 0.0.5. The cost is that their small wrappers are never freed.

    They hand out an element again without counting the reference, so Python would free it while it is in use. And
    they let the garbage collector walk the table of elements after the scene has freed it.
    """
    for element in scene.elements:
        ctypes.c_ssize_t.from_address(id(element)).value += _SPARE_REFERENCES
    gc.freeze()


def _shown_nodes(scene: Any) -> Iterator[Any]:
    """Skips what is hidden, with all that is under it, and all levels of detail but the finest."""
    pending = [scene.root_node]
    while pending:
        if (node := pending.pop()).visible:
            yield node
            children = list(node.children)
            pending += children[:1] if node.attrib_type == ufbx.ElementType.LOD_GROUP else children[::-1]


def _has_inactive_rotations(node: Any) -> bool:
    """ufbx 0.0.5 does not heed the two switches that Autodesk's library does."""

    def value(name: str) -> tuple[float, ...] | None:
        prop = ufbx.find_prop(node.props, name)
        return None if prop is None else tuple(prop.value_vec4[:3])

    is_off = not any(value("RotationActive") or [1]) or any(value("RotationSpaceForLimitOnly") or ())
    return is_off and any(any(value(name) or ()) for name in ("RotationOrder", "PreRotation", "PostRotation"))


def _add_mesh(contents: Contents, node: Any, is_blenders: bool) -> None:
    mesh = node.mesh
    if not mesh.num_faces:
        if mesh.num_vertices:
            omissions.add("points and lines have no area and are left out")
        return
    if mesh.typed_id not in contents.meshes:
        contents.meshes[mesh.typed_id] = _mesh(mesh)
    for material in node.materials:
        if material.typed_id not in contents.materials:
            with omissions.about(material.name):
                contents.materials[material.typed_id] = _material(material, is_blenders)
    transform = _matrix(node.geometry_to_world) if mesh.skinned_is_local else np.eye(4)
    contents.nodes.append(
        NodeRecord(node.name, mesh.typed_id, [each.typed_id for each in node.materials], transform)
    )


def _mesh(mesh: Any) -> MeshRecord:
    if len(mesh.cache_deformers):
        omissions.add("geometry caches are not read; the mesh has its shape at rest")
    if mesh.subdivision_display_mode >= ufbx.SubdivisionDisplayMode.HULL_AND_SMOOTH:
        omissions.add("a mesh that is marked for smoothing is not subdivided")
    slots = _integers(mesh.face_material) if len(mesh.face_material) else np.zeros(mesh.num_faces, np.int64)
    if len(mesh.face_hole):
        slots[np.array(mesh.face_hole)] = -1
    return MeshRecord(
        np.array(mesh.faces)[:, 1].astype(np.int64),
        slots,
        _attribute(mesh.skinned_position),
        _attribute(mesh.skinned_normal),
        [(each.name, _attribute(each.vertex_uv)) for each in mesh.uv_sets if each.vertex_uv.exists],
        _attribute(mesh.vertex_color) if mesh.vertex_color.exists else None,
    )


def _attribute(attribute: Any) -> Attribute:
    return Attribute(np.array(attribute.values), _integers(attribute.indices))


def _integers(values: Any) -> np.ndarray:
    return np.fromiter(values, np.int64, len(values))


def _matrix(columns: Any) -> np.ndarray:
    return np.vstack([np.array(columns).T, [0, 0, 0, 1]])


def _camera(node: Any) -> dict[str, Any]:
    camera, world = node.camera, _matrix(node.node_to_world)
    fields = {
        "name": node.name,
        "position": world[:3, 3],
        "up": unit(world[:3, 1]),
        "aspect": camera.aspect_ratio,
    }
    fields["target"] = world[:3, 3] - unit(world[:3, 2])
    for link in node.connections_dst:
        if link.dst_prop == "LookAtProperty" and isinstance(link.src, ufbx.Node):
            fields |= {"target": tuple(link.src.node_to_world.c3), "up": (0, 1, 0)}
    if _number(camera, "UseDepthOfField"):
        omissions.add("a camera's depth of field is left out")
    if (film := camera.aperture_size_inch.y) > 0:
        fields["shift"] = -_number(camera, "FilmOffsetX") / film, _number(camera, "FilmOffsetY") / film
    if camera.projection_mode == ufbx.ProjectionMode.PERSPECTIVE:
        return fields | {"fov": camera.field_of_view_deg.y}
    height = camera.orthographic_size.y * np.linalg.norm(world[:3, 1])
    return fields | {"projection": "orthographic", "height": height}


def _number(element: Any, name: str) -> float:
    prop = ufbx.find_prop(element.props, name)
    return 0 if prop is None else prop.value_vec4.x


def _material(material: Any, is_blenders: bool) -> MaterialRecord:
    inputs = {
        prefix + name: _input(each, is_blenders)
        for prefix, maps in (("", material.pbr), ("fbx.", material.fbx))
        for name, each in _members(maps, ufbx.MaterialMap)
        if each.has_value or each.texture is not None
    }
    if (opacity := ufbx.find_prop(material.props, "Opacity")) is not None:
        inputs["fbx.opacity"] = Input(np.full(3, opacity.value_vec4.x))
    features = {name for name, each in _members(material.features, ufbx.MaterialFeatureInfo) if each.enabled}
    if material.shader_type == ufbx.ShaderType.BLENDER_PHONG:
        return MaterialRecord(material.name, "blender", inputs, features)
    if material.shader_type == ufbx.ShaderType.UNKNOWN:
        omissions.add("a material's shader is not known; only its classic properties are used")
    return MaterialRecord(
        material.name, "classic" if material.shader_type in _CLASSIC else "physical", inputs, features
    )


def _members(group: Any, kind: type) -> list[tuple[str, Any]]:
    members = ((name, getattr(group, name)) for name in dir(group) if not name.startswith("_"))
    return [(name, member) for name, member in members if isinstance(member, kind)]


def _input(source: Any, is_blenders: bool) -> Input:
    value = np.array(source.value_vec4[:3] if source.value_components >= 3 else [source.value_vec4.x] * 3)
    is_mapped = source.texture is not None and source.texture_enabled
    return Input(
        value if source.has_value else None, _texture(source.texture, is_blenders) if is_mapped else None
    )


def _texture(texture: Any, is_blenders: bool) -> TextureRecord | None:
    if not len(texture.file_textures):
        omissions.add("a texture that is not an image is left out")
        return None
    if len(texture.file_textures) > 1 or texture.type == ufbx.TextureType.SHADER:
        omissions.add("of a layered texture or a shader's graph, only the first image is used")
    image = texture.file_textures[0]
    wrap_u, wrap_v = (
        "clamp" if mode == ufbx.WrapMode.CLAMP else "repeat" for mode in (image.wrap_u, image.wrap_v)
    )
    names = tuple(filter(None, (image.relative_filename, image.absolute_filename)))
    return TextureRecord(names, image.content, image.uv_set, _placement(image, is_blenders), (wrap_u, wrap_v))


def _placement(texture: Any, is_blenders: bool) -> np.ndarray:
    matrix = _matrix(texture.texture_to_uv)[np.ix_([0, 1, 3], [0, 1, 3])]
    if is_blenders:  # Blender writes the reciprocal of its scale, and the negative of its angle in radians.
        rotation = ufbx.find_prop(texture.props, "Rotation")
        angle, scale = -rotation.value_vec4.z if rotation else 0, np.array(texture.uv_transform.scale[:2])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix[:2, :2] = turn / np.where(scale == 0, 1, scale)
    elif matrix[0, 1] or matrix[1, 0]:
        omissions.add("a texture is turned about (0, 0), which may not be its exporter's pivot")
    return matrix
