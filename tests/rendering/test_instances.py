"""An object with `instances` gives what the same copies give as objects that share an id."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis import copies
from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.flush import contacts
from pathtracer.analysis.labels import object_ids
from pathtracer.analysis.precision import lost_contacts
from pathtracer.integrator.host.light_paths.targets import Stage, Targets
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import with_bvh
from tests.support.command import run
from tests.support.scenes import BOX, MIRROR, QUAD, assert_mostly_close, glow, place, same

# A few copies of the box are baked into one tree and searched as objects are. Those of the ring are too large for both.
RING = pt.shapes.torus()
COUNT = 2**17 // len(RING.triangles) + 8
VIEW = {"size": (32, 24), "aovs": ["object_id", "material_id", "depth", "normal", "cryptomatte"]}
TRACED = {"spp": 8, "pilot": False, "integrator": "path"}
CAMERA = pt.Camera((0, 7, 7), fov=50)
GREY, RED = pt.Lambert(0.5), pt.Lambert((0.8, 0.1, 0.1))
FLOOR = place(QUAD, GREY, rotate=(-90, 0, 0), scale=20)
LIFT = pt.transform(translate=(0.2, 0.7, 0), rotate=(0, 20, 0))


def strewn(count, seed=0, stretch=True):
    """Every third is mirrored. If they are stretched, the second is scaled to nothing and the third is flat."""
    random = np.random.default_rng(seed)
    scales = random.uniform(0.4, 0.9, (count, 3 if stretch else 1)) * np.ones(3)
    scales[::3, 0] *= -1
    if stretch:
        scales[1], scales[2, 1] = 0, 0
    places = random.uniform(-3, 3, (count, 3)) * (1, 0.05, 1)
    steps = zip(places, random.uniform(0, 360, (count, 3)), scales, strict=True)
    return np.array([pt.transform(translate=at, rotate=turn, scale=size) for at, turn, size in steps])


def yard(*objects, **fields):
    sun = pt.DirectionalLight(direction=(1, -2, -1), intensity=2)
    post = place(BOX, pt.Lambert(0.9), translate=(0, 1, -3), scale=(1, 2, 1)).replace(name="post")
    fields = {"environment": 0.3, "cameras": [CAMERA], "lights": [sun]} | fields
    return pt.Scene([FLOOR, *objects, post], **fields)


def as_objects(scene):
    objects = []
    for id_, item in enumerate(scene.objects, 1):
        matrices = [np.eye(4)] if item.instances is None else item.instances
        plain = item.replace(instances=None, id=id_)
        objects += [plain.replace(transform=item.transform @ matrix) for matrix in matrices]
    return scene.replace(objects=objects)


def assert_alike(scene, draw, **options):
    found, expected = (draw(each, **VIEW | options) for each in (scene, as_objects(scene)))
    assert_mostly_close(found.rgb, expected.rgb, 0.97, rest=0.01, rtol=1e-3, atol=1e-4)
    assert found.aovs.keys() == expected.aovs.keys()
    for name, layer in expected.aovs.items():
        assert np.isclose(found.aovs[name], layer, rtol=1e-4, atol=1e-4).mean() > 0.995, name
    for key in "object_names", "material_names", "cryptomatte", "warnings":
        assert found.metadata.get(key) == expected.metadata.get(key)
    assert (found.aovs["object_id"] == 2).mean() > 0.03
    return found, expected


def things(mesh, material, count, seed=0, stretch=True, **fields):
    return pt.Object(mesh, material, LIFT, instances=strewn(count, seed, stretch), name="things", **fields)


KINDS = {
    "boxes": lambda: [things(BOX, RED, 12)],
    "rings": lambda: [
        things(RING, RED, COUNT),
        things(BOX, GREY, 5, seed=1),
        things(QUAD, GREY, 1, 2, False),
    ],
    "spheres": lambda: [things(pt.shapes.sphere(exact=True), RED, 9, stretch=False)],
    "one-sided": lambda: [things(RING, RED.replace(cull_backfaces=True), COUNT)],
    "blended": lambda: [
        things(BOX, RED.replace(opacity=0.6), 14),
        things(RING, GREY, COUNT, 1, holdout=True),
    ],
    "lamps": lambda: [
        things(BOX, glow(2), 12),
        things(RING, RED, COUNT, seed=1).replace(transform=np.eye(4)),
    ],
    "glass": lambda: [things(BOX, pt.Glass(), 12, stretch=False), things(BOX, RED, 4, seed=1)],
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_rasterizer_draws_the_copies(device, kind):
    assert_alike(yard(*KINDS[kind]()), pt.rasterize, shadow_size=256)


@pytest.mark.parametrize("kind", ["boxes", "rings", "spheres"])
def test_the_tracer_draws_the_copies(device, kind):
    assert_alike(yard(*KINDS[kind]()), pt.render, **TRACED)


def test_glowing_copies_are_all_sampled(device):
    scene = yard(*KINDS["lamps"](), lights=[], environment=0)
    found, expected = (
        pt.render(each, size=(8, 8), **TRACED | {"spp": 256}) for each in (scene, as_objects(scene))
    )
    errors = np.hypot(found.stderr, expected.stderr)
    assert abs(found.rgb.sum() - expected.rgb.sum()) < 4 * np.sqrt(3) * np.linalg.norm(errors)
    assert found.stderr.mean() == pytest.approx(expected.stderr.mean(), rel=0.3)


@pytest.mark.parametrize("options", [{"reflections": "planar"}, {"shadow_filter": "volumes"}])
def test_the_rasterizers_other_passes(device, options):
    mirrors = things(QUAD, MIRROR, 4, seed=3, stretch=False)
    scene = yard(things(BOX, RED, 12), mirrors)
    assert_alike(scene, pt.rasterize, **options)


def test_each_copy_holds_the_medium(device):
    fog = pt.Object(BOX, None, LIFT, instances=strewn(9, stretch=False), medium=pt.Medium(absorption=2))
    found, expected = (pt.rasterize(each, size=(24, 24)) for each in (yard(fog), as_objects(yard(fog))))
    np.testing.assert_allclose(found.rgb, expected.rgb, rtol=1e-3, atol=1e-5)
    assert np.abs(found.rgb - pt.rasterize(yard(), size=(24, 24)).rgb).max() > 0.1


def test_each_copy_is_displaced_in_metres(device):
    bumpy = pt.Lambert(0.5, bump_map=pt.Texture(np.random.default_rng(0).random((4, 4, 3))), bump_scale=0.3)
    assert_alike(yard(things(BOX, bumpy, 12, stretch=False)), pt.rasterize, displace=2)


def test_motion_and_its_layers(device):
    swelling = pt.Motion(
        spin=(0, 40, 0), times=(0, 1), meshes=(BOX, BOX.replace(positions=2 * BOX.positions))
    )
    scene = yard(things(BOX, RED, 12, stretch=False, motion=swelling), things(BOX, GREY, 5, seed=1))
    scene = scene.replace(lights=[scene.lights[0].replace(motion=pt.Motion(spin=(0, 90, 0)))])
    aovs = ["object_id", "motion", "motion_occluded"]
    found, _ = assert_alike(scene, pt.render, **TRACED, shutter=0.5, time=0.2, motion_interval=0.1, aovs=aovs)
    assert np.abs(found.aovs["motion"]).max() > 0.3


def test_annotations_and_queries_take_the_copies_as_one_thing(device):
    scene = yard(things(BOX, RED, 12, class_name="crate"), things(RING, GREY, COUNT, seed=1))
    found, expected = assert_alike(scene, pt.render, **TRACED, annotate=True)
    for ours, theirs in zip(found.metadata["annotations"], expected.metadata["annotations"], strict=True):
        for name, values in theirs.pop("box_3d").items():
            np.testing.assert_allclose(ours["box_3d"][name], values, atol=1e-9)
        assert ours.items() >= theirs.items()
    with pt.Renderer(scene) as renderer:
        hits = renderer.intersect(*renderer.camera_rays(size=VIEW["size"]))
    assert (hits.object_id == found.aovs["object_id"]).mean() > 0.99


@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_the_stage_and_the_camera_take_in_every_copy(device):
    scene = pt.Scene([things(RING, RED, COUNT)], environment=1)
    np.testing.assert_allclose(scene.bounds, as_objects(scene).bounds)
    found, expected = (pt.rasterize(each, size=(16, 16), ground=True) for each in (scene, as_objects(scene)))
    assert_mostly_close(found.rgb, expected.rgb, 0.99, rtol=1e-3)


def test_an_update_follows_the_array(device):
    before, after = (yard(things(RING, RED, COUNT + seed, seed)) for seed in (0, 1))
    with pt.Renderer(before) as renderer:
        first = renderer.render(**VIEW, **TRACED)
        renderer.update(pickle.loads(pickle.dumps(after)))
        second = renderer.render(**VIEW, **TRACED)
    assert same(second, pt.render(after, **VIEW, **TRACED))
    assert not same(first, second)


def test_an_engines_frame_is_judged(device):
    scene = yard(
        things(BOX, RED, 12), lights=[pt.PointLight(position=(0, 5, 0), intensity=30)], environment=0
    )
    frame = pt.rasterize(as_objects(scene), size=(48, 48), shadows=False)
    assert pt.compare(scene, frame.rgb, max_bounces=1, shadows=False, diagnosis=False).verdict == "pass"


def test_the_hash_covers_the_last_copy():
    moved = strewn(9)
    moved[-1, 0, 3] += 1e-3
    arrays = None, strewn(9), strewn(9)[:, :3], moved
    none, square, short, other = (scene_hash(pt.Scene([pt.Object(BOX, instances=each)])) for each in arrays)
    assert square == short and len({none, square, other}) == 3


def test_parts_share_an_id_even_if_one_is_written_out():
    parts = [things(BOX, material, 5, part=part) for part, material in enumerate([RED, glow(1), pt.Glass()])]
    scene = yard(*parts, things(BOX, glow(1), 3, seed=1))
    assert object_ids(scene) == [1, 2, 2, 2, 3, 4]
    assert object_ids(copies.with_plain_arrays(scene)) == [1, 2, 2, 2, 3, 4, *[2] * 8, 3, 3]


def slabs(count):
    """Stands boxes of many triangles in a row, with their tops at y = 0.5."""
    mesh = BOX.replace(triangles=np.vstack([BOX.triangles, np.zeros((2**12, 3), int)]))
    return pt.Object(mesh, GREY, instances=[pt.transform(translate=(2 * x, 0, 0)) for x in range(count)])


def test_a_lamp_is_lifted_off_a_late_copy(monkeypatch):
    lamp = place(QUAD, glow(1), translate=(2 * 37, 0.5, 0), rotate=(-90, 0, 0), scale=0.5)
    assert pack_surfaces(pt.Scene([lamp, slabs(40)])).meshes[0].positions[:, 2].min() > 0
    assert pack_surfaces(pt.Scene([lamp, slabs(37)])).meshes[0] is QUAD
    monkeypatch.setattr(contacts, "_MAX_COPIES", 0)
    with pytest.warns(pt.PathtracerWarning, match="too large to search"):
        pack_surfaces(pt.Scene([lamp, slabs(40)]))


@pytest.mark.parametrize("count", [5, COUNT])
def test_objects_are_twins_only_where_their_copies_coincide(count):
    front = things(RING, RED, count, stretch=False)
    back = front.replace(mesh=RING.replace(triangles=RING.triangles[:, ::-1]), material=GREY)
    assert pack_surfaces(pt.Scene([front, back])).objects["twins"].all()
    elsewhere = back.replace(instances=[back.instances[0], *strewn(count - 1, 1, False)])
    assert not pack_surfaces(pt.Scene([front, elsewhere])).objects["twins"][2:].any()


def test_copies_that_are_scaled_to_nothing_add_no_mesh(device):
    matrices = strewn(COUNT, stretch=False)
    matrices[1:10, :3, :3] = 0
    packed = with_bvh(pack_surfaces(pt.Scene([pt.Object(RING, GREY, instances=matrices)])))
    assert len(packed.corners) == len(RING.triangles) + 9


@pytest.mark.parametrize("mesh", [RING, pt.shapes.sphere(exact=True)])
def test_light_paths_are_aimed_at_every_mirror(device, mesh):
    def targets(scene):
        packed = with_bvh(pack_surfaces(scene))
        stage = Stage(packed, np.array(object_bounds(scene)), None, [], False)
        return Targets(stage, lambda centres, sizes: np.ones(len(sizes))).records

    scene = pt.Scene([things(mesh, MIRROR, COUNT, stretch=False)])
    found, expected = targets(scene), targets(as_objects(scene))
    for name in found.dtype.names:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-6)


def test_a_lost_contact_names_the_object():
    pebbles = [pt.transform(translate=(0, height, 0), scale=0.01) for height in (50, 50, 0.005)]
    planet = place(pt.shapes.sphere(exact=True), GREY, translate=(0, -1e5, 0), scale=1e5)
    assert "shadow of objects[0]" in lost_contacts(pt.Scene([pt.Object(BOX, instances=pebbles), planet]))


def test_gltf_gets_every_copy(tmp_path):
    scene = pt.Scene([things(BOX, RED, 7, stretch=False)], cameras=[CAMERA])
    pt.save(scene, tmp_path / "a.glb")
    read = [item.transform for item in pt.load(tmp_path / "a.glb").objects]
    np.testing.assert_allclose(read, LIFT @ strewn(7, stretch=False), atol=1e-6)


def test_info_counts_the_copies(capfd, monkeypatch):
    scene = pt.Scene([things(BOX, RED, 7), FLOOR])
    monkeypatch.setattr("pathtracer.cli.arguments.Loading.scene", lambda *_: scene)
    found = run(capfd, "info", "cornell-box", "--json").json
    assert (found["objects"], found["instances"], found["triangles"]) == (2, 7, 7 * 12 + 2)


def test_a_bop_model_holds_every_copy(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = yard(things(BOX, RED, 5, stretch=False, class_name="crates"))
    for folder, each in ("a", scene), ("b", as_objects(scene)):
        pt.batch(each, [{}], f"{folder}/#.png", bop=True, size=(32, 24), **TRACED)
    for name in "models/models_info.json", "train/000000/scene_gt.json":
        ours, theirs = (json.loads(Path(folder, "bop", name).read_text()) for folder in "ab")
        assert ours == theirs


def test_scatter_keeps_clear_of_every_copy():
    walls = [pt.transform(translate=(x, 0.5, 0), scale=(8, 1, 20)) for x in (-6, 6)]
    placed = pt.scatter({"box": pt.Object(BOX)}, FLOOR, 6, avoid=pt.Object(BOX, instances=walls))
    assert max(abs(item.transform[0, 3]) for item in placed) < 1.5


def test_baking_refuses_them(device):
    with pytest.raises(pt.InputError, match="'things' has instances"):
        pt.bake(yard(things(QUAD, glow(1), 3)), "things", uv_set=0)


def test_too_many_to_write_out_are_refused(device, tmp_path):
    many = pt.Object(BOX, GREY, instances=np.tile(np.eye(4, dtype="f4"), (copies.MAX_WRITTEN_OUT + 1, 1, 1)))
    attempts = {
        "that glow": lambda: pt.Renderer(yard(many.replace(material=glow(1)))),
        "that move": lambda: pt.render(yard(many.replace(motion=pt.Motion(velocity=(1, 0, 0)))), shutter=1),
        "written to glTF": lambda: pt.save(yard(many), tmp_path / "a.glb"),
    }
    for words, attempt in attempts.items():
        with pytest.raises(
            pt.InputError, match=rf"{words}.*262,145 \('objects\[1\]'\); the limit is 262,144"
        ):
            attempt()


@pytest.mark.parametrize(
    ("instances", "message"),
    [
        (np.eye(4), "should have shape"),
        (np.zeros((0, 4, 4)), "n from 1"),
        ([["a"]], "rectangular array of numbers"),
        ([np.eye(4), np.full((4, 4), np.nan)], "matrix 1 is not finite"),
        ([np.eye(4), np.eye(4), LIFT.T], "last row of matrix 2"),
    ],
)
def test_bad_arrays(instances, message):
    with pytest.raises(pt.InputError, match=f"instances: .*{message}"):
        pt.Object(BOX, instances=instances)


def test_bad_copies():
    with pytest.raises(pt.InputError, match="scaled alike"):
        pt.Object(pt.shapes.sphere(exact=True), instances=[np.eye(4), pt.transform(scale=(1, 1.001, 1))])
    far = pt.Object(BOX, instances=[np.eye(4), pt.transform(translate=(9e9, 0, 0))], name="far")
    with pytest.raises(pt.InputError, match=r"objects\[1\] 'far' reaches 1.8e\+10"):
        pack_surfaces(pt.Scene([FLOOR, far.replace(transform=pt.transform(scale=2))]))


def test_a_later_change_to_the_callers_array_is_not_seen():
    given = strewn(4)
    item = pt.Object(BOX, instances=given)
    given[:] = 0
    np.testing.assert_array_equal(item.instances, strewn(4))
