"""A shader that can depart from glTF's shading in the ways that engines do, rightly or by a bug.

Each departure is a number among its uniforms, so one kernel draws them all, alone or together.
"""

from typing import Any

from pathtracer.bsdf import clearcoat, fresnel, scattering
from pathtracer.bsdf.types import MODEL_CODES, Response, Scattering
from pathtracer.comparison.engine.shading import base, normals, sky
from pathtracer.comparison.engine.shading.decoding import DecodingPacker, decoded_lookup
from pathtracer.comparison.engine.shading.departures import BEHIND_TOO, CAMERA_AXIS, IN_DIFFUSE
from pathtracer.comparison.engine.shading.layers import add_layers
from pathtracer.comparison.engine.shading.roughness import Roughness, widened
from pathtracer.comparison.engine.shading.uniforms import OBJECT_FLAGS, UNIFORMS, follows
from pathtracer.compute.lazy_taichi import variable
from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    AlbedosRef,
    AnglesRef,
    AttributesRef,
    CameraRef,
    CoordsRef,
    CornersRef,
    Direction3,
    Direction3Ref,
    DrawViewRef,
    InteractionRef,
    LampRef,
    LightingRef,
    LightSampleRef,
    MaterialRef,
    Normal3,
    PointRef,
    ResponseRef,
    ScatteringRef,
    SceneRef,
    ShaderRef,
    ShadingPointRef,
    Spectrum,
    SurfaceRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, cross, dot, largest, normalize
from pathtracer.lights import punctual
from pathtracer.packed.interaction import to_world
from pathtracer.packed.material import by_name, offset_of
from pathtracer.packed.point import interpolate
from pathtracer.packed.shading import vertex_normals
from pathtracer.raster.lighting.sky import sky_at, sky_light
from pathtracer.raster.shading.shader import Shader
from pathtracer.scene.materials import CookTorrance

_COOK_TORRANCE = MODEL_CODES["cook-torrance"]
_LEAST_COSINE = 1e-3


def _has_gltf_material(scene: Any) -> bool:
    return CookTorrance in scene.features.bsdf.models


class EngineShader(Shader):
    texture_packer = DecodingPacker
    lookup = staticmethod(decoded_lookup)

    def __init__(self, words: Any) -> None:
        self.uniforms = uniforms = Table(words, UNIFORMS)[0]
        self.conventions, self.pixels = uniforms.conventions, uniforms.pixels
        self.departures, self.sky_departures = uniforms.departures, uniforms.sky_departures
        self.vec3s, self.vec4s = (Table(words, ("f4", size), 1) for size in (3, 4))
        self.objects = Table(words, OBJECT_FLAGS, start=uniforms.objects)
        self.cubes = Table(words, ("i4", 2), start=uniforms.cubes)
        # The early hooks find these, for the later ones. The vertices have no weights unless the sky is read at them.
        self.base, self.coat, self.sheen = (variable(Roughness()) for _ in range(3))
        self.normal_length, self.has_normal_map, self.half_cosine = variable(1.0), variable(0), variable(0.0)
        self.mesh_normal, self.vertex_weights = variable(vec3(0)), variable(vec3(0))
        self.vertex_normals = variable(ti.math.mat3(0))

    @ti.func
    def alter_material(
        self: ShaderRef,
        view: DrawViewRef,
        corners: CornersRef,
        place: vec2,
        coords: CoordsRef,
        point: PointRef,
        values: ValueRef,
    ) -> None:
        scene = ti.static(view.scene)
        camera = view.viewport.camera
        material = by_name(scene, values)
        slopes = coat_slopes = normals.Slopes()
        if not follows(self, "curvature", "none"):
            is_mapped = follows(self, "curvature", "mapped")
            layers = 1
            if ti.static(scene.features.bsdf.extended):
                layers += is_mapped and material.clearcoat > 0
            for is_coat in range(layers):
                texture = normals.normal_texture(scene, coords, is_coat) * is_mapped
                coat_slopes = normals.slopes_at(self, view, corners, place, coords, point, texture)
                if not is_coat:
                    slopes = coat_slopes
        self.base = widened(self, camera, material.roughness**self.departures.roughness_exponent, slopes)
        if ti.static(scene.features.bsdf.extended):
            self.coat = widened(self, camera, material.clearcoat_roughness, coat_slopes)
            self.sheen = Roughness(material.sheen_roughness, material.sheen_roughness)
            if not follows(self, "curvature", "added"):
                self.sheen = widened(self, camera, material.sheen_roughness, slopes)
            if follows(self, "coat_roughens", "base"):
                rougher = ti.math.mix(
                    self.base.lamp, ti.max(self.base.lamp, self.coat.lamp), material.clearcoat
                )
                self.base = Roughness(rougher, rougher, rougher)
            values[offset_of(scene, "clearcoat_roughness")] = ti.bit_cast(self.coat.lamp, i32)
        roughness = self.base.lamp
        if self.departures.alpha_exponent != 1:
            added = self.conventions.added_alpha
            roughness = ti.sqrt(ti.max(roughness**2 - added, 0) ** self.departures.alpha_exponent + added)
        values[offset_of(scene, "roughness")] = ti.bit_cast(roughness, i32)

    @ti.func
    def alter_attributes(
        self: ShaderRef, scene: SceneRef, coords: CoordsRef, attributes: AttributesRef
    ) -> None:
        item = scene.objects[coords.object]
        departures = self.departures
        if departures.ignores_handedness != 0 and attributes.handedness != 0:
            attributes.handedness = item.handedness
        self.normal_length, self.mesh_normal = 1.0, normalize(attributes.normal)
        if departures.short_normals != 0 and item.normals != 0:
            scale = abs(dot(cross(item.linear[0], item.linear[1]), item.linear[2])) ** (1 / 3)
            length = interpolate(scene, coords, scene.vec3s, item.normals, 3).norm()
            self.normal_length = length * scale**departures.scale_exponent
        self.vertex_weights = vec3(0)
        if (
            follows(self, "irradiance", "vertex-harmonics")
            and item.normals != 0
            and self.objects[item.id - 1].is_one_sided
        ):
            self.vertex_weights = coords.weights
            for corner in range(3):
                weights = ti.select(ti.Vector([0, 1, 2]) == corner, 1.0, 0.0)
                self.vertex_normals[corner, :] = vertex_normals(scene, coords, weights)

    @ti.func
    def alter_shading(
        self: ShaderRef,
        scene: SceneRef,
        coords: CoordsRef,
        point: PointRef,
        material: MaterialRef,
        direction: Direction3Ref,
        shaded: ShadingPointRef,
    ) -> None:
        self.mesh_normal *= ti.select(dot(self.mesh_normal, direction) > 0, -1.0, 1.0)
        self.has_normal_map = normals.normal_texture(scene, coords, False) != 0
        if ti.static(scene.features.bsdf.coated_emitters):
            if follows(self, "coat_fresnel", "half") and material.model == _COOK_TORRANCE:
                taken = clearcoat.weight(material, dot(direction, shaded.shading.coat_normal))
                shaded.emission /= ti.max(1 - taken, 1e-3)
        if ti.static(scene.features.surface.tangents):
            if normals.has_own_frame(self, scene, coords):
                for is_coat in range(ti.static(1 + scene.features.bsdf.extended)):
                    texture = normals.normal_texture(scene, coords, is_coat)
                    if texture != 0:
                        frame = normals.frame_at(self, scene, coords, point, texture)
                        side = ti.select(dot(frame.normal, point.normal) < 0, -1.0, 1.0)
                        if not is_coat:
                            shaded.shading.normal = side * normals.mapped_normal(frame, material.normal)
                        elif ti.static(scene.features.bsdf.extended):
                            shaded.shading.coat_normal = side * normals.mapped_normal(
                                frame, material.clearcoat_normal
                            )

    @ti.func
    def horizon(self: ShaderRef, shaded: ShadingPointRef) -> Normal3:
        return ti.select(self.departures.plain_normals != 0, shaded.shading.normal, shaded.normal)

    @ti.func
    def to_viewer(self: ShaderRef, camera: CameraRef, direction: Direction3Ref) -> Direction3:
        constant = self.departures.constant_view
        return ti.select(
            constant == 0, -direction, ti.select(constant == CAMERA_AXIS, -camera.axes[2], vec3(0, 0, 1))
        )

    @ti.func
    def respond(
        self: ShaderRef, scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef
    ) -> Response:
        """Adds what the engine changes in the base of glTF's material, so that its other lobes stay as they are."""
        response = scattering.respond(scene, material, surface, angles)
        if ti.static(_has_gltf_material(scene)):
            if material.model == _COOK_TORRANCE:
                changed, plain = base.base_response(self, material, angles), _plain_response(material, angles)
                response.diffuse += (changed.diffuse - plain.diffuse) * (1 - material.transmission)
                response.reflection += changed.reflection - plain.reflection
                response.reflection *= base.specular_factor(self, material, angles)
        response.diffuse *= self.departures.diffuse_gain
        response.reflection *= self.departures.specular_gain
        return response

    @ti.func
    def _respond_below_layers(
        self: ShaderRef, scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef
    ) -> Response:
        bare = surface
        bare.coat_weight, bare.view_albedos.sheen, angles.light_albedos.sheen = 0.0, 0.0, 0.0
        angles.half = ti.select(self.half_cosine > 0, self.half_cosine, angles.half)
        response = self.respond(scene, material, bare, angles)
        if material.model == _COOK_TORRANCE:
            response.sheen = Spectrum(0)
        return response

    @ti.func
    def alter_light(
        self: ShaderRef, scene: SceneRef, vertex: InteractionRef, lamp: LampRef, light: LightSampleRef
    ) -> None:
        departures = self.departures
        source = lamp.source
        if not (source.distant or lamp.is_patch):
            cone = ti.max(punctual.profile(source, -light.direction), 1e-12)
            gain = light.distance**departures.falloff_exponent * cone**departures.cone_exponent
            if follows(self, "spot_ramp", "smoothstep") and source.falloff == 0:
                gain *= 3 - 2 * ti.sqrt(cone)
            if follows(self, "range_window", "squared"):
                gain *= 1 - ti.min(light.distance * source.inverse_range, 1) ** 4
            light.radiance *= gain / (1 + departures.falloff_offset / light.distance**2)
        self.half_cosine = 0.0
        if departures.missing_cosine == BEHIND_TOO:  # The light is lifted to just above the horizon.
            normal = to_world(scene, vertex, vertex.surface.diffuse_normal)
            self.half_cosine = 0.5 * (to_world(scene, vertex, vertex.outgoing) + light.direction).norm()
            lack = ti.max(2 * _LEAST_COSINE - dot(light.direction, normal), 0)
            light.direction = normalize(light.direction + lack * normal)

    @ti.func
    def scatter(
        self: ShaderRef,
        scene: SceneRef,
        vertex: InteractionRef,
        material: MaterialRef,
        surface: SurfaceRef,
        incoming: Direction3Ref,
        lit: AlbedosRef,
    ) -> Scattering:
        outgoing = vertex.outgoing
        found = scattering.evaluate(
            scene, material, surface, outgoing, incoming, False, lit, self._respond_below_layers
        )
        if self.normal_length != 1 and not self.has_normal_map:
            # Shaders do normalise what a normal map gives.
            _shorten_normal(self.normal_length, vertex, incoming, found)
        if ti.static(scene.features.bsdf.extended and _has_gltf_material(scene)):
            if material.model == _COOK_TORRANCE:
                add_layers(self, scene, material, surface, outgoing, incoming, lit, found)
        if self.departures.missing_cosine != 0:
            part = ti.select(self.departures.missing_cosine == IN_DIFFUSE, found.diffuse, found.value)
            found.value += part * (1 / ti.max(dot(incoming, surface.diffuse_normal), _LEAST_COSINE) - 1)
        return found

    @ti.func
    def needs_albedos(self: ShaderRef, lighting: LightingRef, material: MaterialRef) -> i32:
        has_own = follows(self, "sky", "prefiltered") and material.model == _COOK_TORRANCE
        return lighting.contents.has_sky and not has_own

    @ti.func
    def sky_light(
        self: ShaderRef,
        scene: SceneRef,
        lighting: LightingRef,
        vertex: InteractionRef,
        material: MaterialRef,
        albedos: ResponseRef,
    ) -> Spectrum:
        radiance = Spectrum(0)
        is_done = not lighting.contents.has_sky
        if follows(self, "sky", "prefiltered") and not is_done:
            irradiance = sky.irradiance_at(
                self, lighting, to_world(scene, vertex, vertex.surface.diffuse_normal)
            )
            radiance = albedos.diffuse * irradiance * material.occlusion
            albedos.diffuse = Spectrum(0)
            if ti.static(_has_gltf_material(scene)):
                is_done = material.model == _COOK_TORRANCE
                if is_done:
                    radiance = sky.prefiltered_light(self, scene, lighting, vertex, material, irradiance)
        if not is_done:
            radiance += sky_light(scene, lighting, vertex, material, albedos) * material.occlusion
        return radiance * self.departures.sky_gain

    @ti.func
    def background(self: ShaderRef, lighting: LightingRef, direction: Direction3Ref) -> Spectrum:
        cosine, sine = ti.cos(self.departures.background_turn), ti.sin(self.departures.background_turn)
        x, y, z = direction
        turned = vec3(cosine * x - sine * z, y, sine * x + cosine * z)
        return sky_at(lighting, 0, turned) * self.departures.background_gain


@ti.func
def _plain_response(material: MaterialRef, angles: AnglesRef) -> Response:
    """Gives the response of glTF's material without its layers, as in Appendix B."""
    rise, color = fresnel.schlick_weight(angles.half), material.base_color
    f0 = ti.min(fresnel.normal_reflectance(material.ior) * material.specular_color, 1) * material.specular
    dielectric = ti.math.mix(f0, material.specular, rise)
    return Response(
        diffuse=(1 - material.metallic) * (1 - largest(dielectric)) * color * (1 / PI),
        reflection=ti.math.mix(dielectric, ti.math.mix(color, 1.0, rise), material.metallic),
    )


@ti.func
def _shorten_normal(
    length: f32, vertex: InteractionRef, incoming: Direction3Ref, found: ScatteringRef
) -> None:
    """Scales the lobes as a normal of that length would."""
    normal, alpha = vertex.surface.diffuse_normal, ti.max(vertex.surface.alpha.x, 1e-3)
    half = normalize(vertex.outgoing + incoming)
    cosines = vec3(dot(half, normal), dot(vertex.outgoing, normal), dot(incoming, normal))
    specular = (
        (found.value - found.diffuse) * _highlight(alpha, length * cosines) / _highlight(alpha, cosines)
    )
    found.diffuse *= ti.min(length, 1 / ti.max(cosines.z, 1e-6))
    found.value = found.diffuse + specular


@ti.func
def _highlight(alpha: f32, cosines: vec3) -> f32:
    """Gives GGX's lobe up to a factor. The cosines are the normal's with the half vector, the view and the light."""
    half, view, light = ti.math.clamp(cosines, 1e-6, 1)
    return (
        light * base.correlated_visibility(alpha, view, light) / (half * half * (alpha * alpha - 1) + 1) ** 2
    )
