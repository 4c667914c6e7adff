"""Cases for solid glass: KHR_materials_transmission with KHR_materials_volume."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.conformance.case import Case, Picture
from pathtracer.conformance.cases.formulas import fresnel
from pathtracer.conformance.cases.stage import BLUE, BOX, CAMERA, PAINT, card, even, glow, stage
from pathtracer.scene.materials import Glass
from pathtracer.scene.scene import Scene

_THICKNESS, _TILT = 2.5, 30
_PARALLEL_RAYS = CAMERA.replace(position=(0, 0, 10), projection="orthographic", height=2)


def cases() -> Iterator[Case]:
    yield Case(
        "glass-slab",
        "A slab of index 2 does not pass what Fresnel's equations leave, with its inner reflections.",
        _slab(ior=2),
        even(PAINT * _passed(1 / 9)),
        mistakes={
            "The glass does not reflect.": even(PAINT),
            "Only one face reflects.": even(PAINT * 8 / 9),
            "KHR_materials_ior is ignored.": even(PAINT * _passed(0.04)),
        },
        max_bounces=None,
        needs="refraction",
    )
    absorption = BLUE / 2
    # An engine finds this coefficient if it takes 1 - colour for -ln(colour), with the colour that is exported.
    linearised = absorption.max() * (1 - np.exp(-absorption / absorption.max()))
    yield Case(
        "glass-absorption",
        "Light inside a volume does not fade by Beer's law, over the distance in world space.",
        _slab(absorption=absorption),
        even(PAINT * _passed(0.04, np.exp(-absorption * _THICKNESS))),
        mistakes={
            "The coefficient is (1 - colour) / distance, not -ln(colour) / distance.": even(
                PAINT * _passed(0.04, np.exp(-linearised * _THICKNESS))
            ),
            "There is no absorption.": even(PAINT * _passed(0.04)),
            "The distance is measured in the mesh's space.": even(PAINT * _passed(0.04, np.exp(-absorption))),
        },
        max_bounces=None,
        needs="refraction",
    )
    yield _refraction()


def _slab(tilt: float = 0, lamp_centre: float = 0, **parameters: Any) -> Scene:
    slab = card(Glass(**parameters), BOX, translate=(0, 0, 4), rotate=(0, tilt, 0), scale=(8, 8, _THICKNESS))
    return stage(slab, card(glow(PAINT), translate=(lamp_centre, 0, 0), scale=4), camera=_PARALLEL_RAYS)


def _passed(reflectance: float, transmittance: Any = 1) -> Any:
    """Sums the light that passes a slab over all its inner reflections. `transmittance` is that of one crossing."""
    return (1 - reflectance) ** 2 * transmittance / (1 - (reflectance * transmittance) ** 2)


def _refraction() -> Case:
    """The lamp ends at x = 0, and the tilted slab moves that edge to the right. Inner reflections miss the lamp."""
    outside = math.radians(_TILT)
    inside = math.asin(math.sin(outside) / 1.5)
    radiance = PAINT * (1 - fresnel(1.5, math.cos(outside))) ** 2

    def edge_at(x: float) -> Picture:
        return lambda places: radiance * (places[:, :1] < x)

    return Case(
        "glass-refraction",
        "A tilted slab does not displace what is behind it by Snell's law.",
        _slab(_TILT, lamp_centre=-2),
        edge_at(_THICKNESS * math.sin(outside - inside) / math.cos(inside)),
        {"over the lamp": (-0.5, 0), "before the displaced edge": (0.25, 0), "past it": (0.75, 0)},
        {"Rays are not bent, as if the glass were thin-walled.": edge_at(0)},
        max_bounces=2,
        needs="refraction",
    )
