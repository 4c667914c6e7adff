from typing import Literal, Self

from pydantic import model_validator

from pathtracer.scene.material import AbbeNumber, Distribution, Material, Strength, is_mirror, is_smooth
from pathtracer.scene.parameter import (
    Coefficient,
    Degrees,
    Fraction,
    Ior,
    MeanFreePath,
    Nanometres,
    Reflectance,
    UnboundedColor,
)
from pathtracer.scene.texture import Texture


class CookTorrance(Material):
    """A metallic-roughness material. By default it is that of glTF 2.0 Appendix B, with its material extensions.

    What `transmission` lets in enters a solid with that `absorption`, or passes straight on if `thin_walled`. The
    fraction `diffuse_transmission` of the diffuse lobe passes through, with the colour `transmittance`. With a
    `mean_free_path` in metres, the diffuse lobe is subsurface scattering of the same colour.
    """

    model = "cook-torrance"
    switches = ("thin_walled", "has_subsurface")
    constants = ("dispersion",)
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)
    metallic: Fraction = 0.0
    roughness: Fraction = 0.5
    ior: Ior = 1.5
    specular: Fraction = 1.0
    specular_color: UnboundedColor = (1.0, 1.0, 1.0)
    distribution: Distribution = "ggx"
    masking: Literal["correlated", "separable", "schlick-direct", "schlick-ibl"] = "correlated"
    energy_preserving: bool = False
    anisotropy: Fraction = 0.0
    anisotropy_rotation: Degrees = 0.0
    anisotropy_map: Texture | None = None
    transmission: Fraction = 0.0
    thin_walled: bool = False
    absorption: Coefficient = (0.0, 0.0, 0.0)
    abbe: AbbeNumber = None
    iridescence: Fraction = 0.0
    iridescence_ior: Ior = 1.3
    iridescence_thickness: Nanometres = 400.0
    sheen_color: Reflectance = (0.0, 0.0, 0.0)
    sheen_roughness: Fraction = 0.0
    clearcoat: Fraction = 0.0
    clearcoat_roughness: Fraction = 0.0
    clearcoat_normal_map: Texture | None = None
    clearcoat_normal_scale: Strength = 1.0
    diffuse_transmission: Fraction = 0.0
    transmittance: Reflectance = (1.0, 1.0, 1.0)
    mean_free_path: MeanFreePath = None

    @model_validator(mode="after")
    def _tabulated(self) -> Self:
        self.check_subsurface()
        for name in ("anisotropy", "transmission", "iridescence", "diffuse_transmission"):
            if self.energy_preserving and getattr(self, name) != 0:
                raise ValueError(f"energy_preserving cannot be combined with {name}")
        return self

    @property
    def transmits(self) -> bool:
        return self.transmission != 0 and self.metallic != 1

    @property
    def is_smooth(self) -> bool:
        if self.clearcoat != 0 and is_smooth(self.clearcoat_roughness):
            return True
        return (
            super().is_smooth
            and not self.specular == self.metallic == self.transmission == self.iridescence == 0
        )

    @property
    def has_delta(self) -> bool:
        return super().has_delta or (self.clearcoat != 0 and is_mirror(self.clearcoat_roughness))

    def features(self) -> set[str]:
        wanted = {
            "extended": any(
                map(self.has, ("anisotropy", "transmission", "iridescence", "sheen_color", "clearcoat"))
            ),
            "sheen": self.has("sheen_color"),
            "iridescent": self.has("iridescence"),
            "coated_emitters": self.has("clearcoat") and self.emits,
            "energy_preserving": self.energy_preserving,
            "albedo_tables": self.energy_preserving,
        }
        return super().features() | {name for name, is_wanted in wanted.items() if is_wanted}
