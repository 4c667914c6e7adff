"""Cases for single-sided surfaces and for alpha."""

from collections.abc import Iterator

from pathtracer.conformance.case import Case
from pathtracer.conformance.cases.stage import BLUE, HALVES, PAINT, card, even, glow, halves, stage, wall
from pathtracer.images.color import linear_to_srgb, srgb_to_linear
from pathtracer.scene.material import Material
from pathtracer.scene.scene import Scene

_OPACITY = 0.25


def cases() -> Iterator[Case]:
    yield Case(
        "back-faces",
        "The camera does not see through the back of a single-sided surface, or does through a double-sided one.",
        _before_backdrop(glow(PAINT), glow(PAINT, double_sided=True), turn=180),
        halves(BLUE, PAINT),
        HALVES,
        {"Back faces are not culled, and emit.": even(PAINT), "`doubleSided` is ignored.": even(BLUE)},
        max_bounces=0,
    )
    in_srgb = srgb_to_linear(_OPACITY * linear_to_srgb(PAINT) + (1 - _OPACITY) * linear_to_srgb(BLUE))
    yield Case(
        "alpha-blend",
        "`BLEND` does not mix a surface with what is behind it by straight alpha, in linear light.",
        _before_backdrop(glow(PAINT, opacity=_OPACITY), glow(PAINT, opacity=_OPACITY)),
        even(_OPACITY * PAINT + (1 - _OPACITY) * BLUE),
        HALVES,
        {
            "Alpha is ignored.": even(PAINT),
            "The emission is not multiplied by alpha.": even(PAINT + (1 - _OPACITY) * BLUE),
            "Blending is done on sRGB-encoded values.": even(in_srgb),
        },
        max_bounces=0,
    )
    yield Case(
        "alpha-mask",
        "`MASK` does not keep exactly the surface whose alpha reaches `alphaCutoff`.",
        _before_backdrop(
            glow(PAINT, opacity=0.2, alpha_cutoff=0.3), glow(PAINT, opacity=0.4, alpha_cutoff=0.3)
        ),
        halves(BLUE, PAINT),
        HALVES,
        {"Alpha is ignored.": even(PAINT), "The cutoff is 0.5, whatever the file says.": even(BLUE)},
        max_bounces=0,
    )


def _before_backdrop(left: Material, right: Material, turn: float = 0) -> Scene:
    cards = [
        card(material, translate=(x, 0, 0), rotate=(0, turn, 0))
        for material, x in ((left, -0.5), (right, 0.5))
    ]
    return stage(*cards, wall(glow(BLUE), translate=(0, 0, -0.5)))
