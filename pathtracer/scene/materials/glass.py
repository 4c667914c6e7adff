from typing import Self

from pydantic import model_validator

from pathtracer.scene.material import AbbeNumber, Distribution, Material
from pathtracer.scene.parameter import Coefficient, Degrees, Fraction, Ior, Reflectance, Stretch


class Glass(Material):
    """The boundary of a clear solid, smooth or rough. Its front is the outside.

    `absorption` is per metre travelled inside. `base_color` tints the light at each crossing, and
    `specular_color` at each reflection. If `thin_walled`, it is a pane with both its faces in one surface.
    With `relative_ior`, `ior` is the index behind over the one in front, whatever solids lie around it.
    A solid with an `abbe` number disperses light. With `null_transmission`, passing straight through a smooth,
    thin-walled pane is not counted as a bounce, as in Mitsuba's `volpath`.
    """

    model = "glass"
    switches = ("thin_walled", "relative_ior", "null_transmission")
    constants = ("dispersion",)

    ior: Ior = 1.5
    roughness: Fraction = 0.0
    absorption: Coefficient = (0.0, 0.0, 0.0)
    abbe: AbbeNumber = None
    base_color: Reflectance = (1.0, 1.0, 1.0)
    specular_color: Reflectance = (1.0, 1.0, 1.0)
    anisotropy: Stretch = 0.0
    anisotropy_rotation: Degrees = 0.0
    distribution: Distribution = "ggx"
    thin_walled: bool = False
    relative_ior: bool = False
    null_transmission: bool = False

    @model_validator(mode="after")
    def _tracked(self) -> Self:
        if self.relative_ior and self.absorption != (0, 0, 0):
            raise ValueError("relative_ior cannot be combined with absorption")
        if self.null_transmission and not (self.thin_walled and self.roughness == 0):
            raise ValueError("null_transmission needs thin_walled, and a roughness of 0")
        return self

    @property
    def transmits(self) -> bool:
        return True

    def features(self) -> set[str]:
        return super().features() | {"transmissive", *["null_panes"] * self.null_transmission}
