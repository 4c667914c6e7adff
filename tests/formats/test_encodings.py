"""Text in any form of Unicode reads alike. A name in another encoding matches only its own bytes."""

import os
import unicodedata

import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from tests.support.mitsuba_xml import bitmap, bsdf, plugin, xml

OBJ = "vt 0 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1/1 2/1 3/1\n"
PLY = (
    "ply\nformat ascii 1.0\ncomment TextureFile Tür.png\nelement vertex 3\n"
    + "".join(f"property float {name}\n" for name in "xyzuv")
    + "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0 0 0\n1 0 0 1 0\n0 1 0 0 1\n3 0 1 2\n"
)
FILES = {
    "a.obj": "mtllib a.mtl\nusemtl ä\n" + OBJ,
    "a.mtl": "newmtl ä\nmap_Kd Tür.png\n",
    "a.ply": PLY,
    "a.pbrt": 'WorldBegin\nTexture "t" "spectrum" "imagemap" "string filename" "Tür.png"\n'
    'Material "diffuse" "texture reflectance" "t"\nShape "sphere"\n',
    "a.xml": xml(plugin("shape", "sphere", bsdf("diffuse", reflectance=bitmap("Tür.png")))),
    "a.toml": '[[objects]]\nshape = "quad"\nmaterial = { base_color = "Tür.png" }\n',
}


def save_texture(folder, name, value=7):
    Image.new("L", (1, 1), value).save(folder / os.fsdecode(name), "png")


def save_files(folder, encoding, newline="\n"):
    save_texture(folder, "Tür.png")
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding, newline=newline)


def textured_obj(folder, written):
    (folder / "a.mtl").write_bytes(b"newmtl \xe4\nmap_Kd " + written)
    (folder / "a.obj").write_bytes(b"mtllib a.mtl\nusemtl \xe4\n" + OBJ.encode())
    return folder / "a.obj"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", sorted(FILES.keys() - {"a.mtl"}))
def test_every_form_of_unicode_gives_the_same_scene(tmp_path, name, encoding):
    save_files(tmp_path, "utf-8")
    clean = pt.load(tmp_path / name, strict=True)
    assert clean.objects[0].material.base_color.image.item() == 7
    save_files(tmp_path, encoding, "\r\n")
    assert scene_hash(pt.load(tmp_path / name, strict=True)) == scene_hash(clean)


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"a.mtl"}))
def test_a_name_in_latin_1_is_not_guessed(tmp_path, name):
    save_files(tmp_path, "latin-1")
    with pytest.raises(pt.InputError, match=r"not UTF-8.*save the file"):
        pt.load(tmp_path / name, strict=True)


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("Tür.png".encode("cp1252"), "Tür.png".encode("cp1252")),
        ("C:\\Türen\\a.png".encode("cp1252"), b"a.png"),
        ("C:\\maps\\表1.png".encode("cp932"), "表1.png".encode("cp932")),
        ("C:\\表紙\\表.png".encode(), "表.png".encode()),
        ("Tür.png".encode(), unicodedata.normalize("NFD", "TÜR.png").encode()),
    ],
)
def test_a_texture_is_found_however_its_name_is_spelt(tmp_path, written, stored):
    save_texture(tmp_path, stored)
    scene = pt.load(textured_obj(tmp_path, written), strict=True)
    assert scene.objects[0].material.base_color.image.item() == 7


@pytest.mark.parametrize(
    ("written", "stored", "cause"),
    [
        ("Tür.png".encode(), "Tür.png".encode("cp1252"), "folder has files whose names are not UTF-8"),
        ("C:\\maps\\表1.png".encode("cp932"), b"1.png", "its name is not UTF-8"),
        ("ア.png".encode("cp932"), "ヂ.png".encode("cp932"), "its name is not UTF-8"),
        ("Tür.<UDIM>.png".encode("cp1252"), "Tür.1001.png".encode(), "its name is not UTF-8"),
        (b"a.png", "Tür.png".encode("cp1252"), "no such file$"),
    ],
)
def test_another_file_is_never_taken_for_a_texture(tmp_path, written, stored, cause):
    """In Shift-JIS, 表 ends in a backslash, and ア and ヂ differ as a capital letter and a small one do."""
    save_texture(tmp_path, stored)
    with pytest.raises(pt.InputError, match=cause):
        pt.load(textured_obj(tmp_path, written))


def test_a_missing_material_file_names_its_encoding(tmp_path):
    (tmp_path / "Tür.mtl").write_text("newmtl a")
    (tmp_path / "a.obj").write_text("mtllib Tür.mtl\n" + OBJ, "latin-1")
    with pytest.warns(pt.PathtracerWarning, match="material file is missing.*its name is not UTF-8"):
        pt.load(tmp_path / "a.obj")


def test_utf_16_that_is_cut_off_is_refused(tmp_path):
    (tmp_path / "a.obj").write_bytes(OBJ.encode("utf-16")[:-1])
    with pytest.raises(pt.InputError, match="UTF-16 that is cut off"):
        pt.load(tmp_path / "a.obj")
