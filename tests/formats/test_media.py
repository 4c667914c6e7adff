"""Media, grids and translucent materials, as described in Python and in each format."""

import re
import struct

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.volumes import open_objects, volume_warnings, volumes_of
from pathtracer.compute.records import Heap
from pathtracer.media.pack import MediumPacker
from tests.support.media import filled
from tests.support.mitsuba_xml import bsdf, plugin, sensor, steps, xml
from tests.support.scenes import BOX, INSIDE_OUT_BOX, QUAD

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4, 1)
HEADER = struct.pack("<3sB5i6f", b"VOL", 3, 1, 4, 3, 2, 1, -1, -2, -3, 1, 2, 3)
FOG = pt.Medium(scattering=1)
NULL, PBRT_FOG = bsdf("null"), 'MakeNamedMedium "fog" "string type" "homogeneous" "rgb sigma_s" [1 2 3]\n'


@pytest.fixture
def read(tmp_path):
    def read(name, text, strict=True):
        (tmp_path / name).write_text(text)
        return pt.load(tmp_path / name, strict=strict)

    (tmp_path / "a.vol").write_bytes(HEADER + GRID.tobytes())
    return read


def corners(scene, index=0):
    return (volumes_of(scene)[index].box @ [(0, 1), (0, 1), (0, 1), (1, 1)])[:3].T


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pt.Medium(scattering=-1), "greater than or equal to 0"),
        (lambda: pt.Medium(anisotropy=1), "anisotropy"),
        (lambda: pt.Medium(density=GRID - 1), "is -1 at [0, 0, 0, 0]"),
        (lambda: pt.Medium(density=np.where(GRID == 23, np.nan, 1)[..., 0]), "is nan at [1, 2, 3]"),
        (lambda: pt.Medium(density=np.ones((2, 2))), "shape (z, y, x)"),
        (lambda: pt.Medium(density=np.broadcast_to(1, (1024,) * 3)), "the limit is"),
        (lambda: pt.Medium(density=GRID, absorption=1e8), "the extinction reaches"),
        (lambda: pt.Medium(bounds=[(0, 0, 0), (1, 0, 1)]), "second corner"),
        (lambda: pt.Scene(medium=pt.Medium(density=GRID)), "needs bounds"),
        (lambda: pt.Scene(medium=pt.Medium(emission=1)), "without end"),
        (lambda: pt.Object(BOX, "skin", medium=FOG), "cannot have a medium too"),
        (lambda: pt.Disney(mean_free_path=1, transmission=1), "cannot be combined"),
        (lambda: pt.CookTorrance(mean_free_path=(1, 0, 1)), "mean_free_path[1]"),
        (lambda: volumes_of(pt.Scene([filled(FOG.replace(density=GRID), QUAD)])), "is flat"),
    ],
)
def test_bad_values_are_refused(make, message):
    with pytest.raises(pt.InputError, match=re.escape(message)):
        make()


def test_a_grid_that_would_take_too_many_null_collisions_is_refused():
    (volume,) = volumes_of(pt.Scene([filled(pt.Medium(scattering=1e5, density=GRID))]))
    with pytest.raises(pt.InputError, match="too dense for its grid"):
        MediumPacker(Heap(), np.zeros(3)).add(volume)


def test_a_medium_keeps_its_own_grid_and_counts_in_the_hash():
    given = GRID.copy()
    medium = pt.Medium(density=given, scattering=1)
    given[:] = 0
    assert (medium.density == GRID).all()
    assert np.shares_memory(medium.replace(scattering=2).density, medium.density)
    scenes = pt.Scene([filled(medium)]), pt.Scene([filled(FOG)]), pt.Scene(medium=FOG), pt.Scene()
    assert len(set(map(scene_hash, scenes))) == 4


def test_open_and_inverted_meshes_are_found():
    halves = [BOX.replace(triangles=part) for part in np.split(BOX.triangles, 2)]
    ball = pt.shapes.sphere(64)
    closed = [BOX, ball, pt.shapes.torus(), pt.shapes.cylinder(), *halves]
    assert not open_objects(pt.Scene([pt.Object(mesh) for mesh in closed]), list(range(len(closed))))
    holed = ball.replace(triangles=np.delete(ball.triangles, 2000, axis=0))
    for mesh in QUAD, halves[0], holed:
        assert open_objects(pt.Scene([pt.Object(mesh)]), [0]) == [0]
    (warning,) = volume_warnings(pt.Scene([pt.Object(INSIDE_OUT_BOX, "wax")]))
    assert "faces inward" in warning


@pytest.mark.parametrize("name", ["a.vol", "a.npy"])
def test_toml(read, tmp_path, name):
    np.save(tmp_path / "a.npy", np.asfortranarray(GRID[..., 0].astype(">u2")))
    text = f"""medium = {{ absorption = [1, 2, 3] }}
        media.smoke = {{ density = "{name}", scattering = 2 }}
        objects = [{{ shape = "box", scale = 4, medium = "smoke" }}]"""
    scene = read("a.toml", text)
    assert scene.medium.absorption == (1, 2, 3)
    assert scene.objects[0].material is None
    assert (scene.objects[0].medium.density == GRID).all()
    assert np.allclose(corners(scene, 1), [(-2,) * 3, (2,) * 3])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("b.vol", (HEADER + GRID.tobytes())[:-1], "is cut short"),
        ("b.vol", HEADER[:20], "is not a grid"),
        ("b.vol", HEADER + (-GRID).tobytes(), "not negative"),
        ("b.vol", HEADER[:8] + struct.pack("<i", 2**30) + HEADER[12:], "the limit is"),
        ("b.vol", HEADER[:8] + struct.pack("<i", -4) + HEADER[12:], "should have shape"),
        ("b.vol", HEADER[:4] + b"\2" + HEADER[5:], "encoding 2"),
        ("b.npy", b"\x93NUMPY\1\0", "cut short"),
        ("b.npy", b"", "not a NumPy array"),
        ("b.vdb", b" BDV", "not an OpenVDB file"),
        ("b.nvdb", b"Nano", "nanovdb_convert"),
    ],
)
def test_a_bad_grid_is_named(read, tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(pt.InputError, match=f"density: .*{re.escape(message)}"):
        read("a.toml", f'objects = [{{ shape = "box", medium = {{ density = "{name}" }} }}]')


def medium(side, kind="homogeneous", *children, **values):
    return plugin("medium", kind, *children, **values).replace(" ", f' name="{side}" ', 1)


def test_mitsubas_grid_lies_in_the_world(read):
    volume = plugin("volume", "gridvolume", steps('translate x="5"'), filename="a.vol", use_grid_bbox=True)
    inside = medium("interior", "heterogeneous", plugin("phase", "hg", g=-0.3), sigma_t=volume, scale=2.0)
    scene = read("a.xml", xml(plugin("shape", "cube", steps('scale value="9"'), NULL, inside)))
    found = scene.objects[0].medium
    assert (found.scattering[0], found.absorption[0], found.anisotropy) == (1.5, 0.5, -0.3)
    assert np.allclose(corners(scene), [(4, -2, -3), (6, 2, 3)])


def test_mitsubas_sides_become_nested_media(read):
    fog, ref = '<medium type="homogeneous" id="fog"/>', '<ref id="fog" name="{}"/>'.format
    camera = sensor(fov=40.0).replace("</sensor>", '<ref id="fog"/></sensor>')
    glass = plugin("shape", "cube", bsdf("dielectric"), ref("exterior"))
    scene = read("a.xml", xml(fog + camera + glass))
    assert scene.medium.name == "fog"
    assert not scene.objects[0].medium.extinction.any()
    # The camera is within the fog's own box, beyond which there is none.
    scene = read(
        "a.xml", xml(fog + camera + plugin("shape", "cube", steps('scale value="9"'), NULL, ref("interior")))
    )
    assert (scene.medium, scene.objects[0].medium.name) == (None, "fog")
    # Its normals face the fog.
    inward = plugin("shape", "cube", NULL, ref("exterior"), flip_normals=True)
    scene = read("a.xml", xml(fog + sensor(fov=40.0) + inward))
    assert scene.objects[0].medium.name == "fog"
    assert not list(volume_warnings(scene))
    with pytest.raises(pt.InputError, match="not the one that it names"):
        read("a.xml", xml(fog + sensor(fov=40.0) + glass))


def test_pbrts_media(read):
    text = f"""{PBRT_FOG} MediumInterface "" "fog" Scale -1 1 1 Camera "perspective" PixelFilter "box" WorldBegin
        Translate 0 0 5
        MakeNamedMedium "fire" "string type" "uniformgrid" "integer nx" 2 "float density" [1 3] "float scale" 2
          "point3 p0" [-1 -1 -1] "rgb Le" [4 4 4] "rgb sigma_a" [0.5 0.5 0.5] "float g" 0.2
        MediumInterface "fire" "fog" Material "interface" Scale 2 2 2 Shape "sphere" """
    scene = read("a.pbrt", text)
    fire = scene.objects[0].medium
    assert (scene.medium.scattering, scene.medium.absorption) == ((1, 2, 3), (1, 1, 1))
    assert (fire.density.shape, fire.fades, fire.anisotropy, fire.scattering[0]) == (
        (1, 1, 2, 1),
        True,
        0.2,
        2,
    )
    assert fire.emission == pytest.approx((4, 4, 4))
    assert np.allclose(corners(scene, 1), [(-1, -1, 4), (1, 1, 6)])
    with pytest.raises(pt.InputError, match="has 2 values"):
        read("a.pbrt", text.replace('nx" 2', 'nx" 3'))


def test_pbrts_translucent_materials(read):
    def material(text):
        return read("a.pbrt", f'WorldBegin Material {text} Shape "sphere"', strict=False).objects[0].material

    sheet = material('"diffusetransmission" "rgb transmittance" [0.1 0.2 0.3] "float scale" 2')
    assert (sheet.base_color, sheet.transmittance) == ((0.5,) * 3, (0.2, 0.4, 0.6))
    for name, ours in {"Skin2": "skin", "Marble": "marble", "Wholemilk": "milk"}.items():
        ours = pt.material(ours)
        with pytest.warns(pt.PathtracerWarning, match="random walk"):
            theirs = material(
                f'"subsurface" "string name" "{name}" "float scale" 1000 "float eta" {ours.ior}'
            )
        assert np.allclose(
            [*ours.base_color, *ours.mean_free_path], [*theirs.base_color, *theirs.mean_free_path], 2e-3
        )


def test_gltf_keeps_diffuse_transmission_and_names_what_it_cannot(tmp_path):
    sheet = pt.CookTorrance(diffuse_transmission=0.5, transmittance=(0.25, 0.5, 1), absorption=2)
    things = [
        pt.Object(BOX, material) for material in (sheet, pt.DiffuseTransmission(0.2, (0.6, 0.3, 0)), "wax")
    ]
    with pytest.warns(pt.PathtracerWarning) as caught:
        pt.save(pt.Scene([*things, filled(FOG)]), tmp_path / "a.glb")
    assert all(any(text in str(w.message) for w in caught) for text in ("media are left out", "subsurface"))
    first, second = (item.material for item in pt.load(tmp_path / "a.glb", strict=True).objects[:2])
    assert np.allclose(
        [first.diffuse_transmission, *first.transmittance, *first.absorption], [0.5, 0.25, 0.5, 1, 2, 2, 2]
    )
    share = second.diffuse_transmission
    assert np.allclose(
        np.multiply([second.base_color, second.transmittance], [[1 - share], [share]]),
        [(0.2,) * 3, (0.6, 0.3, 0)],
    )
