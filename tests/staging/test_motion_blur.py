import pickle

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.sweep import swept
from pathtracer.scene.transform import transform_points
from pathtracer.testing.cache import cached_render
from tests.support.command import run
from tests.support.gltf_model import Model
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, same, small, wall

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
ACROSS = pt.Motion(velocity=(4, 0, 0))
CARD = place(QUAD, glow(1), translate=(-2, 0, 0))


def seen(*objects, camera=None):
    return pt.Scene(objects, cameras=[camera or probe(distance=5)], environment=0)


def mean_of_stills(scene, shutter, count=24, **options):
    """By the midpoint rule."""
    stills = [small(scene.at((i + 0.5) / count * shutter), seed=i, **options) for i in range(count)]
    stderr = np.sqrt(sum(still.stderr**2 for still in stills)) / count
    return np.mean([still.rgb for still in stills], axis=0), stderr


def assert_like_stills(scene, shutter, **options):
    expected, noise = mean_of_stills(scene, shutter, spp=64, **options)
    blurred = small(scene, spp=1024, shutter=shutter, **options)

    def excess(rgb):
        """Over blocks of 4x4; 1% of the brightest allows for the midpoint rule."""
        blocks = (rgb.shape[0] // 4, 4, -1, 4, 3)
        error = (rgb - expected).reshape(blocks).mean(axis=(1, 3))
        limit = 5 * np.sqrt((noise**2 + blurred.stderr**2).reshape(blocks).sum(axis=(1, 3))) / 16
        return (np.abs(error) - limit - 0.01 * expected.max()).max()

    assert excess(blurred.rgb) < 0 < excess(small(scene.at(0), spp=256, **options).rgb)


@pytest.mark.parametrize(
    "motion",
    [
        ACROSS,
        pt.Motion(times=[0, 1], transforms=[CARD.transform, pt.transform(translate=(2, 0, 0))]),
        pt.Motion(times=[0, 1], meshes=[QUAD, QUAD.replace(positions=np.add(QUAD.positions, (4, 0, 0)))]),
    ],
    ids=["velocity", "keys", "morph"],
)
def test_a_card_covers_a_point_for_a_quarter_of_the_shutter(motion):
    scene = seen(CARD.replace(motion=motion))
    assert_mean(small(scene, shutter=1), 0.25, power=0.02)
    assert_mean(small(scene, time=0.25, shutter=0.25), 0.5, power=0.02)
    assert not small(scene).rgb.any()


def test_so_it_does_for_a_camera_that_passes_it():
    assert_mean(
        small(seen(CARD, camera=probe(distance=5).replace(motion={"velocity": (-4, 0, 0)})), shutter=1),
        0.25,
        0.02,
    )


@pytest.mark.parametrize("turns", [0.5, 1, 3])
def test_a_rotation_sweeps_an_arc(turns):
    """A card of width 0.2 on a circle of radius 1 passes the point for 2 asin(0.1) of each turn."""
    card = place(QUAD, glow(1), translate=(1, 0, 0), scale=(0.4, 0.2, 1))
    card = card.replace(motion=pt.Motion(spin=(0, 0, 360 * turns), pivot=(0, 0, 0)))
    camera = pt.Camera((0, 1, 5), (0, 1, 0), projection="orthographic", height=1e-3)
    expected = np.ceil(turns) * 2 * np.arcsin(0.1) / (2 * np.pi * turns)
    assert_mean(small(seen(card, camera=camera), spp=4096, shutter=1), expected, power=0.03, rounding=2e-3)


def test_an_instance_and_a_sphere_leave_the_same_streak_far_from_the_origin():
    far, ball, exact = np.array([3e3, -2e3, 1e3]), pt.shapes.sphere(), pt.shapes.sphere(exact=True)
    keys = [pt.transform(translate=far + step) for step in ((-2, 0, 0), (2, 0, 0))]
    motion = pt.Motion(times=[0, 1], transforms=keys)
    camera = pt.Camera(far + np.array([0, 3, 4]), far, up=(1, 1, 0), projection="orthographic", height=1e-2)
    twin = pt.Object(ball, glow(1), pt.transform(translate=far + 9))
    for mesh in ball, exact:
        scene = seen(pt.Object(mesh, glow(1), keys[0], motion=motion), twin, camera=camera)
        assert scene.at(0.5).objects[0].transform[:3, 3] == pytest.approx(far)
        assert_mean(small(scene, shutter=1), 0.5, power=0.02, rounding=1e-3)


def test_bounds_hold_keys_that_differ_by_a_mirroring():
    box = BOX.replace(positions=np.add(BOX.positions, (2, 1, 0)))
    motion = pt.Motion(
        times=[0, 1], transforms=[np.eye(4), pt.transform(scale=(-1, 1, 1), rotate=(0, 70, 30))]
    )
    scene = seen(pt.Object(box, glow(1), motion=motion), camera=pt.Camera((0, 1, 9), (0, 1, 0), fov=35))
    low, high = swept(scene, 1).sweeps[0].bounds
    points = np.concatenate(
        [transform_points(motion.matrix(t), box.positions) for t in np.linspace(0, 1, 1000)]
    )
    assert (points > low - 2e-3).all() and (points < high + 2e-3).all()
    assert_like_stills(scene, 1, size=(16, 16))


@pytest.mark.parametrize("kind", ["rigid", "morph"])
def test_a_moving_lamp_and_its_moving_shadow_are_the_mean_of_stills(kind):
    ball = pt.shapes.sphere(12)
    squashed = ball.replace(
        positions=ball.positions * (2, 0.4, 1) + (1, 0, 0), normals=ball.normals / (2, 0.4, 1)
    )
    motions = {
        "rigid": [pt.Motion(velocity=(2, 0, 0), spin=(0, 40, 0)), pt.Motion(spin=(0, 0, 120))],
        "morph": [
            pt.Motion(times=[0, 1], meshes=[QUAD, QUAD.replace(positions=QUAD.positions * 2 - (2, 0, 0))]),
            pt.Motion(times=[0, 0.4, 1], meshes=[ball, squashed, ball]),
        ],
    }[kind]
    lamp = place(QUAD, glow(9), translate=(-1, 1.5, 2), rotate=(0, 180, 0), scale=0.7).replace(
        motion=motions[0]
    )
    blocker = place(ball, pt.Lambert(0.8), translate=(0.6, 0, 0.6), scale=0.5).replace(motion=motions[1])
    scene = wall(pt.Lambert(0.5), others=[lamp, blocker], camera=pt.Camera((0, -1, 4)))
    assert_like_stills(scene, 1, size=(16, 16))


def test_no_ray_leaves_a_mesh_that_turns_and_deforms():
    ball = pt.shapes.sphere(16)
    meshes = [ball, ball.replace(positions=ball.positions * (1.5, 1, 0.7) + 0.1 * np.sin(9 * ball.positions))]
    shell = pt.Object(ball, pt.Lambert(0.9), motion=pt.Motion(spin=(50, 90, 0), times=[0, 1], meshes=meshes))
    scene = pt.Scene([shell], environment=1, cameras=[pt.Camera((0, 0, 0.1), fov=150)])
    assert not small(scene, shutter=1, size=(16, 16)).rgb.any()


@pytest.mark.parametrize(
    ("name", "options"), [("Fox", {"animation": "Run"}), ("SimpleMorph", {}), ("SimpleSkin", {})]
)
def test_an_animation_moves_on_as_reading_the_file_again_does(corpus, name, options):
    path = corpus / "gltf" / name / "glTF" / f"{name}.gltf"
    there = pt.transform(translate=(1, 2, 3), rotate=(10, 20, 30), scale=2)
    (first,) = pickle.loads(pickle.dumps(pt.load(path, time=0.1, **options))).objects
    moved = first.replace(transform=there @ first.transform).at(0.25).at(0.5)
    (expected,) = pt.load(path, time=0.85, **options).objects
    points = transform_points(there @ expected.transform, expected.mesh.positions)
    assert transform_points(moved.transform, moved.mesh.positions) == pytest.approx(points, abs=1e-3)
    assert np.ptp(expected.mesh.positions - first.mesh.positions) > 0.1


def crossing_card(folder):
    model = Model(folder).material(emissiveFactor=[1, 1, 1])
    model.attributes["POSITION"] = model.accessor(np.float32([(-1, -1, 0), (1, -1, 0), (0, 1, 0)]))
    keys = {
        "input": model.accessor(np.float32([0, 2])),
        "output": model.accessor(np.float32([(-4, 0, 0), (4, 0, 0)])),
    }
    channels = [{"sampler": 0, "target": {"node": 1, "path": "translation"}}]
    model.update(nodes=[{"mesh": 0}, {"children": [0]}], scenes=[{"nodes": [1]}])
    model["animations"] = [{"name": "cross", "samplers": [keys], "channels": channels}]
    return model


@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_the_command_blurs_a_gltf_file_from_its_time(tmp_path, capfd):
    assert crossing_card(tmp_path).load().animations == (("cross", 2),)
    view = "--eye 0,0,5 --look-at 0,0,0 --fov 0.01 --size 8x8 --env 0".split()
    for flags, expected in ("--time 0.5 --shutter 1", 0.25), ("--shutter 1", 0.125):
        assert (
            run(capfd, "render", tmp_path / "a.gltf", *view, *flags.split(), "-o", tmp_path / "a.exr").code
            == 0
        )
        assert_mean(pt.read_image(tmp_path / "a.exr"), expected, power=0.03, rounding=1e-3)


def test_motions_in_toml(tmp_path):
    crossing_card(tmp_path).load()
    (tmp_path / "s.toml").write_text("""
        cameras = [{ position = [0, 0, 5], motion = { spin = [0, 90, 0] } }]
        [[objects]]
        file = "a.gltf"
        rotate = [0, 0, 90]
        [[objects]]
        shape = "box"
        motion = { times = [0, 4], transforms = [{}, { rotate = [0, 120, 0], translate = [0, 8, 0] }] }""")
    scene = pt.load(tmp_path / "s.toml", time=2)
    assert scene.cameras[0].position == pytest.approx((0, 0, -5))
    assert scene.objects[0].transform == pytest.approx(pt.transform(rotate=(0, 0, 90), translate=(0, 4, 0)))
    assert scene.objects[1].transform == pytest.approx(pt.transform(rotate=(0, 60, 0), translate=(0, 4, 0)))


def test_a_still_scene_has_its_own_kernels_and_pixels():
    scene = seen(
        place(QUAD, glow(1)).replace(motion=pt.Motion(times=[5, 6], transforms=[np.eye(4), CARD.transform]))
    )
    with pt.Renderer(scene) as renderer:
        assert same(renderer.render(size=(4, 4), spp=4, shutter=1), renderer.render(size=(4, 4), spp=4))
        assert not renderer._context._moving[1].packed.features.bvh.instanced


def test_other_motions_are_other_pictures():
    images = [
        small(seen(CARD.replace(motion=pt.Motion(velocity=(speed, 0, 0)))), spp=4, seed=speed, shutter=1)
        for speed in (4, 5)
    ]
    with pytest.raises(pt.InputError, match="another scene"):
        pt.merge(images)


def test_what_does_not_blur_is_named():
    smoke = pt.Medium(absorption=1, density=np.ones((2, 2, 2)))
    swelling = pt.Motion(times=[0, 1], meshes=[BOX, BOX.replace(positions=2 * BOX.positions)])
    (warning,) = swept(pt.Scene([pt.Object(BOX, medium=smoke, motion=swelling, name="puff")]), 1).warnings
    assert "the grid in 'puff' keeps its size" in warning
    with pytest.warns(pt.PathtracerWarning, match="nothing has a motion"):
        small(seen(CARD), spp=1, shutter=1)
    assert "too fast" in swept(seen(CARD.replace(motion=pt.Motion(spin=(0, 0, 36100)))), 1).warnings[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pt.Motion(times=[0, 1]), "go together"),
        (lambda: pt.Motion(times=[1, 0], transforms=[np.eye(4)] * 2), "should increase"),
        (lambda: pt.Motion(times=[0, 1], transforms=[np.eye(4)]), "1 keys for 2 times"),
        (lambda: pt.Motion(times=[0, 1], meshes=[QUAD, BOX]), "count of vertices"),
        (lambda: pt.Motion(velocity=(np.nan, 0, 0)), "velocity"),
        (lambda: CARD.replace(motion=(1, 0, 0)), "motion"),
        (lambda: seen(CARD).at("soon"), "time: should be a number"),
        (lambda: small(seen(CARD), shutter=-1), "shutter"),
        (
            lambda: small(seen(CARD.replace(motion=pt.Motion(times=[0], meshes=[BOX]))), shutter=1),
            "24 vertices",
        ),
        (
            lambda: small(seen(CARD.replace(motion=pt.Motion(velocity=(1e10, 0, 0)))), shutter=9),
            "past the limit",
        ),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(pt.InputError, match=message):
        make()


def test_a_cached_truth_follows_the_motion(tmp_path):
    for speed in 4, 8:
        scene = seen(CARD.replace(motion=pt.Motion(velocity=(speed, 0, 0))))
        assert_mean(cached_render(tmp_path, scene, size=(8, 8), shutter=1), 1 / speed, power=0.03)
