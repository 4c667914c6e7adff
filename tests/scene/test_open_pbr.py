"""What `OpenPBR` makes of its fields, and how files carry it. Nothing here compiles a kernel."""

import pickle

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.volumes import volume_warnings, volumes_of, without_media
from pathtracer.bsdf.types import parameter_layout
from pathtracer.packed.features import BsdfFeatures

BOX = pt.shapes.box()
HONEY = pt.OpenPBR(
    transmission_weight=1,
    transmission_color=np.exp([-1, -2, -3]),
    transmission_depth=0.5,
    transmission_scatter=(0.25, 0.5, 1),
    transmission_scatter_anisotropy=1,
)


def scene_of(material, **fields):
    return pt.Scene([pt.Object(BOX, material, **fields)])


def test_its_defaults_are_those_of_materialx():
    materialx = pytest.importorskip("MaterialX")
    library = materialx.createDocument()
    materialx.loadLibraries(["libraries/bxdf"], materialx.getDefaultDataSearchPath(), library)
    inputs = library.getNodeDef("ND_open_pbr_surface_surfaceshader").getInputs()
    theirs = {each.getName(): each.getValueString() for each in inputs if each.getValueString()}
    assert len(theirs) == 37
    for name, text in theirs.items():
        numbers = [float(word) for word in text.replace("false", "0").split(",")]
        assert np.ravel(getattr(pt.OpenPBR(), name)).tolist() == numbers, name


def test_emission_and_opacity_follow_their_own_fields():
    lamp = pt.OpenPBR(emission_luminance=4, emission_color=(1, 0.5, 0), geometry_opacity=0.5)
    assert (lamp.emission, lamp.opacity) == ((4, 2, 0), 0.5)
    assert pickle.loads(pickle.dumps(lamp)).replace(emission_color=0.25).emission == (1, 1, 1)
    assert not lamp.replace(emission_luminance=0).emits
    assert lamp.replace(emission=3, opacity=1).replace(name="plain").emission == (3, 3, 3)
    with pytest.raises(pt.InputError, match="give emission or emission_luminance, not both"):
        pt.OpenPBR(emission=1, emission_luminance=1)


def test_textures_of_luminance_and_colour_multiply():
    luminance, color = pt.Texture(np.full((1, 1), 6, np.float32)), pt.Ramp([(1, 0.5, 0), (1, 0.5, 0)])
    emission = pt.OpenPBR(emission_luminance=luminance, emission_color=color).emission
    assert emission.values(True).mean(axis=0) == pytest.approx((6, 3, 0))


def test_glass_takes_its_coefficients_from_colour_and_depth():
    (volume,) = volumes_of(scene_of(HONEY))
    assert (volume.medium.scattering, volume.is_subsurface) == ((0.5, 1, 2), False)
    assert HONEY.absorption == pytest.approx((1.5, 3, 4))
    assert HONEY.replace(transmission_color=1).absorption == pytest.approx((1.5, 1, 0))
    assert not volumes_of(scene_of(HONEY.replace(transmission_depth=0)))
    assert not volumes_of(without_media(scene_of(pt.Mix([HONEY, pt.Lambert()]))))


def test_the_scale_of_dispersion_divides_the_abbe_number():
    assert HONEY.abbe is None
    assert HONEY.replace(transmission_dispersion_scale=0.5).abbe == 40


def test_the_mean_free_path_is_the_radius_times_its_scale():
    skin = pt.OpenPBR(subsurface_weight=0.5, subsurface_radius=0.1, subsurface_radius_scale=(2, 1, 0.5))
    assert volumes_of(scene_of(skin))[0].medium.extinction == pytest.approx((5, 10, 20))
    for fields in {"subsurface_radius": 0}, {"geometry_thin_walled": True}, {"base_metalness": 1}:
        assert not volumes_of(scene_of(skin.replace(**fields)))


def test_one_medium_fills_an_object():
    with pytest.raises(pt.InputError, match="transmission_scatter fills its object"):
        scene_of(HONEY, medium=pt.Medium(scattering=1))
    with pytest.raises(pt.InputError, match="one medium fills the object"):
        pt.Mix([HONEY, pt.OpenPBR(subsurface_weight=1)])
    (warning,) = volume_warnings(scene_of(HONEY.replace(transmission_weight=0.5, subsurface_weight=1)))
    assert "subsurface part is diffuse reflection" in warning


def test_other_scenes_have_no_room_for_its_parameters():
    assert "fuzz_weight" in BsdfFeatures.of([pt.OpenPBR()]).parameters.names
    assert BsdfFeatures.of([pt.CookTorrance()]).parameters == parameter_layout()
    assert "fuzz_weight" not in parameter_layout().names


def test_a_scene_file_names_it(tmp_path):
    (tmp_path / "scene.toml").write_text("""
        [materials.satin]
        type = "openpbr"
        fuzz_weight = { type = "noise" }
        emission_luminance = 2

        [[objects]]
        shape = "box"
        material = "satin"
    """)
    expected = pt.OpenPBR(name="satin", fuzz_weight=pt.Noise(), emission_luminance=2)
    assert pt.load(tmp_path / "scene.toml").objects[0].material == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"base_weight": 0.5, "base_metalness": 1, "coat_weight": 0.25, "emission_luminance": 5},
            {
                "base_color": (0.4,) * 3,
                "metallic": 1,
                "roughness": 0.3,
                "clearcoat": 0.25,
                "emission": (5,) * 3,
            },
        ),
        (
            {"thin_film_weight": 1, "fuzz_weight": 0.5, "geometry_opacity": pt.Noise(0.5, 0.5)},
            {"iridescence_thickness": 500, "sheen_color": (0.5,) * 3, "opacity": 0.5},
        ),
        (
            {
                "transmission_weight": 1,
                "transmission_color": 1 / np.e,
                "transmission_depth": 0.5,
                "specular_ior": 2,
            },
            {"base_color": (1,) * 3, "absorption": (2,) * 3, "ior": 2},
        ),
        ({"subsurface_weight": 1, "subsurface_color": 0.25}, {"base_color": (0.25,) * 3}),
    ],
)
def test_gltf_gets_the_nearest_material_with_a_warning(tmp_path, fields, expected):
    with pytest.warns(pt.PathtracerWarning) as caught:
        pt.save(scene_of(pt.OpenPBR(**fields)), tmp_path / "scene.glb")
    assert any("OpenPBR is written as the nearest" in str(each.message) for each in caught)
    found = pt.load(tmp_path / "scene.glb").objects[0].material
    for name, value in expected.items():
        assert getattr(found, name) == pytest.approx(value, rel=1e-4), name


@pytest.mark.parametrize("is_thin", [False, True])
def test_every_parameter_may_be_a_texture_in_an_export(tmp_path, is_thin):
    names = pt.OpenPBR.parameters().keys() - {"emission", "opacity"}
    texture = pt.Texture(np.random.default_rng(0).uniform(0.2, 0.4, (4, 6, 3)).astype(np.float32))
    material = pt.OpenPBR(**dict.fromkeys(names, texture), geometry_thin_walled=is_thin)
    with pytest.warns(pt.PathtracerWarning):
        pt.save(scene_of(material), tmp_path / "scene.glb")
        assert pt.load(tmp_path / "scene.glb").objects[0].material.base_color.image.shape[:2] == (4, 6)
