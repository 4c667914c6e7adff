import numpy as np
import pytest

from tools.accelerators import BUILDERS, rays_toward, trace


@pytest.mark.parametrize("name", BUILDERS)
def test_the_baselines_find_what_brute_force_does(device, name):
    random = np.random.default_rng(1)
    corners = random.normal(size=(400, 1, 3)) + random.normal(0, 0.15, (400, 3, 3))
    origins, ways = rays_toward(corners, 300)
    sides = np.broadcast_to(corners[:, 1:] - corners[:, :1], (300, 400, 2, 3))
    systems = np.concatenate([sides, np.broadcast_to(-ways[:, None, None], (300, 400, 1, 3))], axis=2)
    u, v, t = np.linalg.solve(systems.mT, (origins[:, None] - corners[:, 0])[..., None])[..., 0].T
    expected = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, np.inf).min(axis=0)
    distances, _, tested = trace(BUILDERS[name](corners), corners, origins, ways).T
    assert 0.2 < np.isfinite(expected).mean() < 0.9
    np.testing.assert_allclose(distances, expected, rtol=1e-9)
    assert tested.mean() < 100
