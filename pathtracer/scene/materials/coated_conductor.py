from typing import Annotated, ClassVar

from pydantic import Field

from pathtracer.scene.material import Material, is_smooth
from pathtracer.scene.parameter import Coefficient, Fraction, Thickness

MIN_COAT_IOR = 1.01


class CoatedConductor(Material):
    """A metal of the index `eta` + i `k` and `metal_roughness`, under a coat of `ior` and `roughness`.

    The coat absorbs by its optical `thickness`. Light that has met its two sides `max_depth` times is lost.
    """

    model = "coated-conductor"
    switches = ("base_visits", "seed")
    masking: ClassVar[str] = "correlated"
    seed: ClassVar[int] = 0  # The tracer sets it at each vertex.

    eta: Coefficient
    k: Coefficient
    metal_roughness: Fraction = 0.0
    roughness: Fraction = 0.0
    ior: Annotated[float, Field(ge=MIN_COAT_IOR, le=10)] = 1.5
    thickness: Thickness = 0.0
    max_depth: Annotated[int, Field(ge=1, le=1000)] = 1000

    @property
    def base_visits(self) -> int:
        return (self.max_depth + 1) // 2

    @property
    def is_smooth(self) -> bool:
        return is_smooth(self.roughness)

    def features(self) -> set[str]:
        return super().features() | {"layered"}
