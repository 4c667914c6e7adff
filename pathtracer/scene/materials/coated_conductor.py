"""A metal under a clear coat, as pbrt's `coatedconductor`.

The coat's own reflection is the microfacet lobe. What passes it is the base lobe, which `bsdf.layers` estimates.
If both surfaces are smooth, all is one mirror, and a geometric series.
"""

from typing import Annotated, ClassVar

from pydantic import Field

from pathtracer.scene.kernel import (
    AnglesRef,
    Lobes,
    MaterialRef,
    Response,
    Scattering,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    elementary,
    f32,
    fresnel,
    func,
    i32,
    layers,
    ti,
    vec2,
    vec3,
)
from pathtracer.scene.material import Material, is_smooth
from pathtracer.scene.parameter import Coefficient, Fraction, Thickness

LEAST_IOR = 1.01


class CoatedConductor(Material):
    """A metal of the index `eta` + i `k` and `metal_roughness`, under a coat of `ior` and `roughness`.

    The coat absorbs by its optical `thickness`. Light that has met its two sides `max_depth` times is lost.
    """

    model = "coated-conductor"
    switches = ("base_visits", "seed")
    masking: ClassVar[str] = "correlated"
    seed: ClassVar[int] = 0  # the tracer sets it at each vertex

    eta: Coefficient
    k: Coefficient
    metal_roughness: Fraction = 0.0
    roughness: Fraction = 0.0
    ior: Annotated[float, Field(ge=LEAST_IOR, le=10)] = 1.5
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


@func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.coat_alpha = layers.lobe_width(material)


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), 0.1), 0.9)
    return Lobes(reflection=reflected, coat=ti.select(surface.coat_alpha > 0, 1 - reflected, 0.0))


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    reflected = fresnel.dielectric(angles.half, material.ior)
    total = vec3(reflected)
    if surface.lobes.coat == 0:
        inner = ti.max(fresnel.refracted_cosine(angles.half, material.ior), 1e-6)
        returned = layers.metal_reflectance(material, inner) * layers.transmittance(material, inner) ** 2
        ratio = ti.min(ti.max(reflected * returned, 1e-9), 1 - 1e-6)
        series = (1 - elementary.power(ratio, f32(material.base_visits))) / (1 - ratio)
        total += (1 - reflected) ** 2 * returned * series
    return Response(reflection=total)


@func
def sample_base(material: MaterialRef, outgoing: Vec3Ref, u_lobe: f32, u: vec2) -> vec3:
    return layers.sample(material, outgoing, u_lobe, u)


@func
def base_lobe(material: MaterialRef, outgoing: Vec3Ref, incoming: Vec3Ref, seed: i32) -> Scattering:
    return Scattering(
        layers.estimate(material, outgoing, incoming, seed), layers.pdf(material, outgoing, incoming)
    )
