"""The phase function, and the bounds of a grid's cells."""

import numpy as np
import pytest
from scipy import ndimage

from pathtracer.compute.launching import kernel
from pathtracer.compute.types import f32, ti, vec2, vec3
from pathtracer.media import phase
from pathtracer.media.pack import cell_ranges
from pathtracer.testing import assert_follows_pdf
from tests.support.media import henyey_greenstein

AXIS = (0.48, -0.6, 0.64)


@kernel
def _sample(g: f32, numbers: ti.types.ndarray(), out: ti.types.ndarray()):
    for row in range(numbers.shape[0]):
        direction = phase.sample(g, vec3(AXIS), vec2(numbers[row, 0], numbers[row, 1]))
        for axis in ti.static(range(3)):
            out[row, axis] = direction[axis]
        out[row, 3] = phase.evaluate(g, direction.dot(vec3(AXIS)))


def sampled(g, numbers):
    _sample(g, numbers.astype(np.float32), out := np.zeros((len(numbers), 4), np.float32))
    return out[:, :3].astype(float), out[:, 3]


@pytest.mark.parametrize("g", [-0.7, 0, 1e-4, 0.7, 0.95])
def test_the_phase_function_is_sampled_by_its_value(device, g):
    assert_follows_pdf(
        lambda u: sampled(g, u)[0], lambda ways: henyey_greenstein(g, ways @ AXIS), count=200_000
    )
    directions, values = sampled(g, np.linspace((0, 0), (1, 77), 10_001)[1:-1] % 1)
    assert (directions @ AXIS).mean() == pytest.approx(g, abs=1e-3)
    assert np.allclose(values, henyey_greenstein(g, directions @ AXIS), rtol=1e-3)


@pytest.mark.parametrize("fades", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 2), (9, 14, 13)])
def test_a_cell_bounds_every_channel_within_it(shape, fades):
    random = np.random.default_rng(0)
    grid = (1 + random.random((*shape, 3)) ** 30).astype(np.float32)
    grid[0, 0, :2] = (100, 0, 0), (0, 0, 1)
    places = random.random((20_000, 3)) * shape
    mode = "grid-constant" if fades else "nearest"
    values = np.array(
        [ndimage.map_coordinates(c, places.T - 0.5, order=1, mode=mode) for c in grid.transpose(3, 0, 1, 2)]
    )
    least, most = cell_ranges(grid, 4, fades)[tuple((places // 4).astype(int).T)].T
    assert ((least <= values + 1e-6) & (values <= most + 1e-6)).all()
