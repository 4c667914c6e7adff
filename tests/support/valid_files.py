"""A folder with one small valid file of each format, which name each other as real ones do."""

import struct
import zlib

import numpy as np
import OpenImageIO

import pathtracer as pt

_CORNERS = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], "<f4")
_PLY = """ply
format {} 1.0
element vertex 4
property float x
property float y
property float z
element face 1
property list uchar int vertex_indices
end_header
"""
TEXTS = {
    "scene.toml": """include = ["paints.toml"]
settings = { size = [8, 8], spp = 4, max_bounces = 3 }
environment = { radiance = "sky.hdr", rotation = 30 }
cameras = [{ position = [0, 1, 4], fov = 40, lens_radius = 0.1, shift = [0.1, 0] }]
[[objects]]
shape = "sphere"
segments = 8
material = "paint"
scale = 0.5
[[objects]]
file = "model.obj"
translate = [0, 0, -1]
""",
    "paints.toml": """[materials.paint]
base_color = { image = "map.png", scale = 0.9 }
roughness = 0.4
metallic = 0.5
""",
    "model.obj": """mtllib model.mtl
v -1 -1 0
v 1 -1 0
v 1 1 0
v -1 1 0
vt 0 0
vt 1 1
vn 0 0 1
usemtl a
f 1/1/1 2/2/1 3/1/1 -1/2/1
""",
    "model.mtl": "newmtl a\nKd 0.5 0.4 0.3\nKs 0.1 0.1 0.1\nNs 50\nmap_Kd -s 2 2 1 map.jpg\n",
    "ascii.ply": _PLY.format("ascii") + "-1 -1 0\n1 -1 0\n1 1 0\n-1 1 0\n4 0 1 2 3\n",
    "scene.xml": """<scene version="3.0.0">
<default name="side" value="8"/>
<integrator type="path"><integer name="max_depth" value="4"/></integrator>
<sensor type="perspective"><float name="fov" value="40"/>
<transform name="to_world"><lookat origin="0, 0, 4" target="0, 0, 0" up="0, 1, 0"/></transform>
<film type="hdrfilm"><integer name="width" value="$side"/><integer name="height" value="8"/></film></sensor>
<bsdf type="diffuse" id="a"><texture type="bitmap" name="reflectance"><string name="filename" value="map.png"/>
</texture></bsdf>
<shape type="serialized"><string name="filename" value="mesh.serialized"/><ref id="a"/></shape>
<shape type="rectangle"><transform name="to_world"><scale value="0.5"/><rotate x="1" angle="90"/><translate y="2"/>
</transform><emitter type="area"><rgb name="radiance" value="4, 3, 2"/></emitter></shape>
</scene>
""",
    "scene.pbrt": """LookAt 0 0 4 0 0 0 0 1 0
Camera "perspective" "float fov" [40]
Film "rgb" "integer xresolution" [8] "integer yresolution" [8]
Integrator "path" "integer maxdepth" [3]
WorldBegin
LightSource "infinite" "rgb L" [1 1 1]
Texture "t" "spectrum" "imagemap" "string filename" "map.png"
Material "diffuse" "texture reflectance" "t"
ObjectBegin "o"
Shape "trianglemesh" "point3 P" [0 0 0 1 0 0 0 1 0] "integer indices" [0 1 2] "point2 uv" [0 0 1 0 0 1]
ObjectEnd
AttributeBegin
Translate 0 0 1
Rotate 30 0 1 0
ObjectInstance "o"
AttributeEnd
Shape "plymesh" "string filename" "binary.ply"
""",
}


def write_valid_files(folder):
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    faces = struct.pack("<B4i", 4, 0, 1, 2, 3)
    (folder / "binary.ply").write_bytes(
        _PLY.format("binary_little_endian").encode() + _CORNERS.tobytes() + faces
    )
    mesh = (
        struct.pack("<IcQQ", 0x1000, b"\0", 4, 2) + _CORNERS.tobytes() + struct.pack("<6I", 0, 1, 2, 0, 2, 3)
    )
    (folder / "mesh.serialized").write_bytes(
        struct.pack("<HH", 0x041C, 4) + zlib.compress(mesh) + struct.pack("<QI", 0, 1)
    )
    pixels = np.random.default_rng(0).random((4, 8, 3), np.float32)
    for name in "map.png", "map.jpg", "sky.hdr", "map.exr", "map.tga", "map.bmp", "map.tif", "map.webp":
        assert OpenImageIO.ImageBuf(pixels).write(str(folder / name))
    np.save(folder / "frame.npy", pixels)
    paint = pt.CookTorrance(pt.Texture(folder / "map.png"), roughness=0.4)
    model = pt.Scene(
        [pt.Object(pt.shapes.quad(), paint, pt.transform(scale=2))], cameras=[pt.Camera((0, 0, 4))]
    )
    for name in "model.gltf", "model.glb":
        pt.save(model, folder / name)
