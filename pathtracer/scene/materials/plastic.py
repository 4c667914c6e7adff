"""A diffuse base under a clear surface, as in Mitsuba's `plastic` and `roughplastic`, and pbrt's `coateddiffuse`.

Light that has got in is scattered evenly by the base, and a share of it is sent back by the surface, again
and again. The sum of that series is the diffuse lobe. `plastic_table` has the shares.
"""

from math import pi as PI
from typing import Annotated, Literal

from pydantic import Field

from pathtracer.scene.kernel import (
    AnglesRef,
    Lobes,
    MaterialRef,
    Response,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    elementary,
    f32,
    fresnel,
    func,
    largest,
    plastic_table,
    tables,
    ti,
)
from pathtracer.scene.material import Distribution, Material, Tables
from pathtracer.scene.parameter import Fraction, Reflectance

_USUAL_RETURN = 0.6  # of the light that meets the surface from below, at an index of 1.5


class Plastic(Material):
    """A diffuse base under a clear surface, with the light that is reflected to and fro between them.

    That light deepens `base_color`, unless `nonlinear` is off. `specular_color` tints the reflection.
    The `variant` "mitsuba" sums the inner reflection as its `roughplastic` does, which loses about 1.5% of it.
    The layer between them absorbs by its optical `thickness`. Light that has met them `max_depth` times is lost.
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
        """0 stands for any number."""
        return ((self.max_depth or 0) + 1) // 2

    def features(self) -> set[str]:
        return super().features() | {"albedo_tables", *["depth_limited"] * bool(self.max_depth)}

    def needed_tables(self) -> Tables:
        rows = tables.rows_for(self.roughness)
        coat = plastic_table.Coat(self.distribution, self.ior, self.variant, self.masking, self.thickness)
        yield "albedo_table", plastic_table.plastic_table, (coat, rows)


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), 0.02), 0.9)
    albedo = largest(material.base_color)
    if material.nonlinear:
        albedo *= (1 - _USUAL_RETURN) / (1 - albedo * _USUAL_RETURN)
    return Lobes(diffuse=(1 - reflected) * albedo, reflection=reflected * largest(material.specular_color))


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    entering = surface.view_albedos.base.x * angles.light_albedos.base.x
    color, ior = material.base_color, material.ior
    ratio = surface.mean_albedos.x * ti.select(material.nonlinear, color, 1.0)
    series = color / (1 - ratio)
    if ti.static(scene.features.depth_limited):
        rest = elementary.power(ti.max(ratio, 1e-9), f32(material.base_visits))
        series *= ti.select(material.base_visits > 0, 1 - rest, 1.0)
    return Response(
        diffuse=series * (entering / (PI * ior * ior)),
        reflection=material.specular_color * fresnel.dielectric(angles.half, ior),
    )
