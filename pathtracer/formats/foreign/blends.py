"""Blends materials that may be masked, or be None for a surface that light passes straight through."""

from typing import Any

from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.inputs import Input
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.texture import Texture


def blended(first: Material | None, second: Material | None, weight: Input) -> Material | None:
    """Mixes two materials. `weight` is the fraction of the second."""
    if first is second or weight in (0, 1):
        return second if weight == 1 else first
    if first is None or second is None:
        shown = first or second
        assert shown
        fraction = weight if second else _rest(weight)
        return shown.replace(opacity=inputs.multiplied(shown.opacity, fraction))
    opacity = first.opacity
    if opacity is not second.opacity and not (isinstance(opacity, float) and opacity == second.opacity):
        what = "a blend of masked materials"
        fraction, *opacities = (inputs.uniform_number(v, what) for v in (weight, opacity, second.opacity))
        opacity = (1 - fraction) * opacities[0] + fraction * opacities[1]
        weight = min(fraction * opacities[1] / (opacity or 1), 1)
    return Mix([part.replace(opacity=1) for part in (first, second)], weight, opacity=opacity)


def _rest(weight: Input) -> Input:
    if not isinstance(weight, Texture):
        return 1 - weight
    return weight.replace(scale=[-part for part in weight.scale], offset=[1 - part for part in weight.offset])


def in_every_part(material: Material, **changes: Any) -> Material:
    if not isinstance(material, Mix):
        return material.replace(**changes)
    return material.replace(materials=[in_every_part(part, **changes) for part in material.materials])
