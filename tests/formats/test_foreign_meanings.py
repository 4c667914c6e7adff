"""Parameters of Mitsuba 0.6 and pbrt-v4, which are not installed, against the formulas in their sources."""

import struct
import zlib

import numpy as np
import pytest
from scipy import ndimage

import pathtracer as pt
from pathtracer.images import spectra
from tests.support.foreign import ROOF, ROOF_FACES, write_assets
from tests.support.mitsuba_xml import attribute, bitmap, bsdf, glowing, plugin, sensor, xml

FOG = 'MakeNamedMedium "m" {} MediumInterface "m" "" Material "interface" Translate 0 0 5 Shape "sphere" '


@pytest.fixture
def read(tmp_path):
    def read(text, strict=True):
        path = tmp_path / ("a.xml" if text.startswith("<") else "a.pbrt")
        path.write_text(text)
        return pt.load(path, strict=strict)

    write_assets(tmp_path)
    return read


def old(*children, kind="cube", **values):
    return xml(plugin("shape", kind, *children, **values), "0.6.0")


def interior(kind="homogeneous", **values):
    return plugin("medium", kind, **values).replace(" ", ' name="interior" ', 1)


@pytest.mark.parametrize(
    ("values", "scattering", "absorption"),
    [
        ({}, (74, 88, 101), (3.2, 17, 48)),
        ({"sigmaA": 2.0, "scale": 0.5}, (37, 44, 50.5), 1),
        ({"sigmaT": 4.0, "albedo": 0.25}, 1, 3),
        ({"sigmaS": 4.0, "sigmaA": 1.0, "g": 0.75}, 1, 1),
        ({"material": "Ketchup", "scale": 0.01}, (0.18, 0.07, 0.03), (0.061, 0.97, 1.45)),
        (
            {"material": "regular milk", "scale": 0.01, "g": 0.0},
            (18.205, 20.383, 22.370),
            (0.00153, 0.0046, 0.01993),
        ),
    ],
)
def test_the_coefficients_of_mitsuba_06(read, values, scattering, absorption):
    (item,) = read(old(interior(**values))).objects
    assert item.material is None
    assert item.medium.scattering == pytest.approx(np.ones(3) * scattering, rel=3e-3)
    assert item.medium.absorption == pytest.approx(np.ones(3) * absorption, rel=3e-3)


def test_a_grid_of_mitsuba_06_may_be_bytes_and_have_another_box(read, tmp_path):
    (tmp_path / "a.vol").write_bytes(
        struct.pack("<3sB5i6f2B", b"VOL", 3, 3, 2, 1, 1, 1, 0, 0, 0, 1, 1, 1, 51, 255)
    )
    volume = plugin("volume", "gridvolume", filename="a.vol", min=[-1, -2, -3], max=[1, 2, 3])
    medium = read(old(interior("heterogeneous", density=volume, albedo=volume, scale=3.0))).objects[0].medium
    assert medium.density.ravel() == pytest.approx([0.2, 1])
    assert medium.scattering_scale.ravel() == pytest.approx([0.2, 1])
    assert (medium.bounds, medium.extinction[0]) == (((-1, -2, -3), (1, 2, 3)), 3)


@pytest.mark.parametrize(
    ("name", "has_media"), [("direct", False), ("prb", False), ("ptracer", False), ("volpathmis", True)]
)
def test_mitsubas_integrators_have_media_or_not(read, name, has_media):
    text = xml(plugin("integrator", name) + plugin("shape", "cube", bsdf("dielectric"), interior()))
    if has_media:
        assert read(text).objects[0].medium
    else:
        with pytest.warns(pt.PathtracerWarning, match="ignores media"):
            assert read(text, strict=False).objects[0].medium is None


@pytest.mark.parametrize("name", ["path", "sppm"])
def test_pbrts_integrators_may_ignore_what_lies_inside(read, name):
    world = FOG.format('"string type" "homogeneous"') + 'Material "subsurface" Shape "sphere"'
    with pytest.warns(pt.PathtracerWarning):
        scene = read(f'Integrator "{name}" WorldBegin {world}', strict=False)
    (item,) = scene.objects
    assert (item.medium, item.material.model, item.material.ior, len(scene.warnings)) == (
        None,
        "glass",
        1.33,
        2,
    )


def test_hidden_emitters(read):
    scene = read(
        xml(plugin("integrator", "path", hide_emitters=True) + glowing("disk") + plugin("shape", "cube"))
    )
    assert scene.settings.transparent
    assert [item.visible_to_camera for item in scene.objects] == [False, True]


def pbrt_lookup(grid, points):
    """pbrt's interpolation in the unit cube. Both the grid and the points go by z, y and x."""
    places = (points * grid.shape[:3] - 0.5).T
    channels = np.moveaxis(grid.astype(float), 3, 0)
    return np.stack(
        [ndimage.map_coordinates(one, places, order=1, mode="grid-constant") for one in channels], 1
    )


def numbers(name, values):
    return f'"{name}" [{" ".join(map(str, np.ravel(values)))}] '


def test_pbrts_grids_of_emission(read):
    rng = np.random.default_rng(0)
    density, scale, points = (
        rng.random((2, 3, 4, 1)),
        rng.random((2, 3, 4, 1)),
        rng.uniform(0.1, 0.9, (50, 3)),
    )
    grid = '"string type" "uniformgrid" "integer nx" 4 "integer ny" 3 "integer nz" 2 "rgb sigma_a" [1 2 3] '
    grid += numbers("float density", density) + numbers("float Lescale", scale)

    def emission(text):
        medium = read("WorldBegin " + FOG.format(grid + text), strict=False).objects[0].medium
        return (
            medium.emission * pbrt_lookup(medium.density, points) * pbrt_lookup(medium.emission_scale, points)
        )

    plain = (1, 2, 3) * pbrt_lookup(density, points) * pbrt_lookup(scale, points)
    assert emission('"rgb Le" [5 6 7]') == pytest.approx(plain * (5, 6, 7), rel=1e-5)
    kelvins = 3000 + 1000 * rng.random((2, 3, 4, 1))
    glows = []
    for kelvin in 2 * (pbrt_lookup(kelvins, points)[:, 0] - 500):
        peak = 1.191042972e20 * (kelvin / 2.8977721e6) ** 5 / np.expm1(4.965114)
        glows.append(spectra.blackbody(kelvin).as_light() / peak)
    with pytest.warns(pt.PathtracerWarning, match="temperatures"):
        found = emission(
            numbers("float temperature", kelvins) + '"float temperatureoffset" 500 "float temperaturescale" 2'
        )
    assert found == pytest.approx(plain * glows, rel=0.02, abs=1e-3)


def test_pbrts_rgb_grid(read):
    rng = np.random.default_rng(0)
    grids = {name: 0.2 + rng.random((2, 1, 3, 3)) for name in ("sigma_a", "sigma_s", "Le")}
    text = '"string type" "rgbgrid" "integer nx" 3 "integer nz" 2 "float scale" 2 "float Lescale" 3 '
    text += "".join(numbers(f"rgb {name}", grid) for name, grid in grids.items())
    with pytest.warns(pt.PathtracerWarning, match="albedo is interpolated"):
        medium = read("WorldBegin " + FOG.format(text), strict=False).objects[0].medium
    points = rng.uniform(0.1, 0.9, (50, 3))
    absorption, scattering, radiance = (pbrt_lookup(grid, points) for grid in grids.values())
    density = pbrt_lookup(medium.density, points)
    assert medium.extinction * density == pytest.approx(2 * (absorption + scattering), rel=1e-5)
    kept = pbrt_lookup(medium.scattering_scale, points)
    assert medium.scattering * density * kept == pytest.approx(2 * scattering, rel=0.01)
    glow = medium.emission * density * pbrt_lookup(medium.emission_scale, points)
    assert glow == pytest.approx(6 * absorption * radiance, rel=0.01)


FILM = 'Film "rgb" "integer xresolution" 40 "integer yresolution" 20 '


@pytest.mark.parametrize("kind", ["perspective", "orthographic"])
@pytest.mark.parametrize(
    ("camera", "film", "window", "size"),
    [
        ('"float screenwindow" [-1 3 0.5 1.5]', "", (-1, 3, 0.5, 1.5), (40, 20)),
        ('"float screenwindow" [2 -1 -1 0.5]', "", (2, -1, -1, 0.5), (40, 20)),
        ('"float screenwindow" [-2 2 1 -0.5]', "", (-2, 2, 1, -0.5), (40, 20)),
        ('"float frameaspectratio" 0.5', "", (-1, 1, -2, 2), (40, 20)),
        ("", '"float cropwindow" [0.24 0.5 0 0.75]', (-1, 0, -0.5, 1), (10, 15)),
        ("", '"integer pixelbounds" [30 50 5 10]', (1, 2, 0, 0.5), (10, 5)),
    ],
)
def test_the_corners_of_pbrts_window_are_those_of_the_image(read, kind, camera, film, window, size):
    """With the default field of 90 degrees, the window lies at a depth of 1."""
    left, right, bottom, top = window
    triangle = numbers("point3 P", [(left, top, 1), (right, top, 1), (right, bottom, 1)])
    scene = read(f'Camera "{kind}" {camera} {FILM} {film} WorldBegin Shape "trianglemesh" {triangle}')
    assert scene.settings.size == size
    item, ours = scene.objects[0], scene.cameras[0]
    corners = item.transform @ np.insert(item.mesh.positions, 3, 1, axis=1).T
    clip = ours.projection_matrix(size) @ ours.view_matrix() @ corners
    assert (clip[:2] / clip[3]).T == pytest.approx(np.array([(-1, 1), (1, 1), (1, -1)]), abs=1e-6)


def test_panoramas(read):
    """Their axes are the directions at three quarters of the width, at the top and in the middle."""
    camera = read('Camera "spherical" "string mapping" "equirectangular" WorldBegin').cameras[0]
    assert camera.projection == "equirectangular"
    assert camera.axes() == pytest.approx(np.array([(0, 0, -1), (0, 1, 0), (-1, 0, 0)]))
    camera = read(xml(sensor("spherical", 'translate x="1"'), "0.6.0")).cameras[0]
    assert camera.projection == "equirectangular"
    assert camera.axes() == pytest.approx(np.array([(-1, 0, 0), (0, 1, 0), (0, 0, 1)]))


def test_a_crop_past_the_film_is_refused(read):
    with pytest.raises(pt.InputError, match="past the film"):
        read(xml(sensor(film={"crop_offset_x": 1})))


def test_the_bsdfs_of_mitsuba_06(read):
    def material(*children, **values):
        return read(old(bsdf(*children, **values))).objects[0].material

    phong = material("phong", diffuseReflectance=(0.9, 0.3, 0), specularReflectance=0.6, exponent=50.0)
    assert (phong.model, phong.shininess) == ("phong", 50)
    assert [*phong.base_color, phong.specular_color[0]] == pytest.approx(
        np.array([0.9, 0.3, 0, 0.6]) * 0.99 / 1.5
    )
    sheet = material("difftrans", transmittance=0.7)
    assert (sheet.base_color, sheet.transmittance, sheet.black_back) == ((0,) * 3, (0.7,) * 3, False)

    def albedo(part):
        if not isinstance(part, pt.Mix):
            return np.array(part.base_color)
        return (1 - part.weight) * albedo(part.materials[0]) + part.weight * albedo(part.materials[1])

    primaries = [bsdf("diffuse", reflectance=tuple(color)) for color in np.eye(3).tolist()]
    assert albedo(material("mixturebsdf", *primaries, weights="0.1, 0.2, 0.4")) == pytest.approx(
        [0.1, 0.2, 0.4]
    )
    assert albedo(material("mixturebsdf", *primaries, weights="1 0 3")) == pytest.approx([0.25, 0, 0.75])


def test_the_textures_of_mitsuba_06(read):
    def texture(**values):
        return read(old(bsdf("diffuse", reflectance=bitmap(**values)))).objects[0].material.base_color

    stored = texture().image.reshape(-1, 3) / 255
    assert texture(gamma=1.0).values() == pytest.approx(stored)
    assert texture(gamma=2.0, channel="g").values() == pytest.approx(stored[:, [1, 1, 1]] ** 2)
    assert texture(wrapMode="mirror", wrapModeV="clamp").wrap == ("mirror", "clamp")
    assert texture(uvscale=3.0, vscale=2.0, uoffset=0.25).uv_transform == ((3, 0, 0.25), (0, 2, 0))


def test_the_colours_of_a_serialized_mesh(read, tmp_path):
    colors = np.linspace(0, 1, 18, dtype=np.float32).reshape(6, 3)
    content = struct.pack("<I", 0x1008) + b"roof\0" + struct.pack("<QQ", 6, 4)
    content += b"".join(map(bytes, (ROOF, colors, ROOF_FACES)))
    (tmp_path / "a.serialized").write_bytes(b"\x1c\x04\x04\x00" + zlib.compress(content))
    painted = bsdf("diffuse", reflectance='<texture type="vertexcolors"/>')
    assert (
        read(old(painted, kind="serialized", filename="a.serialized")).objects[0].mesh.colors == colors
    ).all()
    assert read(old(kind="serialized", filename="a.serialized")).objects[0].mesh.colors is None


@pytest.mark.parametrize(("scale", "expected"), [(1 / 255, (0.2, 0.4, 1)), (1.0, (0.0331, 0.1329, 1))])
def test_colours_that_are_bytes(read, tmp_path, scale, expected):
    header = "".join(f"property float {axis}\n" for axis in "xyz")
    header += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    rows = "".join(f"{corner} 51 102 255\n" for corner in ("0 0 0", "1 0 0", "0 1 0"))
    faces = "element face 1\nproperty list uchar int vertex_indices\n"
    (tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex 3\n{header}{faces}end_header\n{rows}3 0 1 2\n"
    )
    painted = bsdf("diffuse", reflectance=attribute("vertex_color", scale=scale))
    (item,) = read(xml(plugin("shape", "ply", painted, filename="a.ply"))).objects
    assert item.mesh.colors[0] * item.material.base_color == pytest.approx(expected, abs=1e-4)


def test_a_missing_attribute_is_named(read):
    with pytest.raises(pt.InputError, match=r"lacks an attribute.*vertex_rust"):
        read(
            xml(
                plugin(
                    "shape", "ply", bsdf("diffuse", reflectance=attribute("vertex_rust")), filename="roof.ply"
                )
            )
        )


def test_pbrts_color_space(read):
    """Rec. 709's red in Rec. 2020 is that of ITU-R BT.2087. The colour space ends with its attribute block."""
    ball = 'Material "diffuse" "rgb reflectance" [0.6274 0.0691 0.0164] Shape "sphere" '
    inside, after = read(f'WorldBegin AttributeBegin ColorSpace "rec2020" {ball} AttributeEnd {ball}').objects
    assert inside.material.base_color == pytest.approx((1, 0, 0), abs=1e-3)
    assert after.material.base_color == (0.6274, 0.0691, 0.0164)


def looked_up(texture, u, v):
    """A clamped texture at pbrt's coordinates, whose v runs up."""
    size = np.array(texture.image.shape[:2])
    place = (np.array(texture.uv_transform) @ (u, 1 - v, 1))[::-1] * size - 0.5
    return ndimage.map_coordinates(
        texture.values()[:, 0].reshape(size), place[:, None], order=1, mode="nearest"
    )[0]


def test_pbrts_textures(read):
    def texture(text):
        world = f'Texture "t" "float" {text} Shape "sphere" "texture alpha" "t"'
        return read(f"WorldBegin {world}").objects[0].material.opacity

    corners = texture('"bilerp" "float v00" 0.1 "float v01" 0.2 "float v10" 0.4 "float v11" 0.8')
    expected = 0.75 * (0.4 * 0.1 + 0.6 * 0.2) + 0.25 * (0.4 * 0.4 + 0.6 * 0.8)
    assert looked_up(corners, 0.25, 0.6) == pytest.approx(expected)
    clamped, black = (
        texture(f'"imagemap" "string filename" "grey.png" "string wrap" "{w}"') for w in ("clamp", "black")
    )
    assert looked_up(black, 0.3, 0.6) == pytest.approx(looked_up(clamped, 0.3, 0.6))
    assert looked_up(black, 1, 0.5) == pytest.approx(looked_up(clamped, 1, 0.5) / 2)
    assert looked_up(black, 1.2, 0.5) == 0
