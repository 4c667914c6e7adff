from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Fraction, Ior, Reflectance


class DisneyThin(Material):
    """A thin, clear sheet whose two rough faces blur the light that passes it, the more the higher its `ior`.

    `base_color` tints that light. `specular_tint` gives its hue to the reflection too.
    """

    model = "disney-thin"
    switches = ("thin_walled",)
    positional = ("base_color",)

    base_color: Reflectance = (1.0, 1.0, 1.0)
    roughness: Fraction = 0.5
    anisotropy: Fraction = 0.0
    specular_tint: Fraction = 0.0
    ior: Ior = 1.5

    @property
    def thin_walled(self) -> bool:
        return True

    @property
    def transmits(self) -> bool:
        return True

    @property
    def has_delta(self) -> bool:
        return False
