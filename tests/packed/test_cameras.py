"""Cameras, filters and the layers from pixel centres."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.packed import pack_bvh
from tests.support.scenes import BOX, QUAD, assert_mostly_close, glow, place, probe, small

pytestmark = pytest.mark.usefixtures("device")
AT_ORIGIN = pt.Camera((0, 0, 0), (0, 0, -1), fov=90)
AOVS = ["depth", "distance", "normal", "albedo", "object_id"]


@pytest.mark.parametrize("size", [(8, 8), (16, 8)])
@pytest.mark.parametrize("camera", [AT_ORIGIN, AT_ORIGIN.replace(projection="orthographic", height=4)])
def test_row_zero_is_the_top_and_the_vertical_view_is_kept(size, camera):
    scene = pt.Scene([place(QUAD, glow(1), translate=(0.5, 1.5, -2))])
    expected = np.zeros(size[::-1])
    expected[:2, size[0] // 2 :][:, :2] = 1
    assert small(scene, 64, size, camera=camera).rgb[..., 0] == pytest.approx(expected)


def test_layers_are_not_filtered():
    front = pt.Object(
        QUAD, pt.Lambert((0.1, 0.2, 0.3)), pt.transform(translate=(0, 0, -1), rotate=(0, 0, 30)), name="a"
    )
    back = pt.Object(
        QUAD, pt.Lambert(1), pt.transform(translate=(0, 0, -3), rotate=(180, 0, 0), scale=5), name="b"
    )
    image = small(pt.Scene([front, back], environment=1), 64, (32, 32), camera=AT_ORIGIN, aovs=AOVS)
    ids = image.aovs["object_id"]
    assert ids.dtype == np.uint32
    assert set(ids.ravel()) == {0, 1, 2}
    assert image.metadata["object_names"] == {"1": "a", "2": "b"}
    depth = np.array([np.inf, 1, 3])[ids]
    y, x = (np.mgrid[:32, :32] - 15.5) / 16
    assert image.aovs["depth"] == pytest.approx(depth, rel=1e-6)
    assert image.aovs["distance"] == pytest.approx(depth * np.sqrt(1 + x * x + y * y), rel=1e-6)
    assert image.aovs["normal"] == pytest.approx(np.array([[0, 0, 0], [0, 0, 1], [0, 0, 1]])[ids], abs=1e-6)
    assert image.aovs["albedo"] == pytest.approx(np.array([[0, 0, 0], [0.1, 0.2, 0.3], [1, 1, 1]])[ids])


def test_instances_render_as_their_copies_do(monkeypatch):
    rng, ball = np.random.default_rng(0), pt.shapes.sphere(12)
    objects = [place(QUAD, glow(2), translate=(0, 0, -4), scale=9)]
    for index in range(30):
        steps = {
            "translate": rng.normal(size=3),
            "rotate": rng.uniform(0, 360, 3),
            "scale": rng.uniform(-0.7, 0.7, 3),
        }
        objects.append(place([BOX, ball][index % 2], pt.Lambert(rng.random(3)), **steps))
    scene = pt.Scene(objects, environment=0.5, cameras=[pt.Camera((1, 2, 5))])
    copies = small(scene, 16, (48, 48), aovs=AOVS)
    monkeypatch.setattr(pack_bvh, "COPY_BUDGET", 0)
    with pt.Renderer(scene) as renderer:
        assert renderer._context.tracer.packed.features.bvh.instanced
        instances = renderer.render(size=(48, 48), spp=16, aovs=AOVS)
    for name in AOVS:
        assert instances.aovs[name] == pytest.approx(copies.aovs[name], abs=2e-4)
    assert_mostly_close(instances.rgb, copies.rgb, 0.995, atol=1e-3)


@pytest.mark.parametrize(
    ("near", "far", "seen"), [(0, None, 1), (1.1, None, 2), (1.1, 1.9, 0), (0.99, 1.01, 1)]
)
def test_near_and_far_are_planes(near, far, seen):
    scene = pt.Scene([place(QUAD, glow(z), translate=(0, 0, -z), scale=9) for z in (1, 2)])
    assert (small(scene, 4, camera=AT_ORIGIN.replace(near=near, far=far)).rgb == seen).all()


def test_a_thin_lens_is_sharp_at_its_focus_and_blurs_by_a_disc_elsewhere():
    edge = pt.Scene([place(QUAD, glow(1), translate=(50, 0, -2), scale=100)])
    camera = AT_ORIGIN.replace(lens_radius=0.5, fov=2 * np.degrees(np.arctan(0.01)))
    sharp, blurred = (
        small(edge, 16384, (32, 1), camera=camera.replace(focus_distance=d), filter="center").rgb[0, :, 0]
        for d in (2, 1)
    )
    assert np.array_equal(sharp, np.arange(32) >= 16)
    x = np.clip((np.arange(32) - 15.5) * 0.04 / 0.5, -1, 1)  # on the plane, over the radius of the blur there
    assert blurred == pytest.approx(0.5 + (np.arcsin(x) + x * np.sqrt(1 - x * x)) / np.pi, abs=0.005)


@pytest.mark.parametrize(
    ("name", "weight"),
    [
        ("box", lambda x: np.abs(x) < 0.5),
        ("tent", lambda x: np.maximum(1 - np.abs(x), 0)),
        ("gaussian", lambda x: np.exp(-(x**2) / (2 * 0.5**2)) - np.exp(-8)),
        ("blackman-harris", lambda x: np.interp(x, np.linspace(-1.5, 1.5, 999), _window(), 0, 0)),
    ],
)
def test_a_filter_blurs_an_edge_by_its_own_shape(name, weight):
    edge = pt.Scene([place(QUAD, glow(1), translate=(50.2, 0, 0), scale=100)], cameras=[probe(height=1)])
    x = (np.arange(4000) + 0.5) / 1000 - 2
    expected = [weight(x)[centre + x > 0.2].sum() / weight(x).sum() for centre in range(-2, 3)]
    assert small(edge, 65536, (5, 1), filter=name).rgb[0, :, 0] == pytest.approx(expected, abs=0.001)


def _window():
    from scipy.signal.windows import blackmanharris

    return blackmanharris(999)


def test_half_a_pixel_on_a_transparent_background(tmp_path):
    from PIL import Image

    scene = pt.Scene(
        [place(QUAD, glow(1), translate=(5, 0, 0), scale=10)], environment=7, cameras=[probe(height=1)]
    )
    image = small(scene, 256, (1, 1), transparent=True)
    assert [*image.rgb[0, 0], image.alpha[0, 0]] == [0.5] * 4
    image.save(tmp_path / "half.png")
    assert Image.open(tmp_path / "half.png").getpixel((0, 0)) == (255, 255, 255, 128)
    assert small(scene, 256, (1, 1)).alpha[0, 0] == 1
