"""Textures, vertex colours and shading normals, as a render shows them."""

import numpy as np
import pytest
from scipy import ndimage

import pathtracer as pt
from pathtracer.packed import pack_bvh
from tests.support.scenes import MIRROR, QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")


def shown(texture, size=8):
    """The texture, as the emission of a quad that fills the image."""
    scene = pt.Scene([place(QUAD, glow(texture))], cameras=[probe(height=1)])
    return small(scene, 1, (size, size), filter="center").rgb


@pytest.mark.parametrize(
    ("texel", "options", "expected"),
    [
        (np.uint8(128), {}, 0.215861),
        (np.uint8(5), {}, 5 / 255 / 12.92),
        (np.uint8(128), {"color_space": "linear"}, 0.501961),
        (np.uint16(32768), {"color_space": "linear"}, 0.500008),
        (np.uint16(32768), {}, 0.214048),
        (np.float32(7.5), {}, 7.5),
        (np.float32(0.5), {"color_space": "srgb"}, 0.214041),
    ],
)
def test_colour_spaces_and_depths(texel, options, expected):
    assert shown(pt.Texture(np.full((1, 1), texel), **options))[0, 0] == pytest.approx(
        [expected] * 3, rel=5e-6
    )


def test_one_image_is_srgb_as_a_colour_and_linear_as_data():
    texture = pt.Texture(np.full((2, 2, 3), 128, np.uint8))

    def plate(color, roughness):
        material = pt.CookTorrance(color, roughness=roughness)
        return small(wall(material, lights=[pt.DirectionalLight((0, 0, -1))]), spp=1).rgb

    assert plate(texture, texture) == pytest.approx(plate(0.215861, 0.501961), rel=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(
    ("wrap", "mode"), [("repeat", "grid-wrap"), ("clamp", "nearest"), ("mirror", "reflect")]
)
@pytest.mark.parametrize(("filter", "order"), [("nearest", 0), ("bilinear", 1)])
def test_filtering_and_wrapping_equal_scipy(dtype, wrap, mode, filter, order):
    top = 1 if dtype == np.float32 else np.iinfo(dtype).max
    image = (np.random.default_rng(0).random((3, 5, 3)) * top).astype(dtype)
    matrix = ((3.1, 0.3, -1.23), (0, 2.7, -0.91))
    texture = pt.Texture(
        image, wrap=wrap, filter=filter, uv_transform=matrix, color_space="linear", scale=(1, 2, 3)
    )
    v, u = (np.mgrid[:16, :16] + 0.5) / 16
    u, v = np.tensordot(matrix, [u, v, np.ones_like(u)], 1)
    planes = [
        ndimage.map_coordinates(image[..., c] / top, [v * 3 - 0.5, u * 5 - 0.5], order=order, mode=mode)
        for c in range(3)
    ]
    assert shown(texture, 16) == pytest.approx(np.dstack(planes) * (1, 2, 3), abs=2e-5)


def test_srgb_texels_are_decoded_before_they_are_blended():
    assert shown(pt.Texture(np.array([[0, 255]], np.uint8)), 1)[0, 0, 0] == pytest.approx(0.5)


VALUES = {"eta": 0.7, "k": 2.5, "ior": 1.3, "absorption": 0.8, "opacity": 0.7, "anisotropy_rotation": 40}
VALUES |= {"iridescence_ior": 1.7, "iridescence_thickness": 250}
AOVS = {"anisotropy": 0.4, "transmission": 0.4, "iridescence": 0.5, "sheen_color": 0.3, "clearcoat": 0.5}
BASES = [
    pt.CookTorrance(metallic=0.5, diffuse_transmission=0.3, **AOVS),
    pt.Disney((0.8, 0.4, 0.2), metallic=0.2, sheen=1, clearcoat=1, transmission=0.3),
    pt.material("gold").replace(roughness=0.3, anisotropy=0.4),
    pt.Glass(roughness=0.3, anisotropy=0.4),
    pt.Plastic(roughness=0.3),
    pt.Unlit(),
]


@pytest.mark.parametrize("base", BASES, ids=lambda base: base.model)
def test_every_parameter_may_be_a_texture(base):
    others = [place(QUAD, b, translate=(0, 0, 50)) for b in [*BASES, glow(pt.Texture([[0.0]]), opacity=0.5)]]

    def ball(**changes):  # the other materials make all of these share one kernel
        objects = [place(pt.shapes.sphere(8), base.replace(**changes)), *others]
        return small(pt.Scene(objects, environment=1), 16, camera=probe(distance=3, height=2)).rgb

    plain = ball()
    for name in base.parameters().keys() - {"occlusion"}:  # which is the rasterizer's
        value = VALUES.get(name, 0.625)
        textured = ball(**{name: pt.Texture(np.array([[[0, 0, 0, 0.5]]]), channel="a", scale=2 * value)})
        assert textured == pytest.approx(ball(**{name: value}), rel=1e-4), name
        assert not np.array_equal(textured, plain), name


def test_vertex_colours_multiply_colour_and_opacity():
    colors = np.column_stack([QUAD.uvs, [1] * 4, [0.5] * 4])
    scene = pt.Scene([place(QUAD.replace(colors=colors), pt.Lambert(0.5))], environment=1)
    image = small(scene, 4096, (2, 2), camera=probe(height=1), transparent=True, filter="center")
    v, u = (np.mgrid[:2, :2] + 0.5) / 2
    assert image.alpha == pytest.approx(np.full((2, 2), 0.5), abs=0.005)
    assert image.rgb / image.alpha[..., None] == pytest.approx(
        0.5 * np.dstack([u, v, np.ones((2, 2))]), rel=1e-5
    )


def normal_map(x, y, z):
    return pt.Texture((np.array([[[x, y, z]]]) + 1) / 2)


@pytest.mark.parametrize("instanced", [False, True])
@pytest.mark.parametrize(
    ("mesh", "scale"),
    [
        (QUAD.replace(tangents=[(1, 0, 0, 1)] * 4), 1),
        (QUAD, 1),
        (QUAD.replace(uvs=QUAD.uvs * (-1, 1)), 1),
        (QUAD, (-1, 1, 1)),
    ],
    ids=["supplied", "generated", "mirrored-uv", "mirrored-object"],
)
def test_green_points_up(mesh, scale, instanced, monkeypatch):
    monkeypatch.setattr(pack_bvh, "COPY_BUDGET", 0 if instanced else 10)
    tilt = np.array([0, 0.5, 0.75**0.5])
    item = place(mesh, pt.Lambert(1, normal_map=normal_map(*tilt)), scale=scale)
    scene = pt.Scene([item, item], lights=[pt.DirectionalLight(-tilt, intensity=np.pi)], cameras=[probe()])
    assert_mean(small(scene, 16), 1)


def test_normal_scale_and_the_back_of_a_mapped_surface():
    material = pt.Lambert(1, normal_map=normal_map(0.6, 0, 0.8), normal_scale=4 / 3)
    for degrees, side in ((0, 1), (180, -1)):
        normals = small(wall(material, camera=probe(degrees)), 2, aovs=["normal"]).aovs["normal"]
        assert normals[0, 0] == pytest.approx(side * np.array([1, 0, 1]) / 2**0.5, abs=1e-6)


def test_a_mirror_with_shading_normals_has_no_black_patches():
    tilted = MIRROR.replace(normal_map=normal_map(-(0.5**0.5), 0, 0.5**0.5))
    assert small(wall(tilted, environment=1, camera=probe(70)), 16).rgb == pytest.approx(
        np.ones((8, 8, 3)), rel=1e-5
    )
    ball = pt.Scene([place(pt.shapes.sphere(10), MIRROR)], environment=1, cameras=[pt.Camera((1, 1, 3))])
    assert small(ball, 16, (64, 64)).rgb == pytest.approx(np.ones((64, 64, 3)), rel=1e-5)


def test_smooth_shading_follows_the_normals_of_a_stretched_mesh():
    stretch, light = np.array([1, 0.5, 1]), np.array([1, 1, 1]) / 3**0.5
    scene = pt.Scene(
        [place(pt.shapes.sphere(256), pt.Lambert(1), scale=stretch)],
        lights=[pt.DirectionalLight(-light, intensity=np.pi)],
    )
    image = small(scene, 1, (16, 16), camera=probe(distance=3, height=0.6), filter="center", max_bounces=1)
    down, x = (np.mgrid[:16, :16] - 7.5) / 16 * 0.6
    normals = np.dstack([x, -down / 0.5, np.sqrt(1 - x**2 - (down / 0.5) ** 2)]) / stretch
    expected = np.maximum(normals @ light / np.linalg.norm(normals, axis=2), 0)
    clear = (expected == 0) | (expected > 0.05)  # the facets themselves cast the shadow at the terminator
    assert image.rgb[clear, 0] == pytest.approx(expected[clear], abs=0.01)


def test_anisotropy_spreads_the_highlight_along_u():
    metal = pt.Conductor(eta=0.2, k=3, roughness=0.3, anisotropy=0.9)
    along, across = (
        small(wall(metal, lights=[pt.DirectionalLight(way)]), 1).rgb.mean()
        for way in ((0.5, 0, -1), (0, 0.5, -1))
    )
    assert along > 100 * across
