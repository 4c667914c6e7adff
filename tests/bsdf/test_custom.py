"""Users' own BSDFs: the manual's Oren-Nayar, and a lobe with its own sampling."""

import math

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from pathtracer.compute.types import ti
from pathtracer.testing import assert_bsdf_follows_pdf, assert_conserves_energy
from tests.support.manual import example
from tests.support.reference_bsdfs import direction
from tests.support.scenes import QUAD, assert_mean, place, probe, small, wall

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("error:Taichi's own compiler")]
OrenNayar = example("research.md", 1)["OrenNayar"]
Paper = example("research.md", 2)["Paper"]


class Peak(pt.Material):
    """Reflects around the normal, whatever the view. Its fields have names that built-in models use otherwise."""

    transmission: pt.Fraction = 0.8  # its albedo
    eta: float = 6  # the exponent

    def lobe(self, cosine):
        return (self.eta + 1) / (2 * math.pi) * cosine**self.eta

    def evaluate(self, outgoing, incoming):
        return self.transmission * self.lobe(incoming.z)

    def pdf(self, outgoing, incoming):
        return self.lobe(incoming.z)

    def sample(self, outgoing, u):
        cosine = u.x ** (1 / (self.eta + 1))
        sine = ti.sqrt(1 - cosine * cosine)
        return ti.Vector([sine * ti.cos(2 * math.pi * u.y), sine * ti.sin(2 * math.pi * u.y), cosine])


class SampledPaper(Paper):
    """Samples the whole sphere uniformly."""

    def pdf(self, outgoing, incoming):
        return 1 / (4 * math.pi)

    def sample(self, outgoing, u):
        cosine = 1 - 2 * u.x
        sine = ti.sqrt(1 - cosine * cosine)
        return ti.Vector([sine * ti.cos(2 * math.pi * u.y), sine * ti.sin(2 * math.pi * u.y), cosine])


def oren_nayar(sigma, view, light, azimuth):
    """As the paper has it, in angles, times the cosine."""
    a, b = 1 - 0.5 * sigma**2 / (sigma**2 + 0.33), 0.45 * sigma**2 / (sigma**2 + 0.09)
    backward = (
        np.maximum(np.cos(azimuth), 0) * np.sin(np.maximum(view, light)) * np.tan(np.minimum(view, light))
    )
    return (a + b * backward) * np.cos(light) / np.pi


def albedo(sigma, view):
    light, azimuth = np.meshgrid((np.arange(400) + 0.5) * np.pi / 800, (np.arange(400) + 0.5) * np.pi / 200)
    return (oren_nayar(sigma, view, light, azimuth) * np.sin(light)).mean() * np.pi**2


def lit(material, **parts):
    """The other two are out of view. They give every scene here the same kernels."""
    shades = pt.Texture(np.full((1, 1), 0.5))
    others = [place(QUAD, other, translate=(0, 0, -1)) for other in (OrenNayar(sigma=shades), Peak())]
    scene = wall(material, camera=probe(50), **{"lights": [pt.DirectionalLight((0, 0, 1))]} | parts)
    return scene.replace(objects=[*others, *scene.objects])


def test_the_manuals_own_test():
    example("research.md", 1)["test_oren_nayar"]()


def test_its_values():
    view, light, azimuth = np.random.default_rng(0).uniform(0, (1.5, 1.5, 6.3), (200, 3)).T
    outgoing, incoming = (
        np.column_stack([np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)])
        for polar, around in ((view, 0), (light, azimuth))
    )
    value, _ = pt.bsdf_of(OrenNayar(base_color=(1, 0.5, 0), sigma=0.6)).evaluate(outgoing, incoming)
    assert value == pytest.approx(np.outer(oren_nayar(0.6, view, light, azimuth), (1, 0.5, 0)), rel=1e-4)


def test_switches_and_counts():
    class Layered(pt.Material):
        layers: int = 1
        is_dark: bool = False

        def evaluate(self, outgoing, incoming):
            value = 0.0
            for _ in range(self.layers):
                value += 0.125
            if self.is_dark:
                value *= 0.5
            return value

    materials = Layered(layers=3), Layered(is_dark=True)
    assert [pt.bsdf_of(each).evaluate((0, 0, 1), (0, 0, 1))[0][0] for each in materials] == [0.375, 0.0625]


SUN = [pt.DirectionalLight(-direction(np.cos(0.4)))]
ROUGH = OrenNayar(base_color=0.8, sigma=pt.Texture(np.full((2, 2), 0.6)))


@pytest.mark.parametrize(
    ("material", "parts", "expected"),
    [
        (ROUGH, {"lights": SUN}, 0.8 * oren_nayar(0.6, np.radians(50), 0.4, 0)),
        (ROUGH, {"environment": 1}, 0.8 * albedo(0.6, np.radians(50))),
        (Peak(eta=4), {"lights": SUN}, 0.8 * 5 / (2 * np.pi) * np.cos(0.4) ** 4),
        (Peak(transmission=0.6), {"environment": 1}, 0.6),
    ],
)
def test_both_renderers(material, parts, expected):
    scene = lit(material, **parts)
    assert_mean(small(scene), expected, rounding=1e-4)
    assert pt.rasterize(scene, size=(4, 4), shadows=False).rgb == pytest.approx(expected, rel=5e-3)


def test_the_rasterizer_lights_a_sampled_lobe_from_where_it_looks():
    sky = 1 + np.sin((np.arange(32) + 0.5) / 32 * np.pi)[:, None] * np.sin(
        (np.arange(64) + 0.5) / 32 * np.pi - np.pi
    )
    image = pt.rasterize(lit(Peak(eta=20), environment=sky), size=(4, 4), shadows=False)  # the sky is 1 + z
    assert image.rgb == pytest.approx(0.8 * (1 + 21 / 22), rel=0.02)


@pytest.mark.parametrize("action", [small, pt.rasterize])
def test_it_has_what_every_model_has(action):
    cut_out = Peak(opacity=0.3, alpha_cutoff=0.5, emission=1)
    scene = lit(
        OrenNayar(base_color=0, emission=2), others=[place(QUAD, cut_out, translate=(0, 0, 0.1), scale=9)]
    )
    assert action(scene, size=(4, 4)).rgb == pytest.approx(2)


def test_the_assertions_catch_wrong_models():
    class WrongPdf(Peak):
        def pdf(self, outgoing, incoming):
            return incoming.z / math.pi

    assert_bsdf_follows_pdf(Peak())
    assert_conserves_energy(Peak(), at_least=0.8)
    with pytest.raises(AssertionError, match="do not follow the pdf"):
        assert_bsdf_follows_pdf(WrongPdf())
    with pytest.raises(AssertionError, match="the albedo is"):
        assert_conserves_energy(WrongPdf())


REFLECTED, TRANSMITTED = np.array([0.2, 0.5, 0.1]), np.array([0.7, 0.3, 0.4])
SHEETS = [
    kind(base_color=REFLECTED, transmittance=TRANSMITTED)
    for kind in (Paper, SampledPaper, pt.DiffuseTransmission)
]


@pytest.mark.parametrize("sheet", SHEETS[:2], ids=["by the cosine", "by its own sample"])
def test_a_sheet_has_a_bsdf_on_both_sides(sheet):
    outgoing, incoming = np.random.default_rng(0).normal(size=(2, 200, 3))
    cosines = np.abs(incoming[:, 2]) / np.linalg.norm(incoming, axis=1)
    colors = np.where(outgoing[:, 2:] * incoming[:, 2:] > 0, REFLECTED, TRANSMITTED)
    value, pdf = pt.bsdf_of(sheet).evaluate(outgoing, incoming)
    assert value == pytest.approx(colors * cosines[:, None] / np.pi, rel=1e-4)
    assert pdf == pytest.approx((cosines if type(sheet) is Paper else 0.5) / (2 * np.pi), rel=1e-4)
    assert_bsdf_follows_pdf(sheet, cosines=(0.7, -0.3), count=50_000)
    assert_conserves_energy(sheet, at_least=0.5)
    with pytest.raises(AssertionError, match="the albedo is"):
        assert_conserves_energy(sheet.replace(base_color=0.6, transmittance=0.6))


def test_a_direction_below_a_surface_that_does_not_transmit_is_no_sample():
    class Opaque(SampledPaper):
        translucent = False

    bsdf = pt.bsdf_of(Opaque())
    above, below = bsdf.sample((0, 0, 1), [(0.25, 0.5), (0.75, 0.5)]).weight
    assert above == pytest.approx(0.6 * 2)
    assert not below.any()
    assert not np.hstack(bsdf.evaluate((0, 0, 1), (0, 0.6, -0.8))).any()


@pytest.mark.parametrize("sheet", SHEETS, ids=lambda sheet: type(sheet).__name__)
def test_a_sheet_is_lit_from_both_sides(sheet):
    """There are lamps enough for the light tree, and so large that MIS matters. The three scenes share kernels."""
    places = np.array([(np.cos(turn), np.sin(turn), 1.5 if turn < 2 else -1.2) for turn in range(6)])
    lights = [pt.PointLight(centre, radius=0.6) for centre in places]
    specks = [place(QUAD, other, translate=(0, 500, 0), scale=1e-3) for other in SHEETS]
    scene = wall(sheet, lights=lights, environment=0.2, camera=probe(30, distance=0.1))
    scene = scene.replace(objects=[*specks, *scene.objects])
    irradiances = np.abs(places[:, 2]) / np.linalg.norm(places, axis=1) ** 3 / np.pi
    expected = REFLECTED * (irradiances[:2].sum() + 0.2) + TRANSMITTED * (irradiances[2:].sum() + 0.2)
    layer = "direct_specular" if type(sheet) is SampledPaper else "direct_diffuse"
    for strategy in "mis", "bsdf":
        image = small(scene, spp=2048, strategy=strategy, aovs=[layer])
        assert_mean(image, expected, power=0.02, rounding=1e-4)
        assert image.aovs[layer] == pytest.approx(image.rgb, rel=1e-4)
    drawn = pt.rasterize(scene, size=(4, 4), shadows=False).rgb
    assert drawn == pytest.approx(np.broadcast_to(expected, drawn.shape), rel=5e-3)


def test_a_toml_scene_knows_only_what_is_registered(tmp_path):
    def load(kind):
        (tmp_path / "a.toml").write_text(
            f'[[objects]]\nshape = "quad"\nmaterial = {{ type = "{kind}", sigma = 0.2 }}'
        )
        return pt.load(tmp_path / "a.toml")

    assert load("oren-nayar").objects[0].material == OrenNayar(sigma=0.2)
    for kind in "Peak", "tests.bsdf.test_custom.Peak":
        with pytest.raises(pt.InputError, match="unknown material type"):
            load(kind)


def test_a_change_of_its_code_changes_the_scene():
    class Same(pt.Material):
        def evaluate(self, outgoing, incoming):
            return 0.1

    first = scene_hash(wall(Same()))
    assert scene_hash(wall(Same())) == first

    class Same(pt.Material):
        def evaluate(self, outgoing, incoming):
            return 0.2

    assert scene_hash(wall(Same())) != first


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (pt.Material, {}, "needs `evaluate`"),
        (pt.Material, {"evaluate": Peak.evaluate, "pdf": Peak.pdf}, "both or neither"),
        (pt.Lambert, {"evaluate": Peak.evaluate}, "subclass Material, not Lambert"),
        (pt.Lambert, {"translucent": True}, "subclass Material, not Lambert"),
        (pt.Lambert, {"model": "clay"}, "subclass Material, not Lambert"),
    ],
)
def test_a_class_that_cannot_be_rendered_is_refused(base, members, message):
    with pytest.raises(pt.InputError, match=message):
        pt.Object(QUAD, type("Mine", (base,), members | {"__module__": __name__})())


def test_a_built_in_name_cannot_be_taken():
    class Mine(Peak):
        model = "glass"

    with pytest.raises(pt.InputError, match="built in"):
        pt.register_material(Mine)


def test_a_subclass_of_a_built_in_model_is_that_model():
    class Clay(pt.Lambert):
        base_color: pt.Reflectance = (0.3, 0.3, 0.3)
        sigma: pt.Fraction = 0.5

    with pytest.warns(
        pt.PathtracerWarning, match="Clay is rendered as Lambert, which has no use for 'sigma'"
    ):
        assert_mean(small(wall(Clay(), environment=1)), 0.3)


def test_gltf_gets_lambert_and_a_warning(tmp_path):
    with pytest.warns(pt.PathtracerWarning, match="no model like 'oren-nayar'"):
        pt.save(pt.Scene([pt.Object(QUAD, OrenNayar(base_color=0.25))]), tmp_path / "a.glb")
    assert pt.load(tmp_path / "a.glb").objects[0].material.base_color == (0.25,) * 3
