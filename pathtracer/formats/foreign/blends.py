"""A blend of two materials, either of which may be masked, or be None: a surface that light passes straight through."""

from typing import Any

from pathtracer.formats.foreign import inputs
from pathtracer.formats.foreign.inputs import Input
from pathtracer.formats.reading import Omissions
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.texture import Texture


def blended(
    first: Material | None, second: Material | None, weight: Input, omissions: Omissions
) -> Material | None:
    """`weight` is the share of the second."""
    if first is second or weight in (0, 1):
        return second if weight == 1 else first
    if first is None or second is None:
        shown = first or second
        assert shown
        share = weight if second else _rest(weight)
        return shown.replace(opacity=inputs.multiplied(shown.opacity, share, omissions))
    opacity = first.opacity
    if opacity is not second.opacity and not (isinstance(opacity, float) and opacity == second.opacity):
        what = "a blend of masked materials"
        share, *opacities = (
            inputs.mean(inputs.uniform(v, what, omissions)) for v in (weight, opacity, second.opacity)
        )
        opacity = (1 - share) * opacities[0] + share * opacities[1]
        weight = min(share * opacities[1] / (opacity or 1), 1)
    return Mix([part.replace(opacity=1) for part in (first, second)], weight, opacity=opacity)


def _rest(weight: Input) -> Input:
    if not isinstance(weight, Texture):
        return 1 - weight
    return weight.replace(scale=[-part for part in weight.scale], offset=[1 - part for part in weight.offset])


def in_every_part(material: Material, **changes: Any) -> Material:
    if not isinstance(material, Mix):
        return material.replace(**changes)
    return material.replace(materials=[in_every_part(part, **changes) for part in material.materials])
