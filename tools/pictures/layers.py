"""Each layer of one small scene, and that scene under each tone map."""

import numpy as np

import pathtracer as pt
from pathtracer.film.tonemap import TONEMAPS, to_display
from pathtracer.options.aovs import CRYPTOMATTE, LIGHT_AOVS, SURFACE_AOVS
from tools.pictures.sheets import labelled, picture, save, shown

_PALETTE = np.vstack([np.zeros(3), np.random.default_rng(4).uniform(0.2, 1, (250, 3))])


def _scene() -> pt.Scene:
    shapes, place = pt.shapes, pt.transform
    paint, moving = pt.CookTorrance((0.7, 0.08, 0.05), roughness=0.25), pt.Motion(velocity=(7, 3, 0))
    ring, lamp = place(translate=(1.3, 0.8, -0.5), rotate=(90, -25, 0), scale=0.6), (1, 4, 8)
    objects = [
        pt.Object(shapes.disk(), pt.Lambert(0.6), place(rotate=(-90, 0, 0), scale=2.6)),
        pt.Object(
            shapes.sphere(16), paint, place(translate=(0, 0.6, 0.6), scale=0.6), motion=moving, class_id=1
        ),
        pt.Object(shapes.box(), paint, place(translate=(-1.3, 0.5, -0.4), rotate=(0, 30, 0)), class_id=2),
        pt.Object(shapes.torus(thickness=0.3), "rough-gold", ring, class_id=1),
        pt.Object(shapes.box(), pt.Lambert(emission=lamp), place(translate=(1.1, 0.16, 1.1), scale=0.3)),
    ]
    return pt.Scene(
        objects,
        lights=[pt.DirectionalLight((1, -1.5, -1), intensity=2, angle=15)],
        cameras=[pt.Camera((0, 2.2, 5), (0, 0.4, 0), fov=32)],
        environment=0.3,
        backdrop=(0.05, 0.08, 0.15),
    )


def _visible(name: str, values: np.ndarray) -> np.ndarray:
    """From 0 to 1."""
    if name.endswith("_id"):
        return _PALETTE[values]
    if name.startswith("Crypto"):
        return _PALETTE[np.unique(values[..., 0], return_inverse=True)[1] + 1] * values[..., 1:2]
    if name in ("depth", "distance", "position"):
        finite = np.isfinite(values)
        return np.where(finite, (values - values[finite].min()) / np.ptp(values[finite]), 0)
    if name.endswith("normal"):
        return (values + 1) / 2
    if name in ("uv", "motion", "motion_backward"):
        pair = values if name == "uv" else 0.5 + values / abs(values).max() / 2
        return np.dstack([pair, np.full(values.shape[:2], 0.5 * (name != "uv"))])
    return to_display(values) if values.ndim == 3 else values


def layers() -> None:
    aovs = [*SURFACE_AOVS, *LIGHT_AOVS, CRYPTOMATTE]
    image = pt.render(_scene(), size=(180, 120), spp=64, pilot=False, aovs=aovs, denoise=True)
    names = [*SURFACE_AOVS, *LIGHT_AOVS, "denoised", "backdrop", "transmittance", "CryptoObject00"]
    found = {"rgb": image.rgb, "stderr x 10": 10 * image.stderr} | {name: image.aovs[name] for name in names}
    save("layers", [labelled(name, picture(_visible(name, found[name]))) for name in found], columns=5)
    save("tone-maps", [labelled(name, shown(image, 1, name)) for name in TONEMAPS])
