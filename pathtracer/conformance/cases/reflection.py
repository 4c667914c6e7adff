"""Cases for glTF's metallic-roughness model, as its Appendix B gives it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.comparison.engine.conventions.choices import LETTER, Conventions
from pathtracer.conformance.case import Case, Picture, Variants
from pathtracer.conformance.cases.formulas import BRDF_CHOICES, fresnel, gltf_brdf, schlick
from pathtracer.conformance.cases.stage import CAMERA, FRONT, PAINT, card, even, stage, toward, turned
from pathtracer.conformance.cases.textures import plain
from pathtracer.images.color import srgb_to_linear
from pathtracer.scene.lights import DirectionalLight
from pathtracer.scene.materials import CookTorrance
from pathtracer.scene.scene import Scene

_PEAK_AND_SIDE = {"highlight": (0, 0), "beside it": (0.75, 0)}


def cases() -> Iterator[Case]:
    yield from _under_a_light()
    yield from _under_an_even_sky()


def _plate(
    color: Any, tilt: float = 0, lights: tuple = (), environment: float = 0, **parameters: Any
) -> Scene:
    plate = card(CookTorrance(color, cull_backfaces=True, **parameters), rotate=(0, tilt, 0), scale=(6, 3, 1))
    return stage(plate, lights=lights, environment=environment)


def _views(places: np.ndarray) -> np.ndarray:
    return toward(CAMERA.position, places)[0]


def _highlight(
    color: np.ndarray, metallic: float, alpha: float, tilt: float = 0, conventions: Conventions = LETTER
) -> Picture:
    """Draws the plate under a light of intensity 1 that it mirrors into the camera."""
    normal, light = turned(tilt), turned(2 * tilt)
    return lambda places: gltf_brdf((normal, light, _views(places)), color, metallic, alpha, conventions)


def _highlights(color: np.ndarray, metallic: float, alpha: float, tilt: float = 0) -> Variants:
    return Variants(BRDF_CHOICES, lambda conventions: _highlight(color, metallic, alpha, tilt, conventions))


def _under_a_light() -> Iterator[Case]:
    # The plates are dark and fairly smooth, so that an engine's multiple scattering changes little.
    head_on = (DirectionalLight(-FRONT),)
    dark = PAINT / 5
    yield Case(
        "brdf-dielectric",
        "A plastic's highlight is not GGX with an F0 of 0.04 and alpha = roughness^2, over its diffuse base.",
        _plate(dark, lights=head_on, roughness=0.4),
        _highlight(dark, 0, 0.16),
        _PEAK_AND_SIDE,
        {
            "Alpha is the roughness, not its square.": _highlight(dark, 0, 0.4),
            "There is no highlight.": even(dark / np.pi),
        },
        variants=_highlights(dark, 0, 0.16),
    )
    yield Case(
        "brdf-metal",
        "A metal's highlight is not GGX with the base colour as F0 and alpha = roughness^2.",
        _plate(dark, lights=head_on, metallic=1, roughness=0.35),
        _highlight(dark, 1, 0.35**2),
        _PEAK_AND_SIDE,
        {"Alpha is the roughness, not its square.": _highlight(dark, 1, 0.35)},
        variants=_highlights(dark, 1, 0.35**2),
    )
    yield Case(
        "brdf-masking",
        "At a grazing angle, masking is not height-correlated Smith, or multiple scattering is added.",
        _plate(PAINT, 70, (DirectionalLight(-turned(140)),), metallic=1, roughness=0.8),
        _highlight(PAINT, 1, 0.64, 70),
        variants=_highlights(PAINT, 1, 0.64, 70),
    )
    green, blue = 90, 204
    roughness, metallic = np.array([green, blue]) / 255
    texture = plain(0, green, blue)
    decoded = srgb_to_linear(np.array([roughness, metallic]))
    yield Case(
        "metallic-roughness-texture",
        "Roughness is not the texture's linear green, or metalness is not its linear blue.",
        _plate(
            dark,
            lights=head_on,
            roughness=texture.replace(channel="g"),
            metallic=texture.replace(channel="b"),
        ),
        _highlight(dark, metallic, roughness**2),
        _PEAK_AND_SIDE,
        {
            "Green and blue are exchanged.": _highlight(dark, roughness, metallic**2),
            "The texture is decoded from sRGB.": _highlight(dark, decoded[1], decoded[0] ** 2),
        },
        variants=_highlights(dark, metallic, roughness**2),
    )


def _cosines(places: np.ndarray, tilt: float) -> np.ndarray:
    return _views(places) @ turned(tilt)[:, None]


def _mirrored_sky(f0: Any, tilt: float, conventions: Conventions = LETTER) -> Picture:
    """Draws a smooth plate under a sky of 1."""

    def picture(places: np.ndarray) -> np.ndarray:
        cosines = _cosines(places, tilt)
        is_raised = conventions["sky_multiple_scattering"] == "rough-fdez-aguera"
        return schlick(schlick(f0, cosines) if is_raised else f0, cosines)

    return picture


def _smooth_plastic(conventions: Conventions = LETTER) -> Picture:
    if conventions["fresnel"] == "exact":
        return lambda places: 4 * fresnel(2, _cosines(places, 60))
    return lambda places: 4 * _mirrored_sky(1 / 9, 60, conventions)(places)


def _rough_metal(conventions: Conventions = LETTER) -> Picture:
    """Every form of multiple scattering gives a white metal back all that it lost."""
    if conventions["sky_multiple_scattering"] != "none":
        return even(0.75)
    return lambda places: 0.75 * (1 - _cosines(places, 0) * np.log(1 + 1 / _cosines(places, 0)))


def _under_an_even_sky() -> Iterator[Case]:
    yield Case(
        "fresnel-metal",
        "A smooth metal does not go from its colour toward white by Schlick's formula.",
        _plate(PAINT, 75, environment=1, metallic=1, roughness=0),
        _mirrored_sky(PAINT, 75),
        mistakes={"There is no Fresnel term.": even(PAINT)},
        variants=Variants(
            ("sky_multiple_scattering",), lambda conventions: _mirrored_sky(PAINT, 75, conventions)
        ),
    )
    yield Case(
        "fresnel-dielectric",
        "A smooth black plastic does not reflect by Schlick's formula, with the F0 of its `ior`.",
        _plate(0, 60, environment=4, roughness=0, ior=2),
        _smooth_plastic(),
        mistakes={"KHR_materials_ior is ignored.": lambda places: 4 * _mirrored_sky(0.04, 60)(places)},
        variants=Variants(("fresnel", "sky_multiple_scattering"), _smooth_plastic),
    )
    yield Case(
        "furnace-rough-metal",
        "White metal of roughness 1 does not reflect 1 - ln 2 head-on, as single-scattering GGX does.",
        _plate(1, environment=0.75, metallic=1, roughness=1),
        _rough_metal(),
        variants=Variants(("sky_multiple_scattering",), _rough_metal),
    )
