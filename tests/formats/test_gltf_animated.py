"""Lamps that an animation turns off, pointers to one weight, and keys that are close together."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.sweep import camera_keys, swept
from pathtracer.batches.frames import FrameBuilder
from pathtracer.staging import Stage
from tests.support.gltf_model import TRIANGLE, Model
from tests.support.scenes import BLACK, BOX, QUAD, assert_mean, glow, small
from tests.support.text_cases import in_both_encodings, text_case

STRENGTH = "KHR_materials_emissive_strength"


def animate(model, pointer, values, times=(0, 1), interpolation="LINEAR"):
    """Adds an animation of one channel."""
    values = values if isinstance(values, np.ndarray) else np.float32(values)
    keys = {"input": model.accessor(np.float32(times)), "output": model.accessor(values)}
    target = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}
    animation = {
        "samplers": [keys | {"interpolation": interpolation}],
        "channels": [{"sampler": 0, "target": target}],
    }
    model.setdefault("animations", []).append(animation)
    return model


def gets_studio(scene):
    environment = with_defaults(scene)[0].environment
    return environment is not None and environment.radiance.any()


def lamp(folder):
    """A wall, and under nodes[1] a glowing triangle."""
    model = Model(folder)
    model["materials"] = [{"emissiveFactor": [1, 1, 1], "extensions": {STRENGTH: {}}}, {}]
    model["meshes"].append({"primitives": [model.primitive | {"material": 0}]})
    model["nodes"] += [{"children": [2], "extensions": {"KHR_node_visibility": {}}}, {"mesh": 1}]
    model["scenes"] = [{"nodes": [0, 1]}]
    return model


@in_both_encodings
def test_a_scene_whose_lamp_is_hidden_is_black(device, tmp_path, from_windows):
    path = text_case("lamp-off-gets-studio/blink.gltf", tmp_path, from_windows)
    on, off = (small(pt.load(path, time=time), 64, (16, 16)) for time in (0, 1))
    assert on.rgb.mean() == pytest.approx(0.117, abs=1e-3)
    assert (off.rgb.max(), off.metadata["warnings"]) == (0, [])


@pytest.mark.parametrize(
    ("pointer", "values"),
    [
        ("/nodes/1/extensions/KHR_node_visibility/visible", np.uint8([1, 0])),
        ("/nodes/1/scale", [(1, 1, 1), (0, 0, 0)]),
        ("/materials/0/emissiveFactor", [(1, 1, 1), (0, 0, 0)]),
        (f"/materials/0/extensions/{STRENGTH}/emissiveStrength", [1, 0]),
    ],
)
def test_every_way_to_be_off(tmp_path, pointer, values):
    scene = animate(lamp(tmp_path), pointer, values).load(time=1)
    assert not any(item.material and item.material.emits for item in scene.objects)
    assert not gets_studio(scene)
    (tmp_path / "a.toml").write_text('objects = [{ file = "a.gltf", time = 1 }]')
    assert not gets_studio(pt.load(tmp_path / "a.toml", strict=True))


def test_a_variant_may_turn_the_lamp_off(tmp_path):
    model = lamp(tmp_path)
    model["extensions"] = {"KHR_materials_variants": {"variants": [{"name": "off"}]}}
    mappings = {"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}}
    model.set("meshes/1/primitives/0/extensions", mappings)
    assert not gets_studio(model.load(variant="off"))


def test_a_model_with_no_lamp_in_its_scene_keeps_the_studio(tmp_path):
    model = animate(lamp(tmp_path), "/nodes/0/translation", TRIANGLE[:2])
    assert model.load(time=1).environment is None
    model["scenes"] = [{"nodes": [0]}]
    assert gets_studio(model.load(time=1))


def test_a_frame_or_an_intensity_of_zero_may_turn_the_lamp_off():
    def frame(material, changes):
        return FrameBuilder(pt.Scene([pt.Object(QUAD, material)]), False, Stage(), 24).build(changes)[0]

    assert not gets_studio(frame(glow(1, name="bulb"), {"materials.bulb.emission": 0}))
    assert gets_studio(frame(pt.Lambert(name="wall"), {"materials.wall.base_color": 0.2}))
    assert not gets_studio(pt.Scene([pt.area_light((0, 0, 1), intensity=0)]))


@in_both_encodings
@pytest.mark.parametrize("name", ["morph.gltf", "morph-with-weights.gltf"])
def test_a_pointer_to_one_weight(tmp_path, name, from_windows):
    path = text_case(f"pointer-one-weight/{name}", tmp_path, from_windows)
    scene = pt.load(path, time=1, strict=True)
    assert scene.has_motion
    assert scene.bounds.mean(axis=0) == pytest.approx((3, 0, 0))
    assert scene.at(-0.5).bounds.mean(axis=0) == pytest.approx((1.5, 0, 0))


def morphing(folder):
    """Its three weights move it along X, Y and Z."""
    model = Model(folder)
    model.primitive["targets"] = [{"POSITION": model.accessor(np.float32([axis] * 3))} for axis in np.eye(3)]
    return model


@pytest.mark.parametrize("owner", ["nodes", "meshes"])
@pytest.mark.parametrize("rest", [None, [0.5, 0.5, 0.5]])
def test_the_other_weights_keep_their_values(tmp_path, owner, rest):
    model = animate(
        animate(morphing(tmp_path), f"/{owner}/0/weights/0", [0, 2]), f"/{owner}/0/weights/2", [0, 4]
    )
    model["meshes"][0].update({"weights": rest} if rest else {})
    for scene in model.load(time=1, strict=True), model.load(time=0).at(1):
        assert scene.bounds[0] == pytest.approx((2, 0.5 if rest else 0, 4))


def test_weights_that_clash_or_do_not_exist(tmp_path):
    model = animate(
        animate(morphing(tmp_path), "/nodes/0/weights", [0, 0, 0, 1, 1, 1]), "/nodes/0/weights/1", [0, 5]
    )
    with pytest.warns(pt.PathtracerWarning, match="is not played"):
        assert model.load(time=1).bounds[0] == pytest.approx((1, 1, 1))
    with pytest.warns(pt.PathtracerWarning, match="leads to nothing"):
        animate(morphing(tmp_path), "/nodes/0/weights/3", [0, 1]).load(time=1)


TIMES, JUMP = (0, 0.33, 0.37, 0.41, 1), np.float32([(x, 0, 0) for x in (0, 0, 3, 0, 0)])
BRIEF = pt.Motion(times=TIMES, transforms=[pt.transform(translate=step) for step in JUMP])


@pytest.mark.exact_kernels
def test_a_brief_jump_is_blurred(device):
    """The box uncovers its centre while it is over half its width away: for 5/6 of 8% of the shutter."""
    scene = pt.Scene([pt.Object(BOX, BLACK, motion=BRIEF)], environment=1)
    image = small(scene, 4096, camera=pt.Camera((0, 0, 4), fov=0.1), shutter=1)
    assert_mean(image, 0.08 * 5 / 6, power=0.05, rounding=5e-3)
    assert image.metadata["warnings"] == []


def test_the_keys_of_a_parent_a_morph_a_camera_and_a_light_are_found(tmp_path):
    model = animate(lamp(tmp_path), "/nodes/1/translation", JUMP, np.add(TIMES, 2))
    (sweep,) = swept(model.load(time=2), 1).sweeps.values()
    assert sweep.transforms[:, 0, 3].mean() == pytest.approx(3 * 0.04, rel=0.01)
    model = animate(morphing(tmp_path), "/nodes/0/weights/0", JUMP[:, 0].copy(), TIMES)
    (sweep,) = swept(model.load(), 1).sweeps.values()
    assert np.mean([mesh.positions[0, 0] for mesh in sweep.meshes]) == pytest.approx(3 * 0.04, rel=0.1)
    assert camera_keys(pt.Camera((0, 0, 4), motion=BRIEF), 1)[:, 3, 0].mean() == pytest.approx(
        3 * 0.04, rel=0.01
    )
    (sweep,) = swept(pt.Scene(lights=[pt.PointLight((0, 0, 0), motion=BRIEF)]), 1).sweeps.values()
    assert sweep.transforms[:, 0, 3].mean() == pytest.approx(3 * 0.04, rel=0.01)


def test_a_curve_between_equal_keys_and_a_step_are_followed(tmp_path):
    curve = np.zeros((6, 3), np.float32)
    curve[2, 0] = curve[3, 0] = 100  # the tangent out of the first key, and into the second
    model = animate(Model(tmp_path), "/nodes/0/translation", curve, (0.33, 0.41), "CUBICSPLINE")
    (sweep,) = swept(model.load(), 1).sweeps.values()
    assert sweep.transforms[:, 0, 3].max() == pytest.approx(100 * 0.08 * 3**0.5 / 18, rel=0.02)
    model = animate(Model(tmp_path), "/nodes/0/translation", TRIANGLE[:2], (0, 0.5), "STEP")
    (sweep,) = swept(model.load(), 1).sweeps.values()
    assert sweep.transforms[1:, 0, 3].mean() == pytest.approx(0.5, abs=1 / 200)
