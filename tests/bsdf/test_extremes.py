"""Whatever a scene may hold, values and densities are finite and not negative."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.scene.material import Material
from pathtracer.scene.materials import MODELS
from tests.bsdf.probe import UP, Probe, random_numbers
from tests.support.presets import USUAL_MODELS
from tests.support.reference_bsdfs import direction

pytestmark = pytest.mark.usefixtures("device")

OPTIONS = {"distribution": DISTRIBUTIONS, "masking": MASKINGS, "variant": ("burley", "mitsuba")}
OPTIONS |= dict.fromkeys(("thin_walled", "nonlinear"), (False, True))
COSINES = np.array(
    [1, 1 - 6e-8, 0.745356, 0.3, 1e-2, 1e-4, 1e-7]
)  # the third is critical for an index of 1.5
OUTGOING = np.repeat(direction(COSINES[:, None], np.array([0, 0.9, np.pi / 2])).reshape(-1, 3), 100, axis=0)


def numbers_in(mark):
    notable = [x for x in (1e-30, 1e-6, 0.01, 0.0101, 0.9998, 1, 1.0002) if mark.low < x < mark.high]
    number = st.sampled_from([mark.low, mark.high, *notable]) | st.floats(mark.low, mark.high)
    return st.tuples(number, number, number) if mark.width == 3 else number


def materials(kind):
    fields = {
        key: numbers_in(mark) for key, mark in kind.parameters().items() if key not in Material.model_fields
    }
    for key in OPTIONS.keys() & kind.model_fields.keys():
        fields[key] = st.sampled_from(OPTIONS[key][: 2 if kind.model in ("conductor", "plastic") else None])
    if kind.model == "plastic":
        fields["ior"] = st.sampled_from([0.1, 0.9, 1, 1.5, 10])
        fields["variant"] = st.sampled_from(["exact", "mitsuba"])
    result = st.builds(kind, **dict(sorted(fields.items())))
    if kind.model == "cook-torrance":
        plain = {"anisotropy": 0, "transmission": 0, "iridescence": 0, "diffuse_transmission": 0}
        result |= result.map(lambda material: material.replace(energy_preserving=True, **plain))
    return result


normals = st.just(UP) | st.builds(direction, st.floats(0.01, 1), st.floats(0, 7))


@pytest.mark.parametrize("model", [kind.model for kind in USUAL_MODELS])
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(data=st.data(), inside=st.booleans(), diffuse_normal=normals, true_normal=normals)
def test_everything_is_finite_and_not_negative(model, data, inside, diffuse_normal, true_normal):
    probe = Probe(data.draw(materials(MODELS[model])), inside, diffuse_normal, true_normal)
    rng, numbers = np.random.default_rng(1), random_numbers(2, len(OUTGOING))
    numbers = np.where(
        rng.random(numbers.shape) < 0.3, rng.choice([2**-24, 1 - 2**-24], numbers.shape), numbers
    )
    sampled = probe.sample(OUTGOING, numbers)
    assert np.allclose(np.linalg.norm(sampled.incoming[sampled.valid], axis=1), 1, atol=1e-4)
    # The view itself, its mirror image and its opposite, each also with a rounding error.
    special = OUTGOING * rng.choice([(1, 1, 1), (-1, -1, 1), (-1, -1, -1), (1, -1, 0)], len(OUTGOING))
    special *= 1 + rng.integers(-1, 2, special.shape) * 2.0**-23
    for answer in (
        sampled,
        probe.evaluate(OUTGOING, special),
        probe.evaluate(OUTGOING, rng.permutation(special)),
    ):
        found = np.column_stack([answer.value, answer.pdf, answer.weight])[answer.valid]
        assert ((found >= 0) & (found < np.finfo(np.float32).max)).all()
