from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Exponent, Reflectance


class Phong(Material):
    """A diffuse lobe, plus a cosine power around the mirror direction that reflects `specular_color` head-on."""

    model = "phong"
    switches = ("is_blinn",)
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)
    specular_color: Reflectance = (0.2, 0.2, 0.2)
    shininess: Exponent = 32.0

    @property
    def is_blinn(self) -> bool:
        return self.model == "blinn-phong"


class BlinnPhong(Phong):
    """`Phong` with the half vector's cosine. Four times the `shininess` gives about the same highlight."""

    model = "blinn-phong"
