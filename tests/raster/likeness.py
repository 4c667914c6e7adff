"""Compares two renderers' images, which may differ where a sample lies on an edge."""

import numpy as np
from scipy import ndimage


def assert_alike(ours, truth, fraction, rtol=0.0, atol=0.0, slack=1e-30):
    """That fraction of the pixels is close. Each of the rest is within `slack` of the true values around it."""
    ours, truth = np.atleast_3d(ours, truth)
    assert np.isclose(ours, truth, rtol=rtol, atol=atol).all(axis=2).mean() >= fraction
    low, high = (pick(truth, (3, 3, 1)) for pick in (ndimage.minimum_filter, ndimage.maximum_filter))
    np.testing.assert_allclose(ours, ours.clip(low, high), rtol=rtol, atol=atol + slack)
