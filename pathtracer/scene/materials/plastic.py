from typing import Annotated, Literal

from pydantic import Field

from pathtracer.scene.material import Distribution, Material
from pathtracer.scene.parameter import Fraction, Reflectance


class Plastic(Material):
    """A diffuse base under a clear surface, with the light that is reflected to and fro between them.

    That light deepens `base_color`, unless `nonlinear` is off. `specular_color` tints the reflection. The `variant`
    "mitsuba" sums the inner reflection as its `roughplastic` does, which loses about 1.5% of it. The layer between them
    absorbs by its optical `thickness`. Light that has met the base or the surface from below `max_depth` times is lost.
    """

    model = "plastic"
    switches = ("nonlinear", "base_visits")
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)
    roughness: Fraction = 0.0
    ior: Annotated[float, Field(ge=0.1, le=10)] = 1.5
    specular_color: Reflectance = (1.0, 1.0, 1.0)
    distribution: Distribution = "ggx"
    nonlinear: bool = True
    variant: Literal["exact", "mitsuba"] = "exact"
    masking: Literal["correlated", "separable"] = "separable"
    thickness: Annotated[float, Field(ge=0, le=100)] = 0.0
    max_depth: Annotated[int, Field(ge=1, le=1000)] | None = None

    @property
    def base_visits(self) -> int:
        """Gives how often light may meet the base, or 0 if there is no limit."""
        return ((self.max_depth or 0) + 1) // 2

    def features(self) -> set[str]:
        return super().features() | {"albedo_tables", *["depth_limited"] * bool(self.max_depth)}
