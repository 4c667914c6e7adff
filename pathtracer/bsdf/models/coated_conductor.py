"""A metal under a clear coat, as pbrt's `coatedconductor`.

The coat's own reflection is the microfacet lobe. What passes it is the base lobe, which `bsdf.layers` estimates.
If both surfaces are smooth, all is one mirror, and a geometric series.
"""

from pathtracer.bsdf import fresnel, layers
from pathtracer.bsdf.types import Lobes, Response, Scattering
from pathtracer.compute import elementary
from pathtracer.compute.types import (
    AnglesRef,
    Direction3Ref,
    MaterialRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    i32,
    ti,
)


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.coat_alpha = layers.lobe_width(material)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), 0.1), 0.9)
    return Lobes(reflection=reflected, coat=ti.select(surface.coat_alpha > 0, 1 - reflected, 0.0))


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    reflected = fresnel.dielectric(angles.half, material.ior)
    total = Spectrum(reflected)
    if surface.lobes.coat == 0:
        inner = ti.max(fresnel.refracted_cosine(angles.half, material.ior), 1e-6)
        returned = layers.metal_reflectance(material, inner) * layers.transmittance(material, inner) ** 2
        ratio = ti.min(ti.max(reflected * returned, 1e-9), 1 - 1e-6)
        series = (1 - elementary.power(ratio, f32(material.base_visits))) / (1 - ratio)
        total += (1 - reflected) ** 2 * returned * series
    return Response(reflection=total)


sample_base = layers.sample


@ti.func
def base_lobe(
    material: MaterialRef, outgoing: Direction3Ref, incoming: Direction3Ref, seed: i32
) -> Scattering:
    return Scattering(
        layers.estimate(material, outgoing, incoming, seed), layers.pdf(material, outgoing, incoming)
    )
