from typing import Literal, Self

from pydantic import model_validator

from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Fraction, Ior, MeanFreePath, Reflectance


class Disney(Material):
    """Burley's principled BRDF of 2012, with the specular transmission of his 2015 extension.

    The `variant` "mitsuba" is that renderer's `principled`, which takes its specular level from `ior`. `relative_ior`
    is as for `Glass`. The fraction `diffuse_transmission` of the diffuse lobe passes through a thin sheet. With a
    `mean_free_path` in metres, the diffuse lobe is subsurface scattering of the same colour.
    """

    model = "disney"
    switches = ("relative_ior", "is_mitsuba", "has_subsurface")
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)
    metallic: Fraction = 0.0
    roughness: Fraction = 0.5
    subsurface: Fraction = 0.0
    specular: Fraction = 0.5
    specular_tint: Fraction = 0.0
    anisotropy: Fraction = 0.0
    sheen: Fraction = 0.0
    sheen_tint: Fraction = 0.5
    clearcoat: Fraction = 0.0
    clearcoat_gloss: Fraction = 1.0
    transmission: Fraction = 0.0
    ior: Ior = 1.5
    relative_ior: bool = False
    variant: Literal["burley", "mitsuba"] = "burley"
    diffuse_transmission: Fraction = 0.0
    mean_free_path: MeanFreePath = None

    @model_validator(mode="after")
    def _one_interior(self) -> Self:
        self.check_subsurface()
        return self

    @property
    def is_mitsuba(self) -> bool:
        return self.variant == "mitsuba"

    @property
    def transmits(self) -> bool:
        return self.transmission != 0 and self.metallic != 1

    @property
    def has_delta(self) -> bool:
        return False

    def features(self) -> set[str]:
        return super().features() | {"extended" if self.is_mitsuba else "transmissive"}
