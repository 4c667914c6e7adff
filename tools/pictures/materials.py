"""Each material across its parameters, and the library."""

from collections.abc import Sequence
from typing import Any

import pathtracer as pt
from pathtracer.scene.library import material_names
from tools.manual import DOCS
from tools.pictures.sheets import labelled, save, shown

Row = list[tuple[str, pt.Material]]
_SCENES = DOCS.parent / "scenes"
_SIDE, _SPACING = 136, 1.0
_RADIUS = 0.01  # the library's subsurface materials are true to scale
_SHARES, _ROUGHNESSES = (0, 0.25, 0.5, 0.75, 1), (0, 0.15, 0.3, 0.55, 1)
_RED, _BLUE, _BRASS = (0.6, 0.06, 0.04), (0.03, 0.08, 0.35), (0.9, 0.65, 0.3)


def _row(material: pt.Material, name: str, values: Sequence[Any] = _SHARES) -> Row:
    return [(f"{name} {value}", material.replace(**{name: value})) for value in values]


def _sheets() -> dict[str, Row]:
    paint, metal = pt.CookTorrance(_RED, roughness=0.3), pt.CookTorrance(_BRASS, metallic=1, roughness=0.3)
    disney, gold = pt.Disney(_RED, roughness=0.4), pt.material("gold")
    plastic, glass = pt.Plastic(_RED), pt.Glass()
    coated = pt.CoatedConductor(eta=gold.eta, k=gold.k, metal_roughness=0.4)
    film = pt.CookTorrance(0.3, metallic=1, roughness=0.2, iridescence=1, iridescence_ior=1.6)
    bubble = pt.OpenPBR(
        specular_roughness=0,
        specular_ior=1,
        transmission_weight=1,
        thin_film_weight=1,
        geometry_thin_walled=True,
    )
    return {
        "lambert": _row(pt.Lambert(), "base_color", (0.05, 0.2, 0.5, 0.8, 1)),
        "diffuse-transmission": _row(pt.DiffuseTransmission(0.2), "transmittance", (0, 0.2, 0.4, 0.6, 0.8)),
        "unlit": _row(pt.Unlit(), "base_color", (0.05, 0.2, 0.5, 0.8, 1)),
        "cook-torrance": _row(paint, "roughness", _ROUGHNESSES)
        + _row(metal, "metallic")
        + _row(paint, "ior", (1, 1.3, 1.5, 2, 3)),
        "cook-torrance-layers": _row(pt.CookTorrance(_BLUE, metallic=1), "clearcoat")
        + _row(pt.CookTorrance(_BLUE, roughness=1, sheen_roughness=0.5), "sheen_color")
        + _row(metal.replace(roughness=0.15), "anisotropy")
        + _row(film, "iridescence_thickness", (100, 200, 300, 400, 500))
        + _row(pt.CookTorrance((0.6, 0.9, 0.7), roughness=0.05), "transmission"),
        "disney": _row(disney, "roughness", _ROUGHNESSES)
        + _row(disney, "metallic")
        + _row(disney.replace(roughness=0.2), "specular")
        + _row(disney.replace(metallic=1, roughness=0.3), "anisotropy")
        + _row(pt.Disney((0.01, 0.02, 0.08), roughness=0.7), "clearcoat"),
        "openpbr": _row(pt.OpenPBR(_RED, specular_weight=0), "base_diffuse_roughness")
        + _row(pt.OpenPBR(_BRASS, base_metalness=1), "specular_roughness", _ROUGHNESSES)
        + _row(pt.OpenPBR(_RED, specular_roughness=0.6), "coat_weight")
        + _row(pt.OpenPBR(_BLUE, specular_roughness=1), "fuzz_weight")
        + _row(bubble, "thin_film_thickness", (0.1, 0.2, 0.3, 0.5, 0.8))
        + _row(pt.OpenPBR(_BLUE, subsurface_radius=0.004), "subsurface_weight"),
        "conductor": _row(gold, "roughness", _ROUGHNESSES) + _row(gold.replace(roughness=0.3), "anisotropy"),
        "glass": _row(glass, "ior", (1.05, 1.2, 1.5, 1.9, 2.4))
        + _row(glass, "roughness", (0.05, 0.1, 0.2, 0.4, 0.7))
        + _row(glass, "absorption", (10, 25, 50, 100, 200)),
        "plastic": _row(plastic, "roughness", _ROUGHNESSES) + _row(plastic, "ior", (1.1, 1.3, 1.5, 2, 3)),
        "coated-conductor": _row(coated, "metal_roughness", _ROUGHNESSES)
        + _row(coated, "thickness", (0, 0.1, 0.25, 0.5, 1)),
        "mix": _row(pt.Mix(materials=[pt.Lambert(_BLUE), gold]), "weight"),
        "phong": _row(pt.Phong(_BLUE), "shininess", (2, 8, 32, 256, 2048)),
        "blinn-phong": _row(pt.BlinnPhong(_BLUE), "shininess", (2, 8, 32, 256, 2048)),
        "library": [(name, pt.material(name)) for name in material_names()],
    }


def materials() -> None:
    """All the balls stand far apart in one scene, so that one kernel renders them."""
    sheets, ball, quad = _sheets(), pt.shapes.sphere(64), pt.shapes.quad()
    checks = pt.Texture(_SCENES / "checks.png", filter="nearest", uv_transform=[[20, 0, 0], [0, 20, 0]])
    floor, objects, cameras = pt.Lambert(checks), [], []
    for index, (_, material) in enumerate(item for row in sheets.values() for item in row):
        x, z = (_SPACING * (place - 7) for place in divmod(index, 15))
        centre = (x, 1.001 * _RADIUS, z)
        objects.append(pt.Object(ball, material, pt.transform(translate=centre, scale=_RADIUS)))
        flat = pt.transform(translate=(x, 0, z), rotate=(-90, 0, 0), scale=24 * _RADIUS)
        objects.append(pt.Object(quad, floor, flat))
        cameras.append(pt.Camera.orbit(centre, 25, 28, 6 * _RADIUS, fov=23))
    grey_sky = pt.read_image(_SCENES / "sky.hdr").rgb.mean(axis=2, keepdims=True).repeat(3, axis=2)
    sun = pt.DirectionalLight((0.6, -1, -0.7), intensity=1.5, angle=20)
    scene = pt.Scene(objects, lights=[sun], environment=0.7 * grey_sky)
    views, options = iter(cameras), {"size": (_SIDE, _SIDE), "spp": 24, "pilot": False, "denoise": True}
    with pt.Renderer(scene) as renderer:
        for name, row in sheets.items():
            tiles = [
                labelled(label, shown(renderer.render(camera=next(views), **options))) for label, _ in row
            ]
            save(f"material-{name}", tiles, columns=8 if name == "library" else 5)
