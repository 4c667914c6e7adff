from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Reflectance


class DiffuseTransmission(Material):
    """A sheet such as paper. It reflects `base_color` and transmits `transmittance`; keep their sum below 1."""

    model = "diffuse-transmission"
    positional = ("base_color", "transmittance")

    base_color: Reflectance = (0.25, 0.25, 0.25)
    transmittance: Reflectance = (0.25, 0.25, 0.25)

    @property
    def is_translucent(self) -> bool:
        return True
