"""A shader that can depart from glTF's shading in the ways that engines do, rightly or by a bug.

Each departure is a number among its uniforms, so one kernel draws them all, alone or together.
"""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.bsdf import fresnel, scattering
from pathtracer.bsdf.types import MODEL_CODES, Response, parameter_layout
from pathtracer.comparison.engine.decoding import DecodingPacker, decoded_lookup
from pathtracer.compute.lazy_taichi import variable
from pathtracer.compute.records import Table, word_offset, words_of
from pathtracer.compute.types import (
    AnglesRef,
    AttributesRef,
    CoordsRef,
    Direction3Ref,
    InteractionRef,
    LampRef,
    LightSampleRef,
    MaterialRef,
    Normal3,
    Ref,
    ScatteringRef,
    SceneRef,
    ShaderRef,
    ShadingPointRef,
    Spectrum,
    SpectrumRef,
    SurfaceRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import PI, cross, dot, largest, normalize
from pathtracer.lights import punctual
from pathtracer.packed.point import interpolate
from pathtracer.raster.shading.shader import Shader
from pathtracer.scene.materials import CookTorrance


class Departures(NamedTuple):
    """The uniforms of `EngineShader`. With these defaults it shades as the path tracer does."""

    roughness_exponent: float = 1
    least_roughness: float = 0
    diffuse_gain: float = 1
    specular_gain: float = 1
    metal_diffuse: float = 0  # A metal keeps this fraction of the diffuse lobe.
    diffuse_fresnel: float = 1  # This fraction of the Fresnel term is taken from the diffuse lobe.
    mixed_fresnel: bool = False  # The term that is taken from the diffuse lobe includes the metal's.
    grazing: float = 1  # This multiplies the rise of Schlick's term toward the horizon.
    view_fresnel: bool = False  # The Fresnel term takes the view's angle to the normal.
    f0_gain: float = 1  # This multiplies the F0 of dielectrics.
    full_fresnel: int = 0  # At 1 dielectrics reflect everything, and at 2 metals do too.
    metal_f0: float = 1  # At 0 metals have the F0 of a dielectric.
    short_normals: bool = False  # Normals keep the length that interpolation leaves them.
    scale_exponent: float = 0  # Short normals are multiplied by this power of the object's scale.
    plain_normals: bool = False  # The shading normal sets the horizon, in place of the triangle's.
    ignores_handedness: bool = False  # Every tangent is taken to have a w of 1.
    falloff_exponent: float = 0  # The light of a point or a spot is multiplied by this power of its distance.
    falloff_offset: float = 0  # This is added to the square of a light's distance.
    cone_exponent: float = 0  # The light of a spot is multiplied by this power of its cone's attenuation.
    cone_smoothstep: bool = False  # A spot's ramp goes through smoothstep, in place of being squared.

    def uniforms(self) -> np.ndarray:
        return words_of(np.array(self, np.float32))


_UNIFORMS = np.dtype([(name, "f4") for name in Departures._fields])
_NO_DEPARTURES = Departures._make(map(float, Departures()))
_ROUGHNESS = word_offset(parameter_layout(), "roughness")


class EngineShader(Shader):
    texture_packer = DecodingPacker
    lookup = staticmethod(decoded_lookup)

    def __init__(self, uniforms: Any) -> None:
        self.departures = Table(uniforms, _UNIFORMS)[0]
        self.normal_length = variable(1.0)  # `alter_material` finds it, for `alter_scattering`.

    @ti.func
    def alter_material(self: ShaderRef, scene: SceneRef, coords: CoordsRef, values: ValueRef) -> None:
        departures = self.departures
        roughness = ti.max(ti.bit_cast(values[_ROUGHNESS], f32), departures.least_roughness)
        values[_ROUGHNESS] = ti.bit_cast(roughness**departures.roughness_exponent, i32)
        item = scene.objects[coords.object]
        self.normal_length = 1.0
        if departures.short_normals != 0 and item.normals != 0:
            scale = abs(dot(cross(item.linear[0], item.linear[1]), item.linear[2])) ** (1 / 3)
            length = interpolate(scene, coords, scene.vec3s, item.normals, 3).norm()
            self.normal_length = length * scale**departures.scale_exponent

    @ti.func
    def alter_attributes(
        self: ShaderRef, scene: SceneRef, coords: CoordsRef, attributes: AttributesRef
    ) -> None:
        if self.departures.ignores_handedness != 0 and attributes.handedness != 0:
            attributes.handedness = scene.objects[coords.object].handedness

    @ti.func
    def horizon(self: ShaderRef, shaded: ShadingPointRef) -> Normal3:
        return ti.select(self.departures.plain_normals != 0, shaded.shading.normal, shaded.normal)

    @ti.func
    def respond(
        self: ShaderRef, scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef
    ) -> Response:
        """Adds what the departures change in the base of glTF's material, so that its layers stay as they are."""
        response = scattering.respond(scene, material, surface, angles)
        if ti.static(CookTorrance in scene.features.bsdf.models):
            if material.model == MODEL_CODES["cook-torrance"]:
                changed = _base_response(self.departures, material, angles)
                plain = _base_response(_NO_DEPARTURES, material, angles)
                response.diffuse += (changed.diffuse - plain.diffuse) * (1 - material.transmission)
                response.reflection += changed.reflection - plain.reflection
        response.diffuse *= self.departures.diffuse_gain
        response.reflection *= self.departures.specular_gain
        return response

    @ti.func
    def alter_irradiance(
        self: ShaderRef, lamp: LampRef, light: LightSampleRef, irradiance: SpectrumRef
    ) -> None:
        departures = self.departures
        if not (lamp.source.distant or lamp.is_patch):
            cone = ti.max(punctual.profile(lamp.source, -light.direction), 1e-12)
            gain = light.distance**departures.falloff_exponent * cone**departures.cone_exponent
            gain *= ti.select(departures.cone_smoothstep != 0, 3 - 2 * ti.sqrt(cone), 1.0)
            irradiance *= gain / (1 + departures.falloff_offset / light.distance**2)

    @ti.func
    def alter_scattering(
        self: ShaderRef,
        vertex: InteractionRef,
        material: MaterialRef,
        incoming: Direction3Ref,
        found: ScatteringRef,
    ) -> None:
        """Scales the lobes as a short normal would. Shaders do normalise what a normal map gives."""
        length = self.normal_length
        is_mapped = material.normal.x != 0 or material.normal.y != 0
        if length != 1 and not is_mapped:
            normal, square = vertex.surface.diffuse_normal, ti.max(vertex.surface.alpha.x**2, 1e-6)
            half = normalize(vertex.outgoing + incoming)
            cosines = vec3(dot(half, normal), dot(vertex.outgoing, normal), dot(incoming, normal))
            gain = _highlight(square, length * cosines) / _highlight(square, cosines)
            specular = (found.value - found.diffuse) * gain
            found.diffuse *= ti.min(length, 1 / ti.max(cosines.z, 1e-6))
            found.value = found.diffuse + specular


@ti.func
def _base_response(departures: Ref, material: MaterialRef, angles: AnglesRef) -> Response:
    """Gives the response of glTF's material without its layers, as in Appendix B but for the departures."""
    color, metallic = material.base_color, material.metallic
    cosine = ti.select(departures.view_fresnel != 0, angles.view, angles.half)
    rise = fresnel.schlick_weight(cosine) * departures.grazing
    f0 = ti.min(fresnel.normal_reflectance(material.ior) * material.specular_color, 1) * material.specular
    f0 = ti.min(f0 * departures.f0_gain, 1)
    dielectric = f0 + (material.specular - f0) * rise
    metal = f0 + (color - f0) * departures.metal_f0
    metal += (1 - metal) * rise
    mixed = dielectric + (metal - dielectric) * metallic
    taken = ti.select(departures.mixed_fresnel != 0, mixed, Spectrum(largest(dielectric)))
    taken *= departures.diffuse_fresnel
    reflection = ti.select(departures.full_fresnel == 1, 1 + (metal - 1) * metallic, mixed)
    return Response(
        diffuse=(1 - metallic * (1 - departures.metal_diffuse)) * (1 - taken) * color * (1 / PI),
        reflection=ti.select(departures.full_fresnel == 2, 1.0, reflection),
    )


@ti.func
def _highlight(square: f32, cosines: vec3) -> f32:
    """Gives GGX's lobe with correlated masking, up to a constant factor, for that `square` of alpha.

    The cosines are those of the normal with the half vector, the view and the light.
    """
    half, view, light = ti.min(ti.max(cosines, 1e-6), 1)
    masking = light * ti.sqrt(view * view * (1 - square) + square)
    masking += view * ti.sqrt(light * light * (1 - square) + square)
    return light / (masking * (half * half * (square - 1) + 1) ** 2)
