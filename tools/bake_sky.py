"""Tabulates the Hošek-Wilkie sky from the authors' coefficients, which Mitsuba ships, and its sun from Mitsuba.

    python -m tools.bake_sky

The coefficients' licence is beside the tables.
"""

import shutil
from pathlib import Path

import mitsuba
import numpy as np

from pathtracer.images.sky import SUN_ELEVATIONS, TABLE_FILE

DATA = Path(mitsuba.__file__).parent / "data/sunsky"
APERTURE = 0.5358


def sun_irradiance(turbidity: float, elevation: float) -> np.ndarray:
    toward = [float(np.cos(np.radians(elevation))), 0, float(np.sin(np.radians(elevation)))]
    fields = {"turbidity": turbidity, "sun_direction": toward, "sky_scale": 0, "sun_aperture": APERTURE}
    ray = mitsuba.SurfaceInteraction3f()
    ray.wi = -mitsuba.Vector3f(toward)
    radiance = np.array(mitsuba.load_dict({"type": "sunsky", **fields}).eval(ray), float)
    return radiance * np.pi * np.sin(np.radians(APERTURE / 2)) ** 2


def main() -> None:
    mitsuba.set_variant("scalar_rgb")
    file = mitsuba.TensorFile(str(DATA / "sunsky_datasets.bin"))
    shape, level = (np.array(file[name].to(mitsuba.TensorXf64)) for name in ("sky_params_rgb", "sky_rad_rgb"))
    sky = np.concatenate([shape, level[..., None] * mitsuba.MI_CIE_Y_NORMALIZATION], axis=-1)
    sun = [
        [sun_irradiance(turbidity, angle) for angle in SUN_ELEVATIONS]
        for turbidity in np.arange(1.0, 11).tolist()
    ]
    np.savez_compressed(TABLE_FILE, sky=sky.astype(np.float32), sun=np.array(sun, np.float32))
    shutil.copy(DATA / "LICENSE", TABLE_FILE.with_name("sky-license.txt"))


if __name__ == "__main__":
    main()
