"""Rates and plateaus: of made-up renderers whose truth is known, and of the tracer."""

import itertools
import xml.etree.ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pathtracer as pt
from pathtracer.convergence.curve import Curve, Point
from pathtracer.convergence.plot import write_plot
from tests.support.command import run
from tests.support.scenes import FALSE_ALARM, QUAD, glow, place, probe, wall

TRUTH = np.random.default_rng(0).uniform(0.2, 2, (12, 12, 3))


def made_up(rate=-0.5, bias=0.0, truth=TRUTH):
    """Its noise is skewed, as a path tracer's is, and at one sample as large as the value."""

    def render(spp, seed):
        shape = spp ** (-2 * rate)
        return (truth + 0.01) * (
            np.random.default_rng(seed).gamma(shape, 1 / shape, truth.shape) + bias
        ) - 0.01

    return render


@pytest.mark.parametrize("truth", [TRUTH, TRUTH[:2, :2]], ids=["image", "few pixels"])
@pytest.mark.parametrize("rate", [-0.5, -1])
def test_the_interval_covers_the_rate_and_noise_is_not_bias(rate, truth):
    curves = [pt.converge(made_up(rate, truth=truth), truth, seed=seed).curves[0] for seed in range(100)]
    misses = sum(not curve.interval()[0] < rate < curve.interval()[1] for curve in curves)
    assert stats.binom.sf(misses - 1, 100, 0.05) > FALSE_ALARM
    assert np.median([np.ptp(curve.interval()) for curve in curves]) < 3 * 3.92 * np.std(
        [curve.rate for curve in curves]
    )
    assert not any(curve.bias for curve in curves)
    assert np.mean([curve.points[-1].error for curve in curves]) == pytest.approx(256.0**rate, rel=0.05)


def test_a_plateau_is_measured_beneath_the_noise():
    (curve,) = pt.converge(made_up(bias=0.04), TRUTH).curves
    assert curve.points[-1].noise > 0.05
    assert curve.bias == pytest.approx(0.04, rel=0.15)


def test_the_noise_of_a_reference_is_not_bias():
    noisy = pt.Image(made_up()(64, 0), np.ones((12, 12)), (TRUTH + 0.01) / 8, metadata={"filter": "center"})
    assert not pt.converge(made_up(), noisy, spp=1024).curves[0].bias
    assert pt.converge(made_up(), noisy.rgb, spp=1024).curves[0].bias > 0.1  # unless it is not known


def test_a_renderer_without_noise():
    (curve,) = pt.converge(lambda spp, seed: TRUTH * (1 + 1 / spp), TRUTH, spp=[1, 3, 10]).curves
    assert (curve.rate, curve.bias) == (pytest.approx(-1), 0)
    assert pt.converge(lambda spp, seed: TRUTH * 1.1, TRUTH).curves[0].bias == pytest.approx(0.1, rel=0.02)
    exact = pt.converge(lambda spp, seed: TRUTH, TRUTH)
    assert (exact.curves[0].rate, exact.to_dict()["curves"][0]["rate_interval"]) == (None, None)


@pytest.mark.parametrize(
    ("subject", "reference", "options", "message"),
    [
        (made_up(), None, {}, "needs a reference"),
        (made_up(), TRUTH[:5], {}, "is 12x12, but the reference is 12x5"),
        (made_up(), TRUTH, {"spp": 2}, "three or more"),
        (made_up(), TRUTH, {"runs": 1}, "runs"),
        (made_up(), np.zeros((12, 12), np.uint8), {}, "display-referred"),
        (lambda spp, seed: TRUTH * np.nan, TRUTH, {}, "not finite"),
        ("cornell-box", None, {"samplers": ["halton"]}, "sampler"),
        ("cornell-box", None, {"sampler": "sobol"}, "takes integrators"),
    ],
)
def test_bad_input(subject, reference, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.converge(subject, reference, **options)


def test_on_a_smooth_scene_sobol_beats_the_square_root(device):
    lamp = place(QUAD, glow(3), rotate=(180, 0, 0), translate=(0, 0, 2))
    scene = wall(pt.Lambert(1), others=[lamp], camera=probe(height=1))
    result = pt.converge(
        scene, spp=1024, size=(12, 12), samplers=["independent", "sobol"], strategies="light"
    )
    (low, high), (_, sobol) = (curve.interval(1 - FALSE_ALARM) for curve in result.curves)
    assert -0.58 < low < -0.5 < high < -0.42
    assert sobol < -0.7
    assert not any(curve.bias for curve in result.curves)


@pytest.mark.parametrize("sampler", ["sobol", "independent"])
def test_light_sampling_bsdf_sampling_and_mis_agree(device, sampler):
    objects = [
        place(
            pt.shapes.sphere(16),
            pt.CookTorrance((0.9, 0.5, 0.2), metallic=0.5, roughness=0.4),
            translate=(0, 0, 1),
        ),
        place(QUAD, glow(2), rotate=(180, 0, 0), translate=(2, 0, 3), scale=3),
    ]
    sky, lights = (
        np.random.default_rng(0).random((4, 8, 3)),
        [pt.PointLight((-2, 1, 3), radius=1, intensity=5)],
    )
    with pt.Renderer(wall(pt.Lambert(0.7), lights=lights, environment=sky, others=objects)) as renderer:
        view = {"size": (32, 32), "spp": 1024, "camera": pt.Camera((0, -4, 3), (0, 0, 1)), "sampler": sampler}
        mis, *others = (
            renderer.render(**view, strategy=name, seed=seed)
            for seed, name in enumerate(["mis", "light", "bsdf"])
        )
        naive = renderer.render(**view, integrator="naive", seed=2)
    assert np.array_equal(naive.rgb, others[1].rgb)
    for other in others:
        result = pt.compare(mis, other, tolerance=0)
        assert result, str(result)
        assert result.detectable["mean"] < 0.015


def test_the_command(device, capfd, tmp_path):
    words = ["converge", "cornell-box", "--size", "16x16", "--spp", 64, "--json"]
    ran = run(capfd, *words, "--integrator", "path,naive", "-o", tmp_path / "a.svg")
    assert ran.code == 0
    assert [curve["name"] for curve in ran.json["curves"]] == ["path/mis/sobol", "naive/sobol"]
    assert [point["spp"] for point in ran.json["curves"][0]["points"]] == [16, 32, 64]
    assert xml.etree.ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    biased = run(capfd, *words, "--max-bounces", 1)
    assert (biased.code, biased.json["curves"][0]["plateau"]) == (1, True)
    assert run(capfd, *words, "-o", tmp_path / "a.exr").code == 2


@pytest.mark.usefixtures("device")
def test_curves_have_a_pilot_only_if_all_can_and_then_pay_for_it():
    def curves(**options):
        return pt.converge("cornell-box", spp=[2, 4, 8], runs=4, size=(8, 8), **options).curves

    for curve in [*curves(strategies=["mis", "bsdf"]), *curves(pilot=False)]:
        assert not curve.pilot
        assert [point.paths for point in curve.points] == [2, 4, 8]
    guided, plain = curves(strategies=["mis", "bsdf"], pilot=True)
    assert (guided.pilot, plain.pilot) == (True, False)
    assert all(point.paths > point.spp + 16 for point in guided.points)
    assert curves()[0].pilot


@pytest.mark.parametrize("span", [1.2, 4, 9, 60, 290, 1e5])
def test_the_labels_of_a_plots_ticks_do_not_overlap(tmp_path, monkeypatch, span):
    figures, save = [], Figure.savefig

    def kept(self, *args, **more):
        figures.append(self)
        save(self, *args, **more)

    monkeypatch.setattr(Figure, "savefig", kept)
    points = [
        Point(16 * 4**i, 0.0123 * span ** (i / 2), 0.1 / 2**i, 0, 0, 16 * span ** (i / 2)) for i in range(3)
    ]
    write_plot(tmp_path / "plot.png", [Curve("a", points, -0.5, 0, 4, 0)])
    for axes in figures[0].axes:
        low, high = axes.get_xlim()
        labels = [label for label in axes.get_xticklabels(which="both") if label.get_text()]
        boxes = [label.get_window_extent() for label in labels if low <= label.get_position()[0] <= high]
        assert len(boxes) >= 2
        assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
