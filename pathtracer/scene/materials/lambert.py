from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Reflectance


class Lambert(Material):
    """An ideal diffuse reflector."""

    model = "lambert"
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)

    def features(self) -> set[str]:
        return set()
