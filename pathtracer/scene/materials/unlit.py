from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Reflectance


class Unlit(Material):
    """A surface that has the radiance `base_color` on both sides, whatever the light, and reflects nothing."""

    model = "unlit"
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)

    def features(self) -> set[str]:
        return {"unlit"}
