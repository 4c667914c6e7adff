"""A glTF viewer in OpenGL, written from the specification. It shares no code with pathtracer.

Each name in `bugs` is defined for the shaders, and some change how textures and faces are set up.
"""

import json
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

_TYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_SRGB8_ALPHA8, _CLAMP, _NEAREST = 0x8C43, 33071, 9728
_SHADERS = Path(__file__).with_name("shaders.glsl").read_text()


class Asset:
    def __init__(self, path):
        self.folder, self.json = path.parent, json.loads(path.read_text(encoding="utf-8"))
        self.buffers = [(self.folder / unquote(each["uri"])).read_bytes() for each in self.json["buffers"]]

    def accessor(self, index):
        accessor = self.json["accessors"][index]
        view, kind = (
            self.json["bufferViews"][accessor["bufferView"]],
            np.dtype(_TYPES[accessor["componentType"]]),
        )
        width, start = _WIDTHS[accessor["type"]], view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
        rows = np.ndarray((accessor["count"], width), kind, self.buffers[view["buffer"]], start, strides)
        return rows / np.iinfo(kind).max if accessor.get("normalized") else rows

    def indices(self, primitive):
        if "indices" in primitive:
            return self.accessor(primitive["indices"]).reshape(-1, 3).astype("u4")
        return np.arange(len(self.accessor(primitive["attributes"]["POSITION"])), dtype="u4").reshape(-1, 3)

    def nodes(self, indices=None, parent=None):
        """Each with its matrix in the world."""
        for index in self.json["scenes"][0]["nodes"] if indices is None else indices:
            node, matrix = self.json["nodes"][index], np.eye(4)
            matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get(
                "scale", 1
            )
            matrix[:3, 3] = node.get("translation", 0)
            matrix = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else matrix
            matrix = matrix if parent is None else parent @ matrix
            yield node, matrix
            yield from self.nodes(node.get("children", []), matrix)


def _set(program, **uniforms):
    for name, value in uniforms.items():
        if name in program:
            values = np.asarray(value, "i4" if program[name].fmt.endswith("i") else "f4")
            program[name].write((values.T if values.shape in ((3, 3), (4, 4)) else values).tobytes())


class Viewer:
    """With `srgb_formats` colours are decoded by the texture unit, and else in the shader, after filtering."""

    def __init__(self, gl, path, bugs=(), mipmaps=True, anisotropy=1, srgb_formats=True, sky=None):
        self.gl, self.asset, self.bugs, self.sky = gl, Asset(path), set(bugs), sky
        self.mipmaps, self.anisotropy, self.srgb_formats = mipmaps, anisotropy, srgb_formats
        self.owned, self.textures = [], {}
        names = [*bugs, *["decodes"] * (not srgb_formats), *["has_sky"] * (sky is not None)]
        head = "#version 330\n" + "".join(f"#define {name.replace('-', '_')}\n" for name in names)
        self.surface, self.background = (
            self.own(
                gl.program(*(f"{head}#define {name}_{stage}\n{_SHADERS}" for stage in ("VERTEX", "FRAGMENT")))
            )
            for name in ("SURFACE", "SKY")
        )

    def own(self, thing):
        self.owned.append(thing)
        return thing

    def texture(self, index, is_color):
        is_srgb = is_color and self.srgb_formats and "color-not-decoded" not in self.bugs
        is_srgb |= not is_color and "data-decoded-as-srgb" in self.bugs
        if (index, is_srgb) not in self.textures:
            document = self.asset.json
            source = document["textures"][index]
            sampler = document["samplers"][source["sampler"]] if "sampler" in source else {}
            image = Image.open(
                self.asset.folder / unquote(document["images"][source["source"]]["uri"])
            ).convert("RGBA")
            image = image.transpose(Image.FLIP_TOP_BOTTOM) if "v-flipped" in self.bugs else image
            formats = {"internal_format": _SRGB8_ALPHA8} if is_srgb else {}
            texture = self.textures[index, is_srgb] = self.own(
                self.gl.texture(image.size, 4, image.tobytes(), **formats)
            )
            texture.repeat_x, texture.repeat_y = (sampler.get(key) != _CLAMP for key in ("wrapS", "wrapT"))
            if self.mipmaps:
                texture.build_mipmaps()
                texture.anisotropy = self.anisotropy
            if sampler.get("magFilter") == _NEAREST:
                texture.filter = texture.filter[0], self.gl.NEAREST
        return self.textures[index, is_srgb]

    def bind(self, unit, name, use, is_color):
        uniforms = {f"{name}_set": use.get("texCoord", 0) if use else -1, f"{name}_map": unit}
        if use:
            self.texture(use["index"], is_color).use(unit)
            given = use.get("extensions", {}).get("KHR_texture_transform", {})
            uniforms[f"{name}_set"] = given.get("texCoord", uniforms[f"{name}_set"])
            given = {} if "texture-transform-ignored" in self.bugs else given
            cos, sin = np.cos(given.get("rotation", 0)), np.sin(given.get("rotation", 0))
            (x, y), scale = given.get("offset", (0, 0)), (*given.get("scale", (1, 1)), 1)
            uniforms[f"{name}_transform"] = np.array([(cos, sin, x), (-sin, cos, y), (0, 0, 1)]) * scale
        _set(self.surface, **uniforms)

    def draw_primitive(self, primitive, matrix):
        gl, asset = self.gl, self.asset
        material = asset.json["materials"][primitive["material"]] if "material" in primitive else {}
        pbr = material.get("pbrMetallicRoughness", {})
        self.bind(0, "base", pbr.get("baseColorTexture"), True)
        self.bind(1, "data", pbr.get("metallicRoughnessTexture"), False)
        self.bind(2, "normal", material.get("normalTexture"), False)
        self.bind(3, "glow", material.get("emissiveTexture"), True)
        _set(
            self.surface,
            model=matrix,
            base_factor=pbr.get("baseColorFactor", (1, 1, 1, 1)),
            metallic_factor=pbr.get("metallicFactor", 1),
            roughness_factor=pbr.get("roughnessFactor", 1),
            normal_scale=material.get("normalTexture", {}).get("scale", 1),
            glow_factor=material.get("emissiveFactor", (0, 0, 0)),
            cutoff=material.get("alphaCutoff", 0.5) if material.get("alphaMode") == "MASK" else 0,
        )
        is_culled = not material.get("doubleSided") or "double-sided-culled" in self.bugs
        gl.enable_only(gl.DEPTH_TEST | gl.CULL_FACE * (is_culled and "nothing-culled" not in self.bugs))
        gl.front_face = "ccw" if np.linalg.det(matrix) > 0 else "cw"
        count, content = len(asset.accessor(primitive["attributes"]["POSITION"])), []
        for name, width, usual in (
            ("POSITION", 3, 0),
            ("NORMAL", 3, 0),
            ("TANGENT", 4, 0),
            ("COLOR_0", 4, 1),
            ("TEXCOORD_0", 2, 0),
            ("TEXCOORD_1", 2, 0),
        ):
            rows = np.full((count, width), usual, "f4")
            if name in primitive["attributes"]:
                given = asset.accessor(primitive["attributes"][name])
                rows[:, : given.shape[1]] = given
            content += [(self.own(gl.buffer(rows)), f"{width}f", name)] if name in self.surface else []
        self.own(
            gl.vertex_array(self.surface, content, self.own(gl.buffer(asset.indices(primitive))))
        ).render()

    def set_lights(self, nodes):
        rows = []
        for node, matrix in nodes:
            if "KHR_lights_punctual" in node.get("extensions", {}):
                lights = self.asset.json["extensions"]["KHR_lights_punctual"]["lights"]
                light = lights[node["extensions"]["KHR_lights_punctual"]["light"]]
                spot, kind = light.get("spot", {}), ("directional", "point", "spot").index(light["type"])
                color = np.multiply(light.get("color", (1, 1, 1)), light.get("intensity", 1))
                angles = spot.get("innerConeAngle", 0), spot.get("outerConeAngle", np.pi / 4)
                axis = -matrix[:3, 2] / np.linalg.norm(matrix[:3, 2])
                rows += [(*matrix[:3, 3], kind), (*axis, light.get("range", 0)), (*color, 0), (*angles, 0, 0)]
        _set(
            self.surface,
            light_count=len(rows) // 4,
            lights=np.pad(np.reshape(rows, (-1, 4)), ((0, 32 - len(rows)), (0, 0))),
        )

    def frame(self, size, samples=0, target="f4"):
        """Linear floats, or for a `target` of bytes sRGB codes. Row 0 is the top. The viewer is spent afterwards."""
        gl, nodes = self.gl, list(self.asset.nodes())
        ((camera, eye),) = [
            (self.asset.json["cameras"][n["camera"]]["perspective"], m) for n, m in nodes if "camera" in n
        ]
        near, far, focal = camera["znear"], camera["zfar"], 1 / np.tan(camera["yfov"] / 2)
        projection = np.diag([focal * size[1] / size[0], focal, (far + near) / (near - far), 0])
        projection[2, 3], projection[3, 2] = 2 * far * near / (near - far), -1
        drawn, resolved = (
            self.own(
                gl.framebuffer(
                    self.own(gl.renderbuffer(size, samples=count, dtype=target)),
                    self.own(gl.depth_renderbuffer(size, samples=count)),
                )
            )
            for count in (samples, 0)
        )
        drawn.use()
        drawn.clear(0, 0, 0, 1)
        shared = {
            "view_projection": projection @ np.linalg.inv(eye),
            "eye": eye[:3, 3],
            "encodes": target == "f1",
            "sky": 4,
        }
        for program in self.surface, self.background:
            _set(program, **shared)
        if self.sky is not None:
            texture = self.own(
                gl.texture(self.sky.shape[1::-1], 3, self.sky.astype("f4").tobytes(), dtype="f4")
            )
            texture.repeat_y = False
            texture.use(4)
            gl.enable_only(gl.NOTHING)
            self.own(gl.vertex_array(self.background, [])).render(vertices=3)
        self.set_lights(nodes)
        for node, matrix in nodes:
            for primitive in self.asset.json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
                self.draw_primitive(primitive, matrix)
        gl.copy_framebuffer(resolved, drawn)
        pixels = np.frombuffer(resolved.read(dtype=target), "u1" if target == "f1" else target)
        for thing in self.owned:
            thing.release()
        return pixels.reshape(size[1], size[0], 3)[::-1]
