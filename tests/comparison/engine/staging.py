"""Puts a model of the corpus before a camera and three lights, as one glTF file that the viewer can draw."""

import json
import shutil

import numpy as np

from tests.comparison.engine.viewer import Asset

MODELS = (
    "Suzanne",
    "Duck",
    "Fox",
    "NormalTangentTest",
    "SheenChair",
    "LightsPunctualLamp",
    "TextureTransformTest",
    "NegativeScaleTest",
)
LIGHTS = (
    ({"type": "directional", "intensity": 1.2, "color": (1, 0.9, 0.8)}, (-2, 2, 3)),
    ({"type": "point", "intensity": 7, "color": (0.7, 0.8, 1)}, (2.2, 0.6, -0.6)),
    ({"type": "spot", "intensity": 9, "spot": {"innerConeAngle": 0.05, "outerConeAngle": 0.4}}, (1, 1, 2.4)),
)


def _facing_origin(position):
    back = np.divide(position, np.linalg.norm(position))
    right = np.cross((0, 1, 0), back) / np.hypot(back[0], back[2])
    return [*right, 0, *np.cross(back, right), 0, *back, 0, *position, 1]


def _tangents(asset, primitive, uv_set):
    """As an asset pipeline adds them, so that both renderers have the same. glTF's bitangent points up the image."""
    names = "POSITION", "NORMAL", f"TEXCOORD_{uv_set}"
    positions, normals, uvs = (asset.accessor(primitive["attributes"][name]).astype(float) for name in names)
    faces = asset.indices(primitive)
    edges, steps = (values[faces[:, 1:]] - values[faces[:, :1]] for values in (positions, uvs))
    signs = np.sign(np.linalg.det(steps))[:, None]
    along, down = np.zeros((2, *positions.shape))
    np.add.at(
        along, faces, (signs * (edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]))[:, None]
    )
    np.add.at(down, faces, (signs * (edges[:, 1] * steps[:, 0, :1] - edges[:, 0] * steps[:, 1, :1]))[:, None])
    along += (1e-12, 2e-12, 3e-12)
    along -= normals * (along * normals).sum(axis=1, keepdims=True)
    handedness = np.where((np.cross(normals, along) * down).sum(axis=1) > 0, -1, 1)
    return np.column_stack([along / np.linalg.norm(along, axis=1, keepdims=True), handedness]).astype("f4")


def _add_tangents(asset, folder):
    document = asset.json
    for primitive in (each for mesh in document["meshes"] for each in mesh["primitives"]):
        use = (
            document["materials"][primitive["material"]].get("normalTexture")
            if "material" in primitive
            else None
        )
        if use and "TANGENT" not in primitive["attributes"]:
            rows = _tangents(asset, primitive, use.get("texCoord", 0))
            primitive["attributes"]["TANGENT"] = _add_rows(document, folder, rows)


def _add_rows(document, folder, rows):
    """Gives the index of a new accessor, in a file of its own."""
    name = f"{len(document['buffers'])}.bin"
    (folder / name).write_bytes(rows.tobytes())
    document["bufferViews"].append({"buffer": len(document["buffers"]), "byteLength": rows.nbytes})
    document["buffers"].append({"uri": name, "byteLength": rows.nbytes})
    accessor = {"bufferView": len(document["bufferViews"]) - 1, "componentType": 5126, "count": len(rows)}
    limits = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
    document["accessors"].append(accessor | limits | {"type": f"VEC{rows.shape[1]}"})
    return len(document["accessors"]) - 1


def _floor(document, folder, height):
    corners = np.float32([(-2, 0, 2), (2, 0, 2), (2, 0, -2), (-2, 0, -2)])[[0, 1, 2, 0, 2, 3]]
    columns = {"POSITION": corners, "NORMAL": np.float32([(0, 1, 0)] * 6)}
    attributes = {name: _add_rows(document, folder, rows) for name, rows in columns.items()}
    paint = {"baseColorFactor": (0.5, 0.5, 0.45, 1), "metallicFactor": 0, "roughnessFactor": 0.7}
    document["meshes"].append(
        {"primitives": [{"attributes": attributes, "material": len(document["materials"])}]}
    )
    document["materials"].append({"name": "floor", "pbrMetallicRoughness": paint})
    return {"name": "floor", "mesh": len(document["meshes"]) - 1, "translation": (0, height, 0)}


def _copied(source, folder):
    """Gives the copy's .gltf file. A model that comes only as a .glb is split into its two chunks."""
    path = folder / f"{source.name}.gltf"
    if (source / "glTF").is_dir():
        shutil.copytree(source / "glTF", folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
        return path
    packed = (source / "glTF-Binary" / f"{source.name}.glb").read_bytes()
    end = 20 + int.from_bytes(packed[12:16], "little")
    document = json.loads(packed[20:end])
    document["buffers"][0]["uri"] = "chunk.bin"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "chunk.bin").write_bytes(packed[end + 8 :])
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def stage(corpus, name, folder, lights=LIGHTS, is_plain=True, has_floor=False):
    """The model is stretched a little, and loses its skin. If it `is_plain`, it also gets tangents, and loses what the
    OpenGL viewer lacks: blending and material extensions.
    """
    asset = Asset(_copied(corpus / "gltf" / name, folder))
    document = asset.json
    for key in "animations", "skins", "extensionsRequired":
        document.pop(key, None)
    primitives = [each for mesh in document["meshes"] for each in mesh["primitives"]]
    for thing in *document["nodes"], *document["materials"] * is_plain, *primitives:
        for key in "extensions", "skin", "camera", *["alphaMode"] * (thing.get("alphaMode") == "BLEND"):
            thing.pop(key, None)
    if is_plain:
        _add_tangents(asset, folder)
    points = np.vstack(
        [
            asset.accessor(primitive["attributes"]["POSITION"]) @ matrix[:3, :3].T + matrix[:3, 3]
            for node, matrix in asset.nodes()
            for primitive in (document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ())
        ]
    )
    scale = 2 / np.ptp(points, axis=0).max() * np.array([1.15, 0.85, 1])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    added = [
        {
            "children": document["scenes"][0]["nodes"],
            "scale": list(scale),
            "translation": list(-centre * scale),
        },
        {"camera": 0, "matrix": _facing_origin((1.3, 0.8, 3))},
    ]
    if has_floor:
        added.append(_floor(document, folder, (points[:, 1].min() - centre[1]) * scale[1]))
    for index, (_, position) in enumerate(lights):
        added.append(
            {"matrix": _facing_origin(position), "extensions": {"KHR_lights_punctual": {"light": index}}}
        )
    document["scenes"] = [{"nodes": list(range(len(document["nodes"]), len(document["nodes"]) + len(added)))}]
    document["nodes"] += added
    document["cameras"] = [{"type": "perspective", "perspective": {"yfov": 0.6, "znear": 0.1, "zfar": 20}}]
    document["extensions"] = {"KHR_lights_punctual": {"lights": [light for light, _ in lights]}}
    document["extensionsUsed"] = sorted(
        {"KHR_lights_punctual", *document.get("extensionsUsed", [])} - {"KHR_materials_variants"}
    )
    (path := folder / "staged.gltf").write_text(json.dumps(document), encoding="utf-8")
    return path


def sky():
    """Smooth, and unlike itself in every direction."""
    polar, turn = np.meshgrid(
        np.linspace(0, np.pi, 16), np.linspace(0, 2 * np.pi, 32, endpoint=False), indexing="ij"
    )
    return (
        0.3
        + 0.25
        * np.sin(polar)[..., None]
        * np.sin(turn[..., None] * (1, 1, 2) + (0.4, 2, 1))
        * (polar < 2)[..., None]
    ).astype("f4")
