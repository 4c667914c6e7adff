import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import probe

pytestmark = pytest.mark.usefixtures("device")


def test_a_coarse_sphere_is_shaded_by_its_normals_and_a_flat_one_is_unchanged():
    light = np.array([0.8, 0.1, 0.3]) / np.sqrt(0.74)
    view = {
        "camera": probe(distance=3, height=1.4),
        "size": (48, 48),
        "spp": 1,
        "filter": "center",
        "max_bounces": 1,
    }

    def both(mesh):
        scene = pt.Scene(
            [pt.Object(mesh, pt.Lambert(1))], lights=[pt.DirectionalLight(-light, intensity=np.pi)]
        )
        return [pt.render(scene, **view, aovs=["normal"], smooth_terminator=on) for on in (False, True)]

    plain, smooth = both(pt.shapes.sphere(12))
    expected = np.maximum(plain.aovs["normal"] @ light, 0)
    assert np.abs(plain.rgb[..., 0] - expected).max() > 0.15
    assert np.quantile(np.abs(smooth.rgb[..., 0] - expected), 0.99) < 1e-3
    assert "above smooth-shaded triangles" in str(pt.compare(smooth, plain))
    plain, smooth = both(pt.shapes.sphere(12).replace(normals=None))
    assert plain.rgb == pytest.approx(smooth.rgb, abs=1e-6)
