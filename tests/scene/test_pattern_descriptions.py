"""Procedural textures on the host: validation, scene files, estimates, hashes and export."""

import pickle
import warnings

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.analysis.checks import surface_warnings
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.displacement import displaced
from pathtracer.images.pixels import Picture
from pathtracer.lights.area import exitances
from pathtracer.scene.operations import OPERATIONS, UNARY
from pathtracer.scene.patterns import MAX_DEPTH, PATTERNS
from tests.support.reference_patterns import reference
from tests.support.scenes import QUAD
from tools.manual import DOCS

RED = (0.9, 0.1, 0.2)
IMAGE = pt.Texture(np.random.default_rng(0).integers(0, 256, (5, 4, 3), np.uint8))


def scene_of(mesh=QUAD, **fields):
    return pt.Scene([pt.Object(mesh, pt.CookTorrance(**fields))])


@pytest.mark.parametrize("operation", OPERATIONS)
def test_arithmetic_stays_within_its_bounds_and_estimates_its_mean(operation):
    second = {} if operation in UNARY else {"second": pt.Ramp([0.5, 2], end=(0, 1))}
    first = pt.Ramp([0.2, 3]) if operation in ("power", "log") else pt.Ramp([-1, 3])
    texture = pt.Arithmetic(operation, first, scale=-2, offset=1, **second)
    uv = np.random.default_rng(0).random((20_000, 2))
    values = reference(texture, uv, uv, uv)[:, 0]
    low, high = texture.value_range()
    assert low <= values.min() and values.max() <= high and high - low < 4 * np.ptp(values)
    assert texture.values()[:, 0].mean() == pytest.approx(values.mean(), abs=0.1 * values.std())


def test_an_emitter_is_not_weighed_by_loose_bounds():
    assert exitances([pt.Lambert(emission=pt.Coordinates())]) == pytest.approx(np.pi / 3, rel=0.01)


def wrapped(wrap, times):
    texture = pt.Noise()
    for _ in range(times):
        texture = wrap(texture)
    return texture


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pt.Checker("red"), "color0: should be three numbers"),
        (lambda: pt.Checker(scale=np.nan), "scale"),
        (lambda: pt.Checker(space="world"), "space: should be 'uv' or 'object'"),
        (lambda: pt.Noise(octaves=0), "octaves"),
        (lambda: pt.Ramp([0]), "colors"),
        (lambda: pt.Ramp([0, 1], [0]), "1 positions for 2 colors"),
        (lambda: pt.Ramp([0, 1], [1, 0]), "should not decrease"),
        (lambda: pt.Ramp(end=(0, 0)), "the same point"),
        (lambda: pt.Ramp(end=(0, 0, 1)), "no third axis"),
        (lambda: pt.Ramp(input=pt.Noise(), space="object"), "space has no effect"),
        (lambda: pt.MixTexture(0, 1, 2), "amount: should be a texture or a number from 0 to 1"),
        (lambda: pt.Triplanar("wood.png"), "texture: should be a texture"),
        (lambda: wrapped(lambda part: pt.Checker(part), MAX_DEPTH), "nested over 16 deep"),
        (lambda: wrapped(lambda part: pt.Checker(part, part), 8), "more than 256 textures"),
        (lambda: wrapped(pt.Triplanar, 5), "more than 256 textures"),
        (lambda: pt.Lambert(normal_map=pt.Triplanar(IMAGE)), "normal_map: should be an image.*bump_map"),
        (lambda: pt.Lambert(light_map=pt.Noise()), "light_map: should be an image"),
        (lambda: pt.Lambert(bump_map=pt.Checker()), "bump_map: changes only in steps"),
        (lambda: pt.Lambert(bump_map=1), "bump_map: should be a texture"),
        (lambda: displaced(scene_of(bump_map=pt.Noise()), 4), "procedural bump_map can only tilt"),
    ],
)
def test_bad_values_are_refused(make, message):
    with pytest.raises(pt.InputError, match=message):
        make()


@pytest.mark.parametrize(
    "texture",
    [
        pt.Checker(RED, IMAGE),
        pt.Ramp([0, RED, 1], [0.5, 0.6, 0.7], input=pt.Noise(space="object", scale=40)),
        pt.MixTexture(RED, 0.3, pt.Ramp([0, 1, 1], interpolation="constant")),
        pt.Triplanar(IMAGE),
    ],
)
def test_the_hosts_estimates_hold(texture):
    points = np.random.default_rng(1).random((20000, 3))
    values = reference(texture, points[:, :2], points, points)
    assert texture.values(True).mean(axis=0) == pytest.approx(values.mean(axis=0), abs=0.02)
    low, high = texture.value_range()
    data = reference(texture, points[:, :2], points, points, gives_color=False)[:, 0]
    assert low - 1e-6 <= data.min() < low + 0.1 and high - 0.1 < data.max() <= high + 1e-6


def test_only_colours_decide_whether_it_emits():
    assert not pt.Lambert(emission=pt.MixTexture(0, pt.Ramp([0, -1]), pt.Noise())).emits
    assert pt.Lambert(emission=pt.Checker(0, pt.Triplanar(IMAGE))).emits


def test_every_number_counts_in_the_hash_and_survives_pickling():
    noises = [pt.Noise(), pt.Noise(seed=1), pt.Noise(IMAGE), pt.Noise(IMAGE.replace(scale=0.5)), pt.Checker()]
    scenes = [scene_of(base_color=pt.Ramp(input=noise)) for noise in noises]
    hashes = list(map(scene_hash, scenes))
    assert len(set(hashes)) == len(noises)
    assert [scene_hash(pickle.loads(pickle.dumps(scene))) for scene in scenes] == hashes


def test_only_a_mesh_with_a_texture_in_object_space_keeps_its_first_shape():
    motion = pt.Motion(times=(0, 1), meshes=(QUAD, QUAD.replace(positions=2 * QUAD.positions)))
    for texture, keeps in (IMAGE, False), (pt.Triplanar(IMAGE), True):
        scene = scene_of(base_color=texture, bump_map=IMAGE)
        assert (scene.objects[0].replace(motion=motion).at(1).mesh.rest is not None) == keeps
        moved = displaced(scene, 3)[0].objects[0].mesh
        assert (
            moved.positions[:, 2].any() and (moved.rest is not None and not moved.rest[:, 2].any()) == keeps
        )


def test_only_patterns_in_uv_space_miss_texture_coordinates():
    def warns(texture):
        return bool(list(surface_warnings(scene_of(QUAD.replace(uvs=None), base_color=texture))))

    assert warns(pt.Checker()) and warns(pt.Noise(IMAGE, space="object"))
    assert not warns(pt.Triplanar(pt.Checker(IMAGE))) and not warns(pt.Ramp(input=pt.Noise(space="object")))


def test_images_within_patterns_are_converted_as_others_are():
    wide = pt.Texture(np.full((1, 1, 3), 0.5), primaries=((1.2, -0.1, 0), (0, 1, 0), (0, 0, 0.8)))
    mix = pt.Lambert(pt.MixTexture(wide, 0, wide)).base_color
    assert np.array_equal(mix.color0.image, pt.Lambert(wide).base_color.image)
    assert np.array_equal(mix.amount.image, wide.image) and not np.array_equal(mix.color0.image, wide.image)
    leaf = pt.Texture(Picture(np.full((1, 1, 4), 0.25, np.float32), True))
    material = pt.Lambert(pt.Triplanar(leaf), opacity=pt.Triplanar(leaf.replace(channel="a")))
    assert material.base_color.texture.image.ravel().tolist() == [1, 1, 1, 0.25]


def loaded(folder, texture):
    Image.fromarray(IMAGE.image).save(folder / "wood.png")
    (folder / "a.toml").write_text(f'[[objects]]\nshape = "quad"\nmaterial.base_color = {texture}\n')
    return pt.load(folder / "a.toml")


def test_a_scene_file_nests_them(tmp_path):
    scene = loaded(
        tmp_path,
        '{ type = "mix", color0 = { type = "triplanar", texture = "wood.png", scale = 2 }, '
        'color1 = { type = "checker", color0 = [0.9, 0.1, 0.2], scale = [2, 4], rotate = 45 }, '
        'amount = { type = "ramp", colors = [0, 1, 0], input = { type = "noise", space = "object" } } }',
    )
    expected = pt.MixTexture(
        pt.Triplanar(IMAGE, scale=2),
        pt.Checker(RED, scale=(2, 4, 1), rotate=(0, 0, 45)),
        pt.Ramp([0, 1, 0], input=pt.Noise(space="object")),
    )
    assert scene_hash(scene) == scene_hash(scene_of(base_color=expected))
    in_python = scene_of(base_color=pt.Triplanar(pt.Texture(tmp_path / "wood.png"))).with_origins()
    assert [path.name for path in in_python.files] == ["wood.png"]


@pytest.mark.parametrize(
    ("texture", "message"),
    [
        ('{ type = "cheker" }', "base_color: unknown type of texture 'cheker'.*checker"),
        ('{ type = "checker", color0 = { type = "noise", octave = 2 } }', "color0: unknown key 'octave'"),
        ('{ type = "mix", color0 = 1 }', "color1 is missing"),
        ('{ type = "noise", scale = true }', "scale: should not be true or false"),
        ('{ type = "checker", color0 = ' * 40 + "0" + " }" * 40, "nested over 16 deep"),
    ],
)
def test_a_scene_files_faults_are_located(tmp_path, texture, message):
    with pytest.raises(pt.InputError, match=message):
        loaded(tmp_path, texture)


def test_gltf_gets_a_plain_checker_as_an_image_and_the_rest_as_means(tmp_path):
    checker = pt.Checker(0, (1, 0.5, 0), scale=3, rotate=20, translate=(0.1, 0.2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pt.save(scene_of(base_color=checker), tmp_path / "a.glb")
    image = pt.load(tmp_path / "a.glb").objects[0].material.base_color
    uv = np.random.default_rng(0).random((200, 2))
    columns, rows = (2 * np.array(image.uv_transform) @ np.vstack([uv.T, np.ones(200)]) // 1 % 2).astype(int)
    assert image.filter == "nearest"
    assert image.values(True)[2 * rows + columns] == pytest.approx(reference(checker, uv, uv, None), abs=1e-6)

    part = pt.CookTorrance(roughness=pt.Noise(0.2, 0.4), bump_map=pt.Noise())
    scene = pt.Scene([pt.Object(QUAD, pt.Mix((pt.Lambert(), part), pt.Ramp([0.5, 1])))])
    with pytest.warns(pt.PathtracerWarning) as caught:
        pt.save(scene, tmp_path / "b.glb")
    assert all(
        text in str([each.message for each in caught]) for text in ("as its mean", "bump map is left out")
    )
    assert pt.load(tmp_path / "b.glb").objects[0].material.roughness == pytest.approx(0.3, abs=1e-3)


def test_the_manual_has_every_key():
    text = (DOCS / "materials.md").read_text(encoding="utf-8")
    for kind in PATTERNS.values():
        assert [name for name in (kind.kind, *kind.model_fields) if f"`{name}`" not in text] == []
