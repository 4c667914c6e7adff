"""The pictures of the gallery."""

from typing import Any

import pathtracer as pt
from tools.pictures.sheets import FOLDER, labelled, save, shown

_SIZE = (336, 189)


def _denoised(name: str, scenes: tuple[str, ...], **options: Any) -> None:
    images = {scene: pt.render(scene, size=_SIZE, pilot=False, denoise=True, **options) for scene in scenes}
    save(name, [labelled(scene, shown(image, tonemap="none")) for scene, image in images.items()], columns=3)


def bundled() -> None:
    _denoised(
        "scenes", ("cornell-box", "material-grid", "veach-mis", "colonnade", "alcove", "sundial"), spp=32
    )


def media() -> None:
    _denoised("media", ("shafts", "smoke", "subsurface"), spp=64, clamp=8)


def still_life() -> None:
    shown(pt.render("still-life", spp=768)).save(FOLDER / "still-life.jpg", quality=90)


def caustics() -> None:
    shapes, place = pt.shapes, pt.transform
    objects = [
        pt.Object(shapes.quad(), pt.Lambert(0.6), place(rotate=(-90, 0, 0), scale=30)),
        pt.Object(shapes.sphere(), pt.Glass(abbe=12), place(translate=(-1.2, 0.61, -0.6), scale=0.6)),
        pt.Object(
            shapes.torus(),
            pt.material("gold", roughness=0),
            place(translate=(1.2, 0.26, -0.2), scale=(0.7, 1, 0.7)),
        ),
        pt.Object(
            shapes.box(), pt.Glass(abbe=12), place(translate=(-1.3, 0.31, 1), rotate=(0, 15, 0), scale=0.6)
        ),
    ]
    lamp, camera = pt.PointLight((-5, 3, -2), intensity=60), pt.Camera((0, 4, 4.5), (0, 0, 0.1), fov=30)
    with pt.Renderer(pt.Scene(objects, lights=[lamp], cameras=[camera], environment=0.06)) as renderer:
        options = {"size": (420, 260), "spp": 96, "pilot": False}
        images = {name: renderer.render(integrator=name, **options) for name in ("path", "photon")}
    save("caustics", [labelled(f"integrator {name}", shown(image)) for name, image in images.items()])
